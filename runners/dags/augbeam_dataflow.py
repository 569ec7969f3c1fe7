"""Runs an augbeam job on each day's input, on Dataflow.

augbeam cannot share a Python environment with Airflow's Google provider, so this file imports nothing from it. Set
the variables below in Airflow's environment, or write their values here.
"""

import json
import os
import re
from datetime import UTC, datetime, timedelta

from airflow.providers.apache.beam.operators.beam import BeamRunPythonPipelineOperator
from airflow.providers.google.cloud.hooks.gcs import GCSHook
from airflow.providers.google.cloud.sensors.gcs import GCSObjectExistenceSensor
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Asset, CronDataIntervalTimetable, task
from airflow.sdk.exceptions import AirflowException, AirflowFailException

PYTHON = os.environ.get("AUGBEAM_PYTHON", "/opt/augbeam/.venv/bin/python")
PROJECT = os.environ.get("AUGBEAM_PROJECT", "my-project")
REGION = os.environ.get("AUGBEAM_REGION", "us-central1")
BUCKET = os.environ.get("AUGBEAM_BUCKET", "my-bucket")
IMAGE = os.environ.get("AUGBEAM_IMAGE")  # without one, each worker installs augbeam when it starts

DAY = "{{ (dag_run.logical_date or dag_run.run_after) | ds }}"  # a run started by hand may have no logical date
INPUT = f"incoming/{DAY}"  # with _SUCCESS in it once it is whole
OUTPUT = f"augmented/{DAY}"
DATASET = Asset(name="augbeam_dataflow", uri=f"gs://{BUCKET}/augmented")

# In a worker's traceback, augbeam's message about bad data or a wrong job file.
REFUSAL = re.compile(
    r"^augbeam\.core\.errors\.(?:DataError|BadRecord|JobError): (.*?)(?: \[while running |\s+During handling of |\Z)",
    re.MULTILINE | re.DOTALL,
)


class Augment(BeamRunPythonPipelineOperator):
    """Does not retry a job that would fail in the same way again, and says why it failed."""

    def execute(self, context):
        try:
            return super().execute(context)
        except AirflowException as error:
            if str(error).endswith("return code 2"):
                raise AirflowFailException("augbeam refused the job. Its message is in the lines above.") from error
            for message in self.job_messages():
                if found := REFUSAL.search(message.get("messageText", "")):
                    raise AirflowFailException(f"augbeam: {found[1]}") from error
            raise

    def job_messages(self) -> list[dict]:
        if not self.dataflow_job_id:
            return []
        return self.dataflow_hook.fetch_job_messages_by_id(
            job_id=self.dataflow_job_id, project_id=PROJECT, location=REGION
        )


with DAG(
    "augbeam_dataflow",
    schedule=CronDataIntervalTimetable("@daily", timezone="UTC"),  # a day's run starts when that day has ended
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    default_args={"retries": int(os.environ.get("AUGBEAM_RETRIES", "2"))},
):
    wait_for_input = GCSObjectExistenceSensor(
        task_id="wait_for_input",
        bucket=BUCKET,
        object=f"{INPUT}/_SUCCESS",
        mode="reschedule",
        poke_interval=timedelta(minutes=5),
        timeout=timedelta(days=1),
    )

    augment = Augment(
        task_id="augment",
        runner="DataflowRunner",
        py_interpreter=PYTHON,
        py_options=["-m", "augbeam"],
        py_file="run",
        pipeline_options={
            "job": f"gs://{BUCKET}/job.yaml",
            "input": f"gs://{BUCKET}/{INPUT}",
            "output": f"gs://{BUCKET}/{OUTPUT}",
            "overwrite": False,  # True replaces a day's dataset when its input or the job has changed
            "temp_location": f"gs://{BUCKET}/temp",
            "sdk_container_image": IMAGE,
            "no_wait_until_finish": True,  # the operator follows the job itself
        },
        dataflow_config={"job_name": "augbeam", "project_id": PROJECT, "location": REGION, "wait_until_finished": True},
        deferrable=False,  # a finished day starts no job, and a deferred task would have none to wait for
    )

    verify = BashOperator(
        task_id="verify",
        bash_command='"$PYTHON" -m augbeam verify "$FOLDER"',
        env={"PYTHON": PYTHON, "FOLDER": f"gs://{BUCKET}/{OUTPUT}"},
        append_env=True,
    )

    @task(outlets=[DATASET], multiple_outputs=True)
    def publish(folder: str, outlet_events=None) -> dict:
        ledger = json.loads(GCSHook().download(BUCKET, f"{folder}/manifest.json"))["ledger"]
        outlet_events[DATASET].extra = {"folder": f"gs://{BUCKET}/{folder}", **ledger}
        return ledger

    wait_for_input >> augment >> verify >> publish(OUTPUT)
