"""Compares a picture before and after a user's code, to confirm that what it shows has stayed in place.

Small patches around the first picture's corners are looked for in the second. They are compared by the direction of
their edges, which survives a change of colour, inversion, noise and blur.
"""

import itertools
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ...core.images.picture import Pixels
from ..geometry import Floats

_RADIUS = 12  # of a patch, in pixels
_SEARCH = 8  # how far from its place a patch is looked for
_REACH = _RADIUS + _SEARCH + 3  # with room for the filters
_GRID = 5  # the picture gives its best corner in each of 5 x 5 cells
_MOST_BOXES = 32
_THUMBNAIL_SIDE = 384  # at most
_SMALLEST_SIDE = 64


def is_aligned(before: Pixels, after: Pixels, boxes: Floats) -> bool:
    """True only on evidence: a picture that is changed past recognition counts as moved.

    `boxes` are the labelled objects, as fractions of the size. Each is looked at, beside the picture as a whole.
    """
    if before.shape[:2] != after.shape[:2]:
        return False
    if before.shape == after.shape and (_is_only_recoloured(before, after) or _is_only_covered(before, after)):
        return True
    before, after, boxes = _as_8_bit(before), _as_8_bit(after), boxes[:_MOST_BOXES]
    cells = [(x, y, x + 1, y + 1) for x, y in itertools.product(range(_GRID), repeat=2)]
    corners, is_strong = _best_corners(before, np.vstack([boxes, np.array(cells) / _GRID]))
    if not is_strong.any():
        return True  # a blank picture looks the same wherever it moves
    corners, in_boxes = corners[is_strong], is_strong[: len(boxes)].sum()
    needed = 0.5  # the share of patches that must be found in place
    while True:  # blur and noise hide fine detail, so a picture that gives no answer is tried again at half the size
        scores = _scores(before, after, corners)
        stayed = np.array([_peaks_in_place(each) and each.max() > 0.3 for each in scores])
        moved = ~stayed & (scores.max(axis=(1, 2)) > 0.9)
        overall = scores.mean(axis=0)  # shows a shift of everything, even where each patch alone is too noisy to tell
        is_gone = moved & (scores[:, _SEARCH, _SEARCH] < 0.5)
        if is_gone[:in_boxes].any() or moved.sum() > max(len(moved) // 8, 1):
            return False
        if overall.max() > max(0.3, 1.2 * overall[_SEARCH, _SEARCH]) and not _peaks_in_place(overall):
            return False
        if stayed.mean() > needed:
            missing = np.hstack([corners[~stayed] - 0.04, corners[~stayed] + 0.04]).clip(0, 1)
            return not _is_any_elsewhere(before, after, np.vstack([boxes, missing]))
        if max(before.shape[:2]) < 2 * _SMALLEST_SIDE:
            return False
        before, after, needed = _halved(before), _halved(after), 0.75


def _is_only_recoloured(before: Pixels, after: Pixels) -> bool:
    """Whether equal values in a channel are still equal, as after a look-up table."""
    if before.dtype != np.uint8 or min(before.shape[:2]) < _SMALLEST_SIDE:
        return False
    for step in (16, 3):  # a few pixels are enough to rule out most pictures
        for channel in range(before.shape[2]):
            old, new = before[::step, ::step, channel].astype(np.intp), after[::step, ::step, channel]
            table = np.zeros(256, new.dtype)
            table[old] = new
            if not np.array_equal(table[old], new):
                return False
    return True


def _is_only_covered(before: Pixels, after: Pixels) -> bool:
    """Whether the pixels that changed, if any, all have one colour."""
    for step in (16, 1):
        changed = after[::step][(before[::step] != after[::step]).any(axis=2)]
        if (changed != changed[:1]).any():
            return False
    return True


def _as_8_bit(pixels: Pixels) -> Pixels:
    if pixels.dtype != np.uint8:
        pixels = pixels.astype(np.float32) - pixels.min()
        pixels = (pixels * (255 / max(float(pixels.max()), 1e-9))).astype(np.uint8)
    return np.ascontiguousarray(pixels[..., :4])


def _halved(pixels: Pixels) -> Pixels:
    size = (pixels.shape[1] + 1) // 2, (pixels.shape[0] + 1) // 2
    return np.atleast_3d(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR))


def _thumbnail(pixels: Pixels) -> Pixels:
    return pixels if max(pixels.shape[:2]) <= _THUMBNAIL_SIDE else _thumbnail(_halved(pixels))


def _best_corners(pixels: Pixels, regions: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """The strongest corner in each region, as fractions of the size, and whether it is strong enough to follow."""
    strength = np.sum([cv2.cornerMinEigenVal(channel, 5) for channel in cv2.split(_thumbnail(pixels))], axis=0)
    height, width = strength.shape
    corners, strengths = [], []
    for left, top, right, bottom in (regions * (width, height, width, height)).tolist():
        left, top = min(int(left), width - 1), min(int(top), height - 1)
        _, best, _, (x, y) = cv2.minMaxLoc(strength[top : int(bottom) + 1, left : int(right) + 1])
        corners.append(((left + x + 0.5) / width, (top + y + 0.5) / height))
        strengths.append(best)
    return np.array(corners), np.array(strengths) > max(0.02 * max(strengths), 1e-9)


def _scores(before: Pixels, after: Pixels, corners: Floats) -> NDArray[Any]:
    """For each corner, how well its patch matches at each offset, from -1 to 1."""
    inner, outer = slice(_REACH - _RADIUS, _REACH + _RADIUS + 1), slice(3, -3)
    pairs = zip(_edges_around(after, corners)[:, outer, outer], _edges_around(before, corners), strict=True)
    return np.array([_similarity(around, patch[inner, inner]) for around, patch in pairs])


def _peaks_in_place(scores: NDArray[Any]) -> bool:
    """Within a pixel. A repeating pattern has many peaks, of which the middle one only has to be about the best."""
    _, best, _, (x, y) = cv2.minMaxLoc(scores)
    return bool(max(abs(x - _SEARCH), abs(y - _SEARCH)) <= 1 or scores[_SEARCH, _SEARCH] > 0.97 * best)


def _edges_around(pixels: Pixels, corners: Floats) -> NDArray[Any]:
    """For each corner, a square of vectors along its edges. Their angles are doubled, so that polarity drops out."""
    height, width, channels = pixels.shape
    offsets = np.arange(-_REACH, _REACH + 1)
    columns, rows = ((corners[:, axis, None] * side).astype(int) + offsets for axis, side in enumerate((width, height)))
    index = rows.clip(0, height - 1)[:, :, None] * width + columns.clip(0, width - 1)[:, None]
    squares = pixels.reshape(-1, channels).take(index.reshape(-1, len(offsets)), axis=0)
    smooth = cv2.GaussianBlur(squares.astype(np.float32), (3, 3), 0)
    dx, dy = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    over_channels = np.ones((1, channels))
    cos, sin = cv2.transform(dx * dx - dy * dy, over_channels), cv2.transform(2 * dx * dy, over_channels)
    weight = 1 / np.sqrt(cv2.magnitude(cos, sin) + 1)
    return cv2.merge([cos * weight, sin * weight]).reshape(len(corners), len(offsets), len(offsets), 2)


def _is_any_elsewhere(before: Pixels, after: Pixels, regions: Floats) -> bool:
    """Whether something that is gone from its place shows up in another, perhaps flipped, and was not just covered."""
    if not len(regions):
        return False
    first, second = (cv2.transform(_thumbnail(each), np.ones((1, each.shape[2])) / 4) for each in (before, after))
    for left, top, right, bottom in np.rint(regions * (first.shape[1::-1] * 2) + (1, 1, -1, -1)).astype(int).tolist():
        place = np.s_[top : max(bottom, 0), left : max(right, 0)]
        look = first[place]
        if min(look.shape[:2]) >= 6 and look.std() > 2 and abs(_similarity(second[place], look).item()) < 0.5:
            for form in (look, *(cv2.flip(look, axis) for axis in (1, 0, -1))):
                if (_similarity(second, form) > np.maximum(_similarity(first, form) + 0.25, 0.97)).any():
                    return True
    return False


def _similarity(pixels: Pixels, patch: Pixels) -> NDArray[Any]:
    return cv2.matchTemplate(pixels, patch, cv2.TM_CCOEFF_NORMED)
