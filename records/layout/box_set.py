"""A set of boxes and the lists that go with them, to and from one form: an array of normalised corners."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ...core.errors import BadRecord
from ...core.model import CORNERS, NO_CLASS, OTHER_LABEL, TRACK, Boxes
from ...core.values import UNTYPED, Features, Values, ints, kind, texts

_LABEL_ROLES = ("class/label", "label/index", "bbox/label", "label", "labels")
_TEXT_ROLES = ("class/text", "label/string", "bbox/label_text", "label_text")
_ONE_EACH = {
    *_LABEL_ROLES,
    *_TEXT_ROLES,
    *("area", "is_crowd", "difficult", "group_of", "truncated", "view", "weight", "id", "track/label"),
    *("mask/weight", "keypoint/num", "densepose/num", "label/confidence", "track/index", "track/string"),
}
OUTSIDE = "box outside the image"  # the reason for a bad record that input.clip_boxes would keep
_OVERSHOOT_PIXELS, _OVERSHOOT_SHARE = 1.01, 0.01  # rounding, and tools that count pixels from 1


@dataclass(frozen=True, eq=False)
class BoxSet:
    coordinates: tuple[str, ...]  # four features in the order of `format`, or one feature of rows
    prefix: str = ""
    format: str = "xyxy"
    in_pixels: bool = False
    columns: tuple[int, ...] = (0, 1, 2, 3)
    row_length: int | None = None
    lists: Mapping[str, str] = field(default_factory=dict)  # each per-object feature, and its name after the prefix
    counts: tuple[str, ...] = ()  # features that hold the number of boxes
    is_truth: bool = True  # False for such as a model's predictions, which must never become a window's labels

    def feature(self, *roles: str) -> str | None:
        """The list with the first of these roles that any has."""
        return next(filter(None, map(self._by_role.get, roles)), None)

    @functools.cached_property
    def _by_role(self) -> dict[str, str]:
        return {role: name for name, role in reversed(list(self.lists.items()))}

    @functools.cached_property
    def label(self) -> str | None:
        return self.feature(*_LABEL_ROLES)

    @functools.cached_property
    def text(self) -> str | None:
        return self.feature(*_TEXT_ROLES)

    @functools.cached_property
    def masks(self) -> str | None:
        return self.feature("mask")

    @functools.cached_property
    def keypoints(self) -> tuple[str, str] | None:
        """The features of x and y."""
        for stem in ("keypoint", "point"):
            if (x := self.feature(f"{stem}/x")) and (y := self.feature(f"{stem}/y")):
                return x, y
        return None

    @functools.cached_property
    def keypoint_lists(self) -> tuple[str, ...]:
        """The features that have an entry for each keypoint."""
        stem = self.keypoints[0].removesuffix("x") if self.keypoints else None
        return tuple(name for name in self.lists if stem and name.startswith(stem) and name != f"{stem}num")

    @functools.cached_property
    def ragged(self) -> dict[str, str]:
        """Lists whose objects have different numbers of entries, and the list that says how many."""
        pairs = {name: name.replace("ragged_flat_values", "ragged_row_lengths_0") for name in self.lists}
        pairs |= {name: f"{name.rpartition('/')[0]}/num" for name in self.lists if "/densepose/" in name}
        return {name: lengths for name, lengths in pairs.items() if lengths != name and lengths in self.lists}

    @functools.cached_property
    def column_names(self) -> dict[str, str]:
        """For each list, the name of its column in the model: its role, or its own name if another has that role."""
        names: dict[str, str] = {}
        track = self.feature("track/label", "track/index")
        for name, role in self.lists.items():
            wanted = TRACK if name == track else OTHER_LABEL if name == self.label else role
            if name in self.keypoint_lists:
                wanted = f"keypoint/{role.partition('/')[2]}"
            names[name] = name if wanted in names.values() else wanted
        return names

    @property
    def moved(self) -> tuple[str, ...]:
        """The features whose values follow the pixels."""
        return (*self.coordinates, *self.keypoint_lists, *filter(None, [self.masks]))

    def read(self, features: Features, height: int, width: int) -> Boxes:
        """The boxes as they are stored: not yet checked or clipped."""
        stored = [features.get(name, UNTYPED) for name in self.coordinates]
        if any(isinstance(values, list) and values for values in stored):
            raise BadRecord("bad box", f"{self.coordinates[0]!r} holds bytes, where numbers are expected.")
        if len(stored) == 4:
            if len(set(map(len, stored))) > 1:
                lengths = ", ".join(f"{len(v)} in {name!r}" for name, v in zip(self.coordinates, stored, strict=True))
                raise BadRecord("mismatched lists", f"the corners differ in number: {lengths}.")
            boxes = np.array(stored, np.float64).T
        else:
            length = self.row_length or 4
            if len(stored[0]) % length or (len(stored[0]) and max(self.columns) >= length):
                raise BadRecord(
                    "mismatched lists",
                    f"the {len(stored[0])} values of {self.coordinates[0]!r} are not rows of {length} with the columns "
                    f"{list(self.columns)}. Check `columns` and `row_length` in input.layout.boxes.",
                )
            if not len(stored[0]):
                return np.empty((0, 4))
            boxes = np.array(stored[0], np.float64).reshape(-1, length)[:, self.columns]
        if self.format != "xyxy":
            with np.errstate(invalid="ignore"):
                boxes = _to_corners(boxes, self.format)
        return boxes / (width, height, width, height) if self.in_pixels else boxes

    def write(self, features: Features, boxes: Boxes, height: int, width: int) -> None:
        """Put these boxes in place of as many stored ones."""
        stored = features.get(self.coordinates[0], UNTYPED)
        if not len(boxes) or isinstance(stored, list):
            return
        if self.in_pixels:
            boxes = boxes * (width, height, width, height)
        if stored.dtype.kind == "i":  # outwards, so that whole numbers still cover the object
            boxes = np.hstack([np.floor(boxes[:, :2] + 1e-6), np.ceil(boxes[:, 2:] - 1e-6)])
            boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 1)
        boxes = _from_corners(boxes, self.format).astype(stored.dtype)
        if len(self.coordinates) == 4:
            features.update(zip(self.coordinates, boxes.T, strict=True))
        else:
            table = stored.reshape(len(boxes), -1).copy()
            table[:, self.columns] = boxes
            features[self.coordinates[0]] = table.ravel()

    def check_lists(self, features: Features, count: int) -> None:
        """Every list that is not empty has the same number of entries for each of `count` objects."""
        for name, role in self.lists.items():
            if not (length := len(values := features.get(name, UNTYPED))):
                continue
            if name in self.ragged:
                stated = features.get(self.ragged[name], UNTYPED)
                lengths = ints(stated).tolist() if kind(stated) == "int64" else []
                fits = len(lengths) == count and min(lengths, default=0) >= 0 and sum(lengths) == length
            elif role in _ONE_EACH or (role == "mask" and isinstance(values, list)):
                fits = length == count
            elif name in self.keypoint_lists and self.keypoints:
                fits = (
                    count > 0
                    and length % count == 0
                    and all(len(features.get(n, ())) == length for n in self.keypoints)
                )
            else:
                fits = count > 0 and length % count == 0
            if not fits:
                raise BadRecord(
                    "mismatched lists",
                    f"{name!r} has {length} entries for {count} boxes. Write it with as many for each box, "
                    "or name it in input.layout.keep if it is not about the boxes.",
                )

    def keypoints_of_one(self, features: Features, count: int) -> tuple[tuple[str, ...], int]:
        """The names of an object's keypoints, where they are stored, and how many it has."""
        each = len(features.get(self.keypoints[0], [])) // count if self.keypoints and count else 0
        return tuple(texts(features.get(self.feature("keypoint/text") or "", [])[:each])) if each else (), each

    def ids(self, features: Features) -> list[int]:
        """Each object's class id, or none."""
        stored = features.get(self.label or "", [])
        return ints(stored).tolist() if kind(stored) == "int64" else []

    def classes(self, features: Features, count: int) -> list[str]:
        """Each object's class: its text, else its id."""
        named: list[Values] = [features[name] for name in (self.text, self.label) if name in features]
        columns = [texts(values) for values in named if len(values) == count]
        if not columns:
            return [NO_CLASS] * count
        return [first or last or NO_CLASS for first, last in zip(columns[0], columns[-1], strict=True)]


def checked(boxes: Boxes, height: int, width: int, box_set: BoxSet, clips: bool = False) -> Boxes:
    """The same array if all is well; a clipped one if a box overshoots by a rounding or `clips`; else a bad record."""
    if not len(boxes) or (boxes.min() >= 0 and boxes.max() <= 1 and (boxes[:, :2] <= boxes[:, 2:]).all()):
        return boxes
    slack = np.minimum(_OVERSHOOT_PIXELS / np.array([width, height] * 2), _OVERSHOOT_SHARE)
    for index, box in enumerate(boxes):
        reason = "bad box"
        if not np.isfinite(box).all():
            cause = "is not a number. Mend or remove it where the record is made."
        elif (box[:2] > box[2:]).any():
            cause = "is inverted: a minimum is above its maximum. Swap them, or set input.layout.boxes.format."
        elif box.max() > 2 and box.min() >= 0 and (box <= [width + 1, height + 1] * 2).all():
            mapping = f"{{feature: {list(box_set.coordinates)}, format: {box_set.format}, units: pixels}}"
            cause = f"looks like pixels, not fractions of the image. If it is, set input.layout.boxes to {mapping}."
        elif not clips and ((box < -slack) | (box > 1 + slack)).any():
            reason = OUTSIDE
            cause = (
                "reaches outside the image, which spans 0 to 1. Check the size that it was divided by; "
                "if the object does reach outside, set input.clip_boxes to true."
            )
        else:
            continue
        corners = ", ".join(f"{corner} {value:.6g}" for corner, value in zip(CORNERS, box, strict=True))
        raise BadRecord(reason, f"object {index} of {box_set.coordinates[0]!r} ({corners}) {cause}")
    return boxes.clip(0, 1)


def _to_corners(boxes: Boxes, format: str) -> Boxes:
    if format == "yxyx":
        return boxes[:, (1, 0, 3, 2)]
    start = boxes[:, :2] - boxes[:, 2:] / 2 if format == "cxcywh" else boxes[:, :2]
    return np.hstack([start, start + boxes[:, 2:]])


def _from_corners(boxes: Boxes, format: str) -> Boxes:
    if format in ("xyxy", "yxyx"):
        return boxes if format == "xyxy" else boxes[:, (1, 0, 3, 2)]
    size = boxes[:, 2:] - boxes[:, :2]
    return np.hstack([boxes[:, :2] + size / 2 if format == "cxcywh" else boxes[:, :2], size])
