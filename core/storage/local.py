"""Files on this machine."""

import contextlib
import functools
import glob
import io
import itertools
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO, Self, TypeVar

from ..errors import DataError
from .location import Blob, FileInfo, Location

T = TypeVar("T")
_WRITE_BYTES = 2 << 20  # Linux takes a third less time for each byte in writes this large


class _SteadyWriter(io.BufferedWriter):
    """Sends a large file to the disk as it grows, so that it does not fill the page cache or wait all at the end."""

    _unsent = 0

    def write(self, data: Any) -> int:
        self._unsent += len(data)
        if self._unsent > 8 << 20 and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(self.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            self._unsent = 0
        return super().write(data)


class LocalFile(Location):
    is_local = True

    def open(self) -> BinaryIO:
        return open(self.path, "rb")

    @contextlib.contextmanager
    def create(self, durable: bool = False) -> Iterator[BinaryIO]:
        partial = self.parent / f".{uuid.uuid4().hex}.partial"
        try:
            with naming(self.path, partial.path):
                raw = partial._in_its_folder(lambda path: io.FileIO(path, "w"))
                with (_SteadyWriter if durable else io.BufferedWriter)(raw, _WRITE_BYTES) as file:
                    yield file
                    if durable:
                        file.flush()
                        os.fsync(file.fileno())
                os.replace(partial.path, self.path)
        except BaseException:
            with contextlib.suppress(OSError):
                os.remove(partial.path)
            raise

    def write_in_place(self, data: bytes) -> None:
        with naming(self.path), open(self._in_its_folder(_open_to_write), "wb", io.DEFAULT_BUFFER_SIZE) as file:
            file.write(data)
            if os.fstat(file.fileno()).st_size > len(data):
                file.truncate()

    def info(self) -> FileInfo | None:
        try:
            status = os.stat(self.path)
        except (OSError, ValueError):
            return None
        return FileInfo(self, status.st_size, str(status.st_mtime_ns)) if stat.S_ISREG(status.st_mode) else None

    def walk(self) -> list[FileInfo]:
        found, seen = [], set()
        for folder, subfolders, names in os.walk(self.path, onerror=_refuse_unreadable, followlinks=True):
            subfolders.sort()
            if (real := os.path.realpath(folder)) in seen:
                subfolders.clear()  # a link to a folder that has been listed already
                continue
            seen.add(real)
            for location in (type(self)(folder) / name for name in names):
                if info := location.info():
                    found.append(info)
                elif "/." not in location.path[len(self.path) :]:
                    refuse_broken_link(location.path)
        return sorted(found, key=lambda info: info.location.path)

    def scan(self) -> Iterator[FileInfo]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.path) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    yield from (self / entry.name).scan()
                elif info := (self / entry.name).info():
                    yield info

    def glob(self) -> list[Self]:
        parts = self.path.split("/")
        for depth in (depth for depth in range(1, len(parts)) if glob.has_magic(parts[depth])):
            for folder in glob.glob("/".join(parts[: depth + (parts[depth] == "**")]) + "/", recursive=True):
                try:  # glob would silently skip a folder that it may not read
                    os.scandir(folder).close()
                except OSError as error:
                    _refuse_unreadable(error)
        return sorted(map(type(self), glob.glob(self.path, recursive=True)))

    def delete_tree(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.path)

    @classmethod
    def delete(cls, files: Sequence[Self]) -> None:
        for file in files:
            with contextlib.suppress(FileNotFoundError):
                os.remove(file.path)

    @classmethod
    def move(cls, moves: Sequence[tuple[Self, Self]]) -> None:
        for source, target in moves:
            target._in_its_folder(functools.partial(os.replace, source.path))

    def _in_its_folder(self, make: Callable[[str], T]) -> T:
        """Makes the folder only when it turns out to be missing, which matters when there are many small files."""
        try:
            return make(self.path)
        except FileNotFoundError:
            os.makedirs(self.parent.path, exist_ok=True)
            return make(self.path)

    @classmethod
    def read_blobs(cls, blobs: Sequence[Blob]) -> Iterator[bytes]:
        for location, neighbours in itertools.groupby(blobs, lambda blob: blob.location):
            file = os.open(location.path, os.O_RDONLY)
            try:
                for blob in neighbours:
                    yield os.pread(file, blob.length, blob.offset)
            finally:
                os.close(file)


def _open_to_write(path: str) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)


@contextlib.contextmanager
def naming(path: str, temporary: str | None = None) -> Iterator[None]:
    """A failed write, as on a full disk, does not say which file it was."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, temporary):
            error.filename = path
        raise


def refuse_broken_link(path: str) -> None:
    if os.path.islink(path) and not os.path.exists(path):
        raise DataError(f"{path} is a link to {os.readlink(path)}, which is not there. Restore it, or remove the link.")


def _refuse_unreadable(error: OSError) -> None:
    name = os.path.basename(os.path.normpath(error.filename))
    if isinstance(error, PermissionError) and not name.startswith(".") and name != "lost+found":
        raise DataError(f"The folder {error.filename} may not be read. Give permission, or name paths that avoid it.")
