"""MOTChallenge: one text file for a sequence, with a line for each object in each frame."""

import contextlib
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ....core.errors import DataError
from ....core.label_map import LabelMap, read_label_map
from ....core.storage.location import Location
from ....core.text import decode_text
from ..lines import is_number, rows
from ..model import Annotation, Fault, Shape, number, stated_size, whole_number
from ..reader import AnnotationFile, ClassLists, Document, Reader
from ..tracks import MAX_FRAME, Tracks

Table = NDArray[np.float64]

NO_CLASS = "object"
_COLUMNS = (
    "the frame",
    "the track id",
    "left",
    "top",
    "the width",
    "the height",
    "the flag",
    "the class",
    "visibility",
)
_FRAME, _TRACK, _FLAG, _CLASS, _VISIBILITY, _LINE = 0, 1, 6, 7, 8, 9
_FORM = "Write `frame,id,left,top,width,height`, and then `flag,class,visibility` if you have them."
_TRUTH = re.compile(r"(?i)(?<![a-z])(gt|ground_?truth)(?![a-z])")
_EMPTY_CELL = re.compile(r"(?<=[,;]) {0,9}(?=[,;][,; ]{0,20}[-\d.])")
_CHALLENGE = re.compile(r"MOT(16|17|20)-\d\d")
_CHALLENGE_CLASSES = (
    *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non motorized vehicle", "static person"),
    *("distractor", "occluder", "occluder on the ground", "occluder full", "reflection", "crowd"),
)


class Rows:
    """One frame's shapes, made only when they are looked at: a long video has millions, and may keep few."""

    def __init__(self, values: bytes, names: dict[int, str]) -> None:
        self.values, self.names = values, names

    def __len__(self) -> int:
        return len(self.values) // (8 * (_LINE + 1))

    def __iter__(self) -> Iterator[Shape]:
        table = np.frombuffer(self.values).reshape(-1, _LINE + 1)
        for _, track, left, top, width, height, flag, id, visibility, line in table.tolist():
            yield Shape(
                f"line {int(line)}",
                self.names[int(id)],
                (left, top, left + width, top + height),
                track=int(track) if track >= 0 else None,
                ignore=not flag,
                visibility=visibility,
            )


@dataclass
class _File(Tracks):
    table: Table = field(default_factory=lambda: np.empty((0, _LINE + 1)))
    names: dict[int, str] = field(default_factory=dict)  # of its class numbers. All its Rows share this

    def ids(self, only_objects: bool = False) -> list[int]:
        rows = self.table[self.table[:, _FLAG] != 0] if only_objects else self.table
        return [int(id) for id in np.unique(rows[:, _CLASS])]

    def name_classes(self, classes: Sequence[str], first: int) -> None:
        for id in self.ids():
            is_listed = 0 <= id - first < len(classes) and id >= 0
            if classes and not is_listed and id in self.ids(only_objects=True) and (id >= 0 or len(classes) > 1):
                line = int(self.table[self.table[:, _CLASS] == id][0, _LINE])
                raise DataError(
                    f"{self.source}, line {line}: the class is {id if id >= 0 else 'missing'}, and the class list has "
                    f"{len(classes)}, which are counted from {first}. Add it to the list, or correct the line."
                )
            unlisted = f"class_{id}" if id >= 0 else classes[0] if classes else NO_CLASS
            self.names[id] = classes[id - first] if is_listed else unlisted

    def class_names(self) -> set[str]:
        return {self.names[id] for id in self.ids(only_objects=True)}

    def examples(self) -> list[Annotation]:
        objects = self.table[self.table[:, _FLAG] != 0]
        tracked = objects[np.argsort(objects[:, _TRACK])[-1:]]
        return [Annotation(self.source, "", tuple(Rows(tracked.tobytes(), self.names)))]


class Mot(Reader):
    name, title, extensions = "mot", "MOT text", ("txt", "csv")
    columns, clips_boxes = ("visibility",), True

    def recognises(self, file: AnnotationFile) -> bool:
        """By its name or else by its columns, unless it holds a detector's or a tracker's results."""
        source, lines = file.location, [words for _, words in itertools.islice(_rows(file.start), 20)]
        if source.name.lower() == "gt.txt" and source.parent.name.lower() == "gt":
            return True
        if not lines or not all(is_number(word) for words in lines[:1] for word in words):
            return False
        if source.parent.name.lower() == "gt" and (source.parent / "gt.txt").info():
            return False  # trainers leave halves of it there, numbered anew
        if _TRUTH.search(source.name):
            return 6 <= len(lines[0]) <= 10 and _is_whole(lines[0][0]) and _is_whole(lines[0][1])
        is_certain = all(words[_FLAG].rstrip("0").rstrip(".") in ("", "1", "-1") for words in lines if len(words) > 6)
        has_pixels = any(is_number(word) and abs(float(word.replace(",", "."))) > 2 for word in lines[0][2:6])
        has_ids = len(lines[0]) in (9, 10) and all(map(_is_whole, lines[0][:2]))
        return has_ids and has_pixels and is_certain and source.name.lower() != "det.txt"

    def read(self, file: AnnotationFile) -> Document:
        source = file.location
        table, faults = _table(decode_text(file.read(), source), source)
        table = table[np.argsort(table[:, _FRAME], kind="stable")]
        numbers, starts = np.unique(table[:, _FRAME].astype(np.int64), return_index=True)
        document = _File(source, [], table=table, first=int(0 not in numbers and 0 not in faults))
        _read_neighbours(document)
        step = int(np.gcd.reduce(np.diff(numbers))) if len(numbers) > 3 and not faults else 1
        if step > 1:  # only every nth frame was annotated, so the others cannot be taken as empty
            document.covered = range((int(numbers[0]) - document.first) % step, MAX_FRAME, step)
        shapes = {
            frame: cast(Any, Rows(table[start:stop].tobytes(), document.names))
            for frame, (start, stop) in zip(numbers.tolist(), itertools.pairwise([*starts, len(table)]), strict=False)
        }
        document.annotations = [
            Annotation(source, "", shapes.get(frame, ()), document.size, fault=faults.get(frame, ""), frame=frame)
            for frame in sorted(shapes.keys() | faults.keys())
        ]
        document.name_classes(document.labels, first=int(0 not in document.ids(only_objects=True)))
        return document

    def finish(self, documents: Sequence[Document], lists: ClassLists) -> LabelMap:
        """Each sequence's own labels.txt names its classes; else a list near them does."""
        every = [each for each in (*documents, *lists.other_splits()) if isinstance(each, _File)]
        first = int(not any(0 in each.ids(only_objects=True) for each in every if not each.labels))
        unlisted = [each for each in every if not each.labels]
        listed, unnamed = lists.for_numbers() if unlisted else None, set[str]()
        for each in unlisted:
            if listed:
                each.labels = tuple(listed.names.values())
            elif _CHALLENGE.match(each.title or each.source.parent.parent.name):
                each.labels = _CHALLENGE_CLASSES
            each.name_classes(each.labels, first)
            unnamed |= set() if each.labels else each.class_names()
            for at, annotation in enumerate(each.annotations):  # of a folder's images, which have their shapes already
                if isinstance(annotation.shapes, tuple) and annotation.shapes:
                    own = each.table[
                        slice(*np.searchsorted(each.table[:, _FRAME], (annotation.frame or 0) + np.arange(2)))
                    ]
                    each.annotations[at] = annotation._replace(shapes=tuple(Rows(own.tobytes(), each.names)))
        documents[0].notes["classes without a name"] = sorted(unnamed)
        if len(orders := {each.labels for each in every}) == 1 and (order := orders.pop()):
            return LabelMap.numbering(order)
        return lists.for_names({name for each in every for name in each.class_names()})


def _is_whole(word: str) -> bool:
    return is_number(word) and float(word.replace(",", ".")).is_integer()


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """Without any title or header."""
    marked = _EMPTY_CELL.sub("?", text.replace('"', ""))  # or the later values would move up a column
    return itertools.dropwhile(lambda row: sum(map(is_number, row[1])) < 3, rows(marked))


def _table(text: str, source: Location) -> tuple[Table, dict[int, str]]:
    """A row for each line, with every column and then the line's number; and by frame, the first fault in a line."""
    faults: dict[int, str] = {}
    values, lines = _at_once(text) or _line_by_line(text, source, faults)
    table = np.tile(np.array([0, 0, 0, 0, 0, 0, 1, -1, 1, 0], float), (len(values), 1))
    count = values.shape[1]
    # After the flag, MOT15 has a position in the world. The later challenges have a class and the visibility.
    has_classes = count > _CLASS and not (values[:, _CLASS] % 1).any() and (values[:, _CLASS] >= -1).all()
    used = min(count, 9 if count == 9 and has_classes else 8 if has_classes else 7)
    table[:, :used], table[:, _LINE] = values[:, :used], lines
    table[(table[:, _VISIBILITY] < 0) | (table[:, _VISIBILITY] > 1), _VISIBILITY] = 1  # -1 stands for unknown
    return table, faults


def _at_once(text: str) -> tuple[Table, NDArray[Any]] | None:
    """None unless it is plain and has no fault."""
    lines = text.splitlines()
    with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
        values = np.loadtxt(lines, delimiter=",", ndmin=2)
        if len(values) == len(lines) and 6 <= values.shape[1] <= 10 and (abs(values) < MAX_FRAME).all():
            wholes = values[:, [_FRAME, _TRACK, _CLASS] if values.shape[1] in (8, 9) else [_FRAME, _TRACK]]
            if not (wholes % 1).any() and (values[:, _FRAME] >= 0).all():
                return values, np.arange(1, len(lines) + 1)
    return None


def _line_by_line(text: str, source: Location, faults: dict[int, str]) -> tuple[Table, NDArray[Any]]:
    read, lines, listed = [], [], list(_rows(text))
    if not listed and text.strip("\ufeff \r\n\t"):
        raise DataError(f"{source}: no line describes a box. {_FORM}")
    _check_header(text, source, listed[0][0] if listed else 0)
    count = int(np.bincount([len(words) for _, words in listed] or [6]).argmax())
    for line, words in listed:
        frame = None
        try:
            if not 0 <= (stated := whole_number(words[0], "the frame")) < MAX_FRAME:
                raise Fault(f"the frame is {stated:,}. Number the frames from 1.")
            frame = stated if 6 <= count <= 10 else None
            if len(words) != count or frame is None:
                usual = f", where other lines have {count}" if len(words) != count else ""
                raise Fault(f"there are {len(words)} values{usual}. {_FORM}")
            whole = (_FRAME, _TRACK, _CLASS) if count < 10 else (_FRAME, _TRACK)
            names = zip(words, (*_COLUMNS, "the last value"), strict=False)
            read.append([(whole_number if at in whole else number)(*named) for at, named in enumerate(names)])
            lines.append(line)
        except Fault as fault:
            if frame is None:
                raise DataError(f"{source}, line {line}: {fault}") from None
            faults.setdefault(frame, f"{source}, line {line}: {fault}")
    return np.array(read, float).reshape(-1, count).clip(-(2**53), 2**53), np.array(lines)


def _check_header(text: str, source: Location, first_row: int) -> None:
    """MOT has none. One that a user added must not show that the columns mean something else."""
    above = [words for _, words in rows("\n".join(text.lower().replace('"', "").splitlines()[: max(first_row - 1, 0)]))]
    usual = "fr|im", ".*id|.*track", ".*(left|x)", ".*(top|y)", ".*w", ".*h"
    header = above[-1] if above and len(above[-1]) >= 6 else []
    names_columns = re.search(r"\b(bb_\w+|[xy]_?(min|max|1|2)?|w|width)\b", " ".join(header))
    if names_columns and not all(map(re.match, usual, header)):
        raise DataError(f"{source}: its header, `{','.join(header):.80}`, is not in MOT's order. {_FORM}")


def _read_neighbours(document: _File) -> None:
    """labels.txt beside it, and seqinfo.ini in its sequence's folder."""
    folder = document.source.parent
    home = folder.parent if folder.name.lower() == "gt" else folder
    if labels := (folder / "labels.txt").info():
        document.labels = tuple(read_label_map(labels.location).names.values())
        document.other_files.append(labels)
    stated: dict[str, str] = {}
    if info := (home / "seqinfo.ini").info():
        pairs = (line.partition("=") for line in AnnotationFile(info).start.splitlines())
        stated = {key.strip().lower(): value.strip().strip('"') for key, _, value in pairs if value.strip()}
        document.other_files.append(info)
    document.title, document.image_folder = stated.get("name", ""), home / stated.get("imdir", "img1").strip("/")
    try:
        document.size = stated_size(stated.get("imwidth"), stated.get("imheight"))
        document.length = whole_number(stated["seqlength"], "seqLength") if "seqlength" in stated else None
        rate = number(stated.get("framerate", 0), "frameRate")
        document.rate = rate if rate > 1e-3 else None
    except Fault as fault:
        raise DataError(f"{home / 'seqinfo.ini'}: {fault}") from None
