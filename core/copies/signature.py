"""A picture's signature: a tiny grey version of it, which stays nearly the same when it is re-encoded or resized."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..images import codec
from ..images.picture import Picture

SIDE = 32
Signatures = NDArray[np.uint8]  # one in each row
Grey = tuple[NDArray[Any], float, float]  # with its height and width, which may end within its last pixels

_LEAST_DECODED = 100  # pixels on a side; the blocks of a smaller decode would show in the signature
_REACH = 1.5  # cells
_MOST_WEIGHED = 256
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # as JPEG has it
_BLANK = 6  # grey levels


def signature_of(picture: Picture) -> bytes:
    """Raises BadRecord unless the picture decodes. The result stays with the picture, also in work files."""
    if (known := known_signature(picture)) is None:
        grey, height, width = _reduced_jpeg(picture) or _decoded(picture)
        small = _to_cells(_to_cells(grey, height).T, width).T
        known = vars(picture)["signature"] = np.rint(small).clip(0, 255).astype(np.uint8).tobytes()
        picture.is_checked = True
    return known


def known_signature(picture: Picture) -> bytes | None:
    return vars(picture).get("signature")


def stacked(signatures: Sequence[bytes], side: int = SIDE) -> Signatures:
    return np.frombuffer(b"".join(signatures), np.uint8).reshape(-1, side * side)


def is_blank(signature: bytes) -> bool:
    """A black frame, say, which has nothing to show where it came from."""
    values = np.frombuffer(signature, np.uint8)
    return bool(values.max() - values.min() <= _BLANK)


def _reduced_jpeg(picture: Picture) -> Grey | None:
    if not picture.is_encoded or picture.info.format != "jpeg" or picture.is_turned:
        return None
    side = min(picture.height, picture.width)
    factor = next(factor for factor in (8, 4, 2, 1) if side >= factor * _LEAST_DECODED or factor == 1)
    height, width = picture.height / factor, picture.width / factor
    small = codec.decode_plain_jpeg(picture.data, 1, math.ceil(height), math.ceil(width))
    if small is None or small.shape[:2] != (math.ceil(height), math.ceil(width)):
        return None
    return small[..., 0], height, width


def _decoded(picture: Picture) -> Grey:
    pixels = picture.stored_at(picture.blob).pixels if picture.is_encoded else picture.pixels  # a twin frees its decode
    grey = _averaged_down(pixels)
    grey = np.einsum("yxc,c->yx", grey[..., :3], _LUMA) if grey.shape[2] >= 3 else grey[..., 0]
    if pixels.dtype != np.uint8:  # such values may fill any part of their range
        grey = np.nan_to_num(grey)
        grey = (grey - grey.min()) * (255 / (np.ptp(grey) or 1))
    return grey, grey.shape[0], grey.shape[1]


def _averaged_down(pixels: NDArray[Any]) -> NDArray[np.float32]:
    if max(pixels.shape[:2]) > _MOST_WEIGHED and pixels.dtype in (np.uint8, np.uint16) and pixels.shape[2] <= 4:
        import cv2

        size = min(pixels.shape[1], _MOST_WEIGHED), min(pixels.shape[0], _MOST_WEIGHED)
        pixels = np.atleast_3d(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
    return pixels.astype(np.float32)


def _to_cells(values: NDArray[Any], length: float) -> NDArray[np.float32]:
    """SIDE rows. A matrix product would wake BLAS's threads, which takes far longer than the sums."""
    rows, weights = _weights(length)
    return np.asarray(np.einsum("cr,crx->cx", weights, values[rows].astype(np.float32, copy=False)))


@functools.lru_cache(maxsize=256)
def _weights(length: float) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The rows that make up each cell, and their weights.

    Each cell fades into its neighbours, so that a shift of part of a pixel changes little. The outermost fade out at
    the picture's edge, which encoders and resizers each treat in their own way.
    """
    cell = length / (SIDE - 1 + 2 * _REACH)
    apart = np.abs((np.arange(SIDE)[:, None] + _REACH) * cell - (np.arange(math.ceil(length)) + 0.5))
    weights = np.maximum(1 - apart / max(_REACH * cell, 1), 0)
    rows = np.argsort(-weights, axis=1, kind="stable")[:, : np.count_nonzero(weights, axis=1).max()]
    return rows, np.take_along_axis(weights / weights.sum(axis=1, keepdims=True), rows, axis=1).astype(np.float32)
