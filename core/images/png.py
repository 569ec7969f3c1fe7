"""Writes PNG with ISA-L's deflate, in a quarter of libpng's time and to about the same size."""

import struct
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from ..errors import BadRecord

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by channels
_UP = 2  # the filter that stores each byte less the one above it


def encode_png(pixels: NDArray[Any], palette: bytes = b"") -> bytes:
    """With `palette`, another PNG's chunks, the pixels are indices into it."""
    height, width, channels = np.atleast_3d(pixels).shape
    if pixels.dtype not in (np.uint8, np.uint16) or channels not in _COLOUR_TYPES:
        raise BadRecord("unsupported image", f"{channels} channels of {pixels.dtype} cannot be written as PNG")
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, 3 if palette else _COLOUR_TYPES[channels])
    data = _chunk(b"IDAT", isal_zlib.compress(filtered.data, 1))
    return b"".join([b"\x89PNG\r\n\x1a\n", *_chunk(b"IHDR", header), palette, *data, *_chunk(b"IEND", b"")])


def _chunk(kind: bytes, data: bytes) -> list[bytes]:
    return [len(data).to_bytes(4), kind, data, isal_zlib.crc32(data, isal_zlib.crc32(kind)).to_bytes(4)]
