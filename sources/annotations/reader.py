"""The interface that each annotation format implements."""

import abc
import functools
import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from ...core.label_map import LabelMap
from ...core.storage.location import FileInfo, Location
from ...core.text import decode_text
from .model import Annotation, OtherFormat

WITHOUT_AN_IMAGE = "annotations without an image"
MAX_BYTES_FOR_ONE_IMAGE = 32 << 20
_START_BYTES = 1 << 16


class AnnotationFile:
    """A file that may hold annotations. A small one is fetched once, however many readers look at it."""

    def __init__(self, info: FileInfo) -> None:
        self.location, self.size, self._start = info.location, info.size, b""
        if info.size:
            with info.location.open() as file:
                self._start = file.read(_START_BYTES)
        self.start = decode_text(self._start, self.location, "replace")  # the first 64 KB

    def read(self, for_one_image: bool = False) -> bytes:
        if for_one_image and self.size > MAX_BYTES_FOR_ONE_IMAGE:
            limit = MAX_BYTES_FOR_ONE_IMAGE >> 20
            raise OtherFormat(f"{self.location} is over {limit} MB, too large to describe one image. Check the path.")
        return self._start if self.size <= _START_BYTES else self.location.read()


@dataclass
class Document:
    """What one file says: an `Annotation` for each image or frame that it describes."""

    source: Location
    annotations: list[Annotation]
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # names, by a fixed phrase


class ClassLists(Protocol):
    """The class lists that came with a set."""

    def for_names(self, names: Collection[str]) -> LabelMap:
        """Ids for classes that the annotations give by name."""

    def for_numbers(self) -> LabelMap | None:
        """Names for classes that they give by number, counting from 0."""


@dataclass
class Reader(abc.ABC):
    """One format. A fault in one image's labels goes in `Annotation.fault`; one in a whole file raises DataError."""

    label_map: LabelMap | None  # input.label_map

    name: ClassVar[str]  # for input.annotation_format; variants of one format may share it
    title: ClassVar[str]  # for messages
    extensions: ClassVar[tuple[str, ...]]
    per_image: ClassVar[bool] = False  # each file describes the image that it is named after, and no other
    in_fractions: ClassVar[bool] = False  # of the image's size, and not in pixels

    @abc.abstractmethod
    def recognises(self, file: AnnotationFile) -> bool:
        """Whether the file starts as this format does. Readers that share an extension must tell their files apart."""

    @abc.abstractmethod
    def read(self, file: AnnotationFile) -> Document:
        """Raises OtherFormat if the file turns out to be something else."""

    def finish(self, documents: Sequence[Document], lists: ClassLists) -> LabelMap:
        """The set's classes, given all the files that are used. It may also complete their annotations."""
        shapes = (shape for document in documents for each in document.annotations for shape in each.shapes)
        return lists.for_names({shape.name for shape in shapes})


@functools.cache
def formats() -> list[type[Reader]]:
    """Every reader in this folder."""
    for module in pkgutil.iter_modules(importlib.import_module(__package__).__path__):
        importlib.import_module(f"{__package__}.{module.name}")
    return sorted(Reader.__subclasses__(), key=lambda kind: (kind.name, kind.title))
