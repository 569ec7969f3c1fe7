"""The `input` section of a job file."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ..errors import suggestion
from .fields import AnyCase, Count, PathText, Pattern, listed, not_a_switch
from .layout import LAYOUT_NAMES, LayoutMapping
from .section import Section


class InputSettings(Section):
    path: Annotated[tuple[Pattern, ...], BeforeValidator(listed), Field(min_length=1)]
    layout: LayoutMapping | str = "auto"
    annotations: Pattern | Literal[False] | None = None  # False: none are looked for
    annotation_format: Annotated[str | None, AnyCase] = None  # checked against the readers, at launch
    label_map: PathText | None = None
    unlabelled: Annotated[Literal["empty", "skip"] | None, AnyCase] = None
    clip_boxes: bool | None = None  # None: as the annotations' format has it
    every: Annotated[Count, Field(le=10**9)] = 1
    fps: Annotated[float, BeforeValidator(not_a_switch), Field(gt=0, le=10**6)] | None = None
    merge_splits: bool = False
    max_rejects: int | str = 0
    check_images: bool = True

    @field_validator("layout", mode="before")
    @classmethod
    def _check_layout(cls, layout: Any) -> LayoutMapping | str:
        if not isinstance(layout, str | None):
            return LayoutMapping.checked(layout, "input.layout")
        if (name := (layout or "auto").lower()) not in LAYOUT_NAMES:
            raise ValueError(
                f"should be a mapping or one of {', '.join(LAYOUT_NAMES)}.{suggestion(name, LAYOUT_NAMES)}"
            )
        return name

    @field_validator("max_rejects", mode="before")
    @classmethod
    def _check_max_rejects(cls, limit: Any) -> int | str:
        text = str(limit).replace(" ", "")
        if re.fullmatch(r"\d{1,18}", text):
            return int(text)
        if re.fullmatch(r"(\d+\.?\d*|\.\d+)%", text) and float(text[:-1]) <= 100:
            return text
        raise ValueError('should be a count, like 10, or a share of the records, like "1%"')

    @model_validator(mode="after")
    def _check_sampling(self) -> Self:
        if self.every > 1 and self.fps:
            raise ValueError("has both `every` and `fps`. Keep one.")
        return self

    def rejects_allowed(self, records: int) -> int:
        limit = self.max_rejects
        return limit if isinstance(limit, int) else int(records * float(limit[:-1]) / 100 + 1e-9)
