"""Look-up tables: what a run of per-value steps does to each of 256 levels, for all channels or for each."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from ...core.images.picture import Pixels

Table = NDArray[np.uint8]  # 256 x 1, or 256 x channels

LEVELS: Table = np.arange(256, dtype=np.uint8)[:, None]
_STEEPEST_SMOOTH = 4
_WORTH_PAIRING = 200_000  # values


def then(first: Table | None, second: Table) -> Table:
    """One table that does what the two do in turn."""
    if first is None:
        return second
    return second.take(first) if second.shape[1] == 1 else np.take_along_axis(second, first, axis=0)


def is_identity(table: Table | None) -> bool:
    return table is None or table.tobytes() == LEVELS.repeat(table.shape[1]).tobytes()


def is_smooth(table: Table) -> bool:
    """Whether it makes little difference if pixels are blended before the table or after it."""
    steps = np.diff(table.astype(np.int16), axis=0)
    return bool(np.abs(steps).max() <= _STEEPEST_SMOOTH)


def recolour_fill(fill: Sequence[float], table: Table) -> list[float]:
    return [float(table[min(max(int(value), 0), 255), c % table.shape[1]]) for c, value in enumerate(fill)]


def apply(table: Table | None, pixels: Pixels, in_place: bool) -> Pixels:
    if table is None:
        return pixels
    if table.shape[1] == 1 and pixels.size > _WORTH_PAIRING and pixels.size % 2 == 0 and pixels.flags.c_contiguous:
        # Looking values up two at a time gives the same result in half the time.
        wide = table.astype(np.uint16)
        pairs, of_pairs = pixels.reshape(1, -1).view(np.uint16), wide << 8 | wide.T
        return cv2.LUT(pairs, of_pairs.ravel(), pairs if in_place else None).view(np.uint8).reshape(pixels.shape)
    return cv2.LUT(pixels, np.ascontiguousarray(table[:, None]), pixels if in_place else None).reshape(pixels.shape)
