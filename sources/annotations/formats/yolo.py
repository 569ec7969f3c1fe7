"""YOLO: one text file for each image, with a line of fractions of the image's size for each object."""

import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from ....core.errors import DataError
from ....core.images.masks import Polygons
from ....core.label_map import MAX_CLASSES, LabelMap
from ....core.text import decode_text
from ..lines import is_number, rows
from ..model import Annotation, Fault, Shape, number, whole_number
from ..reader import AnnotationFile, ClassLists, Document, Reader

_FORM = "Write `class x_centre y_centre width height`, the last four as fractions of the image's size."


@dataclass
class _Text(Document):
    text: str = ""  # parsed last, since what its columns mean depends on the other files and the class list


class Yolo(Reader):
    name, title, extensions, per_image = "yolo", "YOLO text", ("txt",), True

    def recognises(self, file: AnnotationFile) -> bool:
        """By a line of fractions. Its first value is the class, and its last may be a track id."""
        return any(
            len(words) >= 5
            and all(map(is_number, words[1:]))
            and all(abs(float(word.replace(",", "."))) <= 2 for word in words[1 : max(5, len(words) - 1)])
            for _, words in rows(file.start)
        )

    def read(self, file: AnnotationFile) -> Document:
        # Only comments and class names can be other than ASCII, and a garbled name is not in the class list.
        text = decode_text(file.read(for_one_image=True), file.location, "replace")
        return _Text(file.location, [Annotation(file.location, "")], text=text)

    def finish(self, documents: Sequence[Document], lists: ClassLists) -> LabelMap:
        texts, classes = [each for each in documents if isinstance(each, _Text)], lists.for_numbers()
        points = tuple(next(iter(classes.keypoints.values()), {}).values()) if classes else ()
        if not points and not (classes and classes.kind == "yaml"):
            _refuse_if_keypoints_or_polygons(texts)
        for text in texts:
            text.annotations = [_annotation(text, classes, points)]
        if classes is None:
            used = {int(shape.name.removeprefix("class_")) for text in texts for shape in text.annotations[0].shapes}
            classes = LabelMap.numbering(f"class_{index}" for index in range(max(used, default=-1) + 1))
            documents[0].notes["classes without a name"] = list(classes.names.values())
        return classes


def _refuse_if_keypoints_or_polygons(texts: list[_Text]) -> None:
    """If all lines have the same length, only data.yaml can say whether they hold polygons or keypoints."""
    first = None
    for text in texts:
        for line, words in rows(text.text):
            first = first or (f"{text.source}, line {line}", len(words))
            if len(words) != first[1] or len(words) < 7 or len(words) % 2 == 0:
                return
    if first:
        raise DataError(
            f"{first[0]}: every line has {first[1]} values, which may be a polygon or a box with keypoints. "
            "Set input.label_map to the set's data.yaml, which has `kpt_shape` if they are keypoints."
        )


def _annotation(text: _Text, classes: LabelMap | None, points: tuple[str, ...]) -> Annotation:
    shapes = []
    for line, words in rows(text.text):
        try:
            shapes.append(_shape(f"line {line}", words, classes, points))
        except Fault as fault:
            return Annotation(text.source, "", fault=f"{text.source}, line {line}: {fault}")
    tracks = [shape.track for shape in {shape._replace(place="", outline=None) for shape in shapes}]
    if len(known := [track for track in tracks if track is not None]) > len(set(known)):
        cause = "two lines end in the same number, so it is not a track id. Save the labels without it."
        return Annotation(text.source, "", fault=f"{text.source}: {cause}")
    return Annotation(text.source, "", tuple(shapes), in_fractions=True)


def _shape(place: str, words: list[str], classes: LabelMap | None, points: tuple[str, ...]) -> Shape:
    if _ends_in_a_track(words, classes, len(points)):
        return _shape(place, words[:-1], classes, points)._replace(track=int(words[-1]))
    extra = len(words) - 5
    if points and extra not in (0, 2 * len(points), 3 * len(points)):
        raise Fault(f"{len(words)} values do not make a class, a box and {len(points)} keypoints. Check `kpt_shape`.")
    if extra < 0:
        raise Fault(f"there are {len(words)} values, not 5. {_FORM}")
    if extra == 1:
        raise Fault("the sixth value is not a track id, and may be a confidence. Save the labels without it.")
    if extra % 2 and not points:
        raise Fault(
            f"{len(words)} values make neither a box nor a polygon. For keypoints, set input.label_map to a "
            "data.yaml with `kpt_shape`; if the last value is a confidence, save the labels without it."
        )
    name = _class_name(words[0], classes)
    values = [number(word.replace(",", "."), f"value {column}") for column, word in enumerate(words[1:], 2)]
    is_polygon = extra > 0 and not points
    if (largest := max(values if is_polygon else values[:4])) > 2:
        raise Fault(f"{largest:g} looks like pixels or percent. {_FORM}")
    if is_polygon:  # an oriented box's corners may stick out of the picture
        outline = Polygons((array("d", values),))
        left, top, right, bottom = outline.extent()
        is_seen = max(left, top) < 1 and min(right, bottom) > 0
        return Shape(
            place, name, (max(left, 0), max(top, 0), min(right, 1), min(bottom, 1)) if is_seen else None, outline
        )
    x, y, width, height, *rest = values
    if rest and extra == 2 * len(points):
        pairs = zip(rest[::2], rest[1::2], strict=True)
        rest = [value for pair in pairs for value in (*pair, 2 if min(pair) >= 0 and any(pair) else 0)]
    if not set(rest[2::3]) <= {0, 1, 2}:
        raise Fault("a keypoint's visibility is not 0, 1 or 2. Save the labels without confidences.")
    box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return Shape(place, name, box, keypoints=tuple(rest), keypoint_names=points if rest else ())


def _ends_in_a_track(words: list[str], classes: LabelMap | None, points: int) -> bool:
    """Whether a whole number is left over after a box, its keypoints or a polygon."""
    extra = len(words) - 5
    if not re.fullmatch(r"[0-9]{1,18}", words[-1]):
        return False
    if points or extra <= 1:
        return extra not in (0, 2 * points, 3 * points) and extra - 1 in (0, 2 * points, 3 * points)
    may_be_keypoints = extra % 3 == 0 and all(re.fullmatch(r"[012](\.0*)?", word) for word in words[7::3])
    return extra % 2 == 1 and not may_be_keypoints and classes is not None and classes.kind == "yaml"


def _class_name(word: str, classes: LabelMap | None) -> str:
    if classes and word[0].isalpha() and classes.id_of(word) is not None:
        return word
    index = whole_number(word.replace(",", "."), "the class")
    if not 0 <= index < MAX_CLASSES:
        raise Fault(f"the class is {index}. Number the classes from 0, and below {MAX_CLASSES:,}.")
    if classes is None:
        return f"class_{index}"
    if (name := classes.text_of(index + 1)) is None:
        raise Fault(
            f"class {index} is not among the {len(classes.names)} of the class list, which YOLO counts from 0. "
            "Add it to the list, or correct the line."
        )
    return name
