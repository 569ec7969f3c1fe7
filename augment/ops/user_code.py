"""Steps that run a user's own code. Nothing is known of what it does, so every call on a labelled frame is checked.

The code is given a grid of points along with the picture. Where the points end up gives a matrix, which all labels
follow. The picture that comes back must then line up with the one that went in, moved by that matrix.
"""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from ...core.errors import JobError
from ...core.images.picture import Pixels
from .. import geometry
from ..geometry import Floats, Warp
from ..labels.alignment import is_aligned
from ..labels.by_matrix import ByMatrix
from ..labels.follow import Follower
from ..pixels.canvas import Canvas
from ..pixels.warp import NO_BORDER, warp_pixels
from ..rng import Rng, imgaug
from ..step import Step, translates
from . import via_imgaug

iaa = imgaug.augmenters

_TRIALS = 24
_GRID = np.array([(x, y) for x in (0.3, 0.4, 0.55, 0.7) for y in (0.3, 0.45, 0.6, 0.7)])
_PROBES = {f"augbeam probe {n}": n for n in range(len(_GRID))}  # the labels of small boxes around those points
_TOLERANCE = 0.75  # pixels
_NO_BOXES: Floats = np.empty((0, 4))
_LABEL_METHODS = ("augment_batch_", "_augment_batch_", "_augment_keypoints", "_augment_bounding_boxes")

_NOT_ALIGNED = (
    "it moves pixels without moving labels to match, or changes the picture too much to tell. If it moves pixels, "
    "give it a function that moves keypoints in the same way, such as Lambda's `func_keypoints`, and take random "
    "numbers from `random_state`. If you are sure that labels stay right, write `trusted(step)` in its place, after "
    "`from augbeam.augment import trusted`."
)
_NOT_STRAIGHT = (
    "it moves keypoints or boxes in a way that is not a flip, crop, resize, affine or perspective transform, so other "
    "labels cannot follow. Use imgaug's own augmenters, such as ElasticTransformation."
)
_EDITS_BOXES = (
    "it adds, removes or renames boxes, which a recipe cannot do. Use the `classes` and `filter` settings, or a step "
    "of your own in a Beam pipeline."
)


class _LabelsWrong(Exception):
    """Its text is the cause and the fix."""


@translates("Lambda", how="custom")
def translate(augmenter: Any, place: str) -> Step:
    call = _CheckedCall(augmenter)
    warps, was_in_place = call.try_out()

    def run(canvas: Canvas, rng: Rng) -> None:
        # Alpha is kept from a step that seems to change only colours.
        pixels, alpha = np.split(canvas.pixels(), [canvas.colours if was_in_place else canvas.channels], axis=2)
        own = Rng(rng.getrandbits(64), rng.step)
        try:
            result, warp = call(own, pixels, *_labels_now(canvas), check=canvas.frame.is_labelled)
        except _LabelsWrong as fault:
            raise _stop(place, canvas, fault) from None
        if was_in_place and result.dtype != pixels.dtype:
            raise ValueError(f"it turns {pixels.dtype} into {result.dtype}")
        if alpha.size:
            result = np.dstack([result, warp_pixels(alpha, warp, cv2.INTER_LINEAR, NO_BORDER) if warp else alpha])
        canvas.redraw(result, warp)
        canvas.motion.blanked |= _is_blank(result[..., : canvas.colours]) and not _is_blank(pixels)

    mirrors = any(geometry.mirrors(warp.matrix) for warp in warps)
    return Step(run, bool(warps), mirrors, may_move=call.handles_labels or not was_in_place)


@translates("AssertShape", "AssertLambda", "_SaveDebugImage", how="imgaug")
def _read_only(augmenter: Any, place: str) -> Step:
    runner = via_imgaug.Runner(augmenter)

    def run(canvas: Canvas, rng: Rng) -> None:
        runner(rng, canvas.pixels().copy())

    return Step(run)


class CheckedColourRunner(via_imgaug.ColourRunner):
    """For a blend or the like, whose children imgaug calls. Those that are a user's code must leave pixels in place."""

    def __init__(self, augmenter: Any, place: str, is_users: Callable[[Any], bool]) -> None:
        super().__init__(augmenter, lambda member: _check_calls(member) if is_users(member) else None)
        self._unchecked, self._place = via_imgaug.ColourRunner(augmenter), place

    def __call__(self, canvas: Canvas, rng: Rng, **labels: Any) -> None:
        try:
            (super().__call__ if canvas.frame.is_labelled else self._unchecked)(canvas, rng, **labels)
        except _LabelsWrong as fault:
            raise _stop(self._place, canvas, fault) from None


def _check_calls(augmenter: Any) -> None:
    unchecked = augmenter.augment_batch_

    def checked(batch: Any, *arguments: Any, **named: Any) -> Any:
        given = [np.atleast_3d(image).copy() for image in batch.images] if batch.images is not None else []
        batch = unchecked(batch, *arguments, **named)
        if given and not all(map(is_aligned, given, map(np.atleast_3d, batch.images), [_NO_BOXES] * len(given))):
            raise _LabelsWrong(
                "a step of yours inside it moves pixels, or changes the picture too much to tell. Put that step before "
                "or after it. If you are sure that it moves nothing, write `trusted(step)` in its place, after "
                "`from augbeam.augment import trusted`."
            )
        return batch

    if not _is_trusted(augmenter):
        augmenter.augment_batch_ = checked


class _CheckedCall:
    def __init__(self, augmenter: Any) -> None:
        self._runner, self._is_trusted = via_imgaug.Runner(augmenter), _is_trusted(augmenter)
        if type(augmenter) is iaa.Lambda:
            self.handles_labels = callable(augmenter.func_keypoints) or callable(augmenter.func_bounding_boxes)
        else:
            own = vars(iaa.Augmenter)
            self.handles_labels = any(getattr(type(augmenter), name) is not own[name] for name in _LABEL_METHODS)

    def __call__(
        self, rng: Rng, pixels: Pixels, boxes: Floats, classes: Sequence[str], check: bool
    ) -> tuple[Pixels, Warp | None]:
        """The new picture, and how it has moved. With `check`, raises _LabelsWrong unless labels can follow that."""
        labels = _imgaug_labels(pixels.shape, boxes, classes) if self.handles_labels else {}
        batch = self._runner(rng, pixels.copy(), **labels)
        result, warp = np.atleast_3d(batch.images[0]), None
        if not check:
            return result, None
        if self.handles_labels:
            warp = _movement(batch, pixels.shape, result.shape)
            boxes = _check_boxes_kept(batch.bounding_boxes[0], boxes, classes, warp, pixels.shape)
        expected = warp_pixels(pixels[..., :4], warp, cv2.INTER_LINEAR, NO_BORDER) if warp else pixels
        if expected.shape[:2] != result.shape[:2] or not (self._is_trusted or is_aligned(expected, result, boxes)):
            raise _LabelsWrong(_NOT_ALIGNED)
        return result, warp

    def try_out(self) -> tuple[list[Warp], bool]:
        """The movements seen on a made-up picture, and whether it always stayed in place. A hint, and never proof."""
        picture = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8).repeat(11, axis=0).repeat(11, axis=1)
        warps = []
        for seed in range(_TRIALS):
            with contextlib.suppress(Exception):  # it may need another kind of picture; a real one will tell
                warps.append(self(Rng(seed), picture, _NO_BOXES, (), check=True)[1])
        return [warp for warp in warps if warp], warps.count(None) == _TRIALS


def _is_trusted(augmenter: Any) -> bool:
    return bool(getattr(augmenter, "augbeam_trusted", False))


def _is_blank(pixels: Pixels) -> bool:
    return bool((pixels[::16] == pixels[0, 0]).all() and (pixels == pixels[0, 0]).all())


def _stop(place: str, canvas: Canvas, fault: _LabelsWrong) -> JobError:
    record = canvas.frame.name or canvas.frame.origin.short
    return JobError(f"{place}: {f'on {record}, ' if record else ''}{fault}")


def _labels_now(canvas: Canvas) -> tuple[Floats, Sequence[str]]:
    """The frame's boxes where the steps so far have put them, and their classes."""
    if not canvas.frame.objects:
        return _NO_BOXES, ()
    objects, _ = Follower(canvas.motion).follow(replace(canvas.frame.objects[0], masks=None, keypoints=None))
    return objects.boxes, objects.classes


def _imgaug_labels(shape: tuple[int, ...], boxes: Floats, classes: Sequence[str]) -> dict[str, Any]:
    points = _GRID * shape[1::-1]
    corners = np.vstack([boxes * (shape[1::-1] * 2), np.hstack([points - 1, points + 1])]).tolist()
    named = [imgaug.BoundingBox(*box, label=name) for box, name in zip(corners, [*classes, *_PROBES], strict=True)]
    return {
        "keypoints": imgaug.KeypointsOnImage.from_xy_array(points, shape),
        "bounding_boxes": imgaug.BoundingBoxesOnImage(named, shape),
    }


def _movement(batch: Any, old_shape: tuple[int, ...], new_shape: tuple[int, ...]) -> Warp | None:
    """What the code did to the points or, if it left those alone, to the small boxes around them."""
    before, after = _GRID * old_shape[1::-1], batch.keypoints[0].to_xy_array()
    if after.shape != before.shape or np.allclose(after, before, atol=1e-2):
        probes = [box for box in batch.bounding_boxes[0] if box.label in _PROBES]
        before = before[[_PROBES[box.label] for box in probes]]
        after = np.array([(box.center_x, box.center_y) for box in probes]).reshape(-1, 2)
    if np.allclose(after, before, atol=1e-2):
        return None
    if len(before) >= 6:
        rows = np.linalg.lstsq(np.column_stack([before, np.ones(len(before))]), after)[0].T
        fits: list[Any] = [geometry.affine(*rows.round(5).flat), cv2.findHomography(before, after)[0]]
        for matrix in fits:
            if matrix is not None and np.abs(geometry.project(matrix, before) - after).max() < _TOLERANCE:
                return Warp(np.asarray(matrix, np.float64), new_shape[1], new_shape[0])
    raise _LabelsWrong(_NOT_STRAIGHT)


def _check_boxes_kept(
    returned: Any, boxes: Floats, classes: Sequence[str], warp: Warp | None, shape: tuple[int, ...]
) -> Floats:
    """Gives the boxes that are still in view. The code may have left out only those that its movement cuts."""
    is_whole = [True] * len(boxes)
    if warp:
        visible = ByMatrix(shape[1], shape[0], [warp]).boxes(boxes, ellipse=False)
        is_whole = [bool(each and each.visibility > 0.999) for each in visible]
        boxes = (np.array([each.box for each in visible if each]).reshape(-1, 4) / (warp[1:] * 2)).clip(0, 1)
    found = Counter(box.label for box in returned if box.label not in _PROBES)
    if len(returned) == len(classes) + len(_PROBES) and list(found) == [None]:
        return boxes  # it made new boxes without copying their labels
    if not Counter(itertools.compress(classes, is_whole)) <= found <= Counter(classes):
        raise _LabelsWrong(_EDITS_BOXES)
    return boxes
