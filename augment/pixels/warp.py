"""Warping and shrinking arrays, each in the quickest way that suits it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ...core.images.picture import Picture, Pixels
from .. import geometry
from ..geometry import Floats, Warp
from . import kernel, lut
from .lut import Table

Region = tuple[int, int, int, int]  # left, top, right, bottom


class Border(NamedTuple):
    """How a warp fills the area outside its input."""

    mode: int  # OpenCV's
    fill: Sequence[float]  # for each channel


NO_BORDER = Border(cv2.BORDER_CONSTANT, (0, 0, 0, 0))


def remap(pixels: Pixels, indices: Pixels, interpolation: int, border: Border) -> Pixels:
    """`indices` has the x and y to read each pixel from. They are split, as OpenCV 5.1 misreads a two-channel map."""
    x, y = cv2.split(indices)
    return cv2.remap(pixels, x, y, interpolation, None, *border).reshape(*x.shape, *pixels.shape[2:])


def warp_pixels(pixels: Pixels, warp: Warp, interpolation: int, border: Border, table: Table | None = None) -> Pixels:
    """The `table` is applied afterwards."""
    matrix, size = geometry.to_opencv(warp.matrix), (warp.width, warp.height)
    result = np.empty((warp.height, warp.width, *pixels.shape[2:]), pixels.dtype)
    is_simple = interpolation == cv2.INTER_LINEAR and border.mode in (cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE)
    if not geometry.is_affine(matrix):
        cv2.warpPerspective(pixels, matrix, size, result, interpolation, *border)
    elif is_simple and kernel.can_warp(pixels, back := geometry.inverse(matrix), result):
        kernel.warp(pixels, back, result, border.fill[:3] if border.mode == cv2.BORDER_CONSTANT else None, table)
        return result
    else:  # from a cropped view it takes a third longer than from a copy
        cv2.warpAffine(np.ascontiguousarray(pixels), matrix[:2], size, result, interpolation, *border)
    return lut.apply(table, result, in_place=True)


def channel_groups(channels: int) -> list[slice]:
    """Groups of up to four, which is the most that OpenCV's fill colours and some of its functions take."""
    return [slice(first, first + 4) for first in range(0, channels, 4)]


def shrink(picture: Picture, region: Region, across: float, down: float) -> tuple[Picture, Floats]:
    """A region averaged down to near these scales, and the matrix that takes it back to its place in the picture."""
    left, top, right, bottom = region
    x, y = _halvings(across, right - left), _halvings(down, bottom - top)
    if picture.is_encoded and picture.lossy and min(right - left, bottom - top) >= 4 * max(x, y):
        # Start at a whole pixel of the reduced decode, which gives up less than one of the result's at the edge.
        left, top = (edge + -edge % math.gcd(x, y) for edge in (left, top))
        region = left, top, right, bottom
    width, height = (right - left) // x, (bottom - top) // y
    halved = picture.shared((region, x, y), lambda: _halve(picture, region, x, y))
    # Up to a ratio of 1.5, interpolating weighs pixels much as averaging does, in a third of the time.
    size = (
        math.ceil(width * across * x - 1e-6) if x > 1 and across * x < 0.666 else width,
        math.ceil(height * down * y - 1e-6) if y > 1 and down * y < 0.666 else height,
    )
    placing = geometry.affine(x * width / size[0], 0, left, 0, y * height / size[1], top)
    if size == (width, height):
        return halved, placing
    return halved.shared(size, lambda: resized(halved.pixels, size, cv2.INTER_AREA)), placing


def _halvings(scale: float, length: int) -> int:
    """The greatest power of two by which a side can shrink on its way to this scale."""
    return 1 << max(min(int(1.0001 / scale), length).bit_length() - 1, 0)


def _halve(picture: Picture, region: Region, x: int, y: int) -> Picture:
    pixels, done = picture.reduced(math.gcd(x, y, *region[:2]))
    left, top, right, bottom = region
    width, height = (right - left) // x, (bottom - top) // y
    x, y, left, top = x // done, y // done, left // done, top // done
    halved = Picture.from_pixels(pixels[top : top + height * y, left : left + width * x])
    while x > 1 or y > 1:
        x, y = max(x // 2, 1), max(y // 2, 1)
        halved = resized(halved.pixels, (width * x, height * y), cv2.INTER_LINEAR)
    return halved


def resized(pixels: Pixels, size: tuple[int, int], interpolation: int) -> Picture:
    parts = [
        cv2.resize(pixels[..., group], size, interpolation=interpolation) for group in channel_groups(pixels.shape[2])
    ]
    return Picture.from_pixels(parts[0] if len(parts) == 1 else np.dstack(parts))
