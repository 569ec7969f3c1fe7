"""Any record of a dataset, by its number."""

import atexit
import bisect
import functools
import itertools
import os
import tempfile
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...core.errors import BadRecord, DataError
from ...core.storage.location import FileInfo, in_parallel
from ...records.tfrecord import Damage, read_records, record_offsets
from ..record_file import RecordFile, bad_record, unpack


class RecordIndex:
    """It keeps no file open, so worker processes can share it however they are started."""

    def __init__(self, files: Sequence[RecordFile]) -> None:
        self._files = files
        self._paths = [_unpacked(file.location.info()) if file.compression else file.location.path for file in files]
        self._offsets = in_parallel(lambda pair: _offsets(*pair), list(zip(files, self._paths, strict=True)))
        self._starts = list(itertools.accumulate((file.records for file in files), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def read(self, number: int) -> bytes:
        """Raises BadRecord."""
        file, record = self._place(number)
        with open(self._paths[file], "rb", buffering=0) as opened:
            found = next(read_records(opened, *self._offsets[file][record : record + 2].tolist()))
        if isinstance(found, Damage):
            raise found.fault
        return found.data

    def explain(self, number: int, fault: BadRecord) -> DataError:
        file, record = self._place(number)
        return bad_record(self._files[file].location, record, fault)

    def _place(self, number: int) -> tuple[int, int]:
        file = bisect.bisect(self._starts, number) - 1
        return file, number - self._starts[file]


def _offsets(file: RecordFile, path: str) -> NDArray[np.int64]:
    """Where each record starts, and where the last ends."""
    with open(path, "rb", buffering=0) as opened:
        offsets = np.fromiter(itertools.chain(record_offsets(opened), [os.path.getsize(path)]), np.int64)
    if len(offsets) - 1 != file.records:
        raise DataError(
            f"{file.location} is damaged: {len(offsets) - 1:,} records can be found in it, and it should have "
            f"{file.records:,}. Copy it again from its source."
        )
    return offsets


@functools.cache
def _unpacked(file: FileInfo) -> str:
    """A compressed file cannot be entered in the middle, so it gets a plain copy for as long as this process runs."""
    descriptor, path = tempfile.mkstemp(prefix="augbeam-", suffix=".tfrecord")
    atexit.register(_remove, path, os.getpid())
    with open(descriptor, "wb") as copy:
        unpack(file.location, copy)
    return path


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner and os.path.exists(path):  # a forked process inherits this call
        os.remove(path)
