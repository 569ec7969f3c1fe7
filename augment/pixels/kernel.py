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
from ...core.images.picture import Pixels, with_whole_rows
from ..geometry import Floats
from . import lut
from .lut import Table

if TYPE_CHECKING:  # LLVM is loaded only by a job that needs it
    from .simd import Function, Value

    Corners = Sequence[Value]  # of each pixel in a block: top left, top right, bottom left and bottom right

_WIDE, _HIGH = 16, 2  # a block: the pixels that are worked on together
_LANES = _WIDE * _HIGH
_ROWS_AHEAD = 8
_IN_A_VECTOR = 64 // 3  # pixels
_MOST_ROWS = 12  # that a block may cross; with more, it is quicker to read each pixel by itself
_PERMUTE = "llvm.x86.avx512.permvar.qi.512"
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
    is_sized = width >= 3 and max(height, width) <= MAX_SIDE and result.shape[1] >= _WIDE and len(result) >= _HIGH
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
    pixels = with_whole_rows(pixels)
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
    permutes_bytes = "+avx512vbmi," in code.features + ","
    quarters = [(table + start).load(8, 64) for start in range(0, 256, 64)]
    across, down = _Offsets.of(code, a, b), _Offsets.of(code, d, e)
    source = _Source(code, across, down, address, *(value.astype(32) for value in (stride, width, height, colour)))
    with code.loop(result_height, _HIGH) as row, code.loop(result_width, _WIDE) as column:
        row, column = row.at_most(result_height - _HIGH), column.at_most(result_width - _WIDE)  # the last ones overlap
        x, y = a * column + b * row + c, d * column + e * row + f
        # The processor does not foresee reads at a slant, and would spend half its time waiting on a large picture.
        ahead = address + ((y + e * _ROWS_AHEAD) >> 32) * stride + ((x + b * _ROWS_AHEAD) >> 32) * 3
        for line in range(_HIGH):
            (ahead + stride * line).prefetch()
        values = source.sample(_narrowed(x), _narrowed(y), permutes_bytes).view(8)
        if permutes_bytes:
            values = _look_up(code, values, quarters)
        for line in range(_HIGH):
            colours = values.take([4 * _WIDE * line + n for n in range(4 * _WIDE) if n % 4 < 3])
            (result + ((row + line) * result_width + column) * 3).store(colours)
    return _Kernel(code.compile(), applies_tables=permutes_bytes)


class _Offsets(NamedTuple):
    """Where a block's pixels are read along one axis, from its first. Every block has the same."""

    each: Value
    least: Value
    reach: Value  # the most pixels that they are blended from

    @classmethod
    def of(cls, code: Function, per_column: Value, per_row: Value) -> _Offsets:
        rows, columns = (code.constant(64, places.ravel().tolist()) for places in np.indices((_HIGH, _WIDE)))
        each = ((columns * per_column + rows * per_row) >> (32 - _FRACTION)).astype(32)
        return cls(each, each.min(), ((each.max() - each.min()) >> _FRACTION) + 3)


class _Source(NamedTuple):
    """Reads pixels, each as 32 bits of which the last 8 mean nothing."""

    code: Function
    across: _Offsets
    down: _Offsets
    address: Value
    stride: Value
    width: Value
    height: Value
    colour: Value  # of the border, or -1 to repeat the edge

    def sample(self, x: Value, y: Value, permutes_bytes: bool) -> Value:
        """The block whose first pixel is read at `x` and `y`."""
        xs, ys = self.across.each + x, self.down.each + y
        columns, rows, choose = xs >> _FRACTION, ys >> _FRACTION, self.code.choose
        left, top = (x + self.across.least) >> _FRACTION, (y + self.down.least) >> _FRACTION
        right, bottom = left + self.across.reach, top + self.down.reach

        def inside() -> Corners:
            if not permutes_bytes:
                return self._by_pairs(columns, rows)
            is_compact = (self.across.reach < _IN_A_VECTOR + 1) & (self.down.reach < _MOST_ROWS + 1)
            return choose(
                is_compact & (self.width > _IN_A_VECTOR),
                lambda: self._by_rows(columns - left, rows - top, top * self.stride + left * 3),
                lambda: self._by_pairs(columns, rows),
            )

        def at_edge() -> Corners:
            return [self._pixel(columns + across, rows + down) for down in (0, 1) for across in (0, 1)]

        # Reads from inside may run past the end of a row, so one more row must follow.
        is_inside = (left > -1) & (top > -1) & (right < self.width + 1) & (bottom < self.height)
        is_near = (right > 0) & (bottom > 0) & (left < self.width) & (top < self.height)
        return choose(
            is_near | (self.colour < 0),
            lambda: [_blend(choose(is_inside, inside, at_edge), xs, ys)],
            lambda: [self.colour.repeat(_LANES)],
        )[0]

    def _by_rows(self, columns: Value, rows: Value, start: Value) -> Corners:
        """Loads one vector from each row that the block crosses, and picks the pixels out of those."""
        places = columns * 0x030303 + 0x020100  # of each pixel's three bytes in the vector
        sides = places.view(8), (places + 0x030303).view(8)

        def picked(offset: Value) -> Corners:
            loaded = (self.address + offset.astype(64)).load(8, 64)
            return [self.code.intrinsic(_PERMUTE, loaded, side).view(32) for side in sides]

        def stepped_down(corners: Corners, row: Value) -> Corners:
            """The pixels that lie below this row take their bottom corners as their top ones."""
            lower = *corners[2:], *picked(start + (row + 2) * self.stride)
            return [new.where(rows > row, old) for old, new in zip(corners, lower, strict=True)]

        return self.code.fold(self.down.reach - 2, [*picked(start), *picked(start + self.stride)], stepped_down)

    def _by_pairs(self, columns: Value, rows: Value) -> Corners:
        """Reads two neighbours at once, as 8 bytes."""
        offsets = rows * self.stride + columns * 3
        pairs = [line.gather(offsets, 64) for line in (self.address, self.address + self.stride.astype(64))]
        return [(pair >> bits).astype(32) for pair in pairs for bits in (0, 24)]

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


def _blend(corners: Corners, x: Value, y: Value) -> Value:
    """In 16 bits, with 6 after the point."""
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
