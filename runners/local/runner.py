"""Runs a job on this machine's cores.

Beam's FnApiRunner fuses the stages and does the shuffles. Its own workers need gRPC ports, get a fixed share of each
stage and can outlive the launcher, so the bundles go to workers of ours instead.
"""

import collections
import contextlib
import shutil
from collections.abc import Mapping, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions
from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.runners.portability.fn_api_runner.execution import BundleContextManager, GroupingBuffer
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner

from ...core.errors import JobError
from ...core.process import usable_cores
from ..base import Build, Runner, quiet
from .harness import Bundle, Harness
from .process import WorkerProcess
from .scheduler import Worker, run_stage

BUNDLES_PER_WORKER = 64  # enough that workers finish a stage together


class LocalRunner(Runner):
    is_local = True

    def __init__(self, flags: Sequence[str], small: bool) -> None:
        super().__init__(flags)
        direct = self.options.view_as(DirectOptions)
        if direct.direct_num_workers < 0:
            raise JobError("--direct_num_workers cannot be negative. Leave it out to use every core.")
        # Beam's defaults are one worker, in memory, so only a flag that was given counts.
        mode = direct.direct_running_mode if self.was_given("--direct_running_mode") else None
        asked = direct.direct_num_workers if mode == "in_memory" or self.was_given("--direct_num_workers") else 0
        self.workers: int = asked or usable_cores()
        # Even two threads wait on the GIL for longer than processes take to start, unless the input is small.
        self.in_processes = mode == "multi_processing" if mode else self.workers > 1 and not small
        direct.direct_num_workers, direct.direct_running_mode = 1, "in_memory"  # so Beam starts no workers itself

    def check(self, paths: Sequence[str]) -> None:
        """Workers here reach whatever the launcher does."""

    def run(self, build: Build) -> bool:
        with quiet("apache_beam"), contextlib.ExitStack() as stack:
            workers = [self._start_worker(stack) for _ in range(self.workers)]
            pipeline = beam.Pipeline(_CrewRunner(workers), self.options)
            stack.callback(shutil.rmtree, pipeline.local_tempdir, ignore_errors=True)
            build(pipeline)
            pipeline.run()
        return True

    def _start_worker(self, stack: contextlib.ExitStack) -> Worker:
        if not self.in_processes:
            return Harness()
        return stack.enter_context(contextlib.closing(WorkerProcess(self.flags)))


class _CrewRunner(FnApiRunner):
    def __init__(self, workers: Sequence[Worker]) -> None:
        super().__init__()
        self._workers = workers

    def _get_bundle_manager(self, stage: BundleContextManager) -> "_StageManager":
        return _StageManager(stage, self._workers)


class _StageManager:
    """Stands in for Beam's BundleManager: cuts a stage's input into bundles, and files what they give."""

    def __init__(self, stage: BundleContextManager, workers: Sequence[Worker]) -> None:
        self._stage = stage
        self._workers = workers

    def process_bundle(
        self, inputs: Mapping[str, Any], outputs: Mapping[str, bytes], *_timers: object, dry_run: bool = False
    ) -> tuple[beam_fn_api_pb2.InstructionResponse, list[object]]:
        descriptor = self._stage.process_bundle_descriptor.SerializeToString()
        with contextlib.closing(run_stage(descriptor, self._cut(inputs, keep=dry_run), self._workers)) as results:
            for result in results:
                for writer, data in [] if dry_run else result:  # a dry run is a replay, whose output is dropped
                    self._stage.get_buffer(outputs[writer], writer).append(data)
        return beam_fn_api_pb2.InstructionResponse(), []

    def _cut(self, inputs: Mapping[str, Any], keep: bool) -> collections.deque[Bundle]:
        bundles: collections.deque[Bundle] = collections.deque()
        for reader, buffer in inputs.items():
            parts = buffer.partition(len(self._workers) * BUNDLES_PER_WORKER)
            bundles.extend([(reader, data) for data in part] for part in parts if any(part))
            if isinstance(buffer, GroupingBuffer) and not keep:
                parts.clear()  # Beam's own list: now each bundle is freed as soon as it has run
        return bundles
