"""`input.every` and `input.fps` on records and folders of frames."""

import kit
import pytest

from augbeam.core.errors import JobError

pytestmark = pytest.mark.slow


def names(output):
    return sorted(record["image/filename"][0].decode() for record in output.records())


def test_every_counts_each_sequences_own_frames_in_order(tmp_path):
    records = kit.named([f"a_{n}.jpg" for n in (50, 5, 10, 100, 15, 20, 25)] + [f"b_{n}.jpg" for n in (2, 1)])
    output = kit.run(tmp_path, records, input={"every": 3})
    assert names(output) == ["a_100.jpg", "a_20.jpg", "a_5.jpg", "b_1.jpg"]
    assert output.ledger["frames"]["dropped"] == output.ledger["boxes"]["dropped"] == {"not sampled": 5}


def test_windows_are_cut_from_the_kept_frames_of_a_folder(tmp_path):
    (tmp_path / "in").mkdir()
    for name in (f"{number}-{camera}.png" for number in range(7) for camera in "78"):
        (tmp_path / "in" / name).write_bytes(kit.encoded(kit.painted({})))
    output = kit.run(tmp_path, input={"every": 2}, window={"size": 4, "key": r"(?P<frame>\d+)-(?P<key>\d)"})
    assert output.windows() == [[f"{number}-{camera}.png" for number in (0, 2, 4, 6)] for camera in "78"]


def test_fps_goes_by_timestamps_across_the_records_of_a_sequence(tmp_path):
    records = [
        one | {"image/timestamp": 40_000 * n} for n, one in enumerate(kit.named(f"a_{n}.jpg" for n in range(12)))
    ]
    windows = kit.run(tmp_path / "first", records, window={"size": 4})
    output = kit.run(tmp_path, input={"path": str(windows.folder), "fps": 10})
    assert output.windows() == [["a_0.jpg", "a_3.jpg"], ["a_5.jpg"], ["a_8.jpg", "a_10.jpg"]]
    assert all(record["clip/frames"] == [len(record["image/encoded"])] for record in output.records())


@pytest.mark.parametrize(
    ("records", "setting", "message"),
    [
        (kit.named(["a_1.jpg", "a_2.jpg"]), {"fps": 5}, "needs times in microseconds.* has none"),
        ([kit.frame(f"a_{n}.jpg") | {"image/timestamp": 33 * n} for n in range(3)], {"fps": 5}, "they go 0, 33, 66"),
        (kit.named(["cat.jpg", "dog.jpg"]), {"every": 2}, "none of the 2 images is in a sequence"),
    ],
)
def test_it_stops_where_it_could_not_sample(tmp_path, records, setting, message):
    with pytest.raises(JobError, match=message):
        kit.run(tmp_path, records, input=setting)
