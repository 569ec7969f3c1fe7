"""The shipped DAGs under real Airflow. It takes long to start, so one test drives each DAG through every case."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from commands import call, dataset, upload
from stand_ins import BUCKET, FakeDataflow

from augbeam.core.storage.local import LocalFile
from augbeam.core.storage.object_store import ObjectFile

ROOT = Path(__file__).parents[2]
AIRFLOW = ROOT / ".venv-airflow"
TASKS = ["wait_for_input", "augment", "verify", "publish"]


pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (AIRFLOW / ".installed").exists(), reason="`make airflow` builds Airflow's environment"),
]


@pytest.fixture
def days(sample_job, tmp_path):
    """A folder with a good day and a day that has a cut-off file."""
    for day in ("2026-03-01", "2026-03-02"):
        folder = shutil.copytree(sample_job.parent, tmp_path / "in $HOME" / day, ignore=lambda *_: ["job.yaml"])
        (folder / "_SUCCESS").touch()
    cut = min(folder.glob("*.tfrecord"))
    cut.write_bytes(cut.read_bytes()[:-100])
    return folder.parent


def check_a_good_day_its_retry_and_a_bad_day(dag, variables, output, expected, home, service=()):
    environment = os.environ | {
        "AIRFLOW_HOME": str(home / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / f"runners/dags/{dag}.py"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "200",
        "AIRFLOW__OPERATORS__DEFAULT_DEFERRABLE": "true",
        "AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT": '{"conn_type": "google_cloud_platform", "extra": {"is_anonymous": true}}',
        "AUGBEAM_PYTHON": sys.executable,
    }
    driver = [AIRFLOW / "bin/python", Path(__file__).with_name("airflow_driver.py")]
    result = call(*driver, dag, home / "seen.json", *service, env=environment | variables, cwd=home)
    seen, log = json.loads((home / "seen.json").read_text()), result.stdout + result.stderr

    first, again, bad = seen["first"], seen["again"], seen["bad"]
    assert first["states"] == again["states"] == dict.fromkeys(TASKS, "success"), log
    assert dataset(output / "2026-03-01") == expected
    assert first["xcom"]["frames"] == first["events"][0]["frames"] == expected["ledger"]["frames"]
    assert log.count("nothing was changed") == 1 and "--overwrite" not in log

    assert bad["states"]["augment"] == "failed" and bad["states"]["publish"] == "upstream_failed"
    assert bad["tries"]["augment"] == 1 and "cut-off record" in log, log
    assert not (output / "2026-03-02/manifest.json").info() and bad["events"] == again["events"]

    assert seen["scheduled"] == {"day": "2026-03-01", "starts": "2026-03-02 00:00"}


def test_the_local_dag(days, sample_job, expected, tmp_path):
    output = LocalFile(str(tmp_path / "out $HOME"))
    variables = {"AUGBEAM_JOB": str(sample_job), "AUGBEAM_INPUT": str(days), "AUGBEAM_OUTPUT": output.path}
    check_a_good_day_its_retry_and_a_bad_day("augbeam_local", variables, output, expected, tmp_path)


def test_the_dataflow_dag(days, sample_job, expected, gcs, tmp_path):
    bucket = ObjectFile(f"gs://{BUCKET}")
    upload(sample_job.parent, bucket)
    upload(days, bucket / "incoming")
    with FakeDataflow.serving() as service:
        service.runs_jobs = True
        address = f"http://localhost:{service.server_port}"
        check_a_good_day_its_retry_and_a_bad_day(
            "augbeam_dataflow", {"AUGBEAM_BUCKET": BUCKET}, bucket / "augmented", expected, tmp_path, [address]
        )
    assert len(service.jobs) == 2  # the good day's and the bad day's
