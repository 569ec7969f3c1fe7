"""A Beam runner for this machine's cores.

The workers of Beam's FnApiRunner need gRPC ports, get a fixed share of each stage and can outlive the launcher. Ours
open no port, take bundles as they become free, and end with the launcher. Shuffles go through the launcher.
"""

import collections
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from apache_beam.metrics import monitoring_infos
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions
from apache_beam.portability.api import metrics_pb2
from apache_beam.runners.portability.fn_api_runner.fn_runner import RunnerResult
from apache_beam.runners.runner import PipelineResult, PipelineState

from ...core.errors import JobError
from ...core.process import usable_cores
from ..fusion import IMPULSE, IMPULSE_ELEMENT, Stage, StageRunner, fuse
from ..harness import Bundle, Harness, Written
from .process import WorkerProcess
from .scheduler import Worker, run_stage
from .stage_input import StageInput

BUNDLES_PER_WORKER = 64  # enough that workers finish a stage together


class LocalRunner(StageRunner):
    """Runs a batch pipeline on this machine: `with beam.Pipeline(LocalRunner()) as pipeline: ...`.

    There is a worker for each core unless `workers` is given. Several workers are processes, and a single one is a
    thread of this process, unless `processes` says otherwise.
    """

    def __init__(self, workers: int | None = None, *, processes: bool | None = None) -> None:
        if workers is not None and workers < 1:
            raise JobError(f"workers is {workers}; it must be at least 1. Leave it out to use every core.")
        self.workers = workers or usable_cores()
        self.processes = self.workers > 1 if processes is None else processes
        self._started: list[Worker] = []

    @contextlib.contextmanager
    def started(self, options: PipelineOptions, trim_beam: bool = False) -> Iterator[None]:
        """Start the workers ahead of a run. That is quickest while this process has one thread and so can fork."""
        with contextlib.ExitStack() as stack:
            while len(self._started) < self.workers:
                worker = WorkerProcess(options, trim_beam) if self.processes else Harness()
                self._started.append(worker)
                stack.callback(self._started.pop)
                if isinstance(worker, WorkerProcess):
                    stack.callback(worker.close)
            yield

    def run_portable_pipeline(self, pipeline: Any, options: PipelineOptions) -> PipelineResult:
        with self.started(options):
            metrics = _run(fuse(pipeline), self._started, options.view_as(DirectOptions).direct_runner_bundle_repeat)
        infos = monitoring_infos.consolidate(map(metrics_pb2.MonitoringInfo.FromString, metrics))
        return RunnerResult(PipelineState.DONE, {"": list(infos)})


def _run(stages: Sequence[Stage], workers: Sequence[Worker], replays: int) -> list[bytes]:
    # What is waiting for each stage that has not run yet: its input, and the buffers of its side inputs.
    waiting = collections.deque(
        (stage, StageInput(stage, len(workers) * BUNDLES_PER_WORKER), {name: Bundle() for name in stage.side_buffers})
        for stage in stages
    )

    def deliver(written: Written) -> None:
        for name, data in written:
            for stage, main, sides in waiting:
                if name == stage.input:
                    main.append(data)
                if name in sides:
                    sides[name].append(data)

    metrics = []
    try:
        deliver([(IMPULSE, IMPULSE_ELEMENT)])
        while waiting:
            stage, main, sides = waiting.popleft()
            with contextlib.closing(main):
                bundles = main.bundles()
                for _ in range(replays):
                    run_stage(stage, sides, bundles, workers, lambda _: None)
                metrics += run_stage(stage, sides, bundles, workers, deliver)
    finally:
        for _, main, _ in waiting:
            main.close()
    return metrics
