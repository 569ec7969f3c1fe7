"""Moves one object's mask. Polygons stay polygons where they can, and other masks are pixels only while they move."""

from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ...core.images.masks import Mask, Polygons, mask_bytes, mask_pixels
from .. import geometry
from ..geometry import Motion
from .by_matrix import ByMatrix, Visible, extent
from .by_pixel_map import ByPixelMap

_SMALLEST_POLYGON = 4  # pixels; a smaller area says too little about how much of an object is left


class MovedMask(NamedTuple):
    mask: Mask
    visible: Visible | None = None
    old_box: Sequence[float] | None = None  # as fractions; None if the mask was empty or nothing moved
    old_area: float = 0.0  # in pixels of the first picture
    resolution: Sequence[float] = ()  # the width and height that it had


def move_mask(mask: Mask, path: ByMatrix | ByPixelMap, motion: Motion) -> MovedMask:
    if isinstance(mask, Polygons) and isinstance(path, ByMatrix) and (moved := _move_polygons(mask, path, motion)):
        return moved
    before = mask_pixels(mask, motion.width, motion.height)
    after = path.carry(before)
    moved = _measure(before, after, path, motion) if motion.stages else MovedMask(after)
    # Compressed at once, so that memory does not grow with the number of objects.
    return moved if isinstance(mask, np.ndarray) else moved._replace(mask=mask_bytes(after, *motion.size))


def _move_polygons(mask: Polygons, path: ByMatrix, motion: Motion) -> MovedMask | None:
    if not motion.stages:
        return MovedMask(mask)
    size = motion.width, motion.height
    rings = [np.reshape(ring, (-1, 2)) / (mask.size or size) for ring in mask.rings]
    unmoved = [ByMatrix(1, 1, []).polygon(ring) for ring in rings]  # a polygon may overhang its picture
    share = sum(part for _, part in unmoved)
    if share * motion.width * motion.height < _SMALLEST_POLYGON:
        return None
    left = [(ring, part) for ring, part in map(path.polygon, rings) if part > 0]
    visible = None
    if left:
        area = sum(geometry.area(ring.tolist()) for ring, _ in left)
        visible = Visible(_bounds(left), min(sum(part for _, part in left) / share, 1.0), area)
    moved = Polygons(tuple(array("d", ring.tobytes()) for ring, _ in left), motion.size)
    return MovedMask(moved, visible, _bounds(unmoved), share * motion.width * motion.height, size)


def _bounds(parts: Sequence[tuple[geometry.Floats, float]]) -> list[float]:
    points = np.vstack([ring for ring, _ in parts])
    return [*points.min(axis=0).tolist(), *points.max(axis=0).tolist()]


def _measure(before: NDArray[Any], after: NDArray[Any], path: ByMatrix | ByPixelMap, motion: Motion) -> MovedMask:
    """How much of a mask of pixels is left. One that shrank to nothing is given one pixel, in `after`."""
    old, new = extent(before), extent(after)
    if old is None:
        return MovedMask(after)
    count = cv2.countNonZero(before[old[1] : old[3], old[0] : old[2]])
    old_box = np.array([old]) / (before.shape[::-1] * 2)
    (whole,) = path.boxes(old_box, ellipse=False)
    visible = whole
    if whole is None or (new is None and whole.visibility < 1):
        visible = None
    elif whole.area * whole.visibility:
        uncut_area = whole.area / whole.visibility * count / ((old[2] - old[0]) * (old[3] - old[1]))
        if new is None:
            left, top, right, bottom = whole.box
            after[int((top + bottom) / 2), int((left + right) / 2)] = before.max()
            visible = Visible(whole.box, 1.0, uncut_area)
        else:
            area = cv2.countNonZero(after[new[1] : new[3], new[0] : new[2]])
            visible = Visible(new, 1.0 if whole.visibility == 1 else min(area / uncut_area, 1.0), area)
    old_area = count * motion.width * motion.height / before.size
    return MovedMask(after, visible, old_box[0].tolist(), old_area, before.shape[::-1])
