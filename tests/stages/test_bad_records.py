import gzip
import re
import struct

import commands
import kit
import numpy as np
import pytest
from public_data import public

from augbeam import DataError
from augbeam.records import tfrecord

pytestmark = pytest.mark.slow

NAMES = [f"v{n}.jpg" for n in range(10)]


def box(*corners):
    return {f"image/object/bbox/{name}": [float(value)] for name, value in zip(kit.CORNERS, corners, strict=True)}


def offsets(records):
    return np.cumsum([0, *(len(record) + 16 for record in records)]).tolist()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (box(0.6, 0.1, 0.2, 0.5), "object 0.*inverted"),
        (box(np.nan, 0.1, 0.2, 0.5), "object 0.*not a number"),
        (box(0.1, 0.1, 1.44, 0.5), "object 0.*1.44.*outside"),
        (box(10, 10, 50, 40), "object 0.*units: pixels"),
        ({"image/object/class/label": [1, 2]}, "2 entries for 1 boxes"),
        ({"image/object/bbox/xmax": [0.5, 0.6]}, "corners differ"),
        ({"image/encoded": b""}, "empty image"),
        ({"image/encoded": b"<html>404</html>"}, "not an image"),
        ({"image/encoded": kit.frame("")["image/encoded"][:-200]}, "truncated"),
        ({"image/object/mask": [b"no"]}, "in a mask"),
    ],
)
def test_a_bad_record_fails_the_job_and_is_named(tmp_path, change, words):
    records = [kit.example(kit.frame("a.jpg")), kit.example(kit.frame("b.jpg") | change)]
    with pytest.raises(DataError, match=rf"a\.tfrecord, record 1 at offset {offsets(records)[1]}: .*{words}"):
        kit.run(tmp_path, records)
    assert not (tmp_path / "out").exists()


def test_a_rounding_is_clipped_and_a_box_of_no_area_is_counted(tmp_path):
    output = kit.run(
        tmp_path, [kit.frame("a.jpg") | box(-1e-7, 0.1, 1.0000001, 0.5), kit.frame("b.jpg") | box(0.3, 0.1, 0.3, 0.5)]
    )
    clipped, emptied = sorted(output.records(), key=lambda record: record["image/filename"])
    assert (clipped["image/object/bbox/xmin"], clipped["image/object/bbox/xmax"]) == ([0], [1])
    assert emptied["image/object/bbox/xmin"] == emptied["image/object/class/label"] == []
    assert output.ledger["boxes"]["dropped"] == {"zero area": 1} and output.ledger["boxes"]["read"] == 2


@pytest.mark.parametrize(("limit", "passes"), [(1, False), (2, True), ("19%", False), ("20%", True)])
def test_rejects_are_set_aside_whole_up_to_the_limit(tmp_path, limit, passes):
    records = list(map(kit.example, kit.named(NAMES)))
    records[2], records[7] = kit.example(kit.frame(NAMES[2]) | box(0.6, 0.1, 0.2, 0.5)), b"\xff\xff not a message"
    if not passes:
        with pytest.raises(DataError, match="2 of 10 records are bad"):
            kit.run(tmp_path, records, input={"max_rejects": limit})
        return
    output = kit.run(tmp_path, records, input={"max_rejects": limit})
    assert kit.stored_in(output.folder / "rejects/records.tfrecord") == [records[2], records[7]]
    assert [(r["file"], r["record"], r["reason"]) for r in output.reasons()] == [
        ("a.tfrecord", 2, "bad box"),
        ("a.tfrecord", 7, "not an Example"),
    ]
    counts = [[output.ledger[unit][fate] for fate in ("read", "used", "rejected")] for unit in ("frames", "boxes")]
    assert counts == [[10, 8, 2], [9, 8, 1]]


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1 :]


DAMAGE = {
    "a flipped byte": (lambda data, starts: flip(data, starts[4] + 100), 4),
    "a flipped length": (lambda data, starts: flip(data, starts[4] + 1), 4),
    "a flipped first byte": (lambda data, starts: flip(data, 0), 0),
    "a lost byte": (lambda data, starts: data[: starts[4] + 50] + data[starts[4] + 51 :], 4),
    "an added byte": (lambda data, starts: data[: starts[4] + 50] + b"\r" + data[starts[4] + 50 :], 4),
    "a cut tail": (lambda data, starts: data[:-30], 9),
}


@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("kind", DAMAGE)
def test_reading_resumes_after_damage_and_no_window_bridges_it(tmp_path, kind, packed):
    records = list(map(kit.example, kit.named(NAMES)))
    path, starts, (damage, lost) = kit.write(tmp_path / "in/a.tfrecord", records), offsets(records), DAMAGE[kind]
    damaged = damage(path.read_bytes(), starts)
    path.write_bytes(gzip.compress(damaged) if packed else damaged)
    with pytest.raises(DataError, match=rf"a\.tfrecord, record {lost} at offset {starts[lost]}") as error:
        kit.run(tmp_path)
    assert len(str(error.value)) < 500 and "\\x" not in str(error.value)
    output = kit.run(tmp_path, input={"max_rejects": 1}, window={"size": 10})
    assert output.windows() == [part for part in (NAMES[:lost], NAMES[lost + 1 :]) if part]
    kept = (output.folder / "rejects/damaged.bin").read_bytes()
    assert kept == damaged[starts[lost] : len(damaged) - (starts[10] - starts[lost + 1])]


def test_a_rejected_frame_breaks_its_own_run_only(tmp_path):
    frames = kit.named([*NAMES[:5], "w1.jpg", "w2.jpg", "w9.jpg"])
    frames[2] |= box(0.6, 0.1, 0.2, 0.5)
    output = kit.run(tmp_path, frames, input={"max_rejects": 1}, window={"size": 3})
    assert output.windows() == [NAMES[:2], NAMES[3:5], ["w1.jpg", "w2.jpg", "w9.jpg"]]


@pytest.mark.parametrize("cut", [4, 400])
def test_a_cut_off_gzip_file_is_one_reject(tmp_path, cut):
    path = kit.write(tmp_path / "in/a.tfrecord", [kit.frame(f"{n}.jpg", shade=n) for n in range(40)], "GZIP")
    path.write_bytes(path.read_bytes()[:-cut])
    output = kit.run(tmp_path, input={"max_rejects": 1})
    assert [reason["reason"] for reason in output.reasons()] == ["damaged compression"]
    assert len(output.records()) == 40 if cut == 4 else 20 < len(output.records()) < 40


def test_damage_inside_an_image_is_named_or_set_aside(tmp_path):
    good = kit.frame("a.png", kind=".png")
    frames = [good, good | {"image/filename": "b.png", "image/encoded": flip(good["image/encoded"], 60)}]
    with pytest.raises(DataError, match=r"record 1 .*damaged image"):
        kit.run(tmp_path, frames, augment={"steps": [{"Add": 9}]})
    assert not (tmp_path / "out").exists()
    assert (
        kit.run(tmp_path, augment={"steps": [{"Add": 9}]}, input={"max_rejects": 1}).ledger["records"]["written"] == 1
    )


def test_converted_line_endings_give_a_short_error(tmp_path):
    (tmp_path / "job.yaml").write_text("output: out")
    result = commands.augbeam("run", tmp_path / "job.yaml", "--input", public("damaged-line-endings"), status=1)
    assert len(result.stderr.splitlines()) <= 10 and "Traceback" not in result.stderr
    assert re.search(r"pets_examples\.record, record 0 at offset 0: .*line endings", result.stderr)


def test_what_is_past_a_limit_is_refused_within_little_memory(tmp_path):
    png = bytearray(kit.frame("", kind=".png")["image/encoded"])
    png[16:24] = struct.pack(">II", 30_000, 30_000)
    kit.write(tmp_path / "in/a.tfrecord", [kit.frame("a.png") | {"image/encoded": bytes(png)}])
    length = struct.pack("<Q", 3 << 30)
    with open(tmp_path / "in/b.tfrecord", "wb") as sparse:
        sparse.write(length + tfrecord.with_framing(length)[-4:])
        sparse.truncate((3 << 30) + 16)
    (tmp_path / "job.yaml").write_text("{input: in, output: out, augment: {steps: [Fliplr: 1]}}")
    result = commands.augbeam("run", tmp_path / "job.yaml", status=1, preexec_fn=kit.limiting("RLIMIT_DATA", 2 << 30))
    assert "image too large" in result.stderr and "record too large" in result.stderr


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_input_with_no_records_is_an_error(tmp_path, compression):
    kit.write(tmp_path / "in/a.tfrecord", [], compression)
    with pytest.raises(DataError, match="every file is empty"):
        kit.run(tmp_path)


def test_pixels_that_no_report_could_show_still_pass_through(tmp_path):
    record = {"image": bytes(range(60)), "height": 3, "width": 4, "channels": 5}
    assert kit.run(tmp_path, [record]).records()[0]["image"] == [record["image"]]


def test_clip_boxes_keeps_a_record_whose_box_overhangs(tmp_path):
    output = kit.run(tmp_path, [kit.frame("a.jpg") | box(-0.25, 0.25, 0.5, 1.44)], input={"clip_boxes": True})
    assert kit.boxes_of(output.records()[0]).tolist() == [[0, 0.25, 0.5, 1]]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [".jpg", ".png"])
@pytest.mark.parametrize("format", ["tfrecord", "yolo"])
def test_an_image_that_is_only_copied_must_decode_unless_the_job_says_not_to_check(tmp_path, kind, format):
    data = kit.encoded(np.random.default_rng(0).integers(0, 256, (kit.HEIGHT, kit.WIDTH, 3), np.uint8), kind)
    damaged = data[:900] + data[-2:] if kind == ".jpg" else data[:900] + bytes(50) + data[950:]
    frames = [kit.frame(f"a{kind}", kind=kind) | {"image/encoded": damaged}]
    with pytest.raises(DataError, match="does not decode"):
        kit.run(tmp_path, frames, output={"format": format})
    output = kit.run(tmp_path, input={"check_images": False}, output={"format": format})
    assert any(damaged in written for written in kit.files(output.folder).values())
