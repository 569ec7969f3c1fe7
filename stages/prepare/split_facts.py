"""What each split holds, for the manifest and the report."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...core.ledger import Ledger, Tally, counter
from ...core.model import Clip
from ..frame_store import classes_of

BOX_SIDES = tuple(2 ** (half / 2) for half in range(24))  # pixels: where each bin starts. The first also has all below
_MOST_SHAPES = 20


@dataclass
class SplitFacts(Tally):
    """Each key starts with the split."""

    records_before: Counter[str | None] = counter()
    classes_before: Counter[tuple[str | None, str]] = counter()
    empty_records: Counter[str | None] = counter()
    shapes: Counter[tuple[str | None, tuple[int, int, int]]] = counter()
    box_sides: Counter[tuple[str | None, int]] = counter()

    def count_before(self, clip: Clip) -> None:
        """A clip that has yet to be tiled, resized, augmented or filtered."""
        self.records_before[clip.split] += 1
        self.classes_before.update((clip.split, name) for name in classes_of(clip))

    def count(self, clip: Clip) -> None:
        """A clip that is written."""
        self.empty_records[clip.split] += is_empty(clip)
        for frame in clip.frames:
            height, width = frame.picture.height, frame.picture.width
            self.shapes[clip.split, (height, width, frame.picture.channels)] += 1
            for left, top, right, bottom in frame.objects[0].boxes.tolist() if frame.objects else ():
                area = max((right - left) * width * (bottom - top) * height, 1)
                self.box_sides[clip.split, min(int(math.log2(area) + 1e-4), len(BOX_SIDES) - 1)] += 1


def is_empty(clip: Clip) -> bool:
    """A model's predictions, in a further set, are not objects."""
    return not any(frame.objects and len(frame.objects[0]) for frame in clip.frames)


def describe_splits(ledger: Ledger) -> dict[str, Any]:
    """The manifest's `by_split`. A job without splits has one, named ""."""
    facts, described = ledger.of(SplitFacts), {}
    for split in sorted(ledger.records_written, key=str):
        shapes, sides = _of(split, facts.shapes), _of(split, facts.box_sides)
        before, after = _of(split, facts.classes_before), _of(split, ledger.boxes.written)
        commonest = Counter(shapes).most_common(_MOST_SHAPES)
        described[split or ""] = {
            "records_before": (facts.records_before or ledger.records_written)[split],
            "records": ledger.records_written[split],
            "empty_records": facts.empty_records[split],
            "classes_before": before if facts.records_before else after,
            "classes": after,
            "shapes": [{"height": h, "width": w, "channels": c, "frames": count} for (h, w, c), count in commonest],
            "other_shapes": len(shapes) - len(commonest),
            "box_sides": [sides.get(at, 0) for at in range(len(BOX_SIDES))],
        }
    return described


def _of(split: str | None, counts: Mapping[tuple[str | None, Any], int]) -> dict[Any, int]:
    return dict(sorted((key, count) for (own, key), count in counts.items() if own == split))
