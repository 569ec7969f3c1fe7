"""Pictures that are a part of another, or another at a new size. Their pixels are made only when they are needed.

So tiles can be counted, filtered and shuffled before anything is decoded, and a resize can join the recipe's warp.
"""

import abc
import copy
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from ...core.images.codec import ImageInfo
from ...core.images.picture import Picture, Pixels
from ...core.storage.location import checksum

GREY = 114  # what detectors are usually padded with


class Placing(NamedTuple):
    """Where a whole picture lies in a new one, in the new one's pixels. It may reach past the edges."""

    left: int
    top: int
    width: int
    height: int
    outer_width: int
    outer_height: int
    fill: int = GREY

    def padded(self, pixels: Pixels) -> Pixels:
        """The new picture, from `pixels` of the placed size. Where nothing is filled, it shares their memory."""
        left, top = max(self.left, 0), max(self.top, 0)
        shown = pixels[top - self.top : self.outer_height - self.top, left - self.left : self.outer_width - self.left]
        if shown.shape[:2] == (self.outer_height, self.outer_width):
            return shown
        white = {"uint8": 255, "uint16": 65535}.get(pixels.dtype.name, 1 if pixels.dtype.kind == "f" else 255)
        result = np.full((self.outer_height, self.outer_width, pixels.shape[2]), self.fill * white / 255, pixels.dtype)
        if pixels.shape[2] in (2, 4):
            result[..., -1] = white  # opaque
        result[top : top + shown.shape[0], left : left + shown.shape[1]] = shown
        return result


class View(Picture, abc.ABC):
    is_checked = True  # what is encoded from its pixels needs no check

    def __init__(self, source: Picture, placing: Placing) -> None:
        super().__init__(placing.outer_height, placing.outer_width, source.channels, source.lossy)
        self.source, self.placing, self._palette = source, placing, source._palette
        self.digest = checksum(repr(placing).encode(), source.digest)

    @abc.abstractmethod
    def draw(self) -> Pixels: ...

    def over(self, change: Callable[[Picture], Picture]) -> Self:
        view = copy.copy(self)
        view.source = with_source(self.source, change)
        return view

    @property
    def pixels(self) -> Pixels:
        if self._pixels is None:
            self._pixels = self.draw()
        return self._pixels

    @property
    def is_at_hand(self) -> bool:
        return False

    @property
    def dtype(self) -> "np.dtype[Any]":
        return self.source.dtype

    @property
    def info(self) -> ImageInfo:
        format = "jpeg" if self.lossy else "png" if source_of(self).is_encoded else "raw"
        return super().info._replace(format=format)

    @property
    def size(self) -> int:
        """An estimate."""
        return self.source.size * self.width * self.height // (self.source.width * self.source.height) + 1

    def with_pixels(self, pixels: Pixels) -> Picture:
        return self.source.with_pixels(pixels)

    def check(self) -> None:
        self.source.check()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_pixels"}


def source_of(picture: Picture) -> Picture:
    """The one that holds the pixels."""
    return source_of(picture.source) if isinstance(picture, View) else picture


def with_source(picture: Picture, change: Callable[[Picture], Picture]) -> Picture:
    """The same view of what `change` makes of its source; for a picture that is no view, just that."""
    return picture.over(change) if isinstance(picture, View) else change(picture)
