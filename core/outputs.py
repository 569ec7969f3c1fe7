"""What an output folder's files are, for a job that writes there again or that finds them among its input."""

import contextlib
import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from .errors import DataError
from .manifest import CLAIMS, INDEX, NAME, written_in
from .storage.location import FileInfo, Location, in_parallel

SHARD_NAME = re.compile(r"([^/]+)-\d{5}-of-\d{5}\.tfrecord(\.gz)?")
_IN_AN_OUTPUT = re.compile(rf"(.*)/(?:images/[^/]+/[^/]+|{SHARD_NAME.pattern})")
_INDEXED_NAME = re.compile(r"(images|labels)/\w[\w.-]*/[^./\0][^/\0]*")


class IndexedFile(NamedTuple):
    file: str
    bytes: int
    crc32c: str


def is_index(name: str) -> bool:
    return name.startswith(f"{INDEX}/")


def read_index(index: Location) -> list[IndexedFile]:
    """The images and label files that it lists: none if it is missing, and only those before any damage."""
    files = []
    with contextlib.suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        for entry in map(json.loads, index.read().splitlines()):
            if _INDEXED_NAME.fullmatch(entry["file"]):  # an edited index must not lead a job out of its folder
                files.append(IndexedFile(entry["file"], entry["bytes"], entry["crc32c"]))
    return files


def refuse_half_published(files: Iterable[FileInfo]) -> None:
    """Raises DataError if any lies in a folder whose job was killed as it moved its files into place."""
    for home, is_half in zip(homes := _homes(files), in_parallel(_is_half_published, homes), strict=True):
        if is_half:
            raise DataError(
                f"{home} holds only part of a dataset: a job is putting its files there, or was killed as it did so. "
                "Wait for that job, or run it again to finish it."
            )


def without_earlier_images(found: list[FileInfo], root: str) -> list[FileInfo]:
    """A YOLO or COCO output that lies among other data was made from it. On its own, it is the input."""
    homes = [home for home in _homes(found) if home.path.startswith(f"{root}/")]
    ours: set[str] = set()
    for home, names in zip(homes, in_parallel(written_in, homes), strict=True):
        if indexes := list(filter(is_index, names)):
            names.update(entry.file for index in indexes for entry in read_index(home / index))
            names.update(f"{name.rpartition('/')[0]}.cache" for name in list(names))  # Ultralytics leaves these
            ours.update(f"{home}/{name}" for name in names)
    return [file for file in found if file.location.path not in ours] or found if ours else found


def _homes(files: Iterable[FileInfo]) -> list[Location]:
    """The folders that these would have been written to, going by their names."""
    paths = {
        (type(file.location), match[1]) for file in files if (match := _IN_AN_OUTPUT.fullmatch(file.location.path))
    }
    return sorted((kind(path) for kind, path in paths), key=str)


def _is_half_published(folder: Location) -> bool:
    return bool((folder / CLAIMS).walk()) and not (folder / NAME).info()
