"""Runs a job on `LocalRunner`, as Beam's DirectRunner flags ask."""

from collections.abc import Sequence

from apache_beam.options.pipeline_options import DirectOptions

from ...core.errors import JobError
from ..base import Build, Runner, run_on
from .runner import LocalRunner


class LocalJobRunner(Runner):
    is_local = True

    def __init__(self, flags: Sequence[str], small: bool) -> None:
        super().__init__(flags)
        direct = self.options.view_as(DirectOptions)
        if direct.direct_num_workers < 0:
            raise JobError("--direct_num_workers cannot be negative. Leave it out to use every core.")
        # Beam's defaults are one worker, in memory, so only a flag that was given counts.
        mode = direct.direct_running_mode if self.was_given("--direct_running_mode") else None
        asked = direct.direct_num_workers if mode == "in_memory" or self.was_given("--direct_num_workers") else 0
        # Even two threads wait on the GIL for longer than processes take to start, unless the input is small.
        processes = mode == "multi_processing" if mode or small else None
        self.beam_runner = LocalRunner(asked or None, processes=processes)

    def check(self, paths: Sequence[str]) -> None:
        """Workers here reach whatever the launcher does."""

    def run(self, build: Build) -> bool:
        with self.beam_runner.started(self.options, trim_beam=True):  # before `build`, which may start a thread
            run_on(self.beam_runner, self.options, build)
        return True
