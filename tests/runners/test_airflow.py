"""The shipped DAGs under real Airflow. It takes long to start, so one test drives it through every day."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from commands import call, dataset, upload
from stand_ins import BUCKET, FakeDataflow

from augbeam.core.storage.location import LocalFile
from augbeam.core.storage.object_store import ObjectFile

ROOT = Path(__file__).parents[2]
AIRFLOW = ROOT / ".venv-airflow"
TASKS = ["wait_for_input", "augment", "verify", "publish"]


@pytest.mark.skipif(not (AIRFLOW / ".installed").exists(), reason="`make airflow` builds Airflow's environment")
def test_a_good_day_its_retry_a_bad_day_and_a_dataflow_submission(sample_job, expected, gcs, tmp_path):
    for day in ("2026-03-01", "2026-03-02"):
        folder = shutil.copytree(sample_job.parent, tmp_path / "in $HOME" / day, ignore=lambda *_: ["job.yaml"])
        (folder / "_SUCCESS").touch()
    cut = min(folder.glob("*.tfrecord"))
    cut.write_bytes(cut.read_bytes()[:-100])
    upload(sample_job.parent, ObjectFile(f"gs://{BUCKET}"))
    upload(tmp_path / "in $HOME/2026-03-01", ObjectFile(f"gs://{BUCKET}/incoming/2026-03-01"))
    environment = os.environ | {
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "runners/dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "200",
        "AUGBEAM_PYTHON": sys.executable,
        "AUGBEAM_JOB": str(sample_job),
        "AUGBEAM_INPUT": str(tmp_path / "in $HOME"),
        "AUGBEAM_OUTPUT": str(tmp_path / "out $HOME"),
        "AUGBEAM_BUCKET": BUCKET,
        "AUGBEAM_RETRIES": "0",
    }
    with FakeDataflow.serving() as service:
        options = {"project": "my-project", "region": "us-central1", "labels": {"airflow-version": "v3"}}
        options |= {"no_auth": True, "dataflow_endpoint": f"http://localhost:{service.server_port}"}
        driver = [AIRFLOW / "bin/python", Path(__file__).with_name("airflow_driver.py")]
        result = call(*driver, tmp_path / "seen.json", json.dumps(options), env=environment, cwd=tmp_path)
    seen, log = json.loads((tmp_path / "seen.json").read_text()), result.stdout + result.stderr

    first, again, bad = seen["first"], seen["again"], seen["bad"]
    assert first["states"] == again["states"] == dict.fromkeys(TASKS, "success")
    assert dataset(LocalFile(str(tmp_path / "out $HOME/2026-03-01"))) == expected
    assert first["xcom"]["frames"] == first["events"][0]["frames"] == expected["ledger"]["frames"]
    assert again["files"] == first["files"]
    assert "--labels=airflow-version=" in log and "--overwrite" not in log

    assert bad["states"]["augment"] == "failed" and bad["states"]["publish"] == "upstream_failed"
    assert "cut-off record" in log and cut.name in log
    assert "manifest.json" not in bad["files"] and bad["events"] == again["events"]

    assert seen["dataflow_tasks"] == TASKS
    assert seen["job_ids"] == ["job-1"] and len(service.jobs) == 1
