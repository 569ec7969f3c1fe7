"""Updates the per-object values that describe how an object appears in its picture."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.model import AREA
from ..geometry import IDENTITY, Floats, Warp

_TRUNCATED = "truncated"  # a flag in Pascal VOC and VisDrone, and the share that is cut off in KITTI
_VIEW = "view"  # Pascal VOC's pose
_OTHER_SIDE: dict[Any, Any] = {"Left": "Right", "Right": "Left", "left": "right", "right": "left"}
_OTHER_SIDE |= {side.encode(): other.encode() for side, other in _OTHER_SIDE.items()}


def updated_columns(
    columns: Mapping[str, NDArray[Any]], area_scale: Floats, visibility: Floats, warps: Sequence[Warp]
) -> dict[str, NDArray[Any]]:
    result = dict(columns)
    if (areas := _one_each(columns, AREA, "if")) is not None:
        scaled = areas * area_scale
        result[AREA] = (np.rint(scaled) if areas.dtype.kind == "i" else scaled).astype(areas.dtype)
    if (old := _one_each(columns, _TRUNCATED, "bif")) is not None:
        new = 1 - (1 - old) * visibility if old.dtype.kind == "f" else np.maximum(old, 1)
        result[_TRUNCATED] = np.where((visibility < 0.99) & (old >= 0), new, old).astype(old.dtype)
    if (views := _one_each(columns, _VIEW, "OSU")) is not None:
        (across, _, _), (down, _, _), _ = functools.reduce(lambda so_far, warp: warp.matrix @ so_far, warps, IDENTITY)
        if across < -abs(down):  # what pointed right now points left
            result[_VIEW] = np.array([_OTHER_SIDE.get(view, view) for view in views.tolist()], object)
    return result


def _one_each(columns: Mapping[str, NDArray[Any]], name: str, kinds: str) -> NDArray[Any] | None:
    """The column, if there is one with a single value of these NumPy kinds for each object."""
    column = np.asarray(columns[name]) if name in columns else None
    return column if column is not None and column.ndim == 1 and column.dtype.kind in kinds else None
