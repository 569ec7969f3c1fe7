"""The files that one path in a job stands for: a file, a folder, a glob or a shard spec such as `data@10`."""

import glob
import itertools
import os
import re
from collections.abc import Callable, Iterable

from ..core.errors import JobError, suggestion
from ..core.storage.local import refuse_broken_link
from ..core.storage.location import FileInfo, Location, in_parallel

Locate = Callable[[str], Location]

_SHARD_SPEC = re.compile(r"(?P<stem>.+)@(?P<count>\d{1,5}|\*)(?P<suffix>(\.[^/]*)?)")
_HIDDEN = re.compile(r"/(\.|__MACOSX/)")


def search_path(path: str, locate: Locate) -> tuple[str, list[FileInfo]]:
    """The files, and the folder that the path itself fixes, so that their names stay as more files come."""
    location = locate(path)
    if info := location.info():
        return location.parent.path, [info]
    if found := visible(location.walk(), location.path):
        return location.path.removesuffix("/"), found
    pattern, expected = location.path, None
    if spec := _SHARD_SPEC.fullmatch(pattern):
        if spec["count"] == "*":  # a pattern already
            pattern = f"{spec['stem']}-?????-of-?????{spec['suffix']}"
        else:
            expected = int(spec["count"])
            pattern = f"{glob.escape(spec['stem'])}-?????-of-{expected:05}{glob.escape(spec['suffix'])}"
    folder_names = re.sub(r"\[[][*?]\]", "_", pattern).split("/")[:-1]  # without the escaped characters
    depth = sum(1 for _ in itertools.takewhile(lambda name: not glob.has_magic(name), folder_names))
    matched = locate(pattern).glob() if glob.has_magic(pattern) else []
    root = "/".join(matched[0].path.split("/")[:depth]) if matched else ""
    for one in (location, *matched) if location.is_local else ():
        refuse_broken_link(one.path)
    listed = in_parallel(lambda one: [file] if (file := one.info()) else one.walk(), matched)
    if not (found := visible(in_order(itertools.chain.from_iterable(listed)), root)):
        raise JobError(f"input.path: no file matches {path}.{_nearby(location)}")
    if expected is not None and len(found) != expected:
        raise JobError(f"input.path: only {len(found)} of the {expected} shards of {path} are there.")
    return root, found


def in_order(files: Iterable[FileInfo]) -> list[FileInfo]:
    return sorted(set(files), key=lambda file: file.location.path)


def _nearby(location: Location) -> str:
    if not location.is_local or glob.has_magic(folder := location.parent.path):
        return ""
    if not os.path.isdir(folder):
        return f" There is no folder {folder}."
    return " The folder is empty." if os.path.isdir(location.path) else suggestion(location.name, os.listdir(folder))


def visible(files: list[FileInfo], root: str) -> list[FileInfo]:
    return [file for file in files if not _HIDDEN.search(file.location.path, len(root.removesuffix("/")))]
