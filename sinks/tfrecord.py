"""TFRecord shards as output."""

import itertools
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

from ..core.errors import BadRecord, JobError
from ..core.ledger import Ledger
from ..core.manifest import SCHEMA, File, Manifest, RecordLayout, Shard
from ..core.model import Clip, Frame, edited
from ..core.names import is_told_by
from ..core.outputs import SHARD_NAME
from ..core.settings.layout import LayoutMapping
from ..core.storage.location import Location, fetch
from ..core.values import Features, ints, texts
from ..records.compression import gzipped, unpacked
from ..records.example import decode, encode_parts
from ..records.features import COPY, KEY
from ..records.frames import is_window, stays_raw, to_features, to_record
from ..records.parser import Parser
from ..records.tfrecord import MAX_RECORD_BYTES, Damage, framed_parts, read_records, too_large
from .base import EncodedRecord, ShardName, Sink, Slot
from .publish import Target
from .record_facts import RecordFacts
from .tfmd_schema import schema_pbtxt

_WINDOWS = "windows", "steps", "image/encoded"
_IDS = {"image/source_id": "augbeam/source_id", "image/id": "augbeam/image_id"}  # and where the original is kept


class TFRecordSink(Sink):
    def owns(self, name: str, stems: Sequence[str]) -> bool:
        found = SHARD_NAME.fullmatch(name)
        return name == SCHEMA or bool(found and found[1] in stems)

    def encode(self, clip: Clip, slot: Slot, ledger: Ledger) -> tuple[Clip, list[Any]]:
        as_window, is_raw = is_window(clip), stays_raw(clip)
        frames = clip.frames if is_raw else map(self._with_images_encoded, clip.frames)
        stored = [
            to_features(_numbered(frame, id, slot.repeats_frames, as_window), is_raw)
            for id, frame in enumerate(frames, slot.first_id)
        ]
        noted: Features = {COPY: ints([clip.copy])}
        if clip.key is not None and (not is_told_by(clip.frames[0].name, clip.key) or len(clip.frames[0].value(KEY))):
            noted[KEY] = [clip.key.encode()]
        record = to_record(clip, stored, noted)
        ledger.of(RecordFacts).count(record, stored, _WINDOWS if as_window else stored[0].layout.outline)
        parts = encode_parts(record)
        if (length := sum(map(len, parts))) > MAX_RECORD_BYTES:
            raise JobError(f"The record made from {clip.origin}: {too_large(length)}")
        return clip, parts

    def write_shard(self, name: ShardName, records: Sequence[EncodedRecord], target: Target) -> Shard:
        data = fetch(blob for record in records for blob in record.blobs)
        parts: Iterable[bytes] = (
            part
            for _, blobs in records
            for part in framed_parts(itertools.islice(data, len(blobs)), sum(blob.length for blob in blobs))
        )
        file = f"{self.shard_stem(name)}.tfrecord"
        if self.settings.compression == "gzip":
            file, parts = f"{file}.gz", gzipped(parts)  # TFXIO goes by the name
        staged = target.stage(file, parts)
        return Shard(**dict(staged), split=name.split, records=len(records))

    def describe(self, ledger: Ledger) -> dict[str, Any]:
        facts, layout = ledger.of(RecordFacts), self.input and self.input.layout
        name, form, image = max(facts.layouts, key=lambda outline: (facts.layouts[outline], outline))
        mapping = layout.model_dump(mode="json") if isinstance(layout, LayoutMapping) else None
        if mapping and name == "windows":  # all else that it named has its standard name by now
            mapping = {"keep": mapping["keep"]} if mapping["keep"] else None
        return {
            "compression": self.settings.compression,
            "layout": RecordLayout(name=name, form=form, image=image, mapping=mapping),
            "images": facts.of_images(),
            "features": facts.of_features(),
        }

    def files(self, manifest: Manifest, target: Target) -> dict[str, Iterable[bytes]]:
        return {SCHEMA: [schema_pbtxt(manifest).encode()]}

    def count(self, folder: Location, entry: File, manifest: Manifest) -> Counter[str]:
        counts = Counter[str]()
        if not isinstance(entry, Shard):
            return counts
        with (folder / entry.file).open() as file, tempfile.TemporaryFile() as copy:
            if is_packed := manifest.compression == "gzip":
                copy.writelines(unpacked(file))
            parser = Parser.of_dataset(manifest)
            for record in decode(_whole_records(copy if is_packed else file)):
                if isinstance(record, BadRecord):
                    raise record
                frames = parser.parse(record).frames
                counts.update(records=1, frames=len(frames), boxes=sum(frame.box_count for frame in frames))
        return counts

    def _with_images_encoded(self, frame: Frame) -> Frame:
        """Decoders disagree about orientation tags, so a tag stays only on a picture without labels."""
        picture = frame.picture
        is_unlabelled = not frame.is_labelled and not (picture.is_turned and (frame.form or frame.objects))
        if is_unlabelled and picture.info.orientation != 1 and picture.info.format in ("jpeg", "png"):
            return edited(frame, picture=picture.as_stored())
        pictures = [one.encoded(self.settings.jpeg_quality) for one in (picture, *frame.layers)]
        if pictures == [picture, *frame.layers]:
            return frame
        return edited(frame, picture=pictures[0], layers=tuple(pictures[1:]))


def _whole_records(file: BinaryIO) -> Iterator[bytes]:
    for found in read_records(file):
        if isinstance(found, Damage):
            raise found.fault
        yield found.data


def _numbered(frame: Frame, number: int, is_repeated: bool, as_window: bool) -> Frame:
    """Trainers want ids that are distinct and small, so a frame that can be written twice gets a new one."""
    new: Features = {}
    for name, original in _IDS.items() if is_repeated else ():
        if (stored := frame.extras.get(name)) is not None:
            new |= {original: stored, name: [b"%d" % number] if isinstance(stored, list) else ints([number])}
    stored = new.get("image/source_id", frame.extras.get("image/source_id", []))
    if as_window and not (len(stored) == 1 and isinstance(stored, list)):  # the decoder needs one, as text
        new["image/source_id"] = [(texts(stored)[0] if len(stored) == 1 else str(number)).encode()]
    return edited(frame, extras=frame.extras | new) if new else frame
