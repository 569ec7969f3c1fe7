"""The copies of a group of frames, each under one draw."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..augment.settings import AugmentSettings
from ..core.errors import BadRecord
from ..core.hashing import hash64
from ..core.ledger import Ledger
from ..core.settings.window import WindowSettings
from ..records.clips import Frame

if TYPE_CHECKING:  # a job that augments nothing does not import OpenCV
    from ..augment.recipe import Draw, Recipe
    from ..core.model import Scene

    Scenes = Callable[[Frame], Scene]

ORIGINAL = 0  # the copy number of frames that are not augmented
_COPIES_AT_ONCE = 16
_MOST_DECODES = 32


class BadFrame(Exception):
    def __init__(self, step: int, fault: BadRecord) -> None:
        self.step, self.fault = step, fault


@dataclass(frozen=True)
class Versions:
    settings: AugmentSettings | None = None
    recipe: "Recipe | None" = None
    jpeg_quality: int = 95
    keep_raw: bool = True  # whether bare pixels stay so; else they become PNG

    @classmethod
    def of(cls, settings: AugmentSettings | None, jpeg_quality: int) -> "Versions":
        if settings is None:
            return cls(None, None, jpeg_quality)
        from ..augment.recipe import Recipe

        return cls(settings, Recipe(settings), jpeg_quality)

    @property
    def copies(self) -> range:
        """The copy numbers of the split that is augmented."""
        settings = self.settings
        return range(not settings.keep_original, settings.copies + 1) if settings else range(1)

    def for_window(self, window: WindowSettings | None) -> "Versions":
        """A window holds encoded images only. `window` is None unless windows are cut."""
        return replace(self, keep_raw=window is None)

    def scenes(self, overlap: int) -> "Scenes":
        """Remembers the last few decodes, which the next window needs again if windows overlap."""

        @functools.lru_cache(min(max(overlap, 1), _MOST_DECODES))
        def scene(frame: Frame) -> "Scene":
            from .scene_codec import scene_of

            return scene_of(frame, with_attachments=frame.is_raw or bool(self.recipe and self.recipe.moves_pixels))

        return scene

    def make(
        self, frames: Sequence[Frame], identity: str, copies: Sequence[int], ledger: Ledger, scenes: "Scenes"
    ) -> Iterator[list[Frame]]:
        """The frames of each copy. Raises BadFrame."""
        for start in range(0, len(copies), _COPIES_AT_ONCE):
            draws = [self.draw(identity, copy) for copy in copies[start : start + _COPIES_AT_ONCE]]
            made: list[list[Frame]] = [[] for _ in draws]
            for step, frame in enumerate(frames):  # frame by frame, so that a long clip is never all decoded at once
                ledger.add("boxes", "copied", count=frame.box_count * len(draws))
                try:
                    for draw, version in zip(draws, made, strict=True):
                        version.append(
                            self._apply(draw, frame, scenes(frame), step, ledger) if draw else self.plain(frame)
                        )
                except BadRecord as fault:
                    raise BadFrame(step, fault) from None
            yield from made

    def plain(self, frame: Frame) -> Frame:
        """The frame as it is, unless decoders would disagree about where its boxes are."""
        is_ambiguous = frame.image.orientation != 1 and (
            frame.as_shown or frame.box_count > 0 or self.recipe is not None
        )
        if not is_ambiguous and (self.keep_raw or not frame.is_raw):
            return frame
        from .scene_codec import scene_of, with_pictures

        return with_pictures(frame, scene_of(frame, with_attachments=frame.is_raw), self.jpeg_quality, self.keep_raw)

    def draw(self, identity: str, copy: int) -> "Draw | None":
        if copy == ORIGINAL or not self.settings or not self.recipe:
            return None
        return self.recipe.draw(hash64(f"{self.settings.seed} {copy} {identity}"))

    def _apply(self, draw: "Draw", frame: Frame, scene: "Scene", step: int, ledger: Ledger) -> Frame:
        from .scene_codec import with_outcome

        outcome = draw.apply(scene, step)
        for box_set, boxes, change in zip(frame.layout.box_sets, frame.boxes, outcome.changes, strict=True):
            classes = box_set.classes(frame.features, len(boxes)) if change.dropped else []
            for index, reason in change.dropped.items():
                ledger.add("boxes", "lost", reason, classes[index])
        return with_outcome(frame, scene, outcome, self.jpeg_quality, self.keep_raw)
