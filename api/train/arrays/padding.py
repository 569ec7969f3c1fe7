"""Arrays of different lengths made into one, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_BLANKS = {"i": -1, "O": b""}  # by NumPy's kind. Signed integers are padded with -1, since 0 may be a class


def blank(shape: Sequence[int], dtype: DTypeLike) -> Array:
    array = np.zeros(shape, dtype)
    if array.dtype.kind in _BLANKS:
        array.fill(_BLANKS[array.dtype.kind])
    return array


def stacked(parts: Sequence[Array], dtype: DTypeLike, shape: Sequence[int | None]) -> Array:
    """The parts along a new first axis, padded or cut to `shape`. A side of None is that of the longest."""
    inner = [max((p.shape[axis] for p in parts), default=0) if n is None else n for axis, n in enumerate(shape[1:])]
    array = blank((shape[0] or len(parts), *inner), dtype)
    for step, part in enumerate(parts[: len(array)]):
        region = tuple(slice(min(sides)) for sides in zip(part.shape, inner, strict=True))
        array[step, ...][region] = part[region]
    return array


def without_padding(padded: Array, is_real: Array) -> Any:
    """Nested lists, down to an array for each frame."""
    if is_real.ndim == 1:
        return padded[is_real]
    return [without_padding(*pair) for pair in zip(padded, is_real, strict=True)]
