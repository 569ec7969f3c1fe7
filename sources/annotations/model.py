"""What an annotation file says about an image, in one form for all formats, and the parsing of its values."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...core.errors import DataError
from ...core.images.masks import Outline
from ...core.storage.location import Location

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
    occluded: bool = False
    visibility: float = 1.0  # the share of it that is seen
    ignore: bool = False  # it marks a region to leave out of training, and is not an object


class Annotation(NamedTuple):
    """All that one file says about one image, or about one frame of a sequence."""

    source: Location
    image_name: str  # as the file gives or implies it; may be relative to the file, and lack its extension
    shapes: tuple[Shape, ...] = ()
    size: tuple[float, float] | None = None  # width and height
    classes: tuple[str, ...] = ()  # of the whole image
    id: str = ""
    facts: tuple[tuple[str, str | int], ...] = ()  # further features, by their keys
    fault: str = ""  # why the image cannot be used, with the place
    sequence: str = ""  # the video or sequence that the file puts it in
    frame: int | None = None  # its position there, from 0: what finds it in a video, whose frames have no names
    embedded: Callable[[Location], bytes] | None = None  # gets the picture out of `source`, if that holds it
    deferred: Callable[[], tuple[Shape, ...]] | None = None  # parses its shapes; `shapes` has only one of each kind
    in_fractions: bool = False  # coordinates are fractions of the image's size, and not pixels
    split: str = ""  # as the file states it
    class_lists: tuple[tuple[str, tuple[str, ...]], ...] = ()  # further features that list classes, by their keys
    is_annotated: bool = True  # False if the image may show objects that nobody has boxed

    def in_full(self) -> "Annotation":
        """With all of its shapes, where their parsing was left to a worker."""
        try:
            return self._replace(shapes=self.deferred(), deferred=None) if self.deferred else self
        except Fault as fault:
            return self._replace(shapes=(), deferred=None, fault=self.fault or f"{self.source}, {fault}")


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


def around(keypoints: Sequence[float], size: tuple[float, float] | None) -> Box:
    """The box around the labelled keypoints. It is at least two pixels across, so that one point is an object too."""
    points = [keypoints[at : at + 2] for at in range(0, len(keypoints), 3) if keypoints[at + 2]]
    if not points:
        raise Fault("it has no box, and none of its keypoints is labelled. Give it a box, or delete it.")
    ends = []
    for values, limit in zip(zip(*points, strict=True), size or (math.inf, math.inf), strict=True):
        margin = max(0, 1 - (max(values) - min(values)) / 2)
        ends.append((max(min(values) - margin, 0), min(max(values) + margin, limit)))
    return ends[0][0], ends[1][0], ends[0][1], ends[1][1]


def upright(box: Box, rotation: object, size: tuple[float, float] | None) -> Box:
    """The upright box around one that is rotated about its centre by some degrees, as CVAT allows."""
    if rotation is None:
        return box
    try:
        angle = math.radians(number(rotation, "rotation") % 180)
    except Fault:  # the user's own attribute of that name
        return box
    left, top, right, bottom = box
    x, y, across, down = (left + right) / 2, (top + bottom) / 2, (right - left) / 2, (bottom - top) / 2
    if not angle or across < 0 or down < 0:  # an inverted box stays so, and is reported later
        return box
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    across, down = across * cos + down * sin, across * sin + down * cos
    width, height = size or (math.inf, math.inf)
    return max(x - across, 0), max(y - down, 0), min(x + across, width), min(y + down, height)
