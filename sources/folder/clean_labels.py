"""One image's annotation, made ready to be read: only real objects, each once, and with their classes' ids."""

import re

from ...core.errors import suggestion
from ...core.label_map import LabelMap
from ..annotations.formats.coco import means_nothing
from ..annotations.model import Annotation, Shape

IGNORED = "regions to ignore, which are left out"
REPEATED = "repeated boxes, which are written once"
_REGION = re.compile(r"(?i)dontcare|__ignore__|ignored[ _-]regions?")  # these names outlive conversion to other formats
_MAX_SUGGESTIONS = 20  # each searches the whole label map

Labels = dict[str, tuple[int, str]]  # the id and the text of each class, by its name in the annotation


class Cleaner:
    def __init__(self, label_map: LabelMap, notes: dict[str, list[str]]) -> None:
        self._map, self._notes = label_map, notes
        self._known: Labels = {}
        self._suggestions: dict[str, str] = {}

    def clean(self, annotation: Annotation, image: str, has_masks: bool) -> tuple[Annotation, Labels]:
        shapes = self._objects(annotation.shapes, image)
        if len(shapes) < len(annotation.shapes):
            annotation = annotation._replace(shapes=tuple(shapes))
        if has_masks and not all(shape.outline for shape in shapes):
            self._notes["images with an object that has no mask"].append(image)
        labels = {}
        whole = (*annotation.classes, *(name for _, names in annotation.class_lists for name in names))
        for name, place in [(shape.name, shape.place) for shape in shapes] + [(name, "") for name in whole]:
            if label := self._label(name) or (not place and means_nothing(name) and (0, name)):
                labels[name] = label
            else:
                where = f"{annotation.source}, {place}" if place else annotation.source
                cause = f"the class {name!r} is not in the label map.{self._suggestion(name)} Add it, or correct it."
                return annotation._replace(fault=annotation.fault or f"{where}: {cause}"), {}
        return annotation, labels

    def _objects(self, shapes: tuple[Shape, ...], image: str) -> list[Shape]:
        kept: list[Shape] = []
        seen: dict[object, list[Shape]] = {}
        for shape in shapes:
            same = seen.setdefault((shape.name, shape.box or repr(shape.outline), shape.track), [])
            if shape.ignore or _REGION.fullmatch(shape.name):
                self._notes[IGNORED].append(f"{image}, {shape.place}")
            elif any(shape[1:] == other[1:] for other in same[:10]):  # all but their places
                self._notes[REPEATED].append(f"{image}, {shape.place}")
            else:
                same.append(shape)
                kept.append(shape)
        return kept

    def _label(self, name: str) -> tuple[int, str] | None:
        if name not in self._known and (id := self._map.id_of(name)) is not None:
            self._known[name] = id, name if name == self._map.display_names.get(id) else self._map.names[id]
        return self._known.get(name)

    def _suggestion(self, name: str) -> str:
        if name not in self._suggestions and len(self._suggestions) < _MAX_SUGGESTIONS:
            self._suggestions[name] = suggestion(name[:100], self._map.names.values())
        return self._suggestions.get(name, "")
