"""Files at an address, read through TensorFlow's file systems."""

import contextlib
import io
import os
from collections.abc import Iterator
from typing import Any, BinaryIO, Self

import tensorflow as tf

from ...core.errors import DataError, JobError
from ...core.storage.local import LocalFile
from ...core.storage.location import FileInfo, Location, in_parallel


def locate(address: str) -> Location:
    if (scheme := address.partition("://")[0]) not in tf.io.gfile.get_registered_schemes():
        raise JobError(
            f"This TensorFlow cannot read {scheme}:// paths. Install a plug-in for them, or copy {address} here."
        )
    return _TensorFlowFile(address.rstrip("/"))


class _TensorFlowFile(LocalFile):
    """For reading only."""

    is_local = False

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Reader(self.path), 1 << 20)

    def info(self) -> FileInfo | None:
        with contextlib.suppress(FileNotFoundError), _plain_errors(self.path):
            found = tf.io.gfile.stat(self.path)
            return None if found.is_directory else FileInfo(self, found.length, str(found.mtime_nsec))
        return None

    def walk(self) -> list[FileInfo]:
        with _plain_errors(self.path):
            files = [type(self)(folder) / name for folder, _, names in tf.io.gfile.walk(self.path) for name in names]
        return sorted(filter(None, in_parallel(_TensorFlowFile.info, files)))

    def glob(self) -> list[Self]:
        with contextlib.suppress(FileNotFoundError), _plain_errors(self.path):
            return sorted(map(type(self), tf.io.gfile.glob(self.path)))
        return []


class _Reader(io.RawIOBase):
    """A GFile is not quite a Python file: its `seek` returns nothing."""

    def __init__(self, path: str) -> None:
        self._path, self._file = path, tf.io.gfile.GFile(path, "rb")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _plain_errors(self._path):
            self._file.seek(offset, whence)
            return int(self._file.tell())

    def readinto(self, buffer: Any) -> int:
        with _plain_errors(self._path):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextlib.contextmanager
def _plain_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (tf.errors.NotFoundError, tf.errors.FailedPreconditionError):
        raise FileNotFoundError(path) from None
    except tf.errors.OpError as error:
        raise DataError(f"TensorFlow cannot read {path}: {error.message}") from None
