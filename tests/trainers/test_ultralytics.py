"""Ultralytics checks a YOLO output and trains on it. It is AGPL, so it has an environment of its own."""

import json
import math
import os
from pathlib import Path

import kit
import pytest
from coco_sets import NAMES, write_coco
from commands import call

from augbeam.cli import main

HERE = Path(__file__).parent
PYTHON = HERE.parents[1] / ".venv-trainers/bin/python"


@pytest.mark.slow
@pytest.mark.skipif(not PYTHON.exists(), reason="`make test-trainers` builds the environment")
@pytest.mark.parametrize(
    ("kind", "model"), [("boxes", "yolo11n.yaml"), ("polygons", "yolo11n-seg.yaml"), ("poses", "yolo11n-pose.yaml")]
)
def test_it_finds_every_label_with_no_warning_and_trains(tmp_path, kind, model):
    write_coco(tmp_path / "in", 10, kind)
    augment = {"steps": kit.MOVES, "keep_original": True}
    output = kit.run(
        tmp_path,
        split={"shares": {"train": 0.6, "val": 0.4}, "copies": "ignore"},
        augment=augment,
        output={"format": "yolo"},
    )
    moved = output.folder.rename(tmp_path / "moved")
    (config := tmp_path / "config/Ultralytics").mkdir(parents=True)
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # it downloads those that it lacks, though nothing is drawn
        (config / font).touch()
    offline = {"YOLO_CONFIG_DIR": str(config.parent), "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
    command = PYTHON, HERE / "ultralytics_driver.py", moved / "data.yaml", model, tmp_path / "runs"
    found = json.loads(call(*command, env=os.environ | offline, cwd=tmp_path).stdout.splitlines()[-1])
    train = output.ledger["splits"]["train"]
    assert found["warnings"] == [] and 0 < found["loss"] < math.inf
    assert list(found["names"].values()) == list(NAMES.values())
    assert (found["images"], found["boxes"], found[kind]) == (train["records"], train["boxes"], train["boxes"])
    assert main(["verify", str(moved)]) == 0
