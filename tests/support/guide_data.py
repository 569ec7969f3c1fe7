"""The files that each guide starts from. Objects are painted in their class's colour, so labels can be checked."""

import hashlib
import json
from functools import partial

import cv2
import kit
import numpy as np
from video_fixtures import write_video

RED, GREEN, BLUE = kit.COLOURS.values()
COLOURS = {
    "helmet": RED, "hardhat": RED, "vest": GREEN, "person": BLUE,
    "car": RED, "cyclist": GREEN,
    "tree": GREEN, "dead_tree": RED,
    "cat": RED, "dog": BLUE,
    "bottle": RED, "can": BLUE, "box": GREEN,
}  # fmt: skip


def ground(seed, width, height):
    """Grey patches, which no two pictures share."""
    patches = np.random.default_rng(seed).integers(60, 160, (6, 8), np.uint8)
    return np.dstack([cv2.resize(patches, (width, height))] * 3)


def painted(pixels, objects):
    pixels = pixels.copy()
    for name, (left, top, right, bottom) in objects:
        pixels[top:bottom, left:right] = COLOURS[name]
    return pixels


def scene(seed, names, width=320, height=240, side=48):
    """A JPEG and its objects, each a class and its pixel corners. Objects have a column each, so none is covered."""
    random, column = np.random.default_rng(seed), width // len(names)
    lefts = np.arange(len(names)) * column + random.integers(0, column - side, len(names))
    tops = random.integers(0, height - side, len(names))
    corners = np.stack([lefts, tops, lefts + side, tops + side], axis=1).tolist()
    objects = list(zip(names, corners, strict=True))
    return kit.encoded(painted(ground(seed, width, height), objects), ".jpg"), objects


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())


def voc(filename, objects, width=320, height=240):
    def tags(**values):
        return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())

    boxes = (tags(name=name, bndbox=tags(**dict(zip(kit.CORNERS, box, strict=True)))) for name, box in objects)
    head = tags(filename=filename, size=tags(width=width, height=height, depth=3))
    return tags(annotation=head + "".join(tags(object=box) for box in boxes))


def roboflow_and_voc_sets(folder):
    for number, split in enumerate(["train"] * 14 + ["valid"] * 4 + ["test"] * 2):
        image, objects = scene(number, ["hardhat" if number % 3 else "helmet", "vest", "person"])
        stem = f"site{number}_jpg.rf.{hashlib.sha256(image).hexdigest()[:32]}"
        save(folder / "export" / split / f"{stem}.jpg", image)
        save(folder / "export" / split / f"{stem}.xml", voc(f"{stem}.jpg", objects))
        save(folder / "voc/JPEGImages" / f"{number:06}.jpg", image)
        save(folder / "voc/Annotations" / f"{number:06}.xml", voc(f"{number:06}.jpg", objects))
    save(folder / "export/README.roboflow.txt", "This dataset was exported via roboflow.com\n")


def videos_with_tracks(folder):
    def objects_at(frame):
        return [("car", (8 + 3 * frame, 20, 72 + 3 * frame, 60)), ("cyclist", (280 - frame, 100, 304 - frame, 150))]

    def paint(backdrop, frame):
        return painted(backdrop, objects_at(frame))

    for number in range(1, 6):
        drive = folder / f"drives/drive{number:02}"
        options = {"preset": "ultrafast", "crf": "16"}
        write_video(drive / "clip.mp4", 48, rate=30, options=options, paint=partial(paint, ground(number, 320, 180)))
        lines = (
            f"{frame + 1},{track},{left},{top},{right - left},{bottom - top},1,{track},1\n"
            for frame in range(48)
            for track, (_, (left, top, right, bottom)) in enumerate(objects_at(frame), 1)
        )
        save(drive / "gt/gt.txt", "".join(lines))
        save(drive / "gt/labels.txt", "car\ncyclist\n")


def aerial_survey(folder):
    rows = ["image_path,xmin,ymin,xmax,ymax,label"]
    for number, plot in enumerate(["north", "east", "south", "west", "ridge"]):
        image, objects = scene(number, ["tree", "dead_tree", "tree", "tree"], 1600, 1200, side=40)
        save(folder / f"survey/{plot}.jpg", image)
        rows += [",".join(map(str, [f"{plot}.jpg", *box, name])) for name, box in objects]
    save(folder / "survey/trees.csv", "\n".join(rows))


def detection_record(seed, filename, width=320, height=240):
    names = ["cat", "dog", "cat"][: 1 + seed % 3]
    image, objects = scene(seed, names, width, height)
    boxes = np.array([box for _, box in objects]) / [width, height, width, height]
    return {
        "image/encoded": image,
        "image/filename": filename,
        "image/source_id": filename,
        "image/format": "jpeg",
        "image/height": height,
        "image/width": width,
        "image/object/class/text": names,
        "image/object/class/label": [1 + (name == "dog") for name in names],
    } | {f"image/object/bbox/{corner}": values for corner, values in zip(kit.CORNERS, boxes.T, strict=True)}


def detection_records(folder):
    records = [detection_record(n, f"pet{n}.jpg", *[(320, 240), (240, 320)][n % 2]) for n in range(20)]
    kit.write(folder / "data/train.record", records[:16])
    kit.write(folder / "data/val.record", records[16:])
    save(folder / "data/label_map.pbtxt", "item { id: 1 name: 'cat' }\nitem { id: 2 name: 'dog' }\n")


def weekly_deliveries(folder):
    """Each week's export numbers its files and classes afresh. The second brings a class that sorts before `can`."""
    weeks = {"2026-03-02": ["bottle", "can"], "2026-03-09": ["bottle", "box", "can"], "2026-03-16": ["box", "can"]}
    for week, (day, names) in enumerate(weeks.items()):
        export = {"images": [], "annotations": [], "categories": [{"id": n, "name": c} for n, c in enumerate(names, 1)]}
        for number in range(10):
            image, objects = scene(10 * week + number, names)
            save(folder / f"incoming/{day}/{number:04}.jpg", image)
            export["images"].append({"id": number, "file_name": f"{number:04}.jpg", "width": 320, "height": 240})
            for category, (_, (left, top, right, bottom)) in enumerate(objects, 1):
                box = {"image_id": number, "category_id": category, "bbox": [left, top, right - left, bottom - top]}
                export["annotations"].append({"id": len(export["annotations"]), **box})
        save(folder / f"incoming/{day}/labels.json", json.dumps(export))
        save(folder / f"incoming/{day}/_SUCCESS", "")


def records_of_the_questions(folder):
    detection_records(folder)
    photos = [scene(n, ["cat"], *[(320, 240), (240, 320)][n % 2])[0] for n in range(8)]
    kit.write(folder / "photos.tfrecord", [{"image": image, "label": n % 2} for n, image in enumerate(photos)])

    sizes = [{"height": 40 + 8 * n, "width": 64, "channels": 3} for n in range(8)]
    pixels = [ground(n, size["width"], size["height"]).tobytes() for n, size in enumerate(sizes)]
    kit.write(folder / "raw.tfrecord", [{"image_raw": pixels[n], "label": n % 2, **sizes[n]} for n in range(8)])

    def with_a_step_for_each_box(seed):
        image, objects = scene(seed, ["cat"] * (1 + seed % 3))
        steps = [[left + 24.0, top + 24, 48, 48, 1, 0, 0, 0, 0, 0] for _, (left, top, _, _) in objects]
        return kit.sequence({"image": image}, {"Box Vectors": steps})

    kit.write(folder / "boxes.tfrecord", map(with_a_step_for_each_box, range(8)))
    names = [f"{video}_{frame}.jpg" for frame in (10, 8, 9, 12, 7, 11) for video in ("garden", "porch")]
    kit.write(folder / "frames.tfrecord", [detection_record(n, name) for n, name in enumerate(names)])
