"""Moves labels through elastic, piecewise or polar steps, by finding where each pixel of the result came from."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .. import geometry
from ..geometry import Floats, Motion, Warp
from ..pixels.warp import NO_BORDER, remap
from .by_matrix import Visible

_NOWHERE = -1e4  # the origin of a pixel that shows the border
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class ByPixelMap:
    """Takes coordinates as fractions of the first picture, and gives them in pixels of the last."""

    def __init__(self, motion: Motion) -> None:
        self._first_size = np.array((motion.width, motion.height))
        self._origins, shown = _trace_back(motion)
        self._at_edge = cv2.erode(shown, _NEIGHBOURS, borderValue=(0,)) == 0
        self._magnification = float(
            np.prod([np.linalg.det(stage.matrix) for stage in motion.stages if isinstance(stage, Warp)])
        )
        self._pixel = max(abs(self._magnification) ** -0.5, 1)  # a result pixel's width, in source pixels
        x, y = cv2.split(self._origins)
        hidden = shown == 0
        # The range of origins in each column and row, so that the search for an object covers only its surroundings.
        self._x_range = np.where(hidden, np.inf, x).min(axis=0), x.max(axis=0)
        self._y_range = np.where(hidden, np.inf, y).min(axis=1), y.max(axis=1)

    def boxes(self, boxes: Floats, ellipse: bool) -> list[Visible | None]:
        return [self._box(box, ellipse) for box in boxes * np.tile(self._first_size, 2)]

    def points(self, points: Floats) -> Floats:
        """Each moves to the result pixel whose source is nearest to it, or becomes NaN if none is near."""
        moved, reach = np.full(points.shape, np.nan), 1.5 * self._pixel
        for index in np.ndindex(points.shape[:-1]):
            point = points[index] * self._first_size
            rows, columns = self._surroundings(point - reach, point + reach)
            distances = np.square(self._origins[rows, columns] - point.astype(np.float32)).sum(axis=2)
            if distances.size and distances.min() <= reach**2:
                row, column = divmod(int(distances.argmin()), distances.shape[1])
                moved[index] = columns.start + column + 0.5, rows.start + row + 0.5
        return moved

    def carry(self, values: NDArray[Any]) -> NDArray[Any]:
        """Move a mask or a layer of any resolution by nearest neighbour. New area is 0."""
        across, down = values.shape[1::-1] / self._first_size
        indices = cv2.transform(self._origins, np.array([[across, 0, -0.5], [0, down, -0.5]]))
        return _look_up(values, indices)

    def _box(self, box: Floats, ellipse: bool) -> Visible | None:
        middle = (box[:2] + box[2:]) / 2
        half = np.maximum((box[2:] - box[:2]) / 2, 0.75 * self._pixel)  # so that a tiny box cannot fall between pixels
        rows, columns = self._surroundings(middle - half, middle + half)
        origins = self._origins[rows, columns]
        if not origins.size:
            return None
        inside = outline = cv2.inRange(origins, middle - half, middle + half)
        if ellipse:
            outline = (np.square((origins - middle) / half).sum(axis=2) <= 1).view(np.uint8)
        x, y, width, height = cv2.boundingRect(outline)
        if not width:
            return None
        left, top, area = columns.start + x, rows.start + y, cv2.countNonZero(inside)
        visibility = 1.0
        if inside[self._at_edge[rows, columns]].any():
            visibility = min(area / abs(self._magnification) / float(4 * half.prod()), 1.0)
            if visibility < 0.5 and min(width, height) == 1:
                area = 0  # counting pixels cannot tell so thin a remnant from none
        return Visible((left, top, left + width, top + height), visibility, area)

    def _surroundings(self, low: Floats, high: Floats) -> tuple[slice, slice]:
        columns = np.flatnonzero((self._x_range[0] <= high[0]) & (self._x_range[1] >= low[0]))
        rows = np.flatnonzero((self._y_range[0] <= high[1]) & (self._y_range[1] >= low[1]))
        if not len(rows) or not len(columns):
            return slice(0, 0), slice(0, 0)
        return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _trace_back(motion: Motion) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each pixel of the result, its place in the first picture, and whether it has one."""
    frames = [(motion.width, motion.height)] + [(stage.width, stage.height) for stage in motion.stages[:-1]]
    places: NDArray[Any] = geometry.pixel_centres(*motion.size)
    shown: NDArray[Any] = np.full(places.shape[:2], 255, np.uint8)
    for stage, (width, height) in zip(reversed(motion.stages), reversed(frames), strict=True):
        if isinstance(stage, Warp):
            places = cv2.perspectiveTransform(places, geometry.inverse(stage.matrix))
        elif stage is motion.stages[-1]:
            places = stage.origins()
        else:
            pixels = np.floor(places)
            places = _look_up(stage.origins(), pixels) + (places - pixels - np.float32(0.5))
        shown &= cv2.inRange(places, np.zeros(2), np.array((width, height)) - 1e-3)
    places[shown == 0] = _NOWHERE
    return places, shown


def _look_up(values: NDArray[Any], indices: NDArray[Any]) -> NDArray[Any]:
    return remap(values, indices, cv2.INTER_NEAREST, NO_BORDER)
