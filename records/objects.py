"""One set of boxes and its lists, from a frame's features to the model's Objects and back."""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.images.masks import Mask, mask_bytes, mask_pixels
from ..core.model import TRACK, Boxes, Objects
from ..core.values import Features, Values, floats, ints, joined, kind, texts
from .layout.box_set import BoxSet

_STORED = "stored/"  # begins a column of coordinates as they were, so that an unmoved box keeps its exact numbers
_ROLES = {TRACK: "track/label"}


def take_objects(features: Features, box_set: BoxSet, boxes: Boxes, height: int, width: int) -> Objects:
    """Takes the set's lists out of `features`."""
    count = len(boxes)
    names = box_set.keypoints_of_one(features, count)[0]
    lists = {name: features.pop(name) for name in (*box_set.coordinates, *box_set.lists) if name in features}
    lists = {name: values for name, values in lists.items() if len(values)}
    columns = {}
    for name in box_set.coordinates if count else ():
        stored = np.asarray(lists.pop(name))
        if box_set.in_pixels or box_set.format != "xyxy" or len(stored) > count or stored.dtype.kind != "f":
            columns[_STORED + name] = stored.reshape(count, -1)
    if ids := tuple(box_set.ids(lists)):
        del lists[box_set.label or ""]
    text = _text_feature(box_set, lists)
    classes = tuple(texts(lists.pop(text))) if text and text in lists else ()
    masks: list[Mask] | None = None
    if (given := lists.pop(box_set.masks or "", None)) is not None:
        masks = [*given] if isinstance(given, list) else list(floats(given).reshape(count, height, width))
    points = None
    if box_set.keypoints and box_set.keypoints[0] in lists:
        points = np.stack([lists.pop(name) for name in box_set.keypoints], -1).astype(np.float64).reshape(count, -1, 2)
    for name, values in lists.items():
        lengths = ints(lists[box_set.ragged[name]]) if name in box_set.ragged else None
        columns[box_set.column_names[name]] = _column(values, count, lengths)
    return Objects(boxes, masks, points, names, classes, ids, columns)


def put_objects(features: Features, box_set: BoxSet, objects: Objects, height: int, width: int) -> BoxSet:
    """`features` hold an empty list, of its type, for each that the set had. Gives the set, with any list it gains."""
    count, added = len(objects), list[tuple[str, str]]()

    def put(name: str | None, role: str, values: Values) -> None:
        if name is None:
            added.append((name := (box_set.prefix or "image/object/") + role, role))
        if len(values) or name not in features:
            features[name] = values

    _put_boxes(features, box_set, objects, height, width)
    text = _text_feature(box_set, features)
    if objects.class_names:
        put(text, "class/text", [name.encode(errors="backslashreplace") for name in objects.class_names])
    if objects.class_ids and not (text and text == box_set.label):  # unless the names are in their place
        put(box_set.label, "class/label", ints(objects.class_ids))
    if objects.masks is not None:
        if isinstance(stored := features.get(box_set.masks or "", []), list):
            put(box_set.masks, "mask", [mask_bytes(mask, width, height) for mask in objects.masks])
        else:
            pixels = [mask_pixels(mask, width, height) for mask in objects.masks]
            put(box_set.masks, "mask", np.asarray(pixels, stored.dtype).ravel())
    if objects.keypoints is not None:
        for axis, name in enumerate(box_set.keypoints or (None, None)):
            put(name, f"keypoint/{'xy'[axis]}", floats(objects.keypoints[..., axis]))
        if objects.keypoint_names and "keypoint/text" not in objects.columns:
            names = [name.encode() for name in objects.keypoint_names] * count
            put(box_set.feature("keypoint/text"), "keypoint/text", names)
    homes = {column: name for name, column in box_set.column_names.items()}
    for column, rows in objects.columns.items():
        if not column.startswith(_STORED):
            put(homes.get(column), _ROLES.get(column, column), _values(rows))
    features.update({name: ints([count]) for name in box_set.counts if name in features})
    return _with_lists(box_set, tuple(added)) if added else box_set


def _put_boxes(features: Features, box_set: BoxSet, objects: Objects, height: int, width: int) -> None:
    if not len(objects):
        return
    if _STORED + box_set.coordinates[0] in objects.columns:
        features.update({name: np.ravel(objects.columns[_STORED + name]) for name in box_set.coordinates})
        if np.array_equal(box_set.read(features, height, width), objects.boxes):
            return
    else:
        length = len(objects) * (1 if box_set.coordinates[1:] else box_set.row_length or 4)
        features.update(dict.fromkeys(box_set.coordinates, np.zeros(length, np.float32)))
    box_set.write(features, objects.boxes, height, width)


def _text_feature(box_set: BoxSet, features: Features) -> str | None:
    """The list that is named as the classes' ids may hold their names."""
    if box_set.text not in features and box_set.label in features and kind(features[box_set.label]) == "bytes":
        return box_set.label
    return box_set.text


def _column(values: Values, count: int, lengths: NDArray[np.int64] | None) -> NDArray[Any]:
    """With a row for each object. `lengths` are the rows', where those differ."""
    if lengths is not None:
        spans = itertools.pairwise([0, *lengths.cumsum().tolist()])
        return np.fromiter((values[start:end] for start, end in spans), object, count)
    array = np.array(values, object) if isinstance(values, list) else values
    return array if len(array) == count else array.reshape(count, -1)


def _values(column: Iterable[Any]) -> Values:
    array = np.ravel(np.asarray(column))
    if array.dtype.kind in "biuf":
        return floats(array) if array.dtype.kind == "f" else ints(array)
    if len(array) and isinstance(array[0], list | np.ndarray):
        return joined(list(array))
    return [value if isinstance(value, bytes) else str(value).encode(errors="backslashreplace") for value in array]


@functools.lru_cache(maxsize=256)
def _with_lists(box_set: BoxSet, lists: tuple[tuple[str, str], ...]) -> BoxSet:
    return replace(box_set, lists={**box_set.lists, **dict(lists)})
