"""One job's settings."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import ValidationError, field_validator

from ..augment.settings import AugmentSettings
from ..core.settings.classes import ClassSettings
from ..core.settings.fields import PathText
from ..core.settings.filter import FilterSettings
from ..core.settings.input import InputSettings
from ..core.settings.output import OutputSettings
from ..core.settings.resize import ResizeSettings
from ..core.settings.section import Section
from ..core.settings.split import SplitSettings
from ..core.settings.tile import TileSettings
from ..core.settings.window import WindowSettings


class Job(Section):
    """The sections of a job file, each as a dict. A fault in any raises JobError."""

    input: InputSettings
    previous: Literal[False] | PathText | None = None  # False: not even the output that is replaced
    classes: ClassSettings | None = None
    tile: TileSettings | None = None
    resize: ResizeSettings | None = None
    window: WindowSettings | None = None
    augment: AugmentSettings | None = None
    split: SplitSettings | None = None
    filter: FilterSettings | None = None
    output: OutputSettings

    def __init__(self, /, **sections: Any) -> None:
        try:
            super().__init__(**sections)
        except ValidationError as error:
            raise self.explained(error) from None

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], changes: Mapping[str, Any] | None = None) -> Self:
        """`changes` replace values in the file, by keys such as "augment.copies"."""
        from .job_file import read_job

        return read_job(cls, os.fspath(path), changes or {})

    @property
    def paths(self) -> Sequence[str]:
        """Everything that it reads or writes."""
        labels = (path for path in (self.input.annotations, self.input.label_map, self.previous) if path)
        return [*self.input.path, *labels, self.output.path]

    @property
    def checks_pixels(self) -> bool:
        """Whether every image is decoded as it is read. Making pixels finds damage too, but after windows are cut."""
        return self.input.max_rejects != 0 if self.augment or self.tile or self.resize else self.input.check_images

    @field_validator("input", "output", mode="before")
    @classmethod
    def _path_alone(cls, section: Any) -> Any:
        if isinstance(section, str | list | os.PathLike):
            return {"path": section}
        return {} if section is None else section
