"""One image file and its annotation, as an Example of the TensorFlow Object Detection API."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.errors import BadRecord
from ...core.images.codec import ImageInfo, probe
from ...core.images.masks import Mask, Polygons, Runs, fill_polygons, fill_runs
from ...core.images.png import encode_png
from ...core.storage.location import FileInfo
from ...core.values import Features, floats, ints
from ...records.example import Record
from ...records.layout.box_set import CORNERS
from ...records.parser import AS_SHOWN
from ..annotations.model import Annotation, Box, Shape

_OBJECT = "image/object"


class Columns(NamedTuple):
    """Which features all records of a set have, even where one has nothing to put in them."""

    format: str = ""  # of the annotations, if there are any
    classes: bool = False
    masks: bool = False
    tracks: bool = False
    keypoints: tuple[str | int, ...] = ()  # their names or, lacking those, their numbers


class FolderImage(NamedTuple):
    file: FileInfo
    name: str
    source_id: str
    annotation: Annotation
    labels: dict[str, tuple[int, str]]  # the id and the text of each class that the annotation names
    columns: Columns

    def record(self) -> Record:
        annotation = self.annotation
        if annotation.fault:
            raise BadRecord("bad annotation", annotation.fault)
        try:
            data = self.file.location.read()
        except FileNotFoundError:
            raise BadRecord("missing image", f"{self.file.location} was removed while the job ran") from None
        info = probe(data)
        width, height, as_shown = self._frame(info)
        features: Features = {
            "image/encoded": [data],
            "image/filename": _texts([self.name]),
            "image/source_id": _texts([self.source_id]),
            "image/format": _texts([info.format]),
            "image/height": ints([height]),
            "image/width": ints([width]),
            "image/key/sha256": _texts([hashlib.sha256(data).hexdigest()]),
        }
        if as_shown and info.orientation != 1:
            features[AS_SHOWN] = ints([1])
        features |= {key: _texts([fact]) if isinstance(fact, str) else ints([fact]) for key, fact in annotation.facts}
        if self.columns.classes:
            features |= self._classes("image", annotation.classes)
        if self.columns.format:
            features |= self._objects(width, height)
        return Record(features)

    def _frame(self, info: ImageInfo) -> tuple[int, int, bool]:
        """The size of the picture that the labels refer to, and whether that is the picture as shown."""
        stored = info.width, info.height
        shown = (info.height, info.width) if info.is_sideways else stored
        stated = self.annotation.size
        if stated is None or stated == shown or not self.annotation.shapes:
            return *shown, True
        if stated == stored:
            return *stored, False
        raise BadRecord(
            "wrong size in annotation",
            f"{self.annotation.source} gives the size as {stated[0]:g}x{stated[1]:g}, but the image is "
            f"{shown[0]}x{shown[1]}. If it was resized or turned after labelling, use the original; "
            "if the boxes fit it as it is, correct the size.",
        )

    def _classes(self, prefix: str, names: Iterable[str]) -> Features:
        labels = [self.labels[name] for name in names]
        return {
            f"{prefix}/class/label": ints([id for id, _ in labels]),
            f"{prefix}/class/text": _texts(text for _, text in labels),
        }

    def _objects(self, width: int, height: int) -> Features:
        shapes, columns = self.annotation.shapes, self.columns
        size = np.array([width, height])
        scale = (width, height) if columns.format == "YOLO text" else (1, 1)  # to pixels
        boxes, areas, masks = [], [], []
        for shape in shapes:
            box, mask = self._drawn(shape, width, height, scale)
            boxes.append(box)
            if mask is not None:
                masks.append(encode_png(mask))
            area = (box[2] - box[0]) * (box[3] - box[1]) if mask is None else np.count_nonzero(mask)
            areas.append(shape.area or area)
        corners = np.reshape(boxes, (-1, 2, 2))
        inside = corners.clip(0, size)
        # Tools that count pixels from 1, or round, overshoot by up to one. More is a fault, for the caller to find.
        corners = np.where(abs(corners - inside) <= 1, inside, corners) / size
        columns_of_boxes = zip(CORNERS, corners.reshape(-1, 4).T, strict=True)
        features: Features = {f"{_OBJECT}/bbox/{name}": _floats(values) for name, values in columns_of_boxes}
        features |= self._classes(_OBJECT, (shape.name for shape in shapes))
        if columns.format == "COCO JSON":
            features[f"{_OBJECT}/is_crowd"] = ints([shape.is_crowd for shape in shapes])
            features[f"{_OBJECT}/area"] = _floats(np.array(areas))
        if columns.format == "Pascal VOC XML":
            features[f"{_OBJECT}/difficult"] = ints([shape.difficult for shape in shapes])
            features[f"{_OBJECT}/truncated"] = ints([shape.truncated for shape in shapes])
            features[f"{_OBJECT}/view"] = _texts(shape.view for shape in shapes)
        if columns.tracks:
            features[f"{_OBJECT}/track/label"] = ints([-1 if shape.track is None else shape.track for shape in shapes])
        if columns.masks:
            features[f"{_OBJECT}/mask"] = masks
            features[f"{_OBJECT}/mask/weight"] = floats([shape.outline is not None for shape in shapes])
        if columns.keypoints:
            features |= _keypoints(shapes, columns.keypoints, (scale[0] / width, scale[1] / height))
        return features

    def _drawn(self, shape: Shape, width: int, height: int, scale: tuple[int, int]) -> tuple[Box, Mask | None]:
        """The box in pixels, and the mask if the set has masks: for an object with no outline, its box filled."""
        box, outline = shape.box, shape.outline
        if isinstance(outline, Runs):
            try:
                mask = fill_runs(outline, width, height)
                if box is None and not mask.any():
                    raise ValueError("it has no box, and its mask is empty")
            except ValueError as error:
                place = f"{self.annotation.source}, {shape.place}"
                raise BadRecord("bad annotation", f"{place}: {error}. Export the annotations again.") from None
            columns, rows = (np.flatnonzero(mask.any(axis)) for axis in (0, 1))
            return box or (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1), mask
        box = box or (outline.extent() if outline else (0, 0, 0, 0))
        in_pixels = box[0] * scale[0], box[1] * scale[1], box[2] * scale[0], box[3] * scale[1]
        if not self.columns.masks:
            return in_pixels, None
        return in_pixels, fill_polygons(outline or Polygons.of_box(box), width, height, scale)


def _keypoints(shapes: tuple[Shape, ...], names: tuple[str | int, ...], scale: tuple[float, float]) -> Features:
    """Every object has every keypoint of the set; those that it lacks are unlabelled."""
    position = {name: index for index, name in enumerate(names)}
    points = np.zeros((len(shapes), len(names), 3))
    for row, shape in zip(points, shapes, strict=True):
        row[[position[name] for name in keypoint_keys(shape)]] = np.reshape(shape.keypoints, (-1, 3))
    points[points[..., 2] == 0] = 0
    features: Features = {
        f"{_OBJECT}/keypoint/x": _floats(points[..., 0] * scale[0]),
        f"{_OBJECT}/keypoint/y": _floats(points[..., 1] * scale[1]),
        f"{_OBJECT}/keypoint/visibility": ints(points[..., 2]),
        f"{_OBJECT}/keypoint/num": ints(np.count_nonzero(points[..., 2], axis=1)),
    }
    if any(isinstance(name, str) for name in names):
        features[f"{_OBJECT}/keypoint/text"] = _texts(map(str, names)) * len(shapes)
    return features


def keypoint_keys(shape: Shape) -> Iterable[str | int]:
    names = shape.keypoint_names
    return names if len(set(names)) == len(names) > 0 else range(len(shape.keypoints) // 3)


def _floats(values: NDArray[np.float64]) -> NDArray[np.float32]:
    return floats(values.clip(-1e38, 1e38))


def _texts(values: Iterable[str]) -> list[bytes]:
    return [value.encode(errors="backslashreplace") for value in values]
