"""VisDrone's labels for images: a text file for each, with eight whole numbers on each line."""

from collections.abc import Sequence

from ....core.label_map import LabelMap
from ..lines import is_number, read_lines, rows
from ..model import Fault, Shape, number, whole_number
from ..reader import AnnotationFile, ClassLists, Document, Reader

_CLASSES = ("pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle", "bus", "motor")
_NAMES = dict(
    enumerate(("ignored regions", *_CLASSES, "others"))
)  # the benchmark scores neither the first nor the last
_COLUMNS = ("left", "top", "width", "height", "score", "category", "truncation", "occlusion")


class VisDrone(Reader):
    name, title, extensions, per_image = "visdrone", "VisDrone text", ("txt",), True
    columns, clips_boxes = ("truncated", "occluded"), True

    def recognises(self, file: AnnotationFile) -> bool:
        lines = (words for _, words in rows(file.start) if len(words) == len(_COLUMNS) and all(map(is_number, words)))
        values = ([float(word.replace(",", ".")) for word in words] for words in lines)
        return any(
            max(box) > 2 and score in (0, 1) and category in _NAMES and {truncation, occlusion} <= {-1, 0, 1, 2}
            for *box, score, category, truncation, occlusion in values
        )

    def read(self, file: AnnotationFile) -> Document:
        return read_lines(file, _shape)

    def finish(self, documents: Sequence[Document], lists: ClassLists) -> LabelMap:
        return LabelMap.numbering(_CLASSES)


def _shape(place: str, words: list[str]) -> Shape:
    if len(words) != len(_COLUMNS):
        raise Fault(f"there are {len(words)} values. Write `{','.join(_COLUMNS)}`.")
    left, top, width, height, score, _, truncation, occlusion = map(number, words, _COLUMNS)
    if (name := _NAMES.get(whole_number(words[5], "the category"))) is None or score not in (0, 1):
        raise Fault("the score is not 0 or 1, or the category is not from 0 to 11. Use labels, and not results.")
    box, ignore = (left, top, left + width, top + height), not score or name not in _CLASSES
    return Shape(place, name, box, truncated=truncation > 0, occluded=occlusion > 0, ignore=ignore)
