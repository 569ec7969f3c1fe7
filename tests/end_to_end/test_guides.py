"""Follows each guide and each answer on generated files, and compares what is printed with what the page shows.

A `yaml` block is saved under the name in its first line. A `console` block's commands are run, and a `python` block is run
and must print the `text` block after it. A line `...` stands for any lines. Python that imports torch is left to
tests/trainers, and `sh` blocks are run only where a test below says so.

After a change to what augbeam prints, `UPDATE_GUIDES=1 pytest tests/end_to_end/test_guides.py` writes the new output into
the pages, whole. Shorten it again with `...`.
"""

import contextlib
import csv
import io
import json
import os
import re
import shlex
import sys
from pathlib import Path

import cv2
import guide_data
import kit
import numpy as np
import pytest
import yaml
from commands import call

import augbeam
from augbeam.cli import main

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
PROGRESS = re.compile(r"^[A-Z][a-z ]+: \d+%.*\n", re.MULTILINE)
SIZE = re.compile(r"[\d.,]+ (?:bytes|[kMG]B)\b")

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def block(page, language):
    (found,) = (text for kind, text in BLOCK.findall((ROOT / "docs" / page).read_text()) if kind == language)
    return found


def output_of(command):
    program, *arguments = shlex.split(command.replace("\\\n", ""))
    if program != "augbeam":
        return call(program, *arguments, env=os.environ | {"LC_ALL": "C"}).stdout
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(printed):
        status = main(arguments + ["--direct_num_workers=1"] * (arguments[0] == "run"))
    assert status == 0, printed.getvalue()
    return PROGRESS.sub("", printed.getvalue()).replace(str(Path.cwd()), "/data")


def checked(shown, printed):
    """What the page should show."""
    lines = SIZE.sub("SIZE", shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*?" if line == "...\n" else re.escape(line) for line in lines)
    if re.fullmatch(pattern, SIZE.sub("SIZE", printed)):
        return shown
    if not os.environ.get("UPDATE_GUIDES"):
        assert shown == printed
    return printed


def follow(page):
    """Gives the variables that the page's Python leaves."""
    variables, printed = {}, []

    def run_block(match):
        kind, text = match.groups()
        if kind == "yaml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        elif kind == "console":
            text = COMMAND.sub(lambda one: f"$ {one[1]}\n{checked(one[2], output_of(one[1]))}", text)
        elif kind == "python" and "torch" not in text:
            with contextlib.redirect_stdout(io.StringIO()) as stream:
                exec(text, variables)
            printed.append(stream.getvalue())
        elif kind == "text":
            text = checked(text, printed.pop())
        return f"```{kind}\n{text}```"

    path = ROOT / "docs" / page
    before = path.read_text()
    if (after := BLOCK.sub(run_block, before)) != before:
        path.write_text(after)
    assert not any(printed)
    return variables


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
    config = block("guides/tfrecords.md", "protobuf")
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
    page = "guides/weekly-update.md"
    guide_data.weekly_deliveries(tmp_path)
    follow(page)
    assert_labels_are_right("datasets/2026-03-09", "train")
    first = {f"2026-03-02/{name}": split for name, split in splits_in("datasets/2026-03-02").items()}
    assert first.items() < splits_in("datasets/2026-03-09").items()

    dag = patched((ROOT / "runners/dags/augbeam_local.py").read_text(), block(page, "diff"))
    guide_data.save(tmp_path / "dags/augbeam_local.py", dag)
    if not (ROOT / ".venv-airflow/.installed").exists():
        pytest.skip("the rest needs `make airflow`")
    guide_data.save(tmp_path / "incoming/2026-03-23/0000.jpg", "still being delivered")
    script = block(page, "sh").replace("$REPO/.venv/bin/python", sys.executable)
    settings = {"REPO": str(ROOT), "AUGBEAM_RETRIES": "0", "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}
    call("bash", "-ec", script, env=os.environ | settings | {"AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "200"})
    manifest = json.loads(Path("datasets/2026-03-16/manifest.json").read_text())
    assert manifest["ledger"]["frames"]["written"] == 30
    assert splits_in("datasets/2026-03-09").items() < splits_in("datasets/2026-03-16").items()
    assert augbeam.class_names("datasets/2026-03-16") == augbeam.class_names("datasets/2026-03-09")
    assert_labels_are_right("datasets/2026-03-16", "train")


def test_answers(tmp_path):
    guide_data.records_of_the_questions(tmp_path)
    variables = follow("answers.md")
    batch = {key: value.numpy() for key, value in variables["batch"].items()}
    for image, row in np.argwhere(batch["box_mask"]):
        assert_on_its_object(batch["image"][image], batch["boxes"][image, row], "cat")
