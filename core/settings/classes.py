"""The `classes` section of a job file."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from ..errors import JobError
from .fields import listed
from .section import Section


def _name(value: Any) -> Any:
    """A class that has only an id is named by it."""
    if isinstance(value, str) and (not value.strip() or "\0" in value):
        raise ValueError("should be the name of a class")
    return str(value) if type(value) is int else value


ClassName = Annotated[str, BeforeValidator(_name)]
ClassNames = Annotated[tuple[ClassName, ...], BeforeValidator(listed)]
NewNames = Annotated[dict[ClassName, ClassName], BeforeValidator(lambda given: {} if given is None else given)]


class ClassSettings(Section):
    """`drop` and `keep` take a class by the name that it has before or after `rename`."""

    rename: NewNames = Field(default_factory=dict)
    drop: ClassNames = ()
    keep: ClassNames = ()

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.drop and self.keep:
            raise JobError("classes: both `drop` and `keep` are given. Write one of them.")
        if "keep" in self.model_fields_set and not self.keep and "drop" not in self.model_fields_set:
            raise JobError("classes.keep: it is empty, so no class would be left. Name the classes, or remove it.")
        return self
