"""From a path to the storage that it is in."""

import os
import tempfile
import uuid

from .local import LocalFile
from .location import Location
from .paths import is_remote


def locate(path: str | os.PathLike[str]) -> Location:
    if is_remote(text := os.fspath(path)):
        from .object_store import ObjectFile  # imports Beam

        return ObjectFile(text.rstrip("/"))
    return LocalFile(os.path.abspath(text))


def new_work_folder(within: str | os.PathLike[str] | None = None) -> Location:
    """A name that no other run has, by default in this machine's temporary folder."""
    return locate(within or tempfile.gettempdir()) / f"augbeam-{uuid.uuid4().hex}"
