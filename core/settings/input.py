"""The `input` section of a job file."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from ..errors import suggestion
from .fields import PathText, Pattern, listed
from .layout import LAYOUT_NAMES, LayoutMapping
from .section import Section


class InputSettings(Section):
    path: Annotated[tuple[Pattern, ...], BeforeValidator(listed), Field(min_length=1)]
    layout: LayoutMapping | str = "auto"
    annotations: Pattern | Literal[False] | None = None  # False: none are looked for
    label_map: PathText | None = None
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

    def rejects_allowed(self, records: int) -> int:
        limit = self.max_rejects
        return limit if isinstance(limit, int) else int(records * float(limit[:-1]) / 100 + 1e-9)
