"""Encoded images: what their headers say, and their pixels as TensorFlow would decode them."""

import contextlib
import io
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ..errors import BadRecord

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_PIXELS = 400_000_000  # 20,000 x 20,000
MAX_SIDE = 32_766  # OpenCV's warps address pixels with 16 bits

_MOST_FOR_PILLOW = 80_000_000  # pixels; it holds several copies of a picture, and warns of larger ones
_MAGIC = {
    b"\xff\xd8\xff": "jpeg",
    b"\x89PNG\r\n\x1a\n": "png",
    b"GIF87a": "gif",
    b"GIF89a": "gif",
    b"II*\0": "tiff",
    b"MM\0*": "tiff",
}
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_SCAN_MARKER = 0xDA
_JPEG_EXIF_MARKER = 0xE1
_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}  # by colour type
_PNG_PALETTE = 3
_ORIENTATION_TAG = 0x0112
# libjpeg's warnings about files that cameras really write, and that decode in full.
_HARMLESS = ("extraneous bytes", "JFIF revision", "Invalid SOS", "Adobe color transform", "subsampling")


class ImageInfo(NamedTuple):
    """Height and width are as stored: the orientation tag is not applied."""

    format: str
    height: int
    width: int
    channels: int
    bits: int  # of each decoded value: 8 or 16
    orientation: int  # EXIF's, 1 to 8

    @property
    def is_sideways(self) -> bool:
        """Whether the orientation tag makes height and width change places."""
        return self.orientation >= 5


def is_too_large(width: int, height: int) -> bool:
    return width * height > MAX_PIXELS or max(width, height) > MAX_SIDE


def sniff(data: bytes) -> str | None:
    """The format that the first bytes announce."""
    for magic, name in _MAGIC.items():
        if data[: len(magic)] == magic:
            return name
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "webp"
    if data[:2] == b"BM" and data[15:18] == b"\0\0\0":
        return "bmp"
    return None


def probe(data: bytes) -> ImageInfo:
    """Read the headers, and check that the image is whole and of a kind that can be used."""
    if not data:
        raise BadRecord("empty image", "the image has no bytes")
    kind = sniff(data)
    if kind is None:
        raise BadRecord("not an image", f"its {len(data)} bytes are not JPEG, PNG, WebP, GIF, BMP or TIFF")
    try:
        info = _probe_jpeg(data) if kind == "jpeg" else _probe_png(data) if kind == "png" else _probe_other(data, kind)
    except (struct.error, IndexError):
        raise _truncated(kind, data) from None
    if not info.height or not info.width:
        raise BadRecord("damaged image", f"its header gives a size of {info.width}x{info.height}")
    if is_too_large(info.width, info.height):
        raise _too_large(f"{info.width}x{info.height}")
    return info


def decode(data: bytes) -> "NDArray[Any]":
    """Height x width x channels, in RGB order, of uint8 or uint16. The orientation tag is not applied."""
    info = probe(data)
    with _as_bad_record(info.format):
        if info.format == "jpeg" and (pixels := decode_plain_jpeg(data, info.channels)) is not None:
            return pixels
        if info.format == "png" or info.bits == 16 or info.width * info.height > _MOST_FOR_PILLOW:
            return _decode_with_opencv(data, info)
        return _decode_with_pillow(data, info.format, ("L", "LA", "RGB", "RGBA")[info.channels - 1])


def check_decodes(data: bytes) -> None:
    info = probe(data)
    if info.format != "jpeg" or decode_plain_jpeg(data, 1, 1, 1) is None:  # even tiny and grey, it reads all the data
        decode(data)


def decode_plain_jpeg(data: bytes, channels: int, min_height: int = 0, min_width: int = 0) -> "NDArray[Any] | None":
    """The quick decoder, which can also shrink as it goes. None for the unusual files that it is not for."""
    import simplejpeg

    try:
        height, width, stored, _ = simplejpeg.decode_jpeg_header(data, min_height, min_width)
        if stored in ("CMYK", "YCCK"):
            return None
        space = "GRAY" if channels == 1 else "RGB"
        buffer = _misaligned(height * width * (1 if channels == 1 else 3))
        pixels: NDArray[Any] = simplejpeg.decode_jpeg(
            data, space, min_height=min_height, min_width=min_width, buffer=buffer
        )
    except KeyError:  # a chroma sampling that it has no name for
        return None
    except ValueError as error:
        if any(words in str(error) for words in _HARMLESS):
            return None
        raise BadRecord("damaged image", f"the JPEG does not decode ({error})") from None
    return pixels


def _misaligned(size: int) -> "NDArray[Any]":
    """libjpeg-turbo writes aligned rows past the processor's cache, and the next step then waits on memory."""
    import numpy as np

    buffer = np.empty(size + 32, np.uint8)
    start = (8 - buffer.__array_interface__["data"][0]) % 32
    return buffer[start : start + size]


def palette_of(data: bytes) -> bytes:
    """The chunks, whole, that give a PNG's indices their colours. Empty for any other image."""
    if sniff(data) != "png" or data[25] != _PNG_PALETTE:
        return b""
    return b"".join(data[start - 8 : end + 4] for kind, start, end in _png_chunks(data) if kind in (b"PLTE", b"tRNS"))


def decode_indices(data: bytes) -> "NDArray[Any]":
    """Of a PNG with a palette, as height x width x 1."""
    with _as_bad_record("png"):
        return _decode_with_pillow(data, "png", "P")


def without_orientation(data: bytes) -> bytes:
    """The same JPEG or PNG, pixel for pixel, which no viewer will turn."""
    if sniff(data) == "png":
        for kind, start, end in _png_chunks(data):
            if kind == b"eXIf":
                return data[: start - 8] + data[end + 4 :]
        return data
    edited = bytearray(data)
    for marker, start, end in _jpeg_segments(data):
        if marker == _JPEG_EXIF_MARKER and (field := _orientation_field(data, start, end)):
            edited[field[0] : field[0] + 2] = (1).to_bytes(2, field[1])
    return bytes(edited)


def _jpeg_segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each marker up to the first scan's, with where its contents start and end."""
    at, marker = 2, 0
    while marker != _JPEG_SCAN_MARKER:
        at = data.find(b"\xff", at)
        if at < 0:
            raise _truncated("jpeg", data)
        marker = data[at + 1]
        if marker in (0xFF, 0x00, 0x01) or 0xD0 <= marker <= 0xD9:  # padding, and markers without contents
            at += 1
            continue
        end = at + 2 + (data[at + 2] << 8 | data[at + 3])
        yield marker, at + 4, end
        at = end


def _probe_jpeg(data: bytes) -> ImageInfo:
    frame, orientation, end = None, 1, 0
    for marker, start, end in _jpeg_segments(data):
        if marker in _JPEG_FRAME_MARKERS:
            frame = struct.unpack_from(">BHHB", data, start)
        elif marker == _JPEG_EXIF_MARKER and orientation == 1:
            orientation = _orientation(data, start, end)
    if data.rfind(b"\xff\xd9", end) < 0:
        raise _truncated("jpeg", data)
    if frame is None:
        raise BadRecord("damaged image", "the JPEG has no frame header")
    bits, height, width, components = frame
    if bits != 8 or components not in (1, 3, 4):
        raise BadRecord("unsupported image", f"a JPEG of {components} {bits}-bit channels; convert it to PNG")
    return ImageInfo("jpeg", height, width, min(components, 3), 8, orientation)


def _png_chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's kind, with where its contents start and end."""
    at, kind = 8, b""
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, at)
        yield kind, at + 8, at + 8 + length
        at += 12 + length


def _probe_png(data: bytes) -> ImageInfo:
    first, width, height, bits, colour = struct.unpack_from(">4sIIBB", data, 12)
    if first != b"IHDR" or colour not in _PNG_CHANNELS:
        raise BadRecord("damaged image", "the PNG's header is not valid")
    channels, orientation = _PNG_CHANNELS[colour], 1
    for kind, start, end in _png_chunks(data):
        if kind == b"tRNS" and colour == _PNG_PALETTE:
            channels = 4
        elif kind == b"eXIf":
            orientation = _orientation(data, start, end)
        elif kind == b"acTL" and struct.unpack_from(">I", data, start)[0] > 1:
            raise _animated("png")
    return ImageInfo("png", height, width, channels, max(bits, 8), orientation)


def _probe_other(data: bytes, kind: str) -> ImageInfo:
    from PIL import Image

    stated_size = {"webp": int.from_bytes(data[4:8], "little") + 8, "bmp": int.from_bytes(data[2:6], "little")}
    if len(data) < stated_size.get(kind, 0) or (kind == "gif" and b"\0;" not in data[-1024:]):
        raise _truncated(kind, data)
    try:
        Image.init()
        with Image.OPEN[kind.upper()][0](io.BytesIO(data), "") as image:  # Image.open has a lower limit than ours
            if getattr(image, "is_animated", False):
                raise _animated(kind)
            exif = image.getexif()
            bits = max(_as_tuple(exif.get(258, 8))) if kind == "tiff" else 8
            if image.mode in ("I", "F") or bits > 16:
                raise BadRecord("unsupported image", "its values are signed or of 32 bits; convert it to 16-bit PNG")
            grey = image.mode in ("1", "L", "LA") or image.mode.startswith("I;16")
            channels = (1 if grey else 3) + (image.has_transparency_data and kind != "gif")
            # TIFF readers turn the picture themselves, so it has no other form than the upright one.
            orientation = 1 if kind == "tiff" else _valid_orientation(exif.get(_ORIENTATION_TAG))
            return ImageInfo(kind, image.height, image.width, channels, 16 if bits > 8 else 8, orientation)
    except Image.DecompressionBombError:
        raise _too_large("the image") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, IndexError, struct.error):
        raise BadRecord("damaged image", f"the {kind.upper()}'s header cannot be read") from None


def _as_tuple(value: Any) -> tuple[int, ...]:
    return value if isinstance(value, tuple) else (value,)


def _orientation_field(data: bytes, start: int, end: int) -> tuple[int, Literal["little", "big"]] | None:
    """Where in `data` the EXIF block between `start` and `end` keeps its orientation, and in which byte order."""
    if data[start : start + 6] == b"Exif\0\0":
        start += 6
    if data[start : start + 2] not in (b"II", b"MM"):
        return None
    order: Literal["little", "big"] = "little" if data[start] == ord("I") else "big"
    table = start + int.from_bytes(data[start + 4 : start + 8], order)
    entries = int.from_bytes(data[table : table + 2], order)
    for entry in range(table + 2, min(table + 2 + 12 * entries, end - 11), 12):
        if int.from_bytes(data[entry : entry + 2], order) == _ORIENTATION_TAG:
            return entry + 8, order
    return None


def _orientation(data: bytes, start: int, end: int) -> int:
    field = _orientation_field(data, start, end)
    return _valid_orientation(int.from_bytes(data[field[0] : field[0] + 2], field[1])) if field else 1


def _valid_orientation(value: object) -> int:
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def _decode_with_opencv(data: bytes, info: ImageInfo) -> "NDArray[Any]":
    """Pillow would cut 16-bit colour to 8, and needs more memory."""
    import cv2
    import numpy as np

    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its compressed data is damaged")
    if pixels.ndim == 2:
        return pixels[..., None]
    if info.channels <= 2:
        return np.ascontiguousarray(pixels[..., [0, -1][: info.channels]])
    in_place = pixels if pixels.shape[2] == info.channels else None
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if info.channels == 3 else cv2.COLOR_BGRA2RGBA, in_place)


def _decode_with_pillow(data: bytes, kind: str, mode: str) -> "NDArray[Any]":
    import numpy as np
    from PIL import Image

    with Image.open(io.BytesIO(data), formats=[kind.upper()]) as image:
        return np.atleast_3d(np.asarray(image.convert(mode)))


@contextlib.contextmanager
def _as_bad_record(kind: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise BadRecord("damaged image", f"the {kind.upper()} does not decode ({error})") from None


def _truncated(kind: str, data: bytes) -> BadRecord:
    return BadRecord("truncated image", f"the {kind.upper()} stops after {len(data)} bytes, before its end")


def _animated(kind: str) -> BadRecord:
    return BadRecord("animated image", f"the {kind.upper()} holds several frames; store each as an image of its own")


def _too_large(what: str) -> BadRecord:
    limit = f"{MAX_PIXELS:,} pixels, or {MAX_SIDE:,} on a side"
    return BadRecord("image too large", f"{what} is over the limit of {limit}; divide it into smaller files")
