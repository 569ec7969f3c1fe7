"""Hue and saturation steps, each as a table applied in HSV. imgaug fills in the table, so the result is its own."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from ...core.images.picture import Pixels
from ..pixels import lut
from ..pixels.lut import Table
from ..rng import Rng
from ..step import Step, translates
from . import via_imgaug


@translates("AddToHueAndSaturation", how="hsv")
def _add(augmenter: Any, place: str) -> Step:
    def table(rng: Rng) -> Table:
        (hue,), (saturation,) = augmenter._draw_samples([None], rng.imgaug_rng())
        return np.asarray(augmenter._transform_image_cv2(lut.LEVELS[None].repeat(3, axis=2), hue, saturation)[0])

    return _in_hsv(augmenter, table)


@translates("MultiplyHueAndSaturation", how="hsv")
def _multiply(augmenter: Any, place: str) -> Step:
    """As imgaug does, this stretches hue from 180 levels to 255 before its child augmenters see it."""
    children = via_imgaug.Runner(augmenter.children)
    levels = lut.LEVELS[:, 0]
    shown = np.dstack([levels.astype(np.float32) / 180.0 * 255.0, levels]).astype(np.int16)

    def table(rng: Rng) -> Table:
        hue, saturation = children(rng, shown.copy()).images[0][0].T
        hue = np.mod(hue, 255).astype(np.float32) / 255.0 * 180
        return np.column_stack([hue, np.clip(saturation, 0, 255), levels]).astype(np.uint8)

    return _in_hsv(augmenter, table)


def _in_hsv(augmenter: Any, table: Callable[[Rng], Table]) -> Step:
    def paint(pixels: Pixels, rng: Rng) -> Pixels:
        hsv = lut.apply(table(rng), cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), in_place=True)
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)

    return via_imgaug.with_shortcut(augmenter, paint, channels=(3,) if augmenter.from_colorspace == "RGB" else ())
