"""Where each clip goes in the output.

Each gets a pseudo-random position, and the shards take them in that order. To share out the sorting, positions are cut
into bins: from the number of clips in each bin, any worker can tell its own clips' ranks.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ..core.hashing import hash64
from ..core.ledger import Tally, by_first, counter
from ..core.model import Clip
from ..core.settings.output import MAX_SHARDS, OutputSettings
from ..sinks.base import ShardName
from .frame_store import refs_of

Bin = tuple[str | None, int]  # a split, and a stretch of its positions

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly round a circle, however many there are
_JITTER = 0.05


def position_of(clip: Clip, seed: int) -> float:
    """From 0 to 1. A clip's copies lie far apart, and by distances that differ from one clip to the next."""
    start, jitter = (hash64(f"{seed} {salt} {clip.identity}") / 2**64 for salt in ("start", clip.copy))
    return (start + clip.copy * _GOLDEN + jitter * _JITTER) % 1


@dataclass
class BinCounts(Tally):
    records: Counter[Bin] = counter()
    frames: Counter[Bin] = counter()
    bytes: Counter[Bin] = counter()

    def count(self, clip: Clip, own: Bin) -> None:
        self.records[own] += 1
        self.frames[own] += len(clip.frames)
        self.bytes[own] += sum(ref.size for ref in refs_of(clip))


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
