"""Videos and copies stay in one split, and distinct photographs do not."""

import random

import kit
import numpy as np
import pytest
from photographs import (
    FIFTH,
    HALVES,
    film,
    record,
    resaved,
    rows,
    save,
    scene,
    split_by_name,
    splits_by,
    stills,
    videos,
    with_object,
)
from public_data import public
from video_fixtures import write_video

from augbeam import JobError

pytestmark = pytest.mark.slow


def assert_whole_and_divided(found):
    assert sorted(set(map(tuple, found.values()))) == [("train",), ("val",)]


@pytest.mark.parametrize(
    "name",
    [
        "vid{video}x_{frame:04}.jpg",
        "vid{video}x_{frame:04}_cam1.jpg",
        "vid{video}x/{frame}.jpg",
        "frame{frame}_vid{video}x.jpg",
        "vid{video}x.mp4#t={frame}.25.jpg",
        "vid{video}x_12-3{frame}-59.jpg",
        "vid{video}x_mp4-{frame}_jpg.rf.0123456789abcdef0123456789abcde{frame}.jpg",
    ],
)
def test_a_videos_frames_stay_together_without_a_window(tmp_path, name):
    output = kit.run(tmp_path, videos(10, name=name), split=HALVES)
    assert_whole_and_divided(splits_by(output, lambda name: name.split("vid")[1].split("x")[0]))
    assert [row["frames"] for row in rows(output)] == ["6"] * 10 and output.manifest["split"]["videos"] == 10


def test_windows_of_frames_named_by_the_time_of_day_stay_together(tmp_path):
    frames = [(f"v{v}_12-3{n // 3}-0{n % 3}.jpg", one) for v in range(8) for n, one in enumerate(film(v, 9))]
    output = kit.run(tmp_path, [record(*frame) for frame in frames], window={"size": 3}, split=HALVES)
    assert_whole_and_divided(splits_by(output, lambda name: name[:2]))


@pytest.mark.parametrize("is_named", [True, False])
def test_videos_that_are_numbered_through_are_parted_at_their_cuts(tmp_path, is_named):
    frames = [(video, pixels) for video in range(10) for pixels in film(video, 6)]
    records = [record(f"{n}.jpg" * is_named, pixels, video=video) for n, (video, pixels) in enumerate(frames)]
    output = kit.run(tmp_path, records, split=HALVES)
    train, val = ({one["video"][0] for one in output.records(split)} for split in HALVES)
    assert train.isdisjoint(val) and len(rows(output)) >= 8


def test_a_stated_sequence_stays_together_whatever_its_pixels(tmp_path):
    records = [one | {"image/seq_id": f"s{n // 5}"} for n, one in enumerate(stills(40, "{}.jpg"))]
    output = kit.run(tmp_path, records, split=HALVES)
    assert_whole_and_divided(splits_by(output, lambda name: int(name[:-4]) // 5))


def fixed_camera(camera, count, side=16):
    places = random.Random(camera).sample([(x, y) for x in range(4, 80, 8) for y in range(4, 48, 8)], count)
    return [with_object(scene(camera), *place, side) for place in places]


def test_numbered_photographs_divide(tmp_path):
    output = kit.run(tmp_path, [one for kind in "abcde" for one in stills(12, kind + "_{}.jpg")], split=HALVES)
    assert len(rows(output)) == 60


@pytest.mark.parametrize("side", [16, 4])
def test_photographs_from_a_fixed_camera_divide_even_when_named_by_class(tmp_path, side):
    pictures = fixed_camera(0, 50, side)
    records = [record(f"{'abcde'[n % 5]}_{n}.jpg", kit.encoded(one)) for n, one in enumerate(pictures)]
    assert len(rows(kit.run(tmp_path, records, split=HALVES))) >= 45


def test_more_cameras_do_not_make_the_first_ones_photographs_a_video(tmp_path):
    def photographs(cameras):
        return [record(f"c{c}_{n}.jpg", one) for c in range(cameras) for n, one in enumerate(fixed_camera(c, 20))]

    first = split_by_name(kit.run(tmp_path, photographs(1), split=HALVES))
    assert first.items() < split_by_name(kit.run(tmp_path, photographs(4), split=HALVES, overwrite=True)).items()


def test_copies_stay_together(tmp_path):
    for n in range(12):
        pixels = with_object(scene(n, 320, 240), 20 * n, 9 * n, 40)
        versions = [pixels, pixels, resaved(pixels, quality=40), resaved(pixels, 0.43), resaved(pixels, 1.7)]
        save(tmp_path / "in", {f"{n}-{own}.jpg": one for own, one in zip("abcde", versions, strict=True)})
        save(tmp_path / "in", {f"{n}-f.png": pixels})
    output = kit.run(tmp_path, split=HALVES)
    assert_whole_and_divided(splits_by(output, lambda name: name.split("-")[0]))
    assert len(rows(output)) == 12
    for copies, groups in (("identical", 60), ("ignore", 72)):
        split = {"shares": HALVES, "by": "image", "copies": copies}
        assert len(rows(kit.run(tmp_path, split=split, overwrite=True))) == groups


def test_a_still_goes_with_its_video_and_a_black_frame_ties_nothing(tmp_path):
    black = [record(f"vid{n}_0006.jpg", np.zeros((64, 96, 3), np.uint8)) for n in range(8)]
    grabbed = [record(f"vid{n}_grabbed.jpg", resaved(film(n, 6)[2])) for n in range(8)]
    output = kit.run(tmp_path, videos(8) + black + grabbed, split=HALVES)
    assert [(row["group"], row["frames"]) for row in rows(output)] == [(f"vid{n}_", "8") for n in range(8)]


def test_a_video_file_stays_with_its_re_encoded_copy(tmp_path):
    for n in range(4):
        frames = film(n, 12)
        write_video(tmp_path / f"in/take{n}.mp4", 12, paint=frames.__getitem__)
        write_video(tmp_path / f"in/take{n}-again.avi", 12, "mpeg4", paint=frames.__getitem__)
    output = kit.run(tmp_path, split=HALVES)
    assert [(row["group"], row["frames"]) for row in rows(output)] == [(f"take{n}.mp4", "24") for n in range(4)]


def test_the_output_does_not_depend_on_how_the_work_is_shared_out(tmp_path, monkeypatch):
    copies = [record(f"again{n}x.jpg", resaved(scene(f"photo{{}}.jpg{n}"))) for n in range(10)]
    one = kit.files(kit.run(tmp_path, videos(6) + stills(30) + copies, split=FIFTH).folder)
    monkeypatch.setattr("augbeam.stages.split.copies._IN_A_REGION", 8)
    monkeypatch.setattr("augbeam.transforms.lineage.part_bytes", lambda _: 5000)
    many = kit.run(tmp_path, split=FIFTH, output={"path": tmp_path / "many"})
    assert many.manifest["split"]["joined"] == 10
    assert all(data == one[name] for name, data in kit.files(many.folder).items() if name != "manifest.json")


def test_copies_that_tie_everything_together_stop_the_job(tmp_path):
    records = [record(f"{name}.jpg", resaved(scene(0), quality=99 - n)) for n, name in enumerate("abcdefghijklmnopq")]
    with pytest.raises(JobError, match=r"17 of the 18 frames must stay together.*copies: identical"):
        kit.run(tmp_path, records + stills(1), split=FIFTH)
    assert len(rows(kit.run(tmp_path, split={**FIFTH, "copies": "identical"}))) == 18


def test_chess_boards_from_one_camera_divide(tmp_path):
    source = {"path": public("roboflow-chess"), "merge_splits": True}
    output = kit.run(tmp_path, input=source, split=FIFTH)
    assert len(rows(output)) >= 75 and 8 <= len(output.records("val")) <= 28
    boards = sorted(output.records(), key=lambda one: one["image/filename"])
    numbered = [record(f"IMG_{n:04}.jpg", one["image/encoded"][0]) for n, one in enumerate(boards)]
    assert len(rows(kit.run(tmp_path / "numbered", numbered, split=FIFTH))) >= 65


def test_real_frames_are_a_video_and_real_photographs_are_not(tmp_path):
    frames = {f"duck/{path.name}": path.read_bytes() for path in public("ducky-frames").rglob("*.jpg")}
    photos = {f"IMG_{n}.jpg": path.read_bytes() for n, path in enumerate(sorted(public("photos/small").glob("*.jpg")))}
    save(tmp_path / "in", frames | photos)
    output = kit.run(tmp_path, split=HALVES, input={"annotations": False})
    assert sorted(int(row["frames"]) for row in rows(output)) == [1] * 22 + [49]
