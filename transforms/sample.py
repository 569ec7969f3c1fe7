"""Frames to those that `input.every` or `input.fps` keeps."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam

from ..core.errors import JobError
from ..core.ledger import Ledger
from ..core.model import Clip
from ..core.settings.window import WindowSettings
from ..core.storage.location import Location
from ..sources.sampling import Sampling
from ..stages.frame_store import FrameStore
from ..stages.windows.sampling import check_has_sequences, sample, timed_frames
from .dofns import Counting, InBatches, Shuffle
from .lineage import Input, Stage


def sampled(clips: Any, window: WindowSettings | None) -> Any:
    """For what Decode gives. `window` may say which frames make a sequence. Only references are shuffled."""
    stage = Stage(clips)
    inputs = stage.all(Input)
    wanted = {
        Sampling() if one.source and one.source.is_decoded_in_order else Sampling.of(one.settings) for one in inputs
    }
    if len(wanted) > 1:
        raise JobError("These Reads keep frames at different rates, so give each a Decode of its own.")
    if (sampling := wanted.pop()).keeps_all:
        return clips
    buckets = stage.input_bytes // stage.part_bytes + 1

    def address(batch: Sequence[Clip], ledger: Ledger, store: FrameStore) -> Iterator[tuple[int, Any]]:
        for one in timed_frames(batch, ledger, store, window):
            yield zlib.crc32(one.frame.slot.key.encode()) % buckets, one

    def check(ledger: Any) -> Any:
        check_has_sequences(ledger)
        return Ledger()

    by_key = stage.apply("Address", clips, InBatches(stage.work, address)) | "BySequence" >> Shuffle()
    kept = stage.apply("Sample", by_key, _Sample(stage.work, sampling), gives=Clip)
    if not inputs[0].is_sample:
        stage.ledgers.append(stage.total("Sampled") | "CheckSequences" >> beam.Map(check))
    return stage.finish(kept)


class _Sample(Counting):
    def __init__(self, work: Location, sampling: Sampling) -> None:
        super().__init__(work)
        self._sampling = sampling

    def process(self, group: Any) -> Iterator[Any]:
        return sample(group[1], self.ledger, self._sampling)
