"""Shards, splits, the manifest, and what happens to an output folder."""

import gzip
import hashlib
import itertools
import json
import shutil

import kit
import numpy as np
import pytest
from folder_fixtures import picture, write
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import augbeam
from augbeam import AugbeamError, DataError, JobError
from augbeam.cli import main
from augbeam.core.model import Clip
from augbeam.core.storage.local import LocalFile
from augbeam.stages.order import position_of

pytestmark = pytest.mark.slow

COPIES = {"steps": kit.MOVES, "copies": 3}


def videos(count, frames=6):
    return kit.named(f"video{video}_{n}.jpg" for video in range(count) for n in range(frames))


def test_shards_are_even_shuffled_and_hold_the_same_image_bytes(tmp_path):
    frames = [kit.frame(f"{n}.jpg", shade=n % 200) for n in range(1000)]
    for name, part in (("a", frames[:1]), ("b", frames[1:2]), ("c", frames[2:])):
        kit.write(tmp_path / f"in/{name}.tfrecord", part)
    output = kit.run(tmp_path, output={"shards": 8})
    assert [shard["file"] for shard in output.manifest["shards"]] == [
        f"data-{n:05}-of-00008.tfrecord" for n in range(8)
    ]
    assert list(map(len, output.shards())) == [shard["records"] for shard in output.manifest["shards"]] == [125] * 8
    numbers = [int(record["image/filename"][0][:-4]) for record in output.records()]
    assert sorted(numbers) == list(range(1000))
    assert 400 < sum(a < b for a, b in itertools.pairwise(numbers)) < 600
    assert all(350 < sum(numbers[start : start + 125]) / 125 < 650 for start in range(0, 1000, 125))
    assert [record["image/encoded"][0] for record in output.records()] == [frames[n]["image/encoded"] for n in numbers]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text(max_size=5), st.integers(2, 6), st.integers(-5, 5))
def test_copies_lie_far_apart(identity, copies, seed):
    positions = sorted(position_of(Clip((), identity=identity, copy=copy), seed) for copy in range(copies))
    assert positions[0] >= 0 and positions[-1] < 1
    assert min(np.diff([*positions, positions[0] + 1])) > 0.2 / copies


@pytest.mark.parametrize("window", [None, {"size": 3, "stride": 2, "tail": "pad"}])
@pytest.mark.parametrize("as_sequence", [False, True])
def test_large_images_are_copied_from_the_input_with_no_work_file_between(tmp_path, monkeypatch, window, as_sequence):
    noise = np.random.default_rng(0).integers(0, 256, (40, 120, 160, 3), np.uint8)
    images = {f"v{n}.png".encode(): kit.encoded(pixels) for n, pixels in enumerate(noise)}
    lists = {"image/encoded": list(images.values()), "image/filename": list(images), "image/key/sha256": ["old"] * 40}
    examples = [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
    work, labels = [], "out/.augbeam/*/*/frames/*"
    before_first(monkeypatch, "/staged/", lambda: work.extend(path.stat().st_size for path in tmp_path.glob(labels)))
    output = kit.run(tmp_path, [kit.sequence({}, lists)] if as_sequence else examples, window=window)
    assert 0 < sum(work) < sum(map(len, images.values())) / 10
    written = {}
    for record in output.records():
        for data, name, digest in zip(*(np.ravel(np.array(record[key], object)) for key in lists), strict=True):
            assert digest == hashlib.sha256(data).hexdigest().encode()
            written[name] = data
    assert written == images


def test_shards_by_size(tmp_path):
    sizes = list(map(len, kit.run(tmp_path, videos(20), output={"shard_size": "40KB", "name": "train"}).shard_bytes()))
    assert len(sizes) > 3 and all(30_000 < size < 42_000 for size in sizes)
    assert (tmp_path / f"out/train-00000-of-{len(sizes):05}.tfrecord").exists()


@pytest.mark.parametrize(("count", "shards"), [(300, 1), (1, 8)])
def test_gzip_holds_the_same_records_and_empty_shards_are_valid(tmp_path, count, shards):
    plain = kit.run(tmp_path / "plain", videos(count), output={"shards": shards})
    packed = kit.run(tmp_path / "packed", videos(count), output={"shards": shards, "compression": "gzip"})
    assert packed.shards() == plain.shards() and list(map(gzip.decompress, packed.shard_bytes())) == plain.shard_bytes()
    assert len(packed.shards()) == shards and main(["verify", str(packed.folder)]) == 0


def test_tfxio_reads_gzip_shards(tmp_path):
    import apache_beam as beam
    from apache_beam.testing.util import assert_that, equal_to
    from tfx_bsl.public import tfxio

    output = kit.run(tmp_path, videos(1), output={"compression": "gzip"})
    reader = tfxio.TFExampleRecord(str(output.folder / output.manifest["shards"][0]["file"]))
    with beam.Pipeline("FnApiRunner") as pipeline:
        assert_that(pipeline | reader.RawRecordBeamSource(), equal_to(output.shards()[0]))


@pytest.mark.parametrize("augment", [None, {"steps": [{"Fliplr": 0.0}]}])
def test_images_that_tensorflow_cannot_decode_alike_become_png(tmp_path, augment):
    formats = ("TIFF", "WEBP", "GIF")
    write(tmp_path / "in", {f"{format}.{format.lower()}": picture(format=format) for format in formats})
    records = kit.run(tmp_path, augment=augment).records()
    assert [record["image/format"] for record in records] == [[b"png"]] * 3
    for record in records:
        original = Image.open(tmp_path / "in" / record["image/filename"][0].decode()).convert("RGB")
        assert np.array_equal(kit.pixels_of(record["image/encoded"][0]), original)


def test_the_bytes_do_not_depend_on_workers_replays_or_the_folder(tmp_path, monkeypatch):
    frames = videos(10) + kit.named(["still1.jpg"])
    job = {"window": {"size": 3, "stride": 2}, "augment": COPIES, "output": {"shards": 3}}
    first = kit.run(tmp_path / "first", frames, ["--direct_num_workers=1"], **job)
    monkeypatch.setattr("augbeam.transforms.lineage.part_bytes", lambda _: 3000)  # as another number of cores would
    others = ["--direct_num_workers=4 --direct_running_mode=multi_threading", "--direct_runner_bundle_repeat=1"]
    others.append("--direct_num_workers=2 --direct_running_mode=multi_processing")
    for number, flags in enumerate(others):
        other = kit.run(tmp_path / str(number), frames, flags.split(), **job)
        assert (other.shard_bytes(), other.ledger) == (first.shard_bytes(), first.ledger)
        assert not (other.folder / ".augbeam").exists()


def test_adding_files_leaves_the_draws_of_earlier_windows(tmp_path):
    def pictures(output):
        return {(r["image/filename"][0][0], r["augbeam/copy"][0]): r["image/encoded"] for r in output.records()}

    before = pictures(kit.run(tmp_path, videos(3), window={"size": 3}, augment=COPIES))
    kit.write(tmp_path / "in/0.tfrecord", kit.named(["a_1.jpg", "a_2.jpg"]))
    after = pictures(kit.run(tmp_path, window={"size": 3}, augment=COPIES, overwrite=True))
    assert len(after) == len(before) + 3 and before.items() <= after.items()


def test_splits_are_by_key_stable_and_only_the_first_is_augmented(tmp_path):
    def keys(output, split):
        return {window[0].split("_")[0] for window in output.windows(split)}

    job = {
        "window": {"size": 3},
        "augment": COPIES,
        "split": {"shares": {"train": 0.8, "val": 0.2}, "copies": "ignore"},
    }
    output, grown = (kit.run(tmp_path / str(count), videos(count, 30), **job) for count in (20, 21))
    train, val = keys(output, "train"), keys(output, "val")
    assert not train & val and len(train | val) == 20 and 2 <= len(val) <= 7
    assert train <= keys(grown, "train") and val <= keys(grown, "val")
    assert (len(output.records("train")), len(output.records("val"))) == (len(train) * 30, len(val) * 10)
    assert {data for r in output.records("val") for (data,) in r["image/encoded"]} == {kit.frame("")["image/encoded"]}
    assert (
        len({id for record in output.records() for (id,) in record["image/source_id"]})
        == output.ledger["frames"]["written"]
    )
    assert output.manifest["shards"][-1]["file"] == "val-00000-of-00001.tfrecord"


def test_records_can_be_keyed_for_a_split_without_being_windowed(tmp_path):
    output = kit.run(
        tmp_path, videos(20), window={}, split={"shares": {"train": "80%", "val": "20%"}, "copies": "ignore"}
    )
    train, val = ({r["image/filename"][0].split(b"_")[0] for r in output.records(split)} for split in ("train", "val"))
    assert val and not train & val and len(output.records()) == 120


def test_an_empty_split_is_an_error_that_says_why(tmp_path):
    with pytest.raises(JobError, match=r"would be empty.*only 1 such group"):
        kit.run(tmp_path, videos(1), window={"size": 3}, split={"train": 0.8, "val": 0.2})
    assert not (tmp_path / "out").exists()


def test_the_manifest_tells_the_whole_story(tmp_path):
    output = kit.run(tmp_path, videos(2), window={"size": 4, "tail": "drop"}, augment=COPIES)
    manifest = output.manifest
    assert (
        manifest["format"] == 2
        and manifest["job"]["augment"]["seed"] == 0
        and manifest["versions"]["imgaug"] == "0.4.0"
    )
    assert output.ledger["frames"] == {
        "read": 12,
        "used": 8,
        "dropped": {"short tail": 4},
        "rejected": 0,
        "added": {"copies": 16},
        "lost": {},
        "written": 24,
        "padding": 0,
    }
    assert output.ledger["boxes"]["written"] == sum(
        len(step) for r in output.records() for step in r["region/bbox/xmin"]
    )
    assert augbeam.run(manifest["job"], progress=False).was_done
    assert 'name: "red"' in (output.folder / "label_map.pbtxt").read_text()


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


SHARD = "data-00001-of-00002.tfrecord"
TAMPERING = {
    "missing": lambda out: (out / SHARD).unlink(),
    "bytes": lambda out: (out / SHARD).write_bytes((out / SHARD).read_bytes()[:-1]),
    "checksum": lambda out: (out / SHARD).write_bytes((out / SHARD).read_bytes()[::-1]),
    "not in the manifest": lambda out: shutil.copy(out / SHARD, out / "data-00002-of-00003.tfrecord"),
    "records": lambda out: edit_manifest(out, lambda manifest: manifest["shards"][0].update(records=1)),
    "ledger says": lambda out: edit_manifest(out, lambda manifest: manifest["ledger"]["boxes"].update(written=1)),
    "balance": lambda out: edit_manifest(out, lambda manifest: manifest["ledger"]["frames"].update(read=1)),
    "edited": lambda out: edit_manifest(out, lambda manifest: manifest["shards"][0].update(file="../elsewhere")),
    "later augbeam": lambda out: edit_manifest(out, lambda manifest: manifest.update(format=3)),
    "damaged": lambda out: (out / "manifest.json").write_text("{"),
    "did not finish": lambda out: (out / "manifest.json").unlink(),
}


@pytest.mark.parametrize("words", TAMPERING)
def test_verify_finds_any_difference(tmp_path, capsys, words):
    folder = kit.run(tmp_path, videos(2), output={"shards": 2}).folder
    assert main(["verify", str(folder)]) == 0
    TAMPERING[words](folder)
    assert main(["verify", str(folder)]) == 1 and words in capsys.readouterr().err


def test_a_rerun_changes_nothing_and_a_missing_or_damaged_shard_is_made_again(tmp_path):
    job = kit.job(tmp_path, videos(2), output={"shards": 2})
    folder = kit.run(tmp_path, output={"shards": 2}).folder
    written, times = kit.files(folder), [path.stat().st_mtime_ns for path in (folder, *folder.iterdir())]
    assert augbeam.run(job, progress=False).was_done
    assert times == [path.stat().st_mtime_ns for path in (folder, *folder.iterdir())]
    (folder / SHARD).unlink()
    assert not augbeam.run(job, progress=False).was_done and kit.files(folder) == written
    TAMPERING["checksum"](folder)
    assert not augbeam.run(job, progress=False).was_done and kit.files(folder) == written


def test_overwriting_replaces_our_files_and_no_others(tmp_path):
    frames = [*videos(50), b"junk"]
    folder = kit.run(tmp_path, frames, input={"max_rejects": 1}, output={"shards": 300}).folder
    (folder / "notes.txt").write_text("mine")
    before = kit.files(folder)
    with pytest.raises(JobError, match="--overwrite"):
        kit.run(tmp_path, input={"max_rejects": 1}, output={"shards": 8})
    with pytest.raises(DataError):
        kit.run(tmp_path, output={"shards": 8}, overwrite=True)
    with pytest.raises(JobError, match="input that has changed"):
        kit.run(tmp_path, frames[:-1], input={"max_rejects": 1}, output={"shards": 300})
    assert kit.files(folder) == before
    output = kit.run(tmp_path, output={"shards": 8}, overwrite=True)
    listed = {entry["file"] for entry in output.manifest["shards"] + output.manifest["files"]}
    assert {path.name for path in folder.iterdir()} == listed | {"manifest.json", "notes.txt"}
    assert len(output.shards()) == 8 and len(output.records()) == 300


@pytest.mark.parametrize(
    "name", ["manifest.json", "report.html", "data-00000-of-00004.tfrecord", "rejects/reasons.jsonl"]
)
def test_a_file_that_we_did_not_write_is_never_replaced(tmp_path, name):
    (theirs := tmp_path / "out" / name).parent.mkdir(parents=True)
    theirs.write_text('{"mine": 1}')
    with pytest.raises(JobError, match="in the way"):
        kit.run(tmp_path, videos(1), overwrite=True)
    assert kit.files(tmp_path / "out") == {name: b'{"mine": 1}'}


def test_output_is_never_input(tmp_path):
    inside = kit.run(tmp_path, videos(1), output={"path": tmp_path / "in/first"})
    beside = kit.run(tmp_path, input={"path": tmp_path / "in/**/*.tfrecord"}, output={"path": tmp_path / "in/second"})
    again = kit.run(tmp_path, output={"path": tmp_path / "in/first"}, overwrite=True)
    assert [len(output.records()) for output in (inside, beside, again)] == [6, 6, 6]
    (tmp_path / "link").symlink_to(tmp_path / "in")
    for source, target in (("in", "in"), ("in", "link"), ("in/first", "in/first")):
        with pytest.raises(JobError, match="could be written over"):
            kit.run(tmp_path, input={"path": tmp_path / source}, output={"path": tmp_path / target}, overwrite=True)


def before_first(monkeypatch, written, act):
    """Act as a job first creates a file whose path has `written` in it."""
    create, acts = LocalFile.create, [act]

    def watched(self, durable=False):
        if written in self.path and acts:
            acts.pop()()
        return create(self, durable)

    monkeypatch.setattr(LocalFile, "create", watched)


@pytest.mark.parametrize("moment", ["/frames/", "/staged/"])
def test_input_that_changes_during_a_run_is_noticed(tmp_path, monkeypatch, moment):
    before_first(monkeypatch, moment, lambda: kit.write(tmp_path / "in/a.tfrecord", videos(3)[::-1]))
    with pytest.raises(DataError, match=r"a\.tfrecord changed while the job ran"):
        kit.run(tmp_path, videos(2))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("at_once", [2, 2000], ids=["on workers", "in the commit"])
def test_an_image_that_is_replaced_after_it_was_read_is_noticed(tmp_path, monkeypatch, at_once):
    for module in ("stages.commit", "transforms.publish"):
        monkeypatch.setattr(f"augbeam.{module}.WATCHED_AT_ONCE", at_once)
    write(tmp_path / "in", dict.fromkeys(f"{name}.jpg" for name in "abcde"))
    before_first(monkeypatch, "/frames/", lambda: (tmp_path / "in/a.jpg").write_bytes(picture(3)))
    with pytest.raises(DataError, match=r"a\.jpg changed while the job ran"):
        kit.run(tmp_path)


def test_a_second_run_is_kept_out_of_a_folder_in_use(tmp_path, monkeypatch):
    def intrude():
        with pytest.raises(AugbeamError, match="Another run"):
            kit.run(tmp_path, output={"shards": 3}, overwrite=True)
        refused.append(True)

    refused = []
    before_first(monkeypatch, "/staged/", intrude)
    assert len(kit.run(tmp_path, videos(2)).shards()) == 1 and refused


def test_without_a_lock_the_later_commit_gives_way(tmp_path, monkeypatch):
    monkeypatch.setattr("fcntl.flock", lambda *_: None)  # as in an object store
    before_first(monkeypatch, "/claims/", lambda: kit.run(tmp_path, output={"shards": 3}))
    with pytest.raises(AugbeamError, match="Another job"):
        kit.run(tmp_path, videos(2), output={"shards": 2})
    assert len(kit.Output(tmp_path / "out").shards()) == 3 and main(["verify", str(tmp_path / "out")]) == 0
