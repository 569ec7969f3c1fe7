"""What the formats with one text file for each image, and one line for each object, share."""

import re
from collections.abc import Callable, Iterator

from ...core.text import decode_text
from .model import Annotation, Fault, Shape
from .reader import AnnotationFile, Document

_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's error, such as #DIV/0!


def rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """The values on each line, with its number. They may be separated by spaces, commas or semicolons."""
    for line_number, line in enumerate(text.splitlines(), 1):
        line = _COMMENT.split(line)[0].replace(";", " ").replace("\ufeff", "").replace('"', "")
        words = line.replace(", ", " ").split()
        if "," in line and ("." in line or len(words) < 5):  # otherwise the commas are decimal points
            words = line.replace(",", " ").split()
        if words:
            yield line_number, words


def is_number(word: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", word))


def has_numbers(text: str) -> bool:
    """Whether any line is mostly numbers, unlike those of a caption, a licence or a list of names."""
    return any((count := sum(map(is_number, words))) >= 3 and count * 2 > len(words) for _, words in rows(text))


def read_lines(file: AnnotationFile, shape_of: Callable[[str, list[str]], Shape | None]) -> Document:
    """`shape_of` is given each line's place and values, and may raise Fault."""
    source, shapes = file.location, []
    for line, words in rows(decode_text(file.read(for_one_image=True), source)):
        try:
            shapes.append(shape_of(f"line {line}", words))
        except Fault as fault:
            return Document(source, [Annotation(source, "", fault=f"{source}, line {line}: {fault}")])
    return Document(source, [Annotation(source, "", tuple(filter(None, shapes)))])
