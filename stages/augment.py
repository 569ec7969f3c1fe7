"""The expensive stage: each clip's copies, under one draw each."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..augment.settings import AugmentSettings
from ..core.errors import BadRecord, DataError
from ..core.hashing import hash64
from ..core.images.picture import Picture
from ..core.ledger import Ledger
from ..core.model import Clip, Frame, LostBox, Original
from .frame_store import classes_of, load, with_images

if TYPE_CHECKING:  # a job that augments nothing does not import OpenCV
    from ..augment.recipe import Draw, Recipe

ORIGINAL = 0  # the copy number of a clip that is not augmented
_COPIES_AT_ONCE = 16
_MOST_DECODES = 32


@dataclass(frozen=True)
class Augmenter:
    settings: AugmentSettings
    recipe: "Recipe"
    jpeg_quality: int = 95
    splits: frozenset[str] | None = None  # those that are augmented; None for all
    overlap: int = 0  # frames that a window shares with the next
    check_images: bool = True

    @classmethod
    def of(cls, settings: AugmentSettings, jpeg_quality: int) -> "Augmenter":
        from ..augment.recipe import Recipe

        return cls(settings, Recipe(settings), jpeg_quality)

    def copies(self, split: str | None) -> Sequence[int]:
        """The number of each."""
        if self.splits is not None and split not in self.splits:
            return (ORIGINAL,)
        return range(not self.settings.keep_original, self.settings.copies + 1)

    def __call__(self, clips: Sequence[Clip], ledger: Ledger) -> Iterator[Clip]:
        """A picture holds on to its pixels, so only the last few, which the next window needs again, are kept."""
        opened = functools.lru_cache(min(max(self.overlap, 1), _MOST_DECODES))(_opened)
        for given, clip in zip(clips, with_images(load(clips)), strict=True):
            copies = self.copies(clip.split)
            ledger.add("copies", len(clip.frames) * (len(copies) - 1), len(classes_of(clip)) * (len(copies) - 1))
            for start in range(0, len(copies), _COPIES_AT_ONCE):
                for made, lost in self._make(clip, copies[start : start + _COPIES_AT_ONCE], opened, ledger):
                    yield replace(made, original=Original(given.frames, lost) if made.copy else None)

    def _make(
        self, clip: Clip, copies: Sequence[int], opened: Callable[[Picture], Picture], ledger: Ledger
    ) -> Iterable[tuple[Clip, tuple[LostBox, ...]]]:
        identity = f"{clip.identity} {clip.copy}" if clip.copy else clip.identity  # it may be a copy already
        seeds = [hash64(f"{self.settings.seed} {copy} {identity}") for copy in copies]
        draws = [self.recipe.draw(seed) if copy != ORIGINAL else None for copy, seed in zip(copies, seeds, strict=True)]
        made: list[tuple[list[Frame], list[LostBox]]] = [([], []) for _ in copies]
        for step, frame in enumerate(clip.frames):  # frame by frame, so that a long clip is never all decoded at once
            source = replace(frame, picture=opened(frame.picture), layers=tuple(map(_opened, frame.layers)))
            try:
                for draw, (frames, lost) in zip(draws, made, strict=True):
                    frames.append(self._encoded(_apply(draw, source, step, lost, ledger) if draw else source, frame))
            except BadRecord as fault:
                raise DataError(
                    f"{frame.origin}: {fault}\n"
                    "Nothing was written. Mend it or, for a damaged image, raise input.max_rejects to set it aside."
                ) from None
        for copy, (frames, lost) in zip(copies, made, strict=True):
            yield replace(clip, frames=tuple(frames), identity=identity, copy=copy), tuple(lost)

    def _encoded(self, frame: Frame, source: Frame) -> Frame:
        """Bare pixels stay bare, for the sink to store as they came."""
        if not source.picture.is_encoded and not source.picture.lossy:
            return frame
        picture, *layers = (_opened(one.encoded(self.jpeg_quality)) for one in (frame.picture, *frame.layers))
        picture.keep_sha256(like=source.picture)
        if self.check_images:
            picture.check()
        return replace(frame, picture=picture, layers=tuple(layers))


def _opened(picture: Picture) -> Picture:
    """A twin, whose decodes are freed with it."""
    return picture.stored_at(picture.blob)


def _apply(draw: "Draw", frame: Frame, step: int, lost: list[LostBox], ledger: Ledger) -> Frame:
    after, changes = draw.apply(frame, step)
    first = 0
    for objects, change in zip(frame.objects, changes, strict=True):
        classes = objects.classes if change.dropped else []
        for index, reason in change.dropped.items():
            ledger.drop(reason, 0, [classes[index]], are_copies=True)
            lost.append(LostBox(step, first + index, reason))
        first += len(objects)
    return after
