"""A picture brought to the size, channels and type that were asked for."""

from typing import NamedTuple

import cv2
import numpy as np

from ...augment import geometry
from ...augment.pixels.canvas import Canvas
from ...core.images.picture import Picture
from ..options import Options
from .padding import Array


class Placement(NamedTuple):
    """Where a picture lies in the image that is returned."""

    height: int
    width: int
    top: int = 0
    left: int = 0

    @property
    def region(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


def placement(picture: Picture | Canvas, options: Options) -> Placement:
    if options.size is None or options.fit == "stretch":
        return Placement(*options.size or (picture.height, picture.width))
    rows, columns = options.size
    scale = min(rows / picture.height, columns / picture.width)
    height, width = max(round(picture.height * scale), 1), max(round(picture.width * scale), 1)
    if options.fit == "pad":
        return Placement(height, width)
    return Placement(height, width, (rows - height) // 2, (columns - width) // 2)


def scale(canvas: Canvas, options: Options) -> None:
    """As a job's `resize` does. On a canvas, the scaling and a recipe's moves become one warp."""
    height, width, *_ = placement(canvas, options)
    if (height, width) != (canvas.height, canvas.width):
        matrix = geometry.scaling(width / canvas.width, height / canvas.height)
        canvas.move(geometry.Warp(matrix, width, height), cv2.INTER_LINEAR)


def scaled_mask(mask: Array, place: Placement) -> Array:
    if mask.shape == place[:2]:
        return mask
    return cv2.resize(mask, (place.width, place.height), interpolation=cv2.INTER_NEAREST_EXACT)


def converted(picture: Picture, channels: int, bits: int) -> Picture:
    if picture.channels == channels and picture.dtype.itemsize * 8 == bits:
        return picture
    pixels = picture.pixels
    if pixels.itemsize * 8 < bits:
        pixels = pixels.astype(np.uint16) * 257
    if picture.channels != channels and picture.channels <= 2:
        pixels = np.repeat(pixels[..., :1], channels, axis=2)
    elif picture.channels != channels:
        colours = np.ascontiguousarray(pixels[..., :3])
        pixels = colours if channels == 3 else cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
    return Picture.from_pixels(pixels)


def padded(pixels: Array, place: Placement, options: Options) -> Array:
    """In an array that PyTorch can take over as it is."""
    if options.size in (None, place[:2]):
        return pixels if pixels.flags.carray else pixels.copy()
    assert options.size
    image = np.full((*options.size, pixels.shape[2]), options.fill(pixels.itemsize * 8), pixels.dtype)
    image[place.region] = pixels
    return image
