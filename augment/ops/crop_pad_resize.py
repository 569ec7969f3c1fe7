"""Crops, pads and resizes."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from .. import geometry
from ..geometry import Warp
from ..pixels.canvas import Canvas
from ..pixels.resample import STRONG_SHRINK
from ..pixels.warp import Border
from ..rng import Rng, imgaug, sampler, samplers
from ..step import Step, translates
from .affine import copies_objects, stretch

_stock = imgaug.augmenters.size
_INTERPOLATIONS = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "cubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
}


def resize(canvas: Canvas, width: int, height: int, named: str | int) -> None:
    """A resize with a given interpolation. It is fused with other steps only if that looks the same."""
    interpolation = _INTERPOLATIONS[named] if isinstance(named, str) else named
    if (width, height) == (canvas.width, canvas.height):
        return
    is_averaged = min(width / canvas.width, height / canvas.height) < STRONG_SHRINK
    if canvas.is_resampled and is_averaged and interpolation != cv2.INTER_NEAREST:
        interpolation = cv2.INTER_LINEAR
    if interpolation == cv2.INTER_LINEAR:
        stretch(canvas, width, height)
        return
    if canvas.is_resampled or interpolation == cv2.INTER_NEAREST:
        canvas.picture()
    scale_x, scale_y = width / canvas.width, height / canvas.height
    stretch(canvas, width, height, interpolation)
    canvas.picture()
    if interpolation == cv2.INTER_NEAREST:  # OpenCV's takes the pixel under a corner, not the one under the centre
        drift = geometry.shift(0.5 * (scale_x % 1 > 0), 0.5 * (scale_y % 1 > 0))
        canvas.motion.stages[-1] = Warp(drift.dot(geometry.scaling(scale_x, scale_y)), width, height)


@translates("Resize", how="warp")
def _resize(augmenter: Any, place: str) -> Step:
    sides = [sampler(side) for side in (augmenter.size if isinstance(augmenter.size, tuple) else [augmenter.size])]
    interpolation = sampler(augmenter.interpolation)

    def run(canvas: Canvas, rng: Rng) -> None:
        drawn = [side(rng) for side in sides]
        first, second = (np.float32(side) if isinstance(side, float) else side for side in (drawn[0], drawn[-1]))
        shape = (canvas.height, canvas.width)
        height, width = augmenter._compute_height_width(shape, first, second, augmenter.size_order)
        resize(canvas, max(int(width), 1), max(int(height), 1), interpolation(rng))

    return Step(run, moves=True)


@translates("CropAndPad", how="warp")
def _crop_and_pad(augmenter: Any, place: str) -> Step:
    if augmenter.all_sides is not None:
        parameters = [augmenter.all_sides]
    elif augmenter.mode == "noop":
        parameters = [imgaug.parameters.Deterministic(0)]
    else:
        parameters = [augmenter.top, augmenter.right, augmenter.bottom, augmenter.left]
    each = 4 if len(parameters) == 1 and augmenter.sample_independently else 1
    amounts = [samplers(parameter) for parameter in parameters]
    mode, colour = sampler(augmenter.pad_mode), sampler(augmenter.pad_cval)

    def run(canvas: Canvas, rng: Rng) -> None:
        width, height = canvas.width, canvas.height
        drawn = [amount for side in amounts for amount in side(rng, each)]
        drawn *= 4 // len(drawn)
        if augmenter.mode == "percent":
            drawn = [round(share * side) for share, side in zip(drawn, (height, width) * 2, strict=True)]
        _crop(canvas, _stock._crop_prevent_zero_size(height, width, *(max(-int(side), 0) for side in drawn)))
        _pad(canvas, [max(int(side), 0) for side in drawn], mode(rng), colour(rng))
        if augmenter.keep_size:
            stretch(canvas, width, height)

    return Step(run, moves=True, refusal=copies_objects(augmenter.pad_mode, place, "pad_mode"))


@translates("CropToFixedSize", "CropToMultiplesOf", "CropToPowersOf", "CropToAspectRatio", how="warp")
def _crop_to(augmenter: Any, place: str) -> Step:
    def run(canvas: Canvas, rng: Rng) -> None:
        ((width, height),), (x,), (y,) = augmenter._draw_samples(_Shapes(canvas), rng.imgaug_rng())
        _crop(canvas, augmenter._calculate_crop_amounts(canvas.height, canvas.width, height, width, y, x))

    return Step(run, moves=True)


@translates("PadToFixedSize", "PadToMultiplesOf", "PadToPowersOf", "PadToAspectRatio", how="warp")
def _pad_to(augmenter: Any, place: str) -> Step:
    def run(canvas: Canvas, rng: Rng) -> None:
        ((width, height),), (x,), (y,), (mode,), (colour,) = augmenter._draw_samples(_Shapes(canvas), rng.imgaug_rng())
        sides = augmenter._calculate_paddings(canvas.height, canvas.width, height, width, x, y)
        _pad(canvas, sides, str(mode), colour.item())

    return Step(run, moves=True, refusal=copies_objects(augmenter.pad_mode, place, "pad_mode"))


class _Shapes:
    """Stands in for an imgaug batch, whose shapes are all that the size augmenters need to draw their values."""

    nb_rows = 1

    def __init__(self, canvas: Canvas) -> None:
        self._shape = (canvas.height, canvas.width, canvas.channels)

    def get_rowwise_shapes(self) -> list[tuple[int, int, int]]:
        return [self._shape]


def _crop(canvas: Canvas, sides: Sequence[int]) -> None:
    top, right, bottom, left = map(int, sides)
    if top or right or bottom or left:
        canvas.move(Warp(geometry.shift(-left, -top), canvas.width - left - right, canvas.height - top - bottom))


def _pad(canvas: Canvas, sides: Sequence[int], mode: str, colour: float) -> None:
    top, right, bottom, left = map(int, sides)
    if not (top or right or bottom or left):
        return
    warp = Warp(geometry.shift(left, top), canvas.width + left + right, canvas.height + top + bottom)
    canvas.check_size(warp.width, warp.height)
    if canvas.is_resampled and mode == "constant":
        canvas.move(warp, None, Border(cv2.BORDER_CONSTANT, [int(colour)] * canvas.channels))
    else:  # on its own a pad is only a copy, which costs less than a warp and loses nothing
        canvas.redraw(_stock.pad(canvas.pixels(), top, right, bottom, left, mode, colour), warp)
