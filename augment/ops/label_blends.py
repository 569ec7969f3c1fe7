"""Steps that blend two versions of a picture by where its boxes or masks are."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core.errors import JobError
from ...core.images.masks import mask_pixels
from ..labels.follow import Follower
from ..pixels.canvas import Canvas
from ..rng import Rng, imgaug
from ..step import Step
from .via_imgaug import ColourRunner, members

iaa = imgaug.augmenters


def translate(augmenter: Any, place: str, paint: ColourRunner) -> Step | None:
    """For an augmenter that blends by boxes or masks, or holds one that does. None for any other."""
    generators = [getattr(member, "mask_generator", None) for member in members(augmenter)]
    by_boxes = [each for each in generators if isinstance(each, iaa.BoundingBoxesMaskGen)]
    by_masks = [each for each in generators if isinstance(each, iaa.SegMapClassIdsMaskGen)]
    if not by_boxes and not by_masks:
        return None
    by_name = any(each.labels is not None for each in by_boxes)

    def run(canvas: Canvas, rng: Rng) -> None:
        shape = (canvas.height, canvas.width, canvas.colours)
        boxes, classes = [], np.zeros(shape[:2], np.int32)
        for given in canvas.frame.objects[:1]:
            found, _ = Follower(canvas.motion).follow(given if by_masks else replace(given, masks=None))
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
