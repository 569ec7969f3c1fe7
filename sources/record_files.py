"""Which of the files at a path hold records, and whether any is missing."""

import contextlib
import fnmatch
import io
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from ..core import manifest
from ..core.errors import BadRecord, DataError
from ..core.storage.location import FileInfo, Location, in_parallel
from ..records.compression import is_packed, unpacked
from ..records.tfrecord import HEADER, record_offsets, stated_length
from .folder.match_images import is_image_name
from .stated_splits import Splits, by_path, first_stated

_RECORD_NAME = re.compile(r"(\.(tf)?rec(ords?)?([-_.]?\d+)?|\.tfr|-\d+-of-\d+)(\.(gz|gzip|zlib|zz))?$", re.IGNORECASE)
_SHARD_NAME = re.compile(r"(.*-)(\d{1,9})(-of-(\d{1,9})\D*)")
# A writer with little to write leaves some shards empty. These many records in another shard rule that out:
_FULL_SHARD, _FULL_AMONG_MOSTLY_EMPTY = 10, 100
_LARGE_RECORD = 100_000  # bytes
_MOST_SHARDS = 1_000_000


def record_files(found: list[FileInfo], folder: Location) -> list[FileInfo]:
    others = [file for file in found if not is_image_name(file.location.name)]
    records = list(itertools.compress(others, in_parallel(_holds_records, others)))
    if records and len(found) > 1:
        records = _without_earlier_output(records, len(others) < len(found) and not _is_a_dataset(folder))
    _check_whole(found, records)
    return records


def typical_peers(files: Sequence[FileInfo]) -> list[FileInfo | None]:
    """For each file, one of middling size among those whose names differ from its own only in their numbers."""
    sets = defaultdict(list)
    for file in sorted(files, key=lambda file: -file.size):
        sets[_set_of(file)].append(file)
    middles = {name: [file for file in own[(len(own) - 1) // 2 :: -1][:2] if file.size] for name, own in sets.items()}
    return [next((peer for peer in middles[_set_of(file)] if peer != file), None) for file in files]


def check_numbered_sets(files: Sequence[FileInfo], paths: Sequence[str]) -> None:
    """Stop at a shard that the job's paths would take in, and that is absent or has been emptied."""
    advice = "Restore it. To go without it, set input.path to a list or a pattern that does not take it in."
    sets: dict[tuple[str, str, int], list[str]] = defaultdict(list)
    for shard in filter(None, (_SHARD_NAME.fullmatch(file.location.path) for file in files)):
        sets[shard[1], shard[3], int(shard[4])].append(shard[2])
    for (start, end, count), numbers in sets.items():
        own, width = set(map(int, numbers)), min(map(len, numbers))
        first = int(count in own)  # some tools count from 1
        absent = (f"{start}{n:0{width}}{end}" for n in range(first, min(count, _MOST_SHARDS) + first) if n not in own)
        if len(own) < count and (name := next((name for name in absent if _takes_in(paths, name)), None)):
            raise DataError(f"{name} is missing: only {len(own):,} of its set's {count:,} shards are there. {advice}")
    members, empty = Counter(map(_set_of, files)), Counter(_set_of(file) for file in files if not file.size)
    for file, peer in zip(files, typical_peers(files), strict=True):
        if file.size or not peer or file.location.name in _listed_splits(file.location.parent):
            continue
        if _holds(peer, _FULL_AMONG_MOSTLY_EMPTY if 2 * empty[_set_of(file)] > members[_set_of(file)] else _FULL_SHARD):
            raise DataError(f"{file.location} is empty, while {peer.location.name} has {peer.size:,} bytes. {advice}")


def stated_splits(files: Sequence[FileInfo], names: Sequence[str]) -> Splits:
    """By the manifest, for a dataset of ours, whose splits may have any name; else by the files' paths."""
    homes = list({file.location.parent for file in files if _SHARD_NAME.fullmatch(file.location.name)})
    listed = dict(zip(homes, in_parallel(_listed_splits, homes), strict=True))
    ours = [listed.get(file.location.parent, {}).get(file.location.name) for file in files]
    return first_stated([ours, by_path(names)], len(files))


def _listed_splits(folder: Location) -> dict[str, str | None]:
    found = manifest.find_manifest(folder)
    return {shard.file: shard.split for shard in found.shards} if found else {}


def _set_of(file: FileInfo) -> str:
    return re.sub(r"\d+", "0", file.location.name) + file.location.parent.path


def _takes_in(paths: Sequence[str], file: str) -> bool:
    return any(
        fnmatch.fnmatchcase(file, path)
        or fnmatch.fnmatchcase(file, f"{path.rstrip('/')}/*")
        or file.startswith(f"{path.rstrip('/')}/")
        for path in paths
    )


def _holds(file: FileInfo, records: int) -> bool:
    """Whether it has at least so many. A compressed one is judged by its size."""
    with file.location.open() as opened:
        count = len(list(itertools.islice(record_offsets(opened), records)))
    return count == records or (not count and file.size > records * _LARGE_RECORD)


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
