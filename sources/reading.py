"""Divides the input into pieces, and reads each piece's records."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from ..core.errors import BadRecord
from ..core.images.codec import probe
from ..core.ledger import IN_BAD_RECORDS, NO_CHECKSUM, Batch, Ledger, Origin
from ..core.process import usable_cores
from ..core.storage.location import Blob, FileInfo, Location, checksum, spool
from ..core.values import ints
from ..records.compression import is_packed, unpacked
from ..records.example import encode
from ..records.parser import AS_SHOWN
from ..records.tfrecord import (
    FOOTER,
    HEADER,
    MAX_RECORD_BYTES,
    Framed,
    read_records,
    record_offsets,
    stated_length,
    too_large,
)
from .discover import Inputs
from .folder.image_file import FolderImage

BATCH_BYTES = 4 << 20
BATCH_RECORDS = 1000


class Stored(NamedTuple):
    """A serialized record."""

    origin: Origin
    place: int  # about how many bytes of the whole input come before it
    data: bytes
    blob: Blob


class Shard(NamedTuple):
    name: str
    place: int
    file: FileInfo


class Stretch(NamedTuple):
    """Part of a shard, from one record's start to another's."""

    shard: Shard
    location: Location  # the shard, or its unpacked copy
    start: int
    end: int
    first_record: int
    share: int  # of the shard's stored bytes
    fault: BadRecord | None = None  # why a compressed shard could be unpacked no further

    @property
    def place(self) -> int:
        return self.shard.place + self.start


class Album(NamedTuple):
    """Some of a folder's images."""

    place: int
    images: list[tuple[str, FolderImage]]
    upright: bool


def piece_bytes(inputs: Inputs) -> int:
    """Small enough that many pieces even out over the cores. The output does not depend on it."""
    return max(16 << 10, min(32 << 20, inputs.size // (32 * usable_cores())))


def sources(inputs: Inputs, upright: bool = False) -> list[Shard | Album]:
    """With `upright`, even pictures without annotations are turned as they are shown, which changes their bytes."""
    places = itertools.accumulate((file.size for file in inputs.all_files), initial=0)
    if inputs.files:
        return [Shard(inputs.name(file.location), next(places), file) for file in inputs.files]
    upright = upright or any(image.columns.format for image in inputs.images)
    size, albums = min(piece_bytes(inputs), BATCH_BYTES), list[Shard | Album]()
    for _, group in itertools.groupby(zip(places, inputs.images, strict=False), lambda pair: pair[0] // size):
        placed = list(group)
        albums.append(Album(placed[0][0], [(inputs.name(image.file.location), image) for _, image in placed], upright))
    return albums


def divide(source: Shard | Album, size: int, work: Location) -> list[Stretch | Album]:
    """Stretches of about `size` bytes. Finding records in an object store would cost a whole read, so it has one."""
    if isinstance(source, Album):
        return [source]
    location, end, fault = source.file.location, source.file.size, None
    with location.open() as file:
        if holds_packed(file):
            location = work / f"unpacked/{source.place}-{checksum(source.name.encode())}"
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
        Stretch(source, location, start, stop, record, source.file.size * (stop - start) // max(end, 1), last)
        for ((start, record), (stop, _)) in itertools.pairwise([*starts, (end, 0)])
        for last in [fault if stop == end else None]
    ]


def read(piece: Stretch | Album, work: Location) -> Iterator[Batch[Stored]]:
    if isinstance(piece, Album):
        batch = _read_album(piece)
        blobs = spool(work / f"images/{piece.place}", (stored.data for stored in batch.items))
        batch.items = [stored._replace(blob=blob) for stored, blob in zip(batch.items, blobs, strict=True)]
        yield batch
        return
    with piece.location.open() as file:
        yield from _read_stretch(piece, file)


def read_start(source: Shard | Album, size: int) -> Batch[Stored]:
    """The records in about the first `size` bytes, and at least one, without writing anything."""
    if isinstance(source, Album):
        return _read_album(source._replace(images=source.images[: max(1, size // (source.images[0][1].file.size + 1))]))
    with source.file.location.open() as file:
        chunks = unpacked(file) if holds_packed(file) else iter(lambda: file.read(1 << 18), b"")
        head, end = io.BytesIO(), 0
        with contextlib.suppress(BadRecord):
            for chunk in chunks:
                head.write(chunk)
                while end < size and (length := stated_length(bytes(head.getbuffer()[end : end + HEADER]))) is not None:
                    end += HEADER + length + FOOTER
                if head.tell() >= max(min(end, MAX_RECORD_BYTES), size):
                    break
    stretch = Stretch(source, source.file.location, 0, min(end or size, head.tell()), 0, 0)
    return Batch.joining(_read_stretch(stretch, head))


def holds_packed(file: BinaryIO) -> bool:
    """A record's length can begin as a gzip or zlib header does."""
    head = file.read(HEADER)
    file.seek(0)
    return stated_length(head) is None and is_packed(head)


def _unpack(file: BinaryIO, copy: BinaryIO) -> BadRecord | None:
    try:
        for chunk in unpacked(file):
            copy.write(chunk)
    except BadRecord as fault:
        return fault
    return None


def _read_stretch(piece: Stretch, file: BinaryIO) -> Iterator[Batch[Stored]]:
    batch, size, record, fault = Batch[Stored](), 0, piece.first_record, piece.fault
    for found in read_records(file, piece.start, piece.end):
        origin = Origin(piece.shard.name, record, found.offset)
        record += 1
        if isinstance(found, Framed):
            blob = Blob(piece.location, found.offset + HEADER, len(found.data), found.checksum)
            batch.items.append(Stored(origin, piece.shard.place + found.offset, found.data, blob))
            size += len(found.data)
        else:
            is_last = fault is not None and found.offset + found.length == piece.end
            cause, fault = (fault, None) if fault and is_last else (found.fault, fault)
            count_unreadable(batch.ledger, origin, cause, Blob(piece.location, found.offset, found.length, NO_CHECKSUM))
        if size >= BATCH_BYTES or len(batch.items) >= BATCH_RECORDS:
            yield batch
            batch, size = Batch(), 0
    if fault:
        count_unreadable(batch.ledger, Origin(piece.shard.name, record, piece.end), fault, None)
    batch.ledger.add("progress", "bytes read", count=piece.share)
    yield batch


def _read_album(album: Album) -> Batch[Stored]:
    batch, place = Batch[Stored](), album.place
    for name, image in album.images:
        try:
            record = image.record()
            if not album.upright and record.context.pop(AS_SHOWN, None) is not None:
                info = probe(record.context["image/encoded"][0])
                record.context.update({"image/height": ints([info.height]), "image/width": ints([info.width])})
            if len(data := encode(record)) > MAX_RECORD_BYTES:
                raise too_large(len(data))
            batch.items.append(Stored(Origin(name), place, data, Blob(image.file.location, 0, 0, 0)))
        except BadRecord as fault:
            count_unreadable(
                batch.ledger, Origin(name), fault, Blob(image.file.location, 0, image.file.size, NO_CHECKSUM)
            )
        place += image.file.size
    batch.ledger.add("progress", "bytes read", count=place - album.place)
    return batch


def count_unreadable(
    ledger: Ledger, origin: Origin, fault: BadRecord, blob: Blob | None, frames: int = 1, boxes: int = 0
) -> None:
    """What cannot be read at all counts as one record of one frame."""
    ledger.add("records", "read")
    ledger.add("frames", "read", count=frames)
    ledger.add("boxes", "read", IN_BAD_RECORDS, count=boxes)
    ledger.reject(origin, fault, blob, frames, boxes)
