"""The interface that each annotation format implements."""

import abc
import functools
import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from ...core.label_map import LabelMap
from ...core.storage.location import FileInfo, Location
from ...core.text import decode_text
from .model import Annotation, OtherFormat

WITHOUT_AN_IMAGE = "annotations without an image"
NOT_OBJECTS = "lines and lone points, which are left out"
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

    def end(self, length: int) -> str:
        with self.location.open() as file:
            file.seek(max(self.size - length, 0))
            return file.read().decode(errors="replace")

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
    other_files: list[FileInfo] = field(default_factory=list, kw_only=True)  # read with it, such as labels.txt

    def name_images(self, folders: Mapping[Location, Sequence[Location]], is_chosen: bool) -> None:
        """Where a format numbers frames, gives each annotation its image's name.

        `folders` holds the input's images. `is_chosen` says that input.annotations names this one file.
        """

    def class_names(self) -> set[str]:
        boxed = {shape.name for each in self.annotations for shape in each.shapes if not shape.ignore}
        return boxed.union(*(each.classes for each in self.annotations))


class ClassLists(Protocol):
    """The class lists that came with a set."""

    def for_names(self, names: Collection[str]) -> LabelMap:
        """Ids for classes that the annotations give by name."""

    def for_numbers(self) -> LabelMap | None:
        """Names for classes that they give by number, counting from 0."""

    def other_splits(self) -> list[Document]:
        """The files of the set's splits that the job does not read. Their classes count too, so that ids agree."""


@dataclass
class Reader(abc.ABC):
    """One format. A fault in one image's labels goes in `Annotation.fault`; one in a whole file raises DataError."""

    label_map: LabelMap | None  # input.label_map

    name: ClassVar[str]  # for input.annotation_format; variants of one format may share it
    title: ClassVar[str]  # for messages
    extensions: ClassVar[tuple[str, ...]]
    per_image: ClassVar[bool] = False  # each file describes the image that it is named after, and no other
    columns: ClassVar[tuple[str, ...]] = ()  # the optional fields of `Shape` that the format has
    clips_boxes: ClassVar[bool] = False  # its boxes may overhang the image by convention

    @abc.abstractmethod
    def recognises(self, file: AnnotationFile) -> bool:
        """Whether the file starts as this format does. Readers that share an extension must tell their files apart."""

    @abc.abstractmethod
    def read(self, file: AnnotationFile) -> Document:
        """Raises OtherFormat if the file turns out to be something else."""

    def read_classes(self, file: AnnotationFile) -> Document:
        """Enough of a file for `finish` to know its classes."""
        return self.read(file)

    def finish(self, documents: Sequence[Document], lists: ClassLists) -> LabelMap:
        """The set's classes, given all the files that are used. It may also complete their annotations."""
        every = (*documents, *lists.other_splits())
        return lists.for_names({name for document in every for name in document.class_names()})


@functools.cache
def formats() -> list[type[Reader]]:
    """Every reader in this folder."""
    for module in pkgutil.iter_modules(importlib.import_module(f"{__package__}.formats").__path__):
        importlib.import_module(f"{__package__}.formats.{module.name}")
    return sorted(Reader.__subclasses__(), key=lambda kind: (kind.name, kind.title))
