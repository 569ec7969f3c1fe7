"""Deals clips out to splits."""

import itertools
from collections.abc import Mapping

from ..core.hashing import hash64


def split_of(key: str, shares: Mapping[str, float]) -> str:
    """By the key alone, so that no key moves as the data grows."""
    draw = hash64(key) / 2**64 * sum(shares.values())
    limits = zip(shares, itertools.accumulate(shares.values()), strict=True)
    return next((name for name, limit in limits if draw < limit), list(shares)[-1])
