"""What a frame's name says about its sequence and its place in it."""

import math
import re
from typing import NamedTuple

_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,4}$")
_ROBOFLOW_SUFFIX = re.compile(r"_([A-Za-z]{3,4})\.rf\.[0-9A-Za-z]{20,32}\.\w+$")
_OUR_SUFFIX = re.compile(r"(?=[_~])(_x\d{1,5}_y\d{1,5})?(_copy\d{1,5})?(~\d{1,9})?(?=\.(jpg|png)$)")
_LAST_NUMBER = re.compile(r"(\D*)(\d{1,200})", re.ASCII)  # matched against the reversed name
# A time of day, a decimal fraction that is not part of a word, or a whole number.
_NUMBER = re.compile(
    r"(?<!\d)(?:(?P<time>[0-2]\d(?P<mark>[-:_.])[0-5]\d(?P=mark)[0-5]\d(?:\.\d{1,9})?)(?=\D*$)"
    r"|(?<![A-Za-z.])(?P<decimal>\d{1,15}\.\d{1,15})(?=\D*$)|\d{1,200})",
    re.ASCII,
)
_FRAME_WORD = re.compile(r"(?<![a-z])(frame|image|img|pic|f|t)?$", re.IGNORECASE)
_ONLY_A_FRAME_WORD = re.compile(r"(^|/)(frame|image|img|pic|f|t)?[-_ .=]?$", re.IGNORECASE)
_MOST_READINGS = 3


class Slot(NamedTuple):
    key: str
    stream: str = ""  # frames of one key that are not in sequence, such as `_left` and `_right`
    number: int | None = None  # None: in the order that they are stored
    stem: str | None = None  # set where the number is only a guess from the name: what precedes it there
    fraction: float = 0  # to be added to the number

    def at(self, number: float) -> "Slot":
        return self._replace(number=math.floor(number), fraction=number - math.floor(number))


class Reading(NamedTuple):
    """A name, with one of its numbers taken for the frame's."""

    before: str
    digits: str
    after: str

    @property
    def number(self) -> float:
        return as_number(self.digits) or 0

    @property
    def key(self) -> str:
        """What names the video. In `frame7_dock` that comes after the number."""
        return f"{self.before}*{self.after}" if self.after and _ONLY_A_FRAME_WORD.search(self.before) else self.before

    @property
    def stands_alone(self) -> bool:
        """Whether the number is set off as a frame's usually is, unlike the 2 in `cam2`."""
        return bool(_FRAME_WORD.search(self.before[-8:]))


def source_name(name: str) -> str:
    """Without what Roboflow, or augbeam's own image folders, add to the name of each version of a picture."""
    return _OUR_SUFFIX.sub("", _ROBOFLOW_SUFFIX.sub(r".\1", name.replace("\\", "/")))


def readings(name: str) -> list[Reading]:
    """For its last few numbers, the last first."""
    name = _EXTENSION.sub("", source_name(name))
    numbers = list(_NUMBER.finditer(name, max(len(name) - 1000, 0)))[-_MOST_READINGS:]
    return [Reading(name[: found.start()], found[0], name[found.end() :]) for found in reversed(numbers)]


def as_number(text: str) -> float | None:
    """From a whole number, a decimal, or a time of day, which gives its seconds."""
    if whole := re.fullmatch(r"\s*([-+]?\d{1,200})(\.0*)?\s*", text):
        return int(whole[1])
    if re.fullmatch(r"\s*[-+]?\d{0,15}\.\d{1,200}\s*", text):
        return float(text)
    if time := re.fullmatch(r"(\d\d)[-:_.](\d\d)[-:_.](\d\d(\.\d{1,9})?)", text):
        return int(time[1]) * 3600 + int(time[2]) * 60 + (as_number(time[3]) or 0)
    return None


def last_number(name: str) -> Slot:
    """The name's last number is the frame, and what precedes it the key."""
    version = ours[0] if (ours := _OUR_SUFFIX.search(name)) else ""  # each tile or copy is a sequence of its own
    name = _EXTENSION.sub("", source_name(name))
    if not (found := _LAST_NUMBER.match(name[::-1])):
        return Slot(name, version)
    return Slot(name[: len(name) - found.end()], found[1][::-1] + version, int(found[2][::-1]))


def is_told_by(name: str | None, key: str) -> bool:
    """Whether a job that is given no rule would take this key from this name."""
    return name is not None and (key == source_name(name) or key == last_number(name).key)
