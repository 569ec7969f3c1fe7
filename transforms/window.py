"""Frames to windows."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Self

import apache_beam as beam

from ..core.ledger import Ledger
from ..core.model import Clip
from ..core.settings.split import SplitSettings
from ..core.settings.window import WindowSettings
from ..core.storage.location import Location
from ..stages.frame_store import FrameStore
from ..stages.windows import window
from .dofns import Counting, Element, InBatches, Shuffle
from .lineage import Input, Repeats, Stage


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

        def gaps(ledger: Any) -> Any:
            left = (window.gap_left_by(reject, settings) for reject in ledger.rejects)
            return [(bucket(gap.slot.key), gap) for gap in left if gap]

        def damaged_files(ledger: Any) -> Any:
            return {(one.origin.file, True) for one in ledger.rejects if not window.gap_left_by(one, settings)}

        ledgers = stage.ledgers_so_far("Ledgers")
        known = ledgers | "Gaps" >> beam.FlatMap(gaps).with_output_types(Element)
        damaged = beam.pvalue.AsDict(ledgers | "Damaged" >> beam.FlatMap(damaged_files).with_output_types(Element))
        by_key = (addressed, known) | Shuffle()
        is_dealt = any(one.shares and one.by == "auto" for one in stage.all(SplitSettings))
        how = window.Cutting(settings, stage.all(Input)[0].is_sample, is_dealt)
        return stage.finish(stage.apply("Cut", by_key, _Cut(work, how), damaged, gives=Clip))


def keyed(clips: Any) -> Any:
    """The clips, each with a key and an identity, wherever they came from."""
    parents = Stage(clips).parents
    return clips if all(parent.all(Keyed) for parent in parents) else clips | "Key" >> Window.of(None)


class _Cut(Counting):
    def __init__(self, work: Location, how: window.Cutting | None) -> None:
        super().__init__(work)
        self._how = how

    def process(self, group: Any, damaged: Any = ()) -> Iterator[Any]:
        return window.cut(group[1], self.ledger, damaged, self._how) if self._how else window.as_they_are(group[1])
