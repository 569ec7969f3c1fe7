"""Runs a command as a whole process, and watches it."""

import contextlib
import json
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    cores: float  # kept busy, on average
    megabytes: float  # at the peak, over all its processes


def measured(*arguments: object) -> Cost:
    """`arguments` are Python's."""
    errors = tempfile.TemporaryFile()  # noqa: SIM115 (a pipe would fill, and block a peer that logs much)
    start, before, peak = time.perf_counter(), _processor_seconds(), 0
    process = psutil.Popen(
        [sys.executable, *map(str, arguments)], stdout=errors, stderr=errors, cwd=Path(__file__).parents[1]
    )
    while True:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
        with contextlib.suppress(psutil.TimeoutExpired):
            if process.wait(0.1):
                errors.seek(0)
                sys.exit(errors.read().decode())
            seconds = time.perf_counter() - start
            return Cost(seconds, (_processor_seconds() - before) / seconds, peak / 1e6)


def run_job(source: Path, sections: dict, from_python: bool = False) -> tuple[Cost, int]:
    """Also gives the number of frames written."""
    job, output = source.with_name("job.yaml"), source.with_name("out")
    job.write_text(
        json.dumps(sections | {"input": str(source), "output": {"path": "out", **sections.get("output", {})}})
    )
    how = ("-c", "import augbeam, sys; augbeam.run(sys.argv[1])") if from_python else ("-m", "augbeam", "run")
    cost = measured(*how, job)
    frames = json.loads((output / "manifest.json").read_text())["ledger"]["frames"]["written"]
    shutil.rmtree(output)
    return cost, frames


def _processor_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
