"""`load` and `Dataset` on TFRecords that no job wrote."""

import io

import kit
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from PIL import Image
from public_data import public
from readers import read_both

import augbeam
from augbeam import DataError, Dataset, JobError

NAME, IDS, TEXTS = "image/filename", "image/object/class/label", "image/object/class/text"
TWO = {"red": (10, 8, 34, 30), "blue": (50, 30, 86, 58)}


def refused(error, message, path, *arguments, **options):
    for reader in (augbeam.load, Dataset):
        with pytest.raises(error, match=message):
            reader(path, *arguments, **options)


@pytest.mark.slow
@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_a_folder_a_glob_and_a_list(tmp_path, compression):
    files = [kit.write(tmp_path / f"{n}.rec", [kit.frame(f"{n}.jpg", TWO)] * n, compression) for n in range(3)]
    for path in (tmp_path, tmp_path / "*.rec", files):
        assert [one[NAME] for one in read_both(path, features=NAME)] == [b"1.jpg", b"2.jpg", b"2.jpg"]
    assert len(augbeam.load(tmp_path)) == 3
    assert augbeam.class_names(tmp_path) == {1: "red", 3: "blue"}


def test_an_address(tmp_path):
    kit.write(tmp_path / "a", kit.named(["a.jpg", "b.jpg"]))
    tf.io.write_file("ram://other/records/a.tfrecord", (tmp_path / "a").read_bytes())
    for path in ("ram://other/records/a.tfrecord", "ram://other/records/*.tfrecord"):
        assert [one[NAME] for one in augbeam.load(path, features=NAME)] == [b"a.jpg", b"b.jpg"]


def test_files_named_as_splits_are_never_mixed(tmp_path):
    for name in ("train", "valid"):
        kit.write(tmp_path / f"{name}.record", kit.named([name]))
    refused(JobError, r"has the splits \['train', 'val'\]", tmp_path)
    refused(JobError, "has no split 'test'", tmp_path, "test")
    for path, split in ((tmp_path, "val"), (tmp_path, "valid"), (tmp_path / "valid.record", None)):
        assert [one[NAME] for one in read_both(path, split, features=NAME)] == [b"valid"]


def test_classes_without_ids_need_a_label_map(tmp_path):
    path = kit.write(tmp_path / "a.tfrecord", [{n: v for n, v in kit.frame("a", TWO).items() if n != IDS}])
    refused(DataError, r"\['blue', 'red'\]. Give label_map=", path)
    refused(DataError, r"\['blue'\]. Give label_map=", path, label_map=["red"])
    (tmp_path / "map.pbtxt").write_text('item { id: 7 name: "red" } item { id: 9 name: "blue" }')
    for label_map, ids in ((["cat", "blue", "red"], [3, 2]), (tmp_path / "map.pbtxt", [7, 9])):
        assert read_both(path, label_map=label_map)[0]["labels"].tolist() == ids


def test_a_class_with_two_ids_is_refused_until_the_ids_are_dropped(tmp_path):
    path = kit.write(tmp_path / "a.tfrecord", [kit.frame("a", TWO), kit.frame("b", TWO) | {IDS: [3, 1]}])
    refused(DataError, "'blue' is both 1 and 3", path)
    refused(DataError, "in label_map", path, label_map=["red", "blue"])
    elements = read_both(path, label_map=["red", "blue"], layout={"drop": IDS})
    assert [one["labels"].tolist() for one in elements] == [[1, 2], [1, 2]]


def test_boxes_are_mended_as_a_job_mends_them(tmp_path):
    over = kit.frame("a", TWO) | {"image/object/bbox/xmax": [0.5, 1.005]}
    assert read_both(kit.write(tmp_path / "a.tfrecord", [over]))[0]["boxes"][:, 2].tolist() == [0.5, 1]
    flat = kit.frame("a", {"red": (10, 8, 10, 30), "blue": TWO["blue"]})
    (one,) = read_both(kit.write(tmp_path / "b.tfrecord", [flat]), features=[NAME, TEXTS])
    assert (one["labels"].tolist(), one[TEXTS].tolist(), one[NAME]) == ([3, -1], [b"blue", b""], b"a")


def test_a_photograph_is_turned_where_its_labels_are_for_the_upright_picture(tmp_path):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(kit.painted(TWO))).save(file, "JPEG", exif=exif, quality=95)
    path = kit.write(tmp_path / "a.tfrecord", [kit.frame("a", TWO) | {"image/encoded": file.getvalue()}])
    (one,) = read_both(path, units="pixels")
    assert_allclose(one["boxes"], [kit.extent_of(one["image"], colour) for colour in TWO], atol=1.01)


def test_what_cannot_be_read_is_named_before_training(tmp_path):
    path = kit.write(tmp_path / "a.tfrecord", [kit.frame("a"), kit.frame("b") | {"image/object/bbox/xmax": [60.0]}])
    refused(DataError, r"a.tfrecord, record 1: bad box.* set layout.boxes", path)
    path = kit.write(path, [kit.frame("a")])
    refused(
        JobError, "no record has a feature 'image/object/clas/label'", path, layout={"label": "image/object/clas/label"}
    )
    refused(JobError, "^layout.imag: unknown key", path, layout={"imag": "x"})
    refused(DataError, "no file matches", tmp_path / "b.tfrecord")
    path.write_bytes(path.read_bytes()[:-9])
    refused(DataError, "record 0: cut-off record", path)
    path.write_bytes(b"")
    refused(DataError, "every file is empty", path)


@pytest.mark.slow
@pytest.mark.parametrize(("format", "reader"), [("yolo", "Ultralytics"), ("coco", "pycocotools")])
def test_an_output_of_another_format_names_its_reader(tmp_path, format, reader):
    output = kit.run(tmp_path, [kit.frame("a.jpg")], output={"format": format})
    refused(JobError, f"{format.upper()} output, not TFRecords. {reader}", output.folder)


def test_an_output_takes_no_layout(clips):
    refused(JobError, "Leave out layout", clips.folder, layout="tfod")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["serengeti-seq", "tfod-masks", "imagenet-style-shards/*train*", "atari-gzip-noext"])
def test_public_sets_give_what_a_job_gives(tmp_path, name):
    def labels(path):
        return sorted(str(one.get("boxes")) + str(one["image"].sum()) for one in Dataset(path))

    folder, _, pattern = name.partition("/")
    path = public(folder) / pattern
    assert labels(path) == labels(kit.run(tmp_path, input={"path": str(path)}).folder)
