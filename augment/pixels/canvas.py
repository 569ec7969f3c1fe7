"""The picture that a draw's steps work on. Warps and tables are queued, to be applied together."""

import numpy as np

from ...core.errors import BadRecord
from ...core.images.codec import MAX_SIDE
from ...core.images.picture import Picture, Pixels
from ...core.model import Frame
from .. import geometry
from ..geometry import Motion, PixelMap, Warp
from . import lut
from .lut import Table
from .resample import Cutoff, Resampling
from .warp import Border

_MOST_PIXELS = 120_000_000  # that a step may enlarge a picture to


class Canvas:
    """A picture and what is queued for it: a table, a resampling and another table, each of which may be absent."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.width, self.height = frame.picture.width, frame.picture.height
        self.motion = Motion(self.width, self.height)
        self._base = frame.picture
        self._before: Table | None = None
        self._resampling: Resampling | None = None
        self._after: Table | None = None

    @property
    def channels(self) -> int:
        return self._base.channels

    @property
    def colours(self) -> int:
        """How many of the channels are not alpha."""
        return self.channels - 1 if self.channels in (2, 4) else self.channels

    @property
    def is_8_bit(self) -> bool:
        return self._base.dtype == np.uint8

    @property
    def is_resampled(self) -> bool:
        return self._resampling is not None and self._resampling.interpolation is not None

    @property
    def is_unchanged(self) -> bool:
        """Whether applying what is queued would change nothing."""
        is_unmoved = self._resampling is None or _changes_nothing(self._resampling, self._base)
        return self._before is None and lut.is_identity(self._after) and is_unmoved

    def move(self, warp: Warp, interpolation: int | None = None, border: Border | None = None) -> None:
        """Queue a warp. Flips and crops need no `interpolation`. Only a step that shows new area needs a `border`."""
        self.check_size(warp.width, warp.height)
        if self._after is not None and (interpolation is not None or border is not None):
            self._bring_table_forward(self._after)
        if self._resampling is None or not self._resampling.add(warp, interpolation, border):
            if self._resampling is not None:
                self.picture()
            self._resampling = Resampling(self.width, self.height)
            self._resampling.add(warp, interpolation, border)
        self._record(warp)

    def check_size(self, width: int, height: int) -> None:
        """Refuse a size for the next step's result, before memory is spent on it."""
        most = max(_MOST_PIXELS, self.width * self.height)
        if min(width, height) <= 0 or max(width, height) > MAX_SIDE or width * height > most:
            raise BadRecord(
                "impossible size", f"a step would make the image {width}x{height}; check its sizes and scales"
            )

    def recolour(self, table: Table) -> None:
        if self.colours < self.channels:
            table = np.hstack([np.broadcast_to(table, (256, self.colours)), lut.LEVELS])
        self._after = lut.then(self._after, table)

    def redraw(self, pixels: Pixels, movement: Warp | PixelMap | None = None) -> None:
        """Replace the picture with the result of a step that worked on `pixels()`, and record any movement."""
        self._base = Picture.from_pixels(pixels, self._base.lossy)
        if movement is not None:
            self._record(movement)
        self.width, self.height = self._base.width, self._base.height

    def pixels(self) -> Pixels:
        """With all that is queued applied. Shared: copy before writing to it."""
        return self.picture().pixels

    def picture(self) -> Picture:
        """Apply what is queued. If that changes nothing, the result is the input itself, which keeps its bytes."""
        base, before, resampling, after = self._base, self._before, self._resampling, self._after
        self._before = self._resampling = self._after = None
        if before is not None:
            base = Picture.from_pixels(lut.apply(before, base.pixels, in_place=False), base.lossy)
        if lut.is_identity(after):
            after = None
        if resampling is not None and not _changes_nothing(resampling, base):
            base = Picture.from_pixels(resampling.apply(base, after), base.lossy)
        elif after is not None:
            base = Picture.from_pixels(lut.apply(after, base.pixels, in_place=False), base.lossy)
        self._base = base
        return base

    def _record(self, movement: Warp | PixelMap) -> None:
        self.motion.stages.append(movement)
        self.width, self.height = movement.width, movement.height

    def _bring_table_forward(self, table: Table) -> None:
        """Apply the table before the resampling, so that it does not recolour the border that the next step adds."""
        if self.is_resampled and not lut.is_smooth(table):
            self.picture()
            return
        self._before, self._after = lut.then(self._before, table), None
        if (resampling := self._resampling) is not None:
            resampling.cutoffs = [Cutoff(frame, lut.recolour_fill(fill, table)) for frame, fill in resampling.cutoffs]
            if resampling.border:
                resampling.border = Border(resampling.border.mode, lut.recolour_fill(resampling.border.fill, table))


def _changes_nothing(resampling: Resampling, base: Picture) -> bool:
    same_size = (resampling.width, resampling.height) == (base.width, base.height)
    unfilled = resampling.border is None and not resampling.cutoffs
    return same_size and unfilled and bool((resampling.matrix == geometry.IDENTITY).all())
