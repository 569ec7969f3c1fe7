"""Puts a dataset in its folder, all or nothing, and never at the cost of a file that augbeam did not write."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ..core import manifest as manifests
from ..core.errors import AugbeamError, JobError
from ..core.manifest import CLAIMS, LABEL_MAP, NAME, REJECTS, REPORT, WORK, File, Manifest, Shard
from ..core.storage.location import FileInfo, Location, checksum
from . import rejects

_BESIDE_THE_SHARDS = (NAME, REPORT, LABEL_MAP, *rejects.FILES)


@dataclass(frozen=True)
class Target:
    """An output folder, as a job found it when it was launched."""

    folder: Location
    fingerprint: str  # of the job and its input
    replaces: str | None  # the fingerprint of the dataset that was there
    stale_claims: tuple[FileInfo, ...]
    is_done: bool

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
        homes = {folder.real, (folder / REJECTS).real}
        if homes & {home.real for home in {_home(file.location) for file in inputs}}:
            raise JobError(
                f"output.path: the input is in {folder} too, where it could be written over. Name another folder."
            )
        present, ours = _listing(folder), manifests.written_in(folder)
        _refuse_theirs(folder, [n for n in present if n in _BESIDE_THE_SHARDS or would_write(n)], ours)
        old = manifests.find_manifest(folder)
        if old and old.fingerprint != fingerprint and not overwrite:
            raise JobError(
                f"{folder} holds the output of a different job, or of input that has changed since. "
                "Choose another folder, or add --overwrite to replace it."
            )
        is_done = bool(old and not overwrite and _is_whole(old, present))
        return cls(folder, fingerprint, old.fingerprint if old else None, tuple((folder / CLAIMS).walk()), is_done)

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

    def is_committed(self, shards: list[Shard]) -> bool:
        """Whether an earlier try at this same commit got as far as its manifest."""
        found = manifests.find_manifest(self.folder)
        is_same = found is not None and found.fingerprint == self.fingerprint and found.shards == shards
        return is_same and not (self.staging / shards[0].file).info()

    def commit(self, manifest: Manifest) -> None:
        """A reader finds the old dataset whole, or no manifest, or the new dataset whole. It may be retried."""
        folder = self.folder
        names = [entry.file for entry in manifest.listed]
        present, ours = _listing(folder), manifests.written_in(folder)
        _refuse_theirs(folder, [name for name in (NAME, *names) if name in present], ours)
        claim = folder / f"{CLAIMS}/{self.fingerprint}"
        is_resumed = claim.info() is not None
        with claim.create(durable=True) as file:
            file.write(json.dumps(sorted(ours.union(names))).encode())
        staged = _listing(self.staging)
        rivals = [
            other for other in (folder / CLAIMS).walk() if other.location != claim and other not in self.stale_claims
        ]
        current = found.fingerprint if (found := manifests.find_manifest(folder)) else None
        is_ready = all(name in staged or (is_resumed and name in present) for name in names)
        if rivals or not is_ready or current not in (None, self.replaces, self.fingerprint):
            folder.delete([] if is_resumed else [claim])
            raise AugbeamError(f"Another job wrote to {folder} while this one ran. Give each job a folder of its own.")
        folder.delete([folder / NAME])
        folder.delete([folder / name for name in sorted(ours.intersection(present).difference(names))])
        folder.move([(self.staging / name, folder / name) for name in names if name in staged])
        self.stage(NAME, [json.dumps(manifest.model_dump(), indent=1).encode(), b"\n"])
        folder.move([(self.staging / NAME, folder / NAME)])

    def tidy(self) -> None:
        """After a commit: remove the work files, this job's and those of any that died."""
        (self.folder / WORK).delete_tree()
        self._remove_if_empty(self.folder / REJECTS)

    def abandon(self) -> None:
        """After a failure that a rerun would only repeat."""
        self.work.delete_tree()
        self._remove_if_empty(self.folder / WORK)

    @staticmethod
    def _remove_if_empty(folder: Location) -> None:
        if folder.is_local and os.path.isdir(folder.path) and not os.listdir(folder.path):
            os.rmdir(folder.path)


def _home(file: Location) -> Location:
    return (file.real if file.is_local and os.path.islink(file.path) else file).parent


def _listing(folder: Location) -> dict[str, int]:
    """The size of each file, by its path within the folder."""
    return {file.location.path[len((folder / "").path) :]: file.size for file in folder.walk()}


def _is_whole(manifest: Manifest, present: Mapping[str, int]) -> bool:
    """An edit to a file beside the shards, such as the label map, is the user's to keep."""
    has_shards = all(present.get(shard.file) == shard.bytes for shard in manifest.shards)
    return has_shards and all(entry.file in present for entry in manifest.files)


def _refuse_theirs(folder: Location, names: Sequence[str], ours: set[str]) -> None:
    if theirs := [name for name in names if name not in ours]:
        raise JobError(
            f"{folder / theirs[0]} is in the way, and no manifest of augbeam's lists it, so even --overwrite leaves it "
            "alone. Move it, or choose another output folder."
        )
