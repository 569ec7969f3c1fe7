"""The cores and the memory that a process works with."""

import ctypes
import functools
import os

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # from malloc.h


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def keep_freed_memory() -> None:
    """Frames are megabytes that live for milliseconds. Left alone, glibc hands each back and faults the next in anew.

    This is for the whole process: up to 128 MiB of freed memory in each arena is kept for reuse.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, size in ((_TRIM_THRESHOLD, 128 << 20), (_TOP_PAD, 64 << 20), (_MMAP_THRESHOLD, 32 << 20)):
            mallopt(option, size)
