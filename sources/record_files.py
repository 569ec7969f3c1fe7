"""Which of the files at a path hold records."""

import contextlib
import io
import itertools
import re

from ..core import manifest
from ..core.errors import BadRecord, DataError
from ..core.storage.location import FileInfo, Location, in_parallel
from ..records.compression import is_packed, unpacked
from ..records.tfrecord import HEADER, stated_length
from .folder.match_images import is_image_name

_RECORD_NAME = re.compile(r"(\.(tf)?rec(ords?)?([-_.]?\d+)?|\.tfr|-\d+-of-\d+)(\.(gz|gzip|zlib|zz))?$", re.IGNORECASE)


def record_files(found: list[FileInfo], folder: Location) -> list[FileInfo]:
    others = [file for file in found if not is_image_name(file.location.name)]
    records = list(itertools.compress(others, in_parallel(_holds_records, others)))
    if records and len(found) > 1:
        records = _without_earlier_output(records, len(others) < len(found) and not _is_a_dataset(folder))
    _check_whole(found, records)
    return records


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
        shards = [home / shard.file for shard in own.shards] if (own := manifest.find_manifest(home)) else []
        if read.intersection(shards) and (missing := [shard for shard in shards if shard not in read]):
            raise DataError(f"{missing[0]} is in its manifest, and is missing. Restore it, or name shards with a glob.")


def _is_a_dataset(folder: Location) -> bool:
    """Whether a job wrote to it from input that is elsewhere, so that any picture in it is a stray one."""
    found = manifest.find_manifest(folder)
    return found is not None and not f"{found.inputs.folder}/".startswith(f"{folder}/")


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
