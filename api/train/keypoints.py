"""Keypoints as trainers take them."""

import numpy as np
from numpy.typing import NDArray

from ..core.model import VISIBILITY, Objects

_VISIBLE = 2


def with_visibility(points: NDArray[np.float64], objects: Objects) -> NDArray[np.float64]:
    """The objects' points, in any units, each followed by its visibility. One that is unlabelled is all zeros."""
    flags = np.reshape(objects.columns[VISIBILITY], points.shape[:2]) if VISIBILITY in objects.columns else _VISIBLE
    visibility = np.where(np.isfinite(points).all(axis=2), flags, 0)[..., None]
    return np.dstack([np.where(visibility > 0, points, 0), visibility])
