"""Which clip a frame belongs to, and where in it."""

import re
from typing import NamedTuple

from ..core.errors import BadRecord
from ..core.ledger import Origin
from ..core.settings.window import WindowSettings
from ..core.values import Values, texts

_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,4}$")
_ROBOFLOW_SUFFIX = re.compile(r"_([A-Za-z]{3,4})\.rf\.[0-9A-Za-z]{20,32}\.\w+$")
_LAST_NUMBER = re.compile(r"(\D*)(\d{1,200})", re.ASCII)  # matched against the reversed name
_NAME_LIKE = ("source_id", "filename", "file_name", "image_name", "path")
_OF_A_VIDEO = re.compile(r"vid(eo)?(?![a-z])|movie|clip|seq|data_path", re.IGNORECASE)
_VIDEO_FILE = re.compile(r"\.(mp4|m4v|avi|mov|mkv|webm|mpe?g|wmv|flv|ts|h264|bag)$", re.IGNORECASE)
_FRAME_NUMBER_OF = {"image/seq_id": "image/seq_frame_num"}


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


def slot_of(name: str | None, features: dict[str, Values], origin: Origin, settings: WindowSettings) -> Slot:
    """Raises BadRecord. Asked only of frames that have what `key_from` names, or should have."""
    source = settings.key_from
    text = name if source == "filename" else origin.file if source == "file" else _only_text(features, source)
    if text is None:
        raise BadRecord(
            "no filename",
            "it has no filename to take a key from. Set window.key_from to `file` or to a feature's name, "
            "or name the filename's feature in input.layout.filename.",
        )
    if settings.key is not None:
        slot = _by_pattern(text, settings.key)
    elif source == "filename" or _names_a_frame(source, text):
        slot = last_number(text)
        if slot.number is None and (settings.size or 1) > 1 and not settings.frame_from:
            raise BadRecord("name without a number", f"{text!r} has no frame number. Rename it, or set window.key.")
    else:
        slot = Slot(text)
    if settings.frame_from == "position":
        return Slot(slot.key, slot.stream)
    numbered_by = settings.frame_from or _FRAME_NUMBER_OF.get(source)
    if numbered_by and (settings.frame_from or numbered_by in features):
        return slot._replace(number=_number(_only_text(features, numbered_by), f"{numbered_by!r}"))
    if slot.number is None and name:
        guess = last_number(name)
        return slot._replace(number=guess.number, stem=f"{guess.key}#{guess.stream}")
    return slot


def is_told_by(name: str | None, key: str) -> bool:
    """Whether a job that is given no rule would take this key from this name."""
    return name is not None and (key == source_name(name) or key == last_number(name).key)


def _names_a_frame(feature: str, text: str) -> bool:
    return feature.endswith(_NAME_LIKE) and not _OF_A_VIDEO.search(feature) and not _VIDEO_FILE.search(text)


def _by_pattern(text: str, pattern: str) -> Slot:
    found = re.search(pattern, text)
    if not found or found["key"] is None:
        raise BadRecord("name does not match", f"{text!r} does not match window.key, '{pattern}'. Widen the pattern.")
    number = found.groupdict().get("frame")
    return Slot(found["key"], "", None if number is None else _number(number, f"the frame in {text!r}"))


def _only_text(features: dict[str, Values], name: str) -> str:
    if len(values := features.get(name, [])) != 1:
        raise BadRecord("no key", f"the window settings name {name!r}, which has {len(values)} values here, not one.")
    return texts(values)[0]


def _number(text: str, what: str) -> int:
    if not (found := re.fullmatch(r"\s*([-+]?\d{1,200})(\.0*)?\s*", text)):
        raise BadRecord("bad frame number", f"{what} is {text[:40]!r}, not a whole number.")
    return int(found[1])
