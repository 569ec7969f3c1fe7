import hashlib
import io
import json
import pickle
from array import array

import numpy as np
import pytest
import shapely
from folder_fixtures import BOX, YOLO, boxes, coco, frames, labels, masks, only, picture, scanned, voc
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from augbeam.core.errors import AugbeamError, BadRecord, DataError, JobError
from augbeam.core.images.masks import Polygons, Runs, fill_polygons, fill_runs
from augbeam.records.example import encode

SAME = [
    ("a.xml", voc()),
    ("a.XML", '\n<?xml version="1.0"?>\n' + voc(" cat\n", box=("2e1", "10.0", " +60 ", "30,0"), size=("200.0", 100))),
    ("a.jpg.xml", voc(size=(0, 0)).replace("bndbox", "BndBox").replace("<annotation", '<annotation xmlns="x"')),
    (
        "a.xml",
        voc(extra="<part><name>ear</name><bndbox><xmin>1</xmin></bndbox></part><difficult>Unspecified</difficult>"),
    ),
    ("a.txt", YOLO),
    ("A.TXT", "\n# boxes\n 0.0\t2e-1  .2 0.20 +0.2 \n\n"),
    ("a.txt", "0,0.2,0.2,0.2,0.2"),
    ("a.txt", "0 0,2 0,2 0,200 0,2"),
    ("a.txt", "cat 0.2 0.2 0.2 0.2"),
    ("set.json", json.dumps(coco(), indent=1)),
    ("set.json", json.dumps(coco(image_id="0", category_id=1.0, bbox=["20", 1e1, "40.0", 20], segmentation=[[]]))),
    ("set.json", json.dumps(coco(image={"width": None})).replace("bbox", "BBox").replace("images", "Images")),
]


@pytest.mark.parametrize(("name", "text"), SAME, ids=range(len(SAME)))
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_every_spelling_gives_the_same_box(tmp_path, name, text, encoding, newline):
    files = {"a.jpg": None, name: text.replace("\n", newline).encode(encoding), "classes.txt": "cat"}
    found = scanned(tmp_path, files)
    assert (boxes(only(found)), labels(only(found)), found.notes) == ([BOX], [(1, "cat")], {})


def test_a_record_has_the_files_own_bytes_and_says_what_they_are(tmp_path):
    data = picture(format="PNG")
    xml = voc(extra="<difficult>1</difficult><pose>Left</pose><trackid>4</trackid>")
    image = scanned(tmp_path, {"in/a.jpg": data, "in/a.xml": xml}).images[0]
    features = pickle.loads(pickle.dumps(image)).record().context
    expected = {
        "encoded": data,
        "filename": b"in/a.jpg",
        "source_id": b"in/a.jpg",
        "format": b"png",
        "key/sha256": hashlib.sha256(data).hexdigest().encode(),
        "height": 100,
        "width": 200,
        "object/difficult": 1,
        "object/truncated": 0,
        "object/view": b"Left",
        "object/track/label": 4,
    }
    assert {key: list(features[f"image/{key}"]) for key in expected} == {key: [v] for key, v in expected.items()}


def test_an_image_without_objects_has_the_same_features_empty(tmp_path):
    entry = {"segmentation": [[20, 10, 60, 10, 60, 30]], "keypoints": [30, 20, 2]}
    found = scanned(tmp_path, {"a.jpg": None, "b.jpg": None, "set.json": coco(**entry)})
    full, empty = (image.record().context for image in found.images)
    assert found.notes == {"images without annotations": ["b.jpg"]}
    assert full.keys() == empty.keys()
    for key in (key for key in full if key.startswith("image/object/")):
        assert (len(empty[key]), getattr(empty[key], "dtype", list)) == (0, getattr(full[key], "dtype", list))


def test_only_a_pixel_of_overshoot_is_clipped_unless_the_job_says_so(tmp_path):
    features = only(scanned(tmp_path, {"a.jpg": None, "a.xml": voc(box=(-1, 50, 201, 60))}))
    assert boxes(features) == [[0, 0.5, 1, 0.6]]
    with pytest.raises(BadRecord, match=r"a\.xml, line 4: the box, x -2 to 288 .* set input\.clip_boxes to true"):
        only(scanned(tmp_path, {"a.xml": voc(box=(-2, 20, 288, 70))}))
    assert boxes(only(scanned(tmp_path, clip_boxes=True))) == [[0, 0.2, 1, 0.7]]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("files", [{"a.xml": voc()}, {"a.txt": YOLO}, {"set.json": coco()}], ids=list)
def test_boxes_refer_to_the_picture_as_shown(tmp_path, orientation, files):
    (frame,) = frames(scanned(tmp_path, {"a.jpg": picture(orientation)} | files))
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(picture(orientation))))
    red = shown.getchannel("R").point(lambda value: value > 128).getbbox()
    assert np.allclose(frame.boxes[0][0] * (shown.size * 2), red)
    assert np.array_equal(frame.picture.pixels[..., 0] > 128, np.asarray(shown)[..., 0] > 128)


def test_a_stated_size_can_say_that_boxes_refer_to_the_stored_pixels(tmp_path):
    (frame,) = frames(scanned(tmp_path, {"a.jpg": picture(6), "a.xml": voc(size=(100, 200), box=(10, 140, 30, 180))}))
    assert np.allclose(frame.boxes[0], [[0.1, 0.7, 0.3, 0.9]])
    assert frame.picture.pixels.shape == (200, 100, 3) and frame.picture.pixels[140:180, 10:30, 0].min() > 128


BOMB = "<!DOCTYPE a [" + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9)) + "]><annotation>&e9;"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", voc(size=(400, 200)), "size as 400x200, but the image is 200x100"),
        ("a.xml", voc(size=(100, 200)), "size as 100x200"),
        ("a.xml", voc(box=(1, 2, "NaN", 4)), "line 6: <xmax> is 'NaN'"),
        ("a.xml", "\n\n" + voc(box=(1, 2, "", 4)), "line 8: <xmax> is missing"),
        ("a.xml", voc(box=(1, 2, "1,234", 4)), "thousands or decimals"),
        ("a.xml", voc(name=""), "line 4: this <object> has no <name>"),
        ("a.xml", voc().replace("bndbox", "robndbox"), "rotated box"),
        ("a.xml", voc().replace("object", "thing"), "in no <object>"),
        ("a.xml", voc(name="R&D"), "line 5: the XML is broken"),
        ("a.xml", "", "the XML is broken"),
        ("a.xml", BOMB, "entities are not read"),
        ("a.xml", "<annotation>" * 100_000, "nested over 50 deep"),
        ("a.txt", YOLO + "0 0.2 0.2 0.2", "line 2: there are 4 values"),
        ("a.txt", "0 0.2 0.2 0.2 0.2 0.93", "may be a confidence"),
        ("a.txt", "0 40 20 40 20", "40 looks like pixels"),
        ("a.txt", "-1 0.2 0.2 0.2 0.2", "the class is -1"),
        ("a.txt", "0 0.2 0.2 0.2 0.2 0.3 0.3 2", "kpt_shape"),
        ("set.json", coco(category_id=9), r"annotations\[0\]: its category_id, 9,"),
        ("set.json", coco(bbox=[1, 2, 3, 4, 45]), "has 5 values"),
        ("set.json", coco(bbox=[1, 2, None, 4]), "`bbox` is missing"),
        ("set.json", coco(bbox=None, box=[1, 2, 3, 4]), "`box` but no `bbox`"),
        ("set.json", coco(segmentation={"size": [10, 20], "counts": [200]}), "mask is 20x10"),
        ("set.json", coco(segmentation={"size": [100, 200], "counts": [10**15]}), "do not add up"),
        ("set.json", coco("a.jpg", "a.jpg"), "both describe this image"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_fault_in_one_images_labels_spoils_that_image_alone(tmp_path, name, content, message):
    spoilt, other = scanned(tmp_path, {"a.jpg": None, "b.jpg": None, name: content}).images
    with pytest.raises(BadRecord, match=f"{name}.*{message}"):
        spoilt.record()
    assert boxes(other.record().context) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(coco(), indent=1)[:-40], r"line \d+, column \d+"),
        ("[" * 1_000_000, "nested too deeply"),
        ([{"image_id": 1, "score": 0.5}], "is not COCO JSON"),
        (coco("a.jpg", "b.jpg", image={"id": 3}), "'b.jpg' has the id 3, as 'a.jpg' has"),
        (coco(image_id=None), "no `image_id`"),
        (coco(bbox=[0.1, 0.1, 0.2, 0.2]), "fractions of the image's size"),
        (coco() | {"annotations": [{"image_id": 0, "caption": "A cat."}]}, "holds captions"),
        (coco() | {"annotations": [{"image_id": 0, "segments_info": []}]}, "panoptic"),
        (coco(categories=[{"id": 1, "name": "a"}, {"id": 1, "name": "b"}]), "'b' has the id of 'a'"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_fault_in_a_whole_file_stops_the_scan(tmp_path, content, message):
    with pytest.raises(DataError, match=f"set.json.*{message}"):
        scanned(tmp_path, {"a.jpg": None, "set.json": content}, annotations="set.json")


@pytest.mark.parametrize(
    ("categories", "used", "names"),
    [
        ([(1, "cat", ""), (13, "dog", "")], 13, {1: "cat", 13: "dog"}),
        ([(0, "cat", ""), (1, "dog", "")], 1, {1: "cat", 2: "dog"}),
        ([(0, "pets", "none"), (1, "dog", "pets")], 1, {1: "dog"}),
        ([(0, "dog", "none"), (1, "dog", "dog")], 1, {1: "dog"}),
        ([(0, "_background_", ""), (1, "dog", "")], 1, {1: "dog"}),
        ([("d", "dog", ""), ("c", "cat", "")], "d", {1: "cat", 2: "dog"}),
    ],
)
def test_coco_classes_keep_their_ids_unless_one_is_0(tmp_path, categories, used, names):
    categories = [dict(zip(("id", "name", "supercategory"), each, strict=True)) for each in categories]
    found = scanned(tmp_path, {"a.jpg": None, "set.json": coco(categories=categories, category_id=used)})
    assert (found.label_map.names, labels(only(found))) == (names, [(max(names), "dog")])


@pytest.mark.parametrize("files", [{"a.xml": voc("Cat")}, {"a.txt": YOLO, "classes.txt": "cat"}, {"s.json": coco()}])
def test_a_given_label_map_gives_the_ids(tmp_path, files):
    files = files | {"a.jpg": None, "m.pbtxt": "item { id: 7 name: 'cat' }", "n.pbtxt": "item { id: 1 name: 'cats' }"}
    assert labels(only(scanned(tmp_path, files, label_map="m.pbtxt"))) == [(7, "cat")]
    with pytest.raises(BadRecord, match=r"not in the label map\. Did you mean 'cats'"):
        only(scanned(tmp_path, label_map="n.pbtxt"))


def test_yolo_class_numbers_are_never_guessed(tmp_path):
    files = {"set/a.jpg": None, "set/a.txt": "1 0.2 0.2 0.2 0.2", "pets.txt": "cat\ndog", "one.txt": "cat"}
    files["gaps.pbtxt"] = "item { id: 2 name: 'cat' } item { id: 3 name: 'dog' }"
    assert labels(only(scanned(tmp_path, files, "set"))) == [(2, "class_1")]
    assert labels(only(scanned(tmp_path, root="set", label_map="pets.txt"))) == [(2, "dog")]
    with pytest.raises(BadRecord, match="class 1 is not among the 1"):
        only(scanned(tmp_path, root="set", label_map="one.txt"))
    with pytest.raises(JobError, match="gaps"):
        scanned(tmp_path, root="set", label_map="gaps.pbtxt")
    with pytest.raises(JobError, match="give 'dog' different numbers"):
        scanned(tmp_path, {"set/classes.txt": "dog\ncat"}, "set", label_map="pets.txt")


def test_data_yaml_tells_polygons_from_keypoints(tmp_path):
    files = {"a.jpg": None, "a.txt": "0 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3"}
    with pytest.raises(DataError, match="a polygon or a box with keypoints"):
        scanned(tmp_path, files)
    features = only(scanned(tmp_path, {"data.yaml": "names: [cat]"}))
    assert (boxes(features), masks(features)[0][10:30, 20:60].sum(), masks(features)[0].sum()) == ([BOX], 800, 800)
    files = {"a.txt": "0 0.2 0.2 0.2 0.2 0.25 0.125 0 0", "data.yaml": "names: [cat]\nkpt_shape: [2, 2]"}
    features = only(scanned(tmp_path, files))
    points = [features[f"image/object/keypoint/{key}"].tolist() for key in ("x", "y", "visibility", "num")]
    assert (boxes(features), points) == ([BOX], [[0.25, 0], [0.125, 0], [2, 0], [1]])


def test_every_object_gets_every_keypoint_of_the_set(tmp_path):
    kinds = [{"id": 1, "name": "cat", "keypoints": ["nose", "tail"]}, {"id": 2, "name": "car", "keypoints": ["hub"]}]
    content = coco(categories=kinds, keypoints=[50, 25, 1, 7, 7, 0])
    content["annotations"].append(content["annotations"][0] | {"category_id": 2, "keypoints": [100, 50, 2]})
    features = only(scanned(tmp_path, {"a.jpg": None, "set.json": content}))
    assert features["image/object/keypoint/text"] == [b"nose", b"tail", b"hub"] * 2
    assert features["image/object/keypoint/x"].tolist() == [0.25, 0, 0, 0, 0, 0.5]
    assert features["image/object/keypoint/visibility"].tolist() == [1, 0, 0, 0, 0, 2]


RUNS = [2010, *[20, 80] * 39, 20, 14070]
PACKED = "jn1d0`2" + "0" * 77 + "Ve="  # pycocotools' encoding of the same


@pytest.mark.parametrize(
    "segmentation",
    [
        [[20, 10, 60, 10, 60, 30, 20, 30]],
        [20, 10, 60, 10, 60, 30, 20, 30],
        [[20, 10], [60, 10], [60, 30], [20, 30]],
        [[20, 10, 50, 10, 50, 30, 20, 30], [40, 10, 60, 10, 60, 30, 40, 30]],
        {"size": [100, 200], "counts": RUNS},
        {"size": [100, 200], "counts": PACKED},
    ],
    ids=range(6),
)
def test_a_mask_covers_exactly_the_painted_object(tmp_path, segmentation):
    features = only(scanned(tmp_path, {"a.jpg": None, "set.json": coco(bbox=[], segmentation=segmentation)}))
    assert np.array_equal(masks(features)[0], np.asarray(Image.open(io.BytesIO(picture())))[..., 0] > 128)
    assert (boxes(features), features["image/object/area"].tolist()) == ([BOX], [800])


def test_an_object_without_a_mask_among_others_gets_one_of_no_weight(tmp_path):
    content = coco(segmentation=[[20, 10, 60, 10, 60, 30]])
    content["annotations"] += coco()["annotations"]
    found = scanned(tmp_path, {"a.jpg": None, "set.json": content})
    assert [mask.sum() for mask in masks(only(found))] == [400, 800]
    assert only(found)["image/object/mask/weight"].tolist() == [1, 0]
    assert found.notes == {"images with an object that has no mask": ["a.jpg"]}


def test_a_camera_trap_label_without_a_box_is_the_images(tmp_path):
    kinds = [{"id": 0, "name": "empty"}, {"id": 1, "name": "cat"}]
    content = coco("a.jpg", "b.jpg", categories=kinds, bbox=None)
    content["annotations"][1]["category_id"] = 0
    records = [i.record().context for i in scanned(tmp_path, {"a.jpg": None, "b.jpg": None, "s.json": content}).images]
    assert [(labels(each, "image"), boxes(each)) for each in records] == [([(1, "cat")], []), ([(0, "empty")], [])]


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(3, 12))
def test_polygons_hold_the_pixel_centres_that_shapely_says(seed, count):
    points = np.random.default_rng(seed).uniform(-10, 50, (count, 2))
    inside = shapely.contains_xy(shapely.Polygon(points), *np.meshgrid(np.arange(40) + 0.5, np.arange(30) + 0.5))
    mask = fill_polygons(Polygons((array("d", points.ravel()),)), 40, 30)
    assert np.array_equal(mask, inside) if inside.any() else 0 < mask.sum() <= count


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.booleans(), min_size=24, max_size=24))
def test_run_lengths_give_back_their_mask(bits):
    counts = np.diff([0, *np.flatnonzero(np.diff([0, *bits])), 24])
    assert np.array_equal(fill_runs(Runs(array("d", counts), 6, 4), 6, 4), np.reshape(bits, (4, 6), order="F"))


JUNK = st.recursive(
    st.sampled_from([None, True, 0, -1, 3, 0.5, 1e308, -1e308, 10**400, float("nan"), "", "x", "1", "\ud800"]),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.sampled_from(["size", "counts"]), inner),
    max_leaves=8,
)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.data(), JUNK)
def test_any_value_in_coco_json_gives_a_record_or_a_message(tmp_path_factory, data, junk):
    entry = {"segmentation": [[1, 1, 9, 1, 9, 9]], "keypoints": [1, 1, 2], "area": 3, "iscrowd": 0, "track_id": 1}
    kinds = [{"id": 1, "name": "cat", "keypoints": ["nose"], "supercategory": "pet"}]
    content = holder = coco(categories=kinds, image={"seq_id": "s", "frame_num": 0}, **entry)
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not isinstance(holder[key], dict | list) or data.draw(st.integers(0, 4)) == 4:
            break
        holder = holder[key]
    holder[key] = junk
    try:
        found = scanned(tmp_path_factory.getbasetemp() / "junk", {"a.jpg": None, "s.json": content}, "", "s.json")
        assert picture() in encode(found.images[0].record())
        assert found.label_map is None or found.label_map.to_pbtxt()
    except AugbeamError as error:
        assert "s.json" in str(error)


@pytest.mark.parametrize(
    ("degrees", "box"), [(0, BOX), (90.0, [0.15, 0, 0.25, 0.4]), (315, [0.09393, 0, 0.30607, 0.41213])]
)
def test_a_box_that_cvat_rotated_is_boxed_as_it_was_drawn(tmp_path, degrees, box):
    attribute = f"<attributes><attribute><name>rotation</name><value>{degrees}</value></attribute></attributes>"
    for name, content in (("a.json", coco(attributes={"rotation": degrees})), ("a.xml", voc(extra=attribute))):
        assert boxes(only(scanned(tmp_path / name[2:], {"a.jpg": None, name: content}))) == [box]


def test_an_object_that_labelme_deleted_is_left_out(tmp_path):
    files = {"a.jpg": None, "a.xml": voc(extra="<deleted>1</deleted>")}
    assert boxes(only(scanned(tmp_path, files, unlabelled="empty"))) == []


def test_an_oriented_box_may_stick_out(tmp_path):
    files = {"a.jpg": None, "a.txt": "0 -0.1 0.3 0.3 0.1 0.4 0.4 0.07 0.6", "data.yaml": "names: [ship]"}
    assert boxes(only(scanned(tmp_path, files))) == [[0, 0.1, 0.4, 0.6]]
