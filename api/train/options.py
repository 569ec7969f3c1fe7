"""The options that `load` and `Dataset` share."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from ..core.errors import JobError, suggestion
from ..core.settings.layout import BoxFormat
from ..records.layout.box_set import BoxSet

Units = Literal["normalized", "pixels"]
Fit = Literal["stretch", "pad", "letterbox"]
BOX_FORMATS, UNITS = get_args(BoxFormat), get_args(Units)
LETTERBOX_FILL = 114  # of 255


@dataclass
class Options:
    batch_size: int | None
    size: tuple[int, int] | None
    fit: Fit
    channels: int | None
    box_format: BoxFormat
    units: Units
    masks: bool
    features: Sequence[str]

    def __post_init__(self) -> None:
        check_choice("box_format", self.box_format, BOX_FORMATS)
        check_choice("units", self.units, UNITS)
        check_choice("fit", self.fit, get_args(Fit))
        if self.channels not in (None, 1, 3):
            raise JobError(f"channels={self.channels!r}: give 1 for grey or 3 for RGB, or leave it out.")
        if self.batch_size is not None and not _is_count(self.batch_size):
            raise JobError(
                f"batch_size={self.batch_size!r}: give a whole number from 1, or leave it out for single records."
            )
        if (size := self.size) is not None:
            if not (hasattr(size, "__len__") and len(size) == 2 and all(map(_is_count, size))):
                raise JobError(f"size={size!r}: give (height, width) in pixels, as in size=(512, 640).")
            self.size = int(size[0]), int(size[1])
        self.features = (self.features,) if isinstance(self.features, str) else tuple(self.features)

    def fill(self, bits: int) -> int:
        """The value around a picture that does not take up all of `size`."""
        return LETTERBOX_FILL * (2**bits - 1) // 255 if self.fit == "letterbox" else 0


def check_choice(argument: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise JobError(f"{argument}={value!r} is not one of {', '.join(choices)}.{suggestion(str(value), choices)}")


def to_corners(box_format: str) -> NDArray[np.float64]:
    """Every format is linear in the corners, so rows of boxes times this matrix are xyxy."""
    return BoxSet(("rows",), format=box_format).read({"rows": np.eye(4).ravel()}, 1, 1)


def from_corners(box_format: str) -> NDArray[np.float64]:
    return np.linalg.inv(to_corners(box_format)).astype(np.float64)


def _is_count(value: Any) -> bool:
    return hasattr(value, "__index__") and not isinstance(value, bool) and operator.index(value) > 0
