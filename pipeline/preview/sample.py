"""A part of a job's input, from several places in it, as a source of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...core.storage.location import in_parallel
from ...sources.base import Part, Source

MOST_BYTES = 64 << 20
MOST_FILES = 512
MOST_RECORDS = 3000
_PLACES = 8  # the fewest at which a large input is sampled
_REMOTE_SHARE = 4  # of the bytes and files, since each costs a wait


@dataclass
class Sample(Source):
    heads: list[Part] = field(default_factory=list)
    scale: float = 1  # the input over the sample

    @property
    def is_whole(self) -> bool:
        return self.scale == 1

    def parts(self, size: int) -> Sequence[Part]:
        return self.heads


def take_sample(source: Source) -> Sample:
    divisor = 1 if source.files[0].location.is_local else _REMOTE_SHARE
    budget, files, size = MOST_BYTES // divisor, MOST_FILES // divisor, max(source.size, 1)
    budget = min(budget, size * files // len(source.files))
    parts = [part for part in source.parts(max(budget // _PLACES, 1)) if part.size] or source.parts(1)
    count = len(parts) if size <= budget else min(len(parts), max(_PLACES, budget * len(parts) // size))
    if size > budget:  # a head has at least one record, which may be most of the budget
        count = min(count, max(budget // parts[0].head(1, 1).size, 1))
    chosen = [parts[index * len(parts) // count] for index in range(count)]

    def head(part: Part) -> Part:
        if size <= budget:  # gzip may hold some times its size
            return part.head(4 * MOST_BYTES * part.size // size + 1, max(MOST_RECORDS * 2 * part.size // size, 10))
        return part.head(max(budget // count, 1), max(MOST_RECORDS // count, 1))

    heads = in_parallel(head, chosen)
    scale = size / max(sum(part.size for part in heads), 1)
    return Sample(source.root, source.files, source.label_map, [], source.notes, source.splits, heads, scale)
