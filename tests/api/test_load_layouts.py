"""Whatever a job writes, `load` and `Dataset` read alike: checked against painted objects and the input pixels."""

import base64
import io

import cv2
import kit
import numpy as np
import pytest
import tensorflow as tf
from kit import COLOURS, HEIGHT, WIDTH, example, floats, ints, sequence, strings
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from public_data import public
from readers import read_both

import augbeam
from augbeam import class_names

OBJECTS = {"red": (10, 8, 34, 30), "blue": (50, 30, 86, 58)}
PIXELS = kit.painted(OBJECTS)
PNG = kit.encoded(PIXELS)
BOXES = np.array(list(OBJECTS.values()), float)
FRACTIONS = BOXES / [WIDTH, HEIGHT, WIDTH, HEIGHT]
MIRROR = {"steps": [{"Fliplr": 1.0}]}


def loaded(output, by=None, **options):
    elements = read_both(output.folder, **options)
    return sorted(elements, key=by) if by else elements


def assert_covers(image, boxes, colours, within=1.01):
    for box, colour in zip(boxes, colours, strict=True):
        assert_allclose(box, kit.extent_of(image, colour), atol=within)


CENTRED = np.hstack([(BOXES[:, :2] + BOXES[:, 2:]) / 2, BOXES[:, 2:] - BOXES[:, :2]])
SIZED = np.hstack([BOXES[:, :2], CENTRED[:, 2:]])
WITH_BOXES = {
    "tfod": (kit.frame("a_1.png", OBJECTS, kind=".png"), "auto"),
    "tfds": (
        {
            "image": PNG,
            "image/filename": "a_1.png",
            "objects/bbox": floats(FRACTIONS[:, [1, 0, 3, 2]]),
            "objects/label": [1, 3],
        },
        "auto",
    ),
    "whole pixels": (
        {"jpg": PNG, "filename": "a_1.png", "kind": [1, 3]}
        | {name: ints(column) for name, column in zip("ltwh", SIZED.astype(int).T, strict=True)},
        {"image": "jpg", "label": "kind", "boxes": {"feature": list("ltwh"), "format": "xywh", "units": "pixels"}},
    ),
    "packed rows": (
        {"image": PNG, "filename": "a_1.png", "kind": [1, 3], "rows": floats(np.hstack([[[7], [9]], FRACTIONS]))},
        {
            "label": "kind",
            "boxes": {
                "feature": "rows",
                "columns": [1, 2, 3, 4],
                "row_length": 5,
                "format": "xyxy",
                "units": "normalized",
            },
        },
    ),
    "a step for each box": (
        sequence(
            {"image": PNG, "filename": "a_1.png"},
            {"Box Vectors": [floats([*box, 0.5]) for box in CENTRED], "kind": [1, 3]},
        ),
        {"label": "kind", "boxes": {"feature": "Box Vectors", "format": "cxcywh", "units": "pixels"}},
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("window", [None, {"size": 1}], ids=["records", "windows"])
@pytest.mark.parametrize("name", WITH_BOXES)
def test_boxes_cover_their_objects(tmp_path, name, window):
    record, layout = WITH_BOXES[name]
    output = kit.run(tmp_path, [record], input={"layout": layout}, augment=MIRROR, window=window)
    (one,) = loaded(output, units="pixels")
    image, boxes, labels = (one[key][0] if window else one[key] for key in ("image", "boxes", "labels"))
    assert_array_equal(image, PIXELS[:, ::-1])
    assert_covers(image, boxes, OBJECTS, within=0.01)
    assert labels.tolist() == [1, 3]


@pytest.mark.slow
@pytest.mark.parametrize("window", [None, {"size": 1}], ids=["records", "windows"])
def test_boxes_under_a_prefix_of_their_own(tmp_path, window):
    corners = {f"person/bbox/{corner}": values for corner, values in zip(kit.CORNERS, FRACTIONS.T, strict=True)}
    record = {"image/encoded": PNG, "image/filename": "a_1.png", "person/label": [4, 5], **corners}
    (one,) = loaded(kit.run(tmp_path, [record], window=window))
    assert_allclose(one["boxes"].reshape(2, 4), FRACTIONS, atol=1e-6)
    assert one["labels"].ravel().tolist() == [4, 5]


@pytest.mark.parametrize("name", WITH_BOXES)
def test_records_from_elsewhere_need_no_job(tmp_path, name):
    record, layout = WITH_BOXES[name]
    (one,) = read_both(kit.write(tmp_path / "a.tfrecord", [record]), layout=layout, units="pixels")
    assert_array_equal(one["image"], PIXELS)
    assert_covers(one["image"], one["boxes"], OBJECTS, within=0.01)
    assert one["labels"].tolist() == [1, 3]


@pytest.mark.slow
def test_ids_of_mixed_types_are_refused_and_not_left_out(tmp_path):
    output = kit.run(tmp_path, [kit.frame("a.jpg"), kit.frame("b.jpg") | {"image/object/class/label": 1.0}])
    with pytest.raises(augbeam.DataError, match="'image/object/class/label' has different types"):
        loaded(output)


def test_the_other_columns_of_a_row_can_be_asked_for(tmp_path):
    record, layout = WITH_BOXES["a step for each box"]
    empty = sequence({"image": PNG, "filename": "b.png"}, {"Box Vectors": [], "kind": []})
    output = kit.run(tmp_path, [record, empty], input={"layout": layout})
    none, two = loaded(output, by=lambda one: one["box_mask"].sum(), features=["Box Vectors"])
    assert two["Box Vectors"][:, 4].tolist() == [0.5, 0.5]
    assert not none["box_mask"].any()


def test_sequences_of_different_lengths_batch_to_the_longest(tmp_path):
    def clip(count):
        corners = {f"region/bbox/{c}": [floats(v)] * count for c, v in zip(kit.CORNERS, FRACTIONS.T, strict=True)}
        return sequence(
            {"clip/label/index": count},
            {"image/encoded": [PNG] * count, "region/label/string": [strings(OBJECTS)] * count, **corners},
        )

    output = kit.run(tmp_path, [clip(2), clip(10)])
    assert sorted(len(one["image"]) for one in loaded(output)) == [2, 10]
    (batch,) = loaded(output, batch_size=2, units="pixels")
    assert batch["image"].shape == (2, 10, HEIGHT, WIDTH, 3)
    assert_array_equal(batch["frame_mask"].sum(axis=1), batch["label"])
    assert_array_equal(batch["box_mask"].any(axis=2), batch["frame_mask"])
    assert_allclose(batch["boxes"][batch["frame_mask"]], [BOXES] * 12, atol=1e-4)
    assert set(batch["labels"][~batch["box_mask"]]) == {-1}


def test_regions_with_their_own_timestamps_go_to_their_frames(tmp_path):
    lists = {
        "image/encoded": [PNG] * 4,
        "image/timestamp": [0, 100, 200, 300],
        "region/timestamp": [110, 290],
        "region/label/index": [4, 5],
        "region/is_annotated": [1, 1],
    } | {f"region/bbox/{c}": list(map(floats, v)) for c, v in zip(kit.CORNERS, FRACTIONS.T, strict=True)}
    (one,) = loaded(kit.run(tmp_path, [sequence({}, lists)]))
    assert one["labels"][:, 0].tolist() == [-1, 4, -1, 5]
    assert one["is_annotated"].tolist() == [False, True, False, True]
    assert_allclose(one["boxes"][[1, 3], 0], FRACTIONS, atol=1e-6)


def test_a_stack_of_images_is_a_clip(tmp_path):
    def stack(count):
        return {"observations": [kit.encoded(np.full((8, 9), step, np.uint8)) for step in range(count)], "n": count}

    for one in loaded(kit.run(tmp_path, [stack(2), stack(12)]), features=["n"]):
        assert one["image"].shape == (one["n"], 8, 9, 1)
        assert one["image"][:, 0, 0, 0].tolist() == list(range(one["n"]))


def test_features_numbered_by_step_are_a_clip(tmp_path):
    def steps(count):
        parts = [{"camera": np.full((4, 5, 3), n, np.uint8).tobytes(), "action": [n, 0.5]} for n in range(count)]
        return {f"{step}/{name}": value for step, part in enumerate(parts) for name, value in part.items()}

    layout = {"image": "*/camera", "raw": {"height": 4, "width": 5}}
    output = kit.run(tmp_path, [steps(11), steps(2)], input={"layout": layout})
    for one, count in zip(loaded(output, by=lambda one: len(one["image"]), features="action"), (2, 11), strict=True):
        assert one["image"][:, 0, 0, 0].tolist() == one["action"][:, 0].tolist() == list(range(count))


RAW = {
    "bytes": lambda pixels: pixels.tobytes(),
    "base64": lambda pixels: base64.b64encode(pixels.tobytes()),
    "integers": ints,
    "tensor": lambda pixels: tf.io.serialize_tensor(pixels).numpy(),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "size_as"), [*((way, "numbers") for way in RAW), ("bytes", "shape"), ("bytes", "text"), ("bytes", "packed")]
)
def test_bare_pixels_of_several_sizes(tmp_path, way, size_as):
    arrays = [np.random.default_rng(0).integers(0, 256, (side, 9, 3), np.uint8) for side in (6, 7)]
    sizes = {
        "numbers": lambda shape: {"height": shape[0], "width": shape[1]},
        "text": lambda shape: {"height": str(shape[0]), "width": str(shape[1])},
        "packed": lambda shape: {"shape": np.array(shape).tobytes()},
        "shape": lambda shape: {"shape": shape},
    }[size_as]
    records = [{"image": RAW[way](pixels), "label": len(pixels)} | sizes(pixels.shape) for pixels in arrays]
    for one, pixels in zip(loaded(kit.run(tmp_path, records), by=lambda one: one["label"]), arrays, strict=True):
        assert_array_equal(one["image"], pixels)


def saved(pixels, kind, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


GREY = PIXELS[..., 0]
DEEP = np.random.default_rng(0).integers(0, 65536, (HEIGHT, WIDTH, 3), np.uint16)
RGBA, GREY_ALPHA = np.dstack([PIXELS, GREY]), np.dstack([GREY, GREY[::-1]])
AS_RGB = np.dstack([GREY] * 3)
PICTURES = {
    "grey": [(kit.encoded(GREY), GREY[..., None])],
    "16 bits": [(kit.encoded(DEEP), DEEP)],
    "alpha": [(saved(RGBA, "PNG"), RGBA)],
    "grey and alpha": [(saved(GREY_ALPHA, "PNG"), GREY_ALPHA)],
    "8 and 16 bits": [(kit.encoded(DEEP), DEEP), (PNG, PIXELS.astype(np.uint16) * 257)],
    "mixed channels": [(kit.encoded(GREY), AS_RGB), (saved(RGBA, "PNG"), PIXELS), (PNG, PIXELS)],
    "mixed formats": [
        (saved(PIXELS, "BMP"), PIXELS),
        (saved(PIXELS, "GIF"), PIXELS),
        (saved(PIXELS, "WEBP", lossless=True), PIXELS),
        (kit.encoded(GREY), AS_RGB),
    ],
    "tiff": [(saved(PIXELS, "TIFF"), PIXELS), (kit.encoded(GREY), AS_RGB)],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PICTURES)
def test_pixels_come_out_as_they_went_in(tmp_path, name):
    records = [{"image/encoded": data, "image/class/label": n} for n, (data, _) in enumerate(PICTURES[name])]
    output = kit.run(tmp_path, records)
    dataset = augbeam.load(output.folder)
    assert dataset.element_spec.keys() == {"image", "label"}
    assert dataset.element_spec["image"].shape.is_fully_defined()
    for one in loaded(output) + read_both(tmp_path / "in"):
        assert_array_equal(one["image"], PICTURES[name][one["label"]][1], strict=True)


def test_jpeg_is_decoded_as_opencv_decodes_it_and_channels_can_be_chosen(tmp_path):
    data = kit.encoded(PIXELS, ".jpg")
    output = kit.run(tmp_path, [{"image/encoded": data}])
    assert_array_equal(loaded(output)[0]["image"], cv2.imdecode(np.frombuffer(data, np.uint8), 1)[..., ::-1])
    assert_allclose(loaded(output, channels=1)[0]["image"][..., 0], cv2.cvtColor(PIXELS, cv2.COLOR_RGB2GRAY), atol=8)


def test_a_clip_whose_frames_differ_in_size_needs_a_size(tmp_path):
    output = kit.run(tmp_path, [sequence({}, {"image/encoded": [PNG, kit.encoded(PIXELS[:32])]})])
    with pytest.raises(augbeam.JobError, match="frames of different sizes"):
        loaded(output)
    assert loaded(output, size=(8, 8))[0]["image"].shape == (2, 8, 8, 3)


def with_shapes(name, objects, as_png):
    masks = [(kit.painted({colour: box}) == COLOURS[colour]).all(axis=2) for colour, box in objects.items()]
    corners = np.reshape(list(objects.values()), (-1, 2, 2)) / [WIDTH, HEIGHT]
    return kit.frame(name, objects, kind=".png") | {
        "image/object/mask": strings([kit.encoded(m.astype(np.uint8)) for m in masks]) if as_png else floats(masks),
        "image/object/keypoint/x": floats(corners[..., 0]),
        "image/object/keypoint/y": floats(corners[..., 1]),
        "image/object/keypoint/visibility": ints([2, 1, 2, 0][: 2 * len(objects)]),
    }


@pytest.mark.slow
@pytest.mark.parametrize(("as_png", "window"), [(True, None), (False, {"size": 2})])
def test_masks_and_keypoints_stay_on_their_objects(tmp_path, as_png, window):
    records = [with_shapes(f"a_{n}.png", objects, as_png) for n, objects in enumerate([{}, OBJECTS, {}])]
    output = kit.run(tmp_path, records, window=window)
    for options, scale in (({}, 1), ({"size": (200, 2 * WIDTH), "fit": "pad"}, 2)):
        (batch,) = loaded(output, batch_size=3, masks=True, units="pixels", **options)
        masks, points = batch["masks"][batch["box_mask"]], batch["keypoints"][batch["box_mask"]]
        assert batch["masks"].shape[-2:] == batch["image"].shape[-3:-1]
        assert_array_equal([kit.extent(mask) for mask in masks], BOXES * scale)
        assert_allclose(points[..., :2].reshape(2, 4), BOXES * scale * [[1, 1, 1, 1], [1, 1, 0, 0]], atol=1e-4)
        assert points[..., 2].tolist() == [[2, 1], [2, 0]]
        assert not batch["masks"][~batch["box_mask"]].any()
        assert not batch["keypoints"][~batch["box_mask"]].any()


def texts_only(name="a.png"):
    return {key: value for key, value in kit.frame(name, OBJECTS).items() if key != "image/object/class/label"}


def test_classes_that_are_only_text_are_numbered_by_name(tmp_path):
    latin = texts_only("b.png") | {"image/object/class/text": [b"caf\xe9", b"red"]}
    output = kit.run(tmp_path, [texts_only(), latin])
    assert sorted(one["labels"].tolist() for one in loaded(output)) == [[2, 3], [3, 1]]
    assert class_names(output.folder) == {1: "blue", 2: "caf\\xe9", 3: "red"}


def test_classes_take_their_ids_from_the_label_map(tmp_path):
    (tmp_path / "map.pbtxt").write_text('item { id: 7 name: "red" } item { id: 9 name: "blue" }')
    output = kit.run(tmp_path, [texts_only()], input={"label_map": str(tmp_path / "map.pbtxt")})
    assert loaded(output)[0]["labels"].tolist() == [7, 9]
    assert class_names(output.folder) == {7: "red", 9: "blue"}


def test_texts_beside_ids_get_the_same_ids(tmp_path):
    output = kit.run(tmp_path / "known", [texts_only(), kit.frame("b.png", OBJECTS)])
    assert [one["labels"].tolist() for one in loaded(output)] == [[1, 3], [1, 3]]
    output = kit.run(tmp_path / "unknown", [texts_only(), kit.frame("b.png")])
    names = class_names(output.folder)
    found = sorted([names[id] for id in one["labels"][one["box_mask"]]] for one in loaded(output))
    assert (found, names[1]) == ([["red"], ["red", "blue"]], "red")


@pytest.mark.slow
def test_a_whole_images_class_may_be_text_or_several(tmp_path):
    output = kit.run(tmp_path / "text", [{"image": PNG, "label": name} for name in ("dog", "cat")])
    assert {one["label"] for one in loaded(output)} == class_names(output.folder).keys() == {1, 2}
    output = kit.run(tmp_path / "several", [example({"image": PNG, "label": ids}) for ids in ([0], [4, 5])])
    assert sorted(loaded(output, batch_size=2)[0]["label"].tolist()) == [[0, -1], [4, 5]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "serengeti-seq",
        "tfod-masks",
        "imagenet-style-shards",
        "tfrecorder-raw-gzip/**/*.gz",
        "atari-gzip-noext",
        "tfds-fakes/starcraft_video",
        "voc-bccd",
    ],
)
def test_public_sets_give_every_frame_and_box_that_was_written(tmp_path, name):
    folder, _, pattern = name.partition("/")
    output = kit.run(tmp_path, input={"path": str(public(folder) / pattern)})
    options = {"batch_size": 8, "size": (16, 16), "masks": name == "tfod-masks"}
    batches = [one for split in output.ledger["splits"] or [None] for one in loaded(output, split=split, **options)]
    frames = sum(one["frame_mask"].sum() if "frame_mask" in one else len(one["image"]) for one in batches)
    assert frames == output.ledger["frames"]["written"] > 0
    assert sum(one["box_mask"].sum() for one in batches if "boxes" in one) == output.ledger["boxes"]["written"]
