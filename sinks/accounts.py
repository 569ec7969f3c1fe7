"""The ledger's counts, arranged as the manifest gives them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from ..core import manifest
from ..core.ledger import PADDING, Account, Ledger, Tally, by_first, counter
from ..core.model import Frame

BOX_SIZE_BINS = 20


@dataclass
class BoxSizeCounts(Tally):
    """By the side of a square that covers the same share of the image."""

    read: Counter[int] = counter()
    written: Counter[int] = counter()

    def count(self, frame: Frame, is_written: bool) -> None:
        sides = (((x1 - x0) * (y1 - y0)) ** 0.5 for boxes in frame.boxes for x0, y0, x1, y1 in boxes.tolist())
        bins = [min(int(side * BOX_SIZE_BINS), BOX_SIZE_BINS - 1) for side in sides]
        (self.written if is_written else self.read).update(bins)


def accounts(ledger: Ledger) -> manifest.Accounts:
    frames, boxes, sizes = ledger.frames, ledger.boxes, ledger.of(BoxSizeCounts)
    return manifest.Accounts(
        records=manifest.RecordTotals(
            read=ledger.records_read, rejected=ledger.records_rejected.total(), written=ledger.records_written.total()
        ),
        frames=manifest.FrameTotals(**_totals(frames), padding=frames.added[PADDING]),
        boxes=manifest.BoxTotals(**_totals(boxes), copied=boxes.used + boxes.added.total()),
        rejects=dict(sorted(ledger.records_rejected.items())),
        splits={
            split: manifest.SplitTotals(
                records=ledger.records_written[split], frames=count, boxes=by_first(boxes.written).get(split, 0)
            )
            for split, count in by_first(frames.written).items()
            if split is not None
        },
        classes=_classes(boxes),
        box_sizes=manifest.BoxSizes(
            used=[sizes.read[at] for at in range(BOX_SIZE_BINS)],
            written=[sizes.written[at] for at in range(BOX_SIZE_BINS)],
        ),
    )


def _totals(account: Account) -> dict[str, Any]:
    return {
        "read": account.read.total(),
        "used": account.used,
        "dropped": by_first(account.dropped),
        "rejected": account.rejected,
        "added": dict(sorted(account.added.items())),
        "lost": by_first(account.lost),
        "written": account.written.total(),
    }


def _classes(boxes: Account) -> dict[str, manifest.ClassTotals]:
    classes: dict[str, manifest.ClassTotals] = defaultdict(manifest.ClassTotals)
    for name, count in boxes.read.items():
        classes[name].read = count
    for (_, name), count in boxes.written.items():
        classes[name].written += count
    for (reason, name), count in sorted(boxes.dropped.items()):
        classes[name].dropped[reason] = count
    for (reason, name), count in sorted(boxes.lost.items()):
        classes[name].lost[reason] = count
    return dict(sorted(classes.items()))
