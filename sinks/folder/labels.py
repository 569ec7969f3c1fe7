"""What labels a dataset has, which decides what each of its files must hold."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.ledger import Tally, counter
from ...core.model import AREA, IS_CROWD, VISIBILITY, Frame, Objects
from ...records.features import IMAGE_CLASSES

_HAS_MASK = "mask/weight"  # 0 where an object's mask is only its box, in a set where others have their own
_UNDERSTOOD = (AREA, IS_CROWD, _HAS_MASK, "keypoint/", "stored/")


@dataclass
class LabelFacts(Tally):
    objects: int = 0  # these two are without crowds
    masks: int = 0
    keypoints: Counter[tuple[tuple[str, ...], int]] = counter()  # objects, by their keypoints' names and number
    image_classes: int = 0

    def count(self, frame: Frame) -> None:
        self.image_classes += has_image_class(frame)
        for objects in filter(None, frame.objects[:1]):
            pairs = zip(are_crowds(objects), have_masks(objects), strict=True)
            masks = [has_mask for is_crowd, has_mask in pairs if not is_crowd]
            self.objects += len(masks)
            self.masks += sum(masks)
            if objects.keypoints is not None and objects.keypoints.size:
                self.keypoints[objects.keypoint_names, objects.keypoints.shape[1]] += len(objects)


@dataclass
class FormatNotes(Tally):
    """What the format could not hold as it was, by a fixed phrase."""

    counts: Counter[str] = counter()


def has_image_class(frame: Frame) -> bool:
    return any(len(frame.value(name)) for pair in IMAGE_CLASSES for name in pair)


def are_crowds(objects: Objects) -> list[bool]:
    return _flags(objects, IS_CROWD, False)


def have_masks(objects: Objects) -> list[bool]:
    return [False] * len(objects) if objects.masks is None else _flags(objects, _HAS_MASK, True)


def keypoints_of(objects: Objects, count: int) -> NDArray[np.float64]:
    """N x `count` x 3: x, y and visibility, as COCO has it. All three are 0 where a keypoint is not labelled."""
    points = np.zeros((len(objects), count, 3))
    if objects.keypoints is not None and objects.keypoints.size:
        points[..., :2] = objects.keypoints
        points[..., 2] = np.reshape(objects.columns[VISIBILITY], (-1, count)) if VISIBILITY in objects.columns else 2
        points[np.isnan(points).any(axis=2) | (points[..., 2] <= 0)] = 0
    return points


def attributes_of(objects: Objects) -> dict[str, list[Any]]:
    """The other columns, such as `track` and `difficult`, with their texts decoded."""
    columns = {name: np.asarray(column) for name, column in objects.columns.items() if not name.startswith(_UNDERSTOOD)}
    return {name: plain(column) for name, column in sorted(columns.items())}


def plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biu":
        return value.tolist()
    if isinstance(value, list | np.ndarray):
        return list(map(plain, value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.floating):
        return float(str(value)) if math.isfinite(value) else None  # 0.1 as a float32 stays 0.1
    return value.item() if isinstance(value, np.generic) else value


def _flags(objects: Objects, column: str, default: bool) -> list[bool]:
    stored = np.asarray(objects.columns.get(column, ()))
    is_usable = stored.shape == (len(objects),) and stored.dtype.kind in "biuf"
    return list(map(bool, stored.tolist())) if is_usable else [default] * len(objects)
