"""A mask of any form as COCO's run lengths, or as the one polygon that a line of YOLO text holds."""

from array import array

import numpy as np
from numpy.typing import NDArray

from ...core.images.masks import Bitmap, Mask, Polygons, fill_polygons, mask_pixels

Points = NDArray[np.float64]  # N x 2, in pixels


def bitmap(mask: Mask, width: int, height: int) -> Bitmap:
    """At the picture's size."""
    pixels = mask_pixels(mask, width, height) > 0
    if pixels.shape != (height, width):
        rows, columns = (
            (np.arange(new) * 2 + 1) * old // (2 * new) for new, old in zip((height, width), pixels.shape, strict=False)
        )
        pixels = pixels[np.ix_(rows, columns)]
    return np.ascontiguousarray(pixels).reshape(height, width).view(np.uint8)


def rings_in_pixels(polygons: Polygons, width: int, height: int) -> list[Points]:
    scale = np.divide((width, height), polygons.size or (width, height))
    return [np.reshape(ring, (-1, 2)) * scale for ring in polygons.rings]


def run_lengths(pixels: Bitmap) -> str:
    """In COCO's compressed form, which `masks.fill_runs` reads."""
    edges = np.flatnonzero(np.diff(pixels.T.ravel(), prepend=np.uint8(0)))
    counts = np.diff(edges, prepend=0, append=pixels.size)
    counts[3:] -= counts[1:-2].copy()
    text = bytearray()
    for value in counts.tolist():
        while not -16 <= value < 16:
            text.append(ord("0") + (value & 31 | 32))
            value >>= 5
        text.append(ord("0") + (value & 31))
    return text.decode()


def one_polygon(mask: Mask, width: int, height: int) -> tuple[Points | None, bool]:
    """A polygon that covers the same pixels, or None if there are none; and whether it joins several outlines."""
    if isinstance(mask, Polygons):
        rings, size = rings_in_pixels(mask, width, height), np.array([width, height])
        whole = _joined(rings)
        is_inside = whole.min() >= -1 and (whole <= size + 1).all()
        if is_inside and (len(rings) == 1 or _covers(whole, bitmap(mask, width, height))):  # parts may overlap
            return whole.clip(0, size), len(rings) > 1
    rings = _traced(bitmap(mask, width, height))
    return _joined(rings) if rings else None, len(rings) > 1


def _covers(polygon: Points, pixels: Bitmap) -> bool:
    return np.array_equal(fill_polygons(Polygons((array("d", polygon.ravel()),)), *pixels.shape[::-1]), pixels)


def _traced(pixels: Bitmap) -> list[Points]:
    """The outline of each part and hole, along the edges of its pixels.

    OpenCV traces through the centres of pixels, which shrinks an object. At twice the size, those round to the edges.
    """
    import cv2

    left, top, across, down = cv2.boundingRect(pixels)
    if not across:
        return []
    doubled = pixels[top : top + down, left : left + across].repeat(2, axis=0).repeat(2, axis=1)
    rings = []
    for contour in cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        points = (contour.reshape(-1, 2) + 1) // 2 + (left, top)
        rings.append(points[(points != np.roll(points, 1, axis=0)).any(axis=1)].astype(np.float64))
    return rings


def _joined(rings: list[Points]) -> Points:
    """Each further ring is reached by a short line and left by the same, so the join covers nothing."""
    whole, *others = sorted(rings, key=len, reverse=True)
    for ring in others:
        steps = len(whole) // 500 + 1, len(ring) // 100 + 1  # a near enough pair of points, in bounded time
        distances = np.square(whole[:: steps[0], None] - ring[:: steps[1]]).sum(axis=2)
        here, there = np.multiply(np.unravel_index(distances.argmin(), distances.shape), steps)
        whole = np.concatenate([whole[: here + 1], ring[there:], ring[: there + 1], whole[here:]])
    return whole
