"""Refuses arguments that would make a step run for hours or use up memory, such as a blur 50,001 pixels wide."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...core.errors import JobError
from ..rng import iap, imgaug, possible_values

# The greatest value of each argument that a step's cost grows with, under the name that imgaug stores it by.
LIMITS = {
    **dict.fromkeys(("k", "d", "blur_ksize", "kernel_size", "spatial_window_radius"), 255),
    **dict.fromkeys(("tile_grid_size_px", "tile_grid_size_px_min", "nb_rows", "nb_cols"), 256),
    **dict.fromkeys(("nb_iterations", "nb_sample_classes", "nb_sample_labels", "max_steps", "sigma"), 1_000),
    **dict.fromkeys(("iterations", "reroll_count_max"), 100),
    **dict.fromkeys(("size_px", "min_size", "n_segments"), 10_000),
    "n_points": 1_000_000,
    "size_percent": 10,
}
_AS_TYPED = {"spatial_window_radius": "spatial_radius"}
_SAMPLES = 1000


def check_limits(thing: Any, place: str) -> None:
    """`thing` is an augmenter or a parameter. All that it holds is checked too, in Python recipes as in `steps`."""
    for holder in _imgaug_objects(thing, set()):
        for name, value in vars(holder).items():
            if name in LIMITS and (greatest := _greatest(value)) > LIMITS[name]:
                raise JobError(
                    f"{place}: `{_AS_TYPED.get(name, name)}` can be {greatest:,.0f}, which would take too much time "
                    f"or memory. The limit is {LIMITS[name]:,}."
                )


def _imgaug_objects(thing: Any, seen: set[int]) -> Iterator[Any]:
    """Inner ones first, so that a parameter is known to be cheap before it is sampled."""
    if id(thing) in seen:
        return
    seen.add(id(thing))
    is_imgaug = type(thing).__module__.startswith("imgaug.") or isinstance(thing, imgaug.augmenters.Augmenter)
    held = [*(thing if isinstance(thing, list | tuple) else ()), *(vars(thing).values() if is_imgaug else ())]
    for each in held:
        yield from _imgaug_objects(each, seen)
    if is_imgaug and not _is_users_class(type(thing)):
        yield thing


def _is_users_class(kind: type) -> bool:
    """One that is built on Augmenter itself, so that its attributes do not have imgaug's meanings."""
    return next(base for base in kind.__mro__ if base.__module__.startswith("imgaug.")) is imgaug.augmenters.Augmenter


def _greatest(value: Any) -> float:
    if isinstance(value, list | tuple):
        return max(map(_greatest, value), default=0)
    if isinstance(value, iap.StochasticParameter):
        with contextlib.suppress(Exception):  # a parameter that cannot be drawn from is reported when its step runs
            return _greatest(possible_values(value) or np.abs(value.draw_samples((_SAMPLES,), 0)).max())
    return abs(float(value)) if isinstance(value, int | float | np.number) else 0
