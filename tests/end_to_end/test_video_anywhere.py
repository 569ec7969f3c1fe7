"""A job on videos writes the same bytes wherever they lie and whatever runs it."""

import pytest
from commands import augbeam, dataset, upload
from stand_ins import dask_cluster
from video_fixtures import write_mot, write_video

from augbeam.core.storage.local import LocalFile
from augbeam.core.storage.object_store import ObjectFile

pytestmark = pytest.mark.slow

JOB = """
input: {path: videos, every: 3}
window: {size: 4}
augment: {steps: [Fliplr: 0.5, Affine: {rotate: [-10, 10]}]}
output: {path: out, shards: 2}
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for name, count in (("long.mp4", 540), ("short.mkv", 36)):
        write_video(folder / "videos" / name, count)
        write_mot(folder / "videos" / f"{name[:-4]}.txt", range(count))
    (folder / "job.yaml").write_text(JOB)
    return folder / "job.yaml"


@pytest.fixture(scope="module")
def local(job, tmp_path_factory):
    augbeam("run", job, "--output", output := tmp_path_factory.mktemp("local") / "out")
    written = dataset(LocalFile(str(output)))
    assert written["ledger"]["boxes"]["written"] == written["ledger"]["frames"]["written"] == 192
    return written


def test_in_an_object_store(job, local, s3, moto):
    uploaded = upload(job.parent, ObjectFile(s3))
    augbeam("run", uploaded, *moto.flags)
    assert dataset(uploaded.parent / "out") == local


def test_on_dask(job, local, tmp_path):
    with dask_cluster() as cluster:
        augbeam("run", job, "--output", tmp_path / "out", *cluster.flags)
    assert dataset(LocalFile(str(tmp_path / "out"))) == local
