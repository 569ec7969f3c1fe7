"""Clips to tiles, and to one size. Labels move at once; pixels are made by the next Augment or Write."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam

from ..core.errors import BadRecord, DataError
from ..core.images.picture import LARGE_BYTES
from ..core.ledger import Ledger
from ..core.model import Clip, Frame, Original, edited
from ..core.settings.resize import ResizeSettings
from ..core.settings.tile import TileSettings
from ..stages.frame_store import FrameStore, load
from ..stages.windows.window_checks import check_one_size
from .augment import Unrendered, counter_for
from .dofns import InBatches
from .lineage import Repeats, Stage
from .window import keyed


class Tile(beam.PTransform[Any, Any]):
    """Cuts each clip into tiles. `settings` are the other keys of a job file's `tile`. It comes after Window."""

    def __init__(self, size: Any, **settings: Any) -> None:
        super().__init__()
        self._settings = TileSettings.checked({"size": size, **settings}, "tile")

    def expand(self, clips: Any) -> Any:
        from ..stages.prepare.tiles import tiles

        stage, settings = Stage.on_clips("Tile", clips := keyed(clips), self._settings), self._settings
        are_copies = bool(stage.all(Repeats))
        stage.facts.append(Repeats())

        def cut(clip: Clip, ledger: Ledger, store: FrameStore) -> Iterator[Clip]:
            check_one_size(clip, before_tiling=True)
            frames = tuple(_with_images_stored(frame, store) for frame in clip.frames)
            return tiles(edited(clip, frames=frames), settings, ledger, are_copies)

        return _reshaped(stage, clips, cut)


class Resize(beam.PTransform[Any, Any]):
    """Brings each frame to one size. `settings` are the other keys of a job file's `resize`.

    An Augment that follows does it in the same warp as its recipe, and keeps to the size whatever the recipe does.
    """

    def __init__(self, size: Any, **settings: Any) -> None:
        super().__init__()
        self._settings = ResizeSettings.checked({"size": size, **settings}, "resize")

    def expand(self, clips: Any) -> Any:
        from ..stages.prepare.resize import resized

        stage, settings = Stage.on_clips("Resize", clips := keyed(clips), self._settings), self._settings

        def fit(clip: Clip, ledger: Ledger, store: FrameStore) -> Iterator[Clip]:
            yield edited(clip, frames=tuple(resized(frame, settings) for frame in clip.frames))

        return _reshaped(stage, clips, fit)


def _reshaped(stage: Stage, clips: Any, change: Callable[[Clip, Ledger, FrameStore], Iterable[Clip]]) -> Any:
    stage.facts.append(Unrendered())
    count = counter_for(stage)

    def reshape(batch: Sequence[Clip], ledger: Ledger, store: FrameStore) -> Iterator[Clip]:
        for given, clip in zip(batch, load(batch), strict=True):
            count(given, ledger)
            original = given.original if given.original and not given.copy else Original(store.keep(given).frames)
            try:
                yield from change(edited(clip, original=original), ledger, store)
            except BadRecord as fault:
                raise DataError(
                    f"{clip.origin}: {fault}\nNothing was written. Mend it, or raise input.max_rejects to set it aside."
                ) from None

    return stage.finish(stage.apply("Labels", clips, InBatches(stage.work, reshape), gives=Clip))


def _with_images_stored(frame: Frame, store: FrameStore) -> Frame:
    """Or each tile would be stored with all their bytes."""
    picture, *layers = (
        one.stored_at(store.add(one.data)) if one.is_encoded and not one.blob and one.size >= LARGE_BYTES else one
        for one in (frame.picture, *frame.layers)
    )
    return edited(frame, picture=picture, layers=tuple(layers))
