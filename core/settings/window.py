"""The `window` section of a job file."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from .fields import AnyCase, Count
from .section import Section

MAX_WINDOW = 100_000


class WindowSettings(Section):
    size: Annotated[Count, Field(le=MAX_WINDOW)] | None = None
    stride: Count | None = None
    key: str | None = None
    key_from: str = "filename"
    frame_from: str | None = None  # a feature that holds the frame's number, or "position"
    max_gap: Count | None = None
    tail: Annotated[Literal["keep", "pad", "drop"], AnyCase] = "keep"

    @property
    def overlap(self) -> int:
        """The frames that a window shares with the next."""
        return max(0, self.size - self.stride) if self.size and self.stride else 0

    @field_validator("key")
    @classmethod
    def _check_key(cls, pattern: str | None) -> str | None:
        try:
            groups = re.compile(pattern).groupindex if pattern is not None else {"key": 1}
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"is not a regular expression ({error}). In YAML, write it in single quotes") from None
        if "key" not in groups or set(groups) - {"key", "frame"}:
            raise ValueError(r"should name a group `key` and, to order frames, `frame`: '(?P<key>.+)_(?P<frame>\d+)'")
        return pattern

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.size is None and (self.stride or self.max_gap or self.tail != "keep"):
            raise ValueError("`stride`, `max_gap` and `tail` shape windows, so `size` is needed too")
        return self
