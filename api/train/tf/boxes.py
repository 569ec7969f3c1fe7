"""Boxes as tensors: their formats, their padding and their ragged form."""

from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from ...core.errors import JobError, suggestion
from ...core.settings.layout import BoxFormat
from ...records.layout.box_set import BoxSet
from .parse import Tensor

Units = Literal["normalized", "pixels"]
BOX_FORMATS, UNITS = get_args(BoxFormat), get_args(Units)
NOTE = "_augbeam_boxes"  # the attribute of a dataset that holds its BoxNote; any transformation loses it


class BoxNote(NamedTuple):
    """What `load` knows of its dataset, and `augment_dataset` need not be told."""

    box_format: str
    units: str
    per_box: tuple[str, ...]
    stored_places: tuple[str, ...]  # features that point into the image, and that `load` passes on as stored


def check_choice(argument: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise JobError(f"{argument}={value!r} is not one of {', '.join(choices)}.{suggestion(str(value), choices)}")


def to_corners(box_format: str) -> NDArray[np.float64]:
    """Every format is linear in the corners, so rows of boxes times this matrix are xyxy."""
    return BoxSet(("rows",), format=box_format).read({"rows": np.eye(4).ravel()}, 1, 1)


def from_corners(box_format: str) -> NDArray[np.float64]:
    return np.linalg.inv(to_corners(box_format)).astype(np.float64)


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
