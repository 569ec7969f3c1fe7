"""From a job's paths to the source that reads them."""

import importlib
import itertools
import pkgutil
from collections.abc import Sequence
from typing import NamedTuple

from ..core.errors import DataError, JobError
from ..core.label_map import read_label_map
from ..core.outputs import refuse_half_published, without_earlier_images
from ..core.settings.input import InputSettings
from ..core.storage.location import FileInfo, in_parallel
from .base import FileSource, name_from
from .patterns import Locate, in_order, search_path
from .stops import NeedsSetting

_DONE_MARKER = "_SUCCESS"  # Spark and Hadoop leave one beside their output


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
    refuse_half_published(files := in_order(file for match in matches for file in match.files))
    source = kind.open(root, files, label_map, settings, locate)
    source.label_files[:0] = label_files
    found = {file for match in matches for file in match.found if file.location.name != _DONE_MARKER}
    if unread := in_order(found.difference(source.files, source.label_files)):
        source.notes = {"files that are not read": [name_from(root, file.location) for file in unread]} | source.notes
    return source


def find_with_guesses(settings: InputSettings, locate: Locate) -> tuple[FileSource, InputSettings, dict[str, str]]:
    """For drafting a job: where a job would stop for want of a setting, go on with its likeliest value.

    Also gives the settings with those values, and for each the message that the job would have stopped with.
    """
    reasons: dict[str, str] = {}
    while True:
        try:
            source = find_source(settings, locate)
            if source.undecided:
                raise source.undecided
            return source, settings, reasons
        except NeedsSetting as stop:
            if stop.settings.keys() <= reasons.keys():
                raise
            settings = settings.model_copy(update=stop.settings)
            reasons |= dict.fromkeys(stop.settings, str(stop))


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
    found = without_earlier_images(found, root)
    for kind in _kinds():
        if files := kind.select(found, locate(root or "/"), settings):
            return _Match(root, found, kind, files)
    wanted = "images or videos" if settings.annotations is not None else "TFRecord files, images or videos"
    names = ", ".join(file.location.name for file in found[:5]) + (" and more" if found[5:] else "")
    raise JobError(f"input.path: {path} has no {wanted}, only {names}.")
