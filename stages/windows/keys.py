"""Which clip a frame belongs to, and where in it."""

import re

from ...core.errors import BadRecord
from ...core.model import Clip, Frame, Origin, edited
from ...core.names import Slot, as_number, last_number, source_name
from ...core.settings.patterns import search
from ...core.settings.window import WindowSettings
from ...core.values import Features, Values, ints, texts
from ...records.features import KEY
from ...records.frames import holds_sequences, to_features

UNNAMED = "unnamed-"  # begins a key that is only a digest of the image
_NAME_LIKE = ("source_id", "filename", "file_name", "image_name", "path")
_OF_A_VIDEO = re.compile(r"vid(eo)?(?![a-z])|movie|clip|seq|data_path", re.IGNORECASE)
_VIDEO_FILE = re.compile(r"\.(mp4|m4v|avi|mov|mkv|webm|mpe?g|wmv|flv|ts|h264|bag)$", re.IGNORECASE)
_SEQUENCE, _NUMBER, _MEDIA = "image/seq_id", "image/seq_frame_num", "clip/media_id"


def with_key(clip: Clip, settings: WindowSettings | None = None) -> Clip:
    """For a loaded clip that is not cut into windows. Without `settings`, one that has a key keeps it."""
    if clip.key is not None and settings is None:
        return clip
    first = clip.frames[0]
    key = slot_of_frame(first, first, settings).key
    return edited(clip, key=key, identity=identity_of(key, first.name, first.origin.step, first.picture.digest))


def identity_of(key: str, name: str | None, step: int, digest: int) -> str:
    return ascii((key, name or "", step, digest))


def slot_of_frame(frame: Frame, first: Frame, settings: WindowSettings | None) -> Slot:
    """Raises BadRecord. `first` is its record's first. An earlier job's key holds, unless this one has a rule."""
    slot = _own_slot(frame, first, settings)
    if (settings and settings.has_a_rule) or not len(earlier := frame.value(KEY)):
        return slot
    key = texts(earlier)[0]
    if frame.name and key.startswith(UNNAMED):  # the earlier job was not told which feature holds the name
        return slot
    return slot._replace(key=key, stream=f"{slot.key}#{slot.stream}")


def stated_sequence(frame: Frame) -> str | None:
    """The video that the data says it is part of."""
    if frame.sequence is not None:
        return frame.sequence
    return _text(frame.value(_SEQUENCE)) or _text(frame.value(_MEDIA))


def as_features(frame: Frame) -> Features:
    """Its extras, with the sequence and the number that its source has stated."""
    features = frame.context | frame.extras
    if frame.sequence is not None:
        features[_SEQUENCE] = [frame.sequence.encode(errors="backslashreplace")]
        features |= {} if frame.number is None else {_NUMBER: ints([frame.number])}
    return features


def _text(values: Values) -> str | None:
    return texts(values)[0] or None if len(values) == 1 else None


def _own_slot(frame: Frame, first: Frame, settings: WindowSettings | None) -> Slot:
    is_sequence, origin = holds_sequences(frame), frame.origin
    record = str(origin)
    if settings is None:
        if frame.sequence is not None:
            return Slot(frame.sequence)
        if frame.name and not (is_sequence and len(frame.value(_MEDIA))):
            return Slot(source_name(frame.name))
    elif frame.name or settings.key_from != "filename" or (not is_sequence and _needs_a_slot(frame, settings)):
        features = as_features(frame)
        if {settings.key_from, settings.frame_from} - {"filename", "file", "position", None, *features}:
            features |= to_features(frame).features  # it may name what became a field of the frame
        slot = slot_of(frame.name, features, origin, settings)
        return slot._replace(stream=record, number=origin.step) if is_sequence and slot.number is None else slot
    wanted = _MEDIA, "clip/data_path", frame.form and frame.form.layout.filename, "example/id"
    names = (texts(frame.context.get(name or "", [])) for name in wanted)
    key = next((name[0] for name in names if any(name)), f"{UNNAMED}{first.picture.digest:08x}")
    return Slot(key, record, origin.step)


def _needs_a_slot(frame: Frame, settings: WindowSettings) -> bool:
    """A window of one frame has no use for a key, and an earlier job's will do for a split."""
    return bool(settings.key or stated_sequence(frame)) or (
        settings.size > 1 if settings.size else not len(frame.value(KEY))
    )


def slot_of(name: str | None, features: dict[str, Values], origin: Origin, settings: WindowSettings) -> Slot:
    """Raises BadRecord. Asked only of frames that have what `key_from` names, or should have."""
    source = settings.key_from if settings.has_a_rule else _stated_in(features, name)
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
    numbered_by = settings.frame_from or (_NUMBER if source == _SEQUENCE else None)
    if numbered_by and (settings.frame_from or numbered_by in features):
        return slot.at(_number(_only_text(features, numbered_by), f"{numbered_by!r}"))
    if slot.number is None and name:
        guess = last_number(name)
        return slot._replace(number=guess.number, stem=f"{guess.key}#{guess.stream}")
    return slot


def _stated_in(features: Features, name: str | None) -> str:
    """The feature that states the sequence, or "filename". An earlier job's windows say only what their names do."""
    if _text(features.get(_SEQUENCE, [])):
        return _SEQUENCE
    media = _text(features.get(_MEDIA, []))
    is_ours = name and (KEY in features or (last_number(name).key.rstrip("_-. /") or "clip") == media)
    return _MEDIA if media and not is_ours else "filename"


def _names_a_frame(feature: str, text: str) -> bool:
    return feature.endswith(_NAME_LIKE) and not _OF_A_VIDEO.search(feature) and not _VIDEO_FILE.search(text)


def _by_pattern(text: str, pattern: str) -> Slot:
    found = search(pattern, text, "window.key")
    if not found or (key := found["key"]) is None:
        raise BadRecord("name does not match", f"{text!r} does not match window.key, '{pattern}'. Widen the pattern.")
    number, slot = found.get("frame"), Slot(key, found.get("stream") or "")
    return slot if number is None else slot.at(_number(number, f"the frame in {text!r}"))


def _only_text(features: dict[str, Values], name: str) -> str:
    if len(values := features.get(name, [])) != 1:
        raise BadRecord("no key", f"the window settings name {name!r}, which has {len(values)} values here, not one.")
    return texts(values)[0]


def _number(text: str, what: str) -> float:
    if (number := as_number(text)) is None:
        raise BadRecord("bad frame number", f"{what} is {text[:40]!r}, not a number.")
    return number
