"""Carries out a run of fused geometric steps on pixels, resampling them once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np

from ...core.images.picture import Picture, Pixels
from .. import geometry
from ..geometry import Floats, Warp
from . import lut
from .lut import Table
from .warp import Border, Region, channel_groups, resized, shrink, warp_pixels

# Interpolating skips source pixels once a picture shrinks to less than half, so it is averaged down first.
_ALIASES_BELOW = 0.499
# A resize on its own is averaged only below this scale. Above it, the result is exactly imgaug's.
STRONG_SHRINK = 0.334
# A border fades in over one source pixel. After a greater enlargement, that would look softer than imgaug's.
_SHARP_BORDER_UP_TO = 1.5
# Fusing a shrink with a later enlargement keeps detail that imgaug loses. Up to this factor, that does not show.
_MOST_REGAINED = 1.4


class Cutoff(NamedTuple):
    """The picture's edges after an earlier step, and the colour that a later step fills in outside them."""

    frame: Warp
    fill: Sequence[float]


@dataclass
class Resampling:
    """Several warps, multiplied into one matrix. `width` and `height` are the result's."""

    width: int
    height: int
    matrix: Floats = field(default_factory=lambda: geometry.IDENTITY)
    interpolation: int | None = None  # OpenCV's; None while pixels only change places
    blends: int = 0  # how many of the steps have an interpolation
    coarsest: float = 1.0  # the smallest scale after any of the steps
    was_halved: bool = False  # whether both sides were at half their length or less after some step
    region: Region | None = None  # with `border`: the part of the source that it surrounds
    border: Border | None = None
    cutoffs: list[Cutoff] = field(default_factory=list)

    @property
    def source_region(self) -> Region | None:
        """The part of the source that it reads from, where that is known."""
        return self.region or self._whole_pixels()

    def add(self, warp: Warp, interpolation: int | None, border: Border | None) -> bool:
        """Fuse one more step. Returns False, and changes nothing, if the result would differ from doing them apart."""
        if interpolation is not None and self.interpolation is not None:
            if cv2.INTER_NEAREST in (interpolation, self.interpolation):
                return False
            if self._regains_detail(warp):
                return False
            interpolation = max(interpolation, self.interpolation)
        if border is not None:
            region = self._whole_pixels()
            if region and max(_scales(self.matrix)) <= _SHARP_BORDER_UP_TO:
                self.region, self.border = region, border
            elif border.mode == cv2.BORDER_CONSTANT:
                self.cutoffs.append(Cutoff(Warp(self.matrix, self.width, self.height), border.fill))
            else:
                return False
        self.matrix, self.width, self.height = warp.matrix.dot(self.matrix), warp.width, warp.height
        scales = _scales(self.matrix)
        self.coarsest, self.was_halved = min(self.coarsest, *scales), self.was_halved or max(scales) < 0.5001
        if interpolation is not None:
            self.interpolation, self.blends = interpolation, self.blends + 1
        return True

    def apply(self, picture: Picture, table: Table | None = None) -> Pixels:
        """Resample, and then apply the table. May give the picture's own pixels, or a view of them."""
        region = self.region or (0, 0, picture.width, picture.height)
        whole_pixels = self._whole_pixels()
        limit = STRONG_SHRINK if whole_pixels and self.blends == 1 else _ALIASES_BELOW
        across, down = _scales(self.matrix)
        starts_halved = self.was_halved and (self.blends > 1 or picture.prefers_reduced)
        if starts_halved:  # the finest detail is lost anyway, and a decoder can leave it out at less cost
            across, down = min(across, 0.5), min(down, 0.5)
        if self.interpolation in (None, cv2.INTER_NEAREST) or (min(across, down) >= limit and not starts_halved):
            if whole_pixels:
                return lut.apply(table, self._cut_resize_and_turn(picture, whole_pixels), in_place=False)
            return self._warp(picture, region, table)
        smaller, placing = shrink(picture, whole_pixels or region, across, down)
        # Little scaling is left. Do it linearly, since a cubic would sharpen what was just averaged.
        rest = replace(self, matrix=self.matrix.dot(placing), interpolation=cv2.INTER_LINEAR, region=None)
        rest.cutoffs = [Cutoff(frame._replace(matrix=frame.matrix.dot(placing)), fill) for frame, fill in self.cutoffs]
        everything = (0, 0, smaller.width, smaller.height)
        if rest._whole_pixels() == everything:
            return lut.apply(table, rest._cut_resize_and_turn(smaller, everything), in_place=False)
        return rest._warp(smaller, everything, table)

    def _regains_detail(self, warp: Warp) -> bool:
        """Whether the step enlarges what was shrunk, which is how a recipe asks for a low resolution."""
        return min(1, *_scales(warp.matrix.dot(self.matrix))) > self.coarsest * _MOST_REGAINED

    def _warp(self, picture: Picture, region: Region, table: Table | None) -> Pixels:
        left, top, right, bottom = region
        source = picture.pixels[top:bottom, left:right]
        warp = Warp(self.matrix.dot(geometry.shift(left, top)), self.width, self.height)
        interpolation = cv2.INTER_NEAREST if self.interpolation is None else self.interpolation
        mode, colour = self.border or Border(cv2.BORDER_REPLICATE, (0,) * picture.channels)
        if not self.cutoffs and picture.channels <= 4:
            return warp_pixels(source, warp, interpolation, Border(mode, colour), table)
        parts = []
        for group in channel_groups(picture.channels):
            parts.append(warp_pixels(source[..., group], warp, interpolation, Border(mode, colour[group])))
            for frame, fill in self.cutoffs:
                lines = geometry.sides(frame.matrix.dot(geometry.inverse(self.matrix)), frame.width, frame.height)
                geometry.paint_outside(parts[-1], lines, fill[group])
        return lut.apply(table, parts[0] if len(parts) == 1 else np.dstack(parts), in_place=True)

    def _whole_pixels(self) -> Region | None:
        """The upright rectangle of source pixels that fills the result exactly, if there is one."""
        if self.border or self.cutoffs or not geometry.keeps_axes(self.matrix):
            return None
        (a, b, x), (c, d, y), _ = self.matrix.tolist()
        if abs(a) > abs(b):
            xs, ys = (-x / a, (self.width - x) / a), (-y / d, (self.height - y) / d)
        else:
            xs, ys = (-y / c, (self.height - y) / c), (-x / b, (self.width - x) / b)
        edges = min(xs), min(ys), max(xs), max(ys)
        left, top, right, bottom = rounded = round(edges[0]), round(edges[1]), round(edges[2]), round(edges[3])
        return rounded if math.dist(edges, rounded) < 1e-4 and left < right and top < bottom else None

    def _cut_resize_and_turn(self, picture: Picture, region: Region) -> Pixels:
        left, top, right, bottom = region
        (a, b, _), (c, d, _), _ = self.matrix.tolist()
        transposed = abs(b) > abs(a)
        size = (self.height, self.width) if transposed else (self.width, self.height)
        pixels = picture.pixels[top:bottom, left:right]
        if self.interpolation is not None and size != (right - left, bottom - top):
            whole, interpolation = pixels, self.interpolation
            pixels = picture.shared((region, size, interpolation), lambda: resized(whole, size, interpolation)).pixels
        if transposed:
            pixels = cv2.transpose(pixels) if picture.channels <= 4 else pixels.swapaxes(0, 1).copy()
        if a + b < 0 or c + d < 0:
            pixels = cv2.flip(pixels, -1 if a + b < 0 and c + d < 0 else int(a + b < 0))
        return np.atleast_3d(pixels)


def _scales(matrix: Floats) -> tuple[float, float]:
    """The factors by which it scales the source's width and height."""
    (a, b, _), (c, d, _), (_, _, w) = matrix.tolist()
    return math.hypot(a, c) / abs(w), math.hypot(b, d) / abs(w)
