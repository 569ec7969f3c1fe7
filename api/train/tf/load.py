"""A job's output as a tf.data.Dataset."""

import operator
import os
from collections.abc import Sequence
from typing import Any, Literal

import tensorflow as tf

from ...core.errors import JobError
from ...core.manifest import Shard
from ...core.settings.layout import BoxFormat
from .boxes import BOX_FORMATS, NOTE, UNITS, BoxNote, Units, as_written, blank, check_choice, without_padding
from .dataset_info import Contents
from .decode import Decoder
from .elements import Elements
from .parse import Tensor

_SHUFFLE_BYTES = 256 << 20
_SHARDS_AT_ONCE = 16


def load(
    path: str | os.PathLike[str],
    split: str | None = None,
    *,
    batch_size: int | None = None,
    drop_remainder: bool = False,
    shuffle: bool = False,
    seed: int | None = None,
    size: tuple[int, int] | None = None,
    fit: Literal["stretch", "pad"] = "stretch",
    channels: Literal[1, 3] | None = None,
    box_format: BoxFormat = "xyxy",
    units: Units = "normalized",
    ragged: bool = False,
    masks: bool = False,
    features: Sequence[str] = (),
) -> Any:
    """A tf.data.Dataset with a dict for each record in the output folder at `path`.

    Each has `image` and, where the data has them, `boxes`, `labels`, `box_mask`, `keypoints` and `label`. Clips have an
    axis of frames first, and a `frame_mask`. `size` is (height, width); `features` adds stored features by name.
    """
    check_choice("box_format", box_format, BOX_FORMATS)
    check_choice("units", units, UNITS)
    check_choice("fit", fit, ("stretch", "pad"))
    if channels not in (None, 1, 3):
        raise JobError(f"channels={channels!r}: give 1 for grey or 3 for RGB, or leave it out.")
    if batch_size is not None and not _is_count(batch_size):
        raise JobError(f"batch_size={batch_size!r}: give a whole number from 1, or leave it out for single records.")
    if size is not None and not (hasattr(size, "__len__") and len(size) == 2 and all(map(_is_count, size))):
        raise JobError(f"size={size!r}: give (height, width) in pixels, as in size=(512, 640).")
    contents = Contents(path)
    shards = contents.shards(split)
    decoder = Decoder(contents, None if size is None else (int(size[0]), int(size[1])), fit, channels)
    if batch_size and batch_size > 1 and None in decoder.shape:
        raise JobError(
            f"The images in {contents.folder} differ in size, so they cannot be batched as they are. "
            "Give size=(height, width), with fit='pad' to keep their proportions."
        )
    elements = Elements(
        contents, decoder, box_format, units, masks, [features] if isinstance(features, str) else features
    )
    dataset = _records(contents, shards, shuffle, seed).map(as_written(elements), tf.data.AUTOTUNE)
    if batch_size:
        dataset = _batched(dataset, batch_size, drop_remainder)
    if ragged and contents.box_set:
        dataset = dataset.map(as_written(lambda element: _ragged(element, elements.per_box)))
    dataset = dataset.prefetch(tf.data.AUTOTUNE)
    layout = contents.layout
    places = (*layout.spatial, *layout.layers, *(name for box_set in layout.box_sets for name in box_set.moved))
    setattr(dataset, NOTE, BoxNote(box_format, units, elements.per_box, places))
    return dataset


def class_names(path: str | os.PathLike[str]) -> dict[int, str]:
    """The name of each id that `load` gives in `labels` or, without boxes, in `label`. Empty if none is known."""
    contents = Contents(path)
    numbered = {id: name for name, id in contents.numbers("boxes" if contents.box_set else "images").items()}
    known = contents.label_map
    if known and all(known.id_of(name) == id for id, name in numbered.items()):
        return dict(known.names)
    return numbered


def _records(contents: Contents, shards: list[Shard], shuffle: bool, seed: int | None) -> Any:
    files = [str(contents.folder / shard.file) for shard in shards]
    count = sum(shard.records for shard in shards)
    compression = "GZIP" if contents.manifest.compression == "gzip" else ""
    if shuffle:
        names = tf.data.Dataset.from_tensor_slices(files).shuffle(len(files), seed)
        records = tf.data.TFRecordDataset(names, compression, num_parallel_reads=min(len(files), _SHARDS_AT_ONCE))
        fitting = _SHUFFLE_BYTES * count // sum(shard.bytes for shard in shards)
        records = records.shuffle(min(count, max(fitting, 2)), seed)
    else:
        records = tf.data.TFRecordDataset(files, compression)
    return records.apply(tf.data.experimental.assert_cardinality(count))


def _batched(dataset: Any, batch_size: int, drop_remainder: bool) -> Any:
    specs = dataset.element_spec
    if all(spec.shape.is_fully_defined() for spec in specs.values()):
        return dataset.batch(batch_size, drop_remainder)
    fills = {name: blank(spec.dtype) for name, spec in specs.items()}
    return dataset.padded_batch(batch_size, padding_values=fills, drop_remainder=drop_remainder)


def _ragged(element: dict[str, Tensor], per_box: tuple[str, ...]) -> dict[str, Tensor]:
    is_real = element.pop("box_mask")
    return {name: without_padding(value, is_real) if name in per_box else value for name, value in element.items()}


def _is_count(value: Any) -> bool:
    return hasattr(value, "__index__") and not isinstance(value, bool) and operator.index(value) > 0
