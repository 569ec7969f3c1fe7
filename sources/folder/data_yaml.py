"""The images that a YOLO data.yaml names for each split."""

import posixpath
from typing import NamedTuple

import yaml

from ...core.errors import DataError, JobError
from ...core.storage.location import FileInfo, Location
from ...core.text import decode_text
from ..patterns import in_order, visible
from ..stated_splits import split_named
from .find_labels import common_folder, entries_of
from .match_images import is_image_name


class Entry(NamedTuple):
    split: str
    text: str  # as the file has it
    place: Location | None  # a folder of images, or a file that lists them; None if it is not there


def is_data_yaml(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def entries(source: Location) -> list[Entry]:
    """Call this once the file has been read as a class list, which checks its size and form."""
    try:
        top = yaml.load(decode_text(source.read(), source), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise DataError(f"{source}, line {line}: {error.problem}. Correct the YAML.") from None
    top = {key.strip().lower(): value for key, value in top.items()}
    base = top["path"] if isinstance(top.get("path"), str) else ""
    return [
        Entry(split, text, _resolve(source.parent, base, text))
        for key, value in top.items()
        if key.isalpha() and (split := split_named(key))
        for text in (value if isinstance(value, list) else [value])
        if isinstance(text, str) and text.lower() not in ("", "~", "null", "none")
    ]


def images_of(source: Location) -> list[FileInfo]:
    """Every image that it may name. Lists often have paths from another machine, so their whole folder is taken."""
    own = entries(source)
    # Roboflow lists a test split whether or not it exported one.
    if not own or (missing := next((each for each in own if not each.place and each.split != "test"), None)):
        cause = f"has `{missing.split}: {missing.text}`, which is not there" if own and missing else "names no images"
        raise JobError(f"input.path: {source} {cause}. Write each split's folder there, such as `train: images/train`.")
    files: list[FileInfo] = []
    for folder in {place.parent if place.info() else place for *_, place in own if place}:
        files += visible(folder.walk(), folder.path)
    for place in (place for *_, place in own if place and place.info() and place.is_local):
        paths = (_join(place.parent, line) for line in listed_names(place))
        files += filter(None, (path.info() for path in paths if not path.path.startswith(f"{place.parent}/")))
    return in_order(file for file in files if is_image_name(file.location.name))


def top_of(images: list[FileInfo]) -> Location:
    """The folder that holds the images and their labels, which Ultralytics looks for beside the last `images`."""
    folder = common_folder(images)
    top, found, _ = f"{folder.path}/".rpartition("/images/")
    return (
        type(folder)(top)
        if found and top and not top.endswith(":/") and f"{folder.path}/".count("/", len(top)) <= 4
        else folder
    )


def listed_names(source: Location) -> list[str]:
    lines = (line.strip() for line in decode_text(source.read(), source, "replace").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def _resolve(home: Location, base: str, text: str) -> Location | None:
    """Exports often hold paths from the machine that made them, or a stray `../`, so their endings are tried too."""
    parts = [part for part in text.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    endings = [home / "/".join(parts[start:]) for start in range(len(parts))]
    stated = [_join(_join(home, base), text), _join(home, text)]
    tries = endings[:1] + stated + endings[1:] if text.startswith("..") else stated + endings
    return next((place for place in tries if place.info() or entries_of(place)), None)


def _join(folder: Location, path: str) -> Location:
    path = path.replace("\\", "/")
    scheme, separator, rest = folder.path.rpartition("://")
    if not folder.is_local:  # an absolute path means nothing in a bucket
        path = path.lstrip("/")
    return type(folder)(scheme + separator + posixpath.normpath(posixpath.join(rest, path)))
