"""A folder of images, with its annotations or class folders, as a list of records to be made."""

import glob
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from ...core.errors import DataError, JobError, suggestion
from ...core.label_map import LabelMap
from ...core.storage.location import FileInfo, Location
from ...core.text import fold
from ..annotations.coco import means_nothing
from ..annotations.model import Annotation
from ..annotations.reader import WITHOUT_AN_IMAGE
from .class_folders import class_folders
from .find_labels import Surroundings, named_by, near
from .image_file import Columns, FolderImage, keypoint_keys
from .match_images import ImageIndex, relative
from .read_labels import NOT_USED, AnnotationSet, Pairing

_MAX_SUGGESTIONS = 20  # each searches the whole label map


class ImageFolder(NamedTuple):
    images: list[FolderImage]
    label_map: LabelMap | None
    notes: dict[str, list[str]]  # a fixed phrase, and the names that it concerns
    sources: list[FileInfo]  # the annotation files that were used


def scan(
    images: Sequence[FileInfo],
    root: Location,
    annotations: Location | Literal[False] | None,
    label_map: LabelMap | None,
) -> ImageFolder:
    """Pair images with their labels, reading no image. Without `annotations`, those near the images are used."""
    names = [relative(image.location, root) for image in images]
    found = _annotations(images, names, root, annotations, label_map)
    _refuse_fractions_for_pixels(found)
    label_map = label_map or (found.label_map if found.label_map and found.label_map.names else None)
    labels = _Labels(label_map or LabelMap({}))
    columns = _columns(found)
    own = [found.by_image.get(index) or Annotation(root, "") for index in range(len(images))]
    ids = [annotation.id for annotation in own]
    if len(set(ids) - {""}) < len(ids):
        ids = names
    listed = [
        FolderImage(image, name, id, *labels.of(annotation), columns)
        for image, name, id, annotation in zip(images, names, ids, own, strict=True)
    ]
    sources = [candidate.file for candidate in found.used] + ([found.class_list] if found.class_list else [])
    return ImageFolder(listed, label_map, _notes(found, listed, columns, label_map), sources)


def _annotations(
    images: Sequence[FileInfo],
    names: list[str],
    root: Location,
    annotations: Location | Literal[False] | None,
    label_map: LabelMap | None,
) -> AnnotationSet:
    """From annotation files or, where there are none, from class folders."""
    if annotations is False:
        return class_folders(names, root, label_map)
    surroundings = Surroundings(root)
    candidates, image_folders = (
        named_by(annotations, images, surroundings) if annotations else near(images, surroundings)
    )
    if not candidates and not annotations:
        return class_folders(names, root, label_map)
    pairing = Pairing(ImageIndex([image.location for image in images], root, image_folders), surroundings, label_map)
    is_one_file = len(candidates) == 1 and candidates[0].file.location == annotations
    sets = pairing.read(
        candidates, {"xml": "voc", "txt": ""}.get(candidates[0].extension, "coco") if is_one_file else ""
    )
    matched = [each for each in sets if each.by_image]
    if len(matched) > 1:
        choices = " or ".join(f"{_pattern(each)} ({each.reader.title})" for each in matched if each.reader)
        raise JobError(f"The images in {root} are annotated in several formats. Set input.annotations to {choices}.")
    if matched:
        return matched[0]
    unused = [name for each in sets for phrase in (NOT_USED, WITHOUT_AN_IMAGE) for name in each.notes[phrase]]
    if not annotations:
        by_folder = class_folders(names, root, label_map)
        pairing.refuse_other_formats(has_classes=bool(by_folder.by_image))
        by_folder.notes[NOT_USED] = unused
        return by_folder
    if unused:
        example = names[0] if names else "none"
        raise JobError(
            f"No annotation in {annotations} is for an image in {root}: there is {unused[0]}, "
            f"but the images have names such as {example}. Check input.annotations and input.path."
        )
    raise next(filter(None, pairing.others.values()), None) or JobError(
        f"{annotations} has no COCO JSON, Pascal VOC XML or YOLO text with boxes. Check input.annotations."
    )


def _pattern(found: AnnotationSet) -> str:
    """What input.annotations would be for these files alone."""
    first = found.used[0]
    if len(found.used) == 1 and first.extension == "json":
        return str(first.file.location)
    folders = "**/" if any(candidate.folder for candidate in found.used) else ""
    return f"{glob.escape(first.base.path)}/{folders}*.{first.file.location.name.rpartition('.')[2]}"


def _refuse_fractions_for_pixels(found: AnnotationSet) -> None:
    """Such boxes would pass every later check, as specks in the corner."""
    boxes = [(one.source, shape) for one in found.by_image.values() for shape in one.shapes if shape.box]
    if not found.reader or found.reader.in_fractions or any(max(shape.box or ()) > 2 for _, shape in boxes):
        return
    for source, shape in boxes:
        if any(value % 1 for value in shape.box or ()):
            raise DataError(
                f"{source}, {shape.place}: this box, like all the others, is in fractions of the image's size, "
                f"but {found.reader.title} has pixels. Multiply them by each image's width and height."
            )


def _columns(found: AnnotationSet) -> Columns:
    shapes = [shape for annotation in found.by_image.values() for shape in annotation.shapes]
    return Columns(
        found.reader.title if found.reader else "",
        classes=any(annotation.classes for annotation in found.by_image.values()),
        masks=any(shape.outline for shape in shapes),
        tracks=any(shape.track is not None for shape in shapes),
        keypoints=tuple(dict.fromkeys(key for shape in shapes if shape.keypoints for key in keypoint_keys(shape))),
    )


class _Labels:
    """Looks classes up by name."""

    def __init__(self, label_map: LabelMap) -> None:
        self._map = label_map
        self._suggestions: dict[str, str] = {}

    def of(self, annotation: Annotation) -> tuple[Annotation, dict[str, tuple[int, str]]]:
        labels = {}
        places = [(shape.name, f", {shape.place}") for shape in annotation.shapes]
        for name, place in places + [(name, "") for name in annotation.classes]:
            if (id := self._map.id_of(name)) is not None:
                labels[name] = id, name if name == self._map.display_names.get(id) else self._map.names[id]
            elif not place and means_nothing(name):
                labels[name] = 0, name
            else:
                cause = f"the class {name!r} is not in the label map.{self._suggestion(name)} Add it, or correct it."
                return annotation._replace(fault=annotation.fault or f"{annotation.source}{place}: {cause}"), {}
        return annotation, labels

    def _suggestion(self, name: str) -> str:
        if name not in self._suggestions and len(self._suggestions) < _MAX_SUGGESTIONS:
            self._suggestions[name] = suggestion(name[:100], self._map.names.values())
        return self._suggestions.get(name, "")


def _notes(
    found: AnnotationSet, images: list[FolderImage], columns: Columns, label_map: LabelMap | None
) -> dict[str, list[str]]:
    notes = defaultdict(list, found.notes)
    for image in images:
        annotation = image.annotation
        if found.by_image and not (annotation.shapes or annotation.classes or annotation.fault):
            notes["images without annotations" if found.reader else "images outside the class folders"] += [image.name]
        if columns.masks and not all(shape.outline for shape in annotation.shapes):
            notes["images with an object that has no mask"].append(image.name)
    notes["classes that differ only in letter case"] = _alike(label_map.names.values() if label_map else ())
    return {phrase: names for phrase, names in notes.items() if names}


def _alike(names: Iterable[str]) -> list[str]:
    groups = defaultdict(list)
    for name in names:
        groups[fold(name)].append(name)
    return [name for group in groups.values() if len(group) > 1 for name in group]
