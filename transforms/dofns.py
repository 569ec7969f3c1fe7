"""The DoFns that the transforms are built from, and their one kind of shuffle."""

import contextlib
import pickle
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindows

from ..core.errors import JobError
from ..core.ledger import Ledger
from ..core.model import Clip
from ..core.process import keep_freed_memory
from ..core.storage.location import Blob, Location, spooling
from ..stages.frame_store import FrameStore

LEDGER = "ledger"
_WORK_FILE_BYTES = 256 << 20
_BATCH = 32  # elements; their images are in memory together
_PACK = 10_000


class Element:
    """The type hint for whatever passes between two of our steps and is not a Clip."""


class Counting(beam.DoFn):
    """Gives a ledger for each bundle, as a second output. It is kept or thrown away with the bundle, so it is exact."""

    def __init__(self, work: Location) -> None:
        self.work = work

    def setup(self) -> None:
        keep_freed_memory()

    def start_bundle(self) -> None:
        self.ledger, self.store = Ledger(), FrameStore(self.add)
        self._file = contextlib.ExitStack()
        self._add: Callable[[bytes], Blob] | None = None

    def add(self, data: bytes) -> Blob:
        """Append to a work file, which can be read once the bundle is done."""
        self._add = self._add or self._file.enter_context(spooling(self.work / f"frames/{uuid.uuid4().hex}"))
        if (blob := self._add(data)).offset + blob.length >= _WORK_FILE_BYTES:
            self._file.close()
            self._add = None
        return blob

    def finish_bundle(self) -> Iterator[Any]:
        self._file.close()
        ledger = self.ledger
        for unit, read, rejected, written in (
            ("records", ledger.records_read, ledger.records_rejected.total(), ledger.records_written.total()),
            ("frames", ledger.frames.read.total(), ledger.frames.rejected, ledger.frames.written.total()),
            ("boxes", ledger.boxes.read.total(), ledger.boxes.rejected, ledger.boxes.written.total()),
        ):
            for outcome, count in (("read", read), ("rejected", rejected), ("written", written)):
                if count:
                    Metrics.counter("augbeam", f"{unit}_{outcome}").inc(count)
        yield beam.pvalue.TaggedOutput(LEDGER, GlobalWindows.windowed_value(ledger))


class InBatches(Counting):
    """Calls `function(clips, ledger, store)` on a few clips at a time, so that stored ones are read together."""

    def __init__(self, work: Location, function: Callable[..., Iterable[Any]]) -> None:
        super().__init__(work)
        self.function = function

    def start_bundle(self) -> None:
        super().start_bundle()
        self.batch: list[Any] = []

    def process(self, clip: Any) -> Iterator[Any]:
        if not isinstance(clip, Clip) or not len(clip.frames):
            raise JobError(f"After Decode, augbeam's transforms take clips that have frames, not {clip!r:.80}.")
        self.batch.append(clip)
        if len(self.batch) >= _BATCH or len(clip.frames) >= _BATCH:
            yield from self.flush()

    def flush(self) -> Iterable[Any]:
        batch, self.batch = self.batch, []
        return self.function(batch, self.ledger, self.store) if batch else ()

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(GlobalWindows.windowed_value, self.flush())
        yield from super().finish_bundle()


class Shuffle(beam.PTransform[Any, Any]):
    """A GroupByKey that packs a bundle's values for each key into one, since a runner's cost is by the element.

    It takes one PCollection of pairs, or a tuple of them.
    """

    def __init__(self, pack: int = _PACK) -> None:
        """`pack` is the most values that wait to be packed. Lower it where they are large."""
        super().__init__()
        self._pack = pack

    def expand(self, pairs: Any) -> Any:
        packs = [
            one | f"Pack{at or ''}" >> beam.ParDo(_Pack(self._pack)).with_output_types(tuple[str, bytes])
            for at, one in enumerate(pairs if isinstance(pairs, tuple) else [pairs])
        ]
        return (
            (packs | "All" >> beam.Flatten() if packs[1:] else packs[0])
            | "Group" >> beam.GroupByKey()
            | "Unpack" >> beam.Map(_unpack).with_output_types(Element)
        )


class _Pack(beam.DoFn):
    def __init__(self, most: int) -> None:
        self._most = most

    def start_bundle(self) -> None:
        self._values: dict[object, list[Any]] = defaultdict(list)
        self._count = 0

    def process(self, pair: Any) -> Iterator[Any]:
        self._values[pair[0]].append(pair[1])
        self._count += 1
        if self._count >= self._most:
            yield from self._packs()

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(GlobalWindows.windowed_value, self._packs())

    def _packs(self) -> list[tuple[str, bytes]]:
        packs = [(repr(key), pickle.dumps((key, values), 5)) for key, values in self._values.items()]
        self.start_bundle()
        return packs


def _unpack(group: Any) -> Any:
    packs = list(map(pickle.loads, group[1]))
    return packs[0][0], [value for _, values in packs for value in values]


class _PickleCoder(beam.coders.Coder):
    """Beam sizes the elements between fused steps by encoding them, which would copy every image. This guesses."""

    def encode(self, element: Any) -> bytes:
        return pickle.dumps(element, 5)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)

    def estimate_size(self, element: Any) -> int:
        return 500


for _hint in (Clip, Element):
    beam.coders.registry.register_coder(_hint, _PickleCoder)
