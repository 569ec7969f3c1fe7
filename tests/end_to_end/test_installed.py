"""augbeam outside the checkout: from a wheel, from a git URL, and as it is staged for Dataflow's workers."""

import importlib.metadata
import json
import shutil
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from commands import PROCESSES, call, dataset, upload
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from stand_ins import FakeDataflow

from augbeam.core.storage.local import LocalFile
from augbeam.core.storage.object_store import ObjectFile

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
SOURCES = ["api", "runners", "pipeline", "transforms", "stages", "sinks", "sources", "augment", "records", "core"]
PIP_INSTALL = ["-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]


def needs_of(wheel):
    [about] = [name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".dist-info/METADATA")]
    return importlib.metadata.PathDistribution(zipfile.Path(wheel, about).parent).requires


def environment(folder, needs, without=()):
    """A new virtual environment that holds links to these requirements and theirs, as installed here, and no more."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    pending, seen = [(need, "") for need in (*needs, "pip", "setuptools")], set()
    while pending:
        text, extra = pending.pop()
        need = Requirement(text)
        name = canonicalize_name(need.name)
        if name in ("opencv-python", *without) or (need.marker and not need.marker.evaluate({"extra": extra})):
            continue
        installed = importlib.metadata.distribution(name)
        assert need.specifier.contains(installed.version, prereleases=True), need
        for extra in {"", *need.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                pending += [(further, extra) for further in installed.requires or ()]
    for name in {name for name, _ in seen}:
        installed = importlib.metadata.distribution(name)
        for top in {line.partition("/")[0].partition(",")[0] for line in installed.read_text("RECORD").splitlines()}:
            if not (site / top).exists():
                (site / top).symlink_to(installed.locate_file(top))
    return folder / "bin/python"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in SOURCES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "MANIFEST.in", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    call("git", "init", folder)
    call("git", "add", ".", cwd=folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    call("git", *author, "commit", "-m", "Copy the sources", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(checkout):
    call(sys.executable, "-m", "build", "--no-isolation", checkout)  # by way of the sdist
    [built] = checkout.glob("dist/*.whl")
    return built


def test_the_wheel_holds_every_file_of_the_package(wheel, checkout):
    files = {
        f"augbeam/{file.relative_to(checkout).as_posix().removeprefix('api/')}"
        for folder in SOURCES
        for file in (checkout / folder).rglob("*")
        if file.is_file() and file.parent.name not in ("dags", "flex")
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == files


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_it_runs_the_main_job_beside_a_users_modules(source, wheel, checkout, sample_job, expected, tmp_path):
    python = environment(tmp_path / "my env", needs_of(wheel))
    call(python, *PIP_INSTALL, wheel if source == "wheel" else f"git+{checkout.as_uri()}")
    project = shutil.copytree(sample_job.parent, tmp_path / "my project")
    for name in ("pipeline", "transforms", "runners", "records"):
        (project / f"{name}.py").write_text("raise SystemExit('the user has a module of this name')")
    command = [python, "-m", "augbeam"] if source == "wheel" else [python.with_name("augbeam")]
    call(*command, "run", "job.yaml", *PROCESSES, cwd=project)
    assert dataset(LocalFile(str(project / "out"))) == expected


RECIPE = """
import imgaug.augmenters as iaa

recipe = iaa.Sequential([iaa.Fliplr(0.5), iaa.Affine(rotate=(-10, 10)), iaa.imgcorruptlike.Contrast(1)])
"""

WORKER = f"""
import json, sys
sys.path.append({str(ROOT / "tests/support")!r})
from stand_ins import run_staged_graph

counters = run_staged_graph("pipeline.pb").metrics().query()["counters"]
assert "tensorflow" not in sys.modules
print(json.dumps([(counter.key.metric.namespace, counter.committed) for counter in counters]))
"""


def test_what_an_installed_wheel_stages_is_all_that_a_dataflow_worker_needs(wheel, sample_job, gcs, tmp_path):
    launcher = environment(tmp_path / "launcher", [*needs_of(wheel), "imagecorruptions-imaug"])
    call(launcher, *PIP_INSTALL, wheel)
    project = shutil.copytree(sample_job.parent, tmp_path / "project")
    upload(project, ObjectFile(gcs))
    (project / "mine.py").write_text(RECIPE)
    (project / "job.yaml").write_text(
        f"input: {{path: '{gcs}/frames-*'}}\nwindow: {{size: 3}}\naugment: {{recipe: 'mine.py:recipe'}}\n"
        f"output: {{path: '{gcs}/out'}}"
    )
    run = [launcher, "-m", "augbeam", "run", "job.yaml"]
    call(*run, "--output", f"{gcs}/local", cwd=project)
    with FakeDataflow.serving() as service:
        cloud = ["--runner=DataflowRunner", "--project=my-project", "--region=us-east1", f"--temp_location={gcs}/temp"]
        call(*run, *cloud, *service.flags, "--no_wait_until_finish", cwd=project)
    assert len(service.jobs) == 1 and ObjectFile(f"{gcs}/out/manifest.json").info() is None
    shutil.rmtree(project)
    shutil.rmtree(tmp_path / "launcher")

    (staged := tmp_path / "staged").mkdir()
    for file in ObjectFile(f"{gcs}/temp").walk():
        (staged / file.location.name).write_bytes(file.location.read())
    wheels = [staged / name for name in (staged / "extra_packages.txt").read_text().split()]
    worker = environment(tmp_path / "worker", [need for one in wheels for need in needs_of(one)], without=["imgaug"])
    call(worker, *PIP_INSTALL, *wheels)
    call(worker, "-m", "pip", "check")
    counters = json.loads(call(worker, "-c", WORKER, cwd=staged).stdout)
    assert dataset(ObjectFile(f"{gcs}/out")) == dataset(ObjectFile(f"{gcs}/local"))
    assert ["augbeam", 48] in counters
