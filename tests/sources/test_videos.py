"""Jobs on video files. Each frame shows its own number and a red box, so pixels check both numbers and labels."""

import json
import shutil

import kit
import numpy as np
import pytest
from public_data import public
from video_fixtures import (
    HEIGHT,
    WIDTH,
    box_at,
    cvat_tracks,
    number_in,
    packets_of,
    painted,
    read_frames,
    write_mot,
    write_video,
)

from augbeam.core.errors import DataError, JobError
from augbeam.core.ledger import Ledger, by_first
from augbeam.core.settings.input import InputSettings
from augbeam.core.storage.locate import locate
from augbeam.sources.discover import find_source

UNEVEN = [0, 1, 2, 9, 10, 11, 12, 13, 25, 26, 27, 28, 29, 30, 31, 50]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "clip.mp4", muxer={"movflags": "faststart"})


@pytest.fixture
def folder(tmp_path, clip):
    """With the video clip.mp4, of 40 frames."""
    (tmp_path / "in").mkdir()
    shutil.copy(clip, tmp_path / "in")
    return tmp_path / "in"


def shown(frames):
    """The frames that the pixels say they are, after checking that each box lies on the red one."""
    for frame in frames:
        for box in frame.boxes[0] if frame.boxes else ():
            found = kit.extent_of(frame.picture.pixels, "red")
            np.testing.assert_allclose(box * (WIDTH, HEIGHT, WIDTH, HEIGHT), found, atol=1.01)
    return [number_in(frame.picture.pixels) for frame in frames]


def boxed(frames):
    return shown([frame for frame in frames if frame.box_count])


def write_yolo(folder, names):
    """`names` gives each frame's file."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, name in names.items():
        left, top = box_at(number)[:2]
        row = (left + 16) / WIDTH, (top + 12) / HEIGHT, 32 / WIDTH, 24 / HEIGHT
        (folder / f"{name}.txt").write_text("0 " + " ".join(map(str, row)))


def write_coco(path, names, **more):
    images = [{"id": n, "file_name": f"{name}.PNG", "width": WIDTH, "height": HEIGHT} for n, name in names.items()]
    boxes = [
        {"image_id": n, "category_id": 1, "bbox": [*box_at(n)[:2], 32, 24], "attributes": {"track_id": 4}}
        for n in names
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "red"}]}))


def turned(path):
    return write_video(path, paint=lambda n: np.rot90(painted(n)), prepare=lambda s: s.set_display_rotation(-90))


AWKWARD = {  # how each is made, and the first of the painted frames that it shows
    "B-frames": (write_video, 0),
    "variable rate": (lambda path: write_video(path, ticks=np.cumsum([1, 1, 6, 2] * 10).tolist()), 0),
    "late start": (lambda path: write_video(path, ticks=range(250, 290)), 0),
    "edit list": (lambda path: write_video(path, ticks=range(-5, 35)), 5),
    "rotation": (turned, 0),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_boxes_land_on_the_frames_that_the_tool_numbered(tmp_path, kind):
    make, start = AWKWARD[kind]
    make(tmp_path / "a" / "clip.mp4")
    write_mot(tmp_path / "a/gt/gt.txt", range(start, 40), first=1 - start)
    frames = read_frames(tmp_path / "a", every=3)
    assert boxed(frames) == list(range(start, 40, 3))
    assert [frame.number for frame in frames] == list(range(1, 41 - start, 3))
    assert (frames[1].name, frames[1].sequence) == ("clip_000004.jpg", "clip.mp4")


def test_a_video_that_was_labelled_sideways_stays_so(tmp_path):
    write_video(tmp_path / "clip.mp4", prepare=lambda stream: stream.set_display_rotation(90))
    (tmp_path / "clip.xml").write_text(cvat_tracks({n: box_at(n) for n in range(40)}))
    assert boxed(read_frames(tmp_path)) == list(range(40))


def test_fps_keeps_the_first_frame_of_each_interval(tmp_path):
    write_video(tmp_path / "a" / "uneven.mp4", ticks=UNEVEN)
    frames = read_frames(tmp_path / "a", fps=5)
    assert shown(frames) == [0, 3, 4, 8, 13, 15]
    assert [frame.extras["image/timestamp"][0] for frame in frames] == [t * 40_000 for t in (0, 9, 10, 25, 30, 50)]
    write_video(tmp_path / "b" / "rounded.mkv", rate=30)
    assert shown(read_frames(tmp_path / "b", fps=15)) == list(range(0, 40, 2))
    assert shown(read_frames(tmp_path / "b", fps=60)) == list(range(40))


def test_a_long_video_is_divided_at_keyframes_and_every_frame_is_counted(tmp_path):
    write_video(tmp_path / "long.mp4", 600, options={"preset": "ultrafast", "g": "50"})
    write_mot(tmp_path / "gt/gt.txt", range(600))
    (whole,) = find_source(InputSettings(path=str(tmp_path), every=7), locate).parts(1)
    parts, ledger = whole.divide(1, None), Ledger()
    own = [shown([clip.frames[0] for clip in part.read(ledger)]) for part in reversed(parts)]
    assert own[::-1] == [list(range(0, 250, 7)), list(range(252, 500, 7)), list(range(504, 600, 7))]
    assert by_first(ledger.frames.dropped) == by_first(ledger.boxes.dropped) == {"not sampled": 600 - 86}
    assert sum(part.size for part in parts) == whole.size
    assert shown([clip.frames[0] for clip in whole.head(1, 3).read(Ledger())]) == [0, 7, 14]


LAYOUTS = {
    "MOT beside it": lambda at: write_mot(at / "gt/gt.txt", range(40)),
    "MOT named after it": lambda at: write_mot(at / "annotations/clip.txt", range(40)),
    "MOT in a folder of its name": lambda at: write_mot(at / "labels/clip/gt/gt.txt", range(40)),
    "CVAT that names it": lambda at: write_text(
        at / "task 5/annotations.xml", cvat_tracks({0: box_at(0), 19: box_at(19), 20: box_at(20), 39: box_at(39)})
    ),
    "CVAT's YOLO": lambda at: write_yolo(at / "obj_train_data", {n: f"frame_{n:06}" for n in range(40)}),
    "YOLO from 1": lambda at: write_yolo(at / "labels", {n: f"clip_{n + 1}" for n in range(40)}),
    "CVAT's COCO": lambda at: write_coco(
        at / "annotations/instances_default.json", {n: f"frame_{n:06}" for n in range(40)}
    ),
    "COCO of several": lambda at: write_coco(at / "all.json", {n: f"clip/{n + 1:06}" for n in range(40)}),
}


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("path", ["", "clip.mp4", "*.mp4"])
def test_labels_are_found_and_numbered(folder, layout, path):
    LAYOUTS[layout](folder)
    assert boxed(read_frames(folder / path)) == list(range(40))


def test_each_video_gets_its_own_labels_and_split(tmp_path, clip):
    for split, numbers in (("train", range(30)), ("val", range(10, 40))):
        for name, shift in (("a", 0), ("b", 1)):
            (tmp_path / "videos" / split).mkdir(parents=True, exist_ok=True)
            shutil.copy(clip, tmp_path / "videos" / split / f"{name}.MP4")
            write_mot(tmp_path / "labels" / split / f"{name}.txt", numbers[shift:])
    frames = read_frames(tmp_path)
    firsts = {(one.sequence, one.split): one.number for one in reversed(frames) if one.box_count}
    assert firsts == {
        ("videos/train/a.MP4", "train"): 1,
        ("videos/train/b.MP4", "train"): 2,
        ("videos/val/a.MP4", "val"): 11,
        ("videos/val/b.MP4", "val"): 12,
    }


def test_another_videos_labels_are_not_used(folder):
    shutil.copy(folder / "clip.mp4", folder / "other.mp4")
    write_mot(folder / "other.txt", range(40))
    assert boxed(read_frames(folder / "clip.mp4")) == []
    assert "clip.mp4" in str(find_source(InputSettings(path=str(folder)), locate).undecided)
    assert {frame.sequence for frame in read_frames(folder, unlabelled="skip")} == {"other.mp4"}
    (folder / "other.mp4").unlink()
    with pytest.raises(JobError, match=r"cannot be told whether .*other.txt is for .*clip.mp4"):
        read_frames(folder)
    assert boxed(read_frames(folder, annotations=str(folder / "other.txt"))) == list(range(40))
    assert boxed(read_frames(folder, annotations=False)) == []


STOPS = {
    "labels for frame 41, but .* has 40 frames": lambda at: write_mot(at / "gt/gt.txt", range(41)),
    "labels for frame 45, but": lambda at: write_yolo(at / "labels", {n: f"frame_{n:06}" for n in (0, 45)}),
    "gives 20 frames, but": lambda at: (
        write_mot(at / "gt/gt.txt", range(20)),
        write_text(at / "seqinfo.ini", "seqLength=20"),
    ),
    "ends at frame 8, but .*input.unlabelled": lambda at: write_mot(at / "gt/gt.txt", range(8)),
    "from 0 or from 1": lambda at: write_yolo(at / "labels", {n: f"clip_{n}" for n in range(3, 30)}),
    "only frames that were picked out": lambda at: write_yolo(at / "labels", {n: f"clip_{n}" for n in range(8)}),
    "names such as 'clip_mp4-0_": lambda at: write_yolo(at / "labels", {0: f"clip_mp4-0_jpg.rf.{'a' * 32}"}),
    "names the video old.mp4": lambda at: write_text(
        at / "annotations.xml", cvat_tracks({0: box_at(0)}, video="old.mp4")
    ),
    "annotation_format to (coco|mot)": lambda at: (
        write_mot(at / "clip.txt", range(40)),
        write_coco(at / "clip.json", {0: "frame_000000"}),
    ),
    "have no object": lambda at: write_mot(at / "gt/gt.txt", []),
    "annotations.xml is empty": lambda at: write_text(at / "annotations.xml", ""),
    "frame 79, but": lambda at: write_text(at / "clip.xml", cvat_tracks({0: box_at(0), 1: None}, stop=79)),
    "seems to label": lambda at: write_text(at / "clip.json", '{"frames": [{"bbox": [1, 2, 3, 4]}]}'),
}


@pytest.mark.parametrize("message", STOPS)
def test_labels_that_cannot_be_placed_stop_the_job(folder, message):
    STOPS[message](folder)
    with pytest.raises((DataError, JobError), match=message):
        read_frames(folder)


def test_frames_that_nobody_looked_at_are_not_taken_as_empty(folder):
    write_mot(folder / "gt/gt.txt", range(2, 40, 5))
    assert find_source(InputSettings(path=str(folder)), locate).undecided
    assert shown([frame for frame in read_frames(folder) if frame.is_annotated]) == list(range(2, 40, 5))
    assert shown(read_frames(folder, unlabelled="skip", every=2)) == list(range(2, 40, 10))
    assert all(frame.is_annotated for frame in read_frames(folder, unlabelled="empty"))


def test_a_task_keeps_its_own_frames(folder):
    (folder / "annotations.xml").write_text(cvat_tracks({4: box_at(4), 19: box_at(19), 22: None}, 4, 30, 3))
    frames = read_frames(folder)
    assert shown(frames) == [frame.number for frame in frames] == list(range(4, 30, 3))
    assert boxed(frames) == list(range(4, 20, 3))
    assert shown(read_frames(folder, every=2)) == list(range(4, 30, 6))


def test_a_set_of_images_with_a_video_of_it_stays_a_set_of_images(folder):
    (folder / "poster.jpg").write_bytes(kit.encoded(painted(0), ".jpg"))
    assert len(read_frames(folder)) == 40
    (folder / "another.jpg").write_bytes(kit.encoded(painted(1), ".jpg"))
    assert len(read_frames(folder)) == 2


@pytest.mark.slow
def test_windows_carry_right_boxes_tracks_and_times_through_a_recipe(folder):
    write_mot(folder / "gt/gt.txt", range(40))
    (folder / "gt/labels.txt").write_text("red\n")
    steps = [{"Affine": {"translate_px": {"y": [0, 4]}}}]
    output = kit.run(
        folder.parent, input={"every": 3}, window={"size": 4, "tail": "drop"}, augment={"steps": steps, "copies": 2}
    )
    starts = []
    for record in output.records():
        numbers = [number_in(kit.pixels_of(data)) for (data,) in record["image/encoded"]]
        starts.append(numbers[0])
        assert numbers == list(range(numbers[0], numbers[0] + 12, 3))
        assert record["image/timestamp"] == [[40_000 * number] for number in numbers]
        assert record["image/format"] == [b"jpeg"] and record["image/object/track/label"] == [[7]] * 4
        for step, (data,) in enumerate(record["image/encoded"]):
            kit.assert_boxes_cover_their_colours(data, kit.boxes_of(record, step), record["region/label/string"][step])
    assert sorted(starts) == [0, 0, 12, 12, 24, 24]


@pytest.mark.slow
def test_stills_without_a_recipe_are_jpegs_of_the_right_frames(folder):
    write_mot(folder / "gt/gt.txt", range(40))
    records = kit.run(folder.parent).records()
    found = {record["image/filename"][0]: number_in(kit.pixels_of(record["image/encoded"][0])) for record in records}
    assert found == {b"clip_%06d.jpg" % (number + 1): number for number in range(40)}
    assert all(record["image/encoded"][0].startswith(b"\xff\xd8") for record in records)


def damage(path, packet):
    data, (start, size) = bytearray(path.read_bytes()), packets_of(path)[packet]
    data[start + 8 : start + size] = bytes(size - 8)
    path.write_bytes(data)


@pytest.mark.slow
def test_a_damaged_frame_stops_the_job_or_is_set_aside_with_those_that_need_it(folder):
    damage(folder / "clip.mp4", 12)  # a keyframe
    with pytest.raises(DataError, match=r"(?s)clip.mp4: damaged video: frame \d+ does not decode.*max_rejects"):
        kit.run(folder.parent)
    output = kit.run(folder.parent, input={"max_rejects": 12}, window={"size": 4})
    numbers = [[number_in(kit.pixels_of(data)) for (data,) in one["image/encoded"]] for one in output.records()]
    assert sorted(numbers) == [list(range(start, start + 4)) for start in (0, 4, 8, 24, 28, 32, 36)]
    assert [one["record"] for one in output.reasons()] == list(range(12, 24))


@pytest.mark.slow
def test_what_a_cut_video_loses_counts_against_max_rejects(folder):
    write_mot(folder / "gt/gt.txt", range(40))
    path = folder / "clip.mp4"
    path.write_bytes(path.read_bytes()[: packets_of(path)[12][0]])
    ledger = Ledger()
    kept = len(read_frames(folder, ledger, every=2))
    assert 4 <= kept <= 6 and ledger.frames.rejected == ledger.boxes.rejected == 20 - kept
    with pytest.raises(DataError, match=r"of 20 records are bad(?s:.*)cut or damaged after \d+ of about 40 frames"):
        kit.run(folder.parent, input={"every": 2, "max_rejects": "50%"})
    path.write_bytes(b"\0" * 100)
    ledger = Ledger()
    assert not read_frames(folder, ledger) and ledger.records_rejected == {"damaged video": 40}


def test_the_traffic_video_has_its_published_counts():
    frames = read_frames(public("traffic-video"))
    assert [(frame.picture.width, frame.picture.height) for frame in frames] == [(960, 540)] * 36
    tracks = np.concatenate([frame.objects[0].columns["track"] for frame in frames])
    assert (len(tracks), len(set(tracks))) == (548, 17)
    assert {name for frame in frames for name in frame.classes()} <= {"Car", "Bus", "Truck", "Tram", "Pedestrian"}
