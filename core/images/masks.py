"""An object's mask, which stays in the form that it came in until its pixels are needed."""

from array import array
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import codec
from .png import encode_png

Bitmap = NDArray[np.uint8]  # of 0 and 1


class Runs(NamedTuple):
    """Lengths of runs of 0 and of 1 in turn, down each column; as text, in COCO's compressed form."""

    counts: "array[float] | str"
    width: float
    height: float


class Polygons(NamedTuple):
    rings: "tuple[array[float], ...]"  # x and y in turn
    size: tuple[float, float] | None = None  # what the picture measures in their units, if those are not its pixels

    @classmethod
    def of_box(cls, box: tuple[float, float, float, float]) -> "Polygons":
        left, top, right, bottom = box
        return cls((array("d", [left, top, right, top, right, bottom, left, bottom]),))

    def extent(self) -> tuple[float, float, float, float]:
        xs, ys = ([value for ring in self.rings for value in ring[axis::2]] for axis in (0, 1))
        return min(xs), min(ys), max(xs), max(ys)


Outline = Runs | Polygons
Mask = NDArray[Any] | bytes | Outline  # bytes are an encoded image


def mask_pixels(mask: Mask, width: int, height: int) -> NDArray[Any]:
    """Zero where the object is not. `width` and `height` are its picture's."""
    if isinstance(mask, Polygons):
        across, down = mask.size or (width, height)
        return fill_polygons(mask, width, height, (width / across, height / down))
    if isinstance(mask, Runs):
        return fill_runs(mask, int(mask.width), int(mask.height))
    return _decode_mask(mask) if isinstance(mask, bytes) else mask


def mask_bytes(mask: Mask, width: int, height: int) -> bytes:
    if isinstance(mask, bytes):
        return mask
    pixels = mask_pixels(mask, width, height)
    return encode_png(pixels if pixels.dtype in (np.uint8, np.uint16) else (pixels > 0).view(np.uint8))


def _decode_mask(data: bytes) -> NDArray[Any]:
    """The background may be stored as transparent, as black or as a palette's first entry."""
    pixels = codec.decode(data)
    if pixels.shape[2] in (2, 4) and not pixels[..., -1].all():
        return np.ascontiguousarray(pixels[..., -1])
    mask = pixels[..., 0] if pixels.shape[2] <= 2 else np.asarray(pixels[..., :3].max(axis=2))
    if codec.sniff(data) == "jpeg":  # compression leaves faint ripples round an edge, which are not the object
        return np.where(mask > mask.max() // 2, mask, 0)
    return codec.decode_indices(data)[..., 0].copy() if codec.palette_of(data) and mask.all() else mask


def fill_polygons(polygons: Polygons, width: int, height: int, scale: tuple[float, float] = (1, 1)) -> Bitmap:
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


def fill_runs(runs: Runs, width: int, height: int) -> Bitmap:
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
