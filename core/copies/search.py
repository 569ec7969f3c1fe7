"""Finds the copies among many signatures without comparing every pair.

Each cell of a signature stands for a small range of grey levels, and two pictures are copies if their ranges overlap in
every cell. A cut at one level of one cell therefore parts no copies, as long as a range that spans it goes both ways.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from .signature import SIDE, Signatures, is_blank, stacked

T = TypeVar("T")
Rows = NDArray[np.intp]

_MARGIN = 2  # grey levels either way, for the noise of compression
_EDGE_MARGIN = 16  # and one more for each so many levels of contrast, since resizing shifts edges a little
_FEW = 96  # signatures, which are compared directly
_SAMPLE = 128  # from which a cut is chosen
_AT_ONCE = 1024
_TRIED = 6  # cuts that look best in the sample
_OFFSETS = np.array([-40, -16, 8, 32])  # from a cell's usual level; these part an object from a fixed background


class Cut(NamedTuple):
    cell: int
    level: int


class Ranges(NamedTuple):
    low: Signatures
    high: Signatures

    @classmethod
    def of(cls, signatures: Sequence[bytes]) -> Self:
        ranges = cls(*np.empty((2, len(signatures), SIDE * SIDE), np.uint8))
        for start in range(0, len(signatures), _AT_ONCE):
            values = stacked(signatures[start : start + _AT_ONCE])
            margins = _MARGIN + _contrast(values) // _EDGE_MARGIN
            ranges.low[start : start + _AT_ONCE] = np.maximum(values, margins) - margins
            ranges.high[start : start + _AT_ONCE] = np.minimum(values, 255 - margins) + margins
        return ranges

    def copies_of(self, row: int, among: Rows) -> NDArray[np.bool_]:
        overlap = (self.low[among] <= self.high[row]) & (self.high[among] >= self.low[row])
        return np.asarray(overlap.all(axis=1))

    def first_copy(self, row: int, among: Rows) -> int | None:
        for start in range(0, len(among), _FEW):
            if (are_copies := self.copies_of(row, among[start : start + _FEW])).any():
                return int(among[start + are_copies.argmax()])
        return None

    def divided(self, rows: Rows, cut: Cut) -> tuple[Rows, Rows]:
        return rows[self.low[rows, cut.cell] <= cut.level], rows[self.high[rows, cut.cell] > cut.level]

    def best_cut(self, rows: Rows) -> Cut | None:
        """None if every cut would leave more work than it saves."""
        sample = rows[:: -(-len(rows) // _SAMPLE)]
        low, high = self.low[sample], self.high[sample]
        quartiles = np.sort(high, axis=0, kind="stable")[np.arange(1, 4) * len(sample) // 4].astype(np.int16)
        levels = np.vstack([quartiles, quartiles[1] + _OFFSETS[:, None]]).clip(0, 255).astype(np.uint8)
        below, above = (side.sum(axis=1, dtype=np.uint8) for side in (low <= levels[:, None], high > levels[:, None]))
        promising = np.argsort(_work(below, above), axis=None, kind="stable")[:_TRIED].tolist()
        cuts = [Cut(at % SIDE**2, int(levels.flat[at])) for at in promising]
        work, cut = min((float(_work(*map(len, self.divided(rows, cut)))), cut) for cut in cuts)
        return cut if work < _work(len(rows), 0) else None


class Regions(NamedTuple):
    """A way to share signatures out among workers, such that any two copies meet in some region."""

    cuts: dict[int, tuple[Cut, tuple[int, int]]]  # for each region that is divided, with the numbers of its two parts

    @classmethod
    def of(cls, sample: Sequence[bytes], wanted: int) -> Self:
        ranges, cuts = Ranges.of(sample), dict[int, tuple[Cut, tuple[int, int]]]()
        largest = [(-len(sample), 0, np.arange(len(sample)))]
        while largest and len(largest[0][2]) * wanted > len(sample):
            _, region, rows = heapq.heappop(largest)
            if len(rows) > 1 and (cut := ranges.best_cut(rows)):
                cuts[region] = cut, (2 * len(cuts) + 1, 2 * len(cuts) + 2)
                for number, part in zip(cuts[region][1], ranges.divided(rows, cut), strict=True):
                    heapq.heappush(largest, (-len(part), number, part))
        return cls(cuts)

    def place(self, signatures: Sequence[bytes]) -> Iterator[tuple[int, Iterable[int]]]:
        """Each region, with the positions of the signatures that lie in it."""
        if not self.cuts:
            yield 0, range(len(signatures))
            return
        ranges, waiting = Ranges.of(signatures), [(0, np.arange(len(signatures)))]
        while waiting:
            region, rows = waiting.pop()
            if region not in self.cuts:
                yield region, rows.tolist()
                continue
            cut, parts = self.cuts[region]
            waiting += [pair for pair in zip(parts, ranges.divided(rows, cut), strict=True) if len(pair[1])]


def find_copies(signatures: Sequence[bytes]) -> list[list[int]]:
    """The positions in each set of copies. A copy of a copy is in the same set, and a blank picture is in none."""
    ranges, pairs = Ranges.of(signatures), list[tuple[int, int]]()
    waiting = [np.flatnonzero([not is_blank(signature) for signature in signatures])]
    while waiting:
        rows = waiting.pop()
        if len(rows) > _FEW and (cut := ranges.best_cut(rows)):
            waiting += ranges.divided(rows, cut)
        else:
            pairs += _pairs(ranges, rows)
    return connected(pairs)


def connected(pairs: Iterable[tuple[T, T]]) -> list[list[T]]:
    """The sets that the pairs tie together, each in order."""
    sets: dict[T, list[T]] = {}
    for pair in pairs:
        small, large = sorted((sets.setdefault(one, [one]) for one in pair), key=len)
        if small is not large:
            large += small
            sets.update(dict.fromkeys(small, large))
    return sorted(sorted(members) for members in {id(one): one for one in sets.values()}.values())  # type: ignore[type-var]


def _pairs(ranges: Ranges, rows: Rows) -> Iterator[tuple[int, int]]:
    """Just enough of them to tie each set together, so that a thousand copies of one picture take one pass."""
    while len(rows) > 1:
        found, rows = [int(rows[0])], rows[1:]
        for row in found:
            if len(rows) and (are_copies := ranges.copies_of(row, rows)).any():
                copies, rows = rows[are_copies].tolist(), rows[~are_copies]
                found.extend(copies)
                yield from ((row, copy) for copy in copies)


def _work(left: NDArray[np.uint8] | int, right: NDArray[np.uint8] | int) -> NDArray[np.float64]:
    """Taking only cuts that lessen this keeps the parts from multiplying, however many ranges span the cuts."""
    return np.asarray(np.float64(left) ** 1.5 + np.float64(right) ** 1.5)


def _contrast(values: Signatures) -> Signatures:
    """Between the lightest and the darkest of each cell and its eight neighbours."""
    padded = np.pad(values.reshape(-1, SIDE, SIDE), ((0, 0), (1, 1), (1, 1)), "edge")
    around = np.stack([padded[:, y : y + SIDE, x : x + SIDE] for y in range(3) for x in range(3)])
    return np.asarray(np.ptp(around, axis=0)).reshape(values.shape)
