"""The label map that lies beside records whose boxes have ids and no names."""

import contextlib
from collections.abc import Iterable, Sequence

from ..core.errors import AugbeamError, BadRecord, JobError
from ..core.label_map import LabelMap, read_label_map
from ..core.storage.location import FileInfo, Location
from ..core.values import kind
from ..records.example import decode
from ..records.parser import Parser
from .base import StoredRecord
from .folder.find_labels import entries_of

_MOST_FOLDERS = 100


def maps_beside(files: Sequence[FileInfo], root: Location | None) -> list[tuple[FileInfo, LabelMap]]:
    """Without those that only repeat their ids, as an earlier job's may."""
    folders = list(dict.fromkeys(filter(None, (root, *(file.location.parent for file in files)))))[:_MOST_FOLDERS]
    maps = []
    for location in (entry for folder in folders for entry in entries_of(folder) if entry.name.endswith(".pbtxt")):
        with contextlib.suppress(AugbeamError):  # schemas and graphs have this extension too
            label_map, info = read_label_map(location), location.info()
            if info and any(name != str(id) for id, name in label_map.names.items()):
                maps.append((info, label_map))
    return maps


def unnamed_ids(sample: Iterable[StoredRecord], parser: Parser) -> set[int]:
    """The class ids in the sample; none if any of its boxes has a name."""
    ids: set[int] = set()
    for record in decode(stored.data for stored in sample):
        with contextlib.suppress(BadRecord):
            for frame in () if isinstance(record, BadRecord) else parser.parse(record).frames:
                for box_set in frame.layout.box_sets[:1]:
                    if any(frame.features.get(box_set.text or "", [])):
                        return set()
                    labels = frame.features.get(box_set.label or "", [])
                    ids.update(map(int, labels) if kind(labels) == "int64" else ())
    return ids


def only_map(maps: Sequence[tuple[FileInfo, LabelMap]], ids: set[int]) -> LabelMap:
    (file, label_map), *others = maps
    if other := next((info for info, each in others if each.names != label_map.names), None):
        raise JobError(
            f"The records have class ids and no names, and {file.location} and {other.location} name them "
            "differently. Set input.label_map to the right one or, if each is for its own folder, run a job on each."
        )
    if unknown := sorted(ids - label_map.names.keys()):
        raise JobError(
            f"The records have the class id {unknown[0]} and no name for it, and {file.location} beside them lacks "
            "it. Add it there, or set input.label_map to the map that the records were made with."
        )
    return label_map
