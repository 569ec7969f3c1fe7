"""Datasets that earlier releases wrote, from painted frames, still open whole. They are never made again."""

from pathlib import Path

import kit
import numpy as np
import pytest

import augbeam
from augbeam.cli import main

FOLDER = Path(__file__).parents[1] / "data"
DATASETS = {  # the records of each split
    "format-1/stills": {None: 8},
    "format-1/windows": {"train": 4, "val": 4},
    "format-1/with-rejects": {None: 3},
    "format-2/stills": {None: 8},
    "format-2/windows": {"train": 2, "val": 2},
}


def test_every_dataset_is_listed():
    assert {str(file.parent.relative_to(FOLDER)) for file in FOLDER.rglob("manifest.json")} == set(DATASETS)


@pytest.mark.parametrize("name", DATASETS)
def test_it_verifies(name):
    assert main(["verify", str(FOLDER / name)]) == 0


@pytest.mark.parametrize("name", DATASETS)
def test_it_loads_with_its_boxes_on_their_objects(name):
    names = augbeam.class_names(FOLDER / name)
    for split, count in DATASETS[name].items():
        elements = list(augbeam.load(FOLDER / name, split, units="pixels").as_numpy_iterator())
        assert len(elements) == count
        for element in elements:
            images = element["image"].reshape(-1, kit.HEIGHT, kit.WIDTH, 3)
            for image, boxes, labels in zip(
                images, element["boxes"].reshape(-1, 2, 4), element["labels"].reshape(-1, 2), strict=True
            ):
                np.testing.assert_allclose(boxes, [kit.extent_of(image, names[label]) for label in labels], atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("name", DATASETS)
def test_it_is_input_for_another_job(name, tmp_path):
    manifest = augbeam.run({"input": FOLDER / name, "output": tmp_path}, progress=False).manifest
    assert manifest["ledger"]["records"]["written"] == sum(DATASETS[name].values())
