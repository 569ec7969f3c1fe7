"""Moves labels through steps that are all matrices.

An outline is clipped to the picture's edges after every step, and its bounding box is taken once, at the end.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from .. import geometry
from ..geometry import Floats, Polygon, Warp
from ..pixels.warp import NO_BORDER, warp_pixels

_CIRCLE = [(math.cos(math.tau * n / 64), math.sin(math.tau * n / 64)) for n in range(64)]
_PICTURE_EDGES = geometry.sides(geometry.IDENTITY, 1, 1)


class Visible(NamedTuple):
    """What is left of one object."""

    box: Sequence[float]  # in pixels of the result
    visibility: float  # the share of it that was never cut off
    area: float  # in pixels of the result


class ByMatrix:
    """Takes coordinates as fractions of the first picture, and gives them in pixels of the last."""

    def __init__(self, width: int, height: int, warps: list[Warp]) -> None:
        self._size = warps[-1][1:] if warps else (width, height)
        self._matrix = geometry.scaling(width, height)
        self._lines: list[Sequence[float]] = []
        self._warps = warps
        for warp in warps:
            self._matrix = warp.matrix.dot(self._matrix)
            self._lines += [line for line in geometry.sides(self._matrix, *warp[1:]) if _cuts_unit_square(line)]
        self._rows, self._is_affine = self._matrix.tolist(), geometry.is_affine(self._matrix)

    def boxes(self, boxes: Floats, ellipse: bool) -> list[Visible | None]:
        # The ellipse keeps a box from growing when it is turned. If nothing turns, the box itself is exact.
        ellipse = ellipse and not all(geometry.keeps_axes(warp.matrix) for warp in self._warps)
        return [self._box(box, ellipse) for box in boxes.tolist()]

    def _box(self, box: Sequence[float], ellipse: bool) -> Visible | None:
        left, top, right, bottom = box
        (a, b, c), (d, e, f), (g, h, i) = self._rows
        size = (right - left) * (bottom - top)
        cutting = [
            (p, q, r)
            for p, q, r in self._lines
            if p * (left if p > 0 else right) + q * (top if q > 0 else bottom) + r < -1e-7
        ]
        if not cutting and not ellipse and self._is_affine:  # most boxes, which then need no outline
            (ax, far_ax), (dx, far_dx) = sorted((a * left, a * right)), sorted((d * left, d * right))
            (by, far_by), (ey, far_ey) = sorted((b * top, b * bottom)), sorted((e * top, e * bottom))
            around = ax + by + c, dx + ey + f, far_ax + far_by + c, far_dx + far_ey + f
            return Visible(around, 1.0, size * abs(a * e - b * d))
        outline = _cut(geometry.rectangle(left, top, right, bottom), cutting)
        visibility = geometry.area(outline) / size if cutting else 1.0
        if ellipse:
            x, y, across, down = (left + right) / 2, (top + bottom) / 2, (right - left) / 2, (bottom - top) / 2
            outline = _cut([(x + across * cos, y + down * sin) for cos, sin in _CIRCLE], cutting)
        if not outline:
            return None
        moved: Polygon = [((a * x + b * y + c) / (w := g * x + h * y + i), (d * x + e * y + f) / w) for x, y in outline]
        xs, ys = zip(*moved, strict=True)
        area = geometry.area(moved) * (4 / math.pi if ellipse else 1)
        return Visible((min(xs), min(ys), max(xs), max(ys)), visibility, area)

    def polygon(self, ring: Floats) -> tuple[Floats, float]:
        """What is left of one ring of N x 2 points, and the area that this part had, as a share of the picture."""
        for line in (*_PICTURE_EDGES, *self._lines):
            if len(ring) and (ring @ line[:2]).min() + line[2] < 0:
                ring = np.reshape(_without_spikes(geometry.clip(ring.tolist(), line)), (-1, 2))
        return geometry.project(self._matrix, ring).clip(0, self._size), geometry.area(ring.tolist())

    def points(self, points: Floats) -> Floats:
        """NaN for those that were cut off."""
        moved = geometry.project(self._matrix, points)
        for a, b, c in self._lines:
            moved[a * points[..., 0] + b * points[..., 1] + c < -1e-4] = np.nan
        return moved

    def carry(self, values: NDArray[Any]) -> NDArray[Any]:
        """Move a mask or a layer of any resolution by nearest neighbour. New area is 0."""
        height, width = values.shape[:2]
        if not self._warps and (width, height) == self._size:
            return values
        matrix = self._matrix.dot(geometry.scaling(1 / width, 1 / height))
        result = np.zeros((*self._size[::-1], *values.shape[2:]), values.dtype)
        left, top, right, bottom = self._reach(values)
        if left < right and top < bottom:
            into_part = geometry.shift(-left, -top)
            # The tiny shift breaks ties between two nearest pixels the same way everywhere, which rounding would not.
            warp = Warp(geometry.shift(1e-3, 1e-3).dot(into_part).dot(matrix), right - left, bottom - top)
            part = warp_pixels(values, warp, cv2.INTER_NEAREST, NO_BORDER)
            if self._lines:
                lines = np.array(self._lines).dot(geometry.inverse(into_part.dot(self._matrix)))
                geometry.paint_outside(part, lines.tolist(), NO_BORDER.fill)
            result[top:bottom, left:right] = part
        return result

    def _reach(self, values: NDArray[Any]) -> tuple[int, int, int, int]:
        """The part of the result that a mask can reach. Most masks cover little of their picture."""
        if values.ndim > 2:
            return 0, 0, *self._size
        box = extent(values)
        (visible,) = self.boxes(np.array([box]) / (values.shape[::-1] * 2), ellipse=False) if box else [None]
        if visible is None:
            return 0, 0, 0, 0
        left, top, right, bottom = visible.box
        return (
            max(int(left), 0),
            max(int(top), 0),
            min(int(right) + 1, self._size[0]),
            min(int(bottom) + 1, self._size[1]),
        )


def extent(mask: NDArray[Any]) -> tuple[int, int, int, int] | None:
    """Left, top, right and bottom of what is not zero."""
    x, y, width, height = cv2.boundingRect(mask if mask.dtype == np.uint8 else (mask != 0).view(np.uint8))
    return (x, y, x + width, y + height) if width else None


def _cuts_unit_square(line: Sequence[float]) -> bool:
    a, b, c = line
    return (a if a < 0 else 0) + (b if b < 0 else 0) + c < -1e-7


def _without_spikes(ring: Polygon) -> Polygon:
    """Clipping a concave ring can leave it running out and back along the edge, which would stretch its box."""

    def is_tip(before: Sequence[float], point: Sequence[float], after: Sequence[float]) -> bool:
        ax, ay, bx, by = before[0] - point[0], before[1] - point[1], after[0] - point[0], after[1] - point[1]
        return abs(ax * by - ay * bx) < 1e-14 and ax * bx + ay * by > -1e-14

    kept: Polygon = []
    for point in ring:
        while len(kept) > 1 and is_tip(kept[-2], kept[-1], point):
            kept.pop()
        kept.append(point)
    while len(kept) > 2:  # where the ring closes
        if is_tip(kept[-2], kept[-1], kept[0]):
            kept.pop()
        elif is_tip(kept[-1], kept[0], kept[1]):
            kept.pop(0)
        else:
            return kept
    return []


def _cut(outline: Polygon, lines: Sequence[Sequence[float]]) -> Polygon:
    for line in lines:
        outline = geometry.clip(outline, line)
    return outline
