"""TFRecords as a tf.data.Dataset."""

from collections.abc import Sequence
from typing import Any, Literal

import tensorflow as tf

from ...core.errors import DataError
from ...core.settings.layout import BoxFormat
from ..element_spec import ElementSpec
from ..find import LabelMapArgument, LayoutArgument, Paths, find_dataset
from ..info import DatasetInfo
from ..options import Fit, Options, Units
from .boxes import NOTE, BoxNote, as_written, blank, without_padding
from .elements import TensorElements
from .parse import Tensor

_SHUFFLE_BYTES = 256 << 20
_SHARDS_AT_ONCE = 16


def load(
    path: Paths,
    split: str | None = None,
    *,
    batch_size: int | None = None,
    drop_remainder: bool = False,
    shuffle: bool = False,
    seed: int | None = None,
    size: tuple[int, int] | None = None,
    fit: Fit = "stretch",
    channels: Literal[1, 3] | None = None,
    box_format: BoxFormat = "xyxy",
    units: Units = "normalized",
    ragged: bool = False,
    masks: bool = False,
    features: Sequence[str] = (),
    layout: LayoutArgument = None,
    label_map: LabelMapArgument = None,
) -> Any:
    """A tf.data.Dataset with a dict for each record at `path`: an output folder, or any TFRecord files.

    Each has `image` and, where the data has them, `boxes`, `labels`, `box_mask`, `is_crowd`, `track_ids`, `keypoints`
    and `label`. Clips have an axis of frames first, and a `frame_mask`. `size` is (height, width); `features` adds
    stored features by name. `layout` and `label_map` are as in a job, for records that augbeam did not write.
    """
    options = Options(batch_size, size, fit, channels, box_format, units, masks, features)
    spec = ElementSpec(info := find_dataset(path, split, layout, label_map), options)
    records = _records(info, shuffle, seed)
    dataset = records.map(as_written(TensorElements(spec)), tf.data.AUTOTUNE)
    if info.needs_parser:
        dataset = records.map(as_written(_by_parser(spec, dataset.element_spec)), tf.data.AUTOTUNE)
    if batch_size:
        dataset = _batched(dataset, batch_size, drop_remainder)
    if ragged and info.box_set:
        dataset = dataset.map(as_written(lambda element: _ragged(element, spec.per_box)))
    dataset = dataset.prefetch(tf.data.AUTOTUNE)
    setattr(dataset, NOTE, BoxNote(box_format, units, spec.per_box, info.positions))
    return dataset


def _records(info: DatasetInfo, shuffle: bool, seed: int | None) -> Any:
    files = [file for file in info.files if file.records]
    paths, count = [str(file.location) for file in files], sum(file.records for file in files)
    compression, *others = {file.compression for file in files}
    if others:
        raise DataError(f"The files in {info.path} are not all compressed alike. Load each kind on its own.")
    if shuffle:
        names = tf.data.Dataset.from_tensor_slices(paths).shuffle(len(paths), seed)
        records = tf.data.TFRecordDataset(names, compression, num_parallel_reads=min(len(paths), _SHARDS_AT_ONCE))
        fitting = _SHUFFLE_BYTES * count // sum(file.size for file in files)
        records = records.shuffle(min(count, max(fitting, 2)), seed)
    else:
        records = tf.data.TFRecordDataset(paths, compression)
    return records.apply(tf.data.experimental.assert_cardinality(count))


def _by_parser(spec: ElementSpec, tensors: dict[str, Any]) -> Any:
    """A function that gives these tensors as `Dataset` makes them, in Python."""
    from ..arrays.elements import ArrayElements

    elements, dtypes = ArrayElements(spec), [tensor.dtype for tensor in tensors.values()]

    def arrays(serialized: bytes) -> list[Any]:
        element = elements.element(elements.parse(serialized))
        return [element[name] for name in tensors]

    def parse(serialized: Tensor) -> dict[str, Tensor]:
        values = tf.nest.flatten(tf.numpy_function(arrays, [serialized], dtypes, False))
        return {name: tf.ensure_shape(value, tensors[name].shape) for name, value in zip(tensors, values, strict=True)}

    return parse


def _batched(dataset: Any, batch_size: int, drop_remainder: bool) -> Any:
    specs = dataset.element_spec
    if all(spec.shape.is_fully_defined() for spec in specs.values()):
        return dataset.batch(batch_size, drop_remainder)
    fills = {name: blank(spec.dtype) for name, spec in specs.items()}
    return dataset.padded_batch(batch_size, padding_values=fills, drop_remainder=drop_remainder)


def _ragged(element: dict[str, Tensor], per_box: tuple[str, ...]) -> dict[str, Tensor]:
    is_real = element.pop("box_mask")
    return {name: without_padding(value, is_real) if name in per_box else value for name, value in element.items()}
