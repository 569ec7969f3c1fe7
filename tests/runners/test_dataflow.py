"""Dataflow, as far as it goes without the service: checks, dry runs and a loopback fake of its REST API."""

import json
import re
import socket
import sys
import time
import traceback
import types
import zipfile
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.runners.dataflow import dataflow_runner
from commands import augbeam, call, upload
from google.cloud import dataflow
from stand_ins import FakeDataflow, run_staged_graph

from augbeam import run
from augbeam.core.errors import AugbeamError, DataError, JobError
from augbeam.core.storage.object_store import ObjectFile
from augbeam.runners.choose import choose_runner
from augbeam.runners.dataflow.wheels import worker_wheels
from augbeam.transforms import Decode, Read, Write

FLEX = Path(__file__).parents[2] / "runners/flex"
CLOUD = ["--runner=DataflowRunner", "--project=my-project", "--region=europe-west1"]
TEMP = "--temp_location=gs://bucket/temp"
IMAGE = "--sdk_container_image=example.com/augbeam:1"


def graph(pipeline):
    return pipeline | beam.Create([1]) | beam.Map(str)


@pytest.fixture
def no_contact(monkeypatch):
    attempts = []

    def refuse(*address):
        attempts.append(address)
        raise AssertionError(address)

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr("subprocess.Popen", refuse)
    monkeypatch.setattr("apache_beam.io.gcp.gcsio.GcsIO.__init__", refuse)
    yield
    assert attempts == []


@pytest.fixture
def service(gcs, monkeypatch):
    quick = types.SimpleNamespace(sleep=lambda _: time.sleep(0.02), time=time.time)
    monkeypatch.setattr(dataflow_runner, "time", quick)  # Beam polls every five seconds
    with FakeDataflow.serving() as server:
        server.flags += [*CLOUD, f"--temp_location={gcs}/temp"]
        yield server


@pytest.mark.parametrize(
    ("flags", "path", "message"),
    [
        ([*CLOUD, TEMP], "/data/in.tfrecord", "cannot reach /data/in.tfrecord"),
        ([*CLOUD[:2], TEMP], "gs://bucket/in", "Add --region"),
        (CLOUD[:1], "gs://bucket/in", "(?s)Add --project.*Add --region.*Add --temp_location"),
        ([*CLOUD, "--temp_location=/tmp"], "gs://bucket/in", "Invalid GCS path.*temp_location"),
        ([*CLOUD, TEMP, "--staging_location=gs://bucket"], "gs://bucket/in", "staging_location"),
        ([*CLOUD, TEMP, "--job_name=My_Job"], "gs://bucket/in", "Invalid job_name"),
        ([*CLOUD, TEMP, "--project=1234"], "gs://bucket/in", "project number"),
        ([*CLOUD, TEMP, "--extra_package=missing.whl"], "gs://bucket/in", "missing.whl"),
    ],
)
def test_a_job_that_cannot_run_is_refused_before_any_contact(no_contact, flags, path, message):
    with pytest.raises(JobError, match=message):
        choose_runner(flags).check([path])


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [
        ([], {}, "Add --s3_access_key_id"),
        ([IMAGE], {"AWS_ACCESS_KEY_ID": "key"}, "Add --s3_access_key_id"),
        (["--aws_access_key_id=key"], {"AWS_ENDPOINT_URL": "http://127.0.0.1:0"}, "Add --s3_endpoint_url http"),
    ],
)
def test_s3_settings_that_workers_would_not_get_are_refused(no_contact, monkeypatch, flags, variables, message):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(JobError, match=message):
        choose_runner([*CLOUD, TEMP, *flags]).check(["s3://bucket/in"])


def test_a_dry_run_contacts_nothing(no_contact, capsys):
    runner = choose_runner(
        [*CLOUD, TEMP, "--dry-run", "--s3_access_key_id=key", "--s3_endpoint_url=http://127.0.0.1:0"]
    )
    runner.check(["gs://bucket/in", "s3://bucket/out"])
    assert runner.run(graph) is False and not runner.is_local
    assert "No job was submitted" in capsys.readouterr().err


def test_the_job_json_names_our_wheels_in_the_order_to_install_them(service, gcs):
    assert choose_runner([*service.flags, f"--template_location={gcs}/job.json"]).run(graph) is False
    job = dataflow.Job.from_json(ObjectFile(f"{gcs}/job.json").read())
    assert job.type_ == dataflow.JobType.JOB_TYPE_BATCH and service.jobs == []
    staged = {file.location.name: file.location for file in ObjectFile(f"{gcs}/temp").walk()}
    wheels = staged["extra_packages.txt"].read().decode().split()
    assert [wheel.partition("-")[0] for wheel in wheels] == ["imgaug", "imagecorruptions_imaug", "augbeam"]
    assert set(wheels) <= {package.name for package in job.environment.worker_pools[0].packages} <= set(staged)


def test_nothing_of_ours_is_staged_beside_an_image(service):
    choose_runner([*service.flags, IMAGE]).run(graph)
    pool = service.jobs[0]["environment"]["workerPools"][0]
    assert pool["sdkHarnessContainerImages"][0]["containerImage"] == "example.com/augbeam:1"
    assert not [package for package in pool.get("packages", ()) if package["name"].endswith(".whl")]


def test_staged_wheels_ask_only_for_headless_opencv(tmp_path):
    for wheel in map(zipfile.ZipFile, worker_wheels(tmp_path)):
        [metadata] = [wheel.read(name).decode() for name in wheel.namelist() if name.endswith("/METADATA")]
        assert metadata.count("opencv-python") == metadata.count("opencv-python-headless") == 1


def test_it_waits_and_says_where_the_job_is(service, capsys):
    service.states = ["JOB_STATE_RUNNING"] * 3 + ["JOB_STATE_DONE"]
    assert choose_runner([*service.flags, IMAGE, "--labels=airflow-version=v3"]).run(graph) is True
    assert service.states == ["JOB_STATE_DONE"]
    assert service.jobs[0]["labels"]["airflow-version"] == "v3"
    assert capsys.readouterr().err == (
        "Submitted job: job-1 at https://console.cloud.google.com/dataflow/jobs/europe-west1/job-1?project=my-project\n"
    )


def test_it_can_leave_once_the_job_is_submitted(service):
    service.states = ["JOB_STATE_RUNNING"]
    assert choose_runner([*service.flags, IMAGE, "--no_wait_until_finish"]).run(graph) is False
    assert len(service.jobs) == 1


def test_our_error_is_picked_out_of_a_workers_traceback(service):
    def fail(_):
        raise DataError("2 bad records:\n  a.tfrecord, record 3")

    with pytest.raises(DataError) as raised, beam.Pipeline("FnApiRunner") as pipeline:  # wrapped by Beam's harness
        pipeline | beam.Create([1]) | beam.Map(fail)
    service.messages = ["".join(traceback.format_exception(raised.value))]
    service.states = ["JOB_STATE_RUNNING"] * 3 + ["JOB_STATE_FAILED"]
    with pytest.raises(DataError) as raised:
        choose_runner([*service.flags, IMAGE]).run(graph)
    assert str(raised.value) == "2 bad records:\n  a.tfrecord, record 3"


@pytest.mark.slow
def test_a_job_cancelled_by_someone_else_is_a_failure(service):
    service.states = ["JOB_STATE_CANCELLED"]
    with pytest.raises(AugbeamError, match=r"(?s)CANCELLED.*console.cloud.google.com"):
        choose_runner([*service.flags, IMAGE]).run(graph)


def test_a_refused_submission_is_told_plainly(service):
    service.status = 403
    with pytest.raises(AugbeamError, match="The Dataflow API is not enabled"):
        choose_runner([*service.flags, IMAGE]).run(graph)


def test_an_interrupt_cancels_the_job(service, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    service.states = ["JOB_STATE_RUNNING"]
    monkeypatch.setattr(dataflow_runner.DataflowPipelineResult, "wait_until_finish", interrupted)
    with pytest.raises(KeyboardInterrupt):
        choose_runner([*service.flags, IMAGE]).run(graph)
    assert [dataflow.Job.from_json(json.dumps(job)).requested_state.name for job in service.updates] == [
        "JOB_STATE_CANCELLED"
    ]


def test_the_template_metadata_suits_dataflows_protos():
    metadata = dataflow.TemplateMetadata.from_json((FLEX / "metadata.json").read_text())
    assert [parameter.name for parameter in metadata.parameters if not parameter.is_optional] == ["job"]
    assert all(parameter.label and parameter.help_text for parameter in metadata.parameters)


def test_the_image_has_the_harness_of_the_pinned_beam():
    assert f"apache/beam_python3.11_sdk:{beam.__version__} " in (FLEX / "Dockerfile").read_text()


@pytest.mark.slow
def test_the_templates_script_takes_every_parameter_and_ends_without_a_job(service, gcs, sample_job):
    job = upload(sample_job.parent, ObjectFile(gcs))
    values = {"job": job.path, "input": f"{gcs}/frames-*", "output": f"{gcs}/other", "set": "augment.copies=3"}
    values |= {"overwrite": "false", "sdk_container_image": "example.com/augbeam:1"}
    flags = [*service.flags, f"--template_location={gcs}/job.json", "--job_name=augbeam-1"]
    for parameter in dataflow.TemplateMetadata.from_json((FLEX / "metadata.json").read_text()).parameters:
        assert all(re.fullmatch(pattern, values[parameter.name]) for pattern in parameter.regexes)
        flags.append(f"--{parameter.name}={values[parameter.name]}")
    call(sys.executable, FLEX / "main.py", *flags)
    assert json.loads(ObjectFile(f"{gcs}/job.json").read())["name"] == "augbeam-1"
    assert service.jobs == [] and ObjectFile(f"{gcs}/other/*").glob() == []  # only the hidden list of input files


@pytest.mark.slow
def test_a_templates_rerun_of_a_finished_job_leaves_a_graph_that_changes_nothing(service, gcs, sample_job):
    job = upload(sample_job.parent, ObjectFile(gcs))
    run(job.path)
    before = (job.parent / "out").walk()
    call(sys.executable, FLEX / "main.py", f"--job={job}", *service.flags, f"--template_location={gcs}/job.json")
    template = json.loads(ObjectFile(f"{gcs}/job.json").read())
    assert run_staged_graph(template["environment"]["sdkPipelineOptions"]["options"]["pipelineUrl"]).state == "DONE"
    assert (job.parent / "out").walk() == before


@pytest.mark.slow
def test_the_public_read_keeps_its_work_files_where_workers_reach_them(service, gcs, sample_job, tmp_path):
    def build(pipeline, work=None):
        return pipeline | Read(f"{gcs}/frames-*", work) | Decode() | Write(f"{gcs}/out")

    upload(sample_job.parent, ObjectFile(gcs))
    runner = choose_runner([*service.flags, IMAGE, "--no_wait_until_finish"])
    with pytest.raises(JobError, match="workers cannot reach"):
        runner.run(lambda pipeline: build(pipeline, tmp_path))
    runner.run(build)
    assert any("/temp/augbeam-" in file.location.path for file in ObjectFile(gcs).walk())


def test_private_addresses_reach_the_service(service):
    choose_runner([*service.flags, IMAGE, "--use_public_ips=false"]).run(graph)
    pool = dataflow.Job.from_json(json.dumps(service.jobs[0])).environment.worker_pools[0]
    assert pool.ip_configuration.name == "WORKER_IP_PRIVATE"


@pytest.mark.slow
def test_the_command_refuses_local_paths_with_exit_2(sample_job):
    told = augbeam("run", sample_job, *CLOUD, TEMP, "--dry_run", status=2).stderr
    assert "workers cannot reach" in told and "Traceback" not in told
