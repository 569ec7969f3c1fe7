"""One interface for files, and references to bytes in them. local.py and object_store.py implement it."""

import abc
import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import BinaryIO, ClassVar, NamedTuple, Self, TypeVar

import google_crc32c

from ..errors import DataError

T = TypeVar("T")
U = TypeVar("U")
_REQUESTS_AT_ONCE = 16


class FileInfo(NamedTuple):
    location: "Location"
    size: int
    version: str  # changes whenever the file is written


class Blob(NamedTuple):
    """A reference to bytes in a file: what travels through a shuffle in their place."""

    location: "Location"
    offset: int
    length: int
    checksum: int  # CRC-32C


@dataclass(frozen=True, order=True)
class Location(abc.ABC):
    """An absolute path or a URL. A missing file raises FileNotFoundError; any other failure, OSError."""

    path: str
    is_local: ClassVar[bool]

    def __str__(self) -> str:
        return self.path

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.path,)  # a smaller pickle than the default; every frame holds a location

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.path.removesuffix('/')}/{name}")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return type(self)(self.path.rpartition("/")[0] or "/")

    @property
    def real(self) -> Self:
        """With links followed."""
        return type(self)(os.path.realpath(self.path)) if self.is_local else self

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    def write(self, data: bytes) -> None:
        with self.create() as file:
            file.write(data)

    def write_in_place(self, data: bytes) -> None:
        """Quicker than `write`, for a file that nothing reads yet. Writers with the same bytes may overlap."""
        self.write(data)

    @abc.abstractmethod
    def open(self) -> BinaryIO:
        """The file's bytes as they are stored, seekable, for reading mostly in order."""

    @abc.abstractmethod
    def create(self, durable: bool = False) -> contextlib.AbstractContextManager[BinaryIO]:
        """A file that appears whole, with its folders, or not at all. A durable one survives a power cut."""

    @abc.abstractmethod
    def info(self) -> FileInfo | None:
        """None where there is no such file."""

    @abc.abstractmethod
    def walk(self) -> list[FileInfo]:
        """Every file at any depth under this folder, in order of path."""

    @abc.abstractmethod
    def scan(self) -> Iterator[FileInfo]:
        """The same files in no set order, with few held in memory. Links to folders are not followed."""

    @abc.abstractmethod
    def glob(self) -> list[Self]:
        """The files and folders that this pattern matches, in order of path."""

    @abc.abstractmethod
    def delete_tree(self) -> None:
        """Remove this folder, if it is there."""

    @classmethod
    @abc.abstractmethod
    def delete(cls, files: Sequence[Self]) -> None:
        """Remove those of the files that are there."""

    @classmethod
    @abc.abstractmethod
    def move(cls, moves: Sequence[tuple[Self, Self]]) -> None:
        """Give files new names, replacing what is there. Each appears whole, but not all at one moment."""

    @classmethod
    @abc.abstractmethod
    def read_blobs(cls, blobs: Sequence[Blob]) -> Iterator[bytes]:
        """The bytes that each blob points at, in order and unchecked, with little held in memory."""


def checksum(data: bytes, start: int = 0) -> int:
    """CRC-32C, continued from `start`."""
    return int(google_crc32c.extend(start, data))


def fetch(blobs: Iterable[Blob]) -> Iterator[bytes]:
    """The bytes that each blob points at, checked to be the ones that it was made from."""
    wanted = list(blobs)
    stores = {type(blob.location) for blob in wanted}
    streams = {store: store.read_blobs([blob for blob in wanted if type(blob.location) is store]) for store in stores}
    for blob in wanted:
        data = next(streams[type(blob.location)])
        if len(data) != blob.length or checksum(data) != blob.checksum:
            raise DataError(
                f"{blob.location} changed while the job ran, near offset {blob.offset}. "
                "Run the job again once nothing is writing to it."
            )
        yield data


def in_parallel(request: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """For requests that mostly wait, as those to an object store do."""
    shares = [items[start::_REQUESTS_AT_ONCE] for start in range(min(len(items), _REQUESTS_AT_ONCE))]
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        done = list(pool.map(lambda share: list(map(request, share)), shares))
    return [done[index % _REQUESTS_AT_ONCE][index // _REQUESTS_AT_ONCE] for index in range(len(items))]


@contextlib.contextmanager
def spooling(location: Location) -> Iterator[Callable[[bytes], Blob]]:
    """Gives a function that adds bytes to a work file and says where they are. Unused, it makes no file."""
    with contextlib.ExitStack() as stack:
        file, end = None, 0

        def add(part: bytes) -> Blob:
            nonlocal file, end
            file = file or stack.enter_context(location.create())
            file.write(part)
            end += len(part)
            return Blob(location, end - len(part), len(part), checksum(part))

        yield add


def spool(location: Location, parts: Iterable[bytes]) -> list[Blob]:
    with spooling(location) as add:
        return list(map(add, parts))
