import threading

import pytest
from folder_fixtures import YOLO, boxes, classes_by_image, coco, frames, labels, only, scanned, voc, write

from augbeam.core.errors import BadRecord, DataError, JobError
from augbeam.core.storage.local import LocalFile
from augbeam.core.storage.location import FileInfo
from augbeam.sources.folder.match_images import is_image_name, masks_among
from augbeam.sources.folder.scan import scan

CAT, DOG = YOLO, "1" + YOLO[1:]
PETS = "names: [cat, dog]"


def coco_of(name, *images):
    return coco(*images, categories=[{"id": 1, "name": name}])


def test_images_are_known_by_their_extension():
    names = ["a.JPG", "a.b.jpeg", "a.webp", "jpg", "a.jpg.xml", "a.txt"]
    assert [is_image_name(name) for name in names] == [True] * 3 + [False] * 3


# Each has train/1.jpg, a cat, and val/1.jpg, a dog, so only their folders tell them apart.
LAYOUTS = {
    "ultralytics": ("images/{}", {"labels/train/1.txt": CAT, "labels/val/1.txt": DOG, "data.yaml": PETS}),
    "roboflow yolo": ("{}/images", {"train/labels/1.txt": CAT, "val/labels/1.txt": DOG, "data.yaml": PETS}),
    "darknet": (
        "obj_{}_data",
        {"obj_train_data/1.txt": CAT, "obj_val_data/1.txt": DOG, "obj.names": "cat\ndog", "train.txt": "1.jpg"},
    ),
    "roboflow coco": (
        "{}",
        {
            "train/_annotations.coco.json": coco_of("cat", "1.jpg"),
            "val/_annotations.coco.json": coco_of("dog", "1.jpg"),
        },
    ),
    "coco": (
        "{}2017",
        {
            "annotations/instances_train2017.json": coco_of("cat", "1.jpg"),
            "annotations/instances_val2017.json": coco_of("dog", "1.jpg"),
        },
    ),
    "json at the top": ("images/{}", {"train.json": coco_of("cat", "1.jpg"), "valid.json": coco_of("dog", "1.jpg")}),
    "voc": ("JPEGImages/{}", {"Annotations/train/1.xml": voc("cat"), "Annotations/val/1.xml": voc("dog")}),
    "paired names": ("{}_images", {"train_labels/1.xml": voc("cat"), "val_labels/1.xml": voc("dog")}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_labels_are_found_for_a_whole_set_and_for_one_split(tmp_path, layout):
    folder, files = LAYOUTS[layout]
    train, val = folder.format("train"), folder.format("val")
    top = tmp_path / "my [pets]"
    found = scanned(top, files | {f"{train}/1.jpg": None, f"{val}/1.jpg": None, "README.txt": "Version 1.2"})
    assert classes_by_image(found) == {f"{train}/1.jpg": ["cat"], f"{val}/1.jpg": ["dog"]}
    assert len({image.source_id for image in found.images}) == 2
    assert classes_by_image(scanned(top, root=val)) == {"1.jpg": ["dog"]}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_split_without_labels_does_not_get_anothers(tmp_path, layout):
    folder, files = LAYOUTS[layout]
    files = {name: content for name, content in files.items() if "val" not in name}
    files |= {f"{folder.format(split)}/1.jpg": None for split in ("train", "val")}
    assert not frames(scanned(tmp_path, files, folder.format("val")))[0].objects
    assert classes_by_image(scanned(tmp_path))[f"{folder.format('val')}/1.jpg"] == []


@pytest.mark.parametrize(
    ("root", "files"),
    [
        ("cam2", {"labels/cam1/1.txt": CAT, "cam1/1.jpg": None}),
        ("cam2", {"cam1_labels/1.txt": CAT, "cam1/1.jpg": None}),
        ("cam2", {"annotations.json": coco("cam1/1.jpg"), "cam1/1.jpg": None}),
        ("extra", {"labels/1.txt": CAT, "images/1.jpg": None}),
        ("xml/images", {"txt/labels/1.txt": CAT}),
        ("pets/images", {"labels/1.txt": CAT}),
        ("pets", {"pets/1.txt": "A cat, 3 years old", "pets/1.json": {"url": "x"}, "pets/._1.xml": "\0"}),
    ],
)
def test_files_that_are_not_an_images_labels_are_left_alone(tmp_path, root, files):
    assert not frames(scanned(tmp_path, files | {f"{root}/1.jpg": None}, root))[0].objects


@pytest.mark.parametrize(
    "written",
    ["C:\\Users\\x\\b\\caf\u00e9 1.jpg", "/gone/B/CAF\u00c9 1.JPG", "b/cafe\u0301 1.png", "./images/b/caf\u00e9 1"],
)
def test_names_from_another_machine_find_their_image(tmp_path, written):
    files = {"a/caf\u00e9 1.jpg": None, "b/caf\u00e9 1.jpg": None, "set.json": coco(written, "gone.jpg")}
    found = scanned(tmp_path, files, annotations="set.json")
    assert classes_by_image(found) == {"a/caf\u00e9 1.jpg": [], "b/caf\u00e9 1.jpg": ["cat"]}
    assert found.notes == {
        "annotations without an image": ["gone.jpg"],
        "images without annotations": ["a/caf\u00e9 1.jpg"],
    }
    assert [source.location.name for source in found.sources] == ["set.json"]


def test_a_url_finds_its_image(tmp_path):
    found = scanned(tmp_path, {"a b.jpg": None, "set.json": coco("https://example.com/x/a%20b.jpg?v=1")})
    assert classes_by_image(found) == {"a b.jpg": ["cat"]}


def test_the_closest_name_wins_and_a_tie_is_refused(tmp_path):
    found = scanned(tmp_path / "one", {"1.png": None, "s.json": coco("1.jpg", "1.png")})
    assert (boxes(only(found))[0][2], found.notes) == (0.305, {"annotations without an image": ["1.jpg"]})
    with pytest.raises(DataError, match=r"may mean .*a/1\.jpg or .*b/1\.jpg"):
        scanned(tmp_path / "two", {"a/1.jpg": None, "b/1.jpg": None, "s.json": coco("1.jpg")})
    with pytest.raises(DataError, match=r"may mean .*1\.jpg or .*1\.png"):
        scanned(tmp_path / "three", {"1.jpg": None, "1.png": None, "1.txt": CAT})


def test_the_filename_in_voc_counts_only_where_the_files_own_name_finds_nothing(tmp_path):
    files = {"a.xml": voc("cat", "b.jpg"), "x.xml": voc("dog", "c.jpg"), "y.xml": voc("owl", "a.jpg")}
    found = scanned(tmp_path, files | dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"]))
    assert classes_by_image(found) == {"a.jpg": ["cat"], "b.jpg": [], "c.jpg": ["dog"]}
    assert found.notes["annotations without an image"] == ["y.xml"]


def test_voc_takes_ids_from_the_sets_own_label_map(tmp_path):
    files = {"images/a.jpg": None, "annotations/a.xml": voc(), "label_map.pbtxt": "item { id: 5 name: 'cat' }"}
    assert labels(only(scanned(tmp_path, files, "images"))) == [(5, "cat")]


def test_two_formats_are_refused_with_a_choice_that_works(tmp_path):
    with pytest.raises(JobError, match=r"Set input.annotation_format to voc \(for \S+a\.xml\) or yolo"):
        scanned(tmp_path, {"a.jpg": None, "a.xml": voc(), "a.txt": CAT})
    assert labels(only(scanned(tmp_path, annotations="*.txt"))) == [(1, "class_0")]
    assert labels(only(scanned(tmp_path, annotation_format="voc"))) == [(1, "cat")]
    with pytest.raises(JobError, match="has no KITTI text"):
        scanned(tmp_path / "other", {"a.jpg": None, "a.xml": voc()}, annotation_format="kitti")
    with pytest.raises(JobError, match="Did you mean 'labelme'"):
        scanned(tmp_path, annotation_format="label_me")


def test_two_coco_files_for_the_same_images_are_refused(tmp_path):
    with pytest.raises(JobError, match=r"Set input\.annotations to one of them"):
        scanned(tmp_path, {"a.jpg": None, "new.json": coco(), "old.json": coco()})


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": {"regions": [{"tags": ["cat"], "points": []}]}},
        {"tool.xml": '<video><object><at frame="1" xmin="1"/></object></video>'},
        {"bounding_boxes.txt": "1 60.0 27.0 325.0 304.0"},
        {"_annotations.txt": "a.jpg 20,10,60,30,0"},
        {"project.csv": "label_name,bbox_x,bbox_y,image_name\ncat,1,2,a.jpg"},
        {"_classes.csv": "filename, cat, dog\na.jpg, 1, 0"},
        {"ids.csv": "ImageID,XMin\na,0.1"},
        {"ml.json": [{"image": "a.jpg", "annotations": [{"coordinates": {}}]}]},
    ],
    ids=list,
)
def test_labels_in_another_format_are_not_passed_over(tmp_path, files):
    with pytest.raises(JobError, match=f"{next(iter(files))} seems to label these images"):
        scanned(tmp_path, {"a.jpg": None} | files)


def test_an_export_that_failed_is_not_passed_over(tmp_path):
    with pytest.raises(DataError, match=r"_annotations\.coco\.json, line 1"):
        scanned(tmp_path, {"a.jpg": None, "_annotations.coco.json": ""})


def test_names_that_look_the_same_are_one_class(tmp_path):
    files = {"a.xml": voc("caf\u00e9 cup"), "b.xml": voc("cafe\u0301\u00a0cup"), "c.xml": voc("Caf\u00e9 cup")}
    found = scanned(tmp_path, files | dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"]))
    assert found.notes == {"classes that differ only in letter case": ["Caf\u00e9 cup", "caf\u00e9 cup"]}


def test_another_tools_file_among_voc_files_spoils_its_image(tmp_path):
    found = scanned(tmp_path, {"a.jpg": None, "a.xml": voc(), "b.jpg": None, "b.xml": "<doc/>"})
    with pytest.raises(BadRecord, match=r"b\.xml starts with <doc>"):
        found.images[1].record()


def test_annotations_that_were_named_must_be_there_and_fit(tmp_path):
    with pytest.raises(JobError, match="There are no files at"):
        scanned(tmp_path, {"a.jpg": None}, annotations="lables")
    with pytest.raises(JobError, match=r"other\.jpg.*names such as a\.jpg"):
        scanned(tmp_path, {"s.json": coco("other.jpg")}, annotations="s.json")


@pytest.mark.parametrize(
    "expected",
    [
        {"cat/1.jpg": ["cat"], "dog/1.jpg": ["dog"], "loose.jpg": []},
        {"test/1.jpg": [], "train/cat/1.jpg": ["cat"], "valid/dog/1.jpg": ["dog"]},
        {f"{name}/1.jpg": [name] for name in ("bullet train", "goldfish", "tabby", "test tube")},
        {"image/1.jpg": ["image"], "text/1.jpg": ["text"]},
        {"test_stg1/1.jpg": [], "train_aug/cat/1.jpg": ["cat"], "train_aug/dog/1.jpg": ["dog"]},
        {"test negative/1.jpg": ["test negative"], "test positive/1.jpg": ["test positive"]},
        {"dev/cat/1.jpg": ["cat"], "train/dog/1.jpg": ["dog"]},
        {"seg_pred/1.jpg": [], "seg_test/cat/1.jpg": ["cat"], "seg_train/dog/1.jpg": ["dog"]},
        {"train/n01/images/1.jpg": ["n01"], "train/n02/images/1.jpg": ["n02"], "val/images/1.jpg": []},
        {"0/1.jpg": ["0"], "1/1.jpg": ["1"]},
        {"bus/1.jpg": ["bus"], "train/1.jpg": ["train"]},
        {"pets/run/clip1/1.jpg": ["run"], "pets/sit/clip2/1.jpg": ["sit"]},
    ],
)
def test_class_folders_give_the_images_class(tmp_path, expected):
    found = scanned(tmp_path, dict.fromkeys(expected))
    assert classes_by_image(found, "image") == expected
    assert list(found.label_map.names.values()) == sorted(name for names in expected.values() for name in names)


@pytest.mark.parametrize("names", [["1.jpg"], ["train/1.jpg", "val/1.jpg"], ["all/1.jpg", "all/2.jpg"]])
def test_other_folders_give_none(tmp_path, names):
    found = scanned(tmp_path, dict.fromkeys(names))
    assert (found.label_map, found.notes) == (None, {})
    assert (frames(found)[0].objects, list(frames(found)[0].extras)) == ((), ["image/source_id"])


def test_yolo_sets_side_by_side_must_agree_on_their_classes(tmp_path):
    files = {"images/1.jpg": None, "labels/1.txt": DOG, "data.yaml": PETS}
    found = scanned(tmp_path, {f"{top}/{name}": content for top in "ab" for name, content in files.items()})
    assert list(classes_by_image(found).values()) == [["dog"], ["dog"]]
    with pytest.raises(JobError, match="name the classes differently"):
        scanned(tmp_path, {"b/data.yaml": "names: [dog, cat]"})


def test_inputs_with_no_folder_in_common_are_not_searched_from_the_top(tmp_path):
    class Guarded(LocalFile):
        def walk(self):
            assert self.path.startswith(str(tmp_path))
            return super().walk()

    write(tmp_path, {"images/1.jpg": None, "labels/1.txt": DOG, "data.yaml": PETS})
    found = scan(Guarded(str(tmp_path / "images")).walk(), Guarded("/"), None, None)
    assert labels(only(found)) == [(2, "dog")]


def test_a_remote_scan_reads_each_annotation_once_off_the_main_thread_and_no_image(tmp_path):
    reads = []

    class Remote(LocalFile):
        is_local = False

        def open(self):
            reads.append((self.name, threading.current_thread() is threading.main_thread()))
            return super().open()

    files = {f"pets/{n}.jpg": None for n in range(5)} | {f"labels/{n}.txt": CAT for n in range(5)}
    found = scanned(tmp_path, files, "pets", store=Remote)
    assert sorted(reads) == [(f"{n}.txt", False) for n in range(5)]
    assert list(classes_by_image(found).values()) == [["class_0"]] * 5


def test_thousands_of_clips_with_the_same_frame_names_are_told_apart(tmp_path):
    names = [f"clip{clip}/{frame}.jpg" for clip in range(2000) for frame in range(2)]
    write(tmp_path, {"s.json": coco(*(f"D:/old/{name}" for name in names))})
    root = LocalFile(str(tmp_path))
    found = scan([FileInfo(root / name, 1, "") for name in names], root, root / "s.json", None)
    assert [image.source_id for image in found.images] == [str(id) for id in range(len(names))]


@pytest.mark.parametrize(
    ("layout", "annotations"),
    [
        ("ultralytics", "labels/train"),
        ("roboflow yolo", "train/labels"),
        ("roboflow coco", "train/_annotations.coco.json"),
        ("coco", "annotations/instances_train2017.json"),
        ("voc", "Annotations/train/*.xml"),
        ("paired names", "train_labels"),
    ],
)
def test_labels_that_are_named_go_to_their_own_split_only(tmp_path, layout, annotations):
    folder, files = LAYOUTS[layout]
    train, val = folder.format("train"), folder.format("val")
    found = scanned(tmp_path, files | {f"{train}/1.jpg": None, f"{val}/1.jpg": None}, annotations=annotations)
    assert classes_by_image(found) == {f"{train}/1.jpg": ["cat"], f"{val}/1.jpg": []}
    assert classes_by_image(scanned(tmp_path, root=train, annotations=annotations)) == {"1.jpg": ["cat"]}
    with pytest.raises(JobError, match="No annotation in"):
        scanned(tmp_path, root=val, annotations=annotations)


@pytest.mark.parametrize("files", [{"val.json": coco()}, {"labels/val/a.txt": CAT}], ids=list)
def test_one_folder_of_images_may_serve_every_split(tmp_path, files):
    found = scanned(
        tmp_path, files | {"train/a.jpg": None, "val/b.jpg": None}, "train", next(iter(files)).removesuffix("/a.txt")
    )
    assert len(boxes(only(found))) == 1


def test_a_double_extension_finds_its_own_image(tmp_path):
    files = {"1.jpg": None, "1.png.jpg": None, "1.png.txt": CAT, "2.jpg": None, "2.jpg.txt": DOG, "data.yaml": PETS}
    assert classes_by_image(scanned(tmp_path, files)) == {"1.jpg": [], "1.png.jpg": ["cat"], "2.jpg": ["dog"]}


def test_a_label_map_never_shifts_classes(tmp_path):
    files = {"a.jpg": None, "a.txt": CAT, "m.pbtxt": "item {id: 0 name: 'cat'} item {id: 1 name: 'dog'}"}
    with pytest.raises(JobError, match="the id 0"):
        scanned(tmp_path / "yolo", files, label_map="m.pbtxt")
    files = {"a.jpg": None, "s.json": coco(categories=[]), "m.pbtxt": "item {id: 1 name: '0'} item {id: 2 name: '1'}"}
    assert labels(only(scanned(tmp_path / "coco", files, label_map="m.pbtxt"))) == [(2, "1")]


@pytest.mark.parametrize(
    ("masks", "others"),
    [
        (["labels/a.png"], ["data/a.jpg"]),
        (["annotations/panoptic_val/1.png"], ["val/1.jpg"]),
        (["train_masks/a.jpg"], ["images/a.jpg"]),
        ([], ["images/a.jpg", "with_mask/a.jpg", "no_masks/a.jpg"]),
        ([], ["mask/1.png", "face/1.jpg", "labels/2.png"]),
    ],
)
def test_masks_are_told_from_photographs(masks, others):
    assert masks_among(masks + others) == set(masks)


@pytest.mark.parametrize(
    "files",
    [
        {"meta.json": [{"id": "0001", "coordinates": [52.1, 4.3]}]},
        {"times.txt": "1 2 3 4"},
        {"0001.txt": "A cat", "0002.txt": "", "0002.jpg": None},
        {"quality.csv": "0001.jpg,120,80,3,0.93"},
        {"classes.csv": "id,name\n1,0001"},
        {"labels.csv": "1.jpg,cat", "cat/1.jpg": None, "dog/2.jpg": None},
    ],
    ids=lambda files: next(iter(files)),
)
def test_tables_that_hold_no_labels_that_would_be_lost_are_passed_over(tmp_path, files):
    assert "0001.jpg" in [image.name for image in scanned(tmp_path, files | {"0001.jpg": None}).images]
