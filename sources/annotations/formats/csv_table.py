"""CSV: one table for many images, with a row for each box. Columns are known by their headings."""

import csv
import io
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ....core.errors import DataError
from ....core.storage.location import Location
from ....core.text import decode_text, tidy
from ..lines import is_number
from ..model import Annotation, Box, Fault, OtherFormat, Shape, flag, number, stated_size, whole_number
from ..reader import AnnotationFile, Document, Reader

_BOX = "(?:b?box)?"
_HEADINGS = {  # in lower case, with only letters and digits; the first pattern that finds a column wins
    "image": ["(?:image|img)?(?:file)?(?:name|path)(?<!^name)|file|image|img", "(?:image|img)id", "frame"],
    "class": ["(?:class|label|category)(?:name|text)", "class|label|category", "name|(?:class|label|category)id"],
    "xmin": [f"{_BOX}(?:xmin|minx|x1|xtl|left)", "b?boxx"],
    "ymin": [f"{_BOX}(?:ymin|miny|y1|ytl|top)", "b?boxy"],
    "xmax": [f"{_BOX}(?:xmax|maxx|x2|xbr|right)"],
    "ymax": [f"{_BOX}(?:ymax|maxy|y2|ybr|bottom)"],
    "xcentre": [f"{_BOX}(?:xcent(?:er|re)|cent(?:er|re)x|cx|xc)"],
    "ycentre": [f"{_BOX}(?:ycent(?:er|re)|cent(?:er|re)y|cy|yc)"],
    "width": ["b?box(?:width|w)", "w", "width"],
    "height": ["b?box(?:height|h)", "h", "height"],
    "image width": ["(?:image|img)(?:width|w)", "width"],
    "image height": ["(?:image|img)(?:height|h)", "height"],
    "track": ["trackid|track"],
    "crowd": ["iscrowd|isgroupof"],
    "split": ["split|set|subset"],
    "score": ["score|conf|confidence"],
    "other corner": ["x3|angle|rotation"],
}
_WITHOUT_HEADINGS = {  # the rows of keras-retinanet, and of the Object Detection API's tutorials
    "f####t": ["image", "xmin", "ymin", "xmax", "ymax", "class"],
    "f##t####": ["image", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"],
}
_FILE_NAME = re.compile(r"(?i).+\.(jpe?g|png|webp|bmp|gif|tiff?)")
_ROWS_BEFORE_HEADINGS = 10
_EMPTY = ("", "na", "nan", "n/a", "null", "none")


class _Table(NamedTuple):
    separator: str
    heading_line: int  # rows up to this one hold no boxes
    headings: list[str]
    columns: dict[str, int]


class Csv(Reader):
    name, title, extensions = "csv", "CSV", ("csv", "tsv")

    def recognises(self, file: AnnotationFile) -> bool:
        return _table(file.start) is not None

    def read(self, file: AnnotationFile) -> Document:
        source = file.location
        if (table := _table(file.start)) is None:
            raise OtherFormat(f"{source} has no columns of a box. Name them filename, class, xmin, ymin, xmax, ymax.")
        _check_columns(table, source)
        by_image: dict[str, list[tuple[int, list[str]]]] = defaultdict(list)
        try:
            for line, cells in _rows(decode_text(file.read(), source), table.separator):
                if line > table.heading_line and any(cells) and cells != table.headings and cells[0][:2] != "# ":
                    at = table.columns.get("image")
                    name = source.name.rpartition(".")[0] if at is None else "".join(cells[at : at + 1])
                    if not name:
                        raise DataError(f"{source}, line {line}: this row names no image. Add it, or delete the row.")
                    by_image[name].append((line, cells))
        except csv.Error as error:
            raise DataError(f"{source}: the table cannot be read ({error}). Check its quotation marks.") from None
        if not by_image:
            raise OtherFormat(f"{source} has headings, but no rows. Export the labels again.")
        annotations = [_annotation(Annotation(source, name), rows, table) for name, rows in by_image.items()]
        values = [value for each in annotations for shape in each.shapes for value in shape.box or ()]
        if values and max(values) < 1.5 and any(value % 1 for value in values):  # as in Open Images
            annotations = [each._replace(in_fractions=True, size=None) for each in annotations]
        return Document(source, annotations)


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _table(start: str) -> _Table | None:
    for separator in ",;\t|":
        try:
            rows = list(itertools.islice(_rows(start, separator), _ROWS_BEFORE_HEADINGS))
        except csv.Error:
            continue
        for at, (line, cells) in enumerate(rows):
            kinds = "".join("f" if _FILE_NAME.fullmatch(c) else "#" if is_number(c) else "t" for c in cells if c)
            if columns := _columns(cells, next((row for _, row in rows[at + 1 :] if any(row)), [])):
                return _Table(separator, line, cells, columns)
            if len(headings := _WITHOUT_HEADINGS.get(kinds, [])) == len(cells) > 0:
                if any(row and not _FILE_NAME.fullmatch(row[0]) and len(row) == len(cells) for _, row in rows[:at]):
                    break  # it has headings, and they say something else
                return _Table(separator, 0, headings, _columns(headings, []))
    return None


def _columns(headings: list[str], first_row: list[str]) -> dict[str, int]:
    """Where each kind of value is; nothing unless they make a box."""
    plain = [re.sub(r"\(\w+\)|[\W_]", "", heading.lower()) for heading in headings]
    columns = {}
    for kind, patterns in _HEADINGS.items():
        found = (at for pattern in patterns for at, heading in enumerate(plain) if re.fullmatch(pattern, heading))
        if (at := next(found, None)) is not None:
            columns[kind] = at
    files = [at for at, cell in enumerate(first_row) if _FILE_NAME.fullmatch(cell)]
    if files and columns.get("image") not in files:
        columns["image"] = files[0]
        columns = {kind: at for kind, at in columns.items() if kind == "image" or at != files[0]}
    if {"xmin", "ymin", "xmax", "ymax"} <= columns.keys():
        return {kind: at for kind, at in columns.items() if kind not in ("width", "height")}
    has_place = {"xmin", "ymin"} <= columns.keys() or {"xcentre", "ycentre"} <= columns.keys()
    if {"width", "height"} <= columns.keys() and (has_place or {"x", "y"} <= set(plain)):
        taken = columns["width"], columns["height"]
        return {kind: at for kind, at in columns.items() if not (kind.startswith("image ") and at in taken)}
    return {}


def _check_columns(table: _Table, source: Location) -> None:
    columns, where = table.columns, f"{source}, line {table.heading_line}"
    if not ({"xmin", "ymin"} <= columns.keys() or {"xcentre", "ycentre"} <= columns.keys()):
        raise DataError(
            f"{where}: x and y may be a corner or a centre. Rename them xmin and ymin, or x_center and y_center."
        )
    if "other corner" in columns:
        raise DataError(f"{where}: rotated boxes are not read from CSV. Export them as DOTA or YOLO text.")
    unknown = [heading for at, heading in enumerate(table.headings) if heading and at not in columns.values()]
    if "class" not in columns and unknown:
        raise DataError(f"{where}: no column is named `class`. Rename the one that holds it, among {unknown[:10]}.")


def _annotation(blank: Annotation, rows: list[tuple[int, list[str]]], table: _Table) -> Annotation:
    shapes, sizes, splits = [], set(), set()
    for line, cells in rows:
        row = {kind: cells[at] if at < len(cells) else "" for kind, at in table.columns.items()}
        try:
            if any(cells[len(table.headings) :]):
                raise Fault(f"it has more than {len(table.headings)} cells. Put quotes around those with a separator.")
            box, name = _box(row), tidy(row.get("class", "object"))
            size = stated_size(row.get("image width"), row.get("image height"))
            is_of_the_box = box and size == (box[2] - box[0], box[3] - box[1])
            sizes |= {size} if size and not is_of_the_box else set()
            splits.add(row.get("split", ""))
            if box is None and (name.lower() in (*_EMPTY, "background", "empty") or "class" not in row):
                continue  # the row says that the image has no objects
            if box is None or not name:
                raise Fault(f"it has {'no class' if box else 'a class but no box'}. Add it, or delete the row.")
            if row.get("score") and 0 < number(row["score"], "the score") < 1:
                raise Fault("it has a score, as a model's prediction does. To use it as a label, delete that column.")
            if len(sizes) > 1:
                raise Fault("it gives the image another size than an earlier row does. Correct one.")
            track = whole_number(row["track"], "the track") if row.get("track") else None
            is_crowd = flag(row.get("crowd"), "the crowd flag")
            shapes.append(Shape(f"line {line}", name, box, track=track, is_crowd=is_crowd))
        except Fault as fault:
            return blank._replace(fault=f"{blank.source}, line {line}: {fault}")
    return blank._replace(shapes=tuple(shapes), size=min(sizes, default=None), split=max(splits))


def _box(row: dict[str, str]) -> Box | None:
    place = ("xmin", "ymin") if "xmin" in row and "ymin" in row else ("xcentre", "ycentre")
    keys = (*place, "width", "height") if "width" in row else (*place, "xmax", "ymax")
    if all(row[key].lower() in _EMPTY for key in keys):
        return None
    x, y, third, fourth = (number(row[key], key) for key in keys)
    if "width" not in row:
        return x, y, third, fourth
    left, top = (x, y) if place[0] == "xmin" else (x - third / 2, y - fourth / 2)
    return left, top, left + third, top + fourth
