"""KITTI's object labels: a text file for each image, with a class and 14 numbers on each line."""

import itertools

from ....core.text import tidy
from ..lines import is_number, read_lines, rows
from ..model import Fault, Shape, number
from ..reader import AnnotationFile, Document, Reader

_NUMBERS = 14  # truncated, occluded, alpha, the box's corners, and seven that place the object in space


class Kitti(Reader):
    name, title, extensions, per_image = "kitti", "KITTI text", ("txt",), True
    columns, clips_boxes = ("truncated", "occluded"), True

    def recognises(self, file: AnnotationFile) -> bool:
        for _, words in rows(file.start):
            name, values = _parts(words)
            if name and len(values) in (_NUMBERS, _NUMBERS + 1) and all(map(is_number, values)):
                return any(float(value.replace(",", ".")) > 2 for value in values[3:7])
        return False

    def read(self, file: AnnotationFile) -> Document:
        return read_lines(file, _shape)


def _parts(words: list[str]) -> tuple[str, list[str]]:
    """The class, whose name may have spaces, and the values after it."""
    name = list(itertools.takewhile(lambda word: not is_number(word), words))
    return tidy(" ".join(name)), words[len(name) :]


def _shape(place: str, words: list[str]) -> Shape:
    name, values = _parts(words)
    if not name or len(values) not in (_NUMBERS, _NUMBERS + 1):  # results, and some tools, add a score
        raise Fault(f"there are {len(values)} values after the class. Write a class name and {_NUMBERS} numbers.")
    truncated, occluded, _, left, top, right, bottom = (
        number(value.replace(",", "."), f"value {column}") for column, value in enumerate(values[:7], 2)
    )
    box = left, top, right, bottom
    return Shape(place, name, box, truncated=truncated > 0, occluded=occluded in (1, 2), ignore=name == "DontCare")
