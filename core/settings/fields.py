"""Types of value that several sections of a job file share."""

import os
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from ..storage.paths import absolute


def listed(value: Any) -> Any:
    if value is None:
        return ()
    return (value,) if isinstance(value, str | int | os.PathLike) else value


def _lower_case(value: Any) -> Any:
    return value.lower().replace("normalised", "normalized") if isinstance(value, str) else value


def _text(value: Any) -> Any:
    return str(value) if isinstance(value, os.PathLike) or type(value) is int else value


def _file_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,50}", name):
        raise ValueError("should be a short name of letters, digits, `_`, `.` and `-`, since it names files")
    return name


def not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


AnyCase = BeforeValidator(_lower_case)
Count = Annotated[int, BeforeValidator(not_a_switch), Field(ge=1)]
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
PathText = Annotated[str, BeforeValidator(_text), AfterValidator(absolute)]
Pattern = Annotated[str, BeforeValidator(_text), AfterValidator(lambda path: absolute(path, is_pattern=True))]
FileName = Annotated[str, BeforeValidator(_text), AfterValidator(_file_name)]
