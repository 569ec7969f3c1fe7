"""The graph around a recipe: it pads what is ragged, and gives each result its form and shape back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from ...augment.recipe import Recipe
from ...core.errors import DataError, JobError
from ...records.layout.box_set import BoxSet
from ..augment_arrays import IS_REAL, Array, ArrayAugmenter, ValueRange, size_fault
from .boxes import ragged_like, without_padding
from .output_shape import Shape, output_shape
from .parse import Tensor
from .roles import Key, Leaf, Role, Roles

_OF_EACH_BOX: tuple[Role, ...] = ("boxes", "per_box", "masks", "keypoints")


class ElementAugmenter:
    """The function that is mapped over pairs of a seed and an element."""

    def __init__(
        self,
        recipe: Recipe,
        roles: Roles,
        box_set: BoxSet | None,
        padding: float | Mapping[Key, Any] | None,
        value_range: ValueRange,
        keypoint_format: str | None,
    ) -> None:
        self._roles, self._moves = roles, recipe.moves_pixels
        boxes, lead = roles.boxes, roles.lead
        self._is_one_box = bool(boxes and len(boxes.shape) == lead + 1)
        self._rows = roles.having(*_OF_EACH_BOX) if self._moves else roles.having("boxes", "per_box")
        self._layers = roles.having("layers") if self._moves else []
        # Without a mask to clear, a dropped box's row is taken out where the shape allows that.
        self._shortens = bool(boxes and not lead and boxes.shape[0] is None and not roles.one("box_mask"))
        _check_types(roles, value_range)
        if boxes or self._layers:
            recipe.check_labelled()
        if self._moves:
            roles.check_rest()
            self._check_padding(padding)
        points = roles.one("keypoints") if self._moves else None
        if points:
            _check_keypoints(points, lead, keypoint_format, recipe)
        lists = [leaf for leaf in roles.having("per_box") if len(leaf.shape) == lead + 1]
        self._augment_arrays = ArrayAugmenter(
            recipe,
            roles.axes,
            roles.image.path,
            value_range,
            box_set,
            fills={leaf.path: _fill(leaf, padding, roles.of[leaf.path]) for leaf in self._rows},
            layers=tuple(leaf.path for leaf in self._layers),
            masks=next((leaf.path for leaf in roles.having("masks") if self._moves), None),
            keypoints=points.path if points else None,
            keypoint_step=-1 if keypoint_format == "yx" else 1,
            labels=next((leaf.path for leaf in lists if "label" in leaf.name and leaf.spec.dtype.is_integer), None),
            area=_area(lists),
        )
        self._size = output_shape(recipe, roles, value_range)

    def __call__(self, seed: Tensor, element: Any) -> Any:
        roles, lead = self._roles, self._roles.lead
        given = dict(zip(roles.leaves, tf.nest.flatten(element), strict=True))
        tensors = {leaf.path: given[leaf.path] for leaf in (roles.image, *self._layers)}
        if roles.boxes:
            tensors |= {leaf.path: self._as_rows(given[leaf.path]) for leaf in self._rows}
            tensors[IS_REAL] = self._is_real(given, tensors[roles.boxes.path])
        paths = list(tensors) if self._moves else [roles.image.path]

        def augment(seed: Array, *arrays: Array) -> list[Array]:
            new = self._augment_arrays(int(seed), dict(zip(tensors, arrays, strict=True)))
            shape = new[roles.image.path].shape[lead:]
            if any(side not in (None, found) for side, found in zip(self._size, shape, strict=False)):
                raise DataError(size_fault([self._size, shape]))
            return [new[path] for path in paths]

        outputs = tf.numpy_function(augment, [seed, *tensors.values()], [tensors[path].dtype for path in paths], False)
        new = dict(zip(paths, tf.nest.flatten(outputs), strict=True))
        for path, tensor in new.items():
            tensor.set_shape(self._shape_of(path, tensors[path]))
        if (is_real := new.pop(IS_REAL, None)) is not None:
            new |= {leaf.path: self._as_given(new[leaf.path], is_real, leaf) for leaf in self._rows}
            for leaf in roles.having("box_mask"):
                new[leaf.path] = tf.ensure_shape(tf.cast(is_real, leaf.spec.dtype), leaf.spec.shape)
            for leaf in roles.having("count"):
                counts = tf.math.count_nonzero(is_real, axis=-1, dtype=leaf.spec.dtype)
                new[leaf.path] = tf.reshape(counts, tf.shape(given[leaf.path]))
        return tf.nest.pack_sequence_as(element, list((given | new).values()))

    def _as_rows(self, tensor: Tensor) -> Tensor:
        if isinstance(tensor, tf.RaggedTensor):
            return tensor.to_tensor()
        return tf.expand_dims(tensor, self._roles.lead) if self._is_one_box else tensor

    def _is_real(self, given: dict[str, Tensor], rows: Tensor) -> Tensor:
        roles = self._roles
        if mask := roles.one("box_mask"):
            return tf.cast(given[mask.path], tf.bool)
        # Rows of zeros, as ragged ones are padded with, are left out later.
        is_real = tf.ones(tf.shape(rows)[:-1], tf.bool)
        for count in roles.having("count"):
            counts = tf.reshape(tf.cast(given[count.path], tf.int32), tf.shape(rows)[:-2])
            is_real = tf.sequence_mask(counts, tf.shape(rows)[-2])
        return tf.ensure_shape(is_real, rows.shape[:-1])

    def _as_given(self, rows: Tensor, is_real: Tensor, leaf: Leaf) -> Tensor:
        if self._is_one_box:
            return tf.squeeze(rows, self._roles.lead)
        if not isinstance(leaf.spec, tf.RaggedTensorSpec):
            return without_padding(rows, is_real) if self._shortens else rows
        return ragged_like(rows, is_real, leaf.spec)

    def _shape_of(self, path: str, before: Tensor) -> Shape:
        role, lead = self._roles.of.get(path), self._roles.lead
        shape = tuple(before.shape) if before.shape.rank is not None else (None,) * len(self._roles.axes)
        if role == "image":
            return (*shape[:lead], *self._size)[: len(shape)]
        if role == "layers":
            return (*shape[:lead], *self._size[:2], *shape[lead + 2 :])
        return (*shape[: lead + 1], *self._size[:2]) if role == "masks" else shape

    def _check_padding(self, padding: object) -> None:
        roles, boxes = self._roles, self._roles.boxes
        if not boxes or padding is not None or self._shortens or roles.having("box_mask", "count"):
            return
        if not isinstance(boxes.spec, tf.RaggedTensorSpec):
            raise JobError(
                f"The recipe may drop a box, and then its row in {boxes} must become padding. Say what your padding "
                "holds: padding=0, as from padded_batch, padding=-1, or a dict with a value for each tensor."
            )


def _check_types(roles: Roles, value_range: ValueRange) -> None:
    image = roles.image
    if not isinstance(image.spec, tf.TensorSpec):
        raise JobError(
            f"The images are a {type(image.spec).__name__}. Augment them one by one, before they are batched."
        )
    if image.spec.dtype == tf.string:
        raise JobError("The images are still encoded. Decode them first, as with tf.io.decode_jpeg.")
    if value_range is None and image.spec.dtype not in (tf.uint8, tf.uint16):
        raise JobError(
            f"The images are {image.spec.dtype.name}, and recipes count in levels from 0 to 255. Say which values are "
            "black and white: value_range=(0, 1), (0, 255) or (-1, 1). 'any' hands them to imgaug unscaled."
        )
    if value_range not in (None, "any") and not (np.shape(value_range) == (2,) and np.diff(value_range)[0] > 0):
        raise JobError(f"value_range={value_range!r}: give the values of black and white, as in (0, 1), or 'any'.")
    for leaf in roles.having(*_OF_EACH_BOX, "layers", "box_mask"):
        if isinstance(leaf.spec, tf.SparseTensorSpec):
            raise JobError(f"{leaf} is sparse. Make it dense or ragged first, as with tf.sparse.to_dense.")


def _check_keypoints(points: Leaf, lead: int, keypoint_format: str | None, recipe: Recipe) -> None:
    if len(points.shape) != lead + 3 or points.shape[-1] not in (2, 3) or not points.spec.dtype.is_floating:
        raise JobError(
            f"{points} is not floats of boxes x keypoints x 2, or x 3 with a visibility. Reshape or cast it."
        )
    if keypoint_format not in ("xy", "yx"):
        raise JobError(f"Say which comes first in {points}: keypoint_format='xy', as augbeam.load gives them, or 'yx'.")
    recipe.check_keypoints((), points.shape[-2] or 1 << 16)


def _area(lists: list[Leaf]) -> str | None:
    paths = [leaf.path for leaf in lists if leaf.name == "area"]
    if paths[1:]:
        raise JobError(f"{paths} could each be the boxes' area, and only one is rescaled. Rename or remove the others.")
    return paths[0] if paths else None


def _fill(leaf: Leaf, padding: float | Mapping[Key, Any] | None, role: Role) -> Any:
    dtype = leaf.spec.dtype
    if isinstance(padding, Mapping):
        values = {str(key): value for key, value in padding.items()}
        if leaf.path not in values:
            raise JobError(f"padding has no value for {leaf}. Add one under the key {leaf.key}.")
        return values[leaf.path]
    if dtype == tf.string:
        return b""
    if role == "masks" or dtype == tf.bool or dtype.is_unsigned:
        return 0
    return padding if padding is not None else -1 if dtype.is_integer and role != "boxes" else 0
