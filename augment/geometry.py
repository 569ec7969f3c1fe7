"""Matrices and polygons. Coordinates are pixels from the top left corner, so the first pixel's centre is at 0.5."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Polygon = list[Sequence[float]]

IDENTITY: Floats = np.eye(3)
_EPSILON = 1e-6


class Warp(NamedTuple):
    """A step that keeps straight lines straight, and the size of its result."""

    matrix: Floats  # 3 x 3, from the old place to the new
    width: int
    height: int


class PixelMap(NamedTuple):
    """A step that no matrix describes, such as an elastic transformation."""

    origins: Callable[[], NDArray[np.float32]]  # height x width x 2: the x and y that each pixel came from
    width: int
    height: int


@dataclass
class Motion:
    """The geometric steps of a draw so far, which labels follow. `width` and `height` are from before the first."""

    width: int
    height: int
    stages: list[Warp | PixelMap] = field(default_factory=list)
    blanked: bool = False  # nothing of the picture is left
    min_visibility: float = 0.0

    @property
    def size(self) -> tuple[int, int]:
        return (self.stages[-1].width, self.stages[-1].height) if self.stages else (self.width, self.height)


def affine(a: float, b: float, x: float, c: float, d: float, y: float) -> Floats:
    return np.array((a, b, x, c, d, y, 0.0, 0.0, 1.0)).reshape(3, 3)


def scaling(x: float, y: float) -> Floats:
    return affine(x, 0, 0, 0, y, 0)


def shift(x: float, y: float) -> Floats:
    return affine(1, 0, x, 0, 1, y)


_TO_INDEX, _FROM_INDEX = shift(-0.5, -0.5), shift(0.5, 0.5)


def to_opencv(matrix: Floats) -> Floats:
    """OpenCV puts the first pixel's centre at 0."""
    return _TO_INDEX @ matrix @ _FROM_INDEX


def from_opencv(matrix: Floats) -> Floats:
    return _FROM_INDEX @ matrix @ _TO_INDEX


def inverse(matrix: Floats) -> Floats:
    (a, b, c), (d, e, f), (g, h, i) = matrix.tolist()
    first, second, third = e * i - f * h, f * g - d * i, d * h - e * g
    adjugate = (
        (first, c * h - b * i, b * f - c * e),
        (second, a * i - c * g, c * d - a * f),
        (third, b * g - a * h, a * e - b * d),
    )
    return np.array(adjugate, np.float64) / float(a * first + b * second + c * third)


def is_affine(matrix: Floats) -> bool:
    return bool(matrix.tolist()[2] == [0, 0, 1])


def keeps_axes(matrix: Floats) -> bool:
    """Whether upright rectangles stay upright."""
    (a, b, _), (c, d, _), _ = matrix.tolist()
    return min(abs(b) + abs(c), abs(a) + abs(d)) < _EPSILON and is_affine(matrix)


def mirrors(matrix: Floats) -> bool:
    return bool(np.linalg.det(matrix) < 0)


def project(matrix: Floats, points: Floats) -> Floats:
    """Move an array whose last axis is x and y."""
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[..., :2] / moved[..., 2:]


def pixel_centres(width: int, height: int) -> NDArray[np.float32]:
    centres = np.empty((height, width, 2), np.float32)
    centres[..., 0] = np.arange(width) + 0.5
    centres[..., 1] = np.arange(height)[:, None] + 0.5
    return centres


def sides(matrix: Floats, width: float, height: float) -> list[Sequence[float]]:
    """Four lines (a, b, c), such that the points which `matrix` puts inside this size have ax + by + c >= 0."""
    (a, b, c), (d, e, f), (g, h, i) = matrix.tolist()
    return [
        (a, b, c),
        (d, e, f),
        (width * g - a, width * h - b, width * i - c),
        (height * g - d, height * h - e, height * i - f),
    ]


def rectangle(left: float, top: float, right: float, bottom: float) -> Polygon:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def clip(polygon: Polygon, line: Sequence[float]) -> Polygon:
    """The part of a polygon that is on the inner side of a line. Separate pieces stay joined along the line."""
    if not polygon:
        return polygon
    a, b, c = line
    kept: Polygon = []
    last_x, last_y = polygon[-1]
    last = a * last_x + b * last_y + c
    for x, y in polygon:
        depth = a * x + b * y + c
        if (depth >= 0) != (last >= 0):
            share = last / (last - depth)
            kept.append((last_x + share * (x - last_x), last_y + share * (y - last_y)))
        if depth >= 0:
            kept.append((x, y))
        last_x, last_y, last = x, y, depth
    return kept


def area(polygon: Polygon) -> float:
    if not polygon:
        return 0.0
    twice = 0.0
    last_x, last_y = polygon[-1]
    for x, y in polygon:
        twice += last_x * y - x * last_y
        last_x, last_y = x, y
    return abs(twice) / 2


def paint_outside(pixels: NDArray[Any], lines: Iterable[Sequence[float]], fill: Sequence[float]) -> None:
    """Fill each pixel whose centre is on the outer side of one of the lines."""
    frame = rectangle(0, 0, pixels.shape[1], pixels.shape[0])
    for a, b, c in lines:
        # OpenCV also fills the pixels that a polygon's edge passes through, so move the edge out by half a pixel.
        outside = clip(frame, (-a, -b, -c - 0.499 * max(abs(a), abs(b))))
        if outside:
            corners = np.array([(round((x - 0.5) * 256), round((y - 0.5) * 256)) for x, y in outside], np.int32)
            cv2.fillConvexPoly(pixels, corners, fill, shift=8)
