"""DOTA: a text file for each image, with the four corners of a rotated box, a class and a flag on each line."""

import re

from ....core.text import tidy
from ..lines import is_number, read_lines, rows
from ..model import Fault, Shape, flag, number
from ..reader import AnnotationFile, Document, Reader

_HEADING = re.compile(r"(?i)\W?(imagesource|gsd|acquisition)\b")


class Dota(Reader):
    name, title, extensions, per_image = "dota", "DOTA text", ("txt",), True
    columns, clips_boxes = ("difficult",), True

    def recognises(self, file: AnnotationFile) -> bool:
        return any(
            words[0].startswith("imagesource:")
            or (len(words) > 8 and all(map(is_number, words[:8])) and not is_number(words[8]))
            for _, words in rows(file.start)
        )

    def read(self, file: AnnotationFile) -> Document:
        return read_lines(file, _shape)


def _shape(place: str, words: list[str]) -> Shape | None:
    """The upright box around the corners. A mask for each of thousands of objects in a huge picture costs too much."""
    if _HEADING.match(words[0]):
        return None
    if len(words) < 9 or is_number(words[8]):
        raise Fault("this is not eight numbers and a class. Write `x1 y1 x2 y2 x3 y3 x4 y4 class difficult`.")
    values = [number(word.replace(",", "."), f"value {column}") for column, word in enumerate(words[:8], 1)]
    xs, ys = values[::2], values[1::2]
    *name, difficult = words[8:] if is_number(words[-1]) else [*words[8:], "0"]
    box = min(xs), min(ys), max(xs), max(ys)
    return Shape(place, tidy(" ".join(name)), box, difficult=flag(difficult, "the last value"))
