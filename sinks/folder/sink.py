"""A sink that writes each image to images/<split>/. Its shards are indexes, each of which lists some of the files."""

import abc
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ...core.errors import BadRecord, JobError
from ...core.images.picture import LARGE_BYTES, Picture
from ...core.label_map import LabelMap
from ...core.ledger import Ledger
from ...core.manifest import INDEX, FeatureFacts, File, Manifest, RecordLayout, Shard
from ...core.model import Clip, Frame, Objects, edited
from ...core.outputs import is_index, read_index
from ...core.storage.location import Location, checksum, fetch, in_parallel
from ...records.example import ImageRef
from ...records.features import SOURCE_SIZE, TILE_OFFSET, TO_SOURCE
from ..base import EncodedRecord, ShardName, Sink, Slot
from ..publish import Target, difference
from ..record_facts import BoxSetFacts, RecordFacts
from .labels import FormatNotes, LabelFacts, has_image_class, plain
from .names import EXTENSIONS, extension_of, stem_of

_NO_OBJECTS = Objects(np.empty((0, 4)))
_ONE_CLASS = LabelMap({1: "object"})
_UPLOADS_AT_ONCE = 64


class Image(NamedTuple):
    """One image of a shard."""

    file: str  # within its split's folder
    source: dict[str, Any]  # where it came from
    labels: str  # in the format's own text
    data: bytes


@dataclass(frozen=True)
class FolderSink(Sink):
    facts: LabelFacts = field(default_factory=LabelFacts)  # known once it is `settled`

    holds_sequences = False
    surveys = True
    folders: ClassVar[tuple[str, ...]] = ("images",)  # those that have a folder for each split

    @abc.abstractmethod
    def labels(self, frame: Frame, objects: Objects, slot: Slot, ledger: Ledger) -> tuple[str, dict[int, str]]:
        """The objects in the format's own text; and the position of each that it drops, with the reason."""

    @abc.abstractmethod
    def files_of(self, image: Image, split: str) -> dict[str, bytes]:
        """The files that one image becomes, by their paths. The first is the image's own."""

    def owns(self, name: str, stems: Sequence[str]) -> bool:
        top, *inner = name.split("/")
        if top == INDEX:
            return bool(re.fullmatch(r".+-\d{5}-of-\d{5}\.jsonl", name))
        return top in self.folders and len(inner) > 1 and inner[0] in stems and "/." not in name

    def survey(self, clip: Clip, ledger: Ledger) -> str | None:
        frame, *others = clip.frames
        if others:
            raise JobError(
                f"{clip.origin} holds a sequence of {len(clip.frames)} frames, and output.format "
                f"{self.settings.format} holds single images. Add `window: {{size: 1}}` to write each frame as one."
            )
        if not frame.is_annotated:  # it would be learnt as a picture of nothing
            ledger.drop("not annotated", 1, frame.classes(), are_copies=True)
            return None
        ledger.of(LabelFacts).count(frame)
        return stem_of(clip)

    def settled(self, ledger: Ledger, label_map: LabelMap | None) -> Self:
        facts, format = ledger.of(LabelFacts), self.settings.format
        if facts.image_classes and not ledger.boxes.read:
            raise JobError(
                f"The input has classes for whole images and no boxes, and output.format {format} holds only objects. "
                "Leave output.format out, to write TFRecords."
            )
        if len(facts.keypoints) > 1 and self.settings.task in ("auto", "pose"):
            kinds = " and ".join(str(list(names) or count) for names, count in sorted(facts.keypoints)[:2])
            raise JobError(
                f"The objects have different keypoints ({kinds}), and output.format {format} is written with one "
                "list of them. Run a job for each kind."
            )
        return replace(self, label_map=label_map, facts=facts)

    @cached_property
    def classes(self) -> dict[int, str]:
        """In the order of their ids. Where a label map has display names, its names are codes, such as /m/01g317."""
        label_map = self.label_map or _ONE_CLASS
        shown = {id: label_map.display_names.get(id, name) for id, name in label_map.names.items()}
        return dict(sorted((shown if len(set(shown.values())) == len(shown) else label_map.names).items()))

    @property
    def keypoints(self) -> tuple[tuple[str, ...], int]:
        """Their names, if they have any, and their number."""
        return min(self.facts.keypoints, default=((), 0))

    def encode(self, clip: Clip, slot: Slot, ledger: Ledger) -> tuple[Clip, list[Any]]:
        frame = edited(clip.frames[0], picture=(picture := self._as_file(clip.frames[0].picture)))
        objects = self._classed(frame, ledger)
        text, dropped = self.labels(frame, objects, slot, ledger)
        objects = _without(objects, dropped, ledger)
        notes, facts = ledger.of(FormatNotes).counts, ledger.of(RecordFacts)
        notes["layers left out"] += len(frame.layers)
        notes["classes of whole images left out"] += has_image_class(frame)
        facts.images[picture.info[:5]] += 1
        facts.lengths[1] += 1
        boxes = facts.box_sets.get("") or facts.box_sets.setdefault("", BoxSetFacts())
        boxes.in_a_frame[len(objects)] += 1
        boxes.with_id += len(objects)
        header = json.dumps([f"{slot.name}.{extension_of(frame.name, picture.info.format)}", _source(clip), text])
        image = ImageRef(picture) if picture.blob and picture.size >= LARGE_BYTES else picture.data
        return edited(clip, frames=(edited(frame, objects=(objects,)),)), [header.encode() + b"\n", image]

    def write_shard(self, name: ShardName, records: Sequence[EncodedRecord], target: Target) -> Shard:
        return self.stage_images(name, images_in(records), target)

    def stage_images(self, name: ShardName, images: Iterator[Image], target: Target) -> Shard:
        split, staging, lines, count, size = name.split or self.settings.name, target.staging, [], 0, 0
        while batch := list(itertools.islice(images, 1 if staging.is_local else _UPLOADS_AT_ONCE)):
            files: list[tuple[Location, bytes]] = []
            for image in batch:
                for number, (file, data) in enumerate(self.files_of(image, split).items()):
                    entry = {"file": file, "bytes": len(data), "crc32c": f"{checksum(data):08x}"}
                    lines.append(json.dumps(entry if number else entry | image.source).encode() + b"\n")
                    files.append((staging / file, data))
            _write_all(files)
            count, size = count + len(batch), size + sum(len(data) for _, data in files)
        staged = target.stage(f"{INDEX}/{self.shard_stem(name)}.jsonl", [b"".join(lines)])
        return Shard(**dict(staged), split=name.split, records=count, indexed_bytes=size)

    def describe(self, ledger: Ledger) -> dict[str, Any]:
        return {
            "compression": "none",
            "layout": RecordLayout(name=self.settings.format, form="files", image="images", mapping=None),
            "images": ledger.of(RecordFacts).of_images(),
            "features": FeatureFacts(context={}, lists={}),
            "notes": dict(sorted((+ledger.of(FormatNotes).counts).items())),
        }

    def count(self, folder: Location, entry: File, manifest: Manifest) -> Counter[str]:
        files = read_index(folder / entry.file) if is_index(entry.file) else []
        if found := list(filter(None, in_parallel(lambda file: difference(folder, file), files))):
            more = f" So do {len(found) - 1:,} more of its files." if found[1:] else ""
            raise BadRecord("a file that it lists differs", found[0] + more)
        images = sum(file.file.startswith("images/") for file in files)
        return Counter(records=images, frames=images)

    def _as_file(self, picture: Picture) -> Picture:
        """Trainers disagree about orientation tags, and take a TIFF's channels and bits as they come."""
        info = picture.info
        is_plain = info.orientation == 1 and (info.format != "tiff" or (info.channels, info.bits) == (3, 8))
        return picture if is_plain and info.format in EXTENSIONS else picture.encoded(self.settings.jpeg_quality)

    def _classed(self, frame: Frame, ledger: Ledger) -> Objects:
        """The objects of the first set that have a class."""
        objects, *others = frame.objects or (_NO_OBJECTS,)
        for other in others:
            ledger.drop("not in the first set of boxes", 0, other.classes, are_copies=True)
        if not self.label_map:
            return edited(objects, class_ids=(1,) * len(objects), class_names=tuple(objects.classes))
        ids = objects.class_ids or (-1,) * len(objects)
        return _without(objects, {row: "no class" for row, id in enumerate(ids) if id not in self.classes}, ledger)


def images_in(records: Sequence[EncodedRecord]) -> Iterator[Image]:
    data = fetch(blob for record in records for blob in record.blobs)
    for _ in records:
        header, _, image = next(data).partition(b"\n")
        file, source, labels = json.loads(header)
        yield Image(file, source, labels, image or next(data))


def view_of(frame: Frame) -> dict[str, Any]:
    """How a tile or a resized picture lies in its source."""
    found = {name: frame.extras[name] for name in (TILE_OFFSET, SOURCE_SIZE, TO_SOURCE) if name in frame.extras}
    return {name.partition("/")[2]: plain(values) for name, values in found.items()}


def _source(clip: Clip) -> dict[str, Any]:
    frame = clip.frames[0]
    return {"source_file": frame.origin.file, "source_record": frame.origin.record, "copy": clip.copy} | view_of(frame)


def _without(objects: Objects, dropped: dict[int, str], ledger: Ledger) -> Objects:
    classes = objects.classes if dropped else []
    for row, reason in dropped.items():
        ledger.drop(reason, 0, [classes[row]], are_copies=True)
    return objects.select([row not in dropped for row in range(len(objects))]) if dropped else objects


def _write_all(files: Sequence[tuple[Location, bytes]]) -> None:
    if files[0][0].is_local:
        for location, data in files:
            location.write_in_place(data)
    else:
        in_parallel(lambda file: file[0].write(file[1]), files)
