"""Files on gs:// and s3://. Requests overlap, because each one waits tens of milliseconds."""

import collections
import contextlib
import fnmatch
import glob
import io
import itertools
import re
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO, Self, cast

from ..errors import JobError
from .client import CONNECTIONS, ObjectInfo
from .connect import request
from .location import Blob, FileInfo, Location, in_parallel

LONGEST_REQUEST = 4 << 20
LOOKAHEAD = 16 << 20  # bytes that one reader asks for before they are needed
FIRST_REQUEST = 64 << 10
UPLOAD_IN_MEMORY = 32 << 20  # a longer file waits on the local disk until it is whole
DELETES_PER_REQUEST = 100

_requests = ThreadPoolExecutor(CONNECTIONS, "augbeam-store")


class ObjectFile(Location):
    is_local = False

    def read(self) -> bytes:
        with request(self.path) as (client, bucket, key):
            return client.get(bucket, key, None)

    def read_span(self, span: range) -> bytes:
        """Fewer bytes, or none, where the file ends first."""
        with contextlib.suppress(EOFError), request(self.path) as (client, bucket, key):
            return client.get(bucket, key, span) if span else b""
        return b""

    def open(self) -> BinaryIO:
        with request(self.path) as (client, bucket, key):
            return io.BufferedReader(_Download(self, client.head(bucket, key).size))

    @contextlib.contextmanager
    def create(self, durable: bool = False) -> Iterator[BinaryIO]:
        with tempfile.SpooledTemporaryFile(UPLOAD_IN_MEMORY) as file:
            yield cast(BinaryIO, file)
            size = file.seek(0, io.SEEK_END)
            file.seek(0)
            with request(self.path) as (client, bucket, key):
                client.put(bucket, key, file, size)

    def info(self) -> FileInfo | None:
        with contextlib.suppress(FileNotFoundError), request(self.path) as (client, bucket, key):
            if key and not key.endswith("/"):
                entry = client.head(bucket, key)
                return FileInfo(self, entry.size, entry.version)
        return None

    def walk(self) -> list[FileInfo]:
        return sorted(self.scan())

    def scan(self) -> Iterator[FileInfo]:
        for url, entry in _starting_with(self.path.removesuffix("/") + "/", deep=True):
            if not url.endswith("/"):  # what consoles make to show an empty folder
                yield FileInfo(type(self)(url), entry.size, entry.version)

    def glob(self) -> list[Self]:
        """Goes down one level at a time, so that only the folders that the pattern enters are listed."""
        pattern = self.path.removesuffix("/").split("/")
        found = ["/".join(pattern[:3])]
        for depth, wanted in enumerate(pattern[3:], 3):
            is_last, is_deep = depth == len(pattern) - 1, wanted == "**"
            if not is_last and not glob.has_magic(wanted):
                found = [f"{folder}/{wanted}" for folder in found]
                continue
            start = re.split(r"[*?[]", wanted)[0]
            listed = in_parallel(list, [_starting_with(f"{folder}/{start}", is_deep) for folder in found])
            urls = [url for entries in listed for url, _ in entries if is_last or is_deep or url.endswith("/")]
            found = _matches(urls, pattern if is_deep else pattern[: depth + 1])
            if is_deep:
                break
        return list(map(type(self), found))

    def delete_tree(self) -> None:
        files = (type(self)(file.location.path) for file in self.scan())
        while batch := list(itertools.islice(files, DELETES_PER_REQUEST * CONNECTIONS)):
            self.delete(batch)

    @classmethod
    def delete(cls, files: Sequence[Self]) -> None:
        def delete_together(urls: list[str]) -> None:
            with request(urls[0]) as (client, bucket, _):
                client.delete(bucket, [url.split("/", 3)[3] for url in urls])

        batches = []
        for _, group in itertools.groupby(sorted(file.path for file in files), lambda url: url.split("/")[:3]):
            urls = list(group)
            batches += [urls[at : at + DELETES_PER_REQUEST] for at in range(0, len(urls), DELETES_PER_REQUEST)]
        list(_requests.map(delete_together, batches))

    @classmethod
    def move(cls, moves: Sequence[tuple[Self, Self]]) -> None:
        def copy(move: tuple[Self, Self]) -> None:
            with request(move[0].path) as (client, bucket, key):
                client.copy(bucket, key, *move[1].path.split("/", 3)[2:])

        list(_requests.map(copy, moves))  # no source goes until every copy is there, so a failed move can be repeated
        cls.delete([source for source, _ in moves])

    @classmethod
    def read_blobs(cls, blobs: Sequence[Blob]) -> Iterator[bytes]:
        coming = map(_request_blobs, _in_portions(blobs))
        portion = next(coming, [])
        while portion:
            current, portion = portion, next(coming, [])
            yield from (fetched.result()[place] for fetched, place in current)


def _starting_with(prefix: str, deep: bool) -> Iterator[tuple[str, ObjectInfo]]:
    root = "/".join(prefix.split("/")[:3])
    try:
        with request(prefix) as (client, bucket, key):
            yield from ((f"{root}/{entry.key}", entry) for entry in client.entries(bucket, key, deep))
    except FileNotFoundError:
        raise JobError(f"There is no bucket {root}. Check its name, or create it.") from None


def _matches(urls: Sequence[str], pattern: Sequence[str]) -> list[str]:
    """Those of the objects, and of the folders above them, that match."""
    paths = [url.removesuffix("/").split("/") for url in urls]
    return sorted({"/".join(parts[:depth]) for parts in paths for depth in _matching_depths(parts, pattern)})


def _matching_depths(parts: Sequence[str], pattern: Sequence[str]) -> set[int]:
    """How many leading parts of a path can match the pattern. As on a disk, wildcards skip hidden names."""
    depths = {0}
    for wanted in pattern:
        if wanted == "**":
            for depth, part in enumerate(parts):
                if depth in depths and not part.startswith("."):
                    depths.add(depth + 1)
            continue
        depths = {
            depth + 1
            for depth in depths
            if depth < len(parts)
            and fnmatch.fnmatchcase(parts[depth], wanted)
            and (wanted.startswith(".") or not parts[depth].startswith("."))
        }
    return depths


def _in_portions(blobs: Sequence[Blob]) -> Iterator[Sequence[Blob]]:
    start = size = 0
    for stop, blob in enumerate(blobs, 1):
        size += blob.length
        if size >= LOOKAHEAD or stop == len(blobs):
            yield blobs[start:stop]
            start, size = stop, 0


def _request_blobs(blobs: Sequence[Blob]) -> list[tuple[Future[bytes], slice]]:
    """For each blob, the request that holds it and where. Neighbours share one if little lies between them."""
    runs: list[list[Blob]] = []
    end = 0
    for blob in sorted(set(blobs), key=lambda blob: (blob.location.path, blob.offset)):
        if (
            runs
            and blob.location == runs[-1][0].location
            and blob.offset - end <= max(4096, blob.length // 4)
            and blob.offset + blob.length - runs[-1][0].offset <= LONGEST_REQUEST
        ):
            runs[-1].append(blob)
            end = max(end, blob.offset + blob.length)
        else:
            runs.append([blob])
            end = blob.offset + blob.length
    places = {}
    for run in runs:
        span = range(run[0].offset, max(blob.offset + blob.length for blob in run))
        fetched = _requests.submit(cast(ObjectFile, run[0].location).read_span, span)
        for blob in run:
            places[blob] = fetched, slice(blob.offset - span.start, blob.offset - span.start + blob.length)
    return [places[blob] for blob in blobs]


class _Download(io.RawIOBase):
    """Reads further ahead the longer that reading stays in order, so reading only a header costs little."""

    def __init__(self, file: ObjectFile, size: int) -> None:
        self._file, self._size = file, size
        self._position = self._run_start = self._asked = 0
        self._coming: collections.deque[tuple[range, Future[bytes]]] = collections.deque()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        return self._position

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(LONGEST_REQUEST), b""))

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size or not len(buffer):
            return 0
        if not self._coming or not self._coming[0][0].start <= self._position <= self._asked:
            self._coming.clear()
            self._run_start = self._asked = self._position
        ahead = min(LOOKAHEAD, max(len(buffer), self._position - self._run_start))
        while self._asked < min(self._position + ahead, self._size):
            span = range(self._asked, min(self._asked + min(max(FIRST_REQUEST, ahead), LONGEST_REQUEST), self._size))
            self._coming.append((span, _requests.submit(self._file.read_span, span)))
            self._asked = span.stop
        while self._position not in self._coming[0][0]:
            self._coming.popleft()
        span, fetched = self._coming[0]
        data = memoryview(fetched.result())[self._position - span.start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
