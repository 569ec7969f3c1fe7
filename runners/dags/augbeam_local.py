"""Runs an augbeam job on each day's input, on the Airflow worker's own cores.

augbeam has its own Python environment, so this file imports nothing from it. Set the four variables below in
Airflow's environment, or write their values here.
"""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.providers.apache.beam.operators.beam import BeamRunPythonPipelineOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Asset, CronDataIntervalTimetable, task
from airflow.sdk.exceptions import AirflowException, AirflowFailException

PYTHON = os.environ.get("AUGBEAM_PYTHON", "/opt/augbeam/.venv/bin/python")
JOB = os.environ.get("AUGBEAM_JOB", "/data/job.yaml")
INPUT = os.environ.get("AUGBEAM_INPUT", "/data/incoming")  # a folder a day, with _SUCCESS in it once it is whole
OUTPUT = os.environ.get("AUGBEAM_OUTPUT", "/data/augmented")

DAY = "{{ (dag_run.logical_date or dag_run.run_after) | ds }}"  # a run started by hand may have no logical date
DATASET = Asset(name="augbeam_local", uri=Path(OUTPUT).absolute().as_uri())


class Augment(BeamRunPythonPipelineOperator):
    """Retries a job that was killed, but not one that augbeam stopped with a message: that would only stop again."""

    def execute(self, context):
        try:
            return super().execute(context)
        except AirflowException as error:
            if str(error).endswith(("return code 1", "return code 2")):
                raise AirflowFailException("augbeam stopped the job. Its message is in the lines above.") from error
            raise


with DAG(
    "augbeam_local",
    schedule=CronDataIntervalTimetable("@daily", timezone="UTC"),  # a day's run starts when that day has ended
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    default_args={"retries": int(os.environ.get("AUGBEAM_RETRIES", "2"))},
):

    @task.sensor(mode="reschedule", poke_interval=timedelta(minutes=5), timeout=timedelta(days=1))
    def wait_for_input(folder: str) -> bool:
        return Path(folder, "_SUCCESS").exists()

    augment = Augment(
        task_id="augment",
        py_interpreter=PYTHON,
        py_options=["-m", "augbeam"],
        py_file="run",
        pipeline_options={
            "job": JOB,
            "input": f"{INPUT}/{DAY}",
            "output": f"{OUTPUT}/{DAY}",
            "overwrite": False,  # True replaces a day's dataset when its input or the job has changed
        },
        max_active_tis_per_dag=1,  # a job uses every core
        deferrable=False,  # deferred, the whole job would run inside the triggerer
    )

    verify = BashOperator(
        task_id="verify",
        bash_command='"$PYTHON" -m augbeam verify "$FOLDER"',
        env={"PYTHON": PYTHON, "FOLDER": f"{OUTPUT}/{DAY}"},
        append_env=True,
    )

    @task(outlets=[DATASET], multiple_outputs=True)
    def publish(folder: str, outlet_events=None) -> dict:
        ledger = json.loads(Path(folder, "manifest.json").read_bytes())["ledger"]
        outlet_events[DATASET].extra = {"folder": folder, **ledger}
        return ledger

    wait_for_input(f"{INPUT}/{DAY}") >> augment >> verify >> publish(f"{OUTPUT}/{DAY}")
