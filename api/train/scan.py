"""One pass over records that have no manifest, to check them and learn what a manifest would say."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..core.errors import BadRecord, DataError, JobError, suggestion
from ..core.label_map import LabelMap
from ..core.manifest import RecordLayout
from ..core.settings.layout import LayoutMapping
from ..core.storage.location import FileInfo, Location
from ..core.values import texts
from ..records.example import Record
from ..records.features import FrameFeatures, ParsedRecord
from ..records.layout.detect import without_step
from ..records.layout.find_boxes import matching
from ..records.layout.split_frames import cut
from ..records.one_example import decode_one
from ..records.parser import Parser
from ..records.tfrecord import Damage, read_records
from ..sinks.record_facts import RecordFacts
from .info import DatasetInfo
from .record_file import RecordFile, bad_record, compression_of, open_plain


def scan(path: str, found: Sequence[FileInfo], parser: Parser, label_map: LabelMap | None) -> DatasetInfo:
    """No image is decoded."""
    facts, files, classes, needs_parser = RecordFacts(), [], set[tuple[int, str]](), False
    for location, size, _ in found:
        compression, count = compression_of(location), 0
        for record, parsed in _parsed(location, compression, parser):
            count += 1
            facts.count(record, parsed.frames, parsed.layout.outline)
            needs_parser = needs_parser or _needs_parser(record, parsed)
            classes.update(pair for frame in parsed.frames for pair in _classes(frame))
        files.append(RecordFile(location, size, count, compression))
    if not facts.layouts:
        raise DataError(f"There are no records in {path}: every file is empty.")
    if len({(form == "steps", image) for _, form, image in facts.layouts}) > 1:
        raise DataError(f"The records in {path} have different layouts. Read the files of each layout on their own.")
    name, form, image = max(facts.layouts, key=lambda outline: (facts.layouts[outline], outline))
    features = facts.of_features()
    if isinstance(mapping := parser.layout, LayoutMapping):
        for part in (features.context, features.lists):
            for dropped in matching(part, mapping.drop):
                del part[dropped]
        _check_names(mapping, {*features.context, *features.lists})
    stored, known = RecordLayout(name=name, form=form, image=image, mapping=None), _label_map(path, classes, label_map)
    return DatasetInfo(path, files, parser, stored, facts.of_images(), features, known, None, needs_parser)


def _parsed(location: Location, compression: str, parser: Parser) -> Iterator[tuple[Record, ParsedRecord]]:
    with open_plain(location, compression) as file:
        for number, found in enumerate(read_records(file)):
            try:
                if isinstance(found, Damage):
                    raise found.fault
                record = decode_one(found.data)
                yield record, parser.parse(record)
            except BadRecord as fault:
                raise bad_record(location, number, fault) from None


def _needs_parser(record: Record, parsed: ParsedRecord) -> bool:
    """Whether a job would turn a picture upright, clip a box, or leave out one that has no area."""
    for frame, stored in zip(parsed.frames, cut(record, parsed.layout).frames, strict=True):
        for box_set, boxes in zip(parsed.layout.box_sets, frame.boxes, strict=True):
            as_stored = box_set.read(stored, frame.image.height, frame.image.width)
            if not (np.array_equal(boxes, as_stored) and (boxes[:, :2] < boxes[:, 2:]).all()):
                return True
    return any(frame.as_shown for frame in parsed.frames)


def _classes(frame: FrameFeatures) -> Iterator[tuple[int, str]]:
    for box_set in frame.layout.box_sets[:1]:
        names = texts(frame.features.get(box_set.text or "", []))
        yield from ((id, name) for id, name in zip(box_set.ids(frame.features), names, strict=False) if name)


def _label_map(path: str, classes: set[tuple[int, str]], given: LabelMap | None) -> LabelMap | None:
    """The one given, or else the one that the records' ids and texts amount to."""
    ids: dict[str, int] = {}
    for id, name in sorted(classes):
        if (other := given.id_of(name) if given else None) not in (None, id) and given and given.text_of(id) != name:
            raise DataError(f"{name!r} is {id} in {path} and {other} in label_map. Give the map they were made with.")
        if ids.setdefault(name, id) != id and not given:
            raise DataError(
                f"{name!r} is both {ids[name]} and {id} in {path}. Give label_map=, and name the feature of ids in "
                "layout={'drop': ...}, to number the classes by their names."
            )
    return given or (LabelMap({id: name for name, id in ids.items()}) if ids else None)


def _check_names(mapping: LayoutMapping, seen: set[str]) -> None:
    """A misspelt name would otherwise read as records without labels."""
    seen = seen | set(map(without_step, seen))
    boxes = mapping.boxes.feature if mapping.boxes else ()
    for name in filter(None, (mapping.label, mapping.masks, *boxes, *mapping.per_object)):
        if not matching(seen, [name]):
            raise JobError(f"layout: no record has a feature {name!r}.{suggestion(name, seen)}")
