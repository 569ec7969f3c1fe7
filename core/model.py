"""What a recipe acts on: a picture and everything attached to it, as arrays."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .images.picture import Picture


@dataclass(frozen=True)
class Objects:
    """One set of N labelled objects. Coordinates are fractions of the picture's width and height."""

    boxes: NDArray[np.float64]  # N x 4: xmin, ymin, xmax, ymax
    masks: list[NDArray[Any]] | None = None  # N arrays, each covering the whole picture at any resolution
    keypoints: NDArray[np.float64] | None = None  # N x K x 2: x, y; NaN where unlabelled
    keypoint_names: tuple[str, ...] = ()  # K names, where the record has them
    class_names: tuple[str, ...] = ()  # N or none: only steps that pick objects by class need them
    class_ids: tuple[int, ...] = ()  # likewise


@dataclass(frozen=True)
class Scene:
    picture: Picture
    objects: tuple[Objects, ...] = ()
    layers: tuple[Picture, ...] = ()  # further channels, which move with the picture but keep their values

    @property
    def is_labelled(self) -> bool:
        return bool(self.layers) or any(len(objects.boxes) for objects in self.objects)


class Change(NamedTuple):
    """What a draw did to one set of objects: what is needed to update the lists that go with them."""

    kept: NDArray[np.intp]  # for each object that came out, the one that it was
    dropped: dict[int, str]  # the reason for each of the others
    area_scale: NDArray[np.float64]  # for each that came out, its area in pixels over what it was
    keypoint_order: NDArray[np.intp] | None = None  # after a mirroring: for each keypoint, the one that it was


class Outcome(NamedTuple):
    scene: Scene
    changes: tuple[Change, ...]  # one for each set of objects
