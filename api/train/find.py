"""From a path to the dataset there: a job's output, or TFRecords from elsewhere."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ..core import manifest as manifests
from ..core.errors import DataError, JobError, suggestion
from ..core.label_map import LabelMap, read_label_map
from ..core.manifest import LABEL_MAP, Manifest
from ..core.outputs import refuse_half_published
from ..core.settings.input import InputSettings
from ..core.storage.local import LocalFile
from ..core.storage.location import FileInfo, Location, in_parallel
from ..records.parser import Parser
from .info import DatasetInfo
from .record_file import RecordFile

Path = str | os.PathLike[str]
Paths = Path | Sequence[Path]
LayoutArgument = Mapping[str, Any] | str | None
LabelMapArgument = Path | Sequence[str] | None
_ALL: Any = object()  # in place of a split, where no record is to be given


def class_names(path: Paths, *, layout: LayoutArgument = None, label_map: LabelMapArgument = None) -> dict[int, str]:
    """The name of each id in `labels` or, without boxes, in `label`. Empty if none is known."""
    return find_dataset(path, _ALL, layout, label_map).class_names()


def find_dataset(path: Paths, split: str | None, layout: LayoutArgument, label_map: LabelMapArgument) -> DatasetInfo:
    paths = paths_in(path)
    folder = _locate(paths[0])
    if not paths[1:] and ((folder / manifests.NAME).info() or manifests.written_in(folder)):
        if layout is None and label_map is None:
            return _output(folder, split)
        if manifests.find_manifest(folder):
            raise JobError(
                f"{folder} is an output, whose manifest says how to read it. Leave out layout and label_map."
            )
    from .scan import scan

    parser = Parser(_layout(layout))
    return scan(", ".join(paths), _record_files(paths, split), parser, _label_map(label_map))


def paths_in(path: Paths) -> list[str]:
    paths: list[Any] = list(path) if isinstance(path, list | tuple) else [path]
    if not paths or not all(isinstance(one, str | os.PathLike) for one in paths):
        raise JobError(f"path={path!r}: give a folder, a file or a glob, or a list of them.")
    return [os.fspath(one) for one in paths]


def _locate(path: str) -> Location:
    if "://" not in path:
        return LocalFile(os.path.abspath(os.path.expanduser(path)))
    from .tf.files import locate  # addresses are read with the credentials that tf.data will use

    return locate(path)


def _output(folder: Location, split: str | None) -> DatasetInfo:
    manifest = manifests.read_manifest(folder)
    _check_format(folder, manifest)
    if split is not _ALL:
        _check_split(str(folder), split, list(manifest.ledger.splits))
    shards = [shard for shard in manifest.shards if shard.split == split]
    compression = "GZIP" if manifest.compression == "gzip" else ""
    files = [RecordFile(folder / shard.file, shard.bytes, shard.records, compression) for shard in shards]
    for file, info in zip(files, in_parallel(lambda file: file.location.info(), files), strict=True):
        if info is None or info.size != file.size:
            fault = f"has {info.size:,} bytes, not the manifest's {file.size:,}" if info else "is missing"
            raise DataError(f"{file.location} {fault}. Copy the folder again, or run the job again.")
    has_map = any(entry.file == LABEL_MAP for entry in manifest.files)
    return DatasetInfo(
        str(folder),
        files,
        Parser.of_dataset(manifest),
        manifest.layout,
        manifest.images,
        manifest.features,
        read_label_map(folder / LABEL_MAP) if has_map else None,
        tuple(manifest.ledger.classes),
    )


def _check_format(folder: Location, manifest: Manifest) -> None:
    readers = {
        "yolo": f"Ultralytics reads it: give it {folder / 'data.yaml'}",
        "coco": f"pycocotools and torchvision's CocoDetection read it: give them a file in {folder / 'annotations'}",
    }
    if (format := manifest.output_format) in readers:
        raise JobError(
            f"{folder} is a {format.upper()} output, not TFRecords. {readers[format]}. "
            "Or run a job from it with `output.format: tfrecord`."
        )


def _check_split(path: str, split: str | None, splits: list[str]) -> None:
    splits = sorted(splits, key=lambda name: (name != "train", name))
    if split is None and splits:
        raise JobError(f"{path} has the splits {splits}. Name one, as in split={splits[0]!r}.")
    if split is not None and not splits:
        raise JobError(f"{path} has no splits. Leave `split` out, or run a job with `split` to make some.")
    if split is not None and split not in splits:
        raise JobError(f"{path} has no split {split!r}, only {splits}.{suggestion(str(split), splits)}")


def _record_files(paths: list[str], split: str | None) -> list[FileInfo]:
    """Those of one split, where the files' names tell of several."""
    from ..sources.base import name_from
    from ..sources.patterns import in_order, search_path
    from ..sources.record_files import check_numbered_sets, record_files, stated_splits
    from ..sources.stated_splits import split_named

    named: dict[FileInfo, str] = {}
    for path in paths:
        try:
            root, found = search_path(path, _locate)
        except JobError as error:
            raise DataError(f"{path} is not an output folder, and {str(error).removeprefix('input.path: ')}") from None
        if not (files := record_files(found, _locate(root or "/"))):
            raise DataError(
                f"{path} is not an output folder, and holds no TFRecords. Run a job to make them from images or video."
            )
        named |= {file: name_from(root, file.location) for file in files}
    files = in_order(named)
    refuse_half_published(files)
    check_numbered_sets(files, [_locate(path).path for path in paths])
    splits = stated_splits(files, [named[file] for file in files])
    names = list(set(filter(None, splits)))
    if split is _ALL or (split is None and len(set(splits)) == 1):
        return files
    wanted = split if split is None or split in names else split_named(split) or split
    _check_split(", ".join(paths), wanted, names)
    return [file for file, own in zip(files, splits, strict=True) if own == wanted]


def _layout(layout: LayoutArgument) -> Any:
    try:
        return InputSettings.checked({"path": ".", "layout": layout}, "input").layout
    except JobError as error:
        raise JobError(str(error).replace("input.layout", "layout")) from None


def _label_map(given: LabelMapArgument) -> LabelMap | None:
    if given is None or isinstance(given, str | os.PathLike):
        return None if given is None else read_label_map(_locate(os.fspath(given)))
    if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
        return LabelMap.numbering(given)
    raise JobError("label_map: give a list of the classes' names, which count from 1, or the path of a label map.")
