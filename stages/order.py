"""Where each clip goes in the output.

Each gets a pseudo-random position, and the shards take them in that order. To share out the sorting, positions are cut
into bins: from the number of clips in each bin, any worker can tell its own clips' ranks. A clip that becomes a file is
placed by its name, so that clips whose names clash meet in one bin.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..core.hashing import hash64
from ..core.ledger import Ledger, Tally, by_first, counter
from ..core.model import Clip, Frame, edited
from ..core.settings.output import MAX_SHARDS, OutputSettings
from ..sinks.base import ShardName, Sink
from .frame_store import FrameStore, load, refs_of, with_images
from .samples import Samples

Bin = tuple[str | None, int]  # a split, and a stretch of its positions

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly round a circle, however many there are
_JITTER = 0.05
_MOST_CARRIED = 256 << 10  # bytes of one clip


def position_of(clip: Clip, seed: int) -> float:
    """From 0 to 1. A clip's copies lie far apart, and by distances that differ from one clip to the next."""
    start, jitter = (hash64(f"{seed} {salt} {clip.identity}") / 2**64 for salt in ("start", clip.copy))
    return (start + clip.copy * _GOLDEN + jitter * _JITTER) % 1


def sort_key(position: float, clip: Clip) -> tuple[Any, ...]:
    """Of a stored clip. Clips with the same position still have one order."""
    first = refs_of(clip)[0]
    return position, first.origin[:2], first.origin.step, first.digest, clip.identity, clip.copy


@dataclass
class BinCounts(Tally):
    records: Counter[Bin] = counter()
    frames: Counter[Bin] = counter()
    bytes: Counter[Bin] = counter()

    def count(self, clip: Clip, own: Bin) -> None:
        self.records[own] += 1
        self.frames[own] += len(clip.frames)
        self.bytes[own] += sum(ref.size for ref in refs_of(clip))


class Placed(NamedTuple):
    position: float
    name: str
    clip: Clip  # as references
    frames: tuple[Frame, ...] | None  # the frames themselves, if they travel with it


@dataclass(frozen=True)
class Placer:
    """Gives each clip its position and its bin."""

    sink: Sink
    seed: int
    bins: int
    carries: bool  # whether small clips go through the shuffle whole. In an object store, that saves a request for each

    def __call__(self, clips: Sequence[Clip], ledger: Ledger, store: FrameStore) -> Iterator[tuple[Bin, Placed]]:
        stored = [store.keep(clip) for clip in clips]
        carried = self._carried(clips, stored) if self.carries else {}
        keyed = []
        for index, loaded in enumerate(load(clips) if self.sink.surveys else clips):
            if (name := self.sink.survey(loaded, ledger)) is not None:
                clip = stored[index]
                position = hash64(name.casefold()) / 2**64 if name else position_of(clip, self.seed)
                ledger.of(BinCounts).count(clip, own := (clip.split, int(position * self.bins)))
                keyed.append((sort_key(position, clip), clip))
                yield own, Placed(position, name, edited(clip, original=None), carried.get(index))
        ledger.of(Samples).offer(keyed)

    @staticmethod
    def _carried(clips: Sequence[Clip], stored: Sequence[Clip]) -> dict[int, tuple[Frame, ...]]:
        small = [at for at, clip in enumerate(stored) if sum(ref.size for ref in refs_of(clip)) <= _MOST_CARRIED]
        return {
            at: tuple(edited(frame, picture=frame.picture.stored_at(None)) for frame in clip.frames)
            for at, clip in zip(small, with_images(load([clips[at] for at in small])), strict=True)
        }


class Start(NamedTuple):
    """What comes before a bin."""

    rank: int  # records of its split
    frames: int  # of all splits


@dataclass(frozen=True)
class ShardPlan:
    starts: dict[Bin, Start]
    records: dict[str | None, int]  # by split
    shards: dict[str | None, int]
    repeats_frames: bool  # whether a frame may be written more than once

    @classmethod
    def of(cls, counts: BinCounts, settings: OutputSettings, repeats_frames: bool) -> "ShardPlan":
        starts, ranks, frames = {}, Counter[str | None](), 0
        for own in sorted(counts.records, key=lambda own: (own[0] or "", own[1])):
            starts[own] = Start(ranks[own[0]], frames)
            ranks[own[0]] += counts.records[own]
            frames += counts.frames[own]
        shards = {
            split: settings.shards or min(math.ceil(size / settings.shard_size), ranks[split], MAX_SHARDS)
            for split, size in by_first(counts.bytes).items()
        }
        return cls(starts, dict(ranks), shards, repeats_frames)

    def shard_of(self, split: str | None, rank: int) -> ShardName:
        return ShardName(split, rank * self.shards[split] // self.records[split], self.shards[split])

    def all_shards(self) -> list[ShardName]:
        return [ShardName(split, number, of) for split, of in self.shards.items() for number in range(of)]
