"""Classes, tiles, resizing, balance and filters, alone and together, checked against painted objects."""

import itertools
import random
from collections import Counter

import kit
import numpy as np
import pytest

from augbeam import class_names

COLOURS = np.array([(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0), (0, 255, 255), (255, 0, 255)])
CLASSES = ["ant", "bee", "cat", "dog", "eel", "fox"]  # of each colour
RENAMED = {"bee": "ant", "fox": "vixen", "cat": None}
PARTS = ["classes", "tile", "resize", "balance", "filter", "recipe", "window", "split"]
RECIPES = [
    [{"Fliplr": 0.5}, {"Flipud": 0.5}],
    [{"Crop": {"percent": [0, 0.2], "keep_size": False}}],
    [{"Rot90": {"k": [1, 3], "keep_size": False}}],
    [{"Affine": {"scale": [0.8, 1.2], "translate_percent": [-0.2, 0.2]}}],
]
MIN_BOX, MAX_EMPTY = 5, 0.2


def scene(rng, width, height):
    """Pixel corners by colour. Each object has a sixth of the picture, so none touches another."""
    across, down, objects = width // 3, height // 2, {}
    for colour, cell in enumerate(rng.sample(range(6), 6)):
        if rng.random() < 0.9 / (1 + colour / 2):
            w, h = rng.randint(8, across - 6), rng.randint(8, down - 6)
            x, y = cell % 3 * across + rng.randint(0, across - 6 - w), cell // 3 * down + rng.randint(0, down - 6 - h)
            objects[colour] = x, y, x + w, y + h
    return objects


def record_of(name, objects, width, height, has_masks):
    layer = np.zeros((height, width), np.uint8)
    for colour, (left, top, right, bottom) in objects.items():
        layer[top:bottom, left:right] = colour + 1
    boxes = np.reshape(list(objects.values()), (-1, 4)) / ((width, height) * 2)
    lists = {
        "class/text": kit.strings([CLASSES[colour] for colour in objects]),
        "class/label": kit.ints([colour + 1 for colour in objects]),
        "track/label": kit.ints(list(objects)),
        "keypoint/x": kit.floats(boxes[:, ::2].mean(axis=1)),
        "keypoint/y": kit.floats(boxes[:, 1::2].mean(axis=1)),
        "keypoint/visibility": kit.ints([2] * len(objects)),
    } | {f"bbox/{corner}": kit.floats(values) for corner, values in zip(kit.CORNERS, boxes.T, strict=True)}
    if has_masks:
        lists["mask"] = kit.strings([kit.encoded((layer == colour + 1).astype(np.uint8)) for colour in objects])
    return {
        "image/encoded": kit.encoded(np.vstack([[0, 0, 0], COLOURS]).astype(np.uint8)[layer]),
        "image/additional_channels/encoded": kit.encoded(layer),
        "image/filename": name,
        "image/height": height,
        "image/width": width,
    } | {f"image/object/{key}": values for key, values in lists.items()}


def sections_for(parts, rng):
    fit = rng.choice(["letterbox", "stretch", "inside"])
    sections = {
        "classes": {"rename": {"bee": "ant", "fox": "vixen"}, "drop": ["cat"]},
        "tile": {"size": {"height": rng.choice([48, 80]), "width": 64}, "overlap": rng.choice([0, 0.25, 0.5])},
        "resize": {"size": {"height": rng.choice([48, 72]), "width": rng.choice([50, 96])}, "fit": fit},
        "filter": {"min_box": MIN_BOX, "max_empty": MAX_EMPTY},
        "window": {"size": 2, "key": r"(?P<key>v\d+)_(?P<frame>\d+)"},
        "split": {"train": 0.5, "val": 0.5},
    }
    sections = {part: section for part, section in sections.items() if part in parts}
    if "recipe" in parts:
        sections["augment"] = {"steps": rng.choice(RECIPES), "keep_original": True, "keypoint_pairs": []}
    if "balance" in parts:
        sections["augment"] = sections.get("augment", {}) | {"balance": {"max_copies": 2}}
    return sections


def frames_of(record):
    """Each with a still's features."""
    if "region/bbox/xmin" not in record:
        return [record]
    names = {"region/label/string": "image/object/class/text", "region/label/index": "image/object/class/label"}
    lists = {name: steps for name, steps in record.items() if steps and isinstance(steps[0], list)}
    return [
        {names.get(name, name.replace("region/", "image/object/")): steps[step] for name, steps in lists.items()}
        for step in range(2)
    ]


def check_frame(frame, objects, sections, ids):
    pixels = kit.pixels_of(frame["image/encoded"][0]).astype(int)
    layer = kit.pixels_of(frame["image/additional_channels/encoded"][0])[..., 0]
    size = np.array(pixels.shape[1::-1])
    to_source = np.reshape(frame.get("augbeam/to_source", np.eye(3)), (3, 3))
    boxes = kit.boxes_of(frame).reshape(-1, 4) * np.tile(size, 2)
    painted = {colour: abs(pixels - COLOURS[colour]).max(axis=2) < 128 for colour in objects}
    within = 1.5 + 1 / np.linalg.svd(to_source[:2, :2])[1].min()  # an enlarged edge is blurred over a source pixel
    tracks = frame.get("image/object/track/label") or []
    assert layer.shape == pixels.shape[:2]
    for at, (colour, box) in enumerate(zip(tracks, boxes, strict=True)):
        name = RENAMED.get(CLASSES[colour], CLASSES[colour]) if "classes" in sections else CLASSES[colour]
        assert frame["image/object/class/text"][at].decode() == name
        assert frame["image/object/class/label"][at] == ids[name]
        assert "filter" not in sections or min(box[2:] - box[:2]) > MIN_BOX - 0.01
        if min(box[2:] - box[:2]) > 2 * within:
            shown = [painted[colour], layer == colour + 1]
            shown += [kit.pixels_of(frame["image/object/mask"][at])[..., 0]] if frame.get("image/object/mask") else []
            for where in shown:
                assert where.shape == layer.shape
                np.testing.assert_allclose(box, kit.extent(where), atol=within)
        source = np.reshape(objects[colour], (2, 2))
        if "augbeam/to_source" in frame:
            back = box.reshape(2, 2) @ to_source[:2, :2].T + to_source[:2, 2]
            slack = 0.01 + 1.5 * abs(to_source[:2, :2]).max() * ("image/object/mask" in frame)
            assert (source[0] - slack <= back).all() and (back <= source[1] + slack).all()
            if frame["image/object/keypoint/visibility"][at]:
                point = size * [frame[f"image/object/keypoint/{axis}"][at] for axis in "xy"]
                np.testing.assert_allclose((to_source @ [*point, 1])[:2], source.mean(axis=0), atol=0.01)
    for colour in objects.keys() - set(tracks):  # what shows and has no box was left out by a setting
        if painted[colour].any() and not ("classes" in sections and CLASSES[colour] == "cat"):
            left, top, right, bottom = kit.extent(painted[colour])
            side = min(right - left, bottom - top)
            area = painted[colour].sum() * abs(np.linalg.det(to_source))
            is_cut = "tile" in sections and area < 0.45 * np.diff(np.reshape(objects[colour], (2, 2)), axis=0).prod()
            assert is_cut or side < within + MIN_BOX * ("filter" in sections)
    return size, to_source, dict(zip(tracks, boxes, strict=True))


def check_job(folder, parts, seed):
    rng = random.Random(f"{seed} {parts}")
    sections, scenes, records, has_masks = sections_for(parts, rng), {}, [], rng.random() < 0.5
    for video in range(5):
        width, height = rng.choice([(150, 100), (97, 131), (60, 44), (200, 60)])
        for number in range(2):
            scenes[name := f"v{video}_{number}.png"] = objects = scene(rng, width, height) if video else {}
            if video == 1:  # so that every class is there
                objects |= {c: (c % 3 * 20, c // 3 * 22, c % 3 * 20 + 14, c // 3 * 22 + 15) for c in range(6)}
            records.append(record_of(name, objects, width, height, has_masks))
    output = kit.run(folder, records, **sections)
    ids = {name: id for id, name in class_names(output.folder).items()}
    assert list(ids) == (["ant", "dog", "eel", "vixen"] if "classes" in parts else CLASSES)
    assert list(ids.values()) == list(range(1, len(ids) + 1))

    whole, splits, places = set(), {}, Counter()
    for split in output.ledger["splits"] or [None]:
        written, empty = output.records(split), 0
        for record in written:
            frames, copy = frames_of(record), record["augbeam/copy"][0]
            assert split != "val" or copy == 0
            assert len({tuple(frame.get("augbeam/tile_offset", ())) for frame in frames}) == 1
            empty += not any(frame["image/object/bbox/xmin"] for frame in frames)
            for frame in frames:
                name = frame["image/filename"][0].decode()
                assert splits.setdefault(name, split) == split
                places[name, copy, *frame.get("augbeam/tile_offset", ())] += 1
                size, to_source, boxes = check_frame(frame, scenes[name], sections, ids)
                if resize := sections.get("resize"):
                    fits = size / (resize["size"]["width"], resize["size"]["height"])
                    assert fits.max() == 1 and (fits.min() == 1 or resize["fit"] == "inside")
                elif "tile" in parts and not copy:
                    assert tuple(size[::-1]) == tuple(sections["tile"]["size"].values())
                for colour, box in boxes.items():
                    back = np.sort(box.reshape(2, 2) @ to_source[:2, :2].T + to_source[:2, 2], axis=0)
                    if np.allclose(back.ravel(), scenes[name][colour], atol=0.01):
                        whole.add((name, colour))
        assert output.manifest["by_split"][split or ""]["empty_records"] == empty
        if "filter" in parts and split != "val":
            assert empty <= MAX_EMPTY * len(written)
    assert set(places.values()) == {1}
    if "filter" not in parts:
        height, width = sections["tile"]["size"].values() if "tile" in parts else (0, 0)
        room = np.array([width, height]) * sections["tile"]["overlap"] if "tile" in parts else np.inf
        for name, objects in scenes.items():
            for colour, box in objects.items():
                if (np.subtract(box[2:], box[:2]) <= room).all() and not ("classes" in parts and colour == 2):
                    assert (name, colour) in whole


@pytest.mark.slow
@pytest.mark.parametrize("parts", [*itertools.combinations(PARTS[:5], 1), tuple(PARTS)], ids="+".join)
def test_each_alone_and_all_together(tmp_path, parts):
    check_job(tmp_path, parts, seed=0)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_any_of_them_together(tmp_path, seed):
    rng = random.Random(seed)
    check_job(tmp_path, [part for part in PARTS if rng.random() < 0.6], seed)
