"""One image file and its annotation, as a frame."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.errors import BadRecord
from ...core.images.codec import probe
from ...core.images.masks import Outline, Polygons, Runs, fill_runs, mask_pixels
from ...core.images.picture import LARGE_BYTES, Picture
from ...core.model import AREA, KEYPOINT_COUNT, TRACK, VISIBILITY, Frame, Objects, Origin, edited
from ...core.storage.location import Blob, FileInfo, checksum
from ...core.values import Features, floats, ints
from ...records.example import Record
from ...records.frames import to_features
from ...records.layout.box_set import OUTSIDE
from ...records.tfrecord import MAX_RECORD_BYTES
from ..annotations.model import Annotation, Box, Shape

MAX_POLYGON_POINTS = 50_000
_MAX_POLYGON_ROWS = 4_000_000  # that its edges cross in all; drawing it takes memory for each


class Columns(NamedTuple):
    """Which columns all frames of a set have, even where one has nothing to put in them."""

    format: str = ""  # of the annotations, if there are any
    classes: bool = False
    masks: bool = False
    tracks: bool = False
    keypoints: tuple[str | int, ...] = ()  # their names or, lacking those, their numbers
    fields: tuple[str, ...] = ()  # of `Shape`, which become columns of the same name
    clips_boxes: bool = False


class FolderImage(NamedTuple):
    file: FileInfo
    name: str
    source_id: str
    annotation: Annotation
    labels: dict[str, tuple[int, str]]  # the id and the text of each class that the annotation names
    columns: Columns

    def frame(self, origin: Origin) -> Frame:
        """Raises BadRecord."""
        self._check_fault()
        data = self._data()
        info = probe(data)
        # Labels are for the picture as it is shown, unless they state the size of its stored pixels.
        is_stored_size = info.is_sideways and self.annotation.size == (info.width, info.height) != (
            info.height,
            info.width,
        )
        picture = Picture.from_bytes(data, not (is_stored_size and self.annotation.shapes), info)
        if len(data) >= LARGE_BYTES and not self.is_embedded:
            picture.blob = Blob(self.file.location, 0, len(data), checksum(data))
        return self.frame_of(picture, origin)

    def frame_of(self, picture: Picture, origin: Origin) -> Frame:
        """The annotation on a picture, which need not be from the file. Raises BadRecord."""
        self._check_fault()
        if self.annotation.deferred:
            full = self.annotation.in_full()
            shapes = tuple(shape for shape in full.shapes if shape.name in self.labels)  # not regions to ignore
            return self._replace(annotation=full._replace(shapes=shapes)).frame_of(picture, origin)
        annotation, width, height = self.annotation, picture.width, picture.height
        if annotation.shapes and (stated := annotation.size) and stated != (width, height):
            raise BadRecord(
                "wrong size in annotation",
                f"{annotation.source} gives the size as {stated[0]:g}x{stated[1]:g}, but the image is "
                f"{width}x{height}. If it was resized or turned after labelling, use the original; "
                "if the boxes fit it as it is, correct the size.",
            )
        extras: Features = {"image/source_id": _texts([self.source_id])}
        extras |= {key: _texts([fact]) if isinstance(fact, str) else ints([fact]) for key, fact in annotation.facts}
        if self.columns.classes:
            labels = [self.labels[name] for name in annotation.classes]
            extras["image/class/label"] = ints([id for id, _ in labels])
            extras["image/class/text"] = _texts(text for _, text in labels)
        extras |= {key: ints([self.labels[name][0] for name in names]) for key, names in annotation.class_lists}
        objects = (self._objects(width, height),) if self.columns.format else ()
        return Frame(
            picture,
            objects,
            name=_texts([self.name])[0].decode(),
            origin=origin,
            extras=extras,
            sequence=annotation.sequence or None,
            number=annotation.frame,
            split=annotation.split or None,
            is_annotated=annotation.is_annotated,
        )

    @property
    def is_embedded(self) -> bool:
        """Whether the picture is inside the annotation file."""
        return self.file.location == self.annotation.source

    def _data(self) -> bytes:
        location, size, _ = self.file
        if size > MAX_RECORD_BYTES:
            cause = f"the file takes {size:,} bytes, and the limit is {MAX_RECORD_BYTES:,}. Make it smaller."
            raise BadRecord("image too large", cause)
        try:
            return (
                self.annotation.embedded(location) if self.is_embedded and self.annotation.embedded else location.read()
            )
        except FileNotFoundError:
            raise BadRecord("missing image", f"{location} was removed while the job ran") from None

    def record(self) -> Record:
        """As a job would store it."""
        frame = self.frame(Origin(""))
        picture = frame.picture.encoded(100) if frame.picture.is_turned else frame.picture.stored_at(None)
        stored = to_features(edited(frame, picture=picture))
        return Record(stored.described(stored.features))

    def _check_fault(self) -> None:
        if self.annotation.fault:
            raise BadRecord("bad annotation", self.annotation.fault)

    def _objects(self, width: int, height: int) -> Objects:
        """The annotation's objects, on a picture of this size. Raises BadRecord."""
        shapes, wanted, size = self.annotation.shapes, self.columns, np.array([width, height])
        units = (1, 1) if self.annotation.in_fractions else (width, height)  # what the picture measures in the file
        drawn = [self._drawn(shape, width, height, units) for shape in shapes]
        corners = self._inside(
            np.reshape([box for box, _ in drawn], (-1, 2, 2)).clip(-1e30, 1e30) * (size / units), size
        )
        columns: dict[str, NDArray[Any]] = {}
        for name in wanted.fields:
            values = [getattr(shape, name) for shape in shapes]
            if name == AREA:
                measured = (
                    area
                    or (np.count_nonzero(mask_pixels(mask, width, height)) if wanted.masks else (high - low).prod())
                    for area, (_, mask), (low, high) in zip(values, drawn, corners, strict=True)
                )
                columns[name] = floats(_narrowed(np.fromiter(measured, float)))
            elif isinstance(default := Shape._field_defaults[name], str):
                columns[name] = np.array(_texts(values), object)
            else:
                columns[name] = floats(values) if isinstance(default, float) else ints(values)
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
            _narrowed(corners / size).reshape(-1, 4),
            [mask for _, mask in drawn] if wanted.masks else None,
            None if points is None else _narrowed(points[..., :2] / units),
            tuple(map(str, wanted.keypoints)) if any(isinstance(name, str) for name in wanted.keypoints) else (),
            tuple(text for _, text in labels),
            tuple(id for id, _ in labels),
            columns,
        )

    def _inside(self, corners: NDArray[np.float64], size: NDArray[np.int_]) -> NDArray[np.float64]:
        """The boxes, clipped. Tools that count pixels from 1, or round, overshoot by up to one; more is a fault."""
        inside: NDArray[np.float64] = corners.clip(0, size)
        is_inverted = (corners[:, 0] > corners[:, 1]).any(axis=1)
        overhangs = (abs(corners - inside) > 1).any(axis=(1, 2)) & (not self.columns.clips_boxes)
        for index in np.flatnonzero(is_inverted | overhangs):
            (left, top), (right, bottom) = corners[index]
            place = self._place(self.annotation.shapes[index])
            box = f"{place}: the box, x {left:g} to {right:g} and y {top:g} to {bottom:g},"
            if left > right or top > bottom:
                raise BadRecord("bad box", f"{box} is inverted: a minimum is above its maximum. Swap them.")
            fix = "If the object does, set input.clip_boxes to true."
            raise BadRecord(OUTSIDE, f"{box} reaches outside the image, which is {size[0]}x{size[1]}. {fix}")
        return inside

    def _drawn(self, shape: Shape, width: int, height: int, units: tuple[int, int]) -> tuple[Box, Outline]:
        """The box, and the outline: for an object that has none, its box."""
        if shape.outline is None:
            box = shape.box or (0, 0, 0, 0)
            return box, Polygons.of_box(box)._replace(size=units)
        try:
            extent = _extent(shape.outline, width, height, height / units[1])
            if shape.box and extent and not self.annotation.in_fractions:
                _check_covers(shape.box, extent, width, height)
            if not (own := shape.box or extent):
                raise ValueError("it has no box, and its mask is empty")
        except ValueError as error:
            raise BadRecord("bad annotation", f"{self._place(shape)}: {error}. Export the annotations again.") from None
        return own, shape.outline if isinstance(shape.outline, Runs) else shape.outline._replace(size=units)

    def _place(self, shape: Shape) -> str:
        return f"{self.annotation.source}, {shape.place}"


def _extent(outline: Outline, width: int, height: int, rows_in_a_unit: float) -> Box | None:
    """None for an empty mask. Raises ValueError for an outline that cannot be drawn."""
    if isinstance(outline, Runs):
        mask = fill_runs(outline, width, height)
        columns, rows = (np.flatnonzero(mask.any(axis)) for axis in (0, 1))
        return (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1) if len(rows) else None
    if (points := sum(map(len, outline.rings)) // 2) > MAX_POLYGON_POINTS:
        raise ValueError(f"its polygon has {points:,} points, and the limit is {MAX_POLYGON_POINTS:,}")
    if points * height > _MAX_POLYGON_ROWS:
        ys = ((np.array(ring[1::2]).clip(-1e30, 1e30) * rows_in_a_unit).clip(0, height) for ring in outline.rings)
        if sum(abs(np.diff(y)).sum() for y in ys) > _MAX_POLYGON_ROWS:
            raise ValueError(f"its polygon is over {_MAX_POLYGON_ROWS:,} pixels long")
    return outline.extent()


def _check_covers(box: Box, extent: Box, width: int, height: int) -> None:
    """A box may be larger than its mask, as that of a partly hidden object is. It may not leave much of it out."""
    for axis, side in enumerate((width, height)):
        low, high = max(extent[axis], 0), min(extent[axis + 2], side)
        if max(box[axis] - low, high - box[axis + 2]) > max(4, (high - low) / 4):
            name = "xy"[axis]
            raise ValueError(
                f"its box has {name} from {box[axis]:g} to {box[axis + 2]:g}, but its outline from {low:g} to {high:g}"
            )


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
