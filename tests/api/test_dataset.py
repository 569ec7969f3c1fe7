"""`Dataset`: its agreement with `load`, and its draws. test_load_layouts.py checks it on every layout."""

import multiprocessing
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import kit
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from kit import COLOURS, HEIGHT, WIDTH, floats, ints
from numpy.testing import assert_allclose, assert_array_equal
from readers import read_both

import augbeam
from augbeam import DataError, Dataset, JobError
from augbeam.core.errors import BadRecord
from augbeam.core.values import same
from augbeam.records.example import decode
from augbeam.records.one_example import decode_one

OBJECTS = {"red": (4, 8, 24, 28), "green": (36, 30, 60, 50), "blue": (70, 10, 90, 40)}
NAME = "image/filename"
TURN = [{"Rotate": [-90, 90]}]
SHIFT = [{"Affine": {"translate_px": {"x": -30, "y": 0}}}]  # red leaves the picture
OLD = Path(__file__).parents[1] / "data/format-1"


def labelled(name, objects):
    masks = [(kit.painted({colour: box}) == COLOURS[colour]).all(axis=2) for colour, box in objects.items()]
    boxes = np.reshape(list(objects.values()), (-1, 2, 2))
    centres = boxes.mean(axis=1) / [WIDTH, HEIGHT]
    return kit.frame(name, objects, kind=".png") | {
        "image/object/mask": kit.strings([kit.encoded(mask.astype(np.uint8)) for mask in masks]),
        "image/object/keypoint/x": floats(centres[:, 0]),
        "image/object/keypoint/y": floats(centres[:, 1]),
        "image/object/is_crowd": ints([int(colour == "green") for colour in objects]),
        "image/object/track/label": ints([70 + list(COLOURS).index(colour) for colour in objects]),
        "image/object/area": floats([mask.sum() for mask in masks]),
    }


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    shown = [OBJECTS, {}, {"green": OBJECTS["green"]}, OBJECTS, OBJECTS]
    records = [labelled(f"{letter}.png", objects) for letter, objects in zip("abcde", shown, strict=True)]
    return kit.run(tmp_path_factory.mktemp("stills"), records, output={"shards": 2, "compression": "gzip"}).folder


def pictures(dataset):
    return [dataset[index]["image"].tobytes() for index in range(len(dataset))]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"masks": True, "features": [NAME, "image/object/class/text", "image/object/area", "augbeam/source_file"]},
        {"size": (70, 50), "fit": "letterbox", "masks": True, "box_format": "cxcywh", "batch_size": 2},
        {"size": (99, 201), "fit": "letterbox", "units": "pixels", "box_format": "xywh"},
        {"size": (40, 40), "fit": "pad", "channels": 1, "box_format": "yxyx", "batch_size": 2, "drop_remainder": True},
    ],
)
def test_load_agrees(stills, options):
    assert {"is_crowd", "track_ids", "keypoints"} < read_both(stills, **options)[0].keys()


def test_load_agrees_on_windows(clips):
    assert len(read_both(clips.folder, features=[NAME, "clip/media_id", "region/label/string"])) == 3
    assert len(read_both(clips.folder, size=(50, 50), fit="letterbox", batch_size=2)) == 2
    ragged = next(iter(augbeam.load(clips.folder, batch_size=3, ragged=True)))
    found = Dataset(clips.folder, batch_size=3, ragged=True)[0]
    assert found.keys() == ragged.keys()
    assert [[frame.tolist() for frame in clip] for clip in found["labels"]] == ragged["labels"].to_list()


@pytest.mark.parametrize(("name", "split"), [("stills", None), ("windows", "val"), ("with-rejects", None)])
def test_what_the_first_release_wrote(name, split):
    records = kit.Output(OLD / name).records(split)
    assert len(read_both(OLD / name, split)) == len(records) > 0
    assert Dataset(OLD / name, split).class_names == augbeam.class_names(OLD / name) != {}


def test_a_letterbox_is_centred_and_grey(stills):
    dataset = Dataset(stills, size=(WIDTH, WIDTH), fit="letterbox", units="pixels", features=NAME, ragged=True)
    (one,) = [one for one in dataset if one[NAME] == b"a.png"]
    assert_array_equal(one["image"], np.pad(kit.painted(OBJECTS), [(16, 16), (0, 0), (0, 0)], constant_values=114))
    assert_allclose(one["boxes"], np.add(list(OBJECTS.values()), [0, 16, 0, 16]), atol=1e-4)
    assert (one["is_crowd"].tolist(), one["track_ids"].tolist()) == ([False, True, False], [70, 71, 72])


@pytest.mark.slow
@pytest.mark.parametrize("size", [(41, 41), (150, 301)])
def test_a_letterbox_is_that_of_a_jobs_resize(stills, tmp_path, size):
    resized = kit.run(tmp_path, input={"path": str(stills)}, resize={"size": {"height": size[0], "width": size[1]}})
    expected = {one[NAME]: one for one in Dataset(resized.folder, features=NAME)}
    for one in Dataset(stills, size=size, fit="letterbox", features=NAME):
        assert_array_equal(one["image"], expected[one[NAME]]["image"])
        assert_allclose(one["boxes"], expected[one[NAME]]["boxes"], atol=1e-6)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 999), st.sampled_from(["stretch", "pad", "letterbox"]), st.sampled_from([(90, 200), (150, 96)]))
def test_every_label_follows_the_recipe(stills, seed, fit, size):
    recipe = [{"Flipud": 0.5}, {"Crop": {"px": [0, 9], "keep_size": False}}, {"TranslateX": {"px": [-40, 40]}}]
    options = {"size": size, "fit": fit, "units": "pixels", "masks": True, "ragged": True, "keypoint_pairs": []}
    for one in Dataset(stills, recipe=recipe, seed=seed, features="image/object/class/text", **options):
        assert one["image"].shape == (*size, 3)
        colours = [name.decode() for name in one["image/object/class/text"]]
        assert [list(COLOURS).index(colour) for colour in colours] == list(one["labels"] - 1)
        assert_array_equal(one["track_ids"], one["labels"] + 69)
        assert_array_equal(one["is_crowd"], one["labels"] == 2)
        for colour, box, mask, ((x, y, flag),) in zip(
            colours, one["boxes"], one["masks"], one["keypoints"], strict=True
        ):
            if box[2] - box[0] > 4:
                assert_allclose(box, kit.extent_of(one["image"], colour), atol=2)
                assert_allclose(box, kit.extent(mask), atol=1.5)
                assert not flag or (box[0] - 1 <= x <= box[2] + 1 and box[1] <= y <= box[3])


def test_a_dropped_box_takes_its_features_along_and_an_area_is_rescaled(stills):
    features = [NAME, "image/object/area", "image/object/class/text"]
    (one,) = [
        one for one in Dataset(stills, None, [*SHIFT, {"Resize": 2.0}], features=features) if one[NAME] == b"a.png"
    ]
    assert (one["labels"].tolist(), one["image/object/class/text"]) == ([2, 3, -1], [b"green", b"blue", b""])
    assert_allclose(one["image/object/area"], [4 * 480, 4 * 600, 0])


def test_the_frames_of_a_clip_share_a_draw(clips):
    for clip in Dataset(clips.folder, recipe=TURN, seed=0):
        assert len(np.unique(clip["boxes"][clip["labels"] == 2], axis=0)) == 1


def test_draws_are_new_each_epoch_and_repeat_from_a_seed_in_any_order(stills):
    def epochs(seed):
        dataset = Dataset(stills, recipe=TURN, seed=seed)
        return pictures(dataset) + pictures(dataset)

    assert len(set(epochs(0))) == 10
    assert epochs(0) == epochs(0) != epochs(1)
    assert epochs(None) != epochs(None)
    backwards = Dataset(stills, recipe=TURN, seed=0)
    assert [backwards[-index]["image"].tobytes() for index in range(1, 6)] == epochs(0)[4::-1]


def test_a_run_resumes_from_an_epoch(stills):
    whole, resumed = (Dataset(stills, recipe=TURN, seed=0) for _ in range(2))
    first = pictures(whole)
    whole.set_epoch(1)
    resumed.set_epoch(1)
    assert pictures(whole) == pictures(resumed) != first


def test_the_ranks_of_a_distributed_run_draw_differently(stills, monkeypatch):
    first = pictures(Dataset(stills, recipe=TURN, seed=0))
    monkeypatch.setenv("RANK", "1")
    assert set(first).isdisjoint(pictures(Dataset(stills, recipe=TURN, seed=0)))


def test_a_pickle_carries_on_alone(stills):
    dataset = Dataset(stills, recipe=TURN, seed=0)
    first = pictures(dataset)
    assert pictures(pickle.loads(pickle.dumps(dataset))) == pictures(dataset) != first


@pytest.mark.slow
def test_what_a_worker_process_reads_counts_as_read(stills):
    dataset, alone = (Dataset(stills, recipe=TURN, seed=0) for _ in range(2))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), list, (dataset,)) as pool:
        pool.submit(int).result()
    first, second = pictures(alone), pictures(alone)
    assert pictures(dataset) == second != first


def test_a_loop_shuffles_anew_each_epoch(stills):
    def epochs(seed):
        dataset = Dataset(stills, shuffle=True, seed=seed, features=NAME)
        return [[one[NAME] for one in dataset] for _ in range(3)]

    assert epochs(0) == epochs(0) != epochs(1)
    assert len(set(map(tuple, epochs(0)))) == 3
    assert {tuple(sorted(names)) for names in epochs(0)} == {(b"a.png", b"b.png", b"c.png", b"d.png", b"e.png")}


def test_a_subclass_can_change_each_element(stills):
    class Counts(Dataset):
        def __getitem__(self, index):
            return super().__getitem__(index)["box_mask"].sum()

    assert sorted(Counts(stills)) == sorted(Counts(stills).__getitems__(range(5))) == [0, 1, 3, 3, 3]


def test_what_is_wrong_is_named(stills):
    with pytest.raises(IndexError):
        Dataset(stills)[5]
    with pytest.raises(JobError, match="Give it to the DataLoader"):
        Dataset(stills, shuffle=True)[0]
    with pytest.raises(JobError, match="Copy or mount"):
        Dataset("nowhere://bucket/out")
    with pytest.raises(JobError, match="Jigsaw"):
        Dataset(stills, recipe=[{"Jigsaw": {}}])
    with pytest.raises(JobError, match="would be given as stored"):
        Dataset(stills, recipe=TURN, features="image/object/bbox/xmin")
    with pytest.raises(DataError, match=r"different sizes.*size=\(height, width\)"):
        Dataset(stills, recipe=[{"Resize": [0.2, 2.0]}], batch_size=5, seed=0)[0]


def test_damage_is_reported_with_its_place(clips, tmp_path):
    (shard,) = shutil.copytree(clips.folder, tmp_path / "copy").glob("*.tfrecord")
    data = shard.read_bytes()
    shard.write_bytes(data[:-50] + bytes([data[-50] ^ 1]) + data[-49:])
    with pytest.raises(DataError, match=r"\.tfrecord, record 2: damaged record"):
        list(Dataset(shard.parent))
    shard.write_bytes(b"\xff" + data[1:])
    with pytest.raises(DataError, match="0 records can be found"):
        Dataset(shard.parent)


def test_dir_lists_the_public_names():
    assert {"Dataset", "load", "augment_dataset", "run", "transforms"} <= set(dir(augbeam))
    assert all(hasattr(augbeam, name) for name in dir(augbeam))
    assert "importlib" not in dir(augbeam)


VALUES = st.one_of(
    st.none(),
    st.lists(st.binary(max_size=4), max_size=3).map(kit.strings),
    st.lists(st.floats(width=32, allow_nan=False), max_size=3).map(floats),
    st.lists(st.integers(-(2**63), 2**63 - 1), max_size=3).map(lambda v: tf.train.Feature(int64_list={"value": v})),
)
NAMES = st.text("ab/é", min_size=1, max_size=3)
STEPS = st.tuples(VALUES, st.lists(st.booleans(), max_size=3)).map(lambda of: [of[0] if on else None for on in of[1]])


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(NAMES, VALUES, max_size=4), st.dictionaries(NAMES, STEPS, max_size=3))
def test_protobuf_decodes_a_record_as_tfx_bsl_does_for_jobs(context, lists):
    data = kit.sequence(context, lists)
    found, (expected,) = decode_one(data), decode([data])
    assert list(found.context) == list(expected.context)
    assert all(same(values, expected.context[name]) for name, values in found.context.items())
    assert list(found.lists or {}) == list(expected.lists or {})
    for name, steps in (found.lists or {}).items():
        assert all(same(*pair) for pair in zip(steps, expected.lists[name], strict=True))
    with pytest.raises(BadRecord, match="not an Example"):
        decode_one(data + b"\xff")
