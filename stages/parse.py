"""From whatever was read to checked clips, with each counted as read and each bad one set aside."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..core.copies.signature import signature_of
from ..core.errors import BadRecord, JobError
from ..core.images.codec import check_decodes
from ..core.ledger import Ledger
from ..core.model import Clip, Frame, Origin, edited
from ..core.storage.location import Blob, checksum
from ..core.values import kind
from ..records.example import Record, decode, encode, from_columns
from ..records.frames import to_frames
from ..records.parser import Parser
from ..sinks.accounts import BoxSizeCounts
from ..sources.base import StoredRecord
from .input_facts import InputFacts
from .windows.keys import as_features

Item = StoredRecord | Clip  # what a source gives

UNKNOWN_INPUT_BYTES = 1 << 32  # records that come without a place are spread over so many, by their checksum
_LONGEST_KEY = 1000  # bytes


def parse(
    items: Sequence[Item],
    ledger: Ledger,
    check_pixels: bool,
    keep: Callable[[bytes], Blob] | None = None,
    signs: bool = True,
) -> Iterator[Clip]:
    """`check_pixels` also decodes every image, and with `signs` takes its signature from that decode.

    `keep` saves a bad record that is in no file.
    """
    for item, record in decoded(items):
        if clip := checked_clip(item, record, ledger, check_pixels, keep, signs):
            yield clip


def decoded(items: Sequence[Item]) -> Iterator[tuple[Item, Record | BadRecord | None]]:
    """Each with its record, unless it is a clip already."""
    records = decode(item.data for item in items if isinstance(item, StoredRecord))
    return ((item, next(records) if isinstance(item, StoredRecord) else None) for item in items)


def checked_clip(
    item: Item,
    record: Record | BadRecord | None,
    ledger: Ledger,
    check_pixels: bool,
    keep: Callable[[bytes], Blob] | None = None,
    signs: bool = True,
) -> Clip | None:
    """As `parse`, for one of the pairs that `decoded` gives. None if it is set aside."""
    clip = item if isinstance(item, Clip) else _parsed(item, record, ledger, keep) if record else None
    if clip is None:
        return None
    try:
        if check_pixels:
            _check_pixels(clip, signs)
    except BadRecord as fault:
        origin = _kept(item, keep) if isinstance(item, StoredRecord) else clip.origin
        about = _about(clip.frames[0].name, as_features(clip.frames[0])) if len(clip.frames) == 1 else {}
        ledger.unreadable(origin, fault, len(clip.frames), sum(frame.box_count for frame in clip.frames), **about)
        return None
    ledger.read(len(clip.frames), [name for frame in clip.frames for name in frame.classes()])
    frames = tuple(_without_empty_boxes(frame, ledger) for frame in clip.frames)
    for frame in frames:
        ledger.of(InputFacts).count_frame(frame)
        ledger.of(BoxSizeCounts).count(frame, is_written=False)
    return edited(clip, frames=frames, split=clip.split or frames[0].split)


def as_items(element: Any, parser: Parser) -> list[Item]:
    """What a reader that is not augbeam's gave: a serialized record, or a RecordBatch from tfx-bsl."""
    if isinstance(element, Item):
        return [element]
    if isinstance(element, bytes):
        origin = Origin(f"the record with the checksum {(crc := checksum(element)):08x}", place=crc)
        return [StoredRecord(element, origin, parser, b"")]
    if type(element).__name__ != "RecordBatch":
        raise JobError(f"Decode takes what Read gives, bytes, a RecordBatch or a Clip, not a {type(element).__name__}.")
    records = from_columns(dict(zip(element.schema.names, element.columns, strict=True)), element.num_rows)
    if any(kind(step) == "int64" for one in records for steps in (one.lists or {}).values() for step in steps):
        raise JobError("tfx-bsl cuts integers in feature lists to 32 bits. Give Decode its RawRecordBeamSource().")
    return [item for record in records for item in as_items(encode(record), parser)]


def _parsed(
    stored: StoredRecord, record: Record | BadRecord, ledger: Ledger, keep: Callable[[bytes], Blob] | None
) -> Clip | None:
    if isinstance(record, BadRecord):
        ledger.unreadable(_kept(stored, keep), record)
        return None
    try:
        parsed = stored.parser.parse(record)
        frames = tuple(to_frames(parsed, stored.origin, stored.data if stored.data is stored.as_read else b""))
    except BadRecord as fault:
        about = {} if record.lists else _about(stored.parser.name_of(record), record.context)
        ledger.unreadable(_kept(stored, keep), fault, *stored.parser.rough_counts(record), **about)
        return None
    ledger.of(InputFacts).count_record(parsed)
    return Clip(tuple(edited(frame, split=stored.split) for frame in frames) if stored.split else frames)


def _kept(stored: StoredRecord, keep: Callable[[bytes], Blob] | None) -> Origin:
    return stored.origin._replace(blob=keep(stored.data)) if keep and not stored.origin.blob else stored.origin


def _about(name: str | None, features: dict[str, Any]) -> dict[str, Any]:
    """Enough of a bad frame to tell which sequence it leaves a gap in."""
    single = {key: values for key, values in features.items() if len(values) == 1}
    short = {key: v.copy() for key, v in single.items() if not isinstance(v, list) or len(v[0]) < _LONGEST_KEY}
    return {"name": name, "extras": short}


def _check_pixels(clip: Clip, signs: bool) -> None:
    for frame in clip.frames:
        if signs and not frame.picture.is_checked and frame.picture.is_encoded:
            signature_of(frame.picture)
        for picture in (frame.picture, *frame.layers):
            picture.check()
        for mask in (mask for objects in frame.objects for mask in objects.masks or ()):
            if isinstance(mask, bytes):
                check_decodes(mask)


def _without_empty_boxes(frame: Frame, ledger: Ledger) -> Frame:
    sets = list(frame.objects)
    for index, objects in enumerate(sets):
        if len(objects) and not (has_area := (objects.boxes[:, :2] < objects.boxes[:, 2:]).all(axis=1)).all():
            ledger.drop("zero area", 0, objects.select(~has_area).classes)
            sets[index] = objects.select(has_area)
            frame = edited(frame, objects=tuple(sets))
    return frame
