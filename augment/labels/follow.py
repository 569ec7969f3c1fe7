"""Moves boxes, masks and keypoints along a motion, and decides which objects are still there."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ...core.model import Change, Objects
from .. import geometry
from ..geometry import Motion, Warp
from .by_matrix import ByMatrix, Visible, extent
from .by_pixel_map import ByPixelMap
from .mirror import Pairs, mirror_order

OUT_OF_FRAME = "out of frame"
TOO_LITTLE_VISIBLE = "below min_visibility"
SLIVER = "sliver"
BLANKED = "image blanked"

_THINNEST_REMNANT = 0.5  # pixels: less of an object than this does not show
_FLOAT32_GAP = 2.4e-7  # two fractions this far apart are still apart as float32


class Follower:
    def __init__(self, motion: Motion, ellipse: bool = False, pairs: Pairs | None = ()) -> None:
        self._track, self._ellipse, self._pairs = motion, ellipse, pairs
        self._warps = [stage for stage in motion.stages if isinstance(stage, Warp)]
        is_linear = len(self._warps) == len(motion.stages)
        self.path = ByMatrix(motion.width, motion.height, self._warps) if is_linear else ByPixelMap(motion)

    def follow(self, objects: Objects) -> tuple[Objects, Change]:
        motion = self._track
        kept, dropped, boxes, area_scale, masks = [], {}, [], [], []
        visibles = self.path.boxes(objects.boxes, self._ellipse and objects.masks is None)
        for index, (given, visible) in enumerate(zip(objects.boxes.tolist(), visibles, strict=True)):
            was = (given[2] - given[0]) * (given[3] - given[1]) * motion.width * motion.height
            mask = None
            if objects.masks is not None:
                mask = self.path.carry(objects.masks[index])
                if motion.stages:
                    visible, was = self._by_mask(objects.masks[index], mask, visible, was)
            reason = self._reason_to_drop(visible)
            if reason or visible is None:
                dropped[index] = reason or OUT_OF_FRAME
                continue
            kept.append(index)
            boxes.append(_as_fractions(visible.box, *motion.size) if motion.stages else _as_fractions(given, 1, 1))
            area_scale.append(visible.area / was if motion.stages else 1.0)
            if mask is not None:
                masks.append(mask)
        keypoints, order = self._keypoints(objects, kept)
        moved = Objects(
            np.array(boxes, np.float64).reshape(-1, 4),
            None if objects.masks is None else masks,
            keypoints,
            objects.keypoint_names,
            objects.class_names and tuple(objects.class_names[index] for index in kept),
            objects.class_ids and tuple(objects.class_ids[index] for index in kept),
        )
        return moved, Change(np.array(kept, np.intp), dropped, np.array(area_scale, np.float64), order)

    def _reason_to_drop(self, visible: Visible | None) -> str | None:
        if self._track.blanked:
            return BLANKED
        if visible is None or visible.visibility < 1e-9:
            return OUT_OF_FRAME
        if visible.visibility < self._track.min_visibility - 1e-6:
            return TOO_LITTLE_VISIBLE
        left, top, right, bottom = visible.box
        if visible.visibility < 0.5 and min(right - left, bottom - top, visible.area / 2) < _THINNEST_REMNANT:
            return SLIVER
        return None

    def _by_mask(
        self, before: NDArray[Any], after: NDArray[Any], by_box: Visible | None, box_area: float
    ) -> tuple[Visible | None, float]:
        """The visible of an object that has a mask, and the area that it had."""
        reach, box = extent(before), extent(after)
        if reach is None:  # an empty mask says nothing about its object
            return by_box, box_area
        reach_area = (reach[2] - reach[0]) * (reach[3] - reach[1])
        count = cv2.countNonZero(before[reach[1] : reach[3], reach[0] : reach[2]])
        was = count * self._track.width * self._track.height / before.size
        (whole,) = self.path.boxes(np.array([reach]) / (before.shape[::-1] * 2), ellipse=False)
        if whole is None or (box is None and whole.visibility < 1):
            return None, was
        if not whole.area * whole.visibility:
            return whole, was
        expected = whole.area / whole.visibility * count / reach_area
        if box is None:  # it shrank to less than a pixel
            left, top, right, bottom = whole.box
            after[int((top + bottom) / 2), int((left + right) / 2)] = before.max()
            return Visible(whole.box, 1.0, expected), was
        area = cv2.countNonZero(after[box[1] : box[3], box[0] : box[2]])
        return Visible(box, 1.0 if whole.visibility == 1 else min(area / expected, 1.0), area), was

    def _keypoints(self, objects: Objects, kept: list[int]) -> tuple[Any, NDArray[np.intp] | None]:
        if objects.keypoints is None:
            return None, None
        if not self._track.stages:
            return objects.keypoints[kept], None
        given = objects.keypoints[kept]
        given[(np.abs(given - 0.5) > 0.5001).any(axis=2)] = np.nan
        points = np.clip(self.path.points(given) / self._track.size, 0, 1)
        if not sum(geometry.mirrors(warp.matrix) for warp in self._warps) % 2 or not points.size:
            return points, None
        order = np.array(mirror_order(objects.keypoint_names, points.shape[1], self._pairs), np.intp)
        return points[:, order], order


def _as_fractions(box: Sequence[float], width: int, height: int) -> tuple[float, float, float, float]:
    left = min(max(box[0] / width, 0.0), 1 - _FLOAT32_GAP)
    top = min(max(box[1] / height, 0.0), 1 - _FLOAT32_GAP)
    right = min(max(box[2] / width, left + _FLOAT32_GAP), 1.0)
    return left, top, right, min(max(box[3] / height, top + _FLOAT32_GAP), 1.0)
