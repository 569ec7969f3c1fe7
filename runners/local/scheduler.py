"""Shares one stage's bundles among local workers: each takes the next as soon as it is free."""

import collections
import ctypes
import itertools
import math
import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from ..failures import unwrapped
from ..fusion import Stage
from ..harness import Bundle, Harness, Written
from .process import WorkerProcess
from .stage_input import LazyBundle

Worker = Harness | WorkerProcess

STOP_SECONDS = 5  # how long a thread gets to return from native code before it is left behind
_WORTH_A_BUNDLE = 0.25  # seconds
_TURNS_AHEAD = 3  # a worker takes no more at once than leaves so many turns for each


def run_stage(
    stage: Stage,
    side_buffers: Mapping[bytes, Bundle],
    given: Sequence[LazyBundle],
    workers: Sequence[Worker],
    deliver: Callable[[Written], None],
) -> list[bytes]:
    """Deliver what each bundle writes, in the bundles' order, and return the metrics.

    After a failure or an interrupt, no worker is still at work.
    """
    bundles, numbers, turn, metrics = collections.deque(given), itertools.count(), threading.Lock(), list[bytes]()
    events: queue.SimpleQueue[tuple[int, Written] | BaseException | None] = queue.SimpleQueue()

    def take(wanted: int) -> tuple[int, list[LazyBundle]]:
        with turn:
            most = -(-len(bundles) // (len(workers) * _TURNS_AHEAD))
            return next(numbers), [bundles.popleft() for _ in range(min(wanted, most))]

    def work(worker: Worker) -> None:
        """Bundles that prove quick are run several as one, since each has a cost of its own."""
        try:
            worker.start(stage, side_buffers)
            wanted = 1
            while (taken := take(wanted))[1]:
                (number, own), start = taken, time.monotonic()
                events.put((number, worker.process([data for bundle in own for data in bundle()])))
                wanted = math.ceil(len(own) * _WORTH_A_BUNDLE / max(time.monotonic() - start, 1e-6))
            metrics.extend(worker.finish())
            events.put(None)
        except BaseException as error:
            events.put(error)

    threads = {threading.Thread(target=work, args=(worker,), daemon=True): worker for worker in workers[: len(bundles)]}
    try:
        for thread in threads:
            thread.start()
        working, delivered, early = len(threads), 0, dict[int, Written]()
        while working:
            event = events.get()
            if isinstance(event, BaseException):
                raise unwrapped(event)
            if event is None:
                working -= 1
                continue
            early[event[0]] = event[1]
            while delivered in early:
                deliver(early.pop(delivered))
                delivered += 1
    except BaseException:
        with turn:
            bundles.clear()
        _stop(threads)
        raise
    return metrics


def _stop(threads: dict[threading.Thread, Worker]) -> None:
    running = [thread for thread in threads if thread.is_alive()]
    for thread in running:
        if isinstance(worker := threads[thread], WorkerProcess):
            worker.kill()
        else:  # the only way to interrupt a thread; Python prints no traceback for SystemExit, wherever it lands
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit))
    deadline = time.monotonic() + STOP_SECONDS
    for thread in running:
        thread.join(max(0, deadline - time.monotonic()))
