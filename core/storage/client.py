"""The few requests that augbeam makes of an object store.

Beam's FileSystems builds a new client for each call and fetches 16 MiB for each seek, which reading by reference
cannot afford. These clients are still configured by Beam's options and credentials.
"""

import abc
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

CONNECTIONS = 32  # requests that one process has in flight


class ObjectInfo(NamedTuple):
    key: str
    size: int
    version: str


class Client(abc.ABC):
    """Safe to share among threads. `failures` are the errors of its library."""

    failures: tuple[type[Exception], ...]

    @abc.abstractmethod
    def status_of(self, failure: Exception) -> int | None: ...

    @abc.abstractmethod
    def get(self, bucket: str, key: str, span: range | None) -> bytes: ...

    @abc.abstractmethod
    def put(self, bucket: str, key: str, file: IO[bytes], size: int) -> None: ...

    @abc.abstractmethod
    def head(self, bucket: str, key: str) -> ObjectInfo: ...

    @abc.abstractmethod
    def entries(self, bucket: str, prefix: str, deep: bool) -> Iterator[ObjectInfo]:
        """The objects whose keys start so. Unless `deep`, each subfolder is one entry, whose key ends in a slash."""

    @abc.abstractmethod
    def copy(self, bucket: str, key: str, to_bucket: str, to_key: str) -> None: ...

    @abc.abstractmethod
    def delete(self, bucket: str, keys: Sequence[str]) -> None:
        """At most 100 keys. One that is not there is no error."""


def content_type(key: str) -> str:
    """A browser shows the report only if it is marked as HTML."""
    return "text/html" if key.endswith(".html") else "application/octet-stream"
