"""The `output` section of a job file."""

from typing import Annotated, Any, Literal

from pydantic import ByteSize, Field, field_validator

from .fields import AnyCase, Count, FileName, PathText
from .section import Section

MAX_SHARDS = 99_999  # what five digits in a shard's name can count


class OutputSettings(Section):
    path: PathText
    format: Annotated[Literal["tfrecord"], AnyCase] = "tfrecord"
    name: FileName = "data"
    shards: Annotated[Count, Field(le=MAX_SHARDS)] | None = None
    shard_size: Annotated[ByteSize, Field(ge=1000)] = ByteSize(128_000_000)
    compression: Annotated[Literal["none", "gzip"], AnyCase] = "none"
    jpeg_quality: Annotated[Count, Field(le=100)] = 95

    @field_validator("compression", mode="before")
    @classmethod
    def _none_by_any_name(cls, compression: Any) -> Any:
        return compression or "none"
