"""Frames to windows."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Self

import apache_beam as beam

from ..core.ledger import Ledger
from ..core.model import Clip
from ..core.settings.window import WindowSettings
from ..core.storage.location import Location
from ..stages import window
from ..stages.frame_store import FrameStore
from .dofns import Counting, Element, InBatches, Shuffle
from .lineage import Repeats, Stage


class Keyed:
    """Noted by the stage after which every clip has a key, and an identity of its own."""


class Window(beam.PTransform[Any, Any]):
    """Groups frames by key, and cuts windows if there is a `size`. `settings` are the keys of a job file's `window`.

    Only references to the frames are shuffled.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self._settings: WindowSettings | None = WindowSettings.checked(settings, "window")

    @classmethod
    def of(cls, settings: WindowSettings | None) -> Self:
        """With None, each clip stands alone, keyed by its name."""
        made = cls()
        made._settings = settings
        return made

    def expand(self, clips: Any) -> Any:
        settings = self._settings
        stage = Stage.on_clips("Window", clips, Keyed(), settings)
        buckets, work = stage.input_bytes // stage.part_bytes + 1, stage.work

        def bucket(key: str | None) -> int:
            return zlib.crc32((key or "").encode()) % buckets

        def address(batch: Sequence[Clip], ledger: Ledger, store: FrameStore) -> list[tuple[int, Any]]:
            if settings and settings.size:
                return [(bucket(one.slot.key), one) for one in window.slot_frames(batch, ledger, store, settings)]
            return [(bucket(clip.key), clip) for clip in window.key_clips(batch, ledger, store, settings)]

        addressed = stage.apply("Address", clips, InBatches(work, address))
        if not settings or not settings.size:
            return stage.finish(stage.apply("Cut", addressed | Shuffle(), _Cut(work, None), gives=Clip))
        if settings.overlap or settings.tail == "pad":
            stage.facts.append(Repeats())

        def gaps_of(ledger: Any) -> Any:
            return [window.gap_left_by(reject, settings) for reject in ledger.rejects]

        gaps = stage.ledgers_so_far("Ledgers") | "Gaps" >> beam.FlatMap(gaps_of).with_output_types(Element)
        known = gaps | "Known" >> beam.FlatMap(
            lambda gap: [(bucket(gap.slot.key), gap)] if gap else []
        ).with_output_types(Element)
        unknown = gaps | "Unknown" >> beam.FlatMap(lambda gap: [] if gap else [True])
        by_key = (addressed, known) | "WithGaps" >> beam.Flatten() | Shuffle()
        return stage.finish(stage.apply("Cut", by_key, _Cut(work, settings), beam.pvalue.AsList(unknown), gives=Clip))


def keyed(clips: Any) -> Any:
    """The clips, each with a key and an identity, wherever they came from."""
    parents = Stage(clips).parents
    return clips if all(parent.all(Keyed) for parent in parents) else clips | "Key" >> Window.of(None)


class _Cut(Counting):
    def __init__(self, work: Location, settings: WindowSettings | None) -> None:
        super().__init__(work)
        self._settings = settings

    def process(self, group: Any, unknown_gaps: Sequence[bool] = ()) -> Iterator[Any]:
        if self._settings:
            return window.cut(group[1], self.ledger, bool(unknown_gaps), self._settings)
        return window.as_they_are(group[1], self.ledger)
