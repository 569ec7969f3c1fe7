"""No label is lost or made up in silence: it is read, or the job stops and names the setting that settles it."""

import re

import numpy as np
import pytest
from folder_fixtures import BOX, YOLO, boxes, classes_by_image, coco, frames, only, scanned, voc, write
from hypothesis import given, settings
from hypothesis import strategies as st

from augbeam.core.errors import AugbeamError, BadRecord, JobError
from augbeam.core.model import Origin
from augbeam.core.settings.input import InputSettings
from augbeam.core.storage.locate import locate
from augbeam.sources.discover import find_source, find_with_guesses

RING = [20, 10, 60, 10, 60, 30, 20, 30]
KITTI = " 0 0 0 20 10 60 30 0 0 0 0 0 0 0"


def source_of(path, **settings):
    return find_source(InputSettings(path=path, **settings), locate)


def drafted(path):
    source, settings, reasons = find_with_guesses(InputSettings(path=path), locate)
    assert all(f"input.{key}" in message for key, message in reasons.items())
    return source, {key: getattr(settings, key) for key in reasons}


def numbered(count, folder="images"):
    return {f"{folder}/{number}.jpg": None for number in range(count)}


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"gt_boxes/a.txt": YOLO}, "gt_boxes"),
        ({"export 3/a.xml": voc()}, "export 3"),
        ({"meta/may.json": coco()}, "meta/may.json"),
        ({"may.csv": "a.jpg,20,10,60,30,cat"}, "may.csv"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_labels_in_an_unusual_place_stop_the_job_with_the_setting_that_reads_them(tmp_path, files, place):
    write(tmp_path, files | {"photos/a.jpg": None})
    with pytest.raises(JobError, match=r"set input\.annotations to"):
        source_of(tmp_path / "photos")
    source, guessed = drafted(tmp_path / "photos")
    assert (guessed, boxes(only(source))) == ({"annotations": str(tmp_path / place)}, [BOX])
    assert not frames(source_of(tmp_path / "photos", annotations=False))[0].objects


def test_labels_that_an_archive_nested_are_not_lost(tmp_path):
    write(tmp_path, {"val/images/a.jpg": None, "val/labelTxt-v1.0/labelTxt/a.txt": "20 10 60 10 60 30 20 30 ship 0"})
    assert boxes(only(drafted(tmp_path / "val/images")[0])) == [BOX]


def test_labels_with_an_upload_hash_find_their_images(tmp_path):
    files = {"images/yard.jpg": None, "labels/0a1b2c3d-yard.txt": YOLO}
    assert boxes(only(scanned(tmp_path, files))) == [BOX]


@pytest.mark.parametrize(
    "files", [{"labels/a_v2.txt": YOLO}, {"a_v2.xml": voc(filename="")}, {"s.json": coco("b.jpg")}]
)
def test_labels_that_fit_no_image_stop_the_job(tmp_path, files):
    with pytest.raises(JobError, match=r"1 annotations are for images that are not there.*such as images/a\.jpg"):
        scanned(tmp_path / "set", files | {"images/a.jpg": None}, unlabelled="empty")


def test_most_labels_unused_stops_unless_the_job_narrowed_the_images_or_named_the_labels(tmp_path):
    write(tmp_path / "set", numbered(1) | {f"labels/{number}.txt": YOLO for number in range(3)})
    with pytest.raises(JobError, match=r"2 annotations are for images that are not there.*only 1 have one"):
        source_of(tmp_path / "set")
    source, guessed = drafted(tmp_path / "set")
    assert (list(guessed), boxes(only(source))) == (["annotations"], [BOX])
    write(tmp_path / "set", numbered(3))
    assert boxes(only(source_of(tmp_path / "set/images/0*.jpg"))) == [BOX]


def test_a_label_file_over_the_limit_spoils_its_image(tmp_path):
    with pytest.raises(BadRecord, match=r"a\.txt is over 32 MB"):
        only(scanned(tmp_path, {"a.jpg": None, "a.txt": YOLO * 2_000_000}))


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": "", "b.txt": "\n"},
        {"a.xml": "<annotation/>"},
        {"s.json": coco("a.jpg", "b.jpg") | {"annotations": []}},
    ],
    ids=list,
)
def test_labels_that_are_all_empty_stop_the_job_until_that_is_confirmed(tmp_path, files):
    with pytest.raises(JobError, match=r"set input\.unlabelled to empty"):
        scanned(tmp_path, files | {"a.jpg": None, "b.jpg": None})
    found = scanned(tmp_path, unlabelled="empty")
    assert [(frame.is_annotated, len(frame.objects[0])) for frame in frames(found)] == [(True, 0)] * 2


@pytest.mark.parametrize("label", [("txt", YOLO), ("xml", voc(filename=""))], ids=["yolo", "voc"])
def test_images_that_no_annotation_mentions_are_not_taken_to_be_empty(tmp_path, label):
    found = scanned(tmp_path, numbered(6) | {f"labels/0.{label[0]}": label[1]})
    assert re.search(r"5 of the 6 images.*Set input\.unlabelled to skip", str(found.undecided))
    assert [frame.is_annotated for frame in frames(found)] == [True] + [False] * 5
    empty, skipped = (scanned(tmp_path, unlabelled=choice) for choice in ("empty", "skip"))
    assert ([frame.is_annotated for frame in frames(empty)], empty.undecided) == ([True] * 6, None)
    assert ([image.name for image in skipped.images], skipped.undecided) == (["images/0.jpg"], None)
    assert len(skipped.notes["images without annotations, which are left out"]) == 5


def test_in_yolo_a_minority_without_files_are_background_unless_something_casts_doubt(tmp_path):
    files = numbered(5) | {f"labels/{number}.txt": YOLO for number in range(4)}
    found = scanned(tmp_path / "plain/set", files)
    assert found.undecided is None and all(frame.is_annotated for frame in frames(found))
    assert "'4 (1)'" in str(scanned(tmp_path / "misnamed/set", files | {"labels/4 (1).txt": YOLO}).undecided)
    assert "No image in new/ has" in str(scanned(tmp_path / "folder/set", files | {"new/a.jpg": None}).undecided)


def test_a_camera_trap_species_without_a_box_is_not_an_empty_picture(tmp_path):
    content = coco("a.jpg", "b.jpg", image={"seq_id": "s7", "frame_num": 3})
    del content["annotations"][1]["bbox"]
    found = frames(scanned(tmp_path, {"a.jpg": None, "b.jpg": None, "s.json": content}))
    assert [(one.is_annotated, one.sequence, one.number) for one in found] == [(True, "s7", 3), (False, "s7", 3)]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"bbox": [20, 70, 40, 20], "segmentation": [RING]}, "box has y from 70 to 90, but its outline from 10 to 30"),
        ({"bbox": [], "segmentation": []}, "has no box, while others do"),
        ({"bbox": [20, 10, 40, 20], "segmentation": [RING * 25_000]}, "100,000 points, and the limit is 50,000"),
    ],
    ids=["box away from its polygon", "empty box", "huge polygon"],
)
def test_a_coco_object_that_cannot_be_trusted_spoils_its_image(tmp_path, entry, message):
    content = coco()
    content["annotations"].append({"image_id": 0, "category_id": 1} | entry)
    with pytest.raises(BadRecord, match=rf"annotations\[1\]: .*{message}"):
        only(scanned(tmp_path, {"a.jpg": None, "s.json": content}))


def test_the_box_of_a_partly_hidden_object_may_be_larger_than_its_mask(tmp_path):
    content = coco(segmentation=[[20, 10, 30, 10, 30, 15]])
    assert boxes(only(scanned(tmp_path, {"a.jpg": None, "s.json": content}))) == [BOX]


def test_a_repeated_row_is_one_box_and_is_counted(tmp_path):
    found = scanned(tmp_path, {"a.jpg": None, "a.txt": YOLO * 2 + "1" + YOLO[1:], "data.yaml": "names: [cat, dog]"})
    assert classes_by_image(found) == {"a.jpg": ["cat", "dog"]}
    assert found.notes == {"repeated boxes, which are written once": ["a.jpg, line 2"]}


def test_keypoints_without_a_box_get_the_box_around_them(tmp_path):
    content = coco(bbox=None, keypoints=[20, 10, 2, 60, 30, 1, 0, 0, 0])
    assert boxes(only(scanned(tmp_path, {"a.jpg": None, "s.json": content}))) == [BOX]


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": "0 0.2 0.2 0.2 0.2 7"},
        {"a.txt": "0 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3 7", "data.yaml": "nc: 1"},
        {"a.txt": "0 0.2 0.2 0.2 0.2 0.2 0.2 2 7", "data.yaml": "path: .\rnames: [cat]\rkpt_shape: [1, 3]\r"},
        {"s.json": coco(instance_id=7)},
    ],
    ids=["box", "polygon", "keypoints", "coco"],
)
def test_track_ids_are_read(tmp_path, files):
    record = only(scanned(tmp_path, {"a.jpg": None} | files))
    assert (boxes(record), record["image/object/track/label"].tolist()) == ([BOX], [7])


def test_a_confidence_of_one_is_not_a_track_id(tmp_path):
    with pytest.raises(BadRecord, match="not a track id"):
        only(scanned(tmp_path, {"a.jpg": None, "a.txt": "0 0.2 0.2 0.2 0.2 1\n0 0.6 0.6 0.2 0.2 1"}))


def test_the_classes_that_lvis_rules_out_follow_the_label_map(tmp_path):
    categories = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
    files = {"a.jpg": None, "s.json": coco(categories=categories, image={"neg_category_ids": [2]}), "m.txt": "dog\ncat"}
    assert only(scanned(tmp_path, files, label_map="m.txt"))["image/neg_category_ids"].tolist() == [1]


@pytest.mark.parametrize(
    ("flip", "names"), [("[1, 0]", ("left_ear", "right_ear")), ("[0, 1]", ("middle_0", "middle_1"))]
)
def test_keypoint_names_are_used_where_they_agree_with_flip_idx(tmp_path, flip, names):
    listing = f"names: [cat]\nkpt_shape: [2, 2]\nflip_idx: {flip}\nkpt_names: {{0: [left_ear, right_ear]}}"
    found = scanned(tmp_path, {"a.jpg": None, "a.txt": "0 0.2 0.2 0.2 0.2 .1 .1 .3 .3", "data.yaml": listing})
    assert frames(found)[0].objects[0].keypoint_names == names
    assert (found.label_map.kpt_shape, str(list(found.label_map.flip_idx))) == ((2, 2), flip)


def test_a_data_yaml_as_the_path_gives_its_own_images_splits_and_classes(tmp_path):
    files = {
        f"set/{kind}/{name}.{end}": text
        for name in ("x/a", "y/b", "z/c")
        for kind, end, text in (("images", "jpg", None), ("labels", "txt", YOLO))
    }
    write(tmp_path, files | {"set/val.txt": "./images/y/b.jpg", "set/other.json": coco("a.jpg")})
    write(tmp_path, {"pets.yaml": "path: set\ntrain: images/x\nval: val.txt\ntest: images/none\nnames: [cat]"})
    source = source_of(tmp_path / "pets.yaml")
    found = [(frame.name, frame.split, frame.classes()) for frame in frames(source)]
    assert found == [("images/x/a.jpg", "train", ["cat"]), ("images/y/b.jpg", "val", ["cat"])]
    assert (source.splits, source_of(tmp_path / "pets.yaml", merge_splits=True).splits) == (("train", "val"), ())
    write(tmp_path, {"set/val.txt": "./images/y/gone.jpg"})
    with pytest.raises(JobError, match=r"no image for \./images/y/gone\.jpg"):
        source_of(tmp_path / "pets.yaml")
    write(tmp_path, {"pets.yaml": "train: set/images/x\nval: lost\nnames: [cat]"})
    with pytest.raises(JobError, match="`val: lost`, which is not there"):
        source_of(tmp_path / "pets.yaml")


def test_images_in_no_split_of_a_divided_set_stop_the_job(tmp_path):
    write(tmp_path / "set", dict.fromkeys(["train/a.jpg", "val/b.jpg", "holdout/c.jpg"]))
    with pytest.raises(JobError, match=r"such as holdout/c\.jpg, are in none"):
        source_of(tmp_path / "set")
    source, _ = drafted(tmp_path / "set")
    assert [(frame.name, frame.split) for frame in frames(source)] == [("train/a.jpg", "train"), ("val/b.jpg", "val")]


def labels_for(format, classes):
    """The files, by their names, that give each image its class."""
    if format == "coco":
        names = sorted(set(classes.values()))
        content = coco(*classes, categories=[{"id": id, "name": name} for id, name in enumerate(names, 1)])
        for entry, name in zip(content["annotations"], classes.values(), strict=True):
            entry.update(category_id=names.index(name) + 1, bbox=[20, 10, 40, 20])
        return {"boxes.json": content}
    if format == "csv":
        return {"boxes.csv": "".join(f"{image},20,10,60,30,{name}\n" for image, name in classes.items())}
    extension, content = {
        "voc": ("xml", lambda name: voc(name, filename="")),
        "kitti": ("txt", lambda name: name + KITTI),
        "yolo": ("txt", lambda name: str(["cat", "dog"].index(name)) + YOLO[1:]),
        "labelme": ("json", lambda name: {"shapes": [{"label": name, "points": np.reshape(RING, (4, 2)).tolist()}]}),
    }[format]
    return {f"{image.rpartition('.')[0]}.{extension}": content(name) for image, name in classes.items()}


PLACES = [  # of a split's images, and of its labels
    ("{s}/{i}", "{s}/{l}"),
    ("{i}/{s}", "{l}/{s}"),
    ("{s}", "{s}"),
    ("{s}_{i}", "{s}_{l}"),
    ("{s}", "{l}/{s}"),
    ("{s}/{i}", "{s}"),
]


@pytest.mark.slow
@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from(["coco", "csv", "voc", "kitti", "yolo", "labelme"]),
    st.sampled_from(PLACES),
    st.sampled_from(["images", "JPEGImages", "photos", "rgb"]),
    st.sampled_from(["labels", "Annotations", "gt_boxes", "export2", "ann"]),
    st.sampled_from([("train", "val"), ("train2017", "valid2017"), ("training", "test")]),
    st.sampled_from(["{n}", "{s}{n}", "Shot {n}.v2"]),
    st.sampled_from(["", "", "", "0a1b2c3d-", "old_"]),
    st.booleans(),
)
def test_no_layout_gives_a_lost_box_a_wrong_split_or_two_ids(
    tmp_path_factory, format, places, images, labels, splits, pattern, prefix, is_whole
):
    top, files, truth = tmp_path_factory.mktemp("layout") / "work/pets", {"classes.txt": "cat\ndog"}, {}
    for split, names in zip(splits, (["cat", "dog", "cat"], ["dog", "dog"]), strict=True):
        folder, label_folder = (place.format(s=split, i=images, l=labels) for place in places)
        own = {f"{pattern.format(s=split[0], n=number)}.jpg": name for number, name in enumerate(names)}
        truth |= {str(top / folder / image): (name, split[:2]) for image, name in own.items()}
        files |= {f"{folder}/{image}": None for image in own}
        written = labels_for(format, {prefix + image: name for image, name in own.items()})
        files |= {f"{label_folder}/{name}": content for name, content in written.items()}
    write(top, files)
    try:
        source, _ = drafted(top if is_whole else top / folder)
        found = {str(image.file.location): image.frame(Origin("")) for image in source.images}
    except AugbeamError:
        is_unusual = labels in ("gt_boxes", "export2") or images in ("photos", "rgb") or places == PLACES[-1]
        assert prefix == "old_" or is_unusual
        return
    assert len(found) == (5 if is_whole else 2)
    for path, frame in found.items():
        name, split = truth[path]
        assert frame.classes() == [name] and np.allclose(frame.boxes[0], [BOX])
        assert frame.objects[0].class_ids == (["cat", "dog"].index(name) + 1,)
        assert (frame.split or "")[:2] == (split if is_whole else "")


@pytest.mark.parametrize(
    "files", [{"a.json": ""}, {"labels.csv": ""}, {"t.csv": "file,xmin,ymin,xmax,ymax\n"}], ids=list
)
def test_what_a_failed_export_leaves_stops_the_job(tmp_path, files):
    with pytest.raises(JobError, match="Export the labels again"):
        scanned(tmp_path, {"a.jpg": None} | files)


def test_an_unrelated_set_beside_the_input_is_left_alone(tmp_path):
    write(tmp_path / "data", {"holiday/a.jpg": None, "cars/b.xml": voc(filename="b.jpg")})
    assert not frames(source_of(tmp_path / "data/holiday"))[0].objects


@pytest.mark.parametrize("labels", ["labels", "labels/cam1"])
def test_a_subfolder_of_the_images_does_not_lose_its_labels(tmp_path, labels):
    write(tmp_path / "set", {"images/cam1/a.jpg": None, f"{labels}/a.txt": YOLO})
    assert boxes(only(drafted(tmp_path / "set/images/cam1")[0])) == [BOX]


def test_nothing_is_said_of_another_days_labels_or_of_a_marker_file(tmp_path):
    for day in "abc":
        write(tmp_path / f"days/{day}", {f"{day}.jpg": None, "labels.json": coco(f"{day}.jpg"), "_SUCCESS": ""})
    assert source_of([tmp_path / "days/a", tmp_path / "days/b"]).notes == {}
