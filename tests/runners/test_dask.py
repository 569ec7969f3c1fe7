"""A real Dask scheduler with two worker processes, on loopback."""

import contextlib
import os
import random
import signal
import socket
import time

import apache_beam as beam
import distributed
import PIL.Image
import pytest
from commands import augbeam, dataset, upload
from stand_ins import dask_cluster

from augbeam import run
from augbeam.core.errors import AugbeamError, BadRecord, JobError
from augbeam.core.storage.local import LocalFile
from augbeam.core.storage.object_store import ObjectFile
from augbeam.runners.choose import choose_runner

pytestmark = pytest.mark.slow
FEW_TASKS = "--dask_npartitions=4"


@pytest.fixture(scope="module")
def cluster():
    with dask_cluster() as running:
        yield running


def test_the_work_of_one_input_element_reaches_both_workers(cluster, tmp_path):
    def meet(key, values):
        (tmp_path / f"{key}-{sum(values)}-{os.getpid()}").touch()
        time.sleep(0.05)

    def build(pipeline):
        pairs = pipeline | beam.Create([80]) | beam.FlatMap(lambda count: [(n % 40, 1) for n in range(count)])
        return pairs | beam.GroupByKey() | beam.MapTuple(meet)

    assert choose_runner(cluster.flags).run(build) is True
    keys, sums, workers = zip(*(file.name.split("-") for file in tmp_path.iterdir()), strict=True)
    assert sorted(map(int, keys)) == list(range(40)) and set(sums) == {"2"} and len(set(workers)) == 2


@pytest.mark.parametrize(
    ("error", "kind", "message"),
    [
        (BadRecord("inverted box", "record 3"), BadRecord, "inverted box: record 3"),
        (OSError(28, "No space left on device"), AugbeamError, "The disk is full"),
    ],
)
def test_a_workers_error_arrives(cluster, error, kind, message):
    def fail(_):
        raise error

    with pytest.raises(kind) as raised:
        choose_runner(cluster.flags).run(lambda pipeline: pipeline | beam.Create([1]) | beam.Map(fail))
    assert str(raised.value).startswith(message)


def test_a_path_that_workers_cannot_see_is_refused(cluster, tmp_path):
    runner = choose_runner(cluster.flags)
    (tmp_path / "input").mkdir()
    runner.check([str(tmp_path / "input/*.tfrecord")])
    (tmp_path / "input").rmdir()
    with pytest.raises(JobError, match=r"does not have .*input"):
        runner.run(lambda pipeline: pipeline | beam.Create([1]))


def test_a_cluster_must_be_named():
    with pytest.raises(JobError, match="--dask_client_address"):
        choose_runner(["--runner", "DaskRunner"]).check([])


def test_a_scheduler_that_is_not_there():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"--dask_client_address=tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(AugbeamError, match="cannot be reached"):
            choose_runner(["--runner=dask", address, "--dask_connection_timeout=1"]).run(lambda p: p | beam.Create([1]))


def test_the_job_gives_the_same_bytes_on_s3(cluster, sample_job, expected, s3, moto):
    job = upload(sample_job.parent, ObjectFile(s3))
    run(job.path, [*cluster.flags, FEW_TASKS, *moto.flags])
    assert dataset(job.parent / "out") == expected


@pytest.mark.parametrize("once_there_is", ["**/augmented/*/*.done", "**/staged/data-*", "data-*"])
def test_and_the_same_with_a_worker_killed(once_there_is, cluster, sample_job, expected, tmp_path):
    (life := tmp_path / "life").touch()

    class Killer(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing" and list(tmp_path.glob(f"out/{once_there_is}")):
                with contextlib.suppress(FileNotFoundError):
                    life.unlink()
                    os.kill(os.getpid(), signal.SIGKILL)

    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        client.register_plugin(Killer(), name="killer")
        try:
            augbeam("run", sample_job, "--output", tmp_path / "out", *cluster.flags, FEW_TASKS)
        finally:
            client.unregister_worker_plugin("killer")
    assert not life.exists()
    assert dataset(LocalFile(str(tmp_path / "out"))) == expected


def test_bad_data_is_told_as_it_is_locally(cluster, sample_job, tmp_path):
    (cut := tmp_path / "cut.tfrecord").write_bytes(min(sample_job.parent.glob("frames-*")).read_bytes()[:-100])
    command = ["run", sample_job, "--input", cut, "--output", tmp_path / "out"]
    told = augbeam(*command, *cluster.flags, FEW_TASKS, status=1).stderr
    assert "cut-off record" in told and augbeam(*command, status=1).stderr.endswith(told[told.index("augbeam: ") :])


def test_a_task_that_is_run_again_is_given_the_same_elements(cluster, tmp_path):
    """After a worker is lost, new results are mixed with old ones. Create deals its elements by random keys."""

    class Note(beam.DoFn):
        def start_bundle(self):
            self.seen = []

        def process(self, number, folder):
            self.seen.append(number)
            (folder / str(number)).write_text(str(self.seen))

    for folder in (tmp_path / "first", tmp_path / "again"):
        folder.mkdir()
        choose_runner(cluster.flags).run(lambda p, to=folder: p | beam.Create(range(60)) | beam.ParDo(Note(), to))
    first, again = ({file.name: file.read_text() for file in (tmp_path / run).iterdir()} for run in ("first", "again"))
    assert first == again and len(first) == 60
    assert sum("," not in seen for seen in first.values()) > 8  # the number of tasks that had any


def test_the_input_is_fetched_twice_and_the_output_once(cluster, s3, moto, tmp_path):
    noise = random.Random(0)
    for number in range(64):
        PIL.Image.frombytes("RGB", (200, 200), noise.randbytes(120_000)).save(tmp_path / f"{number}.png")
    run({"input": {"path": tmp_path}, "output": f"{s3}/in"}, moto.flags)
    moto.downloads.clear()
    job = {"input": {"path": f"{s3}/in/*.tfrecord"}, "augment": {"steps": [{"Fliplr": 1.0}]}, "output": f"{s3}/out"}
    manifest = run(job, [*cluster.flags, FEW_TASKS, *moto.flags]).manifest
    of_input, of_work = (sum(size for path, size in moto.downloads if part in path) for part in ("/in/", "/out/"))
    assert 1 < of_input / manifest["inputs"]["bytes"] <= 2.5
    assert 1 <= of_work / sum(shard["bytes"] for shard in manifest["shards"]) <= 1.5
