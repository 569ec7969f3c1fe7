"""Chooses the windows that a preview shows, and makes them as the run will."""

import time
from collections.abc import Iterator, Sequence

from ...core.errors import DataError
from ...core.ledger import Ledger
from ...records.clips import Frame
from ...stages.copies import ORIGINAL, BadFrame, Versions
from ...stages.index import load
from ...stages.render import SAMPLE_FRAMES, SAMPLES, Renderer
from ...stages.window import Group
from ..report.gallery import Comparison, Strip
from .estimate import MOST_COPIES
from .sample import Sample, head, is_steady, spread

PICTURE_SECONDS = 3.0  # after which no further picture is begun
_LOSSY = 2  # shown beside the others, so that a rare loss is seen


def comparisons(sample: Sample, renderer: Renderer, lossy: Sequence[Group]) -> Iterator[Comparison]:
    """`lossy` are groups that are known to lose a box in some copy."""
    chosen = _typical(sample, renderer.splits[0])
    losing = {group.identity for group in lossy} - {group.identity for group in chosen}
    extra = [group for group in sample.groups if group.identity in losing and group.split == renderer.splits[0]]
    end = time.monotonic() + PICTURE_SECONDS
    for index, group in enumerate(chosen + extra[:_LOSSY]):
        copies, needs_loss = _augmented(renderer, group), index >= len(chosen)
        choice = copies[:MOST_COPIES] if needs_loss else [copies[index % len(copies)]]
        yield from _compare(group, choice, renderer, needs_loss)
        if time.monotonic() > end:
            return


def _typical(sample: Sample, first_split: str | None) -> list[Group]:
    """Spread over the sample, and where there is a choice: augmented, full, and with boxes."""
    size = sample.window.size if sample.window else None
    tiers: dict[tuple[bool, ...], list[Group]] = {}
    for group in sample.groups:
        is_full = not size or len(group.entries) == size
        is_likely = not size or sample.is_whole or is_steady(group, size)
        has_boxes = any(entry.classes for entry in group.entries[:SAMPLE_FRAMES])
        tiers.setdefault((group.split == first_split, is_likely, is_full, has_boxes), []).append(group)
    chosen: list[Group] = []
    for tier in sorted(tiers, reverse=True):
        chosen += spread(tiers[tier], SAMPLES - len(chosen))
    return sorted(chosen, key=lambda group: group.order)


def _augmented(renderer: Renderer, group: Group) -> Sequence[int]:
    return [copy for copy in renderer.copies(group.split) if copy != ORIGINAL] or [ORIGINAL]


def _compare(group: Group, copies: Sequence[int], renderer: Renderer, needs_loss: bool) -> Iterator[Comparison]:
    """The first of these copies that will do."""
    versions, shown = renderer.versions, head(group, SAMPLE_FRAMES)
    frames = [frame for clip in next(load([shown.entries], renderer.parser)) for frame in clip.frames]
    frames = (frames + frames[-1:] * shown.padding)[:SAMPLE_FRAMES]
    for copy in copies:
        ledger = Ledger()
        try:
            made = next(versions.make(frames, group.identity, [copy], ledger, versions.scenes(0)))
        except BadFrame as bad:
            raise DataError(f"{group.origin_of(bad.step).within(renderer.root)}: {bad.fault}") from None
        dropped = _dropped(frames, versions, group.identity, copy) if ledger.total("boxes", "lost") else {}
        if (dropped or not needs_loss) and (pair := renderer.sample(group, frames, made)):
            before, after = pair
            remarks = [
                group.split,
                copy != ORIGINAL and len(versions.copies) > 1 and f"copy {copy}",
                group.frames > len(frames) and f"the first {len(frames)} of {group.frames:,} frames",
                needs_loss and "chosen because it loses a box",
            ]
            both = [Strip("Before", before, dropped), Strip("After", after)]
            strips = [Strip("Written", after)] if copy == ORIGINAL else both
            yield Comparison(strips, " · ".join(remark for remark in remarks if remark))
            return


def _dropped(frames: Sequence[Frame], versions: Versions, identity: str, copy: int) -> dict[tuple[int, int], str]:
    """The ledger counts lost boxes and does not say which, so the draw is asked again."""
    draw, scenes = versions.draw(identity, copy), versions.scenes(0)
    found: dict[tuple[int, int], str] = {}
    assert draw
    for step, frame in enumerate(frames):
        first = 0
        for boxes, change in zip(frame.boxes, draw.apply(scenes(frame), step).changes, strict=True):
            found |= {(step, first + index): reason for index, reason in change.dropped.items()}
            first += len(boxes)
    return found
