"""What YOLO and COCO outputs hold."""

import json

import kit
import numpy as np
import pytest
import yaml
from coco_sets import HEIGHT, NAMES, POINTS, WIDTH, objects_by_image, write_coco
from folder_fixtures import picture, voc, write
from public_data import public
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from augbeam import JobError
from augbeam.cli import main

pytestmark = pytest.mark.slow
CROWD = {"bbox": [0, 0, 2, HEIGHT], "area": 240, "iscrowd": 1}
CROWD["segmentation"] = {"size": [HEIGHT, WIDTH], "counts": [0, 2 * HEIGHT, (WIDTH - 2) * HEIGHT]}


def convert(source, target, format, output=(), **sections):
    output = {"path": target, "format": format, **dict(output)}
    written = kit.run(target, input={"path": source, **sections.pop("input", {})}, output=output, **sections)
    assert main(["verify", str(target)]) == 0
    return written


def instances(folder, split="data"):
    return json.loads((folder / f"annotations/instances_{split}.json").read_text())


def lines(file):
    return [list(map(float, line.split())) for line in file.read_text().splitlines()]


def score(truth, results, kind, **settings):
    """pycocotools' mean average precision."""
    truth = COCO(str(truth))
    found = [{key: one[key] for key in ("image_id", "category_id", kind)} | {"score": 1} for one in results]
    for own, one in zip(found, results, strict=True) if kind == "segmentation" else ():
        own[kind] = truth.annToRLE(one)  # results cannot be polygons
    scoring = COCOeval(truth, truth.loadRes(found), kind.replace("segmentation", "segm"))
    vars(scoring.params).update(settings)
    for step in (scoring.evaluate, scoring.accumulate, scoring.summarize):
        step()
    return scoring.stats[0]


@pytest.mark.parametrize("kind", ["boxes", "polygons", "poses"])
def test_coco_comes_back_as_it_went_in(tmp_path, kind):
    ids = {3: 0, 7: 1, 90: 5} if kind == "boxes" else None
    given = write_coco(tmp_path / "in", kind=kind, ids=ids, extra=[CROWD] * (kind == "polygons"))
    folder = convert(tmp_path / "in", tmp_path / "out", "coco").folder
    written = instances(folder)
    assert sorted(written["images"], key=lambda image: image["id"]) == given["images"]
    assert all(one.items() <= own.items() for one, own in zip(given["categories"], written["categories"], strict=True))
    for name, expected in objects_by_image(given).items():
        for one, own in zip(expected, objects_by_image(written)[name], strict=True):
            assert {key: own[key] for key in one} == one | {"id": own["id"]}
    assert kit.files(folder / "images/data") == kit.files(tmp_path / "in/images")


def test_pycocotools_scores_an_augmented_output_as_perfect(tmp_path):
    write_coco(tmp_path / "in", kind="polygons")
    folder = convert(tmp_path / "in", tmp_path / "out", "coco", augment={"steps": kit.MOVES, "copies": 2}).folder
    written, file = instances(folder), folder / "annotations/instances_data.json"
    truth = COCO(str(file))
    assert sorted(image["id"] for image in written["images"]) == list(range(1, 13))
    assert score(file, written["annotations"], "bbox") == score(file, written["annotations"], "segmentation") == 1
    for name, objects in objects_by_image(written).items():
        pixels = kit.pixels_of((folder / "images/data" / name).read_bytes())
        for one in objects:
            painted = pixels[..., list(NAMES.values()).index(one["name"])] > 170
            mask = truth.annToMask(one) > 0
            assert (painted & mask).sum() / (painted | mask).sum() > 0.75


def test_pycocotools_scores_keypoints_as_perfect(tmp_path):
    given = write_coco(tmp_path / "in", kind="poses")
    file = convert(tmp_path / "in", tmp_path / "out", "coco").folder / "annotations/instances_data.json"
    assert score(file, given["annotations"], "keypoints", kpt_oks_sigmas=np.full(3, 0.025)) == 1


@pytest.mark.parametrize("kind", ["boxes", "polygons", "poses", "public"])
def test_coco_survives_yolo_and_tfrecords(tmp_path, kind):
    if kind == "public":
        file = public("coco-json/annotations/instances_val2017.json")
        source, given, more = public("coco-json/val2017"), json.loads(file.read_text()), {"annotations": file}
    else:
        source, given, more = tmp_path / "in", write_coco(tmp_path / "in", kind=kind), {}
    yolo = convert(source, tmp_path / "yolo", "yolo", input=more).folder
    records = convert(yolo, tmp_path / "records", "tfrecord").folder
    (file,) = (convert(records, tmp_path / "coco", "coco").folder / "annotations").iterdir()
    written = objects_by_image(json.loads(file.read_text()))
    assert written.keys() == objects_by_image(given).keys()
    for name, expected in objects_by_image(given).items():
        expected = [one for one in expected if not one["iscrowd"]]
        assert len(written[name]) == len(expected)
        for one in expected:
            own = min(written[name], key=lambda own: abs(np.subtract(own["bbox"], one["bbox"])).max())
            assert own["name"] == one["name"]
            np.testing.assert_allclose(own["bbox"], one["bbox"], atol=0.5)
            np.testing.assert_allclose(own.get("keypoints", []), one.get("keypoints", []), atol=0.5)
            if one.get("segmentation") and one["area"] > 400:
                mask = rle.merge(rle.frPyObjects(one["segmentation"], *own["segmentation"]["size"]))
                assert rle.iou([mask], [own["segmentation"]], [0]) > 0.9


@pytest.mark.parametrize(
    ("about", "text"),
    [
        ("", "2 0.123456 0.500000 0.200001 0.333333\n0 0.700000 0.500000 0.100000 0.200000\n"),
        ("", "1 0.100000 0.100000 0.654321 0.200000 0.300000 0.900000\n"),
        (
            "kpt_shape: [2, 3]\nflip_idx: [1, 0]\n",
            "2 0.500000 0.500000 0.400000 0.400000 0.412345 0.450000 1 0.000000 0.000000 0\n",
        ),
    ],
    ids=["boxes", "polygon", "pose"],
)
def test_yolo_comes_back_as_it_went_in(tmp_path, about, text):
    data = f"train: images/train\nval: images/val\nnames: [zebra, '007', unused or not]\n{about}"
    files = {"images/train/a.JPG": None, "labels/train/a.txt": text, "labels/val/b.txt": ""}
    write(tmp_path / "in", files | {"images/val/b.png": picture(format="PNG"), "data.yaml": data})
    folder = convert(tmp_path / "in", tmp_path / "out", "yolo").folder
    for part in ("images", "labels"):
        assert kit.files(folder / part) == kit.files(tmp_path / "in" / part)
    expected = yaml.safe_load(data) | {"names": {0: "zebra", 1: "007", 2: "unused or not"}}
    assert expected.items() <= (written := yaml.safe_load((folder / "data.yaml").read_text())).items()
    assert "path" not in written


def test_yolo_boxes_cover_their_objects_in_every_copy(tmp_path):
    frames = [kit.frame(f"{name}.jpg", {"red": (20, 15, 40, 45), "blue": (55, 20, 75, 40)}) for name in "abc"]
    augment = {"steps": [{"Fliplr": 0.5}, {"Affine": {"scale": [0.7, 1.1]}}], "copies": 2, "keep_original": True}
    folder = kit.run(tmp_path, frames, augment=augment, output={"format": "yolo"}).folder
    names, images = yaml.safe_load((folder / "data.yaml").read_text())["names"], kit.files(folder / "images/data")
    assert list(images) == [f"{name}{copy}.jpg" for name in "abc" for copy in ("", "_copy1", "_copy2")]
    for name, data in images.items():
        rows = np.array(lines(folder / f"labels/data/{name[:-4]}.txt"))
        boxes = np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2])
        kit.assert_boxes_cover_their_colours(data, boxes, [names[row[0]].encode() for row in rows])


def test_splits_and_tiles_keep_their_labels_and_come_back_divided(tmp_path):
    write_coco(tmp_path / "in")
    sections = {"split": {"shares": {"train": 0.7, "valid": 0.3}, "copies": "ignore"}, "tile": {"size": 120}}
    coco = convert(tmp_path / "in", tmp_path / "coco", "coco", **sections)
    tiles = [image for split in ("train", "valid") for image in instances(coco.folder, split)["images"]]
    assert len(tiles) == 12 and all(f"_x{tile['tile_offset'][0]}_y0.jpg" in tile["file_name"] for tile in tiles)
    assert {(tile["to_source"][2], *tile["source_size"]) for tile in tiles} == {(0, HEIGHT, WIDTH), (40, HEIGHT, WIDTH)}
    yolo = convert(coco.folder, tmp_path / "yolo", "yolo")
    data = yaml.safe_load((yolo.folder / "data.yaml").read_text())
    assert kit.files(yolo.folder / data["train"]) == kit.files(coco.folder / "images/train")
    assert kit.files(yolo.folder / data["val"]) == kit.files(coco.folder / "images/valid")
    assert yolo.ledger["boxes"]["written"] == coco.ledger["boxes"]["written"]


def test_keypoints_that_trade_places_are_found_from_their_names(tmp_path):
    write_coco(tmp_path / "in", kind="poses")
    data = yaml.safe_load((convert(tmp_path / "in", tmp_path / "out", "yolo").folder / "data.yaml").read_text())
    assert (data["kpt_shape"], data["flip_idx"], data["kpt_names"][2]) == ([3, 3], [0, 2, 1], POINTS)


def test_what_yolo_cannot_hold_is_counted(tmp_path):
    two_parts = {"bbox": [1, 1, 29, 9], "segmentation": [[1, 1, 9, 1, 9, 10], [20, 1, 30, 1, 30, 10]]}
    write_coco(tmp_path / "in", kind="polygons", extra=[CROWD, two_parts])
    output = convert(tmp_path / "in", tmp_path / "out", "yolo")
    assert output.ledger["boxes"]["lost"] == {"crowd": 1} and output.ledger["boxes"]["written"] == 19
    notes = {phrase[:15]: count for phrase, count in output.manifest["notes"].items()}
    assert notes == {"masks with hole": 1, "training images": 6}


@pytest.mark.parametrize(("task", "lengths", "lost"), [("auto", {5}, {}), ("segment", {7}, {"no mask": 1})])
def test_boxes_and_polygons_are_never_mixed_in_yolo(tmp_path, task, lengths, lost):
    write_coco(tmp_path / "in", kind="polygons", extra=[{"bbox": [1, 1, 9, 9]}])
    output = convert(tmp_path / "in", tmp_path / "out", "yolo", {"task": task})
    assert {len(row) for file in (output.folder / "labels/data").iterdir() for row in lines(file)} == lengths
    assert output.ledger["boxes"]["lost"] == lost
    assert output.manifest["notes"].get("masks left out (see output.task)") == (None if lost else 18)


def test_names_are_distinct_and_safe(tmp_path):
    names = [
        "a.jpg",
        "a.png",
        "A.jpg",
        "../../up.jpg",
        "cam 1/$(x).jpg",
        "-rf.jpg",
        "é" * 300,
        "nul.jpg",
        "a~2.jpg",
        "",
    ]
    frames = [kit.frame(name, shade=shade) for shade, name in enumerate(names)]
    folder = kit.run(tmp_path, frames, output={"format": "yolo", "shard_size": 1000}).folder
    stems = ["a", "a~2", "A~3", "up", "cam_1__x_", "rf", "é" * 90, "_nul", "a_2", "a_000009"]
    assert kit.files(folder / "images/data") == {
        f"{stem}.jpg": frame["image/encoded"] for stem, frame in zip(stems, frames, strict=True)
    }
    assert len(kit.files(folder / "labels")) == len(names) and main(["verify", str(folder)]) == 0


def test_pictures_are_written_as_every_trainer_reads_them(tmp_path):
    images = {"turned.jpg": picture(6), "tail.jpg": picture() + b"\0\0", "b.webp": picture(format="WEBP")}
    images["c.gif"] = picture(format="GIF")
    write(tmp_path / "in", images | {f"{name.partition('.')[0]}.xml": voc(filename=name) for name in images})
    written = kit.files(convert(tmp_path / "in", tmp_path / "out", "yolo").folder / "images/data")
    assert (written["tail.jpg"], written["b.webp"]) == (picture(), images["b.webp"])
    for name in ("turned.jpg", "c.png"):
        np.testing.assert_allclose(kit.extent(kit.pixels_of(written[name])[..., 0] > 128), [20, 10, 60, 30], atol=1)


SEQUENCE = kit.sequence({}, {"image/encoded": [kit.frame("")["image/encoded"]] * 2})


@pytest.mark.parametrize(
    ("records", "sections", "words"),
    [
        (kit.named(["v_1.jpg", "v_2.jpg"]), {"window": {"size": 2}}, "no windows"),
        ([SEQUENCE], {}, r"sequence of 2 frames.*window: \{size: 1\}"),
        ([kit.frame("a.jpg", {}) | {"image/class/text": "cat"}], {}, "classes for whole images"),
        (kit.named(["a.jpg"]), {"output": {"task": "segment"}}, "have no masks"),
        (kit.named(["a.jpg"]), {"output": {"shards": 2}}, "`shards` is for `format: tfrecord`"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, records, sections, words):
    with pytest.raises(JobError, match=words):
        kit.run(tmp_path, records, **sections | {"output": {"format": "yolo", **sections.get("output", {})}})
    assert not (tmp_path / "out").exists()


def test_a_frame_that_nobody_has_annotated_is_not_written_as_empty(tmp_path):
    corners = {f"region/bbox/{corner}": [[0.2 if "min" in corner else 0.6], None] for corner in kit.CORNERS}
    lists = {"image/encoded": [kit.frame("")["image/encoded"]] * 2, "region/is_annotated": [1, 0], **corners}
    output = kit.run(tmp_path, [kit.sequence({}, lists)], window={"size": 1}, output={"format": "coco"})
    assert output.ledger["frames"]["lost"] == {"not annotated": 1} and len(instances(output.folder)["images"]) == 1
