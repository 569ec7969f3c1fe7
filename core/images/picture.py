"""One image, held as a place in a file, as bytes or as pixels, and converted only when another form is asked for."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..errors import BadRecord
from ..storage.location import Blob, checksum, fetch
from . import codec
from .png import encode_png

Pixels = NDArray[Any]

LARGE_BYTES = 32 << 10  # from this size, a copy of an image costs more than a reference to it
_WIDELY_READ = ("jpeg", "png", "bmp")

# By EXIF orientation: whether to transpose, and then the steps along the rows and the columns.
_TURNS = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}


class Picture:
    """Immutable, so threads, copies and overlapping windows may share one, and its decoded pixels."""

    # Defaults are on the class, which keeps pickles small.
    blob: Blob | None = None  # where its bytes are stored
    is_checked = False  # known to decode
    prefers_reduced = False  # whether `reduced` should be used wherever it can be, since `pixels` costs far more
    _data: bytes | None = None
    _info: codec.ImageInfo | None = None
    _dtype = ""  # of bare pixels
    _turn = 1
    _palette = b""
    _pixels: Pixels | None = None
    _shared: "tuple[object, Picture] | None" = None

    def __init__(self, height: int, width: int, channels: int, lossy: bool) -> None:
        self.height, self.width, self.channels = height, width, channels
        self.lossy = lossy  # it comes from a JPEG, and so is written as one

    @classmethod
    def from_bytes(cls, data: bytes, upright: bool = False, info: codec.ImageInfo | None = None) -> "Picture":
        """`upright` applies the orientation tag, as a viewer does and TensorFlow does not."""
        info = info or codec.probe(data)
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
        return layer

    @classmethod
    def from_pixels(cls, pixels: Pixels, lossy: bool = False) -> "Picture":
        """From height x width, or height x width x channels in RGB order."""
        if pixels.ndim not in (2, 3) or not pixels.size:
            raise BadRecord("unsupported image", f"an array of shape {pixels.shape} is not height x width x channels")
        pixels = np.atleast_3d(pixels)
        picture = cls(pixels.shape[0], pixels.shape[1], pixels.shape[2], lossy)
        picture._pixels, picture._dtype, picture.is_checked = pixels, pixels.dtype.str, True
        return picture

    @property
    def pixels(self) -> Pixels:
        """Height x width x channels, in RGB order. Shared: copy before writing to it."""
        if self._pixels is None and self.is_bare:
            self._pixels = np.frombuffer(self.data, self._dtype).reshape(self.height, self.width, self.channels)
        elif self._pixels is None:
            decode = codec.decode_indices if self._palette else codec.decode
            self._pixels, self.is_checked = _turned(decode(self.data), self._turn), True
        return self._pixels

    @property
    def data(self) -> bytes:
        """The bytes of a picture that `is_encoded` or `is_bare`."""
        if self._data is None:
            self._data = next(fetch([self.blob])) if self.blob else self.pixels.tobytes()
        return self._data

    @data.setter
    def data(self, fetched: bytes) -> None:
        self._data = fetched

    @property
    def is_at_hand(self) -> bool:
        return self._data is not None or self._pixels is not None

    @property
    def is_encoded(self) -> bool:
        return self._info is not None

    @property
    def is_bare(self) -> bool:
        """Whether its pixels are all that there is of it, so that its bytes are simply their values."""
        return bool(self._dtype)

    @property
    def is_turned(self) -> bool:
        """Whether it is shown, and labelled, as its orientation tag turns it."""
        return self._turn != 1

    @property
    def info(self) -> codec.ImageInfo:
        """With the height and width that its labels refer to. Bare pixels have the format "raw"."""
        if self._info is None:
            return codec.ImageInfo("raw", self.height, self.width, self.channels, self.dtype.itemsize * 8, 1)
        return self._info._replace(height=self.height, width=self.width) if self.is_turned else self._info

    @property
    def size(self) -> int:
        """In bytes, as it is held."""
        if self.is_encoded:
            return self.blob.length if self.blob else len(self.data)
        return self.height * self.width * self.channels * self.dtype.itemsize

    @functools.cached_property
    def digest(self) -> int:
        return self.blob.checksum if self.blob else checksum(self.data if self.is_encoded else self.pixels.tobytes())

    @functools.cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def stored_at(self, blob: Blob | None) -> Self:
        """A copy without decoded pixels, whose bytes are stored at `blob`."""
        picture = object.__new__(type(self))
        vars(picture).update(self.__getstate__())
        picture.blob, picture._data = blob, self._data if blob or not self.blob else self.data
        return picture

    def as_stored(self) -> "Picture":
        """With its orientation tag not applied."""
        return Picture.from_bytes(self.data).stored_at(self.blob) if self.is_turned else self

    def check(self) -> None:
        """Raises BadRecord unless it decodes."""
        if not self.is_checked:
            codec.check_decodes(self.data)
            self.is_checked = True

    def __getstate__(self) -> dict[str, Any]:
        """Without what can be read or decoded again."""
        state = vars(self).copy()
        has_bytes = self.blob or self._data is not None
        for name in ("_reduced", "_shared", "_pixels" if has_bytes else "", "_data" if self.blob else ""):
            state.pop(name, None)
        return state

    @functools.cached_property
    def _reduced(self) -> dict[int, Pixels | None]:
        return {}

    @property
    def dtype(self) -> "np.dtype[Any]":
        return np.dtype(self._dtype if self._info is None else np.uint16 if self._info.bits > 8 else np.uint8)

    def with_pixels(self, pixels: Pixels) -> "Picture":
        """A picture of these pixels, which will be encoded in this one's format."""
        picture = self.from_pixels(pixels, self.lossy)
        picture._palette = self._palette
        return picture

    def reduced(self, up_to: int) -> tuple[Pixels, int]:
        """The pixels and the factor they were shrunk by: `up_to` (at most 8) if the decoder can do that, else 1."""
        factor = min(up_to, 8)
        # The decoder is told a size, not a factor, and in a tiny picture several factors give the same size.
        if factor > 1 and self.is_encoded and self.lossy and self._turn == 1 and min(self.height, self.width) >= 64:
            if factor not in self._reduced:
                size = -(-self.height // factor), -(-self.width // factor)
                self._reduced[factor] = codec.decode_plain_jpeg(self.data, self.channels, *size)
            if (pixels := self._reduced[factor]) is not None:
                self.is_checked = True
                return pixels, factor
        return self.pixels, 1

    def shared(self, key: object, make: Callable[[], "Picture"]) -> "Picture":
        """Caches the latest result of `make`, such as a resize that every copy of this picture starts with."""
        latest = self._shared
        if latest is None or latest[0] != key:
            latest = self._shared = key, make()
        return latest[1]

    def encode(self, jpeg_quality: int) -> bytes:
        """The bytes it came from where they will do; else JPEG if they were JPEG, and otherwise PNG."""
        if self._info and self._turn == 1 and self._info.format in _WIDELY_READ:
            return self.data if self._info.orientation == 1 else codec.without_orientation(self.data)
        if self._becomes_jpeg:
            import simplejpeg

            space, sampling = ("GRAY", "Gray") if self.channels == 1 else ("RGB", "420")
            return bytes(simplejpeg.encode_jpeg(with_whole_rows(self.pixels), jpeg_quality, space, sampling))
        return encode_png(self.pixels, self._palette)

    def encoded(self, jpeg_quality: int) -> "Picture":
        """As upright JPEG, PNG or BMP, which every decoder reads alike. It is this picture if it is so already."""
        if self._info and self._info.orientation == 1 and self._info.format in _WIDELY_READ:
            return self
        data, is_new = self.encode(jpeg_quality), not self.is_encoded
        info = (
            codec.ImageInfo("jpeg", self.height, self.width, self.channels, 8, 1)
            if is_new and self._becomes_jpeg
            else None
        )
        picture = Picture.from_layer(data) if self._palette else Picture.from_bytes(data, info=info)
        picture.is_checked = self.is_checked
        return picture

    @property
    def _becomes_jpeg(self) -> bool:
        return self.lossy and self.channels in (1, 3)


def with_whole_rows(pixels: Pixels) -> Pixels:
    """Copied, unless each row is contiguous and lies after the last, as in a crop."""
    row, *within = pixels.strides
    has_whole_rows = within == [pixels.shape[2] * pixels.itemsize, pixels.itemsize] and row >= pixels[0].nbytes
    return pixels if has_whole_rows else np.ascontiguousarray(pixels)


def _turned(pixels: Pixels, orientation: int) -> Pixels:
    if orientation == 1:
        return pixels
    transpose, down, across = _TURNS[orientation]
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if transpose else pixels)[::down, ::across])
