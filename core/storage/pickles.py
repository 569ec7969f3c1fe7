"""Pickles of plain data, for work files."""

import functools
import importlib
import io
import pickle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import JobError

_PLAIN_DATA = {"_reconstruct", "_frombuffer", "scalar", "ndarray", "dtype", "_array_reconstructor", "array", "Counter"}


def pickled(data: object) -> bytes:
    _DataPickler(file := io.BytesIO(), 5).dump(data)
    return file.getvalue()


def unpickle(data: bytes) -> Any:
    """Work files lie in the output folder, and may be an earlier run's, so they are not trusted to name code."""
    return _DataUnpickler(io.BytesIO(data)).load()


@functools.cache
def _data_class(module: str, name: str) -> Any:
    top = module.partition(".")[0]
    if top in ("numpy", "array", "collections") and name in _PLAIN_DATA:
        return getattr(importlib.import_module(module), name)
    if top == "augbeam":
        found = getattr(importlib.import_module(module), name, None)
        if isinstance(found, type) and found.__module__ == module:
            return found
    raise JobError(f"A frame holds a {module}.{name}. Give it only arrays, numbers, text and bytes.")


class _DataUnpickler(pickle.Unpickler):
    find_class = staticmethod(_data_class)


def _reduce_array(array: NDArray[Any]) -> Any:
    """NumPy's own way takes three times as long for the few numbers in a frame's arrays."""
    if array.dtype.kind not in "biuf":
        return array.__reduce_ex__(5)
    return np.ndarray, (array.shape, array.dtype.str, bytearray(array.tobytes()))


class _DataPickler(pickle.Pickler):
    dispatch_table = {np.ndarray: _reduce_array}  # noqa: RUF012
