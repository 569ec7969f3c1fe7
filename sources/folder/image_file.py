"""One image file and its annotation, as a frame."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.errors import BadRecord
from ...core.images.codec import ImageInfo, probe
from ...core.images.masks import Outline, Polygons, Runs, fill_runs, mask_pixels
from ...core.images.picture import LARGE_BYTES, Picture
from ...core.model import AREA, IS_CROWD, KEYPOINT_COUNT, TRACK, VISIBILITY, Frame, Objects, Origin
from ...core.storage.location import Blob, FileInfo, checksum
from ...core.values import Features, floats, ints
from ...records.example import Record
from ...records.frames import standard_form, to_features
from ...records.layout.box_set import checked
from ..annotations.model import Annotation, Box, Shape


class Columns(NamedTuple):
    """Which columns all frames of a set have, even where one has nothing to put in them."""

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

    def frame(self, origin: Origin) -> Frame:
        annotation = self.annotation
        if annotation.fault:
            raise BadRecord("bad annotation", annotation.fault)
        try:
            data = self.file.location.read()
        except FileNotFoundError:
            raise BadRecord("missing image", f"{self.file.location} was removed while the job ran") from None
        info = probe(data)
        width, height, as_shown = self._labelled_size(info)
        picture = Picture.from_bytes(data, as_shown, info)
        picture.keep_sha256()
        if len(data) >= LARGE_BYTES:
            picture.blob = Blob(self.file.location, 0, len(data), checksum(data))
        extras: Features = {"image/source_id": _texts([self.source_id])}
        extras |= {key: _texts([fact]) if isinstance(fact, str) else ints([fact]) for key, fact in annotation.facts}
        if self.columns.classes:
            labels = [self.labels[name] for name in annotation.classes]
            extras["image/class/label"] = ints([id for id, _ in labels])
            extras["image/class/text"] = _texts(text for _, text in labels)
        objects = (self._objects(width, height),) if self.columns.format else ()
        return Frame(picture, objects, name=_texts([self.name])[0].decode(), origin=origin, extras=extras)

    def record(self) -> Record:
        """As a job would store it."""
        frame = self.frame(Origin(""))
        picture = frame.picture.encoded(100) if frame.picture.is_turned else frame.picture.stored_at(None)
        stored = to_features(replace(frame, picture=picture))
        return Record(stored.described(stored.features))

    def _labelled_size(self, info: ImageInfo) -> tuple[int, int, bool]:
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

    def _objects(self, width: int, height: int) -> Objects:
        shapes, wanted, size = self.annotation.shapes, self.columns, np.array([width, height])
        units = (1, 1) if wanted.format == "YOLO text" else (width, height)  # what the picture measures in the file
        drawn = [self._drawn(shape, width, height, units) for shape in shapes]
        corners = np.reshape([box for box, _ in drawn], (-1, 2, 2)) * (size / units)
        inside = corners.clip(0, size)
        # Tools that count pixels from 1, or round, overshoot by up to one. More is a fault.
        boxes = _narrowed(np.where(abs(corners - inside) <= 1, inside, corners) / size).reshape(-1, 4)
        columns: dict[str, NDArray[Any]] = {}
        if wanted.format == "COCO JSON":
            columns[IS_CROWD] = ints([shape.is_crowd for shape in shapes])
            areas = (
                shape.area
                or (np.count_nonzero(mask_pixels(mask, width, height)) if wanted.masks else (high - low).prod())
                for shape, (_, mask), (low, high) in zip(shapes, drawn, corners, strict=True)
            )
            columns[AREA] = floats(_narrowed(np.fromiter(areas, float)))
        if wanted.format == "Pascal VOC XML":
            columns["difficult"] = ints([shape.difficult for shape in shapes])
            columns["truncated"] = ints([shape.truncated for shape in shapes])
            columns["view"] = np.array(_texts(shape.view for shape in shapes), object)
        if wanted.tracks:
            columns[TRACK] = ints([-1 if shape.track is None else shape.track for shape in shapes])
        if wanted.masks:
            columns["mask/weight"] = floats([shape.outline is not None for shape in shapes])
        points = _keypoints(shapes, wanted.keypoints) if wanted.keypoints else None
        if points is not None:
            columns[VISIBILITY] = points[..., 2].astype(np.int64)
            columns[KEYPOINT_COUNT] = ints(np.count_nonzero(points[..., 2], axis=1))
        labels = [self.labels[shape.name] for shape in shapes]
        return Objects(
            checked(boxes, height, width, standard_form().layout.box_sets[0]),
            [mask for _, mask in drawn] if wanted.masks else None,
            None if points is None else _narrowed(points[..., :2] / units),
            tuple(map(str, wanted.keypoints)) if any(isinstance(name, str) for name in wanted.keypoints) else (),
            tuple(text for _, text in labels),
            tuple(id for id, _ in labels),
            columns,
        )

    def _drawn(self, shape: Shape, width: int, height: int, units: tuple[int, int]) -> tuple[Box, Outline]:
        """The box, and the outline: for an object that has none, its box."""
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
            return box or (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1), outline
        box = box or (outline.extent() if outline else (0, 0, 0, 0))
        return box, (outline or Polygons.of_box(box))._replace(size=units)


def _keypoints(shapes: tuple[Shape, ...], names: tuple[str | int, ...]) -> NDArray[np.float64]:
    """Every object has x, y and visibility for every keypoint of the set; those that it lacks are unlabelled."""
    position = {name: index for index, name in enumerate(names)}
    points = np.zeros((len(shapes), len(names), 3))
    for row, shape in zip(points, shapes, strict=True):
        row[[position[name] for name in keypoint_keys(shape)]] = np.reshape(shape.keypoints, (-1, 3))
    points[points[..., 2] == 0] = 0
    return points


def keypoint_keys(shape: Shape) -> Iterable[str | int]:
    names = shape.keypoint_names
    return names if len(set(names)) == len(names) > 0 else range(len(shape.keypoints) // 3)


def _narrowed(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """As a record would hold them, so that a folder and its records give the same result."""
    return values.clip(-1e38, 1e38).astype(np.float32).astype(np.float64)


def _texts(values: Iterable[str]) -> list[bytes]:
    return [value.encode(errors="backslashreplace") for value in values]
