import shutil

import kit
import numpy as np
import pytest
import tensorflow as tf
from kit import HEIGHT, WIDTH
from numpy.testing import assert_allclose, assert_array_equal

import augbeam
from augbeam import DataError, JobError, load

NAME = "image/filename"


def names_in(dataset):
    return [one[NAME].decode() for one in dataset.as_numpy_iterator()]


@pytest.fixture(scope="module")
def with_splits(tmp_path_factory):
    return kit.run(
        tmp_path_factory.mktemp("splits"),
        [
            kit.frame(f"{number}.jpg", {"red": (number, 5, number + 20, 60 - number)}, shade=6 * number)
            for number in range(40)
        ],
        split={"shares": {"train": 0.7, "val": 0.3}, "by": "image"},
        output={"shards": 3, "compression": "gzip"},
    )


def test_shapes_are_static_and_the_length_is_known(clips):
    dataset = load(clips.folder, batch_size=2, drop_remainder=True)
    assert {name: (list(spec.shape), spec.dtype.name) for name, spec in dataset.element_spec.items()} == {
        "image": ([2, 3, HEIGHT, WIDTH, 3], "uint8"),
        "boxes": ([2, 3, 3, 4], "float32"),
        "labels": ([2, 3, 3], "int64"),
        "box_mask": ([2, 3, 3], "bool"),
        "frame_mask": ([2, 3], "bool"),
        "is_annotated": ([2, 3], "bool"),
    }
    assert (len(dataset), len(load(clips.folder))) == (1, 3)


def test_it_runs_no_python(clips):
    graph = tf.compat.v1.GraphDef.FromString(load(clips.folder, size=(8, 8))._as_serialized_graph().numpy())
    ops = {node.op for function in graph.library.function for node in function.node_def}
    assert "DecodeJpeg" in ops
    assert not any("PyFunc" in op for op in ops)


def test_windows_match_their_records_and_a_short_one_is_masked(clips):
    elements = list(load(clips.folder, features=[NAME]).as_numpy_iterator())
    for one, record in zip(elements, clips.records(), strict=True):
        count = len(record[NAME])
        assert one["frame_mask"].tolist() == [step < count for step in range(3)]
        assert one[NAME][:count, None].tolist() == record[NAME]
        assert not one["image"][count:].any()
        assert not one["box_mask"][count:].any()
        for step in range(count):
            assert_array_equal(one["boxes"][step][one["box_mask"][step]], kit.boxes_of(record, step))
            assert one["labels"][step][one["box_mask"][step]].tolist() == record["region/label/index"][step]
    assert sorted(one["frame_mask"].sum() for one in elements) == [2, 3, 3]


@pytest.mark.slow
def test_a_padded_tail_keeps_its_labels_and_is_masked(tmp_path):
    output = kit.run(tmp_path, kit.named(["a_1.jpg", "a_2.jpg"]), window={"size": 4, "tail": "pad"})
    (one,) = load(output.folder).as_numpy_iterator()
    assert one["frame_mask"].tolist() == [True, True, False, False]
    assert one["box_mask"].all()


@pytest.mark.parametrize("batch_size", [None, 3])
def test_ragged_boxes_are_the_padded_ones_without_their_padding(clips, batch_size):
    padded, ragged = (next(iter(load(clips.folder, batch_size=batch_size, ragged=r))) for r in (False, True))
    assert "box_mask" not in ragged
    for name in ("boxes", "labels"):
        assert ragged[name].to_list() == tf.ragged.boolean_mask(padded[name], padded["box_mask"]).to_list()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("box_format", "expected"),
    [("xyxy", [36, 30, 60, 50]), ("yxyx", [30, 36, 50, 60]), ("xywh", [36, 30, 24, 20]), ("cxcywh", [48, 40, 24, 20])],
)
def test_box_formats(clips, box_format, expected):
    one = next(load(clips.folder, box_format=box_format, units="pixels").as_numpy_iterator())
    assert_allclose(one["boxes"][0], [expected, [0] * 4, [0] * 4], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("window", [None, {"size": 2}], ids=["records", "windows"])
def test_mixed_sizes_batch_once_they_are_given_one(tmp_path, window):
    sizes = {"a_1.png": (96, 64), "b_1.png": (70, 140), "b_2.png": (70, 140)}
    output = kit.run(
        tmp_path, [kit.frame(name, None, *size, kind=".png") for name, size in sizes.items()], window=window
    )
    assert {one["image"].shape[-2] for one in load(output.folder)} == {96, 70}
    with pytest.raises(JobError, match=r"differ in size.*size=\(height, width\)"):
        load(output.folder, batch_size=2)
    for fit, units, scale in (("stretch", "pixels", 1), ("pad", "pixels", 1), ("pad", "normalized", [120, 100] * 2)):
        (batch,) = load(output.folder, batch_size=3, size=(100, 120), fit=fit, units=units).as_numpy_iterator()
        is_real = batch["box_mask"][..., 0]
        assert is_real.sum() == 3
        for image, (box,) in zip(batch["image"][is_real], batch["boxes"][is_real] * scale, strict=True):
            assert_allclose(box, kit.extent_of(image, "red"), atol=1.1)
            assert fit == "stretch" or (box[2] - box[0]) / (box[3] - box[1]) == pytest.approx(30 / 24, abs=0.02)


@pytest.mark.slow
def test_each_split_comes_alone_and_in_its_stored_order(with_splits):
    for split in ("train", "val"):
        stored = [record[NAME][0].decode() for record in with_splits.records(split)]
        assert names_in(load(with_splits.folder, split, features=[NAME])) == stored != []


@pytest.mark.slow
def test_shuffling_is_new_each_epoch_and_repeatable_from_a_seed(with_splits):
    def epochs(seed):
        dataset = load(with_splits.folder, "train", shuffle=True, seed=seed, features=[NAME])
        return names_in(dataset), names_in(dataset)

    first, second = epochs(0)
    assert first != second
    assert sorted(first) == sorted(second) == sorted(names_in(load(with_splits.folder, "train", features=[NAME])))
    assert epochs(0) == (first, second) != epochs(1)
    assert epochs(None) != epochs(None)


def test_a_split_must_be_named_and_be_there(with_splits, clips):
    with pytest.raises(JobError, match=r"has the splits.*split='train'"):
        load(with_splits.folder)
    with pytest.raises(JobError, match="Did you mean 'val'"):
        load(with_splits.folder, "valid")
    with pytest.raises(JobError, match="has no splits"):
        load(clips.folder, "val")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"box_format": "xyx"}, "Did you mean"),
        ({"units": "px"}, "normalized, pixels"),
        ({"size": 224}, r"\(height, width\)"),
        ({"batch_size": 0}, "whole number"),
        ({"channels": 5}, "1 for grey"),
        ({"masks": True}, "has no masks"),
        ({"features": ["image/file_name"]}, "Did you mean 'image/filename'"),
    ],
)
def test_a_wrong_argument_is_named(clips, options, message):
    with pytest.raises(JobError, match=message):
        load(clips.folder, **options)


def test_a_folder_that_is_not_whole_is_refused(clips, tmp_path):
    for path in (tmp_path, clips.folder / "manifest.json"):
        with pytest.raises(DataError, match="not an output folder"):
            load(path)
    (shard,) = shutil.copytree(clips.folder, tmp_path / "copy [1]").glob("*.tfrecord")
    assert len(list(load(shard.parent))) == 3
    shard.write_bytes(shard.read_bytes()[:-1])
    with pytest.raises(DataError, match="not the manifest's"):
        load(shard.parent)
    shard.unlink()
    with pytest.raises(DataError, match="is missing"):
        load(shard.parent)


def test_an_address_is_read_through_tensorflows_file_systems(clips):
    """ram:// stands in for gs://, whose client cannot be pointed at a local server."""
    for name, data in kit.files(clips.folder).items():
        tf.io.write_file(f"ram://bucket/clips/{name}", data)
    for there, here in zip(load("ram://bucket/clips/"), load(clips.folder), strict=True):
        assert np.array_equal(there["image"], here["image"])
    with pytest.raises(JobError, match="cannot read nowhere:// paths"):
        augbeam.load("nowhere://bucket/clips")
