"""Shares one stage's bundles among local workers: each takes the next as soon as it is free."""

import collections
import ctypes
import itertools
import queue
import threading
import time
from collections.abc import Generator, Sequence

from ..failures import explain
from .harness import Bundle, Harness
from .process import WorkerProcess

Worker = Harness | WorkerProcess

STOP_SECONDS = 5  # how long a thread gets to return from native code before it is left behind


class _Stop(BaseException):
    """Raised in a worker thread when the run is over."""


def run_stage(
    stage: bytes, bundles: collections.deque[Bundle], workers: Sequence[Worker]
) -> Generator[Bundle, None, None]:
    """What each bundle gives, in the bundles' order. After a failure or an interrupt, no worker is still at work."""
    total, numbers, turn = len(bundles), itertools.count(), threading.Lock()
    events: queue.SimpleQueue[tuple[int, Bundle] | BaseException | None] = queue.SimpleQueue()

    def take() -> tuple[int, Bundle] | None:
        with turn:
            return (next(numbers), bundles.popleft()) if bundles else None

    def work(worker: Worker) -> None:
        try:
            worker.start(stage)
            for number, bundle in iter(take, None):
                events.put((number, worker.process(bundle)))
            worker.finish()
            events.put(None)
        except BaseException as error:
            events.put(error)

    crew = {threading.Thread(target=work, args=(worker,), daemon=True): worker for worker in workers[:total]}
    try:
        for thread in crew:
            thread.start()
        working, given, early = len(crew), 0, dict[int, Bundle]()
        while working:
            event = events.get()
            if isinstance(event, BaseException):
                raise explain(event)
            if event is None:
                working -= 1
                continue
            early[event[0]] = event[1]
            while given in early:
                yield early.pop(given)
                given += 1
    except BaseException:
        with turn:
            bundles.clear()
        _stop(crew)
        raise


def _stop(crew: dict[threading.Thread, Worker]) -> None:
    running = [thread for thread in crew if thread.is_alive()]
    for thread in running:
        if isinstance(worker := crew[thread], WorkerProcess):
            worker.kill()
        else:  # the only way to interrupt a thread, as Ctrl-C does the main one
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(_Stop))
    deadline = time.monotonic() + STOP_SECONDS
    for thread in running:
        thread.join(max(0, deadline - time.monotonic()))
