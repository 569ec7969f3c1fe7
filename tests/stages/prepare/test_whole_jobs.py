"""Job files that prepare public data sets, and the manual's examples."""

import re
from pathlib import Path
from xml.etree import ElementTree

import apache_beam as beam
import kit
import numpy as np
import pytest
from public_data import public
from stand_ins import dask_cluster

import augbeam
from augbeam import transforms
from augbeam.runners import LocalRunner

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[3] / "docs/preparing.md").read_text()
CHESS = """
input: {path: data, merge_splits: true}
classes:
  rename: {black-bishop: bishop, black-king: king, black-knight: knight, black-pawn: pawn, black-queen: queen,
           white-bishop: bishop, white-king: king, white-knight: knight, white-pawn: pawn, white-queen: queen,
           black-rook: rook, white-rook: rook}
  drop: [rook]
split: {train: 0.8, val: 0.2}
resize: {size: 640, fit: letterbox}
augment:
  steps: [Fliplr: 0.5]
  balance: {max_copies: 5}
output: out
"""


def run(folder, text, data):
    (folder / "job.yaml").write_text(text)
    job = augbeam.Job.from_file(folder / "job.yaml", {"input.path": data})
    return kit.Output(augbeam.run(job, progress=False).output)


def test_chess_pieces_merged_dropped_balanced_split_and_letterboxed(tmp_path):
    output = run(tmp_path, CHESS, public("roboflow-chess"))
    names = augbeam.class_names(output.folder)
    assert names == dict(enumerate(["bishop", "king", "knight", "pawn", "queen"], 1))
    for record in output.records():
        assert kit.pixels_of(record["image/encoded"][0]).shape == (640, 640, 3)
        texts = [text.decode() for text in record["image/object/class/text"]]
        assert [names[id] for id in record["image/object/class/label"]] == texts
    given = [kit.parsed(data) for file in public("roboflow-chess").rglob("*.tfrecord") for data in kit.stored_in(file)]
    rooks = sum(text.endswith(b"rook") for record in given for text in record["image/object/class/text"])
    assert output.ledger["boxes"]["dropped"] == {"class dropped": rooks}
    train, val = (output.manifest["by_split"][split] for split in ("train", "val"))
    assert train["records"] == train["records_before"] + output.ledger["frames"]["added"]["balance"]
    assert val["classes"] == val["classes_before"] and train["records_before"] + val["records"] == len(given)
    train_names, val_names = ({one["image/filename"][0] for one in output.records(s)} for s in ("train", "val"))
    assert train_names.isdisjoint(val_names)


def test_each_aerial_tree_is_whole_in_some_tile(tmp_path):
    output = run(tmp_path, "input: data\ntile: {size: 640}\noutput: out", public("aerial-trees"))
    stated = ElementTree.parse(next(public("aerial-trees").glob("*.xml"))).iter("bndbox")
    trees = np.array([[float(box.find(corner).text) for corner in kit.CORNERS] for box in stated])
    found = np.vstack([kit.boxes_of(one) * 640 + one["augbeam/tile_offset"] * 2 for one in output.records()])
    assert (len(trees), len(output.records())) == (279, 6)
    assert abs(trees[:, None] - found).max(axis=2).min(axis=1).max() < 0.01


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    classes = {"image/object/class/text": ["car", "van", "ignore"]}
    objects = [
        {colour: (n * 8, 9 * at, n * 8 + 20, 9 * at + 8) for at, colour in enumerate(kit.COLOURS)} for n in range(6)
    ]
    kit.write(tmp_path / "data/a.tfrecord", [kit.frame(f"{n}x.jpg", one) | classes for n, one in enumerate(objects)])
    (job,) = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    assert augbeam.class_names(run(tmp_path, job, "data").folder) == {1: "vehicle"}
    with beam.Pipeline(LocalRunner(workers=1)) as pipeline:
        code = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[-1].replace("prepared", "own")
        exec(code, vars(transforms) | {"pipeline": pipeline})
    assert augbeam.class_names(tmp_path / "own") == {1: "car", 2: "van"}


def test_a_cluster_writes_the_same(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (8, 100, 150, 3), np.uint8)  # large enough to go by reference
    objects = [{"red": (5, 5, 30, 30)} | ({} if n % 4 else {"blue": (90, 60, 140, 90)}) for n in range(8)]
    records = [
        kit.frame(f"v{n // 4}_{n}.png", objects[n], 150, 100, ".png")
        | {"image/encoded": kit.encoded(pixels), "image/additional_channels/encoded": kit.encoded(255 - pixels)}
        for n, pixels in enumerate(noise)
    ]
    sections = {
        "input": {"max_rejects": 1},
        "classes": {"rename": {"red": "rose"}},
        "window": {"size": 2, "stride": 1},
        "tile": 80,
        "resize": 40,
        "augment": {"steps": kit.MOVES, "balance": True},
        "filter": {"min_box": 3, "max_empty": 0.2},
    }
    expected = kit.run(tmp_path, records, **sections)
    assert {"tiles", "balance"} <= expected.ledger["frames"]["added"].keys() and expected.ledger["frames"]["lost"]
    with dask_cluster() as cluster:
        flags = [*cluster.flags, "--dask_npartitions=2"]
        output = kit.run(tmp_path, flags=flags, output={"path": str(tmp_path / "dask")}, **sections)
    assert (output.shard_bytes(), output.ledger) == (expected.shard_bytes(), expected.ledger)
