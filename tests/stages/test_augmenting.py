"""Labels in the records that a job writes, checked against painted pixels."""

import hashlib
import io

import kit
import numpy as np
import pytest
import yaml
from PIL import Image
from public_data import public

from augbeam import JobError, load
from augbeam.augment import iaa
from augbeam.augment.labels.mirror import mirror_order
from augbeam.records.layout.spatial_names import boxes_draft

SQUARES = {"red": (4, 8, 24, 28), "green": (40, 20, 60, 40), "blue": (70, 36, 90, 56)}
CROP_LEFT = [{"Crop": {"px": [0, 0, 0, 32], "keep_size": False}}]


def only(tmp_path, features, steps, **more):
    (record,) = kit.run(tmp_path, [features], augment={"steps": steps, **more}).records()
    return record


def mask_of(corners, value=1):
    mask = np.zeros((kit.HEIGHT, kit.WIDTH), np.uint8)
    mask[corners[1] : corners[3], corners[0] : corners[2]] = value
    return mask


def test_a_crop_moves_the_box_and_refreshes_what_describes_the_image(tmp_path):
    features = kit.frame("a.jpg", {"red": (20, 10, 60, 30)}, 200, 100) | {
        "image/key/sha256": "stale",
        "own": [1.5, 2.5],
    }
    record = only(tmp_path, features, [{"Crop": {"px": [5, 0, 0, 10], "keep_size": False}}])
    assert (record["image/width"], record["image/height"], record["own"]) == ([190], [95], [1.5, 2.5])
    np.testing.assert_allclose(kit.boxes_of(record) * [190, 95, 190, 95], [[10, 5, 50, 25]], atol=1e-4)
    assert record["image/key/sha256"] == [hashlib.sha256(record["image/encoded"][0]).hexdigest().encode()]


@pytest.mark.slow
@pytest.mark.parametrize(("corners", "step"), [((40, 40, 60, 60), {"Rotate": 90}), ((0, 0, 100, 100), {"Fliplr": 1})])
def test_symmetric_boxes_do_not_drift(tmp_path, corners, step):
    record = only(tmp_path, kit.frame("a.jpg", {"red": corners}, 100, 100), [step])
    np.testing.assert_allclose(kit.boxes_of(record) * 100, [corners], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("as_floats", [False, True])
def test_every_list_loses_the_object_that_is_cropped_away(tmp_path, as_floats):
    masks = [mask_of(corners) for corners in SQUARES.values()]
    lists = {
        "is_crowd": [0, 1, 0],
        "weight": [0.25, 0.5, 0.75],
        "track/label": [7, 8, 9],
        "unheard_of": ["a", "b", "c", "d", "e", "f"],
        "area": [400.0] * 3,
        "mask": kit.floats(masks) if as_floats else [kit.encoded(mask) for mask in masks],
        "keypoint/x": [14 / 96, 50 / 96, 80 / 96],
        "keypoint/y": [18 / 64, 30 / 64, 46 / 64],
        "keypoint/visibility": [2, 2, 1],
    }
    features = kit.frame("a.png", SQUARES, kind=".png") | {f"image/object/{n}": v for n, v in lists.items()}
    records, steps = [features | {"three": [1, 2, 3]}], [*CROP_LEFT, {"Resize": 2.0}]
    output = kit.run(tmp_path, records, input={"layout": {"keep": ["three"]}}, augment={"steps": steps})
    (record,) = output.records()
    own = {name: record[f"image/object/{name}"] for name in [*lists, "class/label", "class/text"]}
    kit.assert_boxes_cover_their_colours(record["image/encoded"][0], kit.boxes_of(record), own["class/text"])
    assert [own[name] for name in ("class/label", "is_crowd", "weight", "track/label")] == [
        [2, 3],
        [1, 0],
        [0.5, 0.75],
        [8, 9],
    ]
    assert own["unheard_of"] == [b"c", b"d", b"e", b"f"] and record["three"] == [1, 2, 3]
    assert own["area"] == pytest.approx([1600, 1600]) and own["keypoint/visibility"] == [2, 1]
    assert own["keypoint/x"] == pytest.approx([18 / 64, 48 / 64])
    written = np.reshape(own["mask"], (2, 128, 128)) if as_floats else [kit.pixels_of(m)[..., 0] for m in own["mask"]]
    np.testing.assert_allclose([kit.extent(mask) for mask in written], kit.boxes_of(record) * 128, atol=0.01)
    assert output.ledger["classes"]["red"] == {"read": 1, "dropped": {}, "lost": {"out of frame": 1}, "written": 0}


def face(**changes):
    points = {
        "x": [0.6, 0.3, 0.0, 0.05],
        "y": [0.5, 0.4, 0.0, 0.5],
        "visibility": [2, 1, 0, 2],
        "z": [1.0, 2.0, 3.0, 4.0],
    }
    points |= {"text": ["left_eye", "right_eye", "nose", "tail"], "num": [3]} | changes
    return kit.frame("a.jpg") | {f"image/object/keypoint/{n}": v for n, v in points.items() if v is not None}


def test_a_mirror_swaps_left_and_right_keypoints(tmp_path):
    record = only(tmp_path, face(), [{"Fliplr": 1}])
    own = {name.rpartition("/")[2]: values for name, values in record.items() if "keypoint" in name}
    assert own["x"] == pytest.approx([0.7, 0.4, 0, 0.95]) and own["y"] == pytest.approx([0.4, 0.5, 0, 0.5])
    assert (own["visibility"], own["z"], own["num"], own["text"][0]) == ([1, 2, 0, 2], [2, 1, 3, 4], [3], b"left_eye")


@pytest.mark.slow
def test_a_keypoint_that_leaves_the_picture_becomes_unlabelled(tmp_path):
    crop = [{"Crop": {"px": [0, 0, 0, 16], "keep_size": False}}]
    record = only(tmp_path / "flags", face(), crop)
    assert record["image/object/keypoint/visibility"] == [2, 1, 0, 0] and record["image/object/keypoint/num"] == [2]
    record = only(tmp_path / "nan", face(visibility=None, x=[0.6, 0.3, np.nan, 0.05]), crop)
    assert np.isnan(record["image/object/keypoint/x"]).tolist() == [False, False, True, True]


def test_extra_channels_move_and_keep_their_values(tmp_path):
    depth = kit.encoded(mask_of(SQUARES["green"], 77))
    features = kit.frame("a.jpg", SQUARES) | {"image/additional_channels/encoded": [depth, depth]}
    record = only(tmp_path, features, [{"Fliplr": 1}, {"Add": 50}])
    assert len(record["image/additional_channels/encoded"]) == 2
    for data in record["image/additional_channels/encoded"]:
        np.testing.assert_array_equal(kit.pixels_of(data)[..., 0], mask_of(SQUARES["green"], 77)[:, ::-1])


@pytest.mark.slow
@pytest.mark.parametrize("window", [None, {"size": 2}])
def test_a_second_set_of_boxes_moves_too(tmp_path, window):
    boxes = np.array([SQUARES["red"], SQUARES["blue"]]) / [96, 64, 96, 64]
    lists = {"image/encoded": [kit.encoded(kit.painted(SQUARES))] * 2, "region/label/string": [["red", "blue"]] * 2}
    for prefix in ("region/", "predicted/region/"):
        lists |= {f"{prefix}bbox/{corner}": [values] * 2 for corner, values in zip(kit.CORNERS, boxes.T, strict=True)}
    lists["predicted/region/label/confidence"] = [[0.25, 0.75]] * 2
    (record,) = kit.run(
        tmp_path, [kit.sequence({"image/width": 96}, lists)], augment={"steps": CROP_LEFT}, window=window
    ).records()
    assert record["predicted/region/label/confidence"] == [[0.75]] * 2 and record["image/width"] == [64]
    for prefix in ("region/", "predicted/region/"):
        kit.assert_boxes_cover_their_colours(record["image/encoded"][1][0], kit.boxes_of(record, 1, prefix), [b"blue"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "stale",
    [
        {"image/object/densepose/x": [0.5], "image/object/densepose/y": [0.5], "image/object/densepose/num": [1]},
        {"landmarks": [0.1, 0.2]},
        {"image/object/angle": [0.3]},
        {"image/segmentation/class/encoded": kit.encoded(mask_of(SQUARES["red"]))},
        {"lidar": np.zeros(96 * 64)},
    ],
    ids=lambda stale: next(iter(stale)),
)
def test_what_cannot_be_moved_is_refused_wherever_it_first_appears(tmp_path, stale):
    frames = [*kit.named(f"{n}.jpg" for n in range(400)), kit.frame("last.jpg") | stale]
    with pytest.raises(JobError, match=f"(?s){next(iter(stale))}.*keep"):
        kit.run(tmp_path, frames, augment={"steps": kit.MOVES})
    assert not (tmp_path / "out").exists()
    assert kit.run(tmp_path / "colour", frames[-1:], augment={"steps": [{"Add": 5}]}).ledger["records"]["written"] == 1
    dropped = kit.run(
        tmp_path / "drop", frames[-1:], augment={"steps": kit.MOVES}, input={"layout": {"drop": list(stale)}}
    )
    assert not stale.keys() & dropped.records()[0].keys()


def test_a_step_that_cannot_move_labels_is_refused_only_for_labelled_data(tmp_path):
    jigsaw = {"steps": [{"Jigsaw": {"nb_rows": 2, "nb_cols": 2}}]}
    with pytest.raises(JobError, match="Jigsaw"):
        kit.run(tmp_path, [kit.frame("a.jpg")], augment=jigsaw)
    assert kit.run(tmp_path, [kit.frame("a.jpg", {})], augment=jigsaw).ledger["records"]["written"] == 1


def test_one_draw_for_a_window_and_another_for_the_next(tmp_path):
    picture = kit.frame("", SQUARES, kind=".png")["image/encoded"]
    frames = [
        kit.frame(f"v{n}.png", dict(list(SQUARES.items())[: n % 4]), kind=".png") | {"image/encoded": picture}
        for n in range(16)
    ]
    turns = iaa.OneOf([iaa.Rotate((-30, -5)), iaa.Rotate((5, 30))])
    recipe = iaa.Sequential([turns, iaa.Sometimes(0.5, iaa.Fliplr(1)), iaa.Crop(percent=(0, 0.1))], random_order=True)
    records = kit.run(tmp_path, frames, window={"size": 8}, augment={"recipe": recipe}).records()
    pictures = [{data for (data,) in record["image/encoded"]} for record in records]
    assert [len(own) for own in pictures] == [1, 1] and pictures[0] != pictures[1]
    for record in records:
        for step, ((data,), names) in enumerate(
            zip(record["image/encoded"], record["region/label/string"], strict=True)
        ):
            kit.assert_boxes_cover_their_colours(data, kit.boxes_of(record, step), names)


@pytest.mark.slow
@pytest.mark.parametrize("names", [[f"{n}.jpg" for n in range(64)], ["same.jpg"] * 64, [""] * 64], ids=lambda n: n[1])
def test_identical_pictures_get_different_draws(tmp_path, names):
    records = kit.run(tmp_path, kit.named(names), augment={"steps": [{"Rotate": [0, 40]}]}).records()
    assert len({tuple(record["image/object/bbox/xmin"]) for record in records}) == 64


def test_copies_get_small_distinct_ids_and_the_original_keeps_its_bytes(tmp_path):
    frames = [kit.frame(f"{n}.jpg") | {"image/source_id": str(n)} for n in (7, 8)]
    records = kit.run(tmp_path, frames, augment={"steps": kit.MOVES, "copies": 3, "keep_original": True}).records()
    assert sorted(int(record["image/source_id"][0]) for record in records) == list(range(1, 9))
    sevens = {record["augbeam/copy"][0]: record for record in records if record["augbeam/source_id"] == [b"7"]}
    assert sorted(sevens) == [0, 1, 2, 3] and sevens[0]["image/encoded"] == [frames[0]["image/encoded"]]
    assert len({record["image/encoded"][0] for record in sevens.values()}) == 4


@pytest.mark.slow
def test_the_seed_changes_the_draws(tmp_path):
    made = [
        kit.run(tmp_path / str(n), kit.named(["a.jpg"]), augment={"steps": kit.MOVES, "seed": n % 2}) for n in range(3)
    ]
    assert made[0].shard_bytes() == made[2].shard_bytes() != made[1].shard_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("window", [None, {"size": 4}])
def test_records_without_boxes_come_out_with_typed_empty_lists(tmp_path, window):
    bare = {name: values for name, values in kit.frame("v1.jpg").items() if "object" not in name}
    untyped = {name: None if "object" in name else values for name, values in kit.frame("v2.jpg").items()}
    frames = [bare, untyped, kit.frame("v3.jpg", {}), kit.frame("v4.jpg", {"red": SQUARES["red"]})]
    records = kit.run(tmp_path, frames, augment={"steps": CROP_LEFT}, window=window).records()
    names = (
        ["region/bbox/xmin", "region/label/string"] if window else ["image/object/bbox/xmin", "image/object/class/text"]
    )
    assert [[record[name] for name in names] for record in records] == ([[[[]] * 4] * 2] if window else [[[], []]] * 4)


def test_grey_stays_grey_at_its_true_size(tmp_path):
    sizes = [(40, 60), (64, 48), (33, 71)]
    frames = [
        kit.frame(f"{n}.jpg") | {"image/encoded": kit.encoded(np.full(size, 99, np.uint8), ".jpg"), "image/channels": 3}
        for n, size in enumerate(sizes)
    ]
    records = kit.run(tmp_path, frames, augment={"steps": kit.MOVES}).records()
    stored = [(*r["image/height"], *r["image/width"], *r["image/channels"]) for r in records]
    assert stored == [kit.pixels_of(record["image/encoded"][0]).shape for record in records]
    assert sorted(stored) == sorted((*size, 1) for size in sizes)


def test_a_sequence_keeps_its_feature_lists(tmp_path):
    lists = {"image/encoded": [kit.frame("")["image/encoded"]] * 2, "note": ["a", "b"], "audio": [0.5] * 5}
    (record,) = kit.run(tmp_path, [kit.sequence({"clip/media_id": "m"}, lists)], augment={"steps": kit.MOVES}).records()
    assert (record["note"], record["audio"], record["clip/media_id"]) == ([[b"a"], [b"b"]], [[0.5]] * 5, [b"m"])
    assert len(record["image/encoded"]) == 2


@pytest.mark.slow
def test_a_list_with_an_entry_for_each_box_must_be_declared_in_a_mapped_layout(tmp_path):
    frames = [
        {
            "image": kit.encoded(kit.painted(SQUARES)),
            "at": np.ravel(list(SQUARES.values())[:n]),
            "kinds": list(SQUARES)[:n],
        }
        for n in (2, 3)
    ]
    layout = {"boxes": {"feature": "at", "format": "xyxy", "units": "pixels"}}
    with pytest.raises(JobError, match=r"per_object: \['kinds'\]"):
        kit.run(tmp_path, frames, input={"layout": layout}, augment={"steps": CROP_LEFT})
    with pytest.raises(JobError, match="Did you mean 'kinds'"):
        kit.run(tmp_path, input={"layout": layout | {"per_object": ["kind"]}}, augment={"steps": CROP_LEFT})
    output = kit.run(tmp_path, input={"layout": layout | {"per_object": ["kinds"]}}, augment={"steps": CROP_LEFT})
    assert sorted((r["kinds"], r["at"][:4]) for r in output.records()) == [
        ([b"green"], [8, 20, 28, 40]),
        ([b"green", b"blue"], [8, 20, 28, 40]),
    ]


@pytest.mark.slow
def test_real_masks_still_match_their_boxes(tmp_path):
    steps = [*kit.MOVES, {"Crop": {"percent": [0, 0.2]}}]
    records = kit.run(tmp_path, input={"path": public("tfod-masks")}, augment={"steps": steps}).records()
    assert len(records) == 32 and sum(len(record["image/object/mask"]) for record in records) >= 45
    for record in records:
        size = (record["image/width"] + record["image/height"]) * 2
        for box, data in zip(kit.boxes_of(record), record["image/object/mask"], strict=True):
            mask = kit.pixels_of(data)[..., 0]
            assert set(np.unique(mask)) == {0, 1} and list(mask.shape[::-1]) == size[:2]
            np.testing.assert_allclose(box * size, kit.extent(mask), atol=0.51)


def test_keypoints_that_cannot_be_told_apart_are_not_mirrored(tmp_path):
    with pytest.raises(JobError, match="keypoint_pairs"):
        only(tmp_path, face(text=None), [{"Fliplr": 0.001}])
    record = only(tmp_path, face(text=None), [{"Fliplr": 1}], keypoint_pairs=[[0, 1]])
    assert record["image/object/keypoint/x"][:2] == pytest.approx([0.7, 0.4])


def test_a_step_can_pick_objects_by_class(tmp_path):
    step = {"BlendAlphaBoundingBoxes": {"labels": ["green"], "foreground": [{"Multiply": 0}]}}
    pixels = kit.pixels_of(only(tmp_path, kit.frame("a.png", SQUARES, kind=".png"), [step])["image/encoded"][0])
    assert (pixels[30, 50].tolist(), tuple(pixels[18, 14])) == ([0, 0, 0], kit.COLOURS["red"])


@pytest.mark.slow
@pytest.mark.parametrize("augment", [None, {"steps": [{"Add": 1}]}])
def test_a_window_of_raw_frames_has_encoded_layers(tmp_path, augment):
    mask = mask_of(SQUARES["red"])
    features = {"image": kit.painted(SQUARES).tobytes(), "mask": mask.tobytes(), "height": 64, "width": 96}
    output = kit.run(tmp_path, [features], input={"layout": {"layers": "mask"}}, window={"size": 1}, augment=augment)
    np.testing.assert_array_equal(kit.pixels_of(output.records()[0]["mask"][0][0])[..., 0], mask)


def with_corners(pattern, objects):
    own = kit.frame("a_1.jpg", objects)
    corners = {pattern.format(c[0], c[1:]): own[f"image/object/bbox/{c}"] for c in kit.CORNERS}
    return {name: own[name] for name in ("image/encoded", "image/filename")} | corners


@pytest.mark.slow
@pytest.mark.parametrize("sections", [{"augment": {"steps": CROP_LEFT}}, {"window": {"size": 1}}])
@pytest.mark.parametrize(
    ("pattern", "classes"), [("bbox/{}{}", "class/text"), ("image/bbox/{}{}", "image/class/text"), ("{}{}", "labels")]
)
def test_classes_that_lie_apart_from_their_boxes_are_not_left_behind(tmp_path, pattern, classes, sections):
    with pytest.raises(JobError, match="per_object"):
        kit.run(tmp_path, [with_corners(pattern, SQUARES) | {classes: list(SQUARES)}], **sections)
    mapped = {"layout": {"per_object": [classes]}}
    (record,) = kit.run(tmp_path, input=mapped, augment={"steps": CROP_LEFT}, window={"size": 1}).records()
    assert record["region/label/string"] == [[b"green", b"blue"]]
    kit.assert_boxes_cover_their_colours(record["image/encoded"][0][0], kit.boxes_of(record, 0), [b"green", b"blue"])


def test_a_list_whose_length_varies_with_the_boxes_is_asked_about(tmp_path):
    frames = [kit.frame("a", SQUARES) | {"scores": [0.1, 0.2, 0.3]}, kit.frame("b") | {"scores": [0.1]}]
    with pytest.raises(JobError, match=r"per_object: \['scores'\]"):
        kit.run(tmp_path, frames, augment={"steps": CROP_LEFT})


@pytest.mark.parametrize("name", ["image/object/center", "image/object/rotation_y", "image/object/location"])
def test_an_objects_pose_is_not_left_stale(tmp_path, name):
    with pytest.raises(JobError, match="would not follow"):
        only(tmp_path, kit.frame("a") | {name: [0.3, 0.4]}, [{"Fliplr": 1}])


@pytest.mark.slow
@pytest.mark.parametrize("order", ["x1 y1 x2 y2", "x0 y0 x1 y1", "left top right bottom", "x_min y_min x_max y_max"])
def test_the_mapping_that_a_refusal_drafts_is_right(tmp_path, order):
    features = {"image": kit.frame("a")["image/encoded"]} | dict(zip(order.split(), (30, 20, 60, 44), strict=True))
    with pytest.raises(JobError, match="would not follow") as refusal:
        only(tmp_path, features, [{"Fliplr": 1}])
    layout = yaml.safe_load(next(line for line in str(refusal.value).splitlines() if "boxes: " in line))
    (record,) = kit.run(tmp_path, input={"layout": layout}, augment={"steps": [{"Fliplr": 1}]}).records()
    assert [record[name][0] for name in order.split()] == [36, 20, 66, 44]


def saved(pixels, kind="PNG", palette=None):
    image, file = Image.fromarray(pixels), io.BytesIO()
    if palette:
        image.putpalette(palette)
    image.save(file, kind)
    return file.getvalue()


INSIDE = (kit.painted({"red": (30, 20, 60, 44)}, shade=0)[..., 0] > 0).astype(np.uint8)
MASKS = {
    "jpeg": saved(INSIDE * 255, "JPEG"),
    "palette without black": saved(INSIDE, palette=[68, 1, 84, 253, 231, 36]),
    "palette with black second": saved(1 - INSIDE, palette=[255, 255, 255, 0, 0, 0]),
    "alpha alone": saved(np.dstack([np.full_like(INSIDE, 255)] * 3 + [INSIDE * 255])),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", MASKS)
def test_masks_as_tools_save_them(tmp_path, kind):
    record = only(tmp_path, kit.frame("a") | {"image/object/mask": MASKS[kind]}, [{"Fliplr": 1}])
    assert np.array_equal(kit.pixels_of(record["image/object/mask"][0])[..., 0] > 0, INSIDE[:, ::-1])
    np.testing.assert_allclose(kit.boxes_of(record)[0] * [96, 64, 96, 64], [36, 20, 66, 44], atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("kind", MASKS)
def test_load_reads_such_masks_where_no_recipe_has_rewritten_them(tmp_path, kind):
    output = kit.run(tmp_path, [kit.frame("a") | {"image/object/mask": MASKS[kind]}])
    (element,) = load(output.folder, masks=True)
    assert np.array_equal(element["masks"][0], INSIDE)


def test_a_layer_keeps_its_indices_and_its_palette(tmp_path):
    palette = list(range(48))
    features = kit.frame("a") | {"classes_map": saved(INSIDE * 15, palette=palette)}
    job = {"input": {"layout": {"layers": ["classes_map"]}}, "augment": {"steps": [{"Fliplr": 1}]}}
    layer = Image.open(io.BytesIO(kit.run(tmp_path, [features], **job).records()[0]["classes_map"][0]))
    assert layer.getpalette() == palette and np.array_equal(layer, INSIDE[:, ::-1] * 15)


@pytest.mark.parametrize(
    "names", [["1", "2"], ["point_0", "point_1"], ["左眼", "右眼"], ["ojo_izq", "ojo_der"], ["", ""]]
)
def test_keypoint_names_that_tell_no_side_are_as_good_as_none(names):
    with pytest.raises(JobError, match="keypoint_pairs"):
        mirror_order(names, 2, None)


def test_keypoint_names_that_tell_a_side_or_the_midline():
    assert mirror_order(["FL_wheel", "FR_wheel", "badge"], 3, None) == [1, 0, 2]
    assert mirror_order(["nose", "tail_base", "middle_2"], 3, None) == [0, 1, 2]


def test_a_draft_knows_centres_by_their_names():
    assert boxes_draft(["cx", "cy", "h", "w"], str) == "{feature: [cx, cy, w, h], format: cxcywh, units: pixels}"


def test_values_that_are_kept_can_still_go_with_their_boxes(tmp_path):
    name = "image/object/rotation_y"
    with pytest.raises(JobError, match=f"per_object: ..{name}"):
        only(tmp_path, kit.frame("a", SQUARES) | {name: [1, 2, 3]}, CROP_LEFT)
    output = kit.run(tmp_path, input={"layout": {"keep": name, "per_object": name}}, augment={"steps": CROP_LEFT})
    assert output.records()[0][name] == [2, 3]


def test_track_ids_are_asked_about_though_every_frame_has_as_many_boxes(tmp_path):
    with pytest.raises(JobError, match=r"per_object: \['track_ids'\]"):
        only(tmp_path, kit.frame("a", SQUARES) | {"track_ids": [7, 8, 9], "wind": [0.1, 0.2]}, CROP_LEFT)


def test_a_lone_boxs_class_is_not_lost_in_a_window(tmp_path):
    frame = with_corners("{}{}", None) | {"class": "red"}
    with pytest.raises(JobError, match="may be their classes"):
        kit.run(tmp_path, [frame], window={"size": 1})


@pytest.mark.slow
@pytest.mark.parametrize("window", [None, {"size": 1}])
def test_a_layers_stated_size_is_refreshed(tmp_path, window):
    frame = kit.frame("a") | {"seg/encoded": saved(INSIDE), "seg/width": 96, "seg/height": 64}
    job = {"input": {"layout": {"layers": "seg/encoded"}}, "augment": {"steps": CROP_LEFT}, "window": window}
    assert np.ravel(kit.run(tmp_path, [frame], **job).records()[0]["seg/width"]) == [64]


@pytest.mark.slow
@pytest.mark.parametrize("window", [None, {"size": 1}])
@pytest.mark.parametrize("steps", [None, [{"Fliplr": 1}]])
def test_large_bare_pixels_come_out_as_their_own_records(tmp_path, window, steps):
    pictures = [kit.painted({"red": (n, 90, 60, 110)}, 160, 120, shade=0) for n in range(20)]
    blank, size = bytes(pictures[0].size), {"height": 120, "width": 160}
    records = [{"blank": blank, "image": one.tobytes(), "n": n} | size for n, one in enumerate(pictures)]
    job = {"input": {"layout": {"keep": "blank"}}, "window": window, "augment": steps and {"steps": steps}}
    written = kit.run(tmp_path, records, **job).records()
    assert len(written) == 20
    for record in written:
        pixels = kit.pixels_of(record["image/encoded"][0][0]).tobytes() if window else record["image"][0]
        assert pixels == pictures[np.ravel(record["n"])[0]][:, :: -1 if steps else 1].tobytes()
