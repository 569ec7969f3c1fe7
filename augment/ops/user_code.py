"""Steps that run users' own code, and steps that look at the labels."""

from typing import Any

import cv2
import numpy as np

from ...core.errors import JobError
from ...core.images.masks import mask_pixels
from ...core.images.picture import Pixels
from .. import geometry
from ..geometry import Floats, Warp
from ..labels import follow
from ..pixels.canvas import Canvas
from ..rng import Rng, imgaug
from ..step import Step, translates
from . import via_imgaug

iaa = imgaug.augmenters

_TRIAL_PICTURE = np.zeros((64, 96, 3), np.uint8)
_TRIALS = 24
_GRID = np.array([(x, y) for x in (0.3, 0.4, 0.55, 0.7) for y in (0.3, 0.45, 0.6, 0.7)])
_TOLERANCE = 0.75  # pixels


class _LeavesLabels(Exception):
    """The step moves pixels, and no matrix that it gives says where to."""


@translates("Lambda", how="custom")
def translate(augmenter: Any, place: str) -> Step:
    """Nothing is known of the code, so it is tried out: on a picture with one marked spot, and on a grid of points."""
    runner, paint = via_imgaug.Runner(augmenter), via_imgaug.Painter(augmenter)
    refusal = (
        f"{place}: it moves pixels, and does not move keypoints or boxes to match by a flip, crop, resize, affine or "
        "perspective transform. Give it a function for keypoints that does, or use imgaug's own augmenters."
    )
    try:
        movements = _trials(runner, _TRIAL_PICTURE)
    except _LeavesLabels:
        return via_imgaug.unfollowable(augmenter, refusal)
    except Exception:  # it wants another kind of picture, so the first real one will have to do
        movements = None
    moves, is_tried = movements is None or bool(movements), movements is not None

    def run(canvas: Canvas, rng: Rng) -> None:
        nonlocal is_tried
        seed, pixels, warp = rng.getrandbits(64), canvas.pixels(), None
        try:
            if canvas.frame.is_labelled and moves:
                if not is_tried:
                    _trials(runner, pixels)
                    is_tried = True
                warp = _movement(runner, Rng(seed, rng.step), pixels)
        except _LeavesLabels:
            raise JobError(refusal) from None
        if moves:
            canvas.redraw(runner(Rng(seed, rng.step), pixels.copy()).images[0], warp)
        else:
            paint(canvas, Rng(seed, rng.step))
        if canvas.frame.is_labelled and canvas.motion.size != (canvas.width, canvas.height):
            raise JobError(refusal)

    return Step(run, moves, mirrors=any(geometry.mirrors(warp.matrix) for warp in movements or ()))


@translates("AssertShape", "AssertLambda", "_SaveDebugImage", how="imgaug")
def _only_looks(augmenter: Any, place: str) -> Step:
    runner = via_imgaug.Runner(augmenter)

    def run(canvas: Canvas, rng: Rng) -> None:
        runner(rng, canvas.pixels().copy())

    return Step(run)


def with_labels_shown(augmenter: Any, place: str) -> Step | None:
    """For an augmenter that blends by boxes or masks, or holds one that does."""
    generators = [getattr(member, "mask_generator", None) for member in via_imgaug.family(augmenter)]
    by_boxes = [each for each in generators if isinstance(each, iaa.BoundingBoxesMaskGen)]
    by_masks = [each for each in generators if isinstance(each, iaa.SegMapClassIdsMaskGen)]
    if not by_boxes and not by_masks:
        return None
    paint, by_name = via_imgaug.Painter(augmenter), any(each.labels is not None for each in by_boxes)

    def run(canvas: Canvas, rng: Rng) -> None:
        shape = (canvas.height, canvas.width, canvas.colours)
        boxes, classes = [], np.zeros(shape[:2], np.int32)
        for given in canvas.frame.objects[:1]:
            found, _ = follow.Follower(canvas.motion).follow(given)
            if len(found.boxes) and by_name and not found.class_names:
                raise JobError(f"{place}: it picks boxes by their classes' names, and these records have none.")
            if len(found.boxes) and by_masks and not (found.masks and found.class_ids):
                raise JobError(f"{place}: it needs masks and class numbers, and these records lack them.")
            names = found.class_names or [None] * len(found.boxes)
            corners = found.boxes * (shape[1::-1] * 2)
            boxes = [imgaug.BoundingBox(*box, label=name) for box, name in zip(corners, names, strict=True)]
            for mask, number in zip(found.masks or (), found.class_ids, strict=False):
                classes[mask_pixels(mask, canvas.width, canvas.height) > 0] = number
        labels = {"bounding_boxes": imgaug.BoundingBoxesOnImage(boxes, shape)}
        if by_masks:
            labels["segmentation_maps"] = imgaug.SegmentationMapsOnImage(classes, shape)
        paint(canvas, rng, **labels)

    return Step(run)


def _trials(runner: via_imgaug.Runner, like: Pixels) -> list[Warp]:
    """The movements that were seen."""
    movements = [_movement(runner, Rng(seed), like) for seed in range(_TRIALS)]
    if not all(_spot_follows(runner, seed, warp, like) for seed, warp in enumerate(movements)):
        raise _LeavesLabels
    return [warp for warp in movements if warp]


def _movement(runner: via_imgaug.Runner, rng: Rng, pixels: Pixels) -> Warp | None:
    """What the augmenter does to points or, if it leaves those alone, to small boxes around them."""
    shape, before = pixels.shape, _GRID * pixels.shape[1::-1]
    boxes = [imgaug.BoundingBox(x - 1, y - 1, x + 1, y + 1, label=n) for n, (x, y) in enumerate(before)]
    batch = runner(
        rng,
        pixels.copy(),
        keypoints=imgaug.KeypointsOnImage.from_xy_array(before, shape),
        bounding_boxes=imgaug.BoundingBoxesOnImage(boxes, shape),
    )
    after = batch.keypoints[0].to_xy_array()
    if after.shape != before.shape or np.allclose(after, before, atol=1e-2):
        before = before[[box.label for box in batch.bounding_boxes[0]]]
        after = np.array([(box.center_x, box.center_y) for box in batch.bounding_boxes[0]]).reshape(-1, 2)
    if np.allclose(after, before, atol=1e-2):
        return None
    height, width = batch.images[0].shape[:2]
    return Warp(_fit(before, after), width, height)


def _fit(before: Floats, after: Floats) -> Floats:
    if len(before) >= 6:
        rows = np.linalg.lstsq(np.column_stack([before, np.ones(len(before))]), after)[0].T
        fits: list[Any] = [geometry.affine(*rows.round(5).flat), cv2.findHomography(before, after)[0]]
        for matrix in fits:
            if matrix is not None and np.abs(geometry.project(matrix, before) - after).max() < _TOLERANCE:
                return np.asarray(matrix, np.float64)
    raise _LeavesLabels


def _spot_follows(runner: via_imgaug.Runner, seed: int, warp: Warp | None, like: Pixels) -> bool:
    """Whether changing one spot of the picture changes the result where the labels say that the spot went."""
    plain, x, y = np.full_like(like, 40), like.shape[1] * 2 // 5, like.shape[0] * 2 // 5
    marked = plain.copy()
    marked[y - 3 : y + 3, x - 3 : x + 3] = 230
    first, second = (np.atleast_3d(runner(Rng(seed), each).images[0]).astype(float) for each in (plain, marked))
    if first.shape != second.shape or (warp is None and first.shape[:2] != plain.shape[:2]):
        return False
    change = np.abs(first - second).sum(axis=2)
    rows, columns = np.nonzero(change > change.max() / 2)
    if not len(rows) or max(np.ptp(rows) / change.shape[0], np.ptp(columns) / change.shape[1]) > 0.4:
        return True  # the spot is hidden or the change is everywhere, which says nothing
    expected = geometry.project(warp.matrix if warp else geometry.IDENTITY, np.array([x, y], float))
    return bool(np.hypot(*(expected - (columns.mean() + 0.5, rows.mean() + 0.5))) < 2.5)
