"""Shows a running job's progress on stderr: a bar on a terminal, plain lines elsewhere."""

import contextlib
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator

from ..core.progress import Phase, Progress, read_new

Show = Callable[[str, int, int], None]

_SECONDS_BETWEEN_LINES = 10


@contextlib.contextmanager
def watching(input_bytes: int, is_shown: bool, folder: str | None = None) -> Iterator[Progress]:
    """Workers report through a file in `folder`, which the job may remove once its last shard is written."""
    if not is_shown:
        yield Progress()
        return
    with contextlib.ExitStack() as stack:
        folder = folder or stack.enter_context(tempfile.TemporaryDirectory(prefix="augbeam-"))
        os.makedirs(folder, exist_ok=True)
        file = stack.enter_context(open(os.path.join(folder, "progress"), "w+"))
        show = stack.enter_context(_bar()) if sys.stderr.isatty() else _lines()
        done, planned, ended = Counter[Phase](), Counter({Phase.READING: input_bytes}), threading.Event()

        def follow() -> None:
            while not ended.wait(0.2):
                read_new(file, done, planned)
                phase = [
                    Phase.READING,
                    *(phase for phase in Phase if planned[phase] and _has_begun(phase, done, planned)),
                ][-1]
                show(phase, done[phase], planned[phase])

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(ended.set)
        yield Progress(file.name)


@contextlib.contextmanager
def saying_if_slow(is_shown: bool) -> Iterator[None]:
    """Round the search for the input, whose length cannot be known beforehand."""
    timer = threading.Timer(1, print, ["Finding the input and reading its annotations"], {"file": sys.stderr})
    if is_shown:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
        if is_shown:
            timer.join()  # local workers can be forked only from a process with one thread


def _has_begun(phase: Phase, done: Counter[Phase], planned: Counter[Phase]) -> bool:
    return phase is not Phase.WRITING or done[Phase.ENCODING] >= planned[Phase.ENCODING]


def _lines() -> Show:
    last_stage, last_time = "", 0.0

    def show(stage: str, done: int, total: int) -> None:
        nonlocal last_stage, last_time
        if stage != last_stage or time.monotonic() - last_time > _SECONDS_BETWEEN_LINES:
            print(f"{stage}: {min(done / max(total, 1), 1):.0%}", file=sys.stderr, flush=True)
            last_stage, last_time = stage, time.monotonic()

    return show


@contextlib.contextmanager
def _bar() -> Iterator[Show]:
    import rich.console
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        tasks: dict[str, rich.progress.TaskID] = {}

        def show(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                for earlier in tasks.values():
                    bar.update(earlier, completed=1, total=1)
                tasks[stage] = bar.add_task(stage)
            bar.update(tasks[stage], completed=done, total=total)

        yield show
