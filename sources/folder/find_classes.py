"""The class list that a set of annotation files came with."""

import contextlib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from ...core.errors import AugbeamError, JobError
from ...core.label_map import MAX_BYTES, LabelMap, read_label_map
from ...core.storage.location import FileInfo, Location
from ...core.text import decode_text
from ..annotations.formats.coco import means_nothing
from ..annotations.model import OtherFormat
from ..annotations.reader import AnnotationFile, Document, Reader
from ..patterns import visible
from .find_labels import Candidate, Surroundings, common_folder, read_each

_YOLO_LISTS = [  # the likeliest first
    r"data(set)?\.ya?ml",
    r"classes\.txt|.*\.names|_darknet\.labels",
    r".*\.ya?ml",
    r"(_classes|class_?(names|list)|labels|label_?map|names|predefined_classes)\.txt",
]

Listed = tuple[FileInfo | None, LabelMap | None]


@dataclass
class NearbyLists:
    """Looks for class lists around the annotation files."""

    reader: Reader
    files: Sequence[Candidate]
    surroundings: Surroundings
    used: FileInfo | None = None
    _other_splits: list[Document] | None = None

    @property
    def given(self) -> LabelMap | None:
        return self.reader.label_map

    def other_splits(self) -> list[Document]:
        if self.given or self._other_splits is not None:
            return self._other_splits or []
        own = [each.file for each in self.files]
        places = [common_folder(own)] if self.reader.per_image else [file.location for file in own]
        others = {other for place in places for other in self.surroundings.counterparts(place)}
        files = {file for other in others for file in filter(None, [other.info(), *visible(other.walk(), other.path)])}
        candidates = [Candidate(file, file.location.parent) for file in sorted(files.difference(own))]
        wanted = [each for each in candidates if each.extension in self.reader.extensions]
        self._other_splits = list(filter(None, read_each(self._classes_in, wanted)))
        return self._other_splits

    def _classes_in(self, candidate: Candidate) -> Document | None:
        file = AnnotationFile(candidate.file)
        with contextlib.suppress(OtherFormat):
            return self.reader.read_classes(file) if self.reader.recognises(file) else None
        return None

    def for_names(self, names: Collection[str]) -> LabelMap:
        """From a .pbtxt in the set that has all of the classes, so that ids agree with the set's other records."""
        folder = common_folder([each.file for each in self.files])
        for location in chain(*[] if self.given else self.surroundings.files_named([r".*\.pbtxt"], folder)):
            with contextlib.suppress(AugbeamError):  # TensorFlow's graphs have this extension too
                label_map = read_label_map(location)
                if all(label_map.id_of(name) is not None for name in names):
                    self.used = location.info()
                    return label_map
        return LabelMap.numbering(sorted(names))

    def for_numbers(self) -> LabelMap | None:
        self.used, label_map = _for_numbers(self.given, self.files, self.surroundings)
        return label_map


def _for_numbers(given: LabelMap | None, files: Sequence[Candidate], surroundings: Surroundings) -> Listed:
    """A list that was given, else the set's own, else a given .pbtxt."""
    if given is None or given.kind == "pbtxt":
        file, own = _own_list(files, surroundings)
        if given and not own and len(given.names.keys() - {0}) != max(given.names):
            raise JobError(
                f"The label map has gaps in its ids, so it cannot say what the class numbers in {files[0].base} "
                "mean. Put the set's classes.txt or data.yaml there, or set input.label_map to it."
            )
        if given and not own and not means_nothing(given.names.get(0, "background")):
            raise JobError(
                f"The label map gives {given.names[0]!r} the id 0, which is kept for the background: YOLO's class 0 "
                "is id 1. Number the map from 1, or set input.label_map to the set's classes.txt or data.yaml."
            )
        return file, own or given
    try:
        file, own = _own_list(files, surroundings)
    except AugbeamError:  # a broken list may be the reason that another was given
        return None, given
    if not file or not own:
        return None, given
    if moved := next((name for id, name in own.names.items() if given.id_of(name) not in (None, id)), None):
        raise JobError(
            f"input.label_map and {file.location} give {moved!r} different numbers. If that file is out of date, "
            "remove it; to give the classes new ids, write them in a .pbtxt."
        )
    return (None, given) if given.kind == "yaml" else (file, replace(own, names=given.names))


def _own_list(files: Sequence[Candidate], surroundings: Surroundings) -> Listed:
    def groups() -> Iterator[list[Location]]:
        yield from surroundings.files_named(_YOLO_LISTS, common_folder([each.file for each in files]))
        # Sets side by side have a list each. labelImg also saves one in each folder, with the classes known so far.
        folders = {each.file.location.parent for each in files}
        nearest = (surroundings.files_named(_YOLO_LISTS, folder)[:1] for folder in folders)
        yield sorted({file for best in nearest for group in best for file in group}, key=str)

    for group in groups():
        if lists := [(file, read_label_map(file.location)) for file in map(if_class_list, group) if file]:
            file, classes = max(lists, key=lambda pair: len(pair[1].names))
            if other := next((other for other, each in lists if each.names.items() - classes.names.items()), None):
                raise JobError(
                    f"{file.location} and {other.location} name the classes differently. Set input.label_map "
                    "to the right one or, if each is for its own folder, run a job on each folder."
                )
            return file, classes
    return None, None


def if_class_list(location: Location) -> FileInfo | None:
    """A YAML file counts only if it has `names` or `nc`, since it may be the settings of a model or a tool."""
    info = location.info()
    if not info or not location.name.lower().endswith((".yaml", ".yml")):
        return info
    if info.size > MAX_BYTES:
        return None
    return (
        info
        if re.search(r"(?i)(^|[\r\n{,])\W{0,3}(names|nc)\W?\s*:", decode_text(location.read(), location, "replace"))
        else None
    )
