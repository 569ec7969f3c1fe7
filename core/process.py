"""The cores and the memory that a process works with."""

import contextlib
import ctypes
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # from malloc.h


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that this process may run on, or fewer under a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *map(math.ceil, _cpu_quotas(root))])


def _cpu_quotas(root: Path) -> Iterator[float]:
    """In cores: those of this process's cgroup and of each above it, under either version of cgroups."""
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, path = line.split(":", 2)
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        for group in (own := Path(path.lstrip("/")), *own.parents):
            with contextlib.suppress(OSError, ValueError):  # no such controller here, or a quota of "max"
                folder = root / "sys/fs/cgroup" / controllers / group
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                if quota > 0:
                    yield quota / period


@functools.cache
def keep_freed_memory() -> None:
    """Frames are megabytes that live for milliseconds. Left alone, glibc hands each back and faults the next in anew.

    This is for the whole process: up to 128 MiB of freed memory in each arena is kept for reuse.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, size in ((_TRIM_THRESHOLD, 128 << 20), (_TOP_PAD, 64 << 20), (_MMAP_THRESHOLD, 32 << 20)):
            mallopt(option, size)
