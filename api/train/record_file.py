"""A file of records, and the way from its bytes to checked frames."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from ..core.errors import BadRecord, DataError
from ..core.storage.location import Location
from ..records.compression import is_packed, unpacked
from ..records.tfrecord import HEADER, stated_length


class RecordFile(NamedTuple):
    location: Location
    size: int
    records: int
    compression: str  # as TensorFlow names it: "", "GZIP" or "ZLIB"


def compression_of(location: Location) -> str:
    with location.open() as file:
        head = file.read(HEADER)
    if stated_length(head) is not None or not is_packed(head):
        return ""
    return "GZIP" if head.startswith(b"\x1f\x8b") else "ZLIB"


def unpack(location: Location, copy: BinaryIO) -> None:
    with location.open() as file:
        try:
            copy.writelines(unpacked(file))
        except BadRecord as fault:
            raise DataError(f"{location}: {fault}") from None
    copy.flush()


@contextlib.contextmanager
def open_plain(location: Location, compression: str) -> Iterator[BinaryIO]:
    """The file, or a temporary copy of it that is not compressed."""
    with tempfile.TemporaryFile() if compression else location.open() as file:
        if compression:
            unpack(location, file)
        yield file


def bad_record(location: Location, number: int, fault: BadRecord) -> DataError:
    """The parser's advice is for a job file, whose `input.layout` is an argument here."""
    detail = str(fault).replace("in the job file, under input: `layout: {image: NAME}`", "with layout={'image': NAME}")
    return DataError(f"{location}, record {number}: {detail.replace('input.layout', 'layout')}")
