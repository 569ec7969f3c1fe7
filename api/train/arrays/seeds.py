"""A new seed for each reading of a record, whichever process reads it."""

import ctypes
import multiprocessing
import multiprocessing.context
import os
import sys
from typing import Any

from ...core.hashing import hash64


class Seeds:
    """A DataLoader does not tell a dataset that an epoch has begun, so this counts how often each record was read.

    The counts are in shared memory: a worker's own would be lost with it, and the next epoch may ask another worker.
    """

    def __init__(self, seed: int, records: int) -> None:
        self._seed, self._rank = seed, int(os.environ.get("RANK", 0))
        self._shared: Any = multiprocessing.RawArray(ctypes.c_uint32, records + 1)  # the counts, and then the epoch

    def next(self, record: int) -> int:
        count = self._shared[record]
        self._shared[record] = count + 1
        return hash64(f"{self._seed} {self._shared[-1]} {self.rank} {record} {count}")

    def set_epoch(self, epoch: int) -> None:
        ctypes.memset(self._shared, 0, ctypes.sizeof(self._shared))
        self._shared[-1] = epoch

    @property
    def rank(self) -> int:
        """Each process of a distributed run counts alone, and a record moves between them from epoch to epoch."""
        distributed = sys.modules.get("torch.distributed")
        if distributed and distributed.is_available() and distributed.is_initialized():
            return int(distributed.get_rank())
        return self._rank

    def __getstate__(self) -> tuple[int, int, Any]:
        """A worker that is being started shares the counts. Any other copy gets its own."""
        is_for_a_worker = multiprocessing.context.get_spawning_popen() is not None
        return self._seed, self.rank, self._shared if is_for_a_worker else bytes(self._shared)

    def __setstate__(self, state: tuple[int, int, Any]) -> None:
        self._seed, self._rank, self._shared = state
        if isinstance(counts := self._shared, bytes):
            self._shared = multiprocessing.RawArray(ctypes.c_uint32, len(counts) // 4)
            ctypes.memmove(self._shared, counts, len(counts))
