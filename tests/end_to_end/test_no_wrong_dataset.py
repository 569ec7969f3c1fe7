"""Over generated layouts, names and formats: a run either stops, or loses no box, leaks nothing and confuses no id.

Set AUGBEAM_SETS to try more of them.
"""

import json
import os
import random
import re
from collections import defaultdict
from typing import NamedTuple

import kit
import numpy as np
import pytest
from photographs import film, resaved, save, scene

from augbeam import DataError, JobError

CLASSES = ["crate", "drum", "pallet", "van"]
FRAMES = [
    "{video}_{n:04}",
    "{video}/{n}",
    "{video}/img/frame_{n:06}",
    "{video}_{n:04}_cam1",
    "{video}.mp4#t={seconds:g}",
    "frame{n}_{video}",
    "{video}-{milliseconds}",
    "{video} ({n})",
    "{video}_2024-05-01_12-{n:02}-30",
]
VIDEOS = ["vid{}", "drive_{:02}", "yard{}b", "día {}"]
PHOTOGRAPHS = ["IMG_{:04}", "{:012}", "photo ({})", "shelf_{}_front"]
SPLITS = [("train", "val"), ("train", "valid"), ("training", "validation"), ("Train", "Test")]


class Image(NamedTuple):
    stem: str
    data: bytes
    group: int
    step: int
    split: str  # its folder, if the set is divided
    objects: list  # a class and corners in pixels. No two boxes of a set are the same


def images_of(rng, has_videos, splits):
    frame, video, photograph = rng.choice(FRAMES), rng.choice(VIDEOS), rng.choice(PHOTOGRAPHS)
    made = []
    for group in range(rng.randint(4, 7) if has_videos else rng.randint(10, 16)):
        seed, split = rng.random(), splits[group % 3 == 1]
        if has_videos:
            for n, pixels in enumerate(film(seed, rng.randint(4, 7))):
                stem = frame.format(video=video.format(group), n=n + 8, seconds=n * 0.35, milliseconds=n * 100 // 3)
                made.append((stem, resaved(pixels, quality=90), group, n, split))
        else:
            made.append((photograph.format(group), resaved(scene(seed), quality=95), group, 0, split))
            if rng.random() < 0.4:
                stem = rng.choice([f"{made[-1][0]} - Copy", photograph.format(100 + group), f"{rng.getrandbits(64):x}"])
                data = rng.choice([made[-1][1], resaved(scene(seed), quality=50)])
                made.append((stem, data, group, 0, rng.choice(splits)))
    corners = iter(rng.sample([(x, y) for x in range(2, 60, 2) for y in range(2, 40, 2)], 3 * len(made)))

    def objects(split):  # the held-out split lacks a class
        own = [next(corners) for _ in range(rng.randint(1, 3))]
        return [(rng.choice(CLASSES[split != splits[0] :]), (x, y, x + 20, y + 16)) for x, y in own]

    return [Image(*one, objects(one[-1])) for one in made]


def as_yolo(images, rng):
    image, label = rng.choice(
        [("images/{0}/{1}", "labels/{0}/{1}"), ("{0}/images/{1}", "{0}/labels/{1}"), ["{}/{}"] * 2]
    )
    files = rng.choice([{"classes.txt": "\n".join(CLASSES)}, {"data.yaml": json.dumps({"names": CLASSES})}])
    for one in images:
        rows = [
            f"{CLASSES.index(name)} {(x0 + x1) / 192} {(y0 + y1) / 128} {(x1 - x0) / 96} {(y1 - y0) / 64}"
            for name, (x0, y0, x1, y1) in one.objects
        ]
        files[image.format(one.split, one.stem) + ".jpg"] = one.data
        files[label.format(one.split, one.stem) + ".txt"] = rng.choice(["\n", "\r\n"]).join(rows)
    return files


def as_voc(images, rng):
    image, label = rng.choice([("JPEGImages/", "Annotations/"), ("", ""), ("img/", "gt_boxes/")])
    files = {}
    for one in images:
        objects = "".join(
            f"<object><name>{name}</name><bndbox>"
            + "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(kit.CORNERS, box, strict=True))
            + "</bndbox></object>"
            for name, box in one.objects
        )
        files[f"{one.split}/{image}{one.stem}.jpg"] = one.data
        files[f"{one.split}/{label}{one.stem}.xml"] = f"<annotation>{objects}</annotation>"
    return files


def as_coco(images, rng):
    label = rng.choice(["annotations/instances_{}.json", "{}/_annotations.coco.json"])
    files = {f"{one.split}/{one.stem}.jpg": one.data for one in images}
    for split in sorted({one.split for one in images}):
        own, names = [one for one in images if one.split == split], rng.sample(CLASSES, rng.choice([0, 4])) or CLASSES
        boxes = [(at, *each) for at, one in enumerate(own) for each in one.objects]
        files[label.format(split)] = json.dumps(
            {
                "images": [{"id": at, "file_name": f"{one.stem}.jpg"} for at, one in enumerate(own)],
                "categories": [{"id": id, "name": name} for id, name in enumerate(names, 1)],
                "annotations": [
                    {"image_id": at, "category_id": names.index(name) + 1, "bbox": [x0, y0, x1 - x0, y1 - y0]}
                    for at, name, (x0, y0, x1, y1) in boxes
                ],
            }
        )
    return files


def write_records(folder, images, rng):
    for split in sorted({one.split for one in images}):
        names, records = rng.sample(CLASSES, rng.choice([0, 0, 4])) or CLASSES, []
        for one in rng.sample(images, len(images)):
            boxes = np.array([box for _, box in one.objects]) / [96, 64, 96, 64]
            features = {f"image/object/bbox/{corner}": row for corner, row in zip(kit.CORNERS, boxes.T, strict=True)}
            features["image/object/class/text"] = [name for name, _ in one.objects]
            features["image/object/class/label"] = [names.index(name) + 1 for name, _ in one.objects]
            records += [features | {"image/encoded": one.data, "image/filename": f"{one.stem}.jpg"}] * (
                one.split == split
            )
        for part in range(2):
            kit.write(folder / f"{split or 'data'}-{part}.tfrecord", records[part::2])


def frames_of(record):
    """Each frame's objects, as its class, id and corners."""
    if "region/bbox/xmin" in record:
        steps = range(len(record["image/encoded"]))
        each = [
            (record["region/label/string"][n], record["region/label/index"][n], kit.boxes_of(record, n)) for n in steps
        ]
    else:
        each = [(record["image/object/class/text"], record["image/object/class/label"], kit.boxes_of(record))]
    for names, ids, boxes in each:
        corners = np.rint(boxes * [96, 64, 96, 64] / 2 + 0.01).astype(int) * 2  # VOC may count pixels from 1
        yield [(name.decode(), id, tuple(box)) for name, id, box in zip(names, ids, corners.tolist(), strict=True)]


def check(output, images, is_kept):
    by_box = {box: one for one in images for _, box in one.objects}
    written, meanings, splits = [], set(), defaultdict(set)
    for split in output.ledger["splits"]:
        for record in output.records(split):
            own = []
            for objects in frames_of(record):
                own.append(image := by_box[objects[0][2]])
                assert sorted((name, box) for name, _, box in objects) == sorted(image.objects)
                meanings |= {(id, name) for name, id, _ in objects}
                splits[image.group].add(split)
                assert not is_kept or split[:2] == image.split[:2].lower()
            assert [(one.group, one.step) for one in own] == [(own[0].group, own[0].step + n) for n in range(len(own))]
            written += own
    assert sorted(written) == sorted(images)
    listed = re.findall(r'id: (\d+)\s+name: "(\w+)"', (output.folder / "label_map.pbtxt").read_text())
    assert meanings <= {(int(id), name) for id, name in listed}
    assert len(meanings) == len(dict(meanings)) == len({name for _, name in meanings})
    leaked = sum(len(own) > 1 for own in splits.values())
    assert leaked == (output.manifest["split"]["leaks"]["frames"] if is_kept else 0)


def try_set(folder, seed):
    """Whether it ran."""
    rng = random.Random(seed)
    has_videos, is_divided = rng.random() < 0.6, rng.random() < 0.4
    images = images_of(rng, has_videos, rng.choice(SPLITS) if is_divided else ("", ""))
    if write := rng.choice([as_yolo, as_voc, as_coco, None]):
        files = {name.lstrip("/"): content for name, content in write(images, rng).items()}
        save(folder / "in", {name: one.encode() if isinstance(one, str) else one for name, one in files.items()})
    else:
        write_records(folder / "in", images, rng)
    is_kept = is_divided and rng.random() < 0.6
    job = {} if is_kept else {"split": {"val": 0.4, "train": 0.6}, "input": {"merge_splits": is_divided}}
    job |= {"window": {"size": 3}} if has_videos and rng.random() < 0.5 else {}
    try:
        output = kit.run(folder, **job)
    except (JobError, DataError) as error:
        print(f"Set {seed} stops: {error}")
        assert not (folder / "out").exists()
        return False
    check(output, images, is_kept)
    return True


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, int(os.environ.get("AUGBEAM_SETS", "20")), 10))
def test_a_run_stops_or_is_right(tmp_path, first):
    ran = [try_set(tmp_path / str(seed), seed) for seed in range(first, first + 10)]
    assert sum(ran) >= 5
