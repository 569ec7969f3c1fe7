"""Flips, turns, and affine and perspective steps, each as a matrix."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from .. import geometry
from ..geometry import Floats, Warp, affine
from ..pixels.canvas import Canvas
from ..pixels.warp import Border
from ..rng import Rng, imgaug, possible_values, sampler, samplers
from ..step import Step, translates

# By the names of NumPy and scikit-image, and then by those that only AffineCv2 has.
BORDER_MODES = {
    "constant": cv2.BORDER_CONSTANT,
    "edge": cv2.BORDER_REPLICATE,
    "symmetric": cv2.BORDER_REFLECT,
    "reflect": cv2.BORDER_REFLECT_101,
    "wrap": cv2.BORDER_WRAP,
}
_CV2_MODES = BORDER_MODES | {
    "replicate": cv2.BORDER_REPLICATE,
    "reflect": cv2.BORDER_REFLECT,
    "reflect_101": cv2.BORDER_REFLECT_101,
}
_COPYING_MODES = {"symmetric", "reflect", "reflect_101", "wrap", "mirror", 2, 3, 4}
ORDERS = {0: cv2.INTER_NEAREST, 1: cv2.INTER_LINEAR, 3: cv2.INTER_CUBIC}
_CV2_ORDERS = {"nearest": 0, "linear": 1, "cubic": 2, "lanczos4": 4}

Pair = Callable[[Rng], Sequence[float]]


def copies_objects(mode: Any, place: str, argument: str = "mode") -> str | None:
    """The refusal for a border mode that can show a second, unlabelled copy of an object."""
    modes = possible_values(mode) or mode.draw_samples((1000,), 0).tolist()
    if copying := sorted(map(str, _COPYING_MODES.intersection(modes))):
        return (
            f"{place}: `{argument}` can be {copying[0]}, which fills the border with copies of objects that would "
            f"have no label. Use `{argument}: constant`."
        )
    return None


def stretch(canvas: Canvas, width: int, height: int, interpolation: int = cv2.INTER_LINEAR) -> None:
    if (width, height) != (canvas.width, canvas.height):
        canvas.move(Warp(geometry.scaling(width / canvas.width, height / canvas.height), width, height), interpolation)


def fill_for(canvas: Canvas, colour: Sequence[float]) -> list[float]:
    """imgaug draws three values, and uses only the first unless the picture has as many channels or fewer."""
    values = colour[: canvas.channels] if canvas.channels <= 3 else [colour[0]] * canvas.channels
    return [int(value) for value in values]


@translates("Fliplr", "Flipud", how="warp")
def _flip(augmenter: Any, place: str) -> Step:
    chance, sideways = sampler(augmenter.p), isinstance(augmenter, imgaug.augmenters.Fliplr)

    def run(canvas: Canvas, rng: Rng) -> None:
        if chance(rng) >= 0.5:
            width, height = canvas.width, canvas.height
            matrix = affine(-1, 0, width, 0, 1, 0) if sideways else affine(1, 0, 0, 0, -1, height)
            canvas.move(Warp(matrix, width, height))

    return Step(run, moves=True, mirrors=True)


@translates("Rot90", how="warp")
def _quarter_turns(augmenter: Any, place: str) -> Step:
    turns = sampler(augmenter.k)

    def run(canvas: Canvas, rng: Rng) -> None:
        width, height = canvas.width, canvas.height
        for _ in range(int(turns(rng)) % 4):
            canvas.move(Warp(affine(0, -1, canvas.height, 1, 0, 0), canvas.height, canvas.width))
        if augmenter.keep_size:
            stretch(canvas, width, height)

    return Step(run, moves=True)


@translates("Affine", how="warp")
def _affine(augmenter: Any, place: str) -> Step:
    *translation, unit = augmenter.translate
    scale, translate = _pair(augmenter.scale), _pair(translation[0] if translation[1] is None else tuple(translation))
    rotate, shear = sampler(augmenter.rotate), _pair(augmenter.shear)
    shears_both_ways = augmenter._shear_param_type != "single-number"
    colour, mode, order = samplers(augmenter.cval), sampler(augmenter.mode), sampler(augmenter.order)

    def run(canvas: Canvas, rng: Rng) -> None:
        (x, y), (shear_x, shear_y) = translate(rng), shear(rng)
        if unit == "percent":
            x, y = x * canvas.width, y * canvas.height
        matrix = _about_centre(canvas, scale(rng), (x, y), rotate(rng), (shear_x, shear_y * shears_both_ways))
        fill, chosen_mode, chosen_order = colour(rng, 3), mode(rng), order(rng)
        if matrix is None:
            return
        warp = _fitted(matrix, canvas) if augmenter.fit_output else Warp(matrix, canvas.width, canvas.height)
        if chosen_order in ORDERS and augmenter.backend != "skimage":
            border = Border(
                BORDER_MODES[chosen_mode] if isinstance(chosen_mode, str) else chosen_mode, fill_for(canvas, fill)
            )
            canvas.move(warp, ORDERS[chosen_order], border)
            return
        canvas.check_size(warp.width, warp.height)
        stock = imgaug.augmenters.geometric
        transform = stock.tf.AffineTransform(geometry.to_opencv(warp.matrix))
        shape = (warp.height, warp.width, canvas.channels)
        pixels = canvas.pixels().copy()
        canvas.redraw(
            stock._warp_affine_arr(pixels, transform, chosen_order, chosen_mode, fill, shape, "skimage"), warp
        )

    return Step(run, moves=True, refusal=copies_objects(augmenter.mode, place))


@translates("AffineCv2", how="warp")
def _affine_cv2(augmenter: Any, place: str) -> Step:
    def run(canvas: Canvas, rng: Rng) -> None:
        scales, shifts, (angle,), (shear,), (fill,), (mode,), (order,) = augmenter._draw_samples(1, rng.imgaug_rng())
        x, y = (
            round(amount * side) if isinstance(amount, float) else amount
            for amount, side in ((shifts[0].item(), canvas.width), (shifts[1].item(), canvas.height))
        )
        matrix = _about_centre(canvas, (scales[0].item(), scales[1].item()), (x, y), angle, (shear, 0))
        if matrix is not None:
            border = Border(int(_CV2_MODES.get(mode, mode)), fill_for(canvas, fill))
            canvas.move(Warp(matrix, canvas.width, canvas.height), int(_CV2_ORDERS.get(order, order)), border)

    return Step(run, moves=True, refusal=copies_objects(augmenter.mode, place))


@translates("PerspectiveTransform", how="warp")
def _perspective(augmenter: Any, place: str) -> Step:
    def run(canvas: Canvas, rng: Rng) -> None:
        width, height = canvas.width, canvas.height
        drawn = augmenter._draw_samples([(height, width)], rng.imgaug_rng())
        warp = Warp(geometry.from_opencv(drawn.matrices[0]), drawn.max_widths[0], drawn.max_heights[0])
        canvas.move(warp, cv2.INTER_LINEAR, Border(int(drawn.modes[0]), fill_for(canvas, drawn.cvals[0])))
        if augmenter.keep_size:
            stretch(canvas, width, height)

    return Step(run, moves=True, refusal=copies_objects(augmenter.mode, place))


def _pair(parameter: Any) -> Pair:
    """x and y from a parameter each, or the same value for both from one."""
    if isinstance(parameter, tuple):
        x, y = map(sampler, parameter)
        return lambda rng: (x(rng), y(rng))
    both = sampler(parameter)
    return lambda rng: (both(rng),) * 2


def _about_centre(
    canvas: Canvas, scale: Sequence[float], translation: Sequence[float], degrees: float, shear: Sequence[float]
) -> Floats | None:
    """imgaug's matrix: shear along y, scale, shear along x, rotate, translate. None if that moves nothing."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    along_x, along_y = math.tan(math.radians(shear[0])), math.tan(math.radians(shear[1]))
    b, d = -scale[1] * (along_x * cos + sin), scale[1] * (cos - along_x * sin)
    a, c = scale[0] * cos + b * along_y, scale[0] * sin + d * along_y
    if math.dist((a, b, c, d, *translation), (1, 0, 0, 1, 0, 0)) < 1e-9:
        return None
    if abs(a * d - b * c) < 1e-12:
        raise ValueError("it drew a scale of zero")
    x, y = canvas.width / 2, canvas.height / 2
    return affine(a, b, x + translation[0] - a * x - b * y, c, d, y + translation[1] - c * x - d * y)


def _fitted(matrix: Floats, canvas: Canvas) -> Warp:
    """For `fit_output`: shifted and sized so that the centres of the four corner pixels just fit."""
    corners = geometry.project(matrix, np.array(geometry.rectangle(0.5, 0.5, canvas.width - 0.5, canvas.height - 0.5)))
    low = corners.min(axis=0)
    width, height = np.ceil(corners.max(axis=0) - low + 1 - 1e-9).tolist()
    return Warp(geometry.shift(*(0.5 - low)).dot(matrix), int(width), int(height))
