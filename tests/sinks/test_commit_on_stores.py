"""The commit in an object store, where each file costs a request and nothing locks a folder."""

import json

import apache_beam as beam
import kit
import pytest
from coco_sets import write_coco

import augbeam
from augbeam.core.storage.object_store import ObjectFile
from augbeam.pipeline.verify import differences
from augbeam.runners import LocalRunner
from augbeam.transforms import Augment, Decode, Read, Split, Write

pytestmark = pytest.mark.slow


def contents(folder):
    return {file.location.path[len(folder.path) + 1 :]: file.location.read() for file in folder.walk()}


def test_one_format_replaces_another_even_if_every_step_is_repeated(tmp_path, s3, moto):
    write_coco(tmp_path / "in", 3)
    expected = kit.files(kit.run(tmp_path, output={"format": "coco"}).folder)
    for format, flags in (("yolo", []), ("coco", ["--direct_runner_bundle_repeat=1"])):
        job = kit.job(tmp_path, output={"path": s3, "format": format})
        augbeam.run(job, [*moto.flags, *flags], overwrite=True, progress=False)
        assert not differences(ObjectFile(s3))
    written = contents(ObjectFile(s3))
    assert written.keys() == expected.keys()
    assert {name for name in written if written[name] != expected[name]} <= {"manifest.json", "report.html"}


def test_a_finished_job_leaves_the_work_of_one_that_is_overwriting_it(tmp_path, s3, moto):
    job = kit.job(tmp_path, kit.named(["a.jpg"]), output={"path": s3})
    fingerprint = augbeam.run(job, moto.flags, progress=False).manifest["fingerprint"]
    work = [ObjectFile(f"{s3}/.augbeam/{name}/staged/shard") for name in (fingerprint[:16], "another")]
    for file in work:
        file.write(b"in use")
    assert augbeam.run(job, moto.flags, progress=False).was_done and all(file.info() for file in work)
    augbeam.run(job, moto.flags, overwrite=True, progress=False)  # once it has committed, theirs can only give way
    assert not ObjectFile(f"{s3}/.augbeam").walk()


def test_a_split_does_not_cost_a_request_for_each_record(tmp_path, s3, moto, monkeypatch):
    monkeypatch.setattr("augbeam.transforms.lineage.part_bytes", lambda _: 200_000)
    kit.write(tmp_path / "in/a.tfrecord", kit.named(f"{n}.jpg" for n in range(600)))
    with beam.Pipeline(LocalRunner(1), beam.options.pipeline_options.PipelineOptions(moto.flags)) as pipeline:
        clips = pipeline | Read(tmp_path / "in", work=s3) | Decode()
        clips | Split({"train": 0.5, "val": 0.5}, by="image", copies="ignore") | Write(tmp_path / "out")
    assert len(kit.Output(tmp_path / "out").records()) == 600 and len(moto.downloads) < 600 / 4


def test_small_records_cost_few_requests_and_work_files_go_after_the_manifest(tmp_path, s3, moto, monkeypatch):
    def write(folder, work):
        options = beam.options.pipeline_options.PipelineOptions(moto.flags)
        with beam.Pipeline(LocalRunner(1), options) as pipeline:
            clips = pipeline | Read(tmp_path / "in", work=work) | Decode() | Augment(steps=kit.MOVES, copies=10)
            clips | Write(folder, shards=2)

    monkeypatch.setattr("augbeam.transforms.lineage.part_bytes", lambda _: 1 << 20)  # large, as in a large job
    monkeypatch.setattr("augbeam.transforms.augment._batch_bytes", lambda *_: 1 << 20)
    kit.write(tmp_path / "in/a.tfrecord", [kit.frame(f"{n}.jpg", shade=n) for n in range(150)])
    write(tmp_path / "out", tmp_path)
    requests = []
    moto.before = lambda request: requests.append((request["REQUEST_METHOD"], request["PATH_INFO"]))
    write(f"{s3}/out", f"{s3}/work")
    log, written = list(requests), contents(ObjectFile(s3))
    shards = json.loads(written["out/manifest.json"])["shards"]
    assert [written[f"out/{shard['file']}"] for shard in shards] == kit.Output(tmp_path / "out").shard_bytes()
    assert len(log) < 1500 / 10 and not [name for name in written if name.count("/") > 1]
    published = max(at for at, (method, path) in enumerate(log) if method == "PUT" and "/out/manifest" in path)
    uploads = [path for method, path in log if method == "PUT"]
    assert len(set(uploads)) == len(uploads) and any(method == "POST" for method, _ in log[published:])
