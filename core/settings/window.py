"""The `window` section of a job file."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from .fields import AnyCase, Count
from .patterns import groups_of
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

    @property
    def has_a_rule(self) -> bool:
        """Whether the job says what the keys are."""
        return bool(self.key) or self.key_from != "filename"

    @field_validator("key")
    @classmethod
    def _check_key(cls, pattern: str | None) -> str | None:
        groups = {"key"} if pattern is None else set(groups_of(pattern))
        if "key" not in groups or groups - {"key", "frame", "stream"}:
            raise ValueError(r"should name a group `key` and, to order frames, `frame`: '(?P<key>.+)_(?P<frame>\d+)'")
        return pattern

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.size is None and (self.stride or self.max_gap or self.tail != "keep"):
            raise ValueError("`stride`, `max_gap` and `tail` shape windows, so `size` is needed too")
        return self
