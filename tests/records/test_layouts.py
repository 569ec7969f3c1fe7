"""Records as public tools write them, made with TensorFlow and painted, through a whole job."""

import base64
import hashlib
import io
import re
from pathlib import Path

import cv2
import kit
import numpy as np
import pytest
import tensorflow as tf
import yaml
from PIL import Image

from augbeam import DataError, JobError
from augbeam.core.settings.input import InputSettings
from augbeam.pipeline.inspect.findings import inspect
from augbeam.records.layout.detect import Signature, find_layout

pytestmark = pytest.mark.slow

OBJECTS = {"red": (4, 8, 20, 30), "green": (40, 10, 62, 34), "blue": (68, 36, 88, 58)}
PIXELS = kit.painted(OBJECTS)
JPEG, PNG = kit.encoded(PIXELS, ".jpg"), kit.encoded(PIXELS)
IN_PIXELS = np.array(list(OBJECTS.values()))
BOXES = IN_PIXELS / [96, 64, 96, 64]
NAMES, IDS = list(OBJECTS), [1, 2, 3]
MASK = np.uint8(PIXELS[..., 1] > 200)

CROP_AND_FLIP = {"steps": [{"Crop": {"px": [0, 0, 0, 24], "keep_size": False}}, {"Fliplr": 1.0}]}
LEFT = [b"green", b"blue"]  # the red object is cropped away


def moved(pixels):
    return pixels[:, 24:][:, ::-1]


def corners(stem, boxes=BOXES):
    return {stem + corner: values for corner, values in zip(kit.CORNERS, boxes.T, strict=True)}


def each_step(features, steps=2):
    return {name: [values] * steps for name, values in features.items()}


def in_corners(stem, scale=1):
    return lambda record: np.array([record[stem + corner] for corner in kit.CORNERS]).T / scale


def in_tfds(name):
    return lambda record: np.reshape(record[name], (-1, 4))[:, [1, 0, 3, 2]]


def documented(heading):
    """The `layout` of the job file under a heading of the manual."""
    page = (Path(__file__).parents[2] / "docs/layouts.md").read_text()
    return yaml.safe_load(re.search(rf"{heading}\n.*?```yaml\n(.*?)```", page, re.DOTALL)[1])["input"]["layout"]


def findings_of(folder):
    return inspect(InputSettings(path=folder), progress=False)


SIZE = {"image/height": 64, "image/width": 96}
TFOD = {"image/encoded": JPEG, **SIZE, **corners("image/object/bbox/")}
YXYX = BOXES[:, [1, 0, 3, 2]].ravel()
TFOD_BOXES = in_corners("image/object/bbox/")

# A record; its layout's name; how to find its boxes; what its other features become; the classes in a window.
EXAMPLES = {
    "TF Object Detection, Open Images": (
        TFOD
        | {"image/object/class/text": NAMES, "image/object/class/label": IDS, "image/object/group_of": [1, 0, 1]}
        | {"image/class/label": [7, 8, 9], "image/object/depiction": [1, 1, 0]},
        "tfod",
        TFOD_BOXES,
        {"image/object/class/text": LEFT, "image/object/depiction": [1, 0], "image/class/label": [7, 8, 9]},
        LEFT,
    ),
    "SSD-TensorFlow": (
        TFOD
        | {"image/object/bbox/label": IDS, "image/object/bbox/label_text": NAMES, "image/shape": [64, 96, 3]}
        | {"image/object/bbox/difficult": [1, 0, 1], "image/object/bbox/truncated": [0, 0, 1], "image/format": "JPEG"},
        "tfod",
        TFOD_BOXES,
        {"image/shape": [64, 72, 3], "image/object/bbox/difficult": [0, 1], "image/object/class/label": None},
        LEFT,
    ),
    "ImageNet": (
        TFOD | {"image/class/synset": "n01", "image/class/label": 5, "image/object/bbox/label": IDS},
        "imagenet",
        TFOD_BOXES,
        {"image/object/bbox/label": [2, 3], "image/class/label": [5], "image/width": [72]},
        [b"2", b"3"],
    ),
    "counts of objects": (
        TFOD | {"image/object/class/text": NAMES, "image/object/num": 3, "num_boxes": 3, "image/num_objects": 3},
        "tfod",
        TFOD_BOXES,
        {"image/object/num": [2], "num_boxes": [2], "image/num_objects": [2]},
        LEFT,
    ),
    "TFDS COCO and VOC": (
        {"image": JPEG, "objects/bbox": YXYX, "objects/label": [0, 1, 2], "objects/pose": IDS, "labels": [0, 1, 2]},
        "tfds",
        in_tfds("objects/bbox"),
        {"objects/label": [1, 2], "objects/pose": [2, 3], "labels": [0, 1, 2]},
        [b"1", b"2"],
    ),
    "TFDS WIDER FACE": (
        {"image": JPEG, "faces/bbox": YXYX, "faces/blur": IDS},
        "tfds",
        in_tfds("faces/bbox"),
        {"faces/blur": [2, 3]},
        [b"(no class)"] * 2,
    ),
    "TFDS Open Images": (
        {"image": JPEG, "bobjects/bbox": YXYX, "bobjects/label": IDS, "objects/label": [4, 5, 6, 7]},
        "tfds",
        in_tfds("bobjects/bbox"),
        {"bobjects/label": [2, 3], "objects/label": [4, 5, 6, 7]},
        [b"2", b"3"],
    ),
    "TFDS with categories": (
        {"image": JPEG, "objects/bbox": YXYX, "objects/category": IDS},
        "tfds",
        in_tfds("objects/bbox"),
        {"objects/category": [2, 3]},
        [b"2", b"3"],
    ),
    "corners under image/, and an image that is not": (
        {"image_raw": JPEG, **SIZE, **corners("image/bbox/"), "image/bbox/class": NAMES},
        "generic",
        in_corners("image/bbox/"),
        {"image/bbox/class": LEFT, "image/width": [72]},
        LEFT,
    ),
    "a frame number beside the image": (
        {"jpeg": JPEG, "frame": 7, "rows": 64, "cols": 96, **corners("box_"), "box_label": NAMES},
        "generic",
        in_corners("box_"),
        {"frame": [7], "cols": [72], "box_label": LEFT},
        LEFT,
    ),
}


@pytest.mark.parametrize("kind", EXAMPLES)
def test_examples_keep_their_layout(tmp_path, kind):
    features, name, boxes_of, expected, _ = EXAMPLES[kind]
    image = next(name for name, value in features.items() if value is JPEG)
    (record,) = kit.run(tmp_path, [features], augment=CROP_AND_FLIP).records()
    kit.assert_boxes_cover_their_colours(record[image][0], boxes_of(record), LEFT)
    assert {name: record.get(name) for name in expected} == expected
    findings = findings_of(tmp_path / "in")
    assert ([layout["name"] for layout in findings["layouts"]], findings["problems"]) == ([name], [])


def test_examples_of_every_layout_become_windows_that_can_be_read_again(tmp_path):
    records = [one[0] | {"image/filename": f"{kind}_{n}.jpg"} for kind, one in EXAMPLES.items() for n in (1, 2)]
    windows = kit.run(tmp_path, records, augment=CROP_AND_FLIP, window={"size": 2}).records()
    classes = {window["clip/media_id"][0].decode(): window["region/label/string"] for window in windows}
    assert classes == {kind: [one[-1]] * 2 for kind, one in EXAMPLES.items()}
    for window in windows:
        kit.assert_boxes_cover_their_colours(window["image/encoded"][1][0], kit.boxes_of(window, 1), LEFT)
    findings = findings_of(tmp_path / "out")
    assert (findings["records"]["good"], findings["boxes"]["total"]) == (len(EXAMPLES), 4 * len(EXAMPLES))


REGIONS = corners("region/bbox/") | {"region/label/string": NAMES}
FRAMES = {"image/encoded": [JPEG] * 2, "image/timestamp": [0, 40_000]}
SEQUENCES = {
    "tfod_sequence": (SIZE, FRAMES | each_step(REGIONS | {"region/is_annotated": 1, "region/label/index": IDS})),
    "context_rcnn": (
        SIZE | {"image/context_features": [0.5] * 8, "image/context_feature_length": 4, "image/format": "JPG"},
        FRAMES | each_step(REGIONS | {"image/location": "D03"}),
    ),
    "mediasequence": (
        SIZE | {"image/frame_rate": 25.0, "clip/label/string": "waving", "clip/label/index": 3},
        FRAMES | each_step(REGIONS | {"region/num_regions": 3}) | {"region/timestamp": [0, 40_000]},
    ),
}


@pytest.mark.parametrize("window", [None, {"size": 2}])
def test_sequences(tmp_path, window):
    records = [kit.sequence(context | {"clip/media_id": name}, lists) for name, (context, lists) in SEQUENCES.items()]
    written = kit.run(tmp_path, records, augment=CROP_AND_FLIP, window=window).records()
    assert [layout["name"] for layout in findings_of(tmp_path / "in")["layouts"]] == list(SEQUENCES)
    assert len(written) == len(SEQUENCES)
    for record in written:
        context, lists = SEQUENCES[record["clip/media_id"][0].decode()]
        assert record.keys() >= context.keys() | lists.keys()
        assert (record["image/width"], record["region/label/string"]) == ([72], [LEFT] * 2)
        assert record.get("region/num_regions", [[2]] * 2) == [[2]] * 2
        for step in (0, 1):
            kit.assert_boxes_cover_their_colours(record["image/encoded"][step][0], kit.boxes_of(record, step), LEFT)


def test_boxes_on_key_frames_alone_stay_with_their_frame(tmp_path):
    blank = kit.encoded(kit.painted({}), ".jpg")
    lists = {
        "image/encoded": [blank, JPEG, blank],
        "image/timestamp": [0, 40_000, 80_000],
        "region/timestamp": [39_000],
    }
    records = [kit.sequence(SIZE, lists | each_step(REGIONS, 1))]
    (record,) = kit.run(tmp_path, records, augment=CROP_AND_FLIP).records()
    assert record["region/timestamp"] == [[39_000]]
    kit.assert_boxes_cover_their_colours(record["image/encoded"][1][0], kit.boxes_of(record, 0), LEFT)
    (window,) = kit.run(tmp_path, overwrite=True, augment=CROP_AND_FLIP, window={"size": 3}).records()
    assert (window["region/label/string"], window["region/is_annotated"]) == ([[], LEFT, []], [[0], [1], [0]])


def test_a_sound_track_is_kept_whole_and_stops_windows(tmp_path):
    records = [kit.sequence({"clip/label/index": 3}, FRAMES | {"WAVEFORM/feature/floats": [[0.25] * 100]})]
    (record,) = kit.run(tmp_path, records, augment=CROP_AND_FLIP).records()
    assert (record["WAVEFORM/feature/floats"], record["clip/label/index"]) == ([[0.25] * 100], [3])
    with pytest.raises(JobError, match="WAVEFORM/feature/floats"):
        kit.run(tmp_path, overwrite=True, window={"size": 1})


def test_frames_and_their_masks_in_one_list_each(tmp_path):
    records = [{"video/frames": [PNG] * 3, "video/segmentations": [kit.encoded(MASK)] * 3, "metadata/width": 96}]
    with pytest.raises(JobError, match="video/segmentations"):
        kit.run(tmp_path, records, augment=CROP_AND_FLIP)
    layers = {"layout": {"layers": ["video/segmentations"]}}
    (record,) = kit.run(tmp_path, input=layers, augment=CROP_AND_FLIP).records()
    assert record["metadata/width"] == [72]
    np.testing.assert_array_equal([kit.pixels_of(one) for one in record["video/frames"]], [moved(PIXELS)] * 3)
    np.testing.assert_array_equal(
        [kit.pixels_of(one)[..., 0] for one in record["video/segmentations"]], [moved(MASK)] * 3
    )
    with pytest.raises(DataError, match="has 2 images for 3 frames"):
        kit.run(tmp_path / "short", [records[0] | {"video/segmentations": [PNG] * 2}], input=layers)


def test_boxes_that_belong_to_no_frame_are_refused(tmp_path):
    records = [{"video": [PNG] * 3, "at": YXYX}, kit.sequence({"at": YXYX}, {"video": [PNG] * 3})]
    layout = {"boxes": {"feature": "at", "format": "yxyx", "units": "normalized"}}
    with pytest.raises(
        DataError, match=r"one list of the whole record.*\n.*in the context, so nothing says which frame"
    ):
        kit.run(tmp_path, records, input={"layout": layout}, augment=CROP_AND_FLIP)


def test_a_step_for_each_box(tmp_path):
    sizes = IN_PIXELS[:, 2:] - IN_PIXELS[:, :2]
    rows = np.hstack([IN_PIXELS[:, :2] + sizes / 2, sizes, np.arange(18).reshape(3, 6)])
    records = [kit.sequence({"image": JPEG}, {"Box Vectors": list(rows)})]
    with pytest.raises(JobError, match=r"boxes: \{feature: 'Box Vectors', columns: "):
        kit.run(tmp_path, records, augment=CROP_AND_FLIP)
    layout = documented("One step for each box")
    (record,) = kit.run(tmp_path, input={"layout": layout}, augment=CROP_AND_FLIP).records()
    written = np.array(record["Box Vectors"])
    np.testing.assert_array_equal(written[:, 4:], rows[1:, 4:])
    boxes = np.hstack([written[:, :2] - written[:, 2:4] / 2, written[:, :2] + written[:, 2:4] / 2])
    kit.assert_boxes_cover_their_colours(record["image"][0], boxes / [72, 64, 72, 64], LEFT)


def from_bytes(values):
    return np.frombuffer(values[0], np.uint8)


def from_tensor(values):
    return tf.io.parse_tensor(values[0], tf.uint8).numpy()


STATED = {"height": 64, "width": 96, "channels": 3}, {"height": [64], "width": [72], "channels": [3]}
# How the pixels are stored and read back, and the features that give their shape before and after.
STORED = {
    "encoded": (PNG, lambda values: kit.pixels_of(values[0]), *STATED),
    "bytes": (PIXELS.tobytes(), from_bytes, *STATED),
    "integers": (PIXELS.ravel(), np.array, *STATED),
    "base64": (base64.urlsafe_b64encode(PIXELS), lambda v: from_bytes([tf.io.decode_base64(v[0]).numpy()]), *STATED),
    "tensor": (tf.io.serialize_tensor(PIXELS).numpy(), from_tensor, {}, {}),
    "depth": (PIXELS.tobytes(), from_bytes, {"height": 64, "width": 96, "depth": 3}, {"width": [72], "depth": [3]}),
    "shape": (PIXELS.tobytes(), from_bytes, {"shape": [64, 96, 3]}, {"shape": [64, 72, 3]}),
    "packed shape": (
        PIXELS.tobytes(),
        from_bytes,
        {"image/shape": np.int32([64, 96, 3]).tobytes()},
        {"image/shape": [np.int32([64, 72, 3]).tobytes()]},
    ),
}


@pytest.fixture(scope="module")
def stored_in_each_way(tmp_path_factory):
    records = [{"image": stored, "target": 1, "id": way, **shape} for way, (stored, _, shape, _) in STORED.items()]
    folder = tmp_path_factory.mktemp("stored")
    return folder, {one["id"][0].decode(): one for one in kit.run(folder, records, augment=CROP_AND_FLIP).records()}


@pytest.mark.parametrize("way", STORED)
def test_pixels_stay_stored_as_they_were(stored_in_each_way, way):
    (_, pixels_of, _, new_shape), record = STORED[way], stored_in_each_way[1][way]
    np.testing.assert_array_equal(pixels_of(record["image"]).reshape(64, 72, 3), moved(PIXELS))
    assert {name: record[name] for name in (*new_shape, "target")} == new_shape | {"target": [1]}


def test_pixels_become_png_in_windows(stored_in_each_way):
    windows = kit.run(stored_in_each_way[0], overwrite=True, window={"size": 1}).records()
    np.testing.assert_array_equal(
        [kit.pixels_of(one["image/encoded"][0][0]) for one in windows], [PIXELS] * len(STORED)
    )


def test_a_tensor_is_written_as_tensorflow_would_write_it(tmp_path):
    pictures = [MASK, np.uint16(PIXELS) * 257, np.zeros((200, 300, 4), np.uint8)]
    records = [{"image_raw": tf.io.serialize_tensor(pixels).numpy()} for pixels in pictures]
    written = {record["image_raw"][0] for record in kit.run(tmp_path, records, augment=CROP_AND_FLIP).records()}
    assert written == {tf.io.serialize_tensor(moved(pixels)).numpy() for pixels in pictures}


def test_pixels_whose_shape_is_under_other_names_with_a_mask(tmp_path):
    records = [{"pixels": PIXELS.tobytes(), "lines": 64, "samples": 96, "mask": MASK.tobytes()}]
    layout = documented("An image and its size")
    (record,) = kit.run(tmp_path, records, input={"layout": layout}, augment=CROP_AND_FLIP).records()
    assert (record["pixels"], record["mask"]) == ([moved(PIXELS).tobytes()], [moved(MASK).tobytes()])
    assert (record["lines"], record["samples"]) == ([64], [72])
    with pytest.raises(DataError, match="a layer is not stored as the image is"):
        kit.run(tmp_path / "short", [records[0] | {"mask": b"\0"}], input={"layout": layout}, augment=CROP_AND_FLIP)


def test_pixels_that_cannot_be_used_are_refused_with_the_cause(tmp_path):
    causes = {
        "floats or wide integers": np.float32(PIXELS).tobytes(),
        "not uint8 values": np.float32(PIXELS).ravel(),
        "tensor of floats": tf.io.serialize_tensor(np.float32(PIXELS)).numpy(),
        r"shape \[2, 64, 96, 3\]": tf.io.serialize_tensor(np.stack([PIXELS] * 2)).numpy(),
        "truncated image": tf.io.serialize_tensor(PIXELS).numpy()[:-9],
    }
    with pytest.raises(DataError, match=".*\n.*".join(causes)):
        kit.run(tmp_path, [{"image": stored, **STATED[0]} for stored in causes.values()])


def test_what_points_into_the_image_is_neither_left_behind_nor_overwritten(tmp_path):
    attached = [
        ("image/segmentation/class/encoded", kit.encoded(MASK)),
        ("image/depth", kit.encoded(MASK)),
        ("depth", np.float32(MASK).ravel()),
        ("image/depth", MASK.ravel()),
        ("gtboxes_and_label", np.int32(IN_PIXELS).tobytes()),
    ]
    records = [{"image/encoded": PNG, name: values} for name, values in attached]
    for record, (name, _) in zip(records, attached, strict=True):
        with pytest.raises(JobError, match=f"'{name}' would not follow"):
            kit.run(tmp_path, [record], augment=CROP_AND_FLIP)
    written = kit.run(tmp_path, records, augment={"steps": [{"Add": 10}]}).records()
    written.sort(key=lambda record: record["augbeam/source_record"])
    for record, (name, values) in zip(written, attached, strict=True):
        assert record[name] == kit.values_of(kit.feature(values))


def test_a_segmentation_moves_as_a_layer(tmp_path):
    name = "image/segmentation/class/encoded"
    records = [{"image/encoded": JPEG, name: kit.encoded(MASK * 7), "image/segmentation/class/format": "png"}]
    (record,) = kit.run(tmp_path, records, input={"layout": {"layers": [name]}}, augment=CROP_AND_FLIP).records()
    np.testing.assert_array_equal(kit.pixels_of(record[name][0])[..., 0], moved(MASK) * 7)


@pytest.mark.parametrize(
    ("names", "are_spatial"),
    [
        ("bbox bboxs head_bbox bndbox BoundingBoxes gt_boxes boxes_and_labels ground_truth coords xmins", True),
        ("x1 y1 x_min y_min xs ys xcenter ycenter left top right bottom landmarks/nose_x bbox/width", True),
        ("tracks/bboxes/ragged_flat_values image/object/bbox/x3 image/object/polygon segmentation_mask", True),
        ("num_keypoints has_mask gt_classes box_scores mask/format checkpoint_idx top_speed max index sex", False),
    ],
)
def test_names_that_sound_spatial(names, are_spatial):
    signature = Signature((("image/encoded", "bytes"), *((name, "float") for name in names.split())), None)
    assert find_layout(signature, "auto").spatial == (tuple(names.split()) if are_spatial else ())


def saved(image, format, **settings):
    file = io.BytesIO()
    image.save(file, format, **settings)
    return file.getvalue()


def oriented(pixels, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(Image.fromarray(pixels), "JPEG", exif=exif, quality=95)


def assert_covered_in_every_decoder(record):
    (data,) = record["image/encoded"]
    turned_if_tagged = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    assert turned_if_tagged.shape[:2] == (record["image/height"][0], record["image/width"][0])
    for one in (data, kit.encoded(turned_if_tagged)):
        kit.assert_boxes_cover_their_colours(one, kit.boxes_of(record), record["image/object/class/text"])


@pytest.mark.parametrize("augment", [None, CROP_AND_FLIP])
def test_boxes_in_records_refer_to_the_stored_pixels_unless_the_stored_size_says_otherwise(tmp_path, augment):
    pictures = [oriented(PIXELS, 3), oriented(PIXELS, 6), oriented(np.rot90(PIXELS), 6)]
    records = [kit.frame(f"{index}.jpg", OBJECTS) | {"image/encoded": data} for index, data in enumerate(pictures)]
    for record in (written := kit.run(tmp_path, records, augment=augment).records()):
        assert_covered_in_every_decoder(record)
        assert len(kit.boxes_of(record)) == (2 if augment else 3)
    assert len(written) == 3


@pytest.mark.parametrize("augment", [None, CROP_AND_FLIP])
def test_boxes_in_folders_refer_to_the_picture_as_shown(tmp_path, augment):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/classes.txt").write_text("\n".join(NAMES))
    for orientation, turns in ((3, 2), (6, 1)):
        (tmp_path / f"in/{orientation}.jpg").write_bytes(oriented(np.rot90(PIXELS, turns), orientation))
        rows = np.hstack([[[0], [1], [2]], (BOXES[:, :2] + BOXES[:, 2:]) / 2, BOXES[:, 2:] - BOXES[:, :2]])
        np.savetxt(tmp_path / f"in/{orientation}.txt", rows, "%g")
    for record in (written := kit.run(tmp_path, augment=augment).records()):
        assert_covered_in_every_decoder(record)
        assert len(kit.boxes_of(record)) == (2 if augment else 3)
    assert len(written) == 2


def test_the_format_comes_from_the_bytes_and_lossless_stays_lossless(tmp_path):
    image, deep = Image.fromarray(PIXELS), np.uint16(PIXELS) * 257 + 1
    pictures = {
        "png": PNG,
        "rgba": saved(image.convert("RGBA"), "PNG"),
        "deep": kit.encoded(deep),
        "cmyk": saved(image.convert("CMYK"), "JPEG"),
        "progressive": saved(image, "JPEG", progressive=True),
        "truncated": JPEG[:-100],
    }
    records = [
        kit.frame(name, OBJECTS) | {"image/encoded": data, "image/key/sha256": "0"} for name, data in pictures.items()
    ]
    output = kit.run(tmp_path, records, input={"max_rejects": 1}, augment=CROP_AND_FLIP)
    assert [(reject["record"], reject["reason"]) for reject in output.reasons()] == [(5, "truncated image")]
    written = {record["image/filename"][0].decode(): record for record in output.records()}
    for name, record in written.items():
        (data,) = record["image/encoded"]
        assert record["image/format"] == [Image.open(io.BytesIO(data)).format.lower().encode()]
        assert record["image/key/sha256"] == [hashlib.sha256(data).hexdigest().encode()]
        if name in ("cmyk", "progressive"):
            kit.assert_boxes_cover_their_colours(data, kit.boxes_of(record), LEFT)
    for name, pixels in {"png": PIXELS, "rgba": np.asarray(image.convert("RGBA")), "deep": deep}.items():
        np.testing.assert_array_equal(
            tf.io.decode_png(written[name]["image/encoded"][0], dtype=pixels.dtype), moved(pixels)
        )


def test_shards_are_told_by_their_contents_whatever_lies_among_them(tmp_path):
    for name, compression in {"a.tfrecord": "GZIP", "b": "ZLIB", "c.gz": "", "d.bin": "GZIP"}.items():
        kit.write(tmp_path / "in" / name, kit.named([name]), compression)
    (tmp_path / "in/e.tfrecord").touch()
    (tmp_path / "in/label_map.pbtxt").write_text("item { id: 1 name: 'red' }")
    (tmp_path / "in/LICENSE").write_text("Free to use.")
    written = kit.run(tmp_path, augment={"steps": kit.MOVES}).records()
    assert sorted(record["image/filename"] for record in written) == [[b"a.tfrecord"], [b"b"], [b"c.gz"], [b"d.bin"]]
