"""Leaves out boxes that are too small, and empty records beyond a share."""

from collections import Counter
from dataclasses import dataclass

from ...core.errors import JobError
from ...core.hashing import hash64
from ...core.ledger import Ledger, Tally, counter
from ...core.model import Clip, edited

TOO_SMALL, TOO_MANY_EMPTY = "below filter.min_box", "over filter.max_empty"

_RANKS = 1 << 16  # few enough to count in a ledger, and enough that few records share one


def without_small_boxes(clip: Clip, min_box: float, ledger: Ledger, are_copies: bool) -> Clip:
    """The clip is loaded, and is given back itself if it has none."""
    frames = list(clip.frames)
    for at, frame in enumerate(frames):
        for index, objects in enumerate(frame.objects):
            sides = (objects.boxes[:, 2:] - objects.boxes[:, :2]) * (frame.picture.width, frame.picture.height)
            if (is_small := (sides < min_box - 0.005).any(axis=1)).any():  # records hold fractions, as float32
                ledger.drop(TOO_SMALL, 0, objects.select(is_small).classes, are_copies)
                sets = (*frames[at].objects[:index], objects.select(~is_small), *frame.objects[index + 1 :])
                frames[at] = edited(frame, objects=sets)
    return clip if frames == list(clip.frames) else edited(clip, frames=tuple(frames))


def rank_of(clip: Clip, seed: int) -> int:
    """The empty records of lowest rank are kept."""
    return hash64(f"{seed} empty {clip.identity} {clip.copy}") % _RANKS


@dataclass
class EmptyCounts(Tally):
    """Each key starts with which of a pipeline's Filter steps counted it, and the split."""

    with_objects: Counter[tuple[int, str | None]] = counter()
    empty: Counter[tuple[int, str | None, int]] = counter()  # by rank

    def count(self, step: int, split: str | None, rank: int | None) -> None:
        """`rank` is None for a record that has objects."""
        if rank is None:
            self.with_objects[step, split] += 1
        else:
            self.empty[step, split, rank] += 1

    def first_ranks_dropped(self, step: int, max_empty: float, is_sample: bool) -> dict[str | None, int]:
        """For each split that has too many empty records."""
        limits: dict[str | None, int] = {}
        kept: Counter[str | None] = Counter()
        for (own, split, rank), count in sorted(self.empty.items(), key=lambda item: item[0][2]):
            if own != step or split in limits:
                continue
            if not (full := self.with_objects[step, split]):
                if is_sample:
                    continue
                raise JobError(
                    f"filter.max_empty: no record{f' of {split!r}' if split else ''} has an object, so none would be "
                    "written. Remove the setting, or check `classes` and filter.min_box."
                )
            kept[split] += count
            if kept[split] > max_empty * (kept[split] + full) + 1e-9:
                limits[split] = rank
        return limits
