"""Run by Airflow's interpreter, not ours. Drives a shipped DAG through three runs, and writes down what happened."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path

import pendulum
from airflow.dag_processing.dagbag import DagBag
from airflow.models.asset import AssetEvent
from airflow.models.xcom import XComModel
from airflow.providers.google.cloud.hooks.dataflow import DataflowHook
from airflow.serialization.encoders import coerce_to_core_timetable
from airflow.timetables.base import TimeRestriction
from airflow.utils import db
from airflow.utils.session import create_session


def run_day(dag, day):
    run = dag.test(logical_date=datetime(2026, 3, day, tzinfo=UTC))
    with create_session() as session:
        published = session.query(XComModel).filter_by(run_id=run.run_id, task_id="publish")
        return {
            "states": {task.task_id: task.state for task in run.get_task_instances()},
            "tries": {task.task_id: task.try_number for task in run.get_task_instances()},
            "xcom": {entry.key: entry.value for entry in published},
            "events": [event.extra for event in session.query(AssetEvent)],
        }


def first_scheduled_run(dag):
    days = TimeRestriction(earliest=pendulum.datetime(2026, 3, 1), latest=None, catchup=True)
    run = coerce_to_core_timetable(dag.timetable).next_dagrun_info(last_automated_data_interval=None, restriction=days)
    return {"day": f"{run.logical_date:%F}", "starts": f"{run.run_after:%F %R}"}


name, result, *service = sys.argv[1:]
db.initdb()
bag = DagBag()
assert not bag.import_errors, bag.import_errors
dag = bag.dags[name]
for task in dag.tasks:
    task.retry_delay = pendulum.duration(seconds=0)
if service:  # both augbeam and Airflow's hook go to the fake, in place of Google's service
    dag.get_task("augment").pipeline_options |= {"no_auth": True, "dataflow_endpoint": service[0]}
    DataflowHook.get_client_options = lambda _: {"api_endpoint": service[0]}
seen = {"first": run_day(dag, 1), "again": run_day(dag, 1), "bad": run_day(dag, 2)}
Path(result).write_text(json.dumps(seen | {"scheduled": first_scheduled_run(dag)}))
