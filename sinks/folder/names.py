"""The names of the image files."""

import re
import unicodedata

from ...core.model import Clip
from ...records.features import TILE_OFFSET

EXTENSIONS = {"jpeg": ("jpg", "jpeg"), "png": ("png",), "bmp": ("bmp",), "webp": ("webp",), "tiff": ("tif", "tiff")}

_EXTENSION = re.compile(r"(?i)\.(jpe?g|jfif|jpe|png|bmp|webp|tiff?|gif)$")
# Folders that say nothing about the picture, and that the output has in its own way.
_USUAL_FOLDER = re.compile(r"(?i)\.*|(jpeg)?images?|imgs?1?|(train|val|test)(ing|id|idation|val)?(\d{4})?")
_UNSAFE = re.compile(r"[^\w.-]+")
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)")  # Windows cannot open files of these names
_LONGEST = 180  # bytes, which leaves room for the endings within the usual limit of 255


def stem_of(clip: Clip) -> str:
    """Its name without an extension. It is safe in a path and in a shell, and has no `~`, which tells twins apart."""
    frame = clip.frames[0]
    name = frame.name or f"{frame.origin.file.partition('.')[0]}_{frame.origin.record:06}"
    *folders, last = re.split(r"[/\\]", _EXTENSION.sub("", unicodedata.normalize("NFC", name)))
    if folders[-2:-1] == ["images"]:  # images/<split>/, whatever the split is called
        folders.pop()
    stem = _UNSAFE.sub("_", "_".join([*(one for one in folders if not _USUAL_FOLDER.fullmatch(one)), last]))
    stem = stem.encode()[-_LONGEST:].decode(errors="ignore").lstrip(".-") or "image"
    stem = f"_{stem}" if _DEVICE.match(stem) else stem
    if len(offset := frame.value(TILE_OFFSET)) == 2:
        stem += f"_x{int(offset[0])}_y{int(offset[1])}"
    return f"{stem}_copy{clip.copy}" if clip.copy else stem


def extension_of(name: str | None, format: str) -> str:
    """As the input spelt it, if that suits the image's real format."""
    own = (name or "").rpartition(".")[2]
    return own if own.lower() in EXTENSIONS[format] else EXTENSIONS[format][0]
