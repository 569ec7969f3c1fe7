"""A frame of a video as a picture, which is decoded and converted only when its pixels are asked for."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...core.images.picture import Picture, Pixels, _turned
from ...core.storage.location import checksum
from .decoder import MOST_REORDERED, Address, decoded
from .index import Index, Numbers

if TYPE_CHECKING:
    from av import VideoFrame

_BT601 = 0.299, 0.114  # the weights of red and blue in luma
_WEIGHTS = {1: (0.2126, 0.0722), 2: _BT601, 5: _BT601, 6: _BT601, 9: (0.2627, 0.0593)}  # by H.273's matrix number
_FULL_RANGE = 2
_PLANAR = {f"{family}{sampling}p" for family in ("yuv", "yuvj") for sampling in (420, 422, 444)}
_JPEG_RATIO = 10  # about how much smaller than its pixels a frame will be


class VideoPicture(Picture):
    is_checked = True  # decoding it only to check would double a job's work; any damage shows when it is encoded
    prefers_reduced = True

    def __init__(self, address: Address, digest: int) -> None:
        _, width, height, self._turn, _ = address.video
        super().__init__(*((width, height) if self._turn >= 5 else (height, width)), channels=3, lossy=True)
        self.address, self.digest = address, digest

    @property
    def pixels(self) -> Pixels:
        if self._pixels is None:
            self._pixels = self._converted(1)
        return self._pixels

    @property
    def dtype(self) -> "np.dtype[Any]":
        return np.dtype(np.uint8)

    @property
    def size(self) -> int:
        return self.height * self.width * self.channels // _JPEG_RATIO

    @property
    def is_turned(self) -> bool:
        return False  # no stored form of it carries a tag

    def reduced(self, up_to: int) -> tuple[Pixels, int]:
        factor = int(np.gcd.reduce([up_to, self.height, self.width, 8]))
        if factor == 1:
            return self.pixels, 1
        if (pixels := self._reduced.get(factor)) is None:
            pixels = self._reduced[factor] = self._converted(factor)
        return pixels, factor

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_pixels"}

    def _converted(self, factor: int) -> Pixels:
        video = self.address.video
        return _turned(_to_rgb(decoded(self.address), video.width // factor, video.height // factor), self._turn)


def pictures_of(index: Index, numbers: Numbers, first: int = 0) -> Iterator[VideoPicture]:
    """Of these frames, which are in order and are not lost. `first` is what messages call frame 0."""
    tags, keyframe = index.tags[numbers].tolist(), functools.cache(index.keyframe)
    for at, number in enumerate(numbers.tolist()):
        upcoming = tuple(tags[at + 1 : at + 1 + MOST_REORDERED // 2])
        address = Address(index.video, keyframe(int(index.starts[number])), number + first, tags[at], upcoming)
        yield VideoPicture(address, checksum(str(number).encode(), index.digest))


def _to_rgb(frame: "VideoFrame", width: int, height: int) -> Pixels:
    """FFmpeg's exact conversion is ten times as slow as this, and its quick one comes out a level too dark."""
    import cv2
    from av.video.reformatter import Interpolation

    name = frame.format.name
    if name not in _PLANAR or frame.colorspace not in _WEIGHTS:
        exact = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.BITEXACT
        return np.ascontiguousarray(frame.reformat(width, height, "rgb24", interpolation=exact, threads=1).to_ndarray())
    planes = []
    plane: Any
    for plane in frame.planes:  # scaled first, so that there are fewer pixels to convert
        values: Any = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]
        if values.shape != (height, width):
            how = cv2.INTER_AREA if plane.width > width else cv2.INTER_LINEAR
            values = cv2.resize(values, (width, height), interpolation=how)
        planes.append(values)
    is_full_range = frame.color_range == _FULL_RANGE or name.startswith("yuvj")
    return cv2.transform(cv2.merge(planes), _matrix(*_WEIGHTS[frame.colorspace], is_full_range))


@functools.cache
def _matrix(red: float, blue: float, is_full_range: bool) -> NDArray[np.float32]:
    """From Y, Cb, Cr and 1 to red, green and blue."""
    luma = np.array([red, 1 - red - blue, blue])
    forward = np.array([luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)])
    back = np.linalg.inv(forward) * (1 if is_full_range else 255 / np.array([219, 224, 224]))
    return np.column_stack([back, -back @ (0 if is_full_range else 16, 128, 128)]).astype(np.float32)
