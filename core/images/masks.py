"""Polygons and COCO's run lengths, drawn as masks."""

from array import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.uint8]  # of 0 and 1


class Runs(NamedTuple):
    """Lengths of runs of 0 and of 1 in turn, down each column; as text, in COCO's compressed form."""

    counts: "array[float] | str"
    width: float
    height: float


class Polygons(NamedTuple):
    rings: "tuple[array[float], ...]"  # x and y in turn

    @classmethod
    def of_box(cls, box: tuple[float, float, float, float]) -> "Polygons":
        left, top, right, bottom = box
        return cls((array("d", [left, top, right, top, right, bottom, left, bottom]),))

    def extent(self) -> tuple[float, float, float, float]:
        xs, ys = ([value for ring in self.rings for value in ring[axis::2]] for axis in (0, 1))
        return min(xs), min(ys), max(xs), max(ys)


Outline = Runs | Polygons


def fill_polygons(polygons: Polygons, width: int, height: int, scale: tuple[float, float] = (1, 1)) -> Mask:
    """The pixels whose centres are inside. Drawing libraries add the border, which makes an object a pixel too big."""
    mask = np.zeros((height, width), np.uint8)
    for ring in polygons.rings:
        x, y = (np.reshape(ring, (-1, 2)) * scale - 0.5).clip(-1e9, 1e9).T
        next_x, next_y = np.roll(x, -1), np.roll(y, -1)
        first, last = np.ceil(np.sort([y, next_y], axis=0)).clip(0, height).astype(np.intp)
        crossed = last - first  # rows, by each edge
        edge = np.repeat(np.arange(len(x)), crossed)
        if not edge.size:
            continue
        rows = first[edge] + np.arange(edge.size) - (crossed.cumsum() - crossed)[edge]
        along = (rows - y[edge]) / (next_y - y)[edge]
        columns = np.ceil(x[edge] + along * (next_x - x)[edge]).clip(0, width).astype(np.intp)
        top, bottom, left, right = rows.min(), rows.max() + 1, columns.min(), columns.max()
        crossings = np.zeros((bottom - top, right - left + 1), np.uint8)
        np.bitwise_xor.at(crossings, (rows - top, columns - left), 1)
        mask[top:bottom, left:right] |= np.bitwise_xor.accumulate(crossings, axis=1)[:, :-1]
    if not mask.any():  # thinner than a pixel, yet an object
        for ring in polygons.rings:
            points = np.reshape(ring, (-1, 2)) * scale
            columns, rows = points.clip(0, (width - 1, height - 1)).astype(np.intp).T
            mask[rows, columns] = 1
    return mask


def fill_runs(runs: Runs, width: int, height: int) -> Mask:
    """Raises ValueError, with the cause, where the runs are not those of an image of this size."""
    if (runs.width, runs.height) != (width, height):
        raise ValueError(f"its mask is {runs.width:g}x{runs.height:g} and the image is {width}x{height}")
    counts = np.array(_unpack(runs.counts) if isinstance(runs.counts, str) else runs.counts, np.float64)
    if (counts < 0).any() or (counts % 1).any() or counts.sum() != width * height:
        raise ValueError(f"the run lengths of its mask do not add up to {width}x{height} pixels")
    values = (np.arange(counts.size) % 2).astype(np.uint8)
    return np.ascontiguousarray(np.repeat(values, counts.astype(np.intp)).reshape(width, height).T)


def _unpack(text: str) -> list[int]:
    """Each character holds five bits of a signed number, lowest first, and a sixth that says that more follow."""
    counts: list[int] = []
    value = bits = 0
    for character in text:
        code = ord(character) - ord("0")
        if not 0 <= code < 64 or bits > 40:
            raise ValueError("the counts of its mask are not in COCO's compressed form")
        value |= (code & 31) << bits
        bits += 5
        if code < 32:
            value -= (code >> 4) << bits
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))  # later ones are differences
            value = bits = 0
    return counts
