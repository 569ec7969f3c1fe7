import random

import kit
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from public_data import public

from augbeam import DataError, JobError
from augbeam.core.ledger import Ledger
from augbeam.core.model import Origin
from augbeam.core.names import Slot
from augbeam.core.settings.window import WindowSettings
from augbeam.core.storage.local import LocalFile
from augbeam.core.storage.location import Blob
from augbeam.stages.frame_store import FrameRef, refs_of
from augbeam.stages.windows.window import Cutting, SlottedFrame, cut

THREES = {"size": 3}


def numbered(key, numbers):
    return [f"{key}{number}.jpg" for number in numbers]


def test_frames_are_in_numeric_order_across_files(tmp_path):
    names = numbered("out", range(1, 50))
    shuffled = kit.named(random.Random(0).sample(names, 49))
    for part in range(3):
        kit.write(tmp_path / f"in/{part}.tfrecord", shuffled[part::3])
    assert kit.run(tmp_path, window=THREES).windows() == sorted(names[start : start + 3] for start in range(0, 49, 3))


@pytest.mark.slow
def test_no_window_mixes_keys_and_one_large_key_loses_nothing(tmp_path):
    names = [f"k{key}_{number}.jpg" for key in range(2000) for number in (1, 2)] + numbered("long_", range(5001))
    windows = kit.run(tmp_path, kit.named(names), window=THREES).windows()
    assert len(windows) == 2000 + 1667
    assert all(len({name.split("_")[0] for name in window}) == 1 for window in windows)
    assert sorted(name for window in windows for name in window) == sorted(names)


def test_names_are_keyed_as_a_person_would(tmp_path):
    clips = [
        ["a/1.jpg", "a/2.jpg"],
        ["b/1.jpg", "b\\2.jpg"],
        ["C:\\cam 2\\IMG_0009.JPG", "C:\\cam 2\\IMG_0010.jpeg"],
        ["12:30:01", "12:30:02"],
        ["día_9.png", "día_10.png"],
        ["rig_1_left.jpg", "rig_2_left.jpg"],
        ["rig_1_right.jpg", "rig_2_right.jpg"],
        ["film.mp4_7.jp2", "film.mp4_8.jp2"],
    ]
    names = [name for clip in clips for name in reversed(clip)]
    assert kit.run(tmp_path, kit.named(names), window={"size": 5}).windows() == sorted(clips)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("names", "key", "words"),
    [
        (["v_1.jpg", "v_01.jpg", "v_2.jpg"], None, ["duplicate frame", "'v_1.jpg'", "'v_01.jpg'", "record 1"]),
        (["v_1.jpg", "cover.jpg"], r"(?P<key>.+)_(?P<frame>\d+)\.jpg", ["does not match", "cover.jpg", "record 1"]),
        (["v_1.jpg", "cover.jpg"], None, ["no frame number", "cover.jpg"]),
        (["v_1.jpg", ""], None, ["no filename", "key_from"]),
    ],
)
def test_frames_that_cannot_be_placed_are_bad_records(tmp_path, names, key, words):
    with pytest.raises(DataError) as error:
        kit.run(tmp_path, kit.named(names), window={"size": 2, "key": key})
    assert all(word in str(error.value) for word in [*words, "a.tfrecord"])
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("window", "expected", "dropped"),
    [
        ({"size": 3, "stride": 2}, [[1, 2, 3], [3, 4, 5], [5, 9]], {}),
        ({"size": 2, "stride": 3}, [[1, 2], [4, 5]], {"between windows": 2}),
        ({"size": 4, "tail": "drop"}, [[1, 2, 3, 4]], {"short tail": 2}),
        ({"size": 4, "tail": "pad"}, [[1, 2, 3, 4], [5, 9, 9, 9]], {}),
        ({"size": 3, "max_gap": 3}, [[1, 2, 3], [4, 5], [9]], {}),
        ({"size": 3, "max_gap": 4}, [[1, 2, 3], [4, 5, 9]], {}),
    ],
)
def test_stride_tail_and_gap(tmp_path, window, expected, dropped):
    output = kit.run(tmp_path, kit.named(numbered("v", [1, 2, 3, 4, 5, 9])), window=window)
    assert output.windows() == [numbered("v", numbers) for numbers in expected]
    assert output.ledger["frames"]["dropped"] == output.ledger["boxes"]["dropped"] == dropped
    ids = [id for record in output.records() for (id,) in record["image/source_id"]]
    assert len(set(ids)) == len(ids) == output.ledger["frames"]["written"]
    if window.get("tail") == "pad":
        assert sorted(r["augbeam/is_padding"] for r in output.records()) == [[[0]] * 4, [[0], [0], [1], [1]]]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.sets(st.integers(0, 40), min_size=1),
    st.sets(st.integers(0, 40), max_size=4),
    st.integers(1, 6),
    st.integers(1, 8),
    st.sampled_from(["keep", "pad", "drop"]),
    st.none() | st.integers(1, 3),
)
def test_every_frame_is_used_or_counted_and_no_window_spans_a_gap(numbers, rejected, size, stride, tail, max_gap):
    blob, good = Blob(LocalFile("/nonexistent"), 0, 1, 0), sorted(numbers - rejected)
    ref = FrameRef(blob, blob, Origin("f"), None, (), (), 0, 1, None, None, None, None)
    frames = [
        SlottedFrame(Slot("k", "", n), Origin("f", n, n), None if n in rejected else ref) for n in numbers | rejected
    ]
    ledger, wanted = Ledger(), WindowSettings(size=size, stride=stride, tail=tail, max_gap=max_gap)
    groups = [refs_of(clip) for clip in cut(frames, ledger, (), Cutting(wanted))]
    windows = [[one.number for one in refs if not one.is_padding] for refs in groups]
    used = {number for window in windows for number in window}
    assert len(used) == sum(map(len, groups)) - ledger.frames.added.total() == len(good) - ledger.frames.dropped.total()
    assert used == set(good) or stride > size or tail == "drop"
    for one, window in zip(groups, windows, strict=True):
        assert window == [n for n in sorted(numbers | rejected) if window[0] <= n <= window[-1]]
        assert not rejected & set(window)
        assert all(b - a <= (max_gap or 99) for a, b in zip(window, window[1:], strict=False))  # noqa: RUF007
        assert len(one) == size or (tail == "keep" and len(one) < size)


def test_keys_from_the_file_name(tmp_path):
    kit.write(tmp_path / "in/video1.tfrecord", kit.named(["f3.jpg", "f1.jpg", "f2.jpg"]))
    kit.write(tmp_path / "in/video2.tfrecord", kit.named(["9f2c.jpg", "a1.jpg", "still.jpg"]))
    windows = kit.run(tmp_path, window={"size": 4, "key_from": "file"}).windows()
    assert windows == [["9f2c.jpg", "a1.jpg", "still.jpg"], ["f1.jpg", "f2.jpg", "f3.jpg"]]


def test_keys_and_numbers_from_features(tmp_path):
    facts = {"a.jpg": (7, 20), "b.jpg": (8, 1), "c.jpg": (7, 3)}
    frames = [kit.frame(name) | {"video": video, "time": time} for name, (video, time) in facts.items()]
    output = kit.run(tmp_path, frames, window={"size": 3, "key_from": "video", "frame_from": "time"})
    assert output.windows() == [["b.jpg"], ["c.jpg", "a.jpg"]]


def test_the_object_detection_decoder_finds_all_that_it_needs(tmp_path):
    objects = [{"red": (5, 5, 30, 30), "blue": (50, 20, 80, 50)}, {}, {"green": (10, 10, 40, 40)}]
    frames = [
        kit.frame(f"v_{n}.jpg", own) | {"speed": n / 2, "image/object/is_crowd": kit.ints([n] * len(own))}
        for n, own in enumerate(objects)
    ]
    output = kit.run(tmp_path, frames, window=THREES)
    fixed, varying = tf.io.FixedLenSequenceFeature, tf.io.VarLenFeature
    context, lists = tf.io.parse_single_sequence_example(
        output.shards()[0][0],
        {name: tf.io.FixedLenFeature((), tf.int64) for name in ("image/height", "image/width", "clip/frames")},
        {name: fixed((), tf.string) for name in ("image/encoded", "image/source_id")}
        | {"region/is_annotated": fixed((), tf.int64), "region/label/string": varying(tf.string)}
        | {f"region/bbox/{corner}": varying(tf.float32) for corner in kit.CORNERS},
    )
    assert {name: int(value) for name, value in context.items()} == {
        "image/height": 64,
        "image/width": 96,
        "clip/frames": 3,
    }
    assert list(lists["image/encoded"].numpy()) == [one["image/encoded"] for one in frames]
    assert list(lists["region/is_annotated"]) == [1, 1, 1]
    (record,) = output.records()
    assert record["region/label/string"] == [[b"red", b"blue"], [], [b"green"]]
    assert record["region/label/index"] == [[1, 3], [], [2]]
    assert record["speed"] == [[0], [0.5], [1]] and record["image/object/is_crowd"] == [[0, 0], [], [2]]
    assert record["augbeam/source_record"] == [[0], [1], [2]] and record["augbeam/source_file"][0] == [b"a.tfrecord"]


def long_sequence(shades, **context):
    images = [kit.encoded(kit.painted({}, shade=shade)) for shade in shades]
    return kit.sequence(context, {"image/encoded": images, "shade": list(shades)})


def test_long_sequences_are_cut_by_record_and_step(tmp_path):
    segments = {"segment/start/index": [0, 2], "segment/end/index": [1, 4], "segment/label/index": [8, 9]}
    output = kit.run(
        tmp_path, [long_sequence(range(5), **segments), long_sequence(range(50, 54), who="x")], window=THREES
    )
    records = sorted(output.records(), key=lambda record: record["shade"])
    assert [[shade for (shade,) in r["shade"]] for r in records] == [[0, 1, 2], [3, 4], [50, 51, 52], [53]]
    assert [record.get("who") for record in records] == [None, None, [b"x"], [b"x"]]
    assert [[records[at][name] for name in segments] for at in (0, 1)] == [[[0, 2], [1, 2], [8, 9]], [[0], [1], [9]]]
    for record in records:
        assert [[kit.pixels_of(data)[0, 0, 0]] for (data,) in record["image/encoded"]] == record["shade"]


@pytest.mark.slow
def test_a_list_that_is_not_by_frame_must_be_spoken_for(tmp_path):
    record = kit.sequence({}, {"image/encoded": [kit.frame("")["image/encoded"]] * 4, "audio": [0.5] * 9})
    with pytest.raises(JobError, match=r"'audio'.*cannot be cut"):
        kit.run(tmp_path, [record], window=THREES)
    output = kit.run(tmp_path, window=THREES, input={"layout": {"keep": ["audio"]}})
    assert [len(record["audio"]) for record in output.records()] == [9, 9]


@pytest.mark.slow
def test_windows_can_be_cut_again_with_their_per_object_lists(tmp_path):
    objects = {"red": (2, 5, 20, 30), "blue": (60, 20, 90, 50)}
    frames = [kit.frame(f"v{n}.jpg", objects) | {"image/object/size": [1, 2]} for n in range(5)]
    first = kit.run(tmp_path, frames, window={"size": 4, "tail": "pad"})
    crop = {"steps": [{"Crop": {"px": [0, 0, 0, 40], "keep_size": False}}]}
    second = kit.run(tmp_path / "again", input={"path": first.folder}, window={"size": 5}, augment=crop)
    (record,) = second.records()
    assert second.windows() == [numbered("v", range(5))]
    assert record["image/object/size"] == [[2]] * 5 and record["region/label/string"] == [[b"blue"]] * 5


def test_dropping_every_frame_is_an_error(tmp_path):
    with pytest.raises(JobError, match="2 as short tail"):
        kit.run(tmp_path, kit.named(["v1.jpg", "v2.jpg"]), window={"size": 3, "tail": "drop"})


def test_serengeti_in_windows(tmp_path):
    source = {"path": public("serengeti-seq")}
    output = kit.run(tmp_path, input=source, window=THREES, augment={"steps": kit.MOVES, "copies": 2})
    records = output.records()
    assert (len(records), sum(len(record["image/encoded"]) for record in records)) == (8, 20)
    assert all(len(record["image/context_features"]) == 32912 for record in records)
    assert all(len(r["image/date_captured"]) == r["clip/frames"][0] == len(r["region/bbox/xmin"]) for r in records)


@pytest.mark.slow
@pytest.mark.parametrize("window", [None, {"size": 2}])
def test_timestamps_keep_all_their_bits(tmp_path, window):
    stamps = [1_700_000_000_000_000, 1_700_000_000_033_333]
    record = kit.sequence({}, {"image/encoded": [kit.frame("")["image/encoded"]] * 2, "image/timestamp": stamps})
    assert kit.run(tmp_path, [record], window=window).records()[0]["image/timestamp"] == [[stamp] for stamp in stamps]


def test_boxes_under_another_prefix_become_the_windows_boxes(tmp_path):
    features = {name.replace("image/object", "person"): values for name, values in kit.frame("v1.jpg").items()}
    (record,) = kit.run(tmp_path, [features], window=THREES).records()
    kit.assert_boxes_cover_their_colours(record["image/encoded"][0][0], kit.boxes_of(record, 0), [b"red"])
    assert record["region/label/string"] == [[b"red"]]


HALVES = {"train": 0.5, "val": 0.5}


def again(first, folder, **sections):
    return kit.run(folder / "again", input={"path": first.folder}, **sections)


def shades(record):
    return {int(kit.pixels_of(data)[0, 0, 0]) for (data,) in record["image/encoded"]}


def video(shade, context, frames=4, **lists):
    return kit.sequence(context, {"image/encoded": [kit.encoded(kit.painted({}, shade=shade))] * frames} | lists)


@pytest.mark.slow
@pytest.mark.parametrize("lists", [{}, {"image/source_id": list("0123")}], ids=["no ids", "ids by clip"])
def test_windows_of_unnamed_frames_can_be_cut_again(tmp_path, lists):
    videos = [video(n, {"clip/media_id": f"v{n}"}, **lists) for n in range(6)]
    first = kit.run(tmp_path, videos, window={"size": 4}, augment={"steps": [{"Add": 50}], "keep_original": True})
    records = again(first, tmp_path, window=THREES).records()
    assert len(records) == 24 and all(len(shades(record)) == 1 for record in records)


@pytest.mark.slow
def test_a_later_job_keeps_the_key_that_the_names_do_not_tell(tmp_path):
    frames = [kit.frame(f"{n}.png", kind=".png", shade=n // 4) | {"camera": f"c{n // 4}"} for n in range(32)]
    first = kit.run(tmp_path, frames, window={"size": 2, "key_from": "camera"})
    second = again(first, tmp_path, window=THREES, split=HALVES | {"copies": "identical"})
    assert sorted(map(len, second.windows())) == [1] * 8 + [3] * 8
    train, val = ([shades(record) for record in second.records(split)] for split in HALVES)
    assert all(len(one) == 1 for one in train + val) and set().union(*train).isdisjoint(set().union(*val))


@pytest.mark.slow
def test_copies_of_an_unnamed_image_stay_in_one_split(tmp_path):
    frames = [{"image/encoded": kit.encoded(kit.painted({}, shade=n)), "number": n} for n in range(20)]
    first = kit.run(tmp_path, frames, augment={"steps": [{"Add": [1, 99]}], "copies": 3})
    second = again(first, tmp_path, split=HALVES)
    train, val = ({record["number"][0] for record in second.records(split)} for split in HALVES)
    assert train.isdisjoint(val) and len(train | val) == 20
    with pytest.raises(DataError, match="no filename"):
        kit.run(tmp_path, window={}, split=HALVES, overwrite=True)


@pytest.mark.slow
def test_clips_of_one_video_file_stay_in_one_split(tmp_path):
    clips = [video(n, {"clip/data_path": f"/v/{n // 4}.mp4", "example/id": str(n)}, frames=1) for n in range(32)]
    output = kit.run(tmp_path, clips, split=HALVES)
    train, val = ({record["clip/data_path"][0] for record in output.records(split)} for split in HALVES)
    assert train.isdisjoint(val)


@pytest.mark.slow
@pytest.mark.parametrize(("feature", "extension"), [("video/filename", ""), ("source_path", ".MP4")])
def test_the_name_of_a_video_is_a_key_as_a_whole(tmp_path, feature, extension):
    frames = [kit.frame(f"{n}.jpg") | {feature: f"take_{n // 3}{extension}"} for n in range(6)]
    output = kit.run(tmp_path, frames, window={"size": 4, "key_from": feature})
    assert output.windows() == [numbered("", [0, 1, 2]), numbered("", [3, 4, 5])]


def boxes_under(prefix, wrap=lambda values: values):
    return {
        f"{prefix}bbox/{corner}": wrap([value])
        for corner, value in zip(kit.CORNERS, (0.25, 0.25, 0.5, 0.5), strict=True)
    }


def test_predictions_never_become_a_sequences_labels(tmp_path):
    lists = {"image/timestamp": [0, 10, 20], "region/timestamp": [0], "PREDICT/region/timestamp": [0, 10, 20]}
    lists |= boxes_under("region/", lambda step: [step]) | boxes_under("PREDICT/region/", lambda step: [step] * 3)
    (record,) = kit.run(tmp_path, [video(0, {}, frames=3, **lists)], window=THREES).records()
    assert record["region/bbox/xmin"] == [[0.25], [], []] and record["region/is_annotated"] == [[1], [0], [0]]
    assert record["PREDICT/region/bbox/xmin"] == [[0.25]] * 3


def test_detections_never_become_an_empty_frames_labels(tmp_path):
    empty = {name: values for name, values in kit.frame("v_1.jpg").items() if "object" not in name}
    (record,) = kit.run(tmp_path, [empty | boxes_under("image/detection/")], window=THREES).records()
    assert (record["region/bbox/xmin"], record["image/detection/bbox/xmin"]) == ([[]], [[0.25]])


def test_a_box_without_a_weight_weighs_one_beside_those_with(tmp_path):
    frames = [kit.frame("v_0.jpg") | {"image/object/weight": 0.5}, kit.frame("v_1.jpg")]
    assert kit.run(tmp_path, frames, window=THREES).records()[0]["region/label/confidence"] == [[0.5], [1]]


def test_names_that_only_a_later_job_is_told_of_give_the_keys(tmp_path):
    frames = [{"image": kit.encoded(kit.painted({}, shade=n)), "name": f"v_{n}.jpg"} for n in range(6)]
    named = {"path": kit.run(tmp_path, frames).folder, "layout": {"filename": "name"}}
    assert list(map(len, kit.run(tmp_path / "again", input=named, window=THREES).windows())) == [3, 3]
