"""Whole jobs on object stores give what they give on a disk."""

import json

import PIL.Image
import pytest
from commands import PROCESSES, augbeam, dataset, upload

from augbeam import run
from augbeam.core.errors import AugbeamError, JobError
from augbeam.core.storage.local import LocalFile
from augbeam.core.storage.object_store import ObjectFile
from augbeam.runners.choose import choose_runner

pytestmark = pytest.mark.slow


def test_on_gcs_in_worker_processes(sample_job, expected, gcs):
    job = upload(sample_job.parent, ObjectFile(gcs))
    augbeam("run", f"--job={job}", *PROCESSES)
    assert dataset(job.parent / "out") == expected
    assert "matches its manifest" in augbeam("verify", job.parent / "out").stderr
    assert run(job.path).was_done


def test_on_s3_in_worker_processes(sample_job, expected, s3, moto):
    job = upload(sample_job.parent, ObjectFile(s3))
    augbeam("run", job, *PROCESSES, *moto.flags)
    assert dataset(job.parent / "out") == expected
    assert "matches its manifest" in augbeam("verify", job.parent / "out", *moto.flags).stderr


def test_the_input_is_fetched_about_twice(sample_job, s3, moto, tmp_path):
    records = b"".join(file.read_bytes() for file in sample_job.parent.glob("frames-*")) * 10
    ObjectFile(f"{s3}/in.tfrecord").write(records)
    job = {"input": {"path": s3}, "augment": {"steps": [{"Fliplr": 1.0}], "copies": 2}, "output": {"path": tmp_path}}
    assert run(job, [*moto.flags, "--direct_num_workers=1"]).manifest["ledger"]["frames"]["read"] == 480
    assert len(records) < sum(size for _, size in moto.downloads) <= 2.5 * len(records)


def test_an_image_folder_and_its_annotations(gcs, tmp_path):
    for number in range(3):
        PIL.Image.new("RGB", (40, 30), (number, 0, 0)).save(tmp_path / f"{number}.png")
    labels = {
        "images": [{"id": n, "file_name": f"{n}.png", "width": 40, "height": 30} for n in range(3)],
        "annotations": [{"id": n, "image_id": n, "category_id": 1, "bbox": [n, 2, 10, 10]} for n in range(3)],
        "categories": [{"id": 1, "name": "kite"}],
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    upload(tmp_path, ObjectFile(gcs))
    written = []
    for folder in (ObjectFile(gcs), LocalFile(str(tmp_path))):
        run(
            {
                "input": {"path": f"{folder}/*.png", "annotations": f"{folder}/labels.json"},
                "output": {"path": f"{folder}/out"},
            }
        )
        written.append(dataset(folder / "out"))
    assert written[0] == written[1] and written[0]["ledger"]["boxes"]["written"] == 3


@pytest.mark.parametrize("refused", ["data-00001-of-00003.tfrecord", "manifest.json"])
def test_a_commit_that_stops_between_copies_has_no_manifest_and_a_rerun_ends_it(
    refused, sample_job, expected, s3, moto
):
    job = upload(sample_job.parent, ObjectFile(s3))

    def refuse_the_copy(request):
        return request["REQUEST_METHOD"] == "PUT" and request["PATH_INFO"].endswith(f"/out/{refused}") and "403 No"

    moto.before = refuse_the_copy
    choose_runner([])  # as in a new process, only the flags below say where S3 is
    with pytest.raises(AugbeamError, match="Access denied"):
        run(job.path, moto.flags)
    assert (job.parent / "out/data-00000-of-00003.tfrecord").info()
    assert (job.parent / "out/manifest.json").info() is None
    moto.before = lambda _: None
    run(job.path, moto.flags)
    assert dataset(job.parent / "out") == expected


def test_a_bucket_that_is_not_there(sample_job, gcs):
    with pytest.raises(JobError, match="gs://no-such-bucket"):
        run({"input": {"path": str(sample_job.with_name("frames-*"))}, "output": {"path": "gs://no-such-bucket/out"}})
