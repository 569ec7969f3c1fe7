"""Where each record goes in the output. Every worker works out its own records' places from a few totals."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ..core.hashing import hash64
from ..core.ledger import Ledger


class Share(NamedTuple):
    """One batch's part of a split."""

    first_rank: int  # how many of the split's groups come earlier in the input
    groups: int  # in the whole split
    first_id: int  # of the batch's frames, counted over all splits and copies


def share_out(ledger: Ledger, copies: Mapping[str | None, int]) -> dict[int, dict[str | None, Share]]:
    """From the ledger's ("planned", batch, split, "groups" or "frames") counts, which it removes."""
    planned = ledger.take("planned")
    parts = sorted({(batch, split) for batch, split, _ in planned}, key=lambda part: (part[1] or "", part[0]))
    totals: Counter[str | None] = Counter()
    for batch, split in parts:
        totals[split] += planned[batch, split, "groups"]
    ledger.add("progress", "records planned", count=sum(groups * copies[split] for split, groups in totals.items()))
    shares: dict[int, dict[str | None, Share]] = defaultdict(dict)
    ranks: Counter[str | None] = Counter()
    next_id = 1
    for batch, split in parts:
        shares[batch][split] = Share(ranks[split], totals[split], next_id)
        ranks[split] += planned[batch, split, "groups"]
        next_id += planned[batch, split, "frames"] * copies[split]
    return shares


def position(rank: int, groups: int, version: int, versions: int, seed: int) -> int:
    """A shuffle of all versions of all groups, in which a group's versions lie far apart."""
    place = _permuted(rank, groups, seed)
    lap = (version + _mixed(rank, seed, -1)) % versions
    turn = int(groups * 0.382 / versions)  # else shards that are read side by side would hold the same groups in step
    return lap * groups + (place + lap * (turn if turn > 1 else 0)) % groups  # a turn of 1 would make laps meet


def _permuted(value: int, size: int, seed: int) -> int:
    """A Feistel network on the next power of four, applied until the value falls in range again."""
    bits = (size.bit_length() + 1) // 2
    mask = (1 << bits) - 1
    while True:
        left, right = value >> bits, value & mask
        for turn in range(4):
            left, right = right, left ^ (_mixed(right, seed, turn) & mask)
        if (value := left << bits | right) < size:
            return value


def _mixed(*numbers: int) -> int:
    return hash64(repr(numbers))
