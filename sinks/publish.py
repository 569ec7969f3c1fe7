"""The folder that a job writes to: whether it may, whether it has already, and where files wait until the commit."""

import bisect
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core import manifest as manifests
from ..core.errors import JobError
from ..core.manifest import CLAIMS, LABEL_MAP, NAME, REJECTS, REPORT, WORK, File, Manifest
from ..core.outputs import IndexedFile, is_index, read_index
from ..core.storage.location import FileInfo, Location, checksum, in_parallel
from ..records.compression import CHUNK
from . import rejects

_BESIDE_THE_SHARDS = (NAME, REPORT, LABEL_MAP, "splits.csv", "splits.digests", *rejects.FILES)
_WRITTEN_FOLDERS = re.compile(rf"(/{REJECTS}|/(images|labels)/[^/]+)?")
_LABELS = ("labels/", "annotations/")
_MOST_FETCHED = 1 << 30  # bytes that a rerun reads from an object store to see that they are undamaged


@dataclass(frozen=True)
class Target:
    """An output folder, as a job found it when it was launched."""

    folder: Location
    fingerprint: str  # of the job and its input
    replaces: str | None  # the fingerprint of the dataset that was there
    stale_claims: tuple[FileInfo, ...]
    stale_work: tuple[str, ...]  # the work folders of earlier runs
    is_done: bool
    run: str  # tells this run from another of the same job

    @classmethod
    def check(
        cls,
        folder: Location,
        fingerprint: str,
        would_write: Callable[[str], bool],
        overwrite: bool,
        inputs: Iterable[FileInfo],
    ) -> Self:
        """Raises JobError unless the files that the job would write may be written there."""
        if folder.info():
            raise JobError(f"output.path: {folder} is a file. Name a folder.")
        old, ours = manifests.find_manifest(folder), OwnFiles(folder)
        _refuse_input_inside(folder, inputs, may_have_folders=any(map(is_index, ours.listed)))
        is_same = old is not None and old.fingerprint == fingerprint
        is_done = bool(old and is_same and not overwrite and _is_whole(folder, old))
        work = set()
        for name in () if is_done else names_in(folder):
            if name.startswith(f"{WORK}/"):
                work.add(name.split("/")[1])
            elif name in _BESIDE_THE_SHARDS or would_write(name):
                ours.require(name)
        if old and not is_same and not overwrite:
            raise JobError(
                f"{folder} holds the output of a different job, or of input that has changed since. "
                "Choose another folder, or add --overwrite to replace it."
            )
        claims, stale = tuple((folder / CLAIMS).walk()), tuple(sorted(work - {CLAIMS.rpartition("/")[2]}))
        return cls(folder, fingerprint, old.fingerprint if old else None, claims, stale, is_done, uuid.uuid4().hex)

    @property
    def work(self) -> Location:
        return self.folder / f"{WORK}/{self.fingerprint[:16]}"

    @property
    def staging(self) -> Location:
        return self.work / "staged"

    def stage(self, name: str, parts: Iterable[bytes]) -> File:
        """Write a file that is to be published, and give its entry in the manifest."""
        size = crc = 0
        with (self.staging / name).create(durable=True) as file:
            for part in parts:
                file.write(part)
                size, crc = size + len(part), checksum(part, crc)
        return File(file=name, bytes=size, crc32c=f"{crc:08x}")

    def tidy(self) -> None:
        """Remove all work files from a finished local folder. An object store has no lock, so they may be in use."""
        if self.folder.is_local:
            (self.folder / WORK).delete_tree()

    def abandon(self) -> None:
        """After a failure that a rerun would only repeat."""
        self.work.delete_tree()
        if self.folder.is_local and os.path.isdir(work := (self.folder / WORK).path) and not os.listdir(work):
            os.rmdir(work)


class OwnFiles:
    """The files in a folder that augbeam wrote. Those in indexes may be millions, so only their hashes are held."""

    def __init__(self, folder: Location) -> None:
        self.folder, self.listed = folder, manifests.written_in(folder)
        indexed = (entry.file for name in filter(is_index, self.listed) for entry in read_index(folder / name))
        self._hashes = np.sort(np.fromiter(map(hash, indexed), np.int64)).data

    def __contains__(self, name: str) -> bool:
        at = bisect.bisect_left(self._hashes, hash(name))
        return name in self.listed or (at < len(self._hashes) and self._hashes[at] == hash(name))

    def require(self, name: str) -> None:
        if name not in self:
            raise JobError(
                f"{self.folder / name} is in the way, and no manifest of augbeam's lists it, so even --overwrite "
                "leaves it alone. Move it, or choose another output folder."
            )


def names_in(folder: Location, within: str = "") -> Iterator[str]:
    """Each file's path from the folder."""
    start = len((folder / "").path)
    return (file.location.path[start:] for file in (folder / within if within else folder).scan())


def difference(folder: Location, entry: File | IndexedFile, reads: bool = True) -> str | None:
    """How a file differs from what was written. Unless it `reads`, only the size is compared."""
    location, crc = folder / entry.file, 0
    if not (info := location.info()):
        return f"{location} is missing."
    if info.size != entry.bytes:
        return f"{location} has {info.size:,} bytes, and was written with {entry.bytes:,}."
    if not reads:
        return None
    with location.open() as file:
        while chunk := file.read(CHUNK):
            crc = checksum(chunk, crc)
    return None if f"{crc:08x}" == entry.crc32c else f"{location} has changed: its checksum is not the one written."


def _is_whole(folder: Location, manifest: Manifest) -> bool:
    """An edit to a small file beside the data, such as the label map, is the user's to keep."""
    reads = folder.is_local or sum(shard.size for shard in manifest.shards) <= _MOST_FETCHED

    def is_sound(entry: File | IndexedFile) -> bool:
        if not (found := difference(folder, entry, reads)):
            return True
        if entry.file.startswith(_LABELS) and (folder / entry.file).info():  # perhaps someone's corrections
            raise JobError(f"{found} Add --overwrite to write it again, which loses any edits to the labels.")
        return False

    data: list[File] = [*manifest.shards, *(entry for entry in manifest.files if entry.file.startswith(_LABELS))]
    sound = [all(in_parallel(is_sound, data)), all((folder / entry.file).info() for entry in manifest.files)]
    for shard in manifest.shards:
        sound += [all(in_parallel(is_sound, read_index(folder / shard.file)))] if is_index(shard.file) else []
    return all(sound)


def _refuse_input_inside(folder: Location, inputs: Iterable[FileInfo], may_have_folders: bool) -> None:
    """`may_have_folders` is whether the dataset there has images in folders, which replacing it would remove."""
    real = folder.real.path
    for home in {home.real.path for home in {_home(file.location) for file in inputs}}:
        inner = home.removeprefix(real)
        if inner in ("", f"/{REJECTS}") or (may_have_folders and inner != home and _WRITTEN_FOLDERS.fullmatch(inner)):
            raise JobError(
                f"output.path: the input is in {folder} too, where it could be written over. Name another folder."
            )


def _home(file: Location) -> Location:
    return (file.real if file.is_local and os.path.islink(file.path) else file).parent
