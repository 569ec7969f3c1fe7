"""The `output` section of a job file."""

from typing import Annotated, Any, Literal, Self

from pydantic import ByteSize, Field, field_validator, model_validator

from .fields import AnyCase, Count, FileName, PathText
from .section import Section

MAX_SHARDS = 99_999  # what five digits in a shard's name can count


class OutputSettings(Section):
    path: PathText
    format: Annotated[Literal["tfrecord", "yolo", "coco"], AnyCase] = "tfrecord"
    task: Annotated[Literal["auto", "detect", "segment", "pose"], AnyCase] = "auto"
    name: FileName = "data"
    shards: Annotated[Count, Field(le=MAX_SHARDS)] | None = None
    shard_size: Annotated[ByteSize, Field(ge=1000)] = ByteSize(128_000_000)
    compression: Annotated[Literal["none", "gzip"], AnyCase] = "none"
    jpeg_quality: Annotated[Count, Field(le=100)] = 95

    @field_validator("compression", mode="before")
    @classmethod
    def _none_by_any_name(cls, compression: Any) -> Any:
        return compression or "none"

    @model_validator(mode="after")
    def _suits_the_format(self) -> Self:
        for name, format in (("shards", "tfrecord"), ("compression", "tfrecord"), ("task", "yolo")):
            if self.format != format and getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"`{name}` is for `format: {format}`, and the format is {self.format}. Remove it.")
        return self
