"""Warping and shrinking arrays with OpenCV, in the ways that it does fastest."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ...core.images.picture import Picture, Pixels
from .. import geometry
from ..geometry import Floats, Warp

Region = tuple[int, int, int, int]  # left, top, right, bottom

_FITS_IN_CACHE = 3 << 20  # bytes
_TILE_WIDTH, _TILE_HEIGHT = 384, 256
_WIDEST_KERNEL = 5  # pixels to either side


class Border(NamedTuple):
    """What a step shows where it looks beyond its input."""

    mode: int  # OpenCV's
    fill: Sequence[float]  # for each channel


NO_BORDER = Border(cv2.BORDER_CONSTANT, (0, 0, 0, 0))


def remap(pixels: Pixels, indices: Pixels, interpolation: int, border: Border) -> Pixels:
    """`indices` holds the x and y to read each pixel from. They go in apart: OpenCV 5.1 misreads them together."""
    x, y = cv2.split(indices)
    return cv2.remap(pixels, x, y, interpolation, None, *border).reshape(*x.shape, *pixels.shape[2:])


def warp_pixels(pixels: Pixels, warp: Warp, interpolation: int, border: Border) -> Pixels:
    matrix, size = geometry.to_opencv(warp.matrix), (warp.width, warp.height)
    result = np.empty((warp.height, warp.width, *pixels.shape[2:]), pixels.dtype)
    if not geometry.is_affine(matrix):
        cv2.warpPerspective(pixels, matrix, size, result, interpolation, *border)
    elif pixels.nbytes > _FITS_IN_CACHE and border.mode in (cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE):
        _warp_in_tiles(pixels, matrix, result, interpolation, border)
    else:  # from a cropped view it takes a third longer than from a copy
        cv2.warpAffine(np.ascontiguousarray(pixels), matrix[:2], size, result, interpolation, *border)
    return result


def _warp_in_tiles(pixels: Pixels, matrix: Floats, result: Pixels, interpolation: int, border: Border) -> None:
    """Reading a large picture at a slant waits on memory. A tile's source, copied row by row, is in the cache."""
    (a, b, c), (d, e, f), _ = geometry.inverse(matrix).tolist()
    for y, x in itertools.product(range(0, result.shape[0], _TILE_HEIGHT), range(0, result.shape[1], _TILE_WIDTH)):
        tile = result[y : y + _TILE_HEIGHT, x : x + _TILE_WIDTH]
        height, width = tile.shape[:2]
        start_x, start_y = a * x + b * y + c, d * x + e * y + f
        columns = _reach(start_x, a * width, b * height, pixels.shape[1])
        rows = _reach(start_y, d * width, e * height, pixels.shape[0])
        back = np.array(((a, b, start_x - columns.start), (d, e, start_y - rows.start)))
        flags = interpolation | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(pixels[rows, columns].copy(), back, (width, height), tile, flags, *border)


def _reach(start: float, across: float, down: float, length: int) -> slice:
    low = min(max(int(start + min(across, 0) + min(down, 0)) - _WIDEST_KERNEL, 0), max(length - _WIDEST_KERNEL, 0))
    return slice(low, max(int(start + max(across, 0) + max(down, 0)), low) + _WIDEST_KERNEL)


def fours(channels: int) -> list[slice]:
    """OpenCV's colours, and some of its functions, stop at four channels."""
    return [slice(first, first + 4) for first in range(0, channels, 4)]


def shrink(picture: Picture, region: Region, across: float, down: float) -> tuple[Picture, Floats]:
    """A region averaged down to near these scales, and the matrix that takes it back to its place in the picture."""
    left, top, right, bottom = region
    x, y = _halvings(across, right - left), _halvings(down, bottom - top)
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
    parts = [cv2.resize(pixels[..., four], size, interpolation=interpolation) for four in fours(pixels.shape[2])]
    return Picture.from_pixels(parts[0] if len(parts) == 1 else np.dstack(parts))
