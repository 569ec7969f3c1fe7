"""The `resize` section of a job file."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from .fields import AnyCase, not_a_switch
from .section import Section

MAX_SIDE = 10_000

Side = Annotated[int, BeforeValidator(not_a_switch), Field(ge=1, le=MAX_SIDE)]


class Size(Section):
    height: Side
    width: Side

    @model_validator(mode="before")
    @classmethod
    def _square(cls, size: Any) -> Any:
        if isinstance(size, dict | Size):
            return size
        if type(size) is not int or not 1 <= size <= MAX_SIDE:
            raise ValueError(f"should be a number of pixels from 1 to {MAX_SIDE:,}, or {{height: 480, width: 640}}")
        return {"height": size, "width": size}


class Sized(Section):
    """A section that may be written as its size alone."""

    size: Size

    @model_validator(mode="before")
    @classmethod
    def _size_alone(cls, section: Any) -> Any:
        return section if isinstance(section, dict | Sized) else {"size": section}


class ResizeSettings(Sized):
    fit: Annotated[Literal["letterbox", "stretch", "inside"], AnyCase] = "letterbox"
    fill: Annotated[int, BeforeValidator(not_a_switch), Field(ge=0, le=255)] = 114

    @property
    def gives_one_size(self) -> bool:
        return self.fit != "inside"
