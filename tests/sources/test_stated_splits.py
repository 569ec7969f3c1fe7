"""The splits, sequences and classes that a set states."""

import pytest
from folder_fixtures import YOLO, coco, labels, only, scanned, voc

from augbeam.sources.stated_splits import by_path, first_stated

CSV = "filename,class,xmin,ymin,xmax,ymax\n"
KITTI = " 0 0 0 20 10 60 30 0 0 0 0 0 0 0"


def splits(found):
    return {image.name.rpartition("/")[2][:-4]: image.annotation.split for image in found.images}


def pictures(folder=""):
    return {f"{folder}{name}.jpg": None for name in "abc"}


DIVIDED = {
    "folders": {"train/images/a.jpg": None, "valid/images/b.jpg": None, "test/images/c.jpg": None},
    "years": {"train2017/a.jpg": None, "val2017/b.jpg": None, "test2017/c.jpg": None},
    "long names": {
        f"Drone2019-{one}/images/{name}.jpg": None
        for one, name in zip(("train", "val", "test-dev"), "abc", strict=True)
    },
    "class folders": {"training/train/a.jpg": None, "validation/train/b.jpg": None, "testing/bus/c.jpg": None},
    "image sets": pictures("JPEGImages/")
    | {f"ImageSets/Main/{name}.txt": ids for name, ids in {"trainval": "a\nb", "val": "b\n", "test": "c"}.items()}
    | {"ImageSets/Main/cat_train.txt": "c -1", "ImageSets/Segmentation/val.txt": "a"},
    "darknet": pictures("obj/")
    | {"train.txt": "data/obj/a.jpg", "valid.txt": "data/obj/b.jpg", "test.txt": "obj/c.jpg"},
    "coco files": pictures("images/")
    | {
        f"annotations/instances_{one}.json": coco(f"{name}.jpg")
        for one, name in zip(("train", "val", "test"), "abc", strict=True)
    },
    "label folders": pictures("images/") | {f"labels/{one}.txt": YOLO for one in ("train/a", "val/b", "test/c")},
    "column": pictures()
    | {"t.csv": "split," + CSV + "TRAIN,a.jpg,x,1,1,9,9\nvalidation,b.jpg,x,1,1,9,9\nTest,c.jpg,x,1,1,9,9"},
    "data.yaml": {
        f"{one}.{kind}": content for one in ("x/a", "y/b", "z/c") for kind, content in (("jpg", None), ("txt", YOLO))
    }
    | {"data.yaml": "path: /home/me/set\ntrain: ../x\nval: [y]\ntest: /home/me/set/z\nnames: [cat]"},
}


@pytest.mark.parametrize("layout", DIVIDED)
def test_each_way_of_stating_a_split_is_read(tmp_path, layout):
    assert splits(scanned(tmp_path / "test_drive", DIVIDED[layout])) == {"a": "train", "b": "val", "c": "test"}


def test_image_sets_are_found_from_the_folder_of_images(tmp_path):
    assert splits(scanned(tmp_path, DIVIDED["image sets"], "JPEGImages")) == {"a": "train", "b": "val", "c": "test"}


@pytest.mark.parametrize(
    "files",
    [
        {"bus/a.jpg": None, "train/b.jpg": None},
        {"bullet train/a.jpg": None, "test tube/b.jpg": None, "cat/c.jpg": None, "dog/d.jpg": None},
        {"val/a.jpg": None, "val/b.jpg": None},
        {"images/a.jpg": None, "labels/a.txt": YOLO, "data.yaml": "train: images\nval: images\nnames: [cat]"},
    ],
    ids=range(4),
)
def test_what_only_looks_like_a_split_is_none(tmp_path, files):
    assert set(splits(scanned(tmp_path / "test_drive", files)).values()) == {""}


def test_an_image_listed_twice_is_kept_out_of_train(tmp_path):
    found = scanned(tmp_path, pictures() | {"train.txt": "a.jpg\nb.jpg", "val.txt": "b.jpg\nc.jpg"})
    assert splits(found) == {"a": "train", "b": "val", "c": "val"}
    assert found.notes == {"images listed for two splits, and kept out of train": ["b.jpg"]}


@pytest.mark.parametrize(
    "expected",
    [
        {"train.record": "train", "val.record": "val"},
        {"pets_train.record-00000-of-00002": "train", "pets_eval.record": "val", "a": None, "b": None, "c": None},
        {"train-00000-of-00008": "train", "validation-00000-of-00002": "val"},
        {"test/pieces.tfrecord": "test", "valid/pieces.tfrecord": "val"},
        {"test_rig_train.record": "train", "test_rig_val.record": "val"},
        {"may/train/a.record": "train", "june/val/a.record": "val"},
        {"test/train.record": "train", "test/val.record": "val"},
        {"train.record": None, "bus.record": None},
        {"interval.record": None, "latest.record": None, "constraint.record": None},
    ],
    ids=lambda expected: next(iter(expected)),
)
def test_paths_state_splits(expected):
    assert first_stated([by_path(list(expected))], len(expected)) == list(expected.values())


def with_categories(name, *names):
    categories = [{"id": id, "name": each} for id, each in enumerate(names, 1)]
    return coco("b.jpg", categories=categories, category_id=names.index(name) + 1)


@pytest.mark.parametrize(
    ("train", "val", "root"),
    [
        ({"train/a.xml": voc("cat"), "train/b.xml": voc("dog")}, {"val/b.xml": voc("dog")}, "val"),
        ({"labels/train/a.txt": "cat" + KITTI}, {"labels/val/b.txt": "dog" + KITTI}, "images/val"),
        ({"train_labels.csv": CSV + "a.jpg,cat,1,1,9,9"}, {"val_labels.csv": CSV + "b.jpg,dog,1,1,9,9"}, "val"),
        ({"train/s.json": with_categories("cat", "cat", "dog")}, {"val/s.json": with_categories("dog", "dog")}, "val"),
    ],
    ids=["voc", "kitti", "csv", "coco"],
)
def test_a_job_on_one_split_numbers_classes_as_the_whole_set_does(tmp_path, train, val, root):
    images = {f"{root}/b.jpg": None} | {f"{root.replace('val', 'train')}/{name}.jpg": None for name in "ab"}
    whole = scanned(tmp_path, train | val | images)
    assert scanned(tmp_path, root=root).label_map == whole.label_map
    assert labels(only(scanned(tmp_path, root=root))) == [(2, "dog")]


def test_class_folders_are_numbered_as_in_the_whole_set(tmp_path):
    files = dict.fromkeys(["train/cat/1.jpg", "train/dog/1.jpg", "val/dog/1.jpg"])
    assert labels(only(scanned(tmp_path, files, "val")), "image") == [(2, "dog")]


def test_a_large_coco_file_of_another_split_gives_its_classes_without_being_parsed(tmp_path):
    large = '{"images": [' + "not JSON " * 600_000 + '], "categories": [{"id": 1, "name": "cat"}]}'
    files = {"train/s.json": large, "val/s.json": with_categories("dog", "dog"), "val/b.jpg": None}
    assert labels(only(scanned(tmp_path, files, "val"))) == [(2, "dog")]
