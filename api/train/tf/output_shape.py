"""The static shape of what a recipe gives, found by trying it on blank images."""

import numpy as np
import tensorflow as tf

from ...augment.recipe import Recipe
from ...core.errors import BadRecord, JobError
from ...core.images.picture import Picture
from ...core.model import Frame
from ..augment_arrays import ValueRange, size_fault
from .roles import Roles

Shape = tuple[int | None, ...]

_PIXELS = 4 << 20  # for all the draws at one size
# For sides that are unknown. They lie on either side of any likely fixed size, and only one is upright.
_SMALL, _LARGE = (32, 48), (4100, 3100)


def output_shape(recipe: Recipe, roles: Roles, value_range: ValueRange) -> Shape:
    """The height, width and channels, as far as they are always the same."""
    height, width, channels = (*(roles.image.shape or (None,) * 5)[roles.lead : len(roles.axes)], 1)[:3]
    stored = roles.image.spec.dtype
    dtype = (
        "uint8" if value_range not in (None, "any") else stored.name if stored in (tf.uint8, tf.uint16) else "float32"
    )
    small, large = ((height or sides[0], width or sides[1], channels or 3) for sides in (_SMALL, _LARGE))
    try:
        found = _shapes(recipe, small, dtype)
        if len(found) > 1 and "B" in roles.axes:
            raise JobError(f"{size_fault(sorted(found))} Or augment before batching.")
        if found == {small}:
            return height, width, channels
        if large != small:
            found |= _shapes(recipe, large, dtype)
    except BadRecord as fault:
        if None in (height, width, channels):  # the real images may suit it better
            return None, None, channels
        raise JobError(fault.detail) from None
    heights, widths, depths = (sides[0] if len(set(sides)) == 1 else None for sides in zip(*found, strict=True))
    return heights, widths, channels and depths


def _shapes(recipe: Recipe, shape: tuple[int, ...], dtype: str) -> set[tuple[int, ...]]:
    frame = Frame(Picture.from_pixels(np.zeros(shape, dtype)))
    draws = min(max(_PIXELS // (shape[0] * shape[1]), 4), 64) if recipe.moves_pixels else 1
    return {recipe.draw(seed).apply(frame).frame.picture.pixels.shape for seed in range(draws)}
