"""Which of the files at a job's paths it will read, as records or as images."""

import contextlib
import hashlib
import io
import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..core import manifest
from ..core.errors import BadRecord, DataError, JobError
from ..core.label_map import LabelMap, read_label_map
from ..core.settings.input import InputSettings
from ..core.storage.location import FileInfo, Location, in_parallel
from ..records.compression import is_packed, unpacked
from ..records.tfrecord import HEADER, stated_length
from .folder import scan
from .folder.image_file import FolderImage
from .folder.match_images import is_image_name, masks_among, split_word
from .patterns import Locate, in_order, search_path

_RECORD_NAME = re.compile(r"(\.(tf)?rec(ords?)?([-_.]?\d+)?|\.tfr|-\d+-of-\d+)(\.(gz|gzip|zlib|zz))?$", re.IGNORECASE)

_SHARD_NAME = re.compile(r"(.*)-\d+-of-(\d{1,9})")


@dataclass(frozen=True)
class Inputs:
    root: str  # the folder that the files are named from
    files: list[FileInfo]  # of records
    images: list[FolderImage]
    label_map: LabelMap | None
    label_files: list[FileInfo]
    notes: dict[str, list[str]]  # a fixed phrase, and the files or annotations that it is true of

    @property
    def all_files(self) -> list[FileInfo]:
        return [*self.files, *(image.file for image in self.images)]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.all_files)

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for file in (*self.all_files, *self.label_files):
            digest.update(ascii((self.name(file.location), file.size, file.version)).encode())
        return digest.hexdigest()

    def name(self, location: Location) -> str:
        return _relative(location, self.root)


def find_inputs(settings: InputSettings, locate: Locate) -> Inputs:
    """Records where there are any, else images. With `annotations`, always images."""
    matches = [
        _records_and_images(path, locate, images_only=settings.annotations is not None) for path in settings.path
    ]
    levels = zip(*(match.root.split("/") for match in matches), strict=False)
    root = "/".join(names[0] for names in itertools.takewhile(lambda names: len(set(names)) == 1, levels))
    root = "" if root.endswith(":/") else root  # different buckets
    label_map, label_files = None, []
    if settings.label_map:
        if not (info := locate(settings.label_map).info()):
            raise JobError(f"input.label_map: there is no file {settings.label_map}.")
        label_map, label_files = read_label_map(info.location), [info]
    if records := in_order(file for match in matches for file in match.records):
        for path, match in zip(settings.path, matches, strict=True):
            if not match.records:
                raise JobError(
                    f"input.path: {path} holds images, and the other paths hold records. Run a job for each."
                )
        return Inputs(root, records, [], label_map, label_files, _notes(matches, records, root))
    images = in_order(file for match in matches for file in match.images)
    masks = masks_among([_relative(image.location, root) for image in images])
    images = [image for image in images if _relative(image.location, root) not in masks] if masks else images
    annotations = locate(settings.annotations) if isinstance(settings.annotations, str) else settings.annotations
    folder = scan.scan(images, locate(root or "/"), annotations, label_map)
    if masks and not folder.sources:
        raise JobError(
            f"input.path: {root} has labels as pictures, such as {min(masks)}, and those are not read from folders. "
            "Export them as COCO JSON; or, to go without them, set input.path to the folder of the images alone."
        )
    notes = _notes(matches, images, root, folder.sources + label_files) | folder.notes
    return Inputs(root, [], folder.images, folder.label_map, label_files + folder.sources, notes)


def check_unchanged(files: Sequence[FileInfo]) -> None:
    for before, now in zip(files, in_parallel(lambda file: file.location.info(), files), strict=True):
        if now != before:
            raise DataError(f"{before.location} changed while the job ran. Run it again once nothing is writing there.")


class _Match(NamedTuple):
    root: str
    found: list[FileInfo]
    records: list[FileInfo]
    images: list[FileInfo]


def _records_and_images(path: str, locate: Locate, images_only: bool) -> _Match:
    root, found = search_path(path, locate)
    images = [file for file in found if is_image_name(file.location.name)]
    others = [] if images_only else [file for file in found if not is_image_name(file.location.name)]
    records = list(itertools.compress(others, in_parallel(_holds_records, others)))
    if records and len(found) > 1:
        records = _without_earlier_output(records, bool(images) and not _is_a_dataset(locate(root)))
    _check_whole(found, records)
    if not records and not images:
        wanted = "images" if images_only else "TFRecord files (plain, gzip or zlib) or images"
        names = ", ".join(file.location.name for file in found[:5]) + (" and more" if found[5:] else "")
        raise JobError(f"input.path: {path} has no {wanted}, only {names}.")
    return _Match(root, found, records, images)


def _notes(
    matches: list[_Match], read: list[FileInfo], root: str, labels: Sequence[FileInfo] = ()
) -> dict[str, list[str]]:
    """What the user may not have meant."""
    names = [_relative(file.location, root) for file in read]
    others = in_order({file for match in matches for file in match.found}.difference(read, labels))
    by_split = defaultdict(list)
    for name in names:
        by_split[split_word(name.rpartition("/")[0] if is_image_name(name) else name)].append(name)
    held_out = [name for split, own in by_split.items() if split not in (None, "train", "trainval") for name in own]
    shards = Counter((found[1], found[2]) for name in names if (found := _SHARD_NAME.search(name)))
    notes = {
        "files that are not read": [_relative(file.location, root) for file in others],
        "files named as validation or test data, and merged with the rest": held_out if len(by_split) > 1 else [],
        "sets with shards missing": [f"{stem} ({n} of {int(of)})" for (stem, of), n in shards.items() if n < int(of)],
    }
    return {phrase: own for phrase, own in notes.items() if own}


def _relative(location: Location, root: str) -> str:
    name = location.path.removeprefix(f"{root.removesuffix('/')}/") if root else location.path
    return os.fsencode(name).decode(errors="backslashreplace")


def _holds_records(file: FileInfo) -> bool:
    """A shard whose first bytes are damaged must be reported, not passed over as some other kind of file."""
    name = file.location.name
    if _RECORD_NAME.search(name):
        return True
    with file.location.open() as opened:
        head = opened.read(4096)
    if stated_length(head) is not None:
        return True
    if is_packed(head):
        with contextlib.suppress(BadRecord):
            return stated_length(next(unpacked(io.BytesIO(head)))) is not None
    return "." not in name and b"\0\0\0" in head[:HEADER]


def _check_whole(found: list[FileInfo], records: list[FileInfo]) -> None:
    """A dataset of ours that is named by its folder must have all its shards."""
    read = {file.location for file in records}
    for home in (file.location.parent for file in found if file.location.name == manifest.NAME):
        shards = [home / shard["file"] for shard in (manifest.find_manifest(home) or {"shards": []})["shards"]]
        if read.intersection(shards) and (missing := [shard for shard in shards if shard not in read]):
            raise DataError(f"{missing[0]} is in its manifest, and is missing. Restore it, or name shards with a glob.")


def _is_a_dataset(folder: Location) -> bool:
    """Whether a job wrote to it from input that is elsewhere, so that any picture in it is a stray one."""
    found = manifest.find_manifest(folder)
    return found is not None and not f"{found['inputs']['folder']}/".startswith(f"{folder}/")


def _without_earlier_output(records: list[FileInfo], has_images: bool) -> list[FileInfo]:
    """A dataset of ours that lies among other data was made from it. On its own, it is the input."""
    homes = {file.location.parent for file in records}
    homes |= {home.parent for home in homes if home.name == manifest.REJECTS}
    written = dict(zip(homes, in_parallel(manifest.written_in, list(homes)), strict=True))
    ours = {home / name for home, names in written.items() for name in names}
    theirs = [file for file in records if file.location not in ours]
    if theirs or has_images:
        return theirs
    return [file for file in records if file.location.parent.name != manifest.REJECTS] or records
