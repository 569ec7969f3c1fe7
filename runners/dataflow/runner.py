"""Runs a job on Google Cloud Dataflow."""

import copy
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import apache_beam as beam
import apache_beam.io.gcp.gcsfilesystem  # for staging; a trimmed import of Beam leaves it out
from apache_beam.options import pipeline_options as groups
from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator
from apache_beam.runners.dataflow import dataflow_runner
from apache_beam.runners.dataflow.internal.apiclient import DataflowJobAlreadyExistsError
from google.api_core.exceptions import GoogleAPIError
from google.auth.exceptions import GoogleAuthError

from ...core.errors import AugbeamError, DataError, JobError
from ..base import Build, Runner, quiet
from .wheels import worker_wheels

REQUIRED = {"project": "my-project", "region": "us-central1", "temp_location": "gs://my-bucket/temp"}
_OUR_ERROR = re.compile(
    r"^augbeam\.core\.errors\.(\w+): (.*?)(?: \[while running |\s+During handling of |\Z)", re.MULTILINE | re.DOTALL
)


class DataflowJobRunner(Runner):
    can_hold_back = True

    def __init__(self, flags: Sequence[str]) -> None:
        super().__init__(flags)
        self._cloud = self.options.view_as(groups.GoogleCloudOptions)
        self._has_image = bool(self.options.view_as(groups.WorkerOptions).sdk_container_image)
        self._reads_s3 = False

    def check(self, paths: Sequence[str]) -> None:
        faults = [f"Add --{flag}, such as {like}." for flag, like in REQUIRED.items() if not getattr(self._cloud, flag)]
        faults += [
            f"Dataflow's workers cannot reach {path}. Use a gs:// path."
            for path in paths
            if not path.startswith(("gs://", "s3://"))
        ]
        faults += [
            f"--extra_package {package} is not a file."
            for package in self.options.view_as(groups.SetupOptions).extra_packages or ()
            if "://" not in package and not Path(package).is_file()
        ]
        self._reads_s3 = any(path.startswith("s3://") for path in paths)
        faults += self._faults_in_s3_access() if self._reads_s3 else []
        faults = faults or self._faults_in_options()
        if faults:
            raise JobError("\n  ".join(["This job cannot run on Dataflow:", *faults]))

    def _faults_in_s3_access(self) -> list[str]:
        """Workers get the flags and what their image holds, but not this machine's environment or ~/.aws."""
        given = self.options.view_as(groups.AwsOptions).get_client_settings(self.options.view_as(groups.S3Options))
        if self._has_image and self.was_given("--template_location"):
            return []  # a Flex Template's launcher runs in the workers' image
        faults = []
        if not given["access_key_id"] and (not self._has_image or "AWS_ACCESS_KEY_ID" in os.environ):
            faults.append(
                "Dataflow's workers do not get this machine's AWS credentials. "
                "Add --s3_access_key_id and --s3_secret_access_key."
            )
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        if endpoint and not given["endpoint_url"]:
            faults.append(
                f"Dataflow's workers do not get this machine's environment. Add --s3_endpoint_url {endpoint}."
            )
        return faults

    def _faults_in_options(self) -> list[str]:
        """Beam's own checks, in the order and the mode in which they contact nothing."""
        options = copy.deepcopy(self.options)
        options.view_as(groups.TestOptions).dry_run = True
        validator = PipelineOptionsValidator(options, dataflow_runner.DataflowRunner())
        places = [flag for flag in ("temp_location", "staging_location") if getattr(self._cloud, flag)]
        faults = [fault for flag in places for fault in validator.validate_gcs_path(self._cloud, flag)]
        return faults or list(validator.validate())

    def run(self, build: Build) -> bool:
        with quiet("apache_beam"):
            try:
                result = self._submit(build)
                if self.was_given("--dry_run") or not result.has_job:
                    _say("The graph is valid. No job was submitted.")
                    return False
                # Airflow's operator looks for these words, and reads nothing after their line.
                _say(f"Submitted job: {result.job_id()} at {self._address(result)}")
                if self.options.view_as(groups.StandardOptions).no_wait_until_finish:
                    return False
                self._wait(result)
            except (GoogleAPIError, GoogleAuthError, DataflowJobAlreadyExistsError, OSError) as error:
                raise AugbeamError(f"A request to Google Cloud failed: {error}") from error
        return True

    def skip(self) -> None:
        """A template's launcher that leaves no graph is reported as a failure, so it leaves one that does nothing."""
        if self.was_given("--template_location"):
            self.run(lambda pipeline: pipeline | beam.Impulse() | "Already done" >> beam.Map(len))

    def _submit(self, build: Build) -> Any:
        options = copy.deepcopy(self.options)
        with tempfile.TemporaryDirectory() as folder:
            if not self._has_image:
                setup = options.view_as(groups.SetupOptions)
                ours = worker_wheels(Path(folder), ["boto3"] if self._reads_s3 else [])
                setup.extra_packages = [*map(str, ours), *(setup.extra_packages or ())]
            pipeline = beam.Pipeline(dataflow_runner.DataflowRunner(), options)
            build(pipeline)
            return pipeline.run()

    def _wait(self, result: Any) -> None:
        try:
            state = result.wait_until_finish()
        except KeyboardInterrupt:
            _say("Cancelling the Dataflow job.")
            result.cancel()
            raise
        except dataflow_runner.DataflowRuntimeException as error:
            raise _failure(str(error), self._address(result)) from None
        except AssertionError:  # how Beam says that it could no longer ask for the job's state
            raise AugbeamError(
                f"Contact with Dataflow was lost. The job goes on; see {self._address(result)}"
            ) from None
        if state != "DONE":
            raise _failure(f"The Dataflow job ended as {state}.", self._address(result))

    def _address(self, result: Any) -> str:
        place = f"{self._cloud.region}/{result.job_id()}?project={self._cloud.project}"
        return f"https://console.cloud.google.com/dataflow/jobs/{place}"


def _failure(report: str, address: str) -> AugbeamError:
    """Our own error, if the service's report of a worker's traceback holds one; else the whole report."""
    if not (found := _OUR_ERROR.search(report)):
        return AugbeamError(f"{report.strip()}\nSee {address}")
    kind = {"JobError": JobError, "DataError": DataError, "BadRecord": DataError}.get(found[1], AugbeamError)
    return kind(found[2].strip())


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
