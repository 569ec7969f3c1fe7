"""`input.layout`: which features of a record are the image and its labels."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .fields import AnyCase, Count, Names
from .section import Section

BoxFormat = Literal["xyxy", "yxyx", "xywh", "cxcywh"]
LAYOUT_NAMES = ("auto", "tfod", "tfod_sequence", "context_rcnn", "mediasequence", "tfds", "imagenet")


class RawPixels(Section):
    """The shape of an image that is stored as bare pixels: each a number, or the feature that holds it."""

    height: Count | str
    width: Count | str
    channels: Count | str | None = None  # None: 1 or 3, by the number of bytes
    dtype: Literal["uint8", "uint16"] = "uint8"


class BoxMapping(Section):
    feature: Names  # one feature of rows, or four features in the order of `format`
    columns: tuple[Annotated[int, Field(ge=0, le=1_000_000)], ...] = Field((0, 1, 2, 3), min_length=4, max_length=4)
    row_length: Count | None = None  # None: a step's length where each box is a step, else 4
    format: Annotated[BoxFormat, AnyCase]
    units: Annotated[Literal["pixels", "normalized"], AnyCase]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.feature) not in (1, 4) or len(set(self.feature)) < len(self.feature):
            raise ValueError("`feature` should name one feature of rows, or four features of one coordinate each")
        if len(set(self.columns)) < 4:
            raise ValueError("`columns` should be four different positions in a row")
        return self


class LayoutMapping(Section):
    """What is left out is detected."""

    image: str | None = None
    filename: str | None = None
    raw: RawPixels | None = None
    boxes: BoxMapping | None = None
    label: str | None = None
    masks: str | None = None
    per_object: Names = ()
    layers: Names = ()
    keep: Names = ()
    drop: Names = ()
