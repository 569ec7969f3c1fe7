"""Each guide and each answer works as written, and leaves labels that are on their objects."""

import csv
import os
import re
import sys
from pathlib import Path

import cv2
import guide_data
import kit
import numpy as np
import pytest
import yaml
from commands import call
from guide_pages import ROOT, blocks, follow

import augbeam

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_on_its_object(pixels, box, name):
    """The middle half of the box, whose corners are fractions, has the hue in which that class was painted."""
    left, top, right, bottom = np.multiply(box, pixels.shape[1::-1] * 2)
    across, down = (right - left) / 4, (bottom - top) / 4
    middle = pixels[int(top + down) : int(bottom - down) + 1, int(left + across) : int(right - across) + 1]
    assert np.abs(np.median(middle, axis=(0, 1)) - guide_data.COLOURS[name]).max() < 60


def assert_labels_are_right(folder, split):
    names, count = augbeam.class_names(folder), 0
    for element in augbeam.Dataset(folder, split=split):
        for index in map(tuple, np.argwhere(element["box_mask"])):
            assert_on_its_object(element["image"][index[:-1]], element["boxes"][index], names[element["labels"][index]])
            count += 1
    assert count == kit.Output(folder).ledger["splits"][split]["boxes"] > 0


def splits_in(folder):
    with Path(folder, "splits.csv").open() as file:
        return {row["group"]: row["split"] for row in csv.DictReader(file)}


def test_yolo(tmp_path):
    guide_data.roboflow_and_voc_sets(tmp_path)
    follow("guides/yolo.md")
    for folder in (Path("dataset"), Path("voc-dataset")):
        names = yaml.safe_load((folder / "data.yaml").read_text())["names"]
        images = list(folder.glob("images/*/*.jpg"))
        assert len(images) == 20
        for image in images:
            lines = np.loadtxt(folder / "labels" / image.parent.name / f"{image.stem}.txt")
            assert len(lines) == 3
            for number, x, y, width, height in lines:
                box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
                assert_on_its_object(cv2.imread(str(image))[..., ::-1], box, names[int(number)])


def test_video_clips(tmp_path):
    guide_data.videos_with_tracks(tmp_path)
    follow("guides/video-clips.md")
    assert_labels_are_right("clips", "train")


def test_aerial_tiles(tmp_path):
    guide_data.aerial_survey(tmp_path)
    found = follow("guides/aerial-tiles.md")["found"]
    assert_labels_are_right("tiles", "train")
    splits = splits_in("tiles")
    rows = list(csv.reader(Path("survey/trees.csv").read_text().splitlines()))[1:]
    held_out = {(name, *map(int, box)) for name, *box, _ in rows if splits[name] == "val"}
    assert held_out and held_out <= found


def test_tfrecords(tmp_path):
    guide_data.detection_records(tmp_path)
    follow("guides/tfrecords.md")
    assert_labels_are_right("out", "train")
    config = blocks("guides/tfrecords.md", "protobuf")[0]
    readers = re.findall(r'label_map_path: "(.*)"\n.*input_path: "(.*)"', config)
    for (label_map, shards), count in zip(readers, (64, 4), strict=True):
        assert re.findall(r"name: .(\w+)", Path(label_map).read_text()) == ["cat", "dog"]
        records = [kit.parsed(data) for shard in Path().glob(shards) for data in kit.stored_in(shard)]
        assert len({record["image/source_id"][0] for record in records}) == count


def patched(text, diff):
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        assert text.count(old) == 1
        text = text.replace(old, new)
    return text


def test_weekly_update(tmp_path):
    guide_data.weekly_deliveries(tmp_path)
    follow("guides/weekly-update.md")
    assert_labels_are_right("datasets/2026-03-09", "train")
    first = {f"2026-03-02/{name}": split for name, split in splits_in("datasets/2026-03-02").items()}
    assert first.items() < splits_in("datasets/2026-03-09").items()


@pytest.mark.skipif(not (ROOT / ".venv-airflow/.installed").exists(), reason="`make airflow` builds the environment")
def test_the_weekly_dag(tmp_path):
    page = "guides/weekly-update.md"
    guide_data.weekly_deliveries(tmp_path)
    follow(page)
    dag = patched((ROOT / "runners/dags/augbeam_local.py").read_text(), blocks(page, "diff")[0])
    guide_data.save(tmp_path / "dags/augbeam_local.py", dag)
    guide_data.save(tmp_path / "incoming/2026-03-23/0000.jpg", "still being delivered")
    script = blocks(page, "sh")[0].replace("$REPO/.venv/bin/python", sys.executable)
    settings = {"REPO": str(ROOT), "AUGBEAM_RETRIES": "0", "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}
    call("bash", "-ec", script, env=os.environ | settings | {"AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "200"})
    assert kit.Output("datasets/2026-03-16").ledger["frames"]["written"] == 30
    assert splits_in("datasets/2026-03-09").items() < splits_in("datasets/2026-03-16").items()
    assert augbeam.class_names("datasets/2026-03-16") == augbeam.class_names("datasets/2026-03-09")
    assert_labels_are_right("datasets/2026-03-16", "train")


def test_answers(tmp_path):
    guide_data.records_of_the_questions(tmp_path)
    variables = follow("answers.md")
    batch = {key: value.numpy() for key, value in variables["batch"].items()}
    for image, row in np.argwhere(batch["box_mask"]):
        assert_on_its_object(batch["image"][image], batch["boxes"][image, row], "cat")
