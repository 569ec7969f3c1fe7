"""TFRecord framing: an 8-byte length, its checksum, the data, and its checksum."""

import os
import re
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from ..core.errors import BadRecord
from ..core.storage.location import checksum

HEADER = 12
FOOTER = 4
MAX_RECORD_BYTES = 1 << 30  # half of what protobuf can hold at all
_SEARCH_BYTES = 1 << 20
_HIGH_HALF_OF_A_LENGTH = re.compile(rb"(?=\0{4}(?!\0{4}))")


class Framed(NamedTuple):
    offset: int  # of the header
    data: bytes
    checksum: int


class Damage(NamedTuple):
    """Bytes that are not a good record."""

    offset: int
    length: int
    fault: BadRecord
    is_one_record: bool  # its header says so; otherwise it may have held any number
    is_cut: bool  # the file ends too soon


def framed_parts(parts: Iterable[bytes], length: int) -> Iterator[bytes]:
    """One record, from parts whose lengths add up to `length`."""
    stated, crc = struct.pack("<Q", length), 0
    yield stated + _masked(checksum(stated))
    for part in parts:
        crc = checksum(part, crc)
        yield part
    yield _masked(crc)


def with_framing(data: bytes) -> bytes:
    return b"".join(framed_parts([data], len(data)))


def stated_length(header: bytes) -> int | None:
    """The length of the data that follows, or None if this is not a record's header."""
    if header[8:HEADER] != _masked(checksum(header[:8])):
        return None
    return int.from_bytes(header[:8], "little")


def record_offsets(file: BinaryIO, offset: int = 0) -> Iterator[int]:
    """Where records start, from their headers alone, as far as the first damaged one."""
    file.seek(offset)
    while (length := stated_length(file.read(HEADER))) is not None and length <= MAX_RECORD_BYTES:
        yield offset
        offset = file.seek(offset + HEADER + length + FOOTER)


def read_records(file: BinaryIO, start: int = 0, end: int | None = None) -> Iterator[Framed | Damage]:
    """Every byte from `start` to `end`, as checked records and the damage between them."""
    end = file.seek(0, os.SEEK_END) if end is None else end
    offset = file.seek(start)
    while offset < end:
        length = stated_length(file.read(HEADER))
        following = offset + HEADER + (length or 0) + FOOTER
        if length is None and offset + HEADER <= end:
            fault = BadRecord("damaged record", f"there is no record header here. {_COPY_AGAIN}")
        elif length is None or following > end:
            fault = BadRecord("cut-off record", f"the file ends before the record does. {_COPY_AGAIN}")
        elif length > MAX_RECORD_BYTES:
            fault = too_large(length)
        else:
            data = file.read(length)
            if _masked(crc := checksum(data)) == file.read(FOOTER):
                yield Framed(offset, data, crc)
                offset = following
                continue
            fault = BadRecord("damaged record", f"its checksum is wrong. {_COPY_AGAIN}")
        stated_end = following
        if length is None or not _is_boundary(file, following, end):
            following = next_header(file, offset + 1, end)  # bytes were lost or added, so the length misleads
        yield Damage(offset, following - offset, fault, following <= stated_end + HEADER, stated_end > following == end)
        offset = file.seek(following)


def too_large(length: int) -> BadRecord:
    return BadRecord(
        "record too large",
        f"it takes {length:,} bytes and the limit is {MAX_RECORD_BYTES:,}. Put fewer frames in each record.",
    )


_COPY_AGAIN = "Copy the file again from its source, whole and in binary mode (Git and FTP can convert line endings)."


def _is_boundary(file: BinaryIO, offset: int, end: int) -> bool:
    if offset >= end:
        return offset == end
    file.seek(offset)
    return stated_length(file.read(HEADER)) is not None


def next_header(file: BinaryIO, start: int, end: int) -> int:
    step = 4096  # grows, so that the search costs no more than the damage is long
    while start < end:
        file.seek(start)
        chunk = file.read(min(step + HEADER, end - start))
        for match in _HIGH_HALF_OF_A_LENGTH.finditer(chunk, 4):
            if stated_length(chunk[match.start() - 4 : match.start() + 8]) is not None:
                return start + match.start() - 4
        start, step = start + step, min(2 * step, _SEARCH_BYTES)
    return end


def _masked(crc: int) -> bytes:
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)
