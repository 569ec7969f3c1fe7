"""Named lists of bytes, integers or floats: the form in which a frame carries what augbeam only passes on."""

import itertools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Values: TypeAlias = list[bytes] | NDArray[Any]  # an array is int64 or float32
Features: TypeAlias = dict[str, Values]

UNTYPED: Values = np.empty(0, np.bool_)  # a step of a feature list that has no type set
EMPTY: Features = {"bytes": [], "int64": np.empty(0, np.int64), "float": np.empty(0, np.float32), "none": UNTYPED}
_KINDS = {"i": "int64", "f": "float", "b": "none"}  # by NumPy's letter


def ints(values: ArrayLike) -> NDArray[np.int64]:
    return np.asarray(values, np.int64).ravel()


def floats(values: ArrayLike) -> NDArray[np.float32]:
    return np.asarray(values, np.float32).ravel()


def kind(values: Values) -> str:
    """One of bytes, int64, float and, for an untyped step, none."""
    return "bytes" if isinstance(values, list) else _KINDS[values.dtype.kind]


def texts(values: Values) -> list[str]:
    if isinstance(values, list):
        return [value.decode(errors="backslashreplace") for value in values]
    return [str(value) for value in values.tolist()]


def same(one: Values, other: Values) -> bool:
    if isinstance(one, list) or isinstance(other, list):
        return kind(one) == kind(other) and one == other
    return one.dtype == other.dtype and one.tobytes() == other.tobytes()


def rows(values: Values, count: int) -> list[Values]:
    """Flat values cut into `count` equal runs."""
    width = len(values) // count if count else 0
    return [values[row * width : (row + 1) * width] for row in range(count)]


def joined(parts: Sequence[Values]) -> Values:
    if parts and isinstance(parts[0], list):
        return list(itertools.chain.from_iterable(parts))
    return np.concatenate(parts) if parts else UNTYPED


def typed(steps: Sequence[Values]) -> list[Values]:
    """The steps of a feature list, with the untyped ones given the type of the others."""
    empty = next((step[:0] for step in steps if kind(step) != "none"), UNTYPED)
    return [step if len(step) else empty for step in steps]
