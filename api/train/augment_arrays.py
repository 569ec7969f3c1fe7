"""A recipe applied to the arrays of one element of a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..augment.recipe import Draw, Recipe
from ..core.errors import DataError
from ..core.images.picture import Picture
from ..core.model import AREA, VISIBILITY, Boxes, Frame, Objects
from ..records.layout.box_set import BoxSet
from .keypoints import with_visibility

Array = NDArray[Any]
ValueRange = tuple[float, float] | Literal["any"] | None

IS_REAL = "/is_real"  # beside the user's arrays: which rows are boxes, and not padding
_SLACK = 0.1  # of the image's side or the range of values: what overshoots by less is clipped


@dataclass(frozen=True)
class ArrayAugmenter:
    """Arrays are known by their paths. All start with the axes of the batch and the clip, where there are such."""

    recipe: Recipe
    axes: str
    image: str
    value_range: ValueRange
    box_set: BoxSet | None  # its one feature is the path of the boxes
    fills: Mapping[str, Any]  # every array with a row for each box, and what the row of a dropped box becomes
    layers: tuple[str, ...] = ()
    masks: str | None = None
    keypoints: str | None = None
    keypoint_step: int = 1  # -1 where y comes before x
    labels: str | None = None
    area: str | None = None

    def __call__(self, seed: int, arrays: dict[str, Array]) -> dict[str, Array]:
        lead = arrays[self.image].shape[: self.axes.index("H")]
        if not lead:
            return self._frame(self.recipe.draw(seed), 0, arrays)
        if not all(lead):
            return arrays
        frames = []
        for index in np.ndindex(lead):
            draw = self.recipe.draw(seed << 32 | (index[0] if "B" in self.axes else 0))
            step = index[-1] if "T" in self.axes else 0
            frames.append(self._frame(draw, step, {path: array[index] for path, array in arrays.items()}))
        if len(shapes := {frame[self.image].shape for frame in frames}) > 1:
            raise DataError(size_fault(sorted(shapes)))
        return {
            path: np.stack([frame[path] for frame in frames]).reshape(*lead, *first.shape)
            for path, first in frames[0].items()
        }

    def _frame(self, draw: Draw, step: int, arrays: dict[str, Array]) -> dict[str, Array]:
        image = arrays[self.image]
        picture = Picture.from_pixels(self._to_levels(image))
        # Boxes that are ragged in both axes have no columns where they have no rows.
        has_table = self.box_set and any(arrays[self.box_set.coordinates[0]].shape)
        objects = (self._objects(arrays, picture),) if has_table else ()
        layers = tuple(Picture.from_pixels(_movable(arrays[path])) for path in self.layers)
        if any((layer.height, layer.width) != image.shape[:2] for layer in layers):
            raise DataError(f"The layers {list(self.layers)} are not all as high and wide as the image, {image.shape}.")
        after = draw.apply(Frame(picture, objects, layers), step).frame
        new = dict(arrays)
        if after.picture is not picture:
            new[self.image] = _like(self._from_levels(after.picture.pixels), image)
        if self.recipe.moves_pixels:
            for path, layer in zip(self.layers, after.layers, strict=True):
                new[path] = _like(layer.pixels, arrays[path])
            if has_table:
                new |= self._rows(after.objects[0], after.picture, arrays)
        return new

    def _to_levels(self, image: Array) -> Array:
        if self.value_range is None or self.value_range == "any":
            return _movable(image)
        low, high = self.value_range
        levels = (image.astype(np.float32, copy=False) - low) * (255 / (high - low)) + 0.5
        if not -255 * _SLACK <= levels.min() <= levels.max() <= 255 * (1 + _SLACK):
            raise DataError(
                f"An image has values from {image.min():.6g} to {image.max():.6g}, outside value_range={low, high}."
            )
        return np.asarray(levels.clip(0, 255, out=levels), np.uint8)

    def _from_levels(self, pixels: Array) -> Array:
        if self.value_range is None or self.value_range == "any":
            return pixels
        low, high = self.value_range
        return np.linspace(low, high, 256, dtype=np.float32).take(pixels)

    def _objects(self, arrays: dict[str, Array], picture: Picture) -> Objects:
        """Those of the rows that hold boxes, with every other array of the boxes as a column."""
        assert self.box_set
        path, size = self.box_set.coordinates[0], (picture.height, picture.width)
        stored = arrays[path]
        for other in self.fills:
            if len(arrays[other]) != len(stored):
                raise DataError(
                    f"{other!r} has {len(arrays[other])} entries for {len(stored)} boxes. Name it in `keep` if it is "
                    "not about the boxes."
                )
        if stored.shape[1] != 4:
            raise DataError(f"The rows of {path!r} have {stored.shape[1]} values, not four coordinates.")
        is_padding = (stored == stored[:, :1]).all(axis=1) & (stored[:, 0] <= 0)
        rows = np.flatnonzero(arrays[IS_REAL] & ~is_padding)
        boxes = self._checked(self.box_set.read({path: stored[rows].ravel()}, *size), stored[rows], size)
        columns = {self._column(name): arrays[name][rows] for name in self.fills if name != self.masks}
        masks = list(_movable(arrays[self.masks][rows])) if self.masks else None
        if masks and masks[0].shape != size:
            raise DataError(f"The masks in {self.masks!r} are {masks[0].shape}, and the image {size}. Resize them.")
        keypoints = None
        if self.keypoints:
            points = arrays[self.keypoints][rows].astype(np.float64)
            keypoints = points[..., :2][..., :: self.keypoint_step] / self._units(picture)
            if points.shape[-1] == 3:
                columns[VISIBILITY] = points[..., 2].clip(0)
        ids = tuple(arrays[self.labels][rows].tolist()) if self.labels else ()
        objects = Objects(boxes, masks, keypoints, class_ids=ids, columns=columns)
        return objects.select((boxes[:, :2] < boxes[:, 2:]).all(axis=1))

    def _column(self, path: str) -> str:
        """The user's own names must not be taken for columns that the engine gives a meaning to."""
        return AREA if path == self.area else f"/{path}"

    def _checked(self, boxes: Boxes, stored: Array, size: tuple[int, int]) -> Boxes:
        assert self.box_set
        if not len(boxes):
            return boxes
        if not (boxes[:, :2] <= boxes[:, 2:]).all():
            bad, cause = ~(boxes[:, :2] <= boxes[:, 2:]).all(axis=1), "is inverted, or not a number. Check box_format."
        elif boxes.min() < -_SLACK or boxes.max() > 1 + _SLACK:
            bad, cause = (
                abs(boxes - 0.5).max(axis=1) > 0.5 + _SLACK,
                "is outside the image. Check units and box_format.",
            )
        elif self.box_set.in_pixels and stored.dtype.kind == "f" and stored.max() <= 1 and (stored % 1).any():
            bad, cause = np.ones(1, bool), "looks like fractions of the image. If it is, give units='normalized'."
        else:
            return boxes.clip(0, 1)
        units = "pixels" if self.box_set.in_pixels else "normalized"
        raise DataError(
            f"Read as {self.box_set.format}, {units}, on a {size[1]}x{size[0]} image, "
            f"the box {stored[bad.argmax()]} {cause}"
        )

    def _rows(self, objects: Objects, picture: Picture, given: dict[str, Array]) -> dict[str, Array]:
        """The arrays of the boxes. The objects that are left come first, and the other rows are padding."""
        assert self.box_set
        path, count = self.box_set.coordinates[0], len(objects)
        left: dict[str, Any] = {name: objects.columns.get(self._column(name)) for name in self.fills}
        written: dict[str, Any] = {path: np.ravel(objects.columns[self._column(path)])}
        self.box_set.write(written, objects.boxes, picture.height, picture.width)
        left[path] = written[path].reshape(count, 4)
        if self.masks:
            left[self.masks] = np.reshape(np.array(objects.masks), (count, picture.height, picture.width))
        if self.keypoints and objects.keypoints is not None:
            points = (objects.keypoints * self._units(picture))[..., :: self.keypoint_step]
            left[self.keypoints] = with_visibility(points, objects) if VISIBILITY in objects.columns else points
        new = {IS_REAL: np.arange(len(given[path])) < count}
        for name, rows in left.items():
            new[name] = np.full((len(given[path]), *np.shape(rows)[1:]), self.fills[name], given[name].dtype)
            new[name][:count] = rows
        return new

    def _units(self, picture: Picture) -> tuple[int, int]:
        return (picture.width, picture.height) if self.box_set and self.box_set.in_pixels else (1, 1)


def size_fault(shapes: list[tuple[int | None, ...]]) -> str:
    return (
        f"The recipe gives images of different shapes, such as {list(shapes[0])} and {list(shapes[1])}, where one is "
        "needed. End it with Resize, or put the steps that change the size under KeepSizeByResize."
    )


def _movable(array: Array) -> Array:
    """In a type that OpenCV warps."""
    if array.dtype in (np.uint8, np.uint16, np.float32):
        return array
    return array.astype(np.uint8 if array.dtype == bool else np.float32)


def _like(pixels: Array, original: Array) -> Array:
    return (pixels[..., 0] if original.ndim == 2 else pixels).astype(original.dtype, copy=False)
