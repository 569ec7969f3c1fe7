"""Runs a job."""

import contextlib
import fcntl
import os
import shlex
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .core.errors import AugbeamError, DataError, JobError
from .core.manifest import read_manifest
from .core.storage.locate import locate, new_work_folder
from .pipeline.graph import build
from .pipeline.job import Job
from .pipeline.plan import Plan, make_plan
from .pipeline.progress_bar import saying_if_slow, watching
from .runners.choose import Runner, choose_runner
from .runners.failures import explain
from .sinks.replacing import finish
from .transforms.lineage import Input
from .transforms.write import VIDEO_PACKING

_SMALL_INPUT = 32 << 20  # bytes, times the copies; below it, processes gain less than they take to start


@dataclass(frozen=True)
class Result:
    output: str
    manifest: dict[str, Any] | None  # None if the job was only submitted
    was_done: bool = False  # whether the output was already there, so that nothing ran


def run(
    job: Job | Mapping[str, Any] | str | os.PathLike[str],
    flags: Sequence[str] = (),
    *,
    overwrite: bool = False,
    progress: bool = True,
) -> Result:
    """Run a Job, a job file or its sections as a dict. `flags` are Beam's own, such as "--runner=DataflowRunner".

    Raises JobError if the job is wrong, DataError if its input is bad, and AugbeamError, their base, if it fails.
    """
    flags = shlex.split(flags) if isinstance(flags, str) else flags
    runner = choose_runner(flags)  # first, since its flags may say how to reach the job file
    if not isinstance(job, Job):
        job = Job(**job) if isinstance(job, Mapping) else Job.from_file(job)
    runner.check(job.paths)
    try:
        return _run(job, runner, flags, overwrite, progress)
    except OSError as error:
        raise explain(error) from None


def _run(job: Job, runner: Runner, flags: Sequence[str], overwrite: bool, progress: bool) -> Result:
    with _held(job.output.path):
        with saying_if_slow(progress):
            plan = make_plan(job, overwrite)
        target = plan.target
        if target.is_done:
            target.tidy()
            runner.skip()
        else:
            weight = plan.copies * (VIDEO_PACKING if plan.source.is_decoded_in_order else 1)
            if runner.is_local and plan.source.size * weight < _SMALL_INPUT:
                runner = choose_runner(flags, small=True)
            if not _execute(plan, runner, progress):
                return Result(job.output.path, None)
        return Result(job.output.path, read_manifest(target.folder).model_dump(), target.is_done)


def _execute(plan: Plan, runner: Runner, shows_progress: bool) -> bool:
    is_apart = runner.is_local and not plan.work.is_local  # workers on this machine keep their files on it
    work = new_work_folder() if is_apart else plan.work
    try:
        with contextlib.ExitStack() as stack:

            def watched(pipeline: Any) -> object:  # called once local workers have started, which a thread would slow
                progress = stack.enter_context(
                    watching(plan.source.size, shows_progress and runner.is_local, work.path)
                )
                return build(pipeline, plan, Input(plan.job.input, plan.source, work, progress, is_checked_later=True))

            return runner.run(watched)
    except (DataError, JobError):  # after any other failure, a rerun can use the work
        plan.target.abandon()
        raise
    except KeyboardInterrupt:
        if runner.is_local:  # the workers have stopped, perhaps between the old dataset and the new
            with _uninterrupted():
                finish(plan.target)
        raise
    finally:
        if is_apart:
            work.delete_tree()


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ():
            stack.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        yield


@contextlib.contextmanager
def _held(path: str) -> Iterator[None]:
    """Keep other runs out of a local folder. One that this made is removed again if it stays empty."""
    if not locate(path).is_local or os.path.isfile(path):
        yield
        return
    made: list[str] = []
    while not os.path.exists(missing := os.path.dirname(made[-1]) if made else path):
        made.append(missing)
    os.makedirs(path, exist_ok=True)
    folder = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            made.clear()
            raise AugbeamError(f"Another run is writing to {path}. Wait for it, or choose another folder.") from None
        yield
    finally:
        with contextlib.suppress(OSError):
            for empty in made:
                os.rmdir(empty)
        os.close(folder)
