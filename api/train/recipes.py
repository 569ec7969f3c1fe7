"""A recipe from the arguments that a trainer's code gives."""

import os
from collections.abc import Mapping
from typing import Any

from ..augment.recipe import Recipe
from ..augment.settings import AugmentSettings


def recipe_of(recipe: Any, min_visibility: float, rotated_boxes: str, keypoint_pairs: Any) -> Recipe:
    """`recipe` is one step or a list of them, an imgaug augmenter or a list of them, or "file.py:name"."""
    rules = {"min_visibility": min_visibility, "rotated_boxes": rotated_boxes, "keypoint_pairs": keypoint_pairs}
    return Recipe(AugmentSettings.checked(_source(recipe) | rules, "augment"))


def _source(recipe: Any) -> dict[str, Any]:
    if hasattr(recipe, "augment_batch_") or not isinstance(recipe, list | tuple | Mapping):  # Sequential is a list too
        return {"recipe": os.fspath(recipe) if isinstance(recipe, os.PathLike) else recipe}
    if isinstance(recipe, Mapping):
        return {"steps": [recipe]}
    if recipe and all(hasattr(step, "augment_batch_") for step in recipe):
        from ..augment import iaa

        return {"recipe": iaa.Sequential(list(recipe))}
    return {"steps": list(recipe)}
