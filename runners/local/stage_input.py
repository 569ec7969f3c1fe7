"""Holds what waits for a stage. Past a few megabytes it is in a temporary file, so memory does not grow with a job."""

import contextlib
import functools
import io
import tempfile
import threading
import zlib
from array import array
from collections import defaultdict
from collections.abc import Callable

from ...core.storage.local import naming
from ..fusion import Stage
from ..harness import Bundle

LazyBundle = Callable[[], Bundle]

_IN_MEMORY = 8 << 20  # bytes
_MOST_DEALT = 10_000  # keys that go to the bundles in turn. Any more go by their hash, which is even enough by then


class StageInput:
    def __init__(self, stage: Stage, bundles: int) -> None:
        self._stage, self._bundles = stage, bundles
        self._file, self._reading = tempfile.SpooledTemporaryFile(_IN_MEMORY), threading.Lock()  # noqa: SIM115
        self._spans: dict[int, array[int]] = {}  # by bundle: each piece's start and length
        self._dealt: dict[bytes, int] = {}

    def append(self, data: bytes) -> None:
        """Encoded elements."""
        if not self._stage.grouping:
            self._store(len(self._spans), data)
            return
        shares = defaultdict(list)
        for key, _, pair in self._stage.pairs(data):
            shares[self._bundle_of(key)].append(pair)
        for bundle, pairs in shares.items():
            self._store(bundle, b"".join(pairs))

    def bundles(self) -> list[LazyBundle]:
        """Call it once, when all has been appended."""
        if not self._stage.grouping and len(self._spans) < self._bundles:
            few, self._spans = self._spans, {}
            for spans in few.values():
                for (data,) in filter(any, self._partition(spans, -(-self._bundles // len(few)))):
                    self.append(data)
        return [functools.partial(self._whole, spans) for spans in self._spans.values()]

    def close(self) -> None:
        with contextlib.suppress(OSError):  # after a failed write, closing tries that write again
            self._file.close()

    def _bundle_of(self, key: bytes) -> int:
        if len(self._dealt) < _MOST_DEALT:
            self._dealt.setdefault(key, len(self._dealt))
        return self._dealt.get(key, zlib.crc32(key)) % self._bundles

    def _store(self, bundle: int, data: bytes) -> None:
        with naming(tempfile.gettempdir()):
            span = self._file.seek(0, io.SEEK_END), self._file.write(data)
            self._file.flush()
        self._spans.setdefault(bundle, array("q")).extend(span)

    def _whole(self, spans: "array[int]") -> Bundle:
        return self._partition(spans, 1)[0]

    def _partition(self, spans: "array[int]", count: int) -> list[Bundle]:
        """Grouped, if the stage follows a GroupByKey."""
        buffer = self._stage.new_input()
        with self._reading:
            for start, length in zip(spans[::2], spans[1::2], strict=True):
                self._file.seek(start)
                buffer.append(self._file.read(length))
        bundles: list[Bundle] = buffer.partition(count)
        return bundles
