"""The `tile` section of a job file."""

from typing import Annotated

from pydantic import Field, field_validator

from .filter import Share
from .resize import Size, Sized

MIN_SIDE = 16


class TileSettings(Sized):
    overlap: Annotated[Share, Field(le=0.9)] = 0.2
    min_visibility: Share = 0.3

    @field_validator("size")
    @classmethod
    def _check_size(cls, size: Size) -> Size:
        if min(size.height, size.width) < MIN_SIDE:
            raise ValueError(f"should be a tile's side in pixels, and at least {MIN_SIDE}")
        return size
