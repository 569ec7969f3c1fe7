"""From command-line flags to the place where a job runs."""

import argparse
import importlib.util
from collections.abc import Sequence

from apache_beam.io.filesystems import FileSystems

from ..core.errors import JobError, suggestion
from .base import Runner
from .local.job_runner import LocalJobRunner

__all__ = ["Runner", "choose_runner"]

RUNNERS = ("DirectRunner", "DataflowRunner", "DaskRunner")


def choose_runner(flags: Sequence[str], small: bool = False) -> Runner:
    """The runner that Beam's flags ask for. A `small` input is not worth starting worker processes for."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--runner", nargs="?", const="", default="DirectRunner")
    name = parser.parse_known_args(flags)[0].runner
    runner: Runner
    match name.rpartition(".")[2].lower().removesuffix("runner"):  # the spellings that Beam accepts
        case "direct" | "fnapi":
            runner = LocalJobRunner(flags, small)
        case "dataflow":
            from .dataflow.runner import DataflowJobRunner

            runner = DataflowJobRunner(flags)
        case "dask":
            runner = _dask_runner(flags)
        case _:
            raise JobError(f"--runner is {name!r}; use one of {', '.join(RUNNERS)}.{suggestion(name, RUNNERS)}")
    FileSystems.set_options(runner.options)
    return runner


def _dask_runner(flags: Sequence[str]) -> Runner:
    if not importlib.util.find_spec("distributed"):
        raise JobError(
            "DaskRunner needs Dask. Install augbeam with its dask extra, or: pip install 'dask[distributed]'"
        )
    from .dask_cluster import DaskJobRunner

    return DaskJobRunner(flags)
