"""Boxes as tensors: their padding and their ragged form."""

from typing import Any, NamedTuple

import tensorflow as tf

from .parse import Tensor

NOTE = "_augbeam_boxes"  # the attribute of a dataset that holds its BoxNote; any transformation loses it


class BoxNote(NamedTuple):
    """What `load` knows of its dataset, and `augment_dataset` need not be told."""

    box_format: str
    units: str
    per_box: tuple[str, ...]
    stored_places: tuple[str, ...]  # features that point into the image, and that `load` passes on as stored


def blank(dtype: Any) -> Tensor:
    """What padding holds. For signed integers that is -1, since 0 may be a class."""
    return tf.constant(-1, dtype) if dtype.is_integer and not dtype.is_unsigned else tf.zeros([], dtype)


def without_padding(padded: Tensor, is_real: Tensor) -> Tensor:
    """Ragged in the last axis of `is_real`, or simply shorter if that is its only axis."""
    values = tf.boolean_mask(padded, is_real)
    if is_real.shape.rank == 1:
        return values
    counts = tf.math.count_nonzero(is_real, axis=-1)
    ragged = tf.RaggedTensor.from_row_lengths(values, tf.reshape(counts, [-1]), validate=False)
    if is_real.shape.rank == 3:
        frames = is_real.shape[1] or tf.shape(counts, tf.int64)[1]
        return tf.RaggedTensor.from_uniform_row_length(ragged, frames, validate=False)
    return ragged


def ragged_like(padded: Tensor, is_real: Tensor, spec: Any) -> Tensor:
    """Without its padding, and ragged in as many axes as `spec` is."""
    ragged = without_padding(padded, is_real)
    further = spec.ragged_rank - (is_real.shape.rank - 1)
    if further > 0:  # tf.ragged.constant, for one, makes the axis of the four coordinates ragged too
        inner = tf.RaggedTensor.from_tensor(getattr(ragged, "flat_values", ragged), ragged_rank=further)
        ragged = inner if is_real.shape.rank == 1 else ragged.with_flat_values(inner)
    return ragged.with_row_splits_dtype(spec.row_splits_dtype) if isinstance(ragged, tf.RaggedTensor) else ragged


def as_written(function: Any) -> Any:
    """AutoGraph has nothing to convert in these functions, and would take seconds to find that out."""
    return tf.autograph.experimental.do_not_convert(lambda *element: function(*element))
