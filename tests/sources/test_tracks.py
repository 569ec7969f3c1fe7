"""MOT and CVAT for video, on folders of frames. test_videos.py has them on video files."""

import contextlib
import re

import kit
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from public_data import public
from video_fixtures import HEIGHT, WIDTH, box_at, cvat_tracks, number_in, painted, read_frames, write_mot

from augbeam.core.errors import AugbeamError, DataError
from augbeam.core.ledger import Ledger
from augbeam.core.settings.input import InputSettings
from augbeam.core.storage.locate import locate
from augbeam.sources.discover import find_source

SIZE = np.array([WIDTH, HEIGHT] * 2)


def write_frames(folder, names):
    """`names` gives each frame's file."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, name in names.items():
        (folder / name).write_bytes(kit.encoded(painted(number)))


def mot(home, text=None, count=4, **others):
    """`others` are labels.txt and seqinfo.ini."""
    write_frames(home / "img1", {number: f"{number + 1:06}.png" for number in range(count)})
    truth = write_mot(home / "gt/gt.txt", range(count))
    for path, own in {
        truth: text,
        home / "gt/labels.txt": others.get("labels"),
        home / "seqinfo.ini": others.get("info"),
    }.items():
        if own is not None:
            path.write_bytes(own.encode())
    return home


def cvat(home, text, numbers=range(10)):
    write_frames(home / "images", {number: f"frame_{number:06}.PNG" for number in numbers})
    (home / "annotations.xml").write_text(text)
    return home


def corners(frames):
    return {frame.number: (frame.boxes[0] * SIZE).round(2).tolist() for frame in frames if frame.box_count}


def column(frames, name):
    return [value for frame in frames for value in frame.objects[0].columns[name].tolist()]


def assert_on_the_red_box(frames):
    for frame in frames:
        np.testing.assert_allclose(frame.boxes[0] * SIZE, [box_at(number_in(frame.picture.pixels))], atol=0.01)


@pytest.mark.parametrize("path", ["", "img1", "img1/00000[23].png"])
def test_mot_labels_an_img1_folder(tmp_path, path):
    frames = read_frames(mot(tmp_path / "walk", labels="red\nblue", info="[Sequence]\nframeRate=20\n") / path)
    assert_on_the_red_box(frames)
    assert len(frames) == (2 if "[" in path else 4) and set(column(frames, "track")) == {7}
    for frame in frames:
        number = number_in(frame.picture.pixels)
        assert (frame.sequence, frame.number, frame.classes()) == ("walk", number + 1, ["red"])
        assert frame.extras["image/timestamp"].tolist() == [50_000 * number]


@pytest.mark.parametrize("name", ["{:08}.png", "img{}.png"])
@pytest.mark.parametrize("first_image", [0, 1])
@pytest.mark.parametrize("first_frame", [0, 1])
def test_images_and_frames_may_count_from_0_or_1(tmp_path, name, first_image, first_frame):
    write_frames(tmp_path / "img1", {number: name.format(number + first_image) for number in range(12)})
    write_mot(tmp_path / "gt/gt.txt", range(12), first_frame)
    assert_on_the_red_box(frames := read_frames(tmp_path))
    assert len(frames) == 12


def test_sequences_keep_their_own_labels_classes_and_splits(tmp_path):
    mot(tmp_path / "train/a", "1,1,4,4,8,8,1,1,1", labels="car\nbus")
    mot(tmp_path / "val/a", "2,1,4,4,8,8,1,1,1", labels="bus\ncar")
    (tmp_path / "val/a/det").mkdir()
    (tmp_path / "val/a/det/det.txt").write_text("3,-1,4,4,8,8,0.9,-1,-1,-1")
    (tmp_path / "val/a/gt/gt_val_half.txt").write_text("1,1,4,4,8,8,1,1,1")
    frames = read_frames(tmp_path)
    assert len({frame.sequence for frame in frames}) == 2 and all(frame.is_annotated for frame in frames)
    found = [(one.split, one.number, one.classes(), one.objects[0].class_ids) for one in frames if one.box_count]
    assert found == [("train", 1, ["car"], (2,)), ("val", 2, ["bus"], (1,))]


def test_ignored_rows_are_no_objects_and_overhanging_boxes_are_clipped(tmp_path):
    rows = "1,1,-10,4,30,200,1,1,0.25\n1,2,4,4,8,8,0,8,1\n2,-1,4,4,8,8,1,3,-1\n"
    frames = read_frames(mot(tmp_path / "MOT17-02", rows))
    assert corners(frames) == {1: [[0, 4, 20, HEIGHT]], 2: [[4, 4, 12, 12]]}
    assert [name for frame in frames for name in frame.classes()] == ["pedestrian", "car"]
    assert (column(frames, "visibility"), column(frames, "track")) == ([0.25, 1], [1, -1])


@pytest.mark.parametrize(
    ("tail", "labels", "name"),
    [
        ("", None, "object"),
        (",1,-1,-1,-1", None, "object"),
        (",1,-4.13,7.25,0", None, "object"),  # a position in the world
        (",1,-1,-1,-1", "cow", "cow"),
        (",1,2,1", None, "class_2"),
        (",1,2,1", "cow\nelk", "elk"),
        (",1,0,1", "cow\nelk", "cow"),
    ],
)
def test_classes_are_named_only_where_the_data_names_them(tmp_path, tail, labels, name):
    assert read_frames(mot(tmp_path, f"1,1,4,4,8,8{tail}", labels=labels))[0].classes() == [name]


def test_a_label_map_names_classes_that_have_no_list(tmp_path):
    (tmp_path / "names.txt").write_text("cow\nelk\n")
    frames = read_frames(mot(tmp_path / "a", "1,1,4,4,8,8,1,2,1"), label_map=str(tmp_path / "names.txt"))
    assert frames[0].classes() == ["elk"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff1, 7, 4.5, 4, 8, 8, 1, 1, 1\r\n\r\n2, 7, 6, 4, 8, 8, 1, 1, 1\r\n",
        "frame;id;bb_left;bb_top;bb_width;bb_height;conf;class;vis\n1;7;4,5;4;8;8;1;1;1\n2;7;6;4;8;8;1;1;1",
        "2 7 6 4 8 8 1 1 1\n1\t7\t4.5\t4\t8\t8\t1\t1\t1",
        '"1.0","7.0","4.5","4","8","8","1","1","1",\n2e0,7,6,4,8,8,1,1,1,',
    ],
)
def test_other_spellings_of_mot_give_the_same(tmp_path, text):
    assert corners(read_frames(mot(tmp_path, text))) == {1: [[4.5, 4, 12.5, 12]], 2: [[6, 4, 14, 12]]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,1,4,4,8,8,1,1,1\n9,1,4,4,8,8,1,1,1", r"gt.txt has labels for frame 9, but .*img1 has no image for it"),
        ("1,1,4,4,8,8,1,1,1\nx,1,4,4,8,8,1,1,1", r"line 2: the frame is 'x'"),
        ("1,1,4,4,8,8,1,3,1", r"line 1: the class is 3, and the class list has 2"),
        ("frame,id,x1,y1,x2,y2\n1,1,4,4,8,8", r"is not in MOT's order"),
        ("4,4,8,8\n4,4,8,8", r"line 1: there are 4 values"),
    ],
)
def test_a_wrong_mot_file_stops_the_job(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read_frames(mot(tmp_path, text, labels="cow\nelk"))


def test_a_wrong_line_costs_only_its_frame(tmp_path):
    rows, ledger = "1,1,4,4,8,8,1,1,1\n2,1,4,nan,8,8,1,1,1\n3,1,4,4,8,8,1,1,1\n4,1,4,4", Ledger()
    assert list(corners(read_frames(mot(tmp_path, rows), ledger))) == [1, 3]
    assert ["line 2: top is 'nan'" in ledger.rejects[0].detail, "line 4" in ledger.rejects[1].detail] == [True, True]


def test_an_empty_column_does_not_move_the_others(tmp_path):
    ledger = Ledger()
    assert not corners(read_frames(mot(tmp_path, "1,,4,4,8,8,1,1,1\n2,,4,4,8,8,1,1,1"), ledger))
    assert "the track id is '?'" in ledger.rejects[0].detail


def test_keyframes_are_interpolated_and_outside_hides_a_track(tmp_path):
    text = cvat_tracks({1: box_at(1), 4: box_at(4), 5: None, 7: box_at(7)}, stop=9)
    frames = read_frames(cvat(tmp_path, text))
    held = {number: [list(box_at(7))] for number in (7, 8, 9)}
    assert corners(frames) == {number: [list(box_at(number))] for number in (1, 2, 3, 4)} | held
    assert len(frames) == 10 and set(column(frames, "track")) == {3}


def test_a_track_that_cvat_has_filled_in_is_not_extended(tmp_path):
    text = cvat_tracks({1: box_at(1), 2: box_at(2)}, stop=9).replace('"2" keyframe="1"', '"2" keyframe="0"')
    assert list(corners(read_frames(cvat(tmp_path, text)))) == [1, 2]


def test_a_task_with_a_start_and_a_step(tmp_path):
    frames = read_frames(cvat(tmp_path, cvat_tracks({4: box_at(4), 16: box_at(16)}, 4, 17, 3), range(4, 18, 3)))
    assert_on_the_red_box(frames)
    assert [frame.number for frame in frames] == [4, 7, 10, 13, 16]


def test_a_task_of_images_goes_by_the_order_of_their_names(tmp_path):
    write_frames(tmp_path / "images", {number: f"IMG_{205 + 2 * number}.png" for number in range(4)})
    (tmp_path / "annotations.xml").write_text(cvat_tracks({0: box_at(0), 3: box_at(3)}, stop=3))
    assert_on_the_red_box(read_frames(tmp_path))
    (tmp_path / "images/IMG_207.png").unlink()
    with pytest.raises(DataError, match="do not show which image is which"):
        read_frames(tmp_path)


def test_a_box_turns_the_shorter_way_round(tmp_path):
    text = cvat_tracks({0: (60, 40, 100, 50), 2: (60, 40, 100, 50)}, stop=2)
    text = text.replace('frame="0"', 'frame="0" rotation="350"').replace('frame="2"', 'frame="2" rotation="190"')
    assert corners(read_frames(cvat(tmp_path, text, range(3))))[1] == [[75, 25, 85, 65]]  # at 270 degrees


def test_polygons_become_masks_and_are_never_guessed(tmp_path):
    shape = '<polygon frame="{}" outside="{}" points="10,10;30,10;30,40"/>'
    more = f'<track id="5" label="blue">{shape.format(0, 0)}{shape.format(1, 0)}{shape.format(3, 1)}</track>'
    frames = read_frames(cvat(tmp_path, cvat_tracks({}, stop=3, more=more), range(4)), ledger := Ledger())
    assert corners(frames) == {0: [[10, 10, 30, 40]], 1: [[10, 10, 30, 40]]} and frames[0].objects[0].masks
    assert [reject.name for reject in ledger.rejects] == ["images/frame_000002.PNG"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('frame="4"', 'frame="12"', "line 15: frame 12 is not among the task's, which go from 0 to 9"),
        ('frame="4"', 'frame="1"', "a second shape in frame 1"),
        ('label="red"', "", "line 13: this <track> has no label"),
        ("</task>", "</task><task></task>", "it holds 2 tasks"),
        ("</annotations>", "", "the XML is broken"),
    ],
)
def test_a_wrong_cvat_file_stops_the_job(tmp_path, old, new, message):
    with pytest.raises(DataError, match=message):
        read_frames(cvat(tmp_path, cvat_tracks({1: box_at(1), 4: box_at(4)}, stop=9).replace(old, new)))


def test_a_change_to_labels_txt_makes_it_another_input(tmp_path):
    def fingerprint(labels):
        (tmp_path / "gt/labels.txt").write_text(labels)
        return find_source(InputSettings(path=str(tmp_path)), locate).fingerprint

    mot(tmp_path)
    assert fingerprint("cow") != fingerprint("horse")


def test_datumaros_samples():
    frames = read_frames(public("mot-cvat-syntax/cvat_dataset"))
    assert [(frame.number, frame.classes()) for frame in frames] == [(10, ["II"]), (13, []), (16, [])]
    assert (frames[0].boxes[0] * (25, 20, 25, 20)).round(2).tolist() == [[3, 4, 10, 5]]
    (frame,) = read_frames(public("mot-cvat-syntax/mot_dataset"))
    assert (frame.boxes[0] * 16).tolist() == [[0, 4, 4, 12]] and frame.classes() == ["label_2"]


JUNK = st.sampled_from(["", "-1", "0", "1e308", "nan", "9" * 30, "99999", "0.5", ",", "\n", '"', "<", "x", "\0", "٣"])


@pytest.mark.slow
@settings(max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.booleans(), st.lists(st.tuples(st.integers(0, 400), JUNK), min_size=1, max_size=3))
def test_any_change_to_a_value_gives_boxes_inside_or_a_message(tmp_path_factory, is_mot, changes):
    home = tmp_path_factory.mktemp("fuzz")
    if is_mot:
        path = mot(home, count=2) / "gt/gt.txt"
    else:
        path = cvat(home, cvat_tracks({0: box_at(0), 2: None}, stop=2), range(3)) / "annotations.xml"
    pieces = re.split(r"([0-9]+)", path.read_text())
    for at, junk in changes:
        pieces[at % (len(pieces) // 2) * 2 + 1] = junk
    path.write_text("".join(pieces))
    with contextlib.suppress(AugbeamError):
        for frame in read_frames(home):
            assert all(((boxes >= 0) & (boxes <= 1)).all() for boxes in frame.boxes)
