"""Outlines for the shapes that drawing tools offer beside polygons."""

import math
from array import array
from collections.abc import Sequence

import numpy as np

from ...core.images.masks import Bitmap, Polygons, Runs
from .model import Fault

_ELLIPSE_POINTS = 64
MAX_MASK_PIXELS = 1 << 28


def polygon(values: Sequence[float]) -> Polygons:
    if len(values) < 6 or len(values) % 2:
        raise Fault("a polygon needs x and y for each of three or more points. Draw it again, or delete it.")
    return Polygons((array("d", values),))


def ellipse(x: float, y: float, across: float, down: float, degrees: float = 0) -> Polygons:
    """`across` and `down` are its radii before it is rotated clockwise."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    angles = (2 * math.pi * step / _ELLIPSE_POINTS for step in range(_ELLIPSE_POINTS))
    points = ((across * math.cos(angle), down * math.sin(angle)) for angle in angles)
    return polygon([value for u, v in points for value in (x + u * cos - v * sin, y + u * sin + v * cos)])


def placed(patch: Bitmap, left: int, top: int, size: tuple[float, float] | None) -> Runs:
    """A mask that covers only part of the image, as run lengths over all of it."""
    if size is None or size[0] * size[1] > MAX_MASK_PIXELS:
        raise Fault("the image's size, which a mask needs, is missing or too large. Export the annotations again.")
    width, height = map(int, size)
    if not (-patch.shape[1] < left < width and -patch.shape[0] < top < height):
        raise Fault("this mask lies outside the image. Delete it.")
    patch = patch[max(-top, 0) : height - top, max(-left, 0) : width - left]
    columns, rows = np.nonzero(np.diff(np.pad(patch.T > 0, ((0, 0), (1, 1)))))
    changes = (columns + max(left, 0)) * height + rows + max(top, 0)
    return Runs(array("d", np.diff(changes, prepend=0, append=width * height)), width, height)
