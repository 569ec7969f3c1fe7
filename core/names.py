"""What a frame's name says about its sequence and its place in it."""

import re
from typing import NamedTuple

_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,4}$")
_ROBOFLOW_SUFFIX = re.compile(r"_([A-Za-z]{3,4})\.rf\.[0-9A-Za-z]{20,32}\.\w+$")
_LAST_NUMBER = re.compile(r"(\D*)(\d{1,200})", re.ASCII)  # matched against the reversed name


class Slot(NamedTuple):
    key: str
    stream: str = ""  # frames of one key that are not in sequence, such as `_left` and `_right`
    number: int | None = None  # None: in the order that they are stored
    stem: str | None = None  # set where the number is only a guess from the name: what precedes it there


def source_name(name: str) -> str:
    """Roboflow exports each version of `a.jpg` as `a_jpg.rf.<hash>.jpg`, and those must not part in a split."""
    return _ROBOFLOW_SUFFIX.sub(r".\1", name.replace("\\", "/"))


def last_number(name: str) -> Slot:
    """The name's last number is the frame, and what precedes it the key."""
    name = _EXTENSION.sub("", source_name(name))
    if not (found := _LAST_NUMBER.match(name[::-1])):
        return Slot(name)
    return Slot(name[: len(name) - found.end()], found[1][::-1], int(found[2][::-1]))


def is_told_by(name: str | None, key: str) -> bool:
    """Whether a job that is given no rule would take this key from this name."""
    return name is not None and (key == source_name(name) or key == last_number(name).key)
