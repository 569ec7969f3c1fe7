"""What all sections of a job file share: they are frozen, and say plainly what is wrong with them."""

import reprlib
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ..errors import JobError, suggestion

_MOST_FAULTS = 10
_PLAINER = {
    "missing": "is required",
    "model_type": "should be a section, with its keys indented under it",
    "dict_type": "should be a mapping, with its keys indented under it",
    "tuple_type": "should be a list",
    "too_short": "has too few entries",
    "string_type": "should be text (in quotes, if it looks like a number or a yes)",
    "byte_size": "should be a size, like 128MB",
    "byte_size_unit": "should be a size, like 128MB",
}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, settings: Any, place: str) -> Self:
        """Raises JobError, in which the keys are named from `place`."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise cls.explained(error, place) from None

    @classmethod
    def explained(cls, error: ValidationError, place: str = "") -> JobError:
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        lines: dict[str, str] = {}
        for fault in faults:
            section, path = cls._follow(fault["loc"])
            name = ".".join(filter(None, [place, *path])) or "the job"
            lines.setdefault(name, f"{name}: {section._cause(fault, path, cls)}")
        return JobError("\n".join(list(lines.values())[:_MOST_FAULTS]))

    @classmethod
    def _follow(cls, location: Sequence[str | int]) -> tuple[type["Section"], list[str]]:
        """The innermost section on the way to a fault, and the keys that lead to the fault."""
        if not location:
            return cls, []
        key = str(location[0])
        if location[1:] and (inner := cls._sections().get(key)):
            section, rest = inner._follow(location[1:])
            return section, [key, *rest]
        return cls, [key]

    @classmethod
    def _sections(cls) -> dict[str, type["Section"]]:
        return {
            name: kind
            for name, field in cls.model_fields.items()
            for kind in (field.annotation, *typing.get_args(field.annotation))
            if isinstance(kind, type) and issubclass(kind, Section)
        }

    @classmethod
    def _cause(cls, fault: Mapping[str, Any], path: Sequence[str], top: type["Section"]) -> str:
        if fault["type"] in ("extra_forbidden", "invalid_key"):
            homes = [name for name, other in top._sections().items() if path[-1] in other.model_fields]
            if homes or path[-1] in top.model_fields:
                home = f"under `{homes[0]}`" if homes else "at the top"
                return f"unknown key here. It belongs {home}: check the indentation."
            keys = f" The keys are {', '.join(cls.model_fields)}."
            return f"unknown key.{suggestion(path[-1], cls.model_fields) or keys}"
        cause: str = _PLAINER.get(fault["type"]) or fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if fault["type"] == "missing" or isinstance(fault["input"], Mapping) or cause.endswith((".", "?")):
            return cause if cause.endswith((".", "?")) else f"{cause}."
        return f"{cause}; it is {reprlib.repr(fault['input'])}."
