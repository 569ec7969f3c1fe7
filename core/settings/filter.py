"""The `filter` section of a job file."""

import contextlib
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from .fields import not_a_switch
from .section import Section


def _share(value: Any) -> float:
    with contextlib.suppress(ValueError, TypeError, OverflowError):
        is_percent = isinstance(value, str) and value.strip().endswith("%")
        if 0 <= (share := float(value.strip()[:-1]) / 100 if is_percent else float(not_a_switch(value))) <= 1:
            return share
    raise ValueError("should be a share from 0 to 1, like 0.2 or 20%")


Share = Annotated[float, BeforeValidator(_share)]


class FilterSettings(Section):
    min_box: Annotated[float, BeforeValidator(not_a_switch), Field(ge=0)] = 0  # pixels, on the shorter side
    max_empty: Share = 1
