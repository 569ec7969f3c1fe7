"""Keys that the data does not bear out, stated sequences, mixed sizes, and gaps."""

import re

import kit
import pytest
from photographs import videos
from public_data import public

from augbeam import JobError

pytestmark = pytest.mark.slow

THREES = {"size": 3}
SECONDS = ["0", "0.2", "0.466667", "0.8", "1", "1.2", "1.533333", "1.8", "10"]


def proposed(error):
    return re.search(r"^  key: '(.*)'$", str(error.value), re.MULTILINE)[1].replace("''", "'")


@pytest.mark.parametrize(
    "sequences",
    [
        [[f"vid{video}_{n:04}_cam1.jpg" for n in range(6)] for video in range(9)],
        [[f"vid{video}_{n:04}_cam{cam}.jpg" for n in range(6)] for video in range(2) for cam in range(3)],
        [[f"{video}.mp4#t={time}.png" for time in SECONDS] for video in ("dock", "gate")],
        [[f"take_{video}_{n}_640x480.jpg" for n in range(8, 14)] for video in range(3)],
        [[f"frame{n}_take2.jpg" for n in range(6)]],
        [[f"gate_2024-05-01_12-{n:02}-30.jpg" for n in range(7, 13)]],
        [[f"it's {n} (1).jpg" for n in range(6)]],
    ],
    ids=lambda sequences: sequences[0][1],
)
def test_a_wrong_guess_stops_and_proposes_the_key_that_works(tmp_path, sequences):
    with pytest.raises(JobError, match="window") as error:
        kit.run(tmp_path, kit.named(name for names in sequences for name in reversed(names)), window=THREES)
    assert not (tmp_path / "out").exists()
    expected = [names[start : start + 3] for names in sequences for start in range(0, len(names), 3)]
    assert kit.run(tmp_path, window=THREES | {"key": proposed(error)}).windows() == sorted(expected)


def test_the_pixels_tell_when_the_last_number_is_the_videos(tmp_path):
    with pytest.raises(JobError, match="show different scenes") as error:
        kit.run(tmp_path, videos(5, name="{frame}_drive_{video:02}.jpg"), window=THREES)
    windows = kit.run(tmp_path, window=THREES | {"key": proposed(error)}).windows()
    assert windows == sorted([f"{n + step}_drive_{v:02}.jpg" for step in range(3)] for v in range(5) for n in (0, 3))


def test_seconds_become_timestamps_in_microseconds(tmp_path):
    window = THREES | {"key": r"(?P<key>.+)=(?P<frame>[\d.]+)\.jpg"}
    (record,) = kit.run(tmp_path, kit.named(["v=1.jpg", "v=0.25.jpg", "v=0.3.jpg"]), window=window).records()
    assert record["image/timestamp"] == [[250_000], [300_000], [1_000_000]]


def test_a_key_that_no_two_frames_share_stops(tmp_path):
    with pytest.raises(JobError, match="every window would have one frame"):
        kit.run(tmp_path, kit.named(f"v_{n}.jpg" for n in range(6)), window=THREES | {"key": "(?P<key>.+)"})


def test_a_pattern_that_backtracks_is_refused(tmp_path):
    with pytest.raises(JobError, match="takes too long"):
        kit.run(tmp_path, kit.named(["a" * 60 + "!.jpg"]), window=THREES | {"key": r"^(?P<key>(a|aa)+)+\1$"})


def test_a_stated_sequence_beats_the_names(tmp_path):
    facts = {"p1.jpg": ("a", 2), "p2.jpg": ("a", 1), "p3.jpg": ("b", 1), "other.jpg": ("b", 2)}
    frames = [kit.frame(name) | {"image/seq_id": s, "image/seq_frame_num": n} for name, (s, n) in facts.items()]
    assert kit.run(tmp_path, frames, window={"size": 4}).windows() == [["p2.jpg", "p1.jpg"], ["p3.jpg", "other.jpg"]]


def test_clips_whose_frames_have_the_same_names_stay_apart(tmp_path):
    lists = {"image/encoded": [kit.frame("")["image/encoded"]] * 2, "image/filename": ["1.jpg", "2.jpg"]}
    output = kit.run(tmp_path, [kit.sequence({"clip/media_id": video}, lists) for video in "ab"], window=THREES)
    assert sorted((*one["clip/media_id"], *one["clip/frames"]) for one in output.records()) == [(b"a", 2), (b"b", 2)]


def test_no_window_of_serengeti_joins_two_sequences(tmp_path):
    records = kit.run(tmp_path, input={"path": public("serengeti-frames")}, window={"size": 4}).records()
    assert len(records) == 2 and all(len({id for (id,) in one["image/seq_id"]}) == 1 for one in records)


def mixed_sizes():
    return [kit.frame(f"v{n}.jpg", width=96 + 8 * n, height=64 + n % 3) | {"image/height": 7} for n in range(18)]


@pytest.mark.parametrize(
    "one_size",
    [{"resize": {"size": 48}}, {"augment": {"steps": [{"Resize": {"size": {"height": 48, "width": 48}}}]}}],
    ids=["resize", "recipe"],
)
def test_mixed_sizes_make_full_windows_if_they_end_at_one_size(tmp_path, one_size):
    records = kit.run(tmp_path, mixed_sizes(), window=THREES, **one_size).records()
    assert [len(one["image/encoded"]) for one in records] == [3] * 6
    for one in records:
        assert one["image/height"] == one["image/width"] == [48]
        for step, (data,) in enumerate(one["image/encoded"]):
            assert kit.pixels_of(data).shape == (48, 48, 3)
            kit.assert_boxes_cover_their_colours(data, kit.boxes_of(one, step), [b"red"])


@pytest.mark.parametrize("more", [{}, {"augment": {"steps": kit.MOVES}}, {"tile": {"size": 48}}])
def test_mixed_sizes_otherwise_stop_and_name_resize(tmp_path, more):
    with pytest.raises(JobError, match=r"must have one size.*resize"):
        kit.run(tmp_path, mixed_sizes(), window=THREES, **more)
    assert not (tmp_path / "out").exists()


def test_a_change_of_format_ends_a_window_but_not_at_every_frame(tmp_path):
    frames = [kit.frame(f"v{n}.jpg", kind=".jpg" if n < 2 else ".png") for n in range(5)]
    assert list(map(len, kit.run(tmp_path, frames, window=THREES).windows())) == [2, 3]
    frames = [kit.frame(f"v{n}.jpg", kind=".jpg" if n % 2 else ".png") for n in range(5)]
    with pytest.raises(JobError, match="one format"):
        kit.run(tmp_path, frames, window=THREES, overwrite=True)


@pytest.mark.parametrize("is_in_its_own_file", [True, False])
def test_a_lost_record_breaks_only_its_own_video(tmp_path, is_in_its_own_file):
    whole, holed = (kit.named(f"{video}_{n * 100 // 3}.jpg" for n in range(30)) for video in "ab")
    holed[12] = b"not a record"
    if is_in_its_own_file:
        kit.write(tmp_path / "in/b.tfrecord", holed)
        whole = whole[:9] + kit.named(f"a_{1000 + n}.jpg" for n in range(21))  # a jump that hides nothing
    output = kit.run(tmp_path, whole + holed * (not is_in_its_own_file), window={"size": 5}, input={"max_rejects": 1})
    lengths = {video: sorted(len(one) for one in output.windows() if one[0][0] == video) for video in "ab"}
    assert lengths == {"a": [5] * 6, "b": [2, 2, 5, 5, 5, 5, 5]}
