"""Moves boxes, masks and keypoints as a draw moved the pixels, and decides which objects are still there."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.images.masks import Mask
from ...core.model import KEYPOINT_COUNT, VISIBILITY, Objects, edited
from .. import geometry
from ..geometry import Motion, Warp
from .by_matrix import ByMatrix, Visible
from .by_pixel_map import ByPixelMap
from .columns import updated_columns
from .masks import move_mask
from .mirror import Pairs, mirror_order

OUT_OF_FRAME = "out of frame"
TOO_LITTLE_VISIBLE = "below min_visibility"
SLIVER = "sliver"
BLANKED = "image blanked"

_THINNEST_REMNANT = 0.5  # pixels: less of an object than this does not show
_FLOAT32_GAP = 2.4e-7  # two fractions this far apart are still apart as float32


class Change(NamedTuple):
    """What a draw did to one set of objects."""

    kept: NDArray[np.intp]  # the old index of each object that is kept
    dropped: dict[int, str]  # the reason for each of the others
    area_scale: NDArray[np.float64]  # the new area of each that is kept, over its old area
    keypoint_order: NDArray[np.intp] | None = None  # after a mirroring, the old index of each keypoint


class Follower:
    def __init__(self, motion: Motion, ellipse: bool = False, pairs: Pairs | None = ()) -> None:
        self.motion, self._ellipse, self._pairs = motion, ellipse, pairs
        self._warps = [stage for stage in motion.stages if isinstance(stage, Warp)]
        is_linear = len(self._warps) == len(motion.stages)
        self.path = ByMatrix(motion.width, motion.height, self._warps) if is_linear else ByPixelMap(motion)

    def follow(self, objects: Objects) -> tuple[Objects, Change]:
        motion = self.motion
        kept, dropped, boxes, area_scale, visibility, masks = [], {}, [], [], [], list[Mask]()
        # Encoded masks stay as they are unless something has moved. Arrays always come out at the picture's size.
        moves_masks = bool(objects.masks) and (bool(motion.stages) or isinstance((objects.masks or [])[0], np.ndarray))
        width, height = motion.size if motion.stages else (1, 1)
        remains = self.path.boxes(objects.boxes, self._ellipse and objects.masks is None)
        for index, (given, visible) in enumerate(zip(objects.boxes.tolist(), remains, strict=True)):
            was = (given[2] - given[0]) * (given[3] - given[1]) * motion.width * motion.height
            if objects.masks and moves_masks:
                mask, visible, was = self._move_mask(objects.masks[index], given, visible, was)
            reason = self._reason_to_drop(visible)
            if reason or visible is None:
                dropped[index] = reason or OUT_OF_FRAME
                continue
            kept.append(index)
            visibility.append(visible.visibility)
            boxes.append(_as_fractions(visible.box if motion.stages else given, width, height))
            area_scale.append(visible.area / was if motion.stages else 1.0)
            if objects.masks and moves_masks:
                masks.append(mask)
        left = objects.select(kept) if dropped else objects
        keypoints, order, columns = self._keypoints(left)
        scales = np.array(area_scale, np.float64)
        if columns:
            columns = updated_columns(columns, scales, np.array(visibility), self._warps)
        moved = edited(
            left,
            boxes=np.array(boxes, np.float64).reshape(-1, 4),
            masks=masks if moves_masks else left.masks,
            keypoints=keypoints,
            columns=columns,
        )
        return moved, Change(np.array(kept, np.intp), dropped, scales, order)

    def _reason_to_drop(self, visible: Visible | None) -> str | None:
        if self.motion.blanked:
            return BLANKED
        if visible is None or visible.visibility < 1e-9:
            return OUT_OF_FRAME
        if visible.visibility < self.motion.min_visibility - 1e-6:
            return TOO_LITTLE_VISIBLE
        left, top, right, bottom = visible.box
        if visible.visibility < 0.5 and min(right - left, bottom - top, visible.area / 2) < _THINNEST_REMNANT:
            return SLIVER
        return None

    def _move_mask(
        self, mask: Mask, box: Sequence[float], by_box: Visible | None, box_area: float
    ) -> tuple[Mask, Visible | None, float]:
        """The new mask, what is left of its object, and the area that the object had."""
        moved = move_mask(mask, self.path, self.motion)
        if moved.old_box is None:  # an empty mask says nothing about its object
            return moved.mask, by_box, box_area
        visible = moved.visible
        if visible and not _are_close(box, moved.old_box, moved.resolution):
            visible = by_box and visible._replace(box=by_box.box)  # as when a box also holds an object's hidden parts
        return moved.mask, visible, moved.old_area

    def _keypoints(self, objects: Objects) -> tuple[Any, NDArray[np.intp] | None, dict[str, NDArray[Any]]]:
        """The points, their order after a mirroring, and the objects' columns to match."""
        columns, order = dict(objects.columns), None
        if objects.keypoints is None or not self.motion.stages or not objects.keypoints.size:
            return objects.keypoints, order, columns
        stored, shape = objects.keypoints, objects.keypoints.shape[:2]
        has_flags = VISIBILITY in columns and np.asarray(columns[VISIBILITY]).dtype != object
        is_unlabelled = np.reshape(columns[VISIBILITY], shape) == 0 if has_flags else np.zeros(shape, bool)
        given = stored.copy()
        given[is_unlabelled | ~(np.abs(given - 0.5) <= 0.5001).all(axis=2)] = np.nan
        points = np.clip(self.path.points(given) / self.motion.size, 0, 1)
        is_labelled = ~np.isnan(points[..., 0])
        if has_flags:  # the flag says that a point is unlabelled, so its coordinates stay numbers
            points = np.where(is_labelled[..., None], points, np.where(is_unlabelled[..., None], stored, 0))
            columns[VISIBILITY] = np.reshape(columns[VISIBILITY], shape) * is_labelled
        if KEYPOINT_COUNT in columns:
            columns[KEYPOINT_COUNT] = is_labelled.sum(axis=1)
        if sum(geometry.mirrors(warp.matrix) for warp in self._warps) % 2:
            order = np.array(mirror_order(objects.keypoint_names, shape[1], self._pairs), np.intp)
            points = points[:, order]
            for name, column in columns.items():  # swap every per-keypoint column but the names
                if name.startswith("keypoint/") and name != "keypoint/text" and np.shape(column) == shape:
                    columns[name] = np.asarray(column)[:, order]
        return points, order, columns


def _are_close(box: Sequence[float], other: Sequence[float], resolution: Sequence[float]) -> bool:
    """Whether each edge is within a tenth of the box's size, or two pixels."""
    slack = [max((box[axis + 2] - box[axis]) / 10, 2 / resolution[axis]) for axis in (0, 1)] * 2
    return all(abs(one - two) <= most for one, two, most in zip(box, other, slack, strict=True))


def _as_fractions(box: Sequence[float], width: int, height: int) -> tuple[float, float, float, float]:
    left, top, right, bottom = box[0] / width, box[1] / height, box[2] / width, box[3] / height
    if 0 <= left < right - _FLOAT32_GAP and 0 <= top < bottom - _FLOAT32_GAP and right <= 1 and bottom <= 1:
        return left, top, right, bottom
    left, top = min(max(left, 0.0), 1 - _FLOAT32_GAP), min(max(top, 0.0), 1 - _FLOAT32_GAP)
    return left, top, min(max(right, left + _FLOAT32_GAP), 1.0), min(max(bottom, top + _FLOAT32_GAP), 1.0)
