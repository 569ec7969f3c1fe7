"""`Dataset` in an environment that holds only what docs/training.md says to install."""

import importlib.metadata
import subprocess
import sysconfig
import venv
from pathlib import Path

import kit
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROGRAM = """
import importlib.util, sys
import augbeam

assert not any(map(importlib.util.find_spec, ["tensorflow", "apache_beam", "tfx_bsl", "pyarrow"]))
recipe = [{"Fliplr": 0.5}, {"ElasticTransformation": {"alpha": 5, "sigma": 2}}, {"Superpixels": {"p_replace": 0.1}}]
for path in sys.argv[1:]:
    dataset = augbeam.Dataset(path, recipe=recipe, size=(32, 32), fit="letterbox")
    print(len(dataset), dataset[0]["image"].shape, augbeam.class_names(path))
"""


def linked_environment(folder, needs, alone):
    """With links to these requirements and theirs, as installed here, and to `alone` without theirs."""
    venv.create(folder, symlinks=True)
    site, pending, names = Path(sysconfig.get_path("purelib", vars={"base": folder})), list(needs), set()
    while pending:
        need = Requirement(pending.pop())
        if (not need.marker or need.marker.evaluate({"extra": ""})) and canonicalize_name(need.name) not in names:
            names.add(canonicalize_name(need.name))
            assert need.specifier.contains(importlib.metadata.version(need.name), prereleases=True), need
            pending += importlib.metadata.requires(need.name) or ()
    for installed in map(importlib.metadata.distribution, (*names, *alone)):
        for top in {line.partition("/")[0].partition(",")[0] for line in installed.read_text("RECORD").splitlines()}:
            if not (site / top).exists():
                (site / top).symlink_to(installed.locate_file(top))
    return folder / "bin/python"


@pytest.mark.slow
def test_dataset_reads_and_augments_with_the_listed_packages_alone(clips, tmp_path):
    needs = [line for line in (ROOT / "requirements/reading.txt").read_text().splitlines() if line[0] != "#"]
    python = linked_environment(tmp_path / "env", needs, alone=["imgaug", "augbeam"])
    other = kit.write(tmp_path / "other.tfrecord", [kit.frame("a.jpg")], "GZIP")
    done = subprocess.run([python, "-c", PROGRAM, clips.folder, other], capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout.splitlines() == [
        "3 (3, 32, 32, 3) {1: 'red', 2: 'green', 3: 'blue'}",
        "1 (32, 32, 3) {1: 'red'}",
    ], done.stderr
