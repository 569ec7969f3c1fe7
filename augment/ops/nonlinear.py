"""Steps that no matrix describes (elastic, piecewise and polar), and those that pool or blank the picture."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from ...core.images.picture import Pixels
from .. import geometry
from ..geometry import PixelMap, Warp
from ..pixels.canvas import Canvas
from ..pixels.warp import Border, remap
from ..rng import Rng, imgaug
from ..step import Step, translates
from . import via_imgaug
from .affine import BORDER_MODES, ORDERS, copies_objects

iaa = imgaug.augmenters


@translates("ElasticTransformation", how="nonlinear")
def _elastic(augmenter: Any, place: str) -> Step:
    def run(canvas: Canvas, rng: Rng) -> None:
        width, height = canvas.width, canvas.height
        drawn = augmenter._draw_samples(1, rng.imgaug_rng())
        dx, dy = augmenter._generate_shift_maps(
            (height, width), drawn.alphas[0], drawn.sigmas[0], drawn.random_states[0]
        )
        dx, dy = dx.astype(np.float32, copy=False), dy.astype(np.float32, copy=False)
        pixels = augmenter._augment_image_by_samples(canvas.pixels(), 0, drawn, dx, dy)
        canvas.redraw(
            pixels, PixelMap(lambda: geometry.pixel_centres(width, height) - cv2.merge([dx, dy]), width, height)
        )

    return Step(run, moves=True, refusal=copies_objects(augmenter.mode, place))


@translates("PiecewiseAffine", how="nonlinear")
def _piecewise_affine(augmenter: Any, place: str) -> Step:
    def run(canvas: Canvas, rng: Rng) -> None:
        width, height = canvas.width, canvas.height
        drawn, shape = augmenter._draw_samples(1, rng.imgaug_rng()), (height, width)
        transform = augmenter._get_transformer(shape, shape, drawn.nb_rows[0], drawn.nb_cols[0], drawn.jitter[0])
        if transform is None:
            return
        indices = transform(np.indices(shape)[::-1].reshape(2, -1).T).reshape(*shape, 2).astype(np.float32)
        pixels = canvas.pixels()
        if drawn.order[0] in (0, 1) and canvas.channels <= 4:
            fill = [float(drawn.get_clipped_cval(0, pixels.dtype))] * 4
            pixels = remap(pixels, indices, ORDERS[drawn.order[0]], Border(BORDER_MODES[drawn.mode[0]], fill))
        else:
            (pixels,) = augmenter._augment_images_by_samples([pixels.copy()], drawn)
        canvas.redraw(pixels, PixelMap(lambda: indices + np.float32(0.5), width, height))

    return Step(run, moves=True, refusal=copies_objects(augmenter.mode, place))


def to_polar(canvas: Canvas) -> None:
    """Distance from the middle runs across, and the angle down."""
    _rearrange(canvas, lambda pixels: iaa.WithPolarWarping._warp_arrays([pixels], False)[0][0])


def from_polar(canvas: Canvas, width: int, height: int) -> None:
    _rearrange(canvas, lambda pixels: iaa.WithPolarWarping._invert_warp_arrays([pixels], False, [(height, width)])[0])


def _rearrange(canvas: Canvas, move: Callable[[Pixels], Pixels]) -> None:
    """`move` copies pixels without blending, and fills with 0. So running it on coordinates gives their origins."""
    width, height = canvas.width, canvas.height

    def origins() -> Pixels:
        picked = cv2.merge([move(axis) for axis in cv2.split(geometry.pixel_centres(width, height))])
        return np.where(picked == 0, np.float32(-1), picked)

    pixels = move(canvas.pixels())
    canvas.redraw(pixels, PixelMap(origins, pixels.shape[1], pixels.shape[0]))


@translates("_AbstractPoolingBase", how="pooling")
def _pooling(augmenter: Any, place: str) -> Step:
    """imgaug pads the picture evenly to a whole number of blocks, and its own labels take no account of that."""

    def run(canvas: Canvas, rng: Rng) -> None:
        drawn = augmenter._draw_samples(1, rng.imgaug_rng())
        block_height, block_width = int(drawn[0][0]), int(drawn[1][0])
        extra_x, extra_y = -canvas.width % block_width, -canvas.height % block_height
        (pixels,) = augmenter._augment_images_by_samples([canvas.pixels()], drawn)
        height, width = pixels.shape[:2]
        scale = geometry.scaling(width / (canvas.width + extra_x), height / (canvas.height + extra_y))
        warp = Warp(scale.dot(geometry.shift(extra_x // 2, extra_y // 2)), width, height)
        canvas.redraw(pixels, None if augmenter.keep_size else warp)

    return Step(run, moves=not augmenter.keep_size)


@translates("TotalDropout", "Dropout2d", how="blanking")
def _blanking(augmenter: Any, place: str) -> Step:
    paint = via_imgaug.ColourRunner(augmenter)
    can_blank = getattr(augmenter, "nb_keep_channels", 0) == 0

    def run(canvas: Canvas, rng: Rng) -> None:
        paint(canvas, rng)
        canvas.motion.blanked |= can_blank and not canvas.pixels()[..., : canvas.colours].any()

    return Step(run, moves=can_blank)
