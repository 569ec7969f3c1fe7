"""Pictures with flat-coloured objects, whose pixels say where their boxes should be."""

import cv2
import numpy as np
import yaml

from augbeam.augment.recipe import Recipe
from augbeam.augment.settings import AugmentSettings
from augbeam.core.images.picture import Picture
from augbeam.core.model import Frame, Objects


def recipe(steps, **settings):
    """From YAML text, a list of steps or an imgaug augmenter."""
    if hasattr(steps, "augment_batch_"):
        return Recipe(AugmentSettings(recipe=steps, **settings))
    return Recipe(AugmentSettings(steps=yaml.safe_load(steps) if isinstance(steps, str) else steps, **settings))


def apply(steps, scene, seed=0, **settings):
    return recipe(steps, **settings).draw(seed).apply(scene)


def through(steps, pixels, seed=0):
    return apply(steps, Frame(Picture.from_pixels(pixels)), seed).frame.picture.pixels


def painted(width, height, boxes, **attached):
    """Up to three objects, each alone in a channel, so that blending never makes one look like another."""
    pixels = np.zeros((height, width, 3), np.uint8)
    for channel, (left, top, right, bottom) in enumerate(boxes):
        pixels[top:bottom, left:right, channel] = 255
    fractions = np.array(boxes, float).reshape(-1, 4) / (width, height, width, height)
    return Frame(Picture.from_pixels(pixels), (Objects(fractions, **attached),))


def with_masks(scene):
    (objects,) = scene.objects
    masks = [(scene.picture.pixels[..., channel] > 0).astype(np.uint8) for channel in range(len(objects.boxes))]
    return Frame(scene.picture, (Objects(objects.boxes, masks, objects.keypoints, objects.keypoint_names),))


def boxes_in_pixels(outcome, index=0):
    picture = outcome.frame.picture
    return outcome.frame.objects[index].boxes * ((picture.width, picture.height) * 2)


def extent(where):
    rows, columns = np.nonzero(where)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) if len(rows) else None


def textured(width=96, height=64, channels=3, seed=0):
    """Smooth, and different everywhere."""
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 8 + 1, width // 8 + 1, channels), np.uint8)
    return np.dstack(
        [cv2.resize(coarse[..., c], (width, height), interpolation=cv2.INTER_CUBIC) for c in range(channels)]
    )


def psnr(first, second):
    assert first.shape == second.shape
    return 10 * np.log10(255**2 / max(np.mean((first.astype(float) - second) ** 2), 1e-6))
