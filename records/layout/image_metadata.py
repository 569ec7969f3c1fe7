"""Features that only describe the image, such as its size or digest, and that must never go stale."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from ...core.images.codec import ImageInfo
from ...core.settings.layout import RawPixels
from ...core.values import Features, Values, floats, ints, kind, same, texts
from ..example import ImageRef

_NAME = re.compile(r"((image|img|frame|video|meta|metadata|train|val|test)[/_])?(key/|n_?|num_)?(?P<word>[a-z0-9]+)")
_SYNONYMS = {"rows": "height", "h": "height", "cols": "width", "w": "width", "depth": "channels", "channel": "channels"}
_ROLES = {role: role for role in ("height", "width", "channels", "shape", "format", "sha256")} | _SYNONYMS
_SURELY = re.compile(r"(image|img)[/_](key/)?(height|width|channels|depth|shape|format|sha256)", re.IGNORECASE)
_LONGEST = 200  # bytes; more is data of its own, such as a depth map


def roles_of(kinds: Mapping[str, str], raw: RawPixels | None) -> dict[str, str]:
    """The features whose names say that they may describe the image, and what each would say."""
    roles = {}
    for name, of in kinds.items():
        word = found["word"] if (found := _NAME.fullmatch(name.lower())) else ""
        if word in _ROLES and (of == "int64" or word not in _SYNONYMS):
            roles[name] = _ROLES[word]
    named = [(name, role) for role, name in raw or () if isinstance(name, str) and role != "dtype"]
    return roles | {name: "shape" if raw and raw.height == raw.width == name else role for name, role in named}


def numbers_in(stored: Values) -> list[int] | None:
    """The whole numbers in a small feature: as they are, as text, or packed by NumPy's `tobytes`."""
    if not _is_small(stored):
        return None
    if isinstance(stored, list) and (dtype := _packed_as(stored)):
        return list(map(int, np.frombuffer(stored[0], dtype)))
    found = [re.fullmatch(r"(\d{1,9})(\.0)?", text, re.ASCII) for text in texts(stored)]
    return [int(one[1]) for one in found if one] if all(found) else None


def describe(role: str, stored: Values, image: ImageInfo, data: Values) -> Values:
    """The true value of a feature, in the type and the spelling that it is stored in."""
    if role == "sha256":
        if isinstance(first := cast(Any, data[0]), ImageRef):
            return [first.picture.sha256.encode()]
        return [hashlib.sha256(data[0] if isinstance(data, list) else data.tobytes()).hexdigest().encode()]
    if role == "format":
        spelt = "".join(texts(stored)).lower().lstrip(".").replace("jpg", "jpeg")
        return stored if spelt == image.format or image.format.startswith("raw") else [image.format.encode()]
    shape = [image.height, image.width, image.channels]
    numbers = shape[: len(numbers_in(stored) or stored)] if role == "shape" else [getattr(image, role)]
    if isinstance(stored, list):
        if dtype := _packed_as(stored):
            return [np.array(numbers, dtype).tobytes()]
        return [str(number).encode() for number in numbers]
    return floats(numbers) if kind(stored) == "float" else ints(numbers)


def about_the_image(roles: Mapping[str, str], features: Features, image: ImageInfo, data: Values) -> Mapping[str, str]:
    """A bare `height` or `shape` may be a label, so it counts only where it agrees with the image."""
    return {
        name: role
        for name, role in roles.items()
        if name in features and _is_small(features[name])
        if (_SURELY.fullmatch(name) and (role != "shape" or numbers_in(features[name])))
        or same(describe(role, features[name], image, data), features[name])
    }


def is_sized_as_shown(roles: Mapping[str, str], features: Features, image: ImageInfo) -> bool:
    """Whether the stored size is that of the picture once its orientation tag has turned it on its side."""
    if not image.is_sideways or image.height == image.width:
        return False
    stored = {role: texts(features[name]) for name, role in roles.items() if name in features}
    return (stored.get("height"), stored.get("width")) == ([str(image.width)], [str(image.height)])


def _is_small(stored: Values) -> bool:
    return len(stored) <= 3 and not (isinstance(stored, list) and any(len(value) > _LONGEST for value in stored))


def _packed_as(stored: list[bytes]) -> str | None:
    """No side is as long as 65,536, so the high bytes tell the width of the integers."""
    for dtype, pattern in (("<i8", rb"(..\0{6}){1,3}"), ("<i4", rb"(..\0\0){1,3}")):
        if len(stored) == 1 and re.fullmatch(pattern, stored[0], re.DOTALL):
            return dtype
    return None
