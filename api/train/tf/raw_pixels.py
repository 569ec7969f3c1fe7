"""Images that are stored as bare pixels, in graph ops."""

from collections.abc import Callable

import tensorflow as tf

from ...core.errors import DataError
from ...records.raw_pixels import FLAT_TENSOR, TENSOR
from ..info import DatasetInfo
from .parse import Columns, Tensor


class BarePixels:
    def __init__(self, info: DatasetInfo, dtype: Tensor) -> None:
        facts, stated = info.images, info.layout.raw
        formats = {TENSOR if format == FLAT_TENSOR else format for format in facts.seen["format"]}
        if len(formats) > 1 or not facts.bits or not stated:
            raise DataError(
                f"{info.path} holds bare pixels that are not all stored alike ({sorted(formats)}). "
                "Run one job for each kind, or add `window: {size: 1}`, which writes them as PNG."
            )
        self._info, self._dtype, self._format = info, dtype, formats.pop()
        self._sides: tuple[int | str, ...] = (
            () if self._format == TENSOR else (facts.height or stated.height, facts.width or stated.width)
        )
        self.features = [side for side in self._sides if isinstance(side, str)]

    def reader(self, columns: Columns) -> Callable[[Tensor], Tensor]:
        """From the number of a frame to its pixels."""
        name = self._info.layout.image
        stored = columns.rows(name) if self._format == "raw integers" else columns.flat(name)
        sides = [self._side(columns, axis) for axis in range(len(self._sides))]

        def read(step: Tensor) -> Tensor:
            values = self._values(stored[step])
            size = [side if isinstance(side, int) else side[step] for side in sides] or tf.unstack(
                tf.shape(values)[:2], 2
            )
            return tf.reshape(values, [*size, self._info.images.channels or -1])

        return read

    def _values(self, stored: Tensor) -> Tensor:
        if self._format == "raw integers":
            return tf.cast(stored, self._dtype)
        if self._format == TENSOR:
            return tf.io.parse_tensor(stored, self._dtype)
        if self._format == "raw base64":  # TensorFlow knows only the URL-safe alphabet
            stored = tf.io.decode_base64(
                tf.strings.regex_replace(tf.strings.regex_replace(stored, r"\+", "-"), "/", "_")
            )
        return tf.io.decode_raw(stored, self._dtype)

    def _side(self, columns: Columns, axis: int) -> Tensor:
        """One number, or one for each frame. A feature holds that alone, or the whole shape."""
        side = self._sides[axis]
        if isinstance(side, int):
            return side
        numbers = _numbers(columns.flat(side))
        if self._info.layout.derived.get(side) == "shape" or self._sides[0] == self._sides[1]:
            numbers = tf.reshape(numbers, [columns.count if self._info.is_by_frame(side) else 1, -1])[:, axis]
        return tf.broadcast_to(numbers, [columns.count])


def _numbers(stored: Tensor) -> Tensor:
    """As they are, as text, or packed by NumPy's `tobytes`."""
    if stored.dtype != tf.string:
        return tf.cast(stored, tf.int32)

    def unpacked() -> Tensor:
        halves = tf.reshape(tf.io.decode_raw(stored, tf.int32), [-1])
        return tf.boolean_mask(halves, halves > 0)  # no side is 0, and the upper half of every int64 is

    is_text = tf.strings.regex_full_match(stored[0], r"[0-9.]+")
    return tf.cond(is_text, lambda: tf.cast(tf.strings.to_number(stored), tf.int32), unpacked)
