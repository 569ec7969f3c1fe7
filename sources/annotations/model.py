"""What COCO, VOC and YOLO files say about an image, in one form, and what their readers share."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from ...core.errors import DataError
from ...core.images.masks import Outline
from ...core.storage.location import FileInfo, Location

MAX_BYTES_FOR_ONE_IMAGE = 32 << 20
_THREADS = 32

T = TypeVar("T")
Box = tuple[float, float, float, float]  # xmin, ymin, xmax, ymax


class Fault(Exception):
    """A value that cannot be used. Whoever catches this adds the file and the line."""


class OtherFormat(DataError):
    """A sound file that is not of the format that its extension suggests."""


class Shape(NamedTuple):
    """One object."""

    place: str  # in its file, such as "line 3"
    name: str
    box: Box | None  # None: the outline's extent
    outline: Outline | None = None
    keypoints: tuple[float, ...] = ()  # x, y and visibility of each
    keypoint_names: tuple[str, ...] = ()
    area: float | None = None
    track: int | None = None
    is_crowd: bool = False
    difficult: bool = False
    truncated: bool = False
    view: str = "Unspecified"


class Annotation(NamedTuple):
    """All that one file says about one image."""

    source: Location
    image_name: str  # as the file gives it, if it does
    shapes: tuple[Shape, ...] = ()
    size: tuple[float, float] | None = None  # width and height
    classes: tuple[str, ...] = ()  # of the whole image
    id: str = ""
    facts: tuple[tuple[str, str | int], ...] = ()  # further features, by their keys
    fault: str = ""  # why the image cannot be used, with the place


def number(value: object, what: str) -> float:
    """A finite number, however it is spelt."""
    spelt = value
    if isinstance(value, str) and "," in value:
        if re.fullmatch(r"\s*[+-]?[1-9]\d{0,2},\d{3}\s*", value):
            raise Fault(f"{what} is {value!r}, whose comma may mark thousands or decimals. Write it without one.")
        spelt = value.replace(",", ".")
    try:
        if isinstance(spelt, float | int | str) and not isinstance(spelt, bool) and math.isfinite(read := float(spelt)):
            return read
    except (ValueError, OverflowError):
        pass
    found = "missing" if value in (None, "") else f"{value!r:.40}"
    raise Fault(f"{what} is {found}. Write a number there.")


def whole_number(value: object, what: str) -> int:
    if not (read := number(value, what)).is_integer() or abs(read) > 2**53:
        raise Fault(f"{what} is {value!r:.40}. Write a whole number there.")
    return int(read)


def flag(value: object, what: str) -> bool:
    word = str(value).strip().lower()
    if word in ("0", "", "none", "false", "no", "unspecified", "unknown"):
        return False
    return word in ("1", "true", "yes") or number(value, what) > 0


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """None where the tool left the size out, or wrote 0 for it."""
    if width in (None, "") or height in (None, ""):
        return None
    size = number(width, "the width"), number(height, "the height")
    return size if min(size) > 0 else None


def upright(box: Box, rotation: object, size: tuple[float, float] | None) -> Box:
    """CVAT writes a rotated box as it was before it was turned about its centre, with the degrees as an attribute."""
    if rotation is None:
        return box
    try:
        angle = math.radians(number(rotation, "rotation") % 180)
    except Fault:  # it is an attribute of the user's own
        return box
    left, top, right, bottom = box
    x, y, across, down = (left + right) / 2, (top + bottom) / 2, (right - left) / 2, (bottom - top) / 2
    if not angle or across < 0 or down < 0:  # an inverted one is left to be named as such
        return box
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    across, down = across * cos + down * sin, across * sin + down * cos
    width, height = size or (math.inf, math.inf)
    return max(x - across, 0), max(y - down, 0), min(x + across, width), min(y + down, height)


def read_each(files: Sequence[FileInfo], read: Callable[[FileInfo], T]) -> Iterator[T]:
    """`read` of each file, in order; many at a time where each is a request."""
    if all(file.location.is_local for file in files):
        yield from map(read, files)
        return
    with ThreadPoolExecutor(_THREADS) as pool:
        yield from pool.map(read, files)


def read_small(file: FileInfo) -> bytes:
    if file.size > MAX_BYTES_FOR_ONE_IMAGE:
        limit = MAX_BYTES_FOR_ONE_IMAGE >> 20
        raise OtherFormat(f"{file.location} is over {limit} MB, too large to describe one image. Check the path.")
    return file.location.read() if file.size else b""
