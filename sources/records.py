"""TFRecord files as input: plain, gzip or zlib."""

import io
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import BinaryIO, Self

from ..core.errors import BadRecord
from ..core.label_map import LabelMap
from ..core.ledger import NO_CHECKSUM, Ledger
from ..core.model import Origin
from ..core.settings.input import InputSettings
from ..core.storage.location import Blob, FileInfo, Location, checksum
from ..records.compression import is_packed, unpacked
from ..records.parser import Parser
from ..records.tfrecord import FOOTER, HEADER, MAX_RECORD_BYTES, Framed, read_records, record_offsets, stated_length
from .base import FileSource, Part, StoredRecord, name_from
from .patterns import Locate
from .record_files import record_files


@dataclass
class RecordSource(FileSource):
    kind = "records"
    priority = 30

    parser: Parser = field(default_factory=Parser)

    @classmethod
    def select(cls, found: list[FileInfo], folder: Location, settings: InputSettings) -> list[FileInfo]:
        return record_files(found, folder) if settings.annotations is None else []

    @classmethod
    def open(
        cls, root: str, files: list[FileInfo], label_map: LabelMap | None, settings: InputSettings, locate: Locate
    ) -> Self:
        return cls(root, files, label_map, parser=Parser(settings.layout, label_map))

    def parts(self, size: int) -> Sequence[Part]:
        places = itertools.accumulate((file.size for file in self.files), initial=0)
        return [
            RecordRange(Origin(name_from(self.root, at), 0, 0, 0, self.root, place), self.parser, at, length, length)
            for (at, length, _), place in zip(self.files, places, strict=False)
        ]


@dataclass
class RecordRange(Part):
    """A file, or part of it from one record's start to another's."""

    first: Origin  # of its first record
    parser: Parser
    location: Location  # the file, or its unpacked copy
    end: int
    size: int
    fault: BadRecord | None = None  # why a compressed file could be unpacked no further
    data: bytes | None = None  # stands in for the file

    def __post_init__(self) -> None:
        self.place = self.first.place

    def divide(self, size: int, work: Location) -> Sequence[Part]:
        """Finding records in an object store would cost a whole read, so a file there stays whole."""
        if self.data is not None:
            return [self]
        location, end, fault = self.location, self.end, None
        with location.open() as file:
            if _holds_packed(file):
                location = work / f"unpacked/{self.place}-{checksum(self.first.file.encode())}"
                with location.create() as copy:
                    fault = _unpack(file, copy)
                    end = copy.tell()
        starts = [(0, 0)]
        if location.is_local:
            with location.open() as file:
                for record, offset in enumerate(record_offsets(file)):
                    if starts[-1][0] + size <= offset < end:
                        starts.append((offset, record))
        return [
            RecordRange(
                self.first._replace(record=record, offset=start, place=self.place + start),
                self.parser,
                location,
                stop,
                self.size * (stop - start) // max(end, 1),
                fault if stop == end else None,
            )
            for (start, record), (stop, _) in itertools.pairwise([*starts, (end, 0)])
        ]

    def head(self, size: int, records: int) -> Part:
        with self.location.open() as file:
            chunks = unpacked(file) if _holds_packed(file) else iter(lambda: file.read(1 << 18), b"")
            head, end, fault = io.BytesIO(), 0, None
            try:
                for chunk in chunks:
                    head.write(chunk)
                    while end < size and records:
                        if (length := stated_length(bytes(head.getbuffer()[end : end + HEADER]))) is None:
                            break
                        end, records = end + HEADER + length + FOOTER, records - 1
                    if head.tell() > max(min(end, MAX_RECORD_BYTES), size if records else 0):
                        end = min(end or size, head.tell())
                        share = max(file.tell() * end // head.tell(), 1)
                        return replace(self, end=end, size=min(share, self.size - 1), data=head.getvalue()[:end])
            except BadRecord as damage:
                fault = damage
        return replace(self, end=head.tell(), fault=fault, data=head.getvalue())

    def read(self, ledger: Ledger) -> Iterator[StoredRecord]:
        name, record, start, _, root, place, _ = self.first
        fault, place = self.fault, place - (start or 0)
        with self.location.open() if self.data is None else io.BytesIO(self.data) as file:
            for found in read_records(file, start or 0, self.end):
                if isinstance(found, Framed):
                    blob = Blob(self.location, found.offset + HEADER, len(found.data), found.checksum)
                else:
                    blob = Blob(self.location, found.offset, found.length, NO_CHECKSUM)
                origin = Origin(name, record, found.offset, 0, root, place + found.offset, None if self.data else blob)
                record += 1
                if isinstance(found, Framed):
                    yield StoredRecord(found.data, origin, self.parser, found.data)
                elif fault and found.offset + found.length == self.end:  # the compression's damage cut it off
                    ledger.unreadable(origin, fault)
                    fault = None
                else:
                    ledger.unreadable(origin, found.fault)
        if fault:
            ledger.unreadable(Origin(name, record, self.end, root=root), fault)


def _holds_packed(file: BinaryIO) -> bool:
    """A record's length can begin as a gzip or zlib header does."""
    head = file.read(HEADER)
    file.seek(0)
    return stated_length(head) is None and is_packed(head)


def _unpack(file: BinaryIO, copy: BinaryIO) -> BadRecord | None:
    try:
        copy.writelines(unpacked(file))
    except BadRecord as fault:
        return fault
    return None
