"""The local runner, on small graphs. Their functions are nested so that they reach worker processes by value."""

import os
import queue
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
import types
import uuid

import apache_beam as beam
import psutil
import pytest
from apache_beam.testing.util import assert_that, equal_to
from commands import PROCESSES, call
from waiting import has_ended, heed_ctrl_c, wait_for

from augbeam.core.errors import AugbeamError, BadRecord, JobError
from augbeam.runners import LocalRunner
from augbeam.runners.choose import choose_runner
from augbeam.runners.local import scheduler

THREADS = ["--direct_num_workers=2", "--direct_running_mode=multi_threading"]
either_mode = pytest.mark.parametrize("flags", [THREADS, PROCESSES], ids=["threads", "processes"])


def run_on_each(flags, elements, function):
    return choose_runner(flags).run(lambda pipeline: pipeline | beam.Create(elements) | beam.Map(function))


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", [["--direct_num_workers=1"], PROCESSES, [*THREADS, "--direct_runner_bundle_repeat=2"]]
)
def test_every_element_passes_once_through_flatten_group_and_combine(flags, tmp_path):
    def build(pipeline):
        numbers = pipeline | beam.Create(range(1000)) | beam.Map(lambda n: (n % 300, n))
        grouped = numbers | beam.GroupByKey()
        sums = grouped | "sum" >> beam.MapTuple(lambda _, values: ("sum", sum(values)))
        sizes = grouped | "size" >> beam.MapTuple(lambda _, values: ("count", len(list(values))))
        nothing = pipeline | "none" >> beam.Create([0]) | beam.FlatMap(lambda _: []).with_output_types(tuple[str, int])
        totals = (sums, sizes, nothing) | beam.Flatten() | beam.CombinePerKey(sum)
        return totals | beam.MapTuple(lambda name, total: (tmp_path / name).write_text(str(total)))

    assert choose_runner(flags).run(build) is True
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"sum": "499500", "count": "1000"}


def test_bundles_are_replayed_when_asked(tmp_path):
    run_on_each(["--direct_runner_bundle_repeat=2"], ["a", "b"], lambda x: (tmp_path / f"{x}{uuid.uuid4()}").touch())
    assert sorted(file.name[0] for file in tmp_path.iterdir()) == list("aaabbb")


@pytest.mark.slow
@either_mode
def test_a_slow_element_holds_up_one_worker_only(flags, tmp_path):
    def work(number):
        (tmp_path / str(number)).touch()
        deadline = time.monotonic() + 60
        while number == 0 and len(os.listdir(tmp_path)) < 20:  # every other element must go to the other worker
            assert time.monotonic() < deadline
            time.sleep(0.01)

    assert run_on_each(flags, range(20), work)


@either_mode
def test_our_errors_arrive_as_raised_and_quietly(flags, capfd, caplog):
    def work(_):
        raise BadRecord("inverted box", "a.tfrecord, record 3")

    with pytest.raises(BadRecord) as raised:
        run_on_each(flags, range(4), work)
    assert str(raised.value) == "inverted box: a.tfrecord, record 3"
    assert capfd.readouterr().err == "" and not caplog.records


def test_an_error_in_setup_arrives_too():
    class Broken(beam.DoFn):
        def setup(self):
            raise JobError("no such recipe")

        def process(self, element):
            yield element

    with pytest.raises(JobError, match=r"^no such recipe$"):
        choose_runner(THREADS).run(lambda pipeline: pipeline | beam.Create([1]) | beam.ParDo(Broken()))


def test_a_bug_in_a_worker_process_keeps_its_traceback():
    with pytest.raises(ZeroDivisionError) as raised:
        run_on_each(PROCESSES, [0], lambda number: 1 / number)
    assert "test_local_runner.py" in raised.value.__notes__[0]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@either_mode
def test_a_full_disk(flags):
    def work(_):
        with open("/dev/full", "wb", buffering=0) as file:
            file.write(b"x")

    with pytest.raises(AugbeamError, match="The disk is full"):
        run_on_each(flags, [1], work)


def test_no_thread_works_on_after_a_failure():
    before = set(threading.enumerate())

    def work(number):
        while number == 0:
            time.sleep(0.01)
        raise JobError("stop")

    with pytest.raises(JobError):
        run_on_each(THREADS, range(2), work)
    assert set(threading.enumerate()) <= before


def test_a_killed_worker_fails_the_run_and_the_other_is_ended():
    before = set(psutil.Process().children())
    with pytest.raises(AugbeamError, match="ended by SIGKILL"):
        run_on_each(PROCESSES, range(2), lambda n: os.kill(os.getpid(), signal.SIGKILL) if n else time.sleep(600))
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize("at_once", [False, True], ids=["soon", "before it is sent anything"])
def test_a_worker_that_dies_before_it_starts_fails_the_run(monkeypatch, at_once):
    def spawn(*arguments, real=os.posix_spawn, **more):
        pid = real(*arguments, **more)
        if at_once:
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        return pid

    monkeypatch.setattr(os, "posix_spawn", spawn)
    monkeypatch.setenv("PYTHONHASHSEED", "not a seed")
    with pytest.raises(AugbeamError, match="exited with status 1"):
        run_on_each(PROCESSES, range(2), str)


ENDLESS = """
from augbeam.runners.local.fast_import import trim_imports
trim_imports()
import pathlib, sys, time
import apache_beam as beam
from augbeam.runners import LocalRunner
from augbeam.runners.choose import choose_runner

def work(number):
    pathlib.Path(f"busy{number}").touch()
    while True:
        time.sleep(0.01)

try:
    choose_runner(sys.argv[1:]).run(lambda pipeline: pipeline | beam.Create(range(2)) | beam.Map(work))
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "ending", "status"),
    [(THREADS, signal.SIGINT, 130), (PROCESSES, signal.SIGINT, 130), (PROCESSES, signal.SIGKILL, -9)],
)
def test_nothing_listens_and_nothing_outlives_the_launcher(flags, ending, status, tmp_path):
    command = [sys.executable, "-c", ENDLESS, *flags]
    with psutil.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, process_group=0, preexec_fn=heed_ctrl_c
    ) as launcher:
        try:
            wait_for(lambda: len(list(tmp_path.glob("busy*"))) == 2)
            workers = launcher.children(recursive=True)
            assert len(workers) == (2 if flags is PROCESSES else 0)
            sockets = [found for process in (launcher, *workers) for found in process.net_connections("all")]
            assert [found for found in sockets if found.laddr] == []
        finally:
            os.killpg(launcher.pid, ending)  # as a terminal does
        assert launcher.communicate(timeout=30)[1] == b""
        assert launcher.returncode == status
    wait_for(lambda: all(map(has_ended, workers)))


@pytest.mark.slow
def test_what_a_trimmed_import_leaves_out_can_still_be_imported():
    script = """
from augbeam.runners.local.fast_import import trim_imports
trim_imports()
import sys, augbeam.runners.choose
assert not {"pandas", "pymongo", "boto3", "google.cloud.bigquery", "google.cloud.storage"} & set(sys.modules)
import pandas, augbeam.runners.dataflow.runner
from apache_beam.io.filesystems import FileSystems
from apache_beam.runners.dataflow.dataflow_runner import dataflow_api
assert FileSystems.get_filesystem("gs://a/b").scheme() == "gs" and dataflow_api.JobState
"""
    assert call(sys.executable, "-c", script).stderr == ""


def test_a_thread_that_is_stopped_as_it_reports_its_own_failure_prints_nothing(monkeypatch):
    class SlowQueue(queue.Queue):
        def put(self, event):
            super().put(event)
            while True:  # as on a busy machine, the thread is still here when it is told to stop
                time.sleep(0.001)

    def refuse(_):
        raise JobError("refused")

    printed = []
    monkeypatch.setattr(scheduler, "queue", types.SimpleNamespace(SimpleQueue=SlowQueue))
    monkeypatch.setattr(threading, "excepthook", lambda about: printed.append(about.exc_type))
    with pytest.raises(JobError, match="refused"):
        run_on_each(["--direct_num_workers=1"], [1], refuse)
    assert printed == [SystemExit]  # the one error that Python's own hook is silent about


SCRIPT = """
import dataclasses, threading
import apache_beam as beam
from apache_beam.testing.util import assert_that, equal_to
from augbeam.runners import LocalRunner

@dataclasses.dataclass
class Row:
    number: int

class Unrelated:
    handle = threading.local()

threading.Thread(target=threading.Event().wait, daemon=True).start()  # so that workers are not forked
with beam.Pipeline(LocalRunner(workers=2)) as pipeline:
    rows = pipeline | beam.Create([Row(1), Row(2)]) | beam.Map(lambda row: Row(-row.number)) | beam.Reshuffle()
    assert_that(rows, equal_to([Row(-1), Row(-2)]))
print("equal")
"""


@pytest.mark.slow
def test_elements_may_be_of_a_class_that_the_users_script_defines():
    assert call(sys.executable, "-c", SCRIPT).stdout == "equal\n"


@pytest.mark.slow
def test_a_shuffle_is_not_held_in_memory():
    def check(group):
        assert len(list(group[1])) == 4 and 0 < tracemalloc.get_traced_memory()[0] < 800 * 250_000 / 2

    tracemalloc.start()
    try:
        with beam.Pipeline(LocalRunner(2, processes=False)) as pipeline:
            pairs = pipeline | beam.Create(range(800)) | beam.Map(lambda n: (n % 200, bytes(250_000)))
            pairs | beam.GroupByKey() | beam.Map(check)
    finally:
        tracemalloc.stop()


def test_very_many_keys_each_keep_their_values_together():
    with beam.Pipeline(LocalRunner(2, processes=False)) as pipeline:
        pairs = pipeline | beam.Create(range(3)) | beam.FlatMap(lambda value: ((key, value) for key in range(12_000)))
        sizes = pairs | beam.GroupByKey() | beam.MapTuple(lambda _, values: len(list(values)))
        assert_that(sizes | beam.combiners.Count.PerElement(), equal_to([(3, 12_000)]))
