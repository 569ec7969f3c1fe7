"""Recipes inside a tf.data pipeline."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import tensorflow as tf

from ...core.errors import JobError
from ...core.hashing import hash64
from ...core.settings.layout import BoxFormat
from ...records.layout.box_set import BoxSet
from ..augment_arrays import ValueRange
from ..options import BOX_FORMATS, UNITS, Units, check_choice
from ..recipes import recipe_of
from .augment_map import ElementAugmenter
from .boxes import NOTE, BoxNote, as_written
from .roles import AXES, Key, Keys, Role, Roles

_AUGMENTED = "_augbeam_augmented"  # the attribute that marks a dataset which augment_dataset made


def augment_dataset(
    dataset: Any,
    recipe: Any,
    *,
    seed: int | None = None,
    box_format: BoxFormat | None = None,
    units: Units | None = None,
    padding: float | Mapping[Key, Any] | None = None,
    value_range: ValueRange = None,
    axes: str | None = None,
    image: Key | None = None,
    boxes: Key | None = None,
    box_mask: Key | None = None,
    masks: Key | None = None,
    keypoints: Key | None = None,
    per_box: Keys = (),
    layers: Keys = (),
    keep: Keys = (),
    keypoint_format: Literal["xy", "yx"] | None = None,
    keypoint_pairs: Sequence[tuple[int, int]] | None = None,
    min_visibility: float = 0.0,
    rotated_boxes: Literal["corners", "ellipse"] = "corners",
) -> Any:
    """The tf.data.Dataset with a recipe applied to each image, and every label following its pixels.

    `recipe` is an imgaug augmenter, a list of steps as in a job file, or "file.py:name". Each image or clip gets a new
    draw in each epoch; `seed` makes the series repeatable. `image` to `keep` name tensors by key or position, where
    their names and shapes do not tell what they are.
    """
    if not isinstance(dataset, tf.data.Dataset):
        raise JobError(
            f"augment_dataset takes a tf.data.Dataset first and the recipe second, not a {type(dataset).__name__}."
        )
    made = recipe_of(recipe, min_visibility, rotated_boxes, keypoint_pairs)
    note: BoxNote | None = getattr(dataset, NOTE, None)
    said: dict[Role, Keys | None] = {"image": image, "boxes": boxes, "box_mask": box_mask, "masks": masks}
    said |= {"keypoints": keypoints, "per_box": per_box, "layers": layers, "keep": keep}
    if axes is not None:
        check_choice("axes", axes, AXES)
    roles = Roles(dataset.element_spec, said, axes, expects_boxes=box_format is not None)
    if note:
        if (box_format or note.box_format, units or note.units) != note[:2]:
            raise JobError(
                f"This dataset was loaded with {note.box_format} boxes, {note.units}. Leave out box_format and units."
            )
        roles.settle(note)
    formats = note[:2] if note else (box_format, units or "normalized")
    augment = ElementAugmenter(
        made, roles, _box_set(roles, *formats), padding, value_range, "xy" if note else keypoint_format
    )
    if seed is not None and (earlier := _earlier_calls(dataset)):  # or chained calls would share their numbers
        seed = hash64(f"{seed} {earlier}") >> 33
    seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    augmented = tf.data.Dataset.zip(seeds, dataset).map(as_written(augment), tf.data.AUTOTUNE)
    setattr(augmented, NOTE, note)
    setattr(augmented, _AUGMENTED, True)
    return augmented


def _earlier_calls(dataset: Any) -> int:
    """How many calls of augment_dataset lie upstream. tf.data has no public way to a dataset's inputs."""
    upstream, pending = {}, [dataset]
    while pending:
        if id(one := pending.pop()) not in upstream:
            upstream[id(one)] = one
            pending += one._inputs()
    return sum(hasattr(one, _AUGMENTED) for one in upstream.values())


def _box_set(roles: Roles, box_format: str | None, units: str) -> BoxSet | None:
    if not roles.boxes:
        if stray := roles.having("per_box", "masks", "keypoints", "box_mask"):
            raise JobError(f"{stray[0]} is said to go with boxes, and there are none. Name them with boxes=.")
        return None
    if box_format is None:
        hint = " TensorFlow Datasets and the Object Detection API use 'yxyx'; augbeam.load's default is 'xyxy'."
        raise JobError(
            f"The order of the coordinates in {roles.boxes} cannot be told from the data. Give box_format=, one of "
            f"{', '.join(BOX_FORMATS)}, and units='pixels' unless they are fractions of the image.{hint}"
        )
    check_choice("box_format", box_format, BOX_FORMATS)
    check_choice("units", units, UNITS)
    if roles.boxes.spec.dtype.is_integer and units != "pixels":
        raise JobError(
            f"{roles.boxes} holds whole numbers, which cannot be fractions of the image. Give units='pixels'."
        )
    return BoxSet((roles.boxes.path,), format=box_format, in_pixels=units == "pixels")
