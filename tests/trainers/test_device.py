"""`augment.device`, on a GPU where there is one and otherwise on CPU tensors."""

import hashlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

import kit
import numpy as np
import pytest
import yaml
from commands import PROCESSES
from fidelity_cases import CLOSE, EXACT, stock
from painted_scenes import psnr, textured

from augbeam.core.images.picture import Picture
from augbeam.core.model import Clip, Frame, Objects, Origin

PYTHON = Path(__file__).parents[2] / ".venv-trainers/bin/python"
USUAL = "[Fliplr: 0.5, Crop: {percent: [0, 0.1]}, Affine: {rotate: [-15, 15], cval: 99}, Multiply: [0.8, 1.2]]"
BOX = (Objects(np.array([[0.3, 0.3, 0.6, 0.7]])),)
JPEG = Picture.from_pixels(textured(320, 240), lossy=True).encode(95)

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not PYTHON.exists(), reason="run `make test-trainers`")]


def clip(*images, record=0, objects=()):
    origin = Origin("input", record)
    return Clip([Frame(Picture.from_bytes(data), objects, origin=origin) for data in images], identity=str(record))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    png, damaged = Picture.from_pixels(textured(320, 240)).encode(95), JPEG[:900] + JPEG[-2:]
    usual = {"steps": yaml.safe_load(USUAL), "copies": 3}
    cases = {steps: ({"steps": yaml.safe_load(steps)}, [clip(JPEG)]) for steps in EXACT + CLOSE} | {
        "many": (usual, [clip(JPEG, png, JPEG, record=n, objects=BOX) for n in range(30)]),
        "damaged": (usual, [clip(JPEG), clip(damaged, record=1)]),
        "nothing": ({"steps": [{"Fliplr": 1}, {"Fliplr": 1}]}, [clip(JPEG)]),
    }
    (file := tmp_path_factory.mktemp("device") / "cases").write_bytes(pickle.dumps(cases))
    command = [PYTHON, Path(__file__).with_name("device_driver.py"), file]
    subprocess.run(command, check=True, timeout=300, env=os.environ | {"OMP_NUM_THREADS": "1"})
    return pickle.loads(file.read_bytes())


@pytest.mark.parametrize("steps", EXACT + CLOSE)
def test_pixels_are_as_close_to_imgaug_as_on_the_cpu(results, steps):
    ((on_cpu,),), ((on_device,),), _ = results[steps]
    theirs = stock(steps, Picture.from_bytes(JPEG).pixels)
    assert psnr(on_device.picture.pixels, theirs) > min(psnr(on_cpu.picture.pixels, theirs) - 0.5, 45)


def test_many_of_those_recipes_are_carried_out_by_pytorch(results):
    assert sum(results[steps][2] for steps in EXACT + CLOSE) >= 15


def test_batches_keep_each_frame_in_its_place_and_leave_other_formats_to_the_cpu(results):
    on_cpu, on_device, made_by_pytorch = results["many"]
    assert made_by_pytorch == 30 * 2 * 3
    for ours, theirs in zip(on_device, on_cpu, strict=True):
        assert np.array_equal(ours[0].objects[0].boxes, theirs[0].objects[0].boxes)
        assert ours[1].picture.data == theirs[1].picture.data
        assert all(psnr(ours[at].picture.pixels, theirs[at].picture.pixels) > 36 for at in (0, 2))


def test_a_damaged_image_is_set_aside(results):
    on_cpu, on_device, _ = results["damaged"]
    assert len(on_device) == len(on_cpu) == 3


def test_a_picture_that_no_step_changes_keeps_its_bytes(results):
    assert results["nothing"][1][0][0].picture.data == JPEG


# The command, with PyTorch's packages behind its own. Without a GPU, CPU tensors stand in for one.
WITH_PYTORCH = """
import site, sys
site.addsitedir(sys.argv.pop(1))
import torch
from augbeam.augment.pixels import device
from augbeam.cli import script
if not torch.cuda.device_count():
    device.cuda = lambda: device.Device("cpu")
script()
"""


def test_a_whole_job_gives_the_labels_that_it_gives_on_the_cpu(tmp_path):
    frames = [kit.frame(f"v{n // 6}_{n}.jpg", shade=60 + n) | {"image/key/sha256": "old"} for n in range(24)]
    augment, sections = {"steps": kit.MOVES, "copies": 2}, {"window": {"size": 3}}
    on_cpu = kit.run(tmp_path / "cpu", frames, augment=augment, **sections)
    job = kit.job(tmp_path, frames, augment=augment | {"device": "cuda"}, **sections)
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    (packages,) = PYTHON.parents[1].glob("lib/*/site-packages")
    command = [sys.executable, "-c", WITH_PYTORCH, packages, "run", tmp_path / "job.yaml", *PROCESSES]
    subprocess.run(command, check=True, timeout=300)
    on_device = kit.Output(tmp_path / "out")
    assert on_device.ledger == on_cpu.ledger and on_device.shard_bytes() != on_cpu.shard_bytes()
    for ours, theirs in zip(on_device.records(), on_cpu.records(), strict=True):
        for step, (data,) in enumerate(ours["image/encoded"]):
            assert np.array_equal(kit.boxes_of(ours, step), kit.boxes_of(theirs, step))
            kit.assert_boxes_cover_their_colours(data, kit.boxes_of(ours, step), [b"red"])
            assert ours["image/key/sha256"][step] == [hashlib.sha256(data).hexdigest().encode()]
