"""What every place that a job can run in offers."""

import abc
import contextlib
import functools
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, TypeVar

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, TypeOptions
from apache_beam.runners.runner import PipelineRunner

from ..core.errors import JobError
from .failures import explain
from .flags import checked_flags

T = TypeVar("T", bound=PipelineOptions)
Build = Callable[[beam.Pipeline], object]


class _Options(PipelineOptions):
    """Beam asks for a view hundreds of times while a graph is built, and each one parses all the flags again."""

    @functools.lru_cache(maxsize=64)  # noqa: B019
    def view_as(self, cls: type[T]) -> T:  # type: ignore[override]
        return super().view_as(cls)


class Runner(abc.ABC):
    is_local: ClassVar[bool] = False  # whether workers share this machine
    can_hold_back: ClassVar[bool] = False  # whether a graph can be checked or stored without being run

    def __init__(self, flags: Sequence[str]) -> None:
        self.flags = checked_flags(flags)
        self.options: PipelineOptions = _Options(self.flags)
        if self.was_given("--streaming"):
            raise JobError("augbeam runs batch jobs only. Leave out --streaming.")
        for flag in ("--dry_run", "--template_location"):
            if self.was_given(flag) and not self.can_hold_back:
                raise JobError(f"{flag} is for DataflowRunner; here the job would run. Try `augbeam preview` instead.")

    def was_given(self, flag: str) -> bool:
        return any(given.partition("=")[0] == flag for given in self.flags)

    @abc.abstractmethod
    def check(self, paths: Sequence[str]) -> None:
        """Raise JobError, without contacting anything, if a job that reads and writes these paths cannot run here."""

    @abc.abstractmethod
    def run(self, build: Build) -> bool:
        """Build the graph and run it. False if it was only submitted or checked, so that there is no output yet."""

    def skip(self) -> None:  # noqa: B027
        """Called in place of `run` when the job's output is there already."""


def run_on(runner: PipelineRunner, options: PipelineOptions, build: Build) -> None:
    """Build the graph, and run it on a runner that returns when it is done."""
    options.view_as(TypeOptions).disable_beartype = True  # it is slow, and our few type hints do not need it
    with quiet("apache_beam"):
        pipeline = beam.Pipeline(runner, options)
        try:
            build(pipeline)
            pipeline.run()
        except (OSError, MemoryError) as error:
            raise explain(error) from error
        finally:
            shutil.rmtree(pipeline.local_tempdir, ignore_errors=True)  # Beam leaves it if `build` fails


@contextlib.contextmanager
def quiet(name: str) -> Iterator[None]:
    """Beam and Dask log a traceback for each error that passes through, and the caller is about to get that error."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
