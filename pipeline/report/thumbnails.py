"""Small copies of pictures and masks, made in little memory however large those are."""

import contextlib
import threading
from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from ...core.images.masks import Mask, Polygons, mask_pixels
from ...core.images.picture import Picture

_SIDE, _QUALITY = 480, 80
_HUGE = 30_000_000  # pixels


class Thumbnails:
    """Each is made once, since many tiles show the same picture, and huge ones are made one at a time."""

    def __init__(self) -> None:
        self._made: dict[tuple[int, int], bytes] = {}
        self._one_huge = threading.Lock()

    def __call__(self, picture: Picture) -> bytes:
        key = picture.digest, picture.size
        with self._one_huge if picture.height * picture.width > _HUGE else contextlib.nullcontext():
            if key not in self._made:
                self._made[key] = _thumbnail(picture)
        return self._made[key]


def small_mask(mask: Mask, picture: Picture) -> NDArray[np.uint8] | None:
    """Of 0 and 1. None where it would have to be decoded at a huge size."""
    width, height = picture.width, picture.height
    if isinstance(mask, Polygons):
        factor = max(max(width, height) / _SIDE, 1)
        sized = mask._replace(size=mask.size or (width, height))
        return mask_pixels(sized, round(width / factor) or 1, round(height / factor) or 1)
    if width * height > _HUGE:
        return None
    pixels = mask_pixels(mask, width, height)
    is_set = pixels > (pixels.max() / 2 if pixels.dtype.kind == "f" else 0)
    return (_shrunk(is_set.astype(np.uint8) * np.uint8(255)) > 127).astype(np.uint8)


def _thumbnail(given: Picture) -> bytes:
    picture = given.stored_at(given.blob)  # a twin, so that the decode is not kept
    factor = max(picture.height, picture.width) // _SIDE  # a JPEG's decoder shrinks as it goes, at little cost
    pixels = _as_rgb(_shrunk(picture.reduced(1 << max(factor.bit_length() - 1, 0))[0]))
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), _QUALITY, "RGB", "420"))


def _shrunk(pixels: NDArray[Any]) -> NDArray[Any]:
    height, width = pixels.shape[:2]
    if (factor := max(height, width) / _SIDE) <= 1.5:
        return pixels
    import cv2

    return cv2.resize(pixels, (round(width / factor) or 1, round(height / factor) or 1), interpolation=cv2.INTER_AREA)


def _as_rgb(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Alpha is left out, as a trainer's decoder leaves it. 16-bit values are stretched, or most would look black."""
    pixels = np.atleast_3d(pixels)
    colour = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., [0, 0, 0]]
    return colour if colour.dtype == np.uint8 else (colour * (255 / max(int(colour.max()), 1))).astype(np.uint8)
