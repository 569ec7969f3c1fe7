"""TFRecord files as input: plain, gzip or zlib."""

import contextlib
import functools
import io
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import BinaryIO, NamedTuple, Self

from ..core.errors import BadRecord
from ..core.label_map import LabelMap
from ..core.ledger import NO_CHECKSUM, Ledger
from ..core.model import Origin
from ..core.settings.input import InputSettings
from ..core.storage.location import Blob, FileInfo, Location, checksum
from ..records.compression import is_packed, unpacked
from ..records.parser import Parser
from ..records.tfrecord import (
    FOOTER,
    HEADER,
    MAX_RECORD_BYTES,
    Framed,
    next_header,
    read_records,
    record_offsets,
    stated_length,
)
from .base import FileSource, Part, Section, StoredRecord, is_within, name_from
from .nearby_label_map import maps_beside, only_map, unnamed_ids
from .patterns import Locate
from .record_files import check_numbered_sets, record_files, stated_splits, typical_peers
from .stated_splits import ORDER
from .stops import refuse_files_without_a_split

SECTION_BYTES = 64 << 20
_EMPTY_GZIP = 64  # bytes, at most
_LONG_READ = 2 << 30  # bytes, for one worker
_SAMPLE_BYTES, _SAMPLE_RECORDS = 8 << 20, 200  # from which the size of a typical record is taken


@dataclass
class RecordSource(FileSource):
    kind = "records"
    priority = 30

    parser: Parser = field(default_factory=Parser)
    file_splits: list[str | None] = field(default_factory=list)

    @classmethod
    def select(cls, found: list[FileInfo], folder: Location, settings: InputSettings) -> list[FileInfo]:
        return record_files(found, folder) if settings.annotations is None and not settings.annotation_format else []

    @classmethod
    def open(
        cls, root: str, files: list[FileInfo], label_map: LabelMap | None, settings: InputSettings, locate: Locate
    ) -> Self:
        check_numbered_sets(files, settings.path)
        names = [name_from(root, file.location) for file in files]
        own: list[str | None] = [None] * len(files) if settings.merge_splits else stated_splits(files, names)
        filled = [at for at, file in enumerate(files) if file.size > _EMPTY_GZIP]
        refuse_files_without_a_split(root, [names[at] for at in filled], [own[at] for at in filled])
        splits = sorted(set(filter(None, own)), key=lambda split: ((*ORDER, split).index(split), split))
        parser = Parser(settings.layout, label_map, bool(settings.clip_boxes))
        source = cls(root, files, label_map, splits=tuple(splits), parser=parser, file_splits=own)
        if not label_map and (maps := maps_beside(files, locate(root) if root else None)):
            first = [part for part in source.parts(0) if part.size > _EMPTY_GZIP][:1]
            heads = [part.head(1 << 20, _SAMPLE_RECORDS) for part in first]
            sample = (item for head in heads for item in head.read(Ledger()) if isinstance(item, StoredRecord))
            if ids := unnamed_ids(sample, parser):
                source.label_map, source.label_files = only_map(maps, ids), [info for info, _ in maps]
                source.parser = replace(parser, label_map=source.label_map)
        return source

    def parts(self, size: int) -> Sequence[Part]:
        places = itertools.accumulate((file.size for file in self.files), initial=0)
        # Surveying a remote file costs a second read of it, which pays only if the file would hold up the job.
        huge = max(2 * SECTION_BYTES, min(self.size // 16, _LONG_READ))
        return [
            RecordRange(
                Origin(name_from(self.root, file.location), 0, 0, 0, self.root, place),
                self.parser,
                file.location,
                file.size,
                file.size,
                RecordFile(file, peer, split, is_huge=file.size > huge),
            )
            for file, peer, split, place in zip(
                self.files, typical_peers(self.files), self.file_splits, places, strict=False
            )
        ]


class RecordFile(NamedTuple):
    """What all the parts of a file share."""

    info: FileInfo
    peer: FileInfo | None  # another of its set, which shows how large it should be
    split: str | None
    is_huge: bool


@dataclass
class RecordRange(Part):
    """A file, or part of it from one record's start to another's."""

    first: Origin  # of its first record
    parser: Parser
    location: Location  # the file, or its unpacked copy
    end: int
    size: int
    file: RecordFile
    fault: BadRecord | None = None  # why a compressed file could be unpacked no further
    unpacked: int = 0  # how many of its bytes had been unpacked by then
    data: bytes | None = None  # stands in for the file

    def __post_init__(self) -> None:
        self.place = self.first.place

    def divide(self, size: int, work: Location) -> Sequence[Part]:
        """Finding records in an object store would cost a whole read, so a file there stays whole."""
        if self.data is not None:
            return [self]
        whole = self
        with self.location.open() as file:
            if _holds_packed(file):
                location = work / f"unpacked/{self.place}-{checksum(self.first.file.encode())}"
                with location.create() as copy:
                    fault = _unpack(file, copy)
                    whole = replace(self, location=location, end=copy.tell(), fault=fault, unpacked=file.tell())
        section = RecordSection(whole, 0, whole.end)
        return section.joined([section.surveyed(size) if whole.location.is_local else section])

    def sections(self) -> Sequence[Section]:
        if self.location.is_local or not self.file.is_huge or self.data is not None:
            return []
        with self.location.open() as file:
            starts = [] if _holds_packed(file) else [*range(0, self.end, SECTION_BYTES), self.end]
        return [RecordSection(self, start, stop) for start, stop in itertools.pairwise(starts)]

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
                        if length > MAX_RECORD_BYTES:  # it is refused by its header alone
                            length, records = 0, 1
                        end, records = end + HEADER + length + FOOTER, records - 1
                    if head.tell() > max(min(end, MAX_RECORD_BYTES), size if records else 0):
                        end = min(end or size, head.tell())
                        share = max(file.tell() * end // head.tell(), 1)
                        return replace(self, end=end, size=min(share, self.size - 1), data=head.getvalue()[:end])
            except BadRecord as damage:
                fault = damage
            return replace(self, end=head.tell(), fault=fault, unpacked=file.tell(), data=head.getvalue())

    def read(self, ledger: Ledger) -> Iterator[StoredRecord]:
        name, record, start, _, root, place, _ = self.first
        fault, place = self.fault, place - (start or 0)
        with self.location.open() if self.data is None else io.BytesIO(self.data) as file:
            for found in read_records(file, start or 0, self.end):
                origin = Origin(name, record, found.offset, 0, root, place + found.offset)
                record += 1
                if isinstance(found, Framed):
                    blob = Blob(self.location, found.offset + HEADER, len(found.data), found.checksum)
                    origin = origin._replace(blob=None if self.data else blob)
                    yield StoredRecord(found.data, origin, self.parser, found.data, self.file.split)
                    continue
                if not self.data and is_within(root, self.file.info.location):
                    origin = origin._replace(blob=Blob(self.location, found.offset, found.length, NO_CHECKSUM))
                is_last = found.offset + found.length == self.end
                if fault and is_last:  # the compression's damage cut it off
                    self._count_lost(ledger, origin, fault, found.length, is_cut=True)
                    fault = None
                else:
                    lost = 0 if found.is_one_record else found.length
                    self._count_lost(ledger, origin, found.fault, lost, found.is_cut and self.data is None)
        if fault:
            self._count_lost(ledger, Origin(name, record, self.end, root=root), fault, 0, is_cut=True)

    def _count_lost(self, ledger: Ledger, origin: Origin, fault: BadRecord, lost: float, is_cut: bool) -> None:
        """Damaged or missing bytes count as the records that they could hold, and at least as one."""
        info, peer, *_ = self.file
        if is_cut:  # a file should be about as large as the others of its set
            expansion = max(self.end / self.unpacked, 1) if self.unpacked else 1
            lost += max(info.size, peer.size if peer else 0) * expansion - self.end
        typical = lost and (_typical_record(info) or (peer and _typical_record(peer)))
        if (count := max(int(lost / typical), 1) if typical else 1) > 1:
            fault = BadRecord(fault.reason, f"about {count:,} records are lost here: {fault.detail}")
        ledger.unreadable(origin, fault, frames=count)
        ledger.records_read += count - 1
        ledger.records_rejected[fault.reason] += count - 1


@dataclass(frozen=True)
class RecordSection:
    """A stretch of a file, which need not start or stop at a record's edge."""

    whole: RecordRange
    start: int
    stop: int
    cuts: tuple[tuple[int, int], ...] = ()  # some records' offsets, and their numbers within the section
    following: tuple[int, int] | None = None  # likewise for the first record after it, unless damage is in the way

    def surveyed(self, size: int) -> Self:
        cuts: list[tuple[int, int]] = []
        with self.whole.location.open() as file:
            first = self.start and next_header(file, self.start, min(self.stop + HEADER - 1, self.whole.end))
            for record, offset in enumerate(record_offsets(file, first)):
                if offset >= self.stop:
                    return replace(self, cuts=tuple(cuts), following=(offset, record))
                if not cuts or cuts[-1][0] + size <= offset:
                    cuts.append((offset, record))
        return replace(self, cuts=tuple(cuts))

    def joined(self, sections: Sequence[Self]) -> Sequence[Part]:
        """A section counts only if it starts where the one before it ended, since data can look like a header."""
        whole, starts, (offset, count) = self.whole, {0: 0}, (0, 0)
        for section in sorted(sections, key=lambda section: section.start):
            if offset >= section.stop:  # one record spans it
                continue
            if not section.cuts or section.cuts[0][0] != offset:
                break
            starts |= {cut: count + record for cut, record in section.cuts}
            if not section.following:
                break
            offset, count = section.following[0], count + section.following[1]
        return [
            replace(
                whole,
                first=whole.first._replace(record=starts[start], offset=start, place=whole.place + start),
                end=stop,
                size=whole.size * (stop - start) // max(whole.end, 1),
                fault=whole.fault if stop == whole.end else None,
            )
            for start, stop in itertools.pairwise([*starts, whole.end])
        ]


@functools.lru_cache(16)
def _typical_record(info: FileInfo) -> float | None:
    """The mean size of a file's first good records."""
    head = io.BytesIO()
    with info.location.open() as file, contextlib.suppress(BadRecord):
        for chunk in unpacked(file) if _holds_packed(file) else iter(lambda: file.read(1 << 20), b""):
            if head.tell() + head.write(chunk) >= _SAMPLE_BYTES:
                break
    sizes = (len(found.data) for found in read_records(head) if isinstance(found, Framed))
    first = stated_length(head.getvalue()[:HEADER])
    sample = list(itertools.islice(sizes, _SAMPLE_RECORDS)) or ([first] if first else [])
    return sum(sample) / len(sample) + HEADER + FOOTER if sample else None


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
