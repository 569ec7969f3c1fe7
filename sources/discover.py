"""From a job's paths to the source that reads them."""

import importlib
import itertools
import pkgutil
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..core.errors import DataError, JobError
from ..core.label_map import read_label_map
from ..core.settings.input import InputSettings
from ..core.storage.location import FileInfo, in_parallel
from .base import FileSource, Source, name_from
from .folder.match_images import is_image_name, split_word
from .patterns import Locate, in_order, search_path

_SHARD_NAME = re.compile(r"(.*)-\d+-of-(\d{1,9})")


class _Match(NamedTuple):
    """What one path stands for."""

    root: str
    found: list[FileInfo]
    kind: type[FileSource]
    files: list[FileInfo]


def find_source(settings: InputSettings, locate: Locate) -> FileSource:
    matches = [_match(path, settings, locate) for path in settings.path]
    levels = zip(*(match.root.split("/") for match in matches), strict=False)
    root = "/".join(names[0] for names in itertools.takewhile(lambda names: len(set(names)) == 1, levels))
    root = "" if root.endswith(":/") else root  # different buckets
    kind = max((match.kind for match in matches), key=lambda kind: kind.priority)
    for path, match in zip(settings.path, matches, strict=True):
        if match.kind is not kind:
            raise JobError(
                f"input.path: {path} holds {match.kind.kind}, and the other paths hold {kind.kind}. Run a job for each."
            )
    label_map, label_files = None, []
    if settings.label_map:
        if not (info := locate(settings.label_map).info()):
            raise JobError(f"input.label_map: there is no file {settings.label_map}.")
        label_map, label_files = read_label_map(info.location), [info]
    source = kind.open(root, in_order(file for match in matches for file in match.files), label_map, settings, locate)
    source.label_files[:0] = label_files
    source.notes = _notes({file for match in matches for file in match.found}, source) | source.notes
    return source


def check_unchanged(files: Sequence[FileInfo]) -> None:
    for before, now in zip(files, in_parallel(lambda file: file.location.info(), files), strict=True):
        if now != before:
            raise DataError(f"{before.location} changed while the job ran. Run it again once nothing is writing there.")


def _kinds() -> list[type[FileSource]]:
    for module in pkgutil.walk_packages(importlib.import_module(__package__).__path__, f"{__package__}."):
        importlib.import_module(module.name)
    return sorted(FileSource.__subclasses__(), key=lambda kind: -kind.priority)


def _match(path: str, settings: InputSettings, locate: Locate) -> _Match:
    root, found = search_path(path, locate)
    for kind in _kinds():
        if files := kind.select(found, locate(root or "/"), settings):
            return _Match(root, found, kind, files)
    wanted = "images" if settings.annotations is not None else "TFRecord files (plain, gzip or zlib) or images"
    names = ", ".join(file.location.name for file in found[:5]) + (" and more" if found[5:] else "")
    raise JobError(f"input.path: {path} has no {wanted}, only {names}.")


def _notes(found: set[FileInfo], source: Source) -> dict[str, list[str]]:
    """What the user may not have meant."""
    root = source.root
    names = [name_from(root, file.location) for file in source.files]
    others = in_order(found.difference(source.files, source.label_files))
    by_split = defaultdict(list)
    for name in names:
        by_split[split_word(name.rpartition("/")[0] if is_image_name(name) else name)].append(name)
    held_out = [name for split, own in by_split.items() if split not in (None, "train", "trainval") for name in own]
    shards = Counter((shard[1], shard[2]) for name in names if (shard := _SHARD_NAME.search(name)))
    notes = {
        "files that are not read": [name_from(root, file.location) for file in others],
        "files named as validation or test data, and merged with the rest": held_out if len(by_split) > 1 else [],
        "sets with shards missing": [f"{stem} ({n} of {int(of)})" for (stem, of), n in shards.items() if n < int(of)],
    }
    return {phrase: own for phrase, own in notes.items() if own}
