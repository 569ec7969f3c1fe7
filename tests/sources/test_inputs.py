"""Nothing at an input's path is passed over in silence."""

import os

import kit
import photographs
import pytest
from folder_fixtures import voc, write

import augbeam
from augbeam import AugbeamError, DataError, JobError


@pytest.fixture
def two_folders(tmp_path):
    for name in "ab":
        kit.write(tmp_path / f"in/{name}/x.record", kit.named([f"{name}.jpg"]))
    return tmp_path


@pytest.mark.parametrize("path", ["in", "in/*/*.record", "in/**/*.record"])
def test_a_folder_that_may_not_be_read(two_folders, monkeypatch, path):
    def scandir(folder, real=os.scandir):  # root may read anything, so the refusal is made here
        if str(folder).rstrip("/").endswith("in/b"):
            raise PermissionError(13, "Permission denied", folder)
        return real(folder)

    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(DataError, match=r"in/b/? may not be read"):
        kit.run(two_folders, input={"path": two_folders / path})


@pytest.mark.parametrize("path", ["in", "in/*/*.record", "in/b/y.record"])
def test_a_broken_link(two_folders, path):
    (two_folders / "in/b/y.record").symlink_to("/unmounted/y.record")
    with pytest.raises(DataError, match=r"y\.record is a link to /unmounted"):
        kit.run(two_folders, input={"path": two_folders / path})


def test_a_dataset_of_ours_is_read_whole_and_never_written_over_through_a_link(tmp_path):
    folder = kit.run(tmp_path, kit.named("abcd"), output={"shards": 2}).folder
    (tmp_path / "linked.tfrecord").symlink_to(folder / "data-00000-of-00002.tfrecord")
    with pytest.raises(JobError, match="written over"):
        kit.run(tmp_path, input={"path": tmp_path / "linked.tfrecord"}, overwrite=True)
    (folder / "data-00001-of-00002.tfrecord").unlink()
    with pytest.raises(DataError, match="is in its manifest, and is missing"):
        kit.run(tmp_path / "again", input={"path": folder})


def test_an_edited_label_map_survives_a_rerun(tmp_path):
    edited = kit.run(tmp_path, kit.named("a")).folder / "label_map.pbtxt"
    edited.write_text("mine")
    kit.run(tmp_path)
    assert edited.read_text() == "mine"


def test_an_output_that_cannot_be_made(two_folders):
    with pytest.raises(AugbeamError, match=r"x\.record"):
        kit.run(two_folders, output={"path": two_folders / "in/a/x.record/out"})


@pytest.mark.slow
@pytest.mark.parametrize("window", [None, {}])
def test_versions_of_a_roboflow_image_share_a_split(tmp_path, window):
    names = [f"{source}_1_jpg.rf.{ord(source) * 7919 + n:032x}.jpg" for source in "abcdefghijkl" for n in range(4)]
    records = [photographs.record(name, photographs.scene(name)) for name in names]
    output = kit.run(tmp_path, records, split={"train": 0.5, "val": 0.5}, window=window)
    train, val = ({record["image/filename"][0][0] for record in output.records(split)} for split in ("train", "val"))
    assert not train & val


@pytest.mark.slow
def test_a_label_map_may_fill_in_or_renumber(tmp_path):
    (tmp_path / "map.pbtxt").write_text("item { id: 3 name: 'red' } item { id: 1 name: 'blue' }")
    mapped = {"label_map": tmp_path / "map.pbtxt"}
    renumbered = kit.run(tmp_path, kit.named("a"), input=mapped)
    assert renumbered.records()[0]["image/object/class/label"] == [3]
    bare = kit.run(tmp_path / "ids", kit.named(["a1"]), input={"layout": {"drop": "*/text"}}, window={"size": 1})
    named = kit.run(tmp_path / "named", input=mapped | {"path": bare.folder})
    assert [output.records()[0]["region/label/string"] for output in (bare, named)] == [[[b"1"]], [[b"blue"]]]


def test_a_stray_picture_does_not_displace_a_dataset(tmp_path):
    folder = kit.run(tmp_path, kit.named("abcd")).folder
    (folder / "plot.png").write_bytes(kit.encoded(kit.painted({})))
    assert len(kit.run(tmp_path / "again", input={"path": folder}).records()) == 4


def test_a_label_map_is_not_written_over_by_the_job_that_reads_it(tmp_path):
    folder = kit.run(tmp_path, kit.named("ab")).folder
    with pytest.raises(JobError, match="written over"):
        kit.run(tmp_path, input={"label_map": folder / "label_map.pbtxt"}, overwrite=True)


@pytest.mark.slow
@pytest.mark.parametrize("masks", ["masks", "SegmentationClass", "annotations/trimaps"])
def test_masks_in_a_folder_are_never_taken_for_images(tmp_path, masks):
    for name in ("images/a.png", f"{masks}/a.png"):
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        (tmp_path / "in" / name).write_bytes(kit.encoded(kit.painted({})))
    with pytest.raises(JobError, match=f"labels as pictures, such as {masks}/a.png"):
        kit.run(tmp_path)
    (tmp_path / "in/images/a.txt").write_text("0 0.5 0.5 0.2 0.2")
    output = kit.run(tmp_path)
    assert [record["image/filename"] for record in output.records()] == [[b"images/a.png"]]
    assert output.manifest["inputs"]["notes"]["files that are not read"]["examples"] == [f"{masks}/a.png"]


def test_labels_that_cannot_be_read_can_be_gone_without(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.png").write_bytes(kit.encoded(kit.painted({})))
    (tmp_path / "in/labels.csv").write_text("a.png,cat")
    with pytest.raises(JobError, match="annotations to false"):
        kit.run(tmp_path)
    assert len(kit.run(tmp_path, input={"annotations": False}).records()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("format", ["yolo", "coco"])
def test_an_earlier_output_inside_the_input_gives_neither_images_nor_labels(tmp_path, format):
    write(tmp_path / "in", {"a.jpg": None, "a.xml": voc()})
    augbeam.run(kit.job(tmp_path, output={"path": tmp_path / "in/export", "format": format}), progress=False)
    assert [record["image/filename"] for record in kit.run(tmp_path).records()] == [[b"a.jpg"]]


def test_a_label_map_beside_records_names_their_ids(tmp_path):
    record = {name: values for name, values in kit.frame("a.jpg").items() if name != "image/object/class/text"}
    write(tmp_path / "in", {"label_map.pbtxt": "item { id: 1 name: 'cat' } item { id: 2 name: 'dog' }"})
    output = kit.run(tmp_path, [record])
    assert output.records()[0]["image/object/class/text"] == [b"cat"]
    assert 'name: "dog"' in (output.folder / "label_map.pbtxt").read_text()
    write(tmp_path / "in", {"old.pbtxt": "item { id: 1 name: 'dog' }"})
    with pytest.raises(JobError, match="name them differently"):
        kit.run(tmp_path, overwrite=True)
