"""`augment.device`, on a GPU where there is one and otherwise on CPU tensors."""

import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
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
