"""Images that are stored as bare pixels, height x width x channels: as bytes, base64 text, a list of integers, or a
tensor from `tf.io.serialize_tensor`."""

import base64
import binascii
import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import BadRecord
from ..core.images.codec import ImageInfo, is_too_large
from ..core.settings.layout import RawPixels
from ..core.values import Features, Values, ints, kind
from .layout.image_metadata import numbers_in
from .wire import nested, varint

TENSOR, FLAT_TENSOR = "raw tensor", "raw 2D tensor"

_VARINT = rb"[\x80-\xff]{0,9}[\0-\x7f]"
_DIMENSION = re.compile(rb"\x12.\x08(%s)" % _VARINT, re.DOTALL)
_TENSOR = re.compile(rb"\x08(.)\x12.((?:\x12.\x08%s){1,8})\x22%s" % (_VARINT, _VARINT), re.DOTALL)  # up to its contents
_TENSOR_TYPES = {8: b"\x04", 16: b"\x11"}  # TensorFlow's numbers for unsigned integers of these bits
_CONVERT = "Store it as uint8 or uint16, or as a PNG or JPEG."


def probe_raw(values: Values, shape: RawPixels, features: Features) -> ImageInfo | None:
    """None if nothing says what shape the values have."""
    info = _probe_tensor(values) or _probe_bare(values, shape, features)
    if info and is_too_large(info.width, info.height):
        raise BadRecord("image too large", f"{info.width}x{info.height} is over the limit; cut it into tiles")
    return info


def read_raw(values: Values, info: ImageInfo) -> NDArray[Any]:
    """A layer is stored as the image is, and may have other channels."""
    dtype = np.dtype(f"<u{info.bits // 8}")
    if not isinstance(values, list):
        data = values.astype(dtype).tobytes() if kind(values) == "int64" and _fit(values, info.bits) else b""
    elif info.format in (TENSOR, FLAT_TENSOR):
        own = _probe_tensor(values)
        is_alike = own and (own.height, own.width, own.bits) == (info.height, info.width, info.bits)
        data = values[0][-_length(own) :] if own and is_alike else b""
    else:
        data = _from_base64(values[0]) if info.format == "raw base64" else values[0]
    if len(data) / _length(info._replace(channels=1)) not in (1, 2, 3, 4, info.channels):
        raise BadRecord(
            "mismatched layer",
            f"a layer is not stored as the image is: {info.format}, {info.width}x{info.height}, {dtype.name}.",
        )
    return np.frombuffer(data, dtype).reshape(info.height, info.width, -1)


def write_raw(pixels: NDArray[Any], format: str) -> Values:
    if format == "raw integers":
        return ints(pixels)
    if format in (TENSOR, FLAT_TENSOR):
        shape = pixels.shape[:2] if format == FLAT_TENSOR and pixels.shape[2] == 1 else pixels.shape
        dimensions = [part for size in shape for part in nested(2, [b"\x08", varint(size)])]
        dtype = b"\x08" + _TENSOR_TYPES[pixels.itemsize * 8]
        return [b"".join([dtype, *nested(2, dimensions), *nested(4, [pixels.tobytes()])])]
    return [base64.urlsafe_b64encode(pixels.tobytes()) if format == "raw base64" else pixels.tobytes()]


def _probe_bare(values: Values, shape: RawPixels, features: Features) -> ImageInfo | None:
    sizes = shape.height, shape.width, shape.channels
    height, width, channels = (_size(size, axis, features) for axis, size in enumerate(sizes))
    if not height or not width:
        return None
    bits = np.dtype(shape.dtype).itemsize * 8
    for depth in (channels,) if channels else (1, 3):
        info = ImageInfo("raw", height, width, depth, bits, 1)
        if not isinstance(values, list):
            if len(values) == height * width * depth:
                if kind(values) != "int64" or not _fit(values, bits):
                    raise BadRecord("unsupported image", f"its pixels are not {shape.dtype} values. {_CONVERT}")
                return info._replace(format="raw integers")
        elif len(values[0]) == (size := _length(info)):
            return info
        elif len(values[0]) == (size + 2) // 3 * 4 and len(_from_base64(values[0])) == size:
            return info._replace(format="raw base64")
    if isinstance(values, list) and len(values[0]) / (height * width * (channels or 3)) in (4, 8):
        raise BadRecord("unsupported image", f"by their length, its pixels are floats or wide integers. {_CONVERT}")
    return None


def _probe_tensor(values: Values) -> ImageInfo | None:
    if not isinstance(values, list) or not (found := _TENSOR.match(values[0])):
        return None
    shape = [sum((byte & 0x7F) << 7 * at for at, byte in enumerate(size)) for size in _DIMENSION.findall(found[2])]
    bits = next((bits for bits, number in _TENSOR_TYPES.items() if number == found[1]), None)
    if not bits:
        raise BadRecord("unsupported image", f"it is a tensor of floats or signed integers. {_CONVERT}")
    if len(shape) not in (2, 3) or not all(shape) or math.prod(shape[2:]) > 4:
        raise BadRecord("unsupported image", f"it is a tensor of the shape {shape}, not [height, width, channels].")
    info = ImageInfo(TENSOR if shape[2:] else FLAT_TENSOR, shape[0], shape[1], math.prod(shape[2:]), bits, 1)
    if len(values[0]) - found.end() != _length(info):
        raise BadRecord("truncated image", f"the tensor does not hold the values of its shape, {shape}")
    return info


def _length(info: ImageInfo) -> int:
    return info.height * info.width * info.channels * info.bits // 8


def _fit(values: NDArray[Any], bits: int) -> bool:
    return bool(values.min() >= 0 and values.max() < 2**bits)


def _from_base64(text: bytes) -> bytes:
    try:
        return base64.urlsafe_b64decode(text)
    except binascii.Error:
        return b""


def _size(size: int | str | None, axis: int, features: Features) -> int | None:
    """A feature holds the one number, or the whole shape."""
    if not isinstance(size, str):
        return size
    numbers = numbers_in(features.get(size, [])) or []
    return next(iter(numbers[axis:] if numbers[1:] else numbers), None)
