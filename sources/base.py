"""What a kind of input has to offer. A new kind is one module in this folder, with a subclass of FileSource."""

import abc
import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol, Self

from ..core.errors import JobError
from ..core.label_map import LabelMap
from ..core.ledger import Ledger
from ..core.model import Clip, Origin
from ..core.process import usable_cores
from ..core.settings.input import InputSettings
from ..core.storage.location import FileInfo, Location
from ..records.parser import Parser


class StoredRecord(NamedTuple):
    """A serialized Example or SequenceExample."""

    data: bytes
    origin: Origin
    parser: Parser
    as_read: bytes  # `data` itself, unless a user's step has replaced that
    split: str | None = None  # where the input is divided already


class Part(abc.ABC):
    """As much of the input as one worker reads at a time. It reaches the worker through a work file."""

    place: int  # about how many bytes of the input come before it
    size: int  # its share of the input's bytes

    @abc.abstractmethod
    def read(self, ledger: Ledger) -> Iterator[StoredRecord | Clip]:
        """What cannot be read goes to `ledger.unreadable`. The rest is counted later."""

    @abc.abstractmethod
    def head(self, size: int, records: int) -> "Part":
        """Its start, for a quick look: about so many bytes or records, whichever is less, and at least one."""

    def divide(self, size: int, work: Location) -> Sequence["Part"]:
        """Parts of about `size` bytes, where it takes a worker to find them. Called before `read`."""
        return [self]

    def sections(self) -> Sequence["Section"]:
        """Stands in for `divide` where that would take one worker too long."""
        return []


class Section(Protocol):
    """A stretch of a part, which a worker surveys apart from the others."""

    @property
    def whole(self) -> Part: ...

    def surveyed(self, size: int) -> Self: ...

    def joined(self, sections: Sequence[Self]) -> Sequence[Part]:
        """What `divide` would give, from all of a part's surveyed sections."""


@dataclass
class Source(abc.ABC):
    root: str  # the folder that the files are named from
    files: list[FileInfo]
    label_map: LabelMap | None
    label_files: list[FileInfo] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)  # a fixed phrase, and the names that it is true of
    splits: tuple[str, ...] = ()  # where the input is divided already
    # Why it cannot be written as stills, which unlike windows cannot say that a frame is not annotated.
    undecided: JobError | None = field(default=None, kw_only=True)

    is_decoded_in_order: ClassVar[bool] = False  # its pictures are slow to reach one by one

    @abc.abstractmethod
    def parts(self, size: int) -> Sequence[Part]:
        """In the order of the input, of about `size` bytes where that costs nothing."""

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for file in (*self.files, *self.label_files):
            digest.update(ascii((name_from(self.root, file.location), file.size, file.version)).encode())
        return digest.hexdigest()


@dataclass
class FileSource(Source):
    """A source that is found from a job's paths."""

    kind: ClassVar[str]  # what it reads, in the plural
    priority: ClassVar[int]  # where a path holds several kinds of file, the highest is the input

    @classmethod
    @abc.abstractmethod
    def select(cls, found: list[FileInfo], folder: Location, settings: InputSettings) -> list[FileInfo]:
        """The files of its kind, among those that one of the job's paths stands for."""

    @classmethod
    @abc.abstractmethod
    def open(
        cls,
        root: str,
        files: list[FileInfo],
        label_map: LabelMap | None,
        settings: InputSettings,
        locate: Callable[[str], Location],
    ) -> Self:
        """Runs at launch, and raises whatever can be told to be wrong by then."""


def part_bytes(input_bytes: int) -> int:
    """Small enough that many parts even out over the cores. The output does not depend on it."""
    return max(16 << 10, min(32 << 20, input_bytes // (32 * usable_cores())))


def is_within(root: str, location: Location) -> bool:
    """False for a link that leads out of the input. A bad file that it points at is not ours to copy to rejects/."""
    return location.real.path.startswith(type(location)(root).real.path.removesuffix("/") + "/") or not root


def name_from(root: str, location: Location) -> str:
    name = location.path.removeprefix(f"{root.removesuffix('/')}/") if root else location.path
    return os.fsencode(name).decode(errors="backslashreplace")
