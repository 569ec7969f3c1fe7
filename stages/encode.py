"""From the clips of one bin to their records, in the output's format, ready to be joined into shards."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from ..core.ledger import Ledger, Tally, counter
from ..core.model import Clip
from ..core.storage.location import Blob
from ..records.example import ImageRef
from ..sinks.accounts import BoxSizeCounts
from ..sinks.base import EncodedRecord, ShardName, Sink
from .frame_store import load, refs_of
from .input_facts import class_pairs
from .order import Bin, ShardPlan, position_of

SAMPLES = 6


Ranked = list[tuple[tuple[Any, ...], Clip]]


@dataclass
class Samples(Tally):
    """The clips that a report shows: the first few of the output, and two that lose a box, which may be rare."""

    typical: Ranked = field(default_factory=list)
    lossy: Ranked = field(default_factory=list)

    @classmethod
    def of(cls, keyed: Ranked) -> "Samples":
        """Those that are augmented and have boxes come first."""
        ranked = [((not clip.copy, not refs_of(clip)[0].classes, key), clip) for key, clip in keyed]
        return cls(ranked, [(key, clip) for key, clip in ranked if clip.original and clip.original.lost])

    @property
    def clips(self) -> list[Clip]:
        shown = {(clip.identity, clip.copy) for _, clip in self.typical}
        return [clip for _, clip in self.typical] + [c for _, c in self.lossy if (c.identity, c.copy) not in shown]

    def merge(self, other: Self) -> Self:
        self.typical, self.lossy = _first(self.typical + other.typical, SAMPLES), _first(self.lossy + other.lossy, 2)
        return self


def _first(ranked: Ranked, most: int) -> Ranked:
    """Each from a different source."""
    distinct: dict[str, tuple[tuple[Any, ...], Clip]] = {}
    for pair in sorted(ranked, key=lambda pair: pair[0]):
        distinct.setdefault(pair[1].identity, pair)
    return list(distinct.values())[:most]


@dataclass
class WrittenClasses(Tally):
    pairs: Counter[tuple[int, str]] = counter()


def encode_bin(
    own: Bin,
    clips: Iterable[Clip],
    ledger: Ledger,
    add: Callable[[bytes], Blob],
    plan: ShardPlan,
    sink: Sink,
    seed: int,
) -> Iterator[tuple[ShardName, EncodedRecord]]:
    keyed = sorted(((_sort_key(clip, seed), clip) for clip in clips), key=lambda pair: pair[0])
    ledger.of(Samples).merge(Samples.of(keyed))
    first_rank, frames = plan.starts[own]
    for rank, clip in enumerate(load([clip for _, clip in keyed]), first_rank):
        parts = sink.encode(clip, frames + 1, plan.repeats_frames, ledger)
        frames += len(clip.frames)
        _count(clip, ledger)
        yield plan.shard_of(clip.split, rank), EncodedRecord(rank, _stored(parts, add))


def _sort_key(clip: Clip, seed: int) -> tuple[Any, ...]:
    first = refs_of(clip)[0]
    return position_of(clip, seed), first.origin[:2], first.origin.step, first.digest


def _count(clip: Clip, ledger: Ledger) -> None:
    ledger.records_written[clip.split] += 1
    ledger.frames.written[clip.split, ""] += len(clip.frames)
    for frame in clip.frames:
        ledger.boxes.written.update((clip.split, name) for name in frame.classes())
        ledger.of(BoxSizeCounts).count(frame, is_written=True)
        ledger.of(WrittenClasses).pairs.update(class_pairs(frame))


def _stored(parts: Sequence[Any], add: Callable[[bytes], Blob]) -> tuple[Blob, ...]:
    """Bytes go to the work file. Images that are in a file already stay there."""
    blobs: list[Blob] = []
    for is_in_a_file, group in itertools.groupby(parts, lambda part: isinstance(part, ImageRef)):
        run = list(group)
        blobs += [image.picture.blob for image in run] if is_in_a_file else [add(b"".join(run))]
    return tuple(blobs)
