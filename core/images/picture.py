"""One image, held as bytes, as pixels or both, and converted only when the other form is asked for."""

from collections.abc import Callable
from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from ..errors import BadRecord
from . import codec
from .png import encode_png

Pixels = NDArray[Any]

_TENSORFLOW_READS = ("jpeg", "png", "gif", "bmp")
# By EXIF orientation: whether to transpose, and then the steps along the rows and the columns.
_TURNS = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}


class Picture:
    """Never changes once made, so threads, copies and overlapping windows may share one and its decodes."""

    def __init__(self, height: int, width: int, channels: int, lossy: bool) -> None:
        self.height, self.width, self.channels = height, width, channels
        self.lossy = lossy  # it comes from a JPEG, and so is written as one
        self._data: bytes | None = None
        self._info: codec.ImageInfo | None = None
        self._turn = 1
        self._palette = b""
        self._pixels: Pixels | None = None
        self._reduced: dict[int, Pixels | None] = {}
        self._shared: tuple[object, Picture] | None = None

    @classmethod
    def from_bytes(cls, data: bytes, upright: bool = False) -> "Picture":
        """`upright` applies the orientation tag, as a viewer does and TensorFlow does not."""
        info = codec.probe(data)
        turn = info.orientation if upright else 1
        height, width = (info.width, info.height) if upright and info.is_sideways else (info.height, info.width)
        picture = cls(height, width, info.channels, lossy=info.format == "jpeg")
        picture._data, picture._info, picture._turn = data, info, turn
        return picture

    @classmethod
    def from_layer(cls, data: bytes, upright: bool = False) -> "Picture":
        """The values of a PNG with a palette are its indices, as in Pascal VOC's segmentations, and not its colours."""
        layer = cls.from_bytes(data, upright)
        if palette := codec.palette_of(data):
            layer.channels, layer._palette = 1, palette
            layer._pixels = _turned(codec.decode_indices(data), layer._turn)
        return layer

    @classmethod
    def from_pixels(cls, pixels: Pixels, lossy: bool = False) -> "Picture":
        """From height x width, or height x width x channels in RGB order."""
        if pixels.ndim not in (2, 3) or not pixels.size:
            raise BadRecord("unsupported image", f"an array of shape {pixels.shape} is not height x width x channels")
        pixels = np.atleast_3d(pixels)
        picture = cls(pixels.shape[0], pixels.shape[1], pixels.shape[2], lossy)
        picture._pixels = pixels
        return picture

    @property
    def pixels(self) -> Pixels:
        """Height x width x channels, in RGB order. Shared: copy before writing to it."""
        if self._pixels is None:
            assert self._data is not None
            self._pixels = _turned(codec.decode(self._data), self._turn)
        return self._pixels

    @property
    def dtype(self) -> "np.dtype[Any]":
        return self.pixels.dtype if self._info is None else np.dtype(np.uint16 if self._info.bits > 8 else np.uint8)

    def with_pixels(self, pixels: Pixels) -> "Picture":
        """Another, that will be stored as this one was."""
        picture = self.from_pixels(pixels, self.lossy)
        picture._palette = self._palette
        return picture

    def reduced(self, up_to: int) -> tuple[Pixels, int]:
        """The pixels averaged down by a power of two where the decoder does that in passing, and by which."""
        factor = min(up_to, 8)
        # The decoder is told a size, not a factor, and in a tiny picture several factors give the same size.
        if factor > 1 and self._data and self.lossy and self._turn == 1 and min(self.height, self.width) >= 64:
            if factor not in self._reduced:
                size = -(-self.height // factor), -(-self.width // factor)
                self._reduced[factor] = codec.decode_plain_jpeg(self._data, self.channels, *size)
            if (pixels := self._reduced[factor]) is not None:
                return pixels, factor
        return self.pixels, 1

    def shared(self, key: object, make: Callable[[], "Picture"]) -> "Picture":
        """Work on this picture that the next copy is likely to ask for again. Only the latest is kept."""
        latest = self._shared
        if latest is None or latest[0] != key:
            latest = self._shared = key, make()
        return latest[1]

    def encode(self, jpeg_quality: int) -> bytes:
        """The bytes it came from where they will do; else JPEG if they were JPEG, and otherwise PNG."""
        if self._data and self._info and self._turn == 1 and self._info.format in _TENSORFLOW_READS:
            return self._data if self._info.orientation == 1 else codec.without_orientation(self._data)
        if self.lossy and self.channels in (1, 3):
            space, sampling = ("GRAY", "Gray") if self.channels == 1 else ("RGB", "420")
            return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(self.pixels), jpeg_quality, space, sampling))
        return encode_png(self.pixels, self._palette)


def _turned(pixels: Pixels, orientation: int) -> Pixels:
    if orientation == 1:
        return pixels
    transpose, down, across = _TURNS[orientation]
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if transpose else pixels)[::down, ::across])
