"""Puts a staged dataset in its folder, and never at the cost of a file that augbeam did not write.

A reader finds the old dataset whole, or no manifest, or the new dataset whole. After `begin` come three phases. Each
gives tasks that any workers may do, and that must all be done before the next phase. Every step may be repeated.
"""

import contextlib
import glob
import itertools
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from ..core.errors import AugbeamError
from ..core.manifest import CLAIMS, NAME, WORK, Manifest, Shard, find_manifest
from ..core.outputs import is_index, read_index
from ..core.storage.location import Location, in_parallel
from .publish import OwnFiles, Target, names_in

T = TypeVar("T")
Task = Callable[[], object]

_MOVES_IN_A_TASK, _DELETES_IN_A_TASK = 64, 1000
_NUMBERED = re.compile(r"(.*-)\d{5}-of-\d{5}\.[\w.]+")


class _Journal(NamedTuple):
    """Exists from the moment that a run may replace the old dataset until its own manifest is in place."""

    old: list[str]  # files that are still to be removed
    new: list[str]


def has_begun(target: Target, shards: list[Shard]) -> bool:
    """Whether an earlier try at this same commit got past `begin`."""
    found = find_manifest(target.folder)
    is_same = found is not None and found.fingerprint == target.fingerprint and found.shards == shards
    return bool(_read_journal(target)) or (is_same and not (target.staging / shards[0].file).info())


def begin(target: Target, manifest: Manifest, would_write: Callable[[str], bool]) -> None:
    """Stage the manifest and claim the folder. Raises, with the old dataset untouched, if it may not be replaced."""
    folder, names, ours = target.folder, [entry.file for entry in manifest.listed], OwnFiles(target.folder)
    inner = (name for within in ("images", "labels") for name in names_in(folder, within) if would_write(name))
    for name in itertools.chain(_present(folder, [NAME, *names]), inner):
        ours.require(name)
    target.stage(NAME, [json.dumps(manifest.model_dump(), indent=1).encode(), b"\n"])
    was_claimed = (claim := _claim(target)).info() is not None
    with claim.create(durable=True) as file:
        file.write(json.dumps(sorted(ours.listed.union(names))).encode())
    rivals = [one for one in (folder / CLAIMS).walk() if one.location != claim and one not in target.stale_claims]
    current = found.fingerprint if (found := find_manifest(folder)) else None
    is_ready = len(_present(target.staging, names)) == len(names)
    if rivals or not is_ready or current not in (None, target.replaces, target.fingerprint):
        folder.delete([] if was_claimed else [claim])
        raise _another_job(folder)
    _write_journal(target, _Journal(sorted(ours.listed - {NAME}), names))


def removals(target: Target) -> Iterator[Task]:
    if journal := _read_journal(target):
        target.folder.delete([target.folder / NAME] if _is_staged(target) else [])
        yield from (partial(_remove, target, names) for names in _shared_out(journal.old))


def moves(target: Target) -> Iterator[Task]:
    if journal := _read_journal(target):
        if journal.old:
            _write_journal(target, journal._replace(old=[]))
        left = _after_moving_folders(target, journal.new) if target.folder.is_local else journal.new
        yield from (partial(_move, target, names) for names in _shared_out(left))


def clean_ups(target: Target, other_work: Iterable[Location] = ()) -> Iterator[Task]:
    """The manifest goes in first. In an object store, a job that was launched after this one keeps its work files."""
    folder = target.folder
    if _read_journal(target):
        _move(target, [NAME])
        folder.delete([_journal_file(target), _claim(target), *(claim.location for claim in target.stale_claims)])
    stale = (folder / f"{WORK}/{name}" for name in target.stale_work)
    for work in dict.fromkeys([target.work, *stale, *other_work]):
        if work.is_local:
            yield work.delete_tree
        elif work.parent == folder / WORK or not work.path.startswith(f"{target.work}/"):
            for files in _batched((file.location for file in work.scan()), _DELETES_IN_A_TASK):
                yield partial(work.delete, files)


def finish(target: Target) -> None:
    """Do here whatever is left of a commit that has begun."""
    if _read_journal(target):
        for phase in (removals, moves, clean_ups):
            for task in phase(target):
                task()
        target.tidy()


def published(target: Target) -> Manifest:
    """The manifest, once all phases are done."""
    if not (manifest := find_manifest(target.folder)) or manifest.fingerprint != target.fingerprint:
        raise _another_job(target.folder)
    target.tidy()
    return manifest


def _remove(target: Target, names: Sequence[str]) -> None:
    """An index goes after its files and, in `_move`, comes before them, so that they are always known to be ours."""
    folder, journal = target.folder, _read_journal(target)
    if not journal or not journal.old:  # a late repeat, when the new files may be there
        return
    indexed = [entry.file for name in filter(is_index, names) for entry in read_index(folder / name)]
    homes = {name.rpartition("/")[0] for name in (*indexed, *names)} - {""}
    # Ultralytics would go on using its cache of the old labels wherever the files' sizes add up to the same.
    caches = [f"{home}.cache" for home in homes if home.startswith("labels/")]
    folder.delete([folder / name for name in (*indexed, *caches)])
    folder.delete([folder / name for name in names])
    for home in homes if folder.is_local else ():
        with contextlib.suppress(OSError):
            os.removedirs((folder / home).path)  # only while they are empty


def _move(target: Target, names: Sequence[str]) -> None:
    folder = target.folder
    pairs = [(target.staging / name, folder / name) for name in names]
    try:
        folder.move(pairs)
    except FileNotFoundError:  # an earlier try moved some
        left = list(itertools.compress(pairs, in_parallel(lambda pair: pair[0].info(), pairs)))
        folder.move(left)
        if not all(in_parallel(lambda pair: pair[1].info(), pairs)):
            raise _another_job(folder) from None
    for index in filter(is_index, names):
        _move(target, [entry.file for entry in read_index(folder / index)])


def _after_moving_folders(target: Target, names: Sequence[str]) -> Sequence[str]:
    """On a disk, one rename moves all of a split's images, where their folder is new. Gives the names that are left."""
    folder, indexes = target.folder, list(filter(is_index, names))
    with contextlib.suppress(OSError):  # a folder has other files, or an earlier try moved some
        folder.move([(target.staging / index, folder / index) for index in indexes])
        homes = Counter(entry.file.rpartition("/")[0] for index in indexes for entry in read_index(folder / index))
        if all(sum(1 for _ in os.scandir((target.staging / home).path)) == count for home, count in homes.items()):
            folder.move([(target.staging / home, folder / home) for home in homes])
            return list(itertools.filterfalse(is_index, names))
    return names


def _shared_out(names: Sequence[str]) -> list[list[str]]:
    plain = itertools.filterfalse(is_index, names)
    return [[name] for name in filter(is_index, names)] + list(_batched(plain, _MOVES_IN_A_TASK))


def _batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    items = iter(items)
    return iter(lambda: list(itertools.islice(items, size)), [])


def _present(folder: Location, names: Sequence[str]) -> list[str]:
    """Those that are there. Listing the whole folder would list every work file too."""
    numbered = {match[0]: match[1] for match in map(_NUMBERED.fullmatch, names) if match}
    patterns = (type(folder)(f"{glob.escape((folder / start).path)}*") for start in set(numbered.values()))
    found = {file for pattern in patterns for file in pattern.glob()}
    return [name for name in names if (folder / name in found if name in numbered else (folder / name).info())]


def _is_staged(target: Target) -> bool:
    return (target.staging / NAME).info() is not None


def _claim(target: Target) -> Location:
    return target.folder / f"{CLAIMS}/{target.fingerprint}"


def _journal_file(target: Target) -> Location:
    return target.work / f"{target.run}.journal"


def _read_journal(target: Target) -> _Journal | None:
    with contextlib.suppress(FileNotFoundError):
        return _Journal(*json.loads(_journal_file(target).read()))
    return None


def _write_journal(target: Target, journal: _Journal) -> None:
    _journal_file(target).write(json.dumps(journal).encode())


def _another_job(folder: Location) -> AugbeamError:
    return AugbeamError(f"Another job wrote to {folder} while this one ran. Give each job a folder of its own.")
