"""Fixtures for every test. Their imports are inside them, so that a test which needs no Beam starts quickly."""

import sys
import uuid

import pytest
from commands import augbeam, dataset

from augbeam.core.storage.local import LocalFile


@pytest.fixture(autouse=True)
def no_real_cloud(monkeypatch, tmp_path):
    """A developer's credentials stay out of the tests, and a client that loses its endpoint reaches nothing."""
    for name in ("AWS_PROFILE", "GOOGLE_APPLICATION_CREDENTIALS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path / "no-gcloud"))
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "no-aws"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:0")
    if filesystems := sys.modules.get("apache_beam.io.filesystems"):
        monkeypatch.setattr(filesystems.FileSystems, "_pipeline_options", None)


@pytest.fixture(scope="session")
def gcs_server():
    from stand_ins import gcs_emulator

    with gcs_emulator() as environment:
        yield environment


@pytest.fixture(scope="session")
def moto_server():
    from stand_ins import Moto

    with Moto().serving() as server:
        yield server


@pytest.fixture
def gcs(gcs_server, monkeypatch):
    """The URL of an empty folder."""
    from stand_ins import BUCKET

    from augbeam.runners.choose import choose_runner

    for name, value in gcs_server.items():
        monkeypatch.setenv(name, value)
    choose_runner([])
    return f"gs://{BUCKET}/{uuid.uuid4().hex}"


@pytest.fixture
def moto(moto_server, monkeypatch):
    from augbeam.runners.choose import choose_runner

    monkeypatch.setattr(moto_server, "before", moto_server.before)
    moto_server.downloads.clear()
    choose_runner(moto_server.flags)
    return moto_server


@pytest.fixture
def s3(moto):
    """The URL of an empty folder."""
    from stand_ins import BUCKET

    return f"s3://{BUCKET}/{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def sample_job(tmp_path_factory):
    from augbeam.demo import write_sample

    job = write_sample(tmp_path_factory.mktemp("sample"))
    job.write_text(job.read_text() + "  shards: 3\n")
    return job


@pytest.fixture(scope="session")
def expected(sample_job, tmp_path_factory):
    """What the sample job writes on this machine's disk."""
    output = tmp_path_factory.mktemp("expected") / "out"
    augbeam("run", sample_job, "--output", output)
    written = dataset(LocalFile(str(output)))
    assert len(written["shards"]) == 3 and written["ledger"]["frames"]["written"] == 96
    return written
