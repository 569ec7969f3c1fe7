"""Puts a frame's picture at a place in a new one, with its labels. Tiles and resizing both do this."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...augment import geometry
from ...augment.geometry import Motion, Warp
from ...augment.labels.by_matrix import ByMatrix
from ...augment.labels.follow import Change, Follower
from ...core.images.picture import Picture, Pixels
from ...core.model import Frame, Objects, edited
from ...core.values import Features, floats, ints
from ...records.features import SOURCE_SIZE, TO_SOURCE
from .views import Placing, View


class PlacedLayer(View):
    """Its values are not blended, and it is filled with 0."""

    def draw(self) -> Pixels:
        width, height = self.source.width, self.source.height
        return np.atleast_3d(ByMatrix(width, height, [warp_of(self.placing, width, height)]).carry(self.source.pixels))


def warp_of(placing: Placing, width: int, height: int) -> Warp:
    """For a picture of this size."""
    matrix = geometry.affine(placing.width / width, 0, placing.left, 0, placing.height / height, placing.top)
    return Warp(matrix, placing.outer_width, placing.outer_height)


@functools.lru_cache(maxsize=1024)
def _follower(placing: Placing, width: int, height: int) -> Follower:
    """Most pictures of a job have one size, and so the same placings."""
    return Follower(Motion(width, height, [warp_of(placing, width, height)]))


def placed_boxes(objects: Objects, placing: Placing) -> NDArray[np.float64]:
    """In the new picture's pixels, not cut to it."""
    return objects.boxes * ((placing.width, placing.height) * 2) + (placing.left, placing.top) * 2


def placed_objects(objects: Objects, picture: Picture, placing: Placing) -> tuple[Objects, Change]:
    """An object that stays whole keeps its own box, where a recipe would fit a new one to its mask."""
    moved, change = _follower(placing, picture.width, picture.height).follow(objects)
    if not len(moved):
        return moved, change
    exact = placed_boxes(objects, placing)[change.kept] / ((placing.outer_width, placing.outer_height) * 2)
    stored = (inside := exact.clip(0, 1)).astype(np.float32)
    is_whole = (abs(exact - 0.5) <= 0.50001).all(axis=1) & (stored[:, :2] < stored[:, 2:]).all(axis=1)
    return edited(moved, boxes=np.where(np.reshape(is_whole, (-1, 1)), inside, moved.boxes)), change


def placed_frame(frame: Frame, view: View, objects: Sequence[Objects], noted: Features) -> Frame:
    layers = tuple(PlacedLayer(layer, view.placing) for layer in frame.layers)
    motion = _follower(view.placing, frame.picture.width, frame.picture.height).motion
    extras = frame.extras | traced(frame, motion) | noted
    return edited(frame, picture=view, objects=tuple(objects), layers=layers, extras=extras)


def traced(frame: Frame, motion: Motion) -> Features:
    """The features that lead back to the frame's source picture, once it has moved so."""
    matrix = np.reshape(frame.extras.get(TO_SOURCE, geometry.IDENTITY), (3, 3))
    for stage in motion.stages:
        matrix = matrix @ (geometry.inverse(stage.matrix) if isinstance(stage, Warp) else np.full((3, 3), np.nan))
    size = frame.extras.get(SOURCE_SIZE, ints([frame.picture.height, frame.picture.width]))
    return {TO_SOURCE: floats(matrix), SOURCE_SIZE: size}
