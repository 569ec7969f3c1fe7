"""The commonest warp as compiled code: affine and bilinear, on 8-bit RGB, followed by a look-up table.

All its arithmetic is on integers, so every processor gives the same bytes.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.images.codec import MAX_SIDE
from ...core.images.picture import Pixels
from ..geometry import Floats
from . import lut
from .lut import Table

if TYPE_CHECKING:  # LLVM is loaded only by a job that needs it
    from .simd import Function, Value

_LANES = 16  # pixels that are worked on together
_ROWS_AHEAD = 8
_FRACTION = 15  # bits of a coordinate that lie after the point
_FAR = 40_000 << _FRACTION  # outside any picture, yet with room to spare in 32 bits


class _Kernel(NamedTuple):
    run: Callable[..., None]
    applies_tables: bool


def can_warp(pixels: Pixels, back: Floats, result: Pixels) -> bool:
    """The kernel checks nothing itself. Within these limits, none of its addresses or coordinates overflow."""
    height, width = pixels.shape[:2]
    (a, b, c), (d, e, f), _ = back.tolist()
    is_rgb = pixels.dtype == np.uint8 and pixels.shape[2:] == (3,)
    is_sized = width >= 3 and max(height, width) <= MAX_SIDE and result.shape[1] >= _LANES
    is_moderate = math.hypot(a, b, d, e) < 64 and math.hypot(c, f) < 1e8
    return is_rgb and is_sized and is_moderate and height * max(pixels.strides[0], 3 * width) < 2**31


def warp(
    pixels: Pixels,
    back: Floats,
    result: Pixels,
    fill: Sequence[float] | None,
    table: Table | None,
    cpu: str | None = None,
) -> None:
    """`back` takes an index into `result` to one into `pixels`. Without a `fill`, the border repeats the edge.

    `cpu` is for tests, which compare the code for several processors.
    """
    kernel = _compile(cpu)
    if pixels.strides[1:] != (3, 1) or pixels.strides[0] < 0:
        pixels = np.ascontiguousarray(pixels)
    is_fused = table is not None and kernel.applies_tables and table.shape[1] == 1
    levels = np.ascontiguousarray(table if is_fused else lut.LEVELS)
    colour = -1 if fill is None else int.from_bytes(bytes(min(max(round(v), 0), 255) for v in fill), "little")
    source = pixels.ctypes.data, pixels.strides[0], pixels.shape[1], pixels.shape[0]
    matrix = [round(value * 2**32) for row in back[:2].tolist() for value in row]
    kernel.run(*source, result.ctypes.data, result.shape[1], result.shape[0], colour, levels.ctypes.data, *matrix)
    if not is_fused:
        lut.apply(table, result, in_place=True)


@functools.cache
def _compile(cpu: str | None) -> _Kernel:
    from .simd import Function

    code = Function(15, cpu)
    address, stride, width, height, result, result_width, result_height, colour, table, *matrix = code.arguments
    a, b, c, d, e, f = matrix  # with 32 bits after the point
    source = _Source(code, address, *(value.astype(32) for value in (stride, width, height, colour)))
    applies_tables = "+avx512vbmi," in code.features + ","
    quarters = [(table + start).load(8, 64) for start in range(0, 256, 64)]
    lanes = code.constant(64, range(_LANES))
    lanes_x, lanes_y = (((lanes * step) >> (32 - _FRACTION)).astype(32) for step in (a, d))
    with code.loop(result_height) as row, code.loop(result_width, _LANES) as start:
        column = start.at_most(result_width - _LANES)  # the last block of a row overlaps the one before it
        x, y = a * column + b * row + c, d * column + e * row + f
        # The processor does not foresee reads at a slant, and would spend half its time waiting on a large picture.
        (address + ((y + e * _ROWS_AHEAD) >> 32) * stride + ((x + b * _ROWS_AHEAD) >> 32) * 3).prefetch()
        values = source.sample(lanes_x + _narrowed(x), lanes_y + _narrowed(y)).view(8)
        if applies_tables:
            values = _look_up(code, values, quarters)
        (result + (row * result_width + column) * 3).store(values.take([n for n in range(4 * _LANES) if n % 4 < 3]))
    return _Kernel(code.compile(), applies_tables)


class _Source(NamedTuple):
    """Reads pixels, each as 32 bits of which the last 8 mean nothing."""

    code: Function
    address: Value
    stride: Value
    width: Value
    height: Value
    colour: Value  # of the border, or -1 to repeat the edge

    def sample(self, x: Value, y: Value) -> Value:
        left, top = x >> _FRACTION, y >> _FRACTION

        def inside() -> Value:
            offsets = top * self.stride + left * 3
            pairs = [
                address.gather(offsets, 64).view(8) for address in (self.address, self.address + self.stride.astype(64))
            ]
            corners = [
                pair.take([8 * (n // 4) + n % 4 + first for n in range(4 * _LANES)])
                for pair in pairs
                for first in (0, 3)
            ]
            return _blend(corners, x, y)

        def at_edge() -> Value:
            return _blend([self._pixel(left + across, top + down) for down in (0, 1) for across in (0, 1)], x, y)

        def not_inside() -> Value:
            is_near = ((left + 1).is_index_below(self.width + 1) & (top + 1).is_index_below(self.height + 1)).any()
            return self.code.choose(is_near | (self.colour < 0), at_edge, lambda: self.colour.repeat(_LANES))

        # Two neighbours are read as 8 bytes, which reach into a third.
        is_inside = left.is_index_below(self.width - 2) & top.is_index_below(self.height - 1)
        return self.code.choose(is_inside.all(), inside, not_inside)

    def _pixel(self, x: Value, y: Value) -> Value:
        wanted = x.at_least(0).at_most(self.width - 1) * 3
        start = wanted.at_most(self.width * 3 - 4)  # never read past the end of a row
        row = y.at_least(0).at_most(self.height - 1) * self.stride
        nearest = self.address.gather(row + start, 32) >> ((wanted - start) * 8)
        is_inside = x.is_index_below(self.width) & y.is_index_below(self.height)
        return nearest.where(is_inside | (self.colour < 0), self.colour)


def _narrowed(coordinate: Value) -> Value:
    """From 64 bits to 32."""
    return ((coordinate + (1 << (31 - _FRACTION))) >> (32 - _FRACTION)).at_least(-_FAR).at_most(_FAR).astype(32)


def _blend(corners: Sequence[Value], x: Value, y: Value) -> Value:
    """Of the top left, top right, bottom left and bottom right pixels, in 16 bits with 6 after the point."""
    across, down = ((share | (share << 16)).view(16) for share in (x & 0x7FFF, y & 0x7FFF))

    def between(first: Value, second: Value, share: Value) -> Value:
        return first + ((((second - first) << 1).astype(32) * share.astype(32)) >> 16).astype(16)

    def blended(values: Sequence[Value]) -> Value:
        top, bottom = between(values[0], values[1], across), between(values[2], values[3], across)
        return between(top, bottom, down) + 33  # to round, and to make up for the bits that `between` drops

    words = [corner.view(16) for corner in corners]
    red_and_blue = blended([(word & 0xFF) << 6 for word in words]) >> 6
    green = (blended([(word >> 2) & 0x3FC0 for word in words]) << 2) & -0x100
    return (red_and_blue | green).view(32)


def _look_up(code: Function, values: Value, quarters: Sequence[Value]) -> Value:
    """AVX-512 looks 64 bytes up in half a table at once."""
    permute = "llvm.x86.avx512.vpermi2var.qi.512"
    low, high = (code.intrinsic(permute, quarters[n], values, quarters[n + 1]) for n in (0, 2))
    return high.where(values < 0, low)
