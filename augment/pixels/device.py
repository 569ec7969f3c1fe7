"""`augment.device: cuda`. PyTorch carries out what a canvas has queued: it decodes, warps, recolours and encodes.

The draws and the labels are the same code as on the CPU, which also makes any picture that the device cannot.
"""

import contextlib
import copy
import importlib.util
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
import simplejpeg

from ...core.errors import JobError
from ...core.images.picture import Picture, Pixels
from ...core.model import Clip, edited
from .. import geometry
from .canvas import Canvas
from .lut import Table
from .resample import Resampling

Item = TypeVar("Item")

_BATCH_PIXELS = 64 << 20  # 32 frames of 1920x1080
_MOST_IN_A_BATCH = 128
_MOST_PIXELS = 20_000_000  # of one picture, which takes about 50 bytes each on the device while it is warped
_MODES = {None: "nearest", cv2.INTER_LINEAR: "bilinear", cv2.INTER_CUBIC: "bicubic"}


def cuda() -> "Device":
    if not all(map(importlib.util.find_spec, ("torch", "torchcodec"))):
        raise JobError(
            "augment.device: `cuda` needs PyTorch and TorchCodec. In augbeam's folder, run `pip install '.[cuda]'`, "
            "or remove the setting."
        )
    import torch

    if not torch.cuda.device_count():  # `is_available` would start CUDA, which forked workers could then not use
        raise JobError("augment.device: PyTorch finds no NVIDIA GPU. Check `nvidia-smi`, or remove the setting.")
    return Device("cuda")


class DeviceCanvas(Canvas):
    """Leaves its result pending, where a device can make it."""

    def pixels(self) -> Pixels:
        return super().picture().pixels

    def picture(self) -> Picture:
        if self.is_unchanged or not _can_decode(self._base) or not _can_resample(self._resampling):
            return super().picture()
        self._base = Pending(copy.copy(self), self._base, self._before, self._resampling, self._after)
        self._before = self._resampling = self._after = None
        return self._base


class Pending(Picture):
    def __init__(
        self, canvas: Canvas, source: Picture, before: Table | None, resampling: Resampling | None, after: Table | None
    ) -> None:
        size = resampling or source
        super().__init__(size.height, size.width, source.channels, lossy=True)
        self._canvas, self.source, self.before, self.resampling, self.after = canvas, source, before, resampling, after

    @property
    def pixels(self) -> Pixels:
        """For a later step that works on the CPU."""
        return self._canvas.pixels()

    @property
    def dtype(self) -> "np.dtype[Any]":
        return self.source.dtype

    def check(self) -> None:
        """On the CPU, since a GPU's decoder does not report all damage."""
        self.source.check()


@dataclass(frozen=True)
class Device:
    name: str  # PyTorch's. With "cpu", the same code runs where there is no GPU
    canvas = DeviceCanvas

    def takes(self, picture: Picture) -> bool:
        return isinstance(picture, Pending)

    def render(self, clips: Iterable[Clip], jpeg_quality: int) -> Iterator[Clip]:
        """With JPEGs in place of their pending pictures."""
        for batch in _batches(clips, lambda clip: sum(map(_area, _pending([clip])))):
            made: dict[Picture, Picture] = {}
            for pictures in _batches(_pending(batch), _area):
                made |= zip(pictures, self._make(pictures, jpeg_quality), strict=True)
            for clip in batch:
                frames = (edited(frame, picture=made.get(frame.picture, frame.picture)) for frame in clip.frames)
                yield edited(clip, frames=tuple(frames))

    def _make(self, pictures: Sequence[Pending], jpeg_quality: int) -> Iterator[Picture]:
        from torchcodec.decoders import decode_jpeg
        from torchcodec.encoders import JpegEncoder

        sources = list(dict.fromkeys(picture.source for picture in pictures))  # copies share a decode
        decoded = dict(zip(sources, decode_jpeg([one.data for one in sources], device=self.name), strict=True))
        for picture in pictures:
            image = _recoloured(decoded[picture.source], picture.before)
            image = _recoloured(_resampled(image, picture.resampling) if picture.resampling else image, picture.after)
            data = JpegEncoder(image.contiguous()).to_tensor(quality=jpeg_quality)
            made = Picture.from_bytes(data.cpu().numpy().tobytes())
            made.is_checked = True
            yield made


def _pending(clips: Iterable[Clip]) -> list[Pending]:
    return [frame.picture for clip in clips for frame in clip.frames if isinstance(frame.picture, Pending)]


def _area(picture: Pending) -> int:
    return picture.source.width * picture.source.height


def _batches(items: Iterable[Item], pixels: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Every item counts for something, so that finished pictures do not pile up."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += max(pixels(item), _BATCH_PIXELS // _MOST_IN_A_BATCH)
        if total >= _BATCH_PIXELS:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _can_decode(picture: Picture) -> bool:
    if picture.is_encoded and picture.lossy and picture.info.orientation == 1:
        with contextlib.suppress(KeyError, ValueError):  # the CPU's decoder will say what is wrong
            height, width, colours, _ = simplejpeg.decode_jpeg_header(picture.data)
            return bool(colours == "YCbCr" and height * width <= _MOST_PIXELS)
    return False


def _can_resample(resampling: Resampling | None) -> bool:
    """A shrink to half or less is left to the CPU, which averages and decodes at a reduced size."""
    return resampling is None or (
        resampling.interpolation in _MODES
        and geometry.is_affine(resampling.matrix)
        and resampling.coarsest > 0.5001
        and resampling.width * resampling.height <= _MOST_PIXELS
        and not resampling.cutoffs
        and (not resampling.border or resampling.border.mode in (cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE))
    )


def _recoloured(image: Any, table: Table | None) -> Any:
    if table is None:
        return image
    by_channel = image.new_tensor(np.broadcast_to(table, (256, 3)).T.copy())
    return by_channel.gather(1, image.flatten(1).long()).view_as(image)


def _resampled(image: Any, resampling: Resampling) -> Any:
    from torch.nn.functional import affine_grid, grid_sample

    left, top, right, bottom = resampling.source_region or (0, 0, image.shape[2], image.shape[1])
    source, border = image[None, :, top:bottom, left:right].float(), resampling.border
    # PyTorch's coordinates run from -1 to 1 across each picture.
    from_result = geometry.scaling(resampling.width / 2, resampling.height / 2) @ geometry.shift(1, 1)
    to_source = geometry.shift(-1, -1) @ geometry.scaling(2 / (right - left), 2 / (bottom - top))
    back = to_source @ geometry.shift(-left, -top) @ geometry.inverse(resampling.matrix) @ from_result
    grid = affine_grid(source.new_tensor(back[None, :2]), [1, 3, resampling.height, resampling.width], False)
    # It pads only with zeros, so the fill colour is subtracted first and added back afterwards.
    colour = border.fill[:3] if border and border.mode == cv2.BORDER_CONSTANT else None
    fill = source.new_tensor([0, 0, 0] if colour is None else list(colour)).view(1, 3, 1, 1)
    padding = "border" if colour is None else "zeros"
    result = grid_sample(source.sub_(fill), grid, _MODES[resampling.interpolation], padding, align_corners=False)
    return result.add_(fill).round_().clamp_(0, 255)[0].byte()
