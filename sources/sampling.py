"""Which frames of a sequence `input.every` and `input.fps` keep."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..core.settings.input import InputSettings

NOT_SAMPLED = "not sampled"
TIMESTAMP = "image/timestamp"  # in microseconds
_ROUNDING = 1000  # Matroska stores whole milliseconds, so a frame may seem that much early


class Sampling(NamedTuple):
    every: int = 1
    fps: float | None = None

    @classmethod
    def of(cls, settings: InputSettings) -> Self:
        return cls(settings.every, settings.fps)

    @property
    def keeps_all(self) -> bool:
        return self.every == 1 and self.fps is None

    def kept(self, times: Sequence[int] | NDArray[np.int64]) -> NDArray[np.bool_]:
        """For each frame of a sequence, in order. `fps` keeps the first in each interval, and never repeats one."""
        if self.fps is None or not len(times):
            return np.asarray(np.arange(len(times)) % self.every == 0)
        intervals = np.floor((np.asarray(times, float) - times[0] + min(_ROUNDING, 1e5 / self.fps)) * self.fps / 1e6)
        return np.diff(np.maximum.accumulate(intervals), prepend=-1) > 0
