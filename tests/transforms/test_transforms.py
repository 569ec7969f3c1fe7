"""The public transforms, in a pipeline of a user's own."""

from dataclasses import replace

import apache_beam as beam
import kit
import numpy as np
import pytest
from apache_beam.metrics import MetricsFilter
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to
from PIL import Image

from augbeam import DataError, JobError
from augbeam.augment import iaa
from augbeam.core.storage.locate import locate
from augbeam.pipeline.verify import differences
from augbeam.runners import LocalRunner
from augbeam.stages.windows import window
from augbeam.transforms import Augment, Decode, Keep, Objects, Picture, Read, Split, Window, Write

pytestmark = pytest.mark.slow

REMOVED, ADDED = "removed by your steps", "added by your steps"


@pytest.fixture
def source(tmp_path):
    frames = [kit.frame(f"v{n // 6}_{n}.jpg", {} if n % 6 == 5 else None) for n in range(60)]
    return kit.write(tmp_path / "in/a.tfrecord", frames)


def local():
    return beam.Pipeline(LocalRunner(workers=1))


def verified(folder):
    assert not differences(locate(folder))
    return kit.Output(folder)


def each_frame(edit):
    return beam.Map(lambda clip: replace(clip, frames=[edit(frame) for frame in clip.frames]))


@pytest.mark.parametrize("runner", [FnApiRunner, LocalRunner])
def test_they_write_what_a_job_file_does(source, tmp_path, runner):
    shares, recipe = {"shares": {"train": 0.7, "val": 0.3}, "copies": "ignore"}, iaa.Rotate((-20, 20))
    with beam.Pipeline(runner()) as pipeline:
        clips = pipeline | Read(source, work=tmp_path / "work") | Decode() | Window(size=3) | Split(shares)
        _ = clips | Augment(recipe, copies=2) | Write(tmp_path / "own", shards=2)
    job = kit.run(
        tmp_path, window={"size": 3}, split=shares, augment={"recipe": recipe, "copies": 2}, output={"shards": 2}
    )
    assert kit.Output(tmp_path / "own").shard_bytes() == job.shard_bytes()
    assert not list((tmp_path / "work").iterdir())


def test_keep_gives_its_reason_and_a_branch_sees_the_frames(source, tmp_path):
    pipeline = beam.Pipeline(FnApiRunner())
    clips = pipeline | Read(source) | Decode() | Keep(lambda clip: clip.frames[0].box_count == 0, "has boxes")
    assert_that(
        clips | beam.Map(lambda clip: clip.frames[0].name), equal_to([f"v{n}_{n * 6 + 5}.jpg" for n in range(10)])
    )
    _ = clips | Write(tmp_path / "out")
    metrics = pipeline.run().metrics()
    output = kit.Output(tmp_path / "out")
    assert len(output.records()) == 10 and output.ledger["frames"]["dropped"] == {"has boxes": 50}
    counters = metrics.query(MetricsFilter().with_name("frames_read"))["counters"]
    assert sum(counter.committed for counter in counters) == 60


@pytest.mark.parametrize(
    ("place", "term", "frames"), [(1, "dropped", 6), (2, "dropped", 6), (3, "dropped", 6), (4, "lost", 12)]
)
def test_a_filter_may_stand_between_any_two_stages(source, tmp_path, place, term, frames):
    stages = [
        Decode(),
        Window(size=3),
        Split({"train": 1}),
        Augment(steps=[{"Fliplr": 1}], copies=2),
        Write(tmp_path / "out"),
    ]
    stages.insert(place, beam.Filter(lambda clip: not clip.frames[0].name.startswith("v3_")))
    with local() as pipeline:
        elements = pipeline | Read(source)
        for stage in stages:
            elements |= stage
    output = verified(tmp_path / "out")
    assert len(output.records()) == 36 and not any(name.startswith("v3_") for one in output.windows() for name in one)
    assert output.ledger["frames"][term] == {REMOVED: frames} and output.ledger["boxes"][term] == {
        REMOVED: frames * 5 // 6
    }


def test_records_may_be_filtered_and_edited_before_they_are_decoded(tmp_path):
    noise = kit.encoded(np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8))
    source = kit.write(tmp_path / "in/a.tfrecord", [{"image": noise, "filename": f"{name}.png"} for name in "abc"])
    with local() as pipeline:
        records = pipeline | Read(source) | beam.Filter(lambda record: b"b.png" not in record.data)
        longer = beam.Map(lambda record: record._replace(data=kit.example({"note": "x" * 99}) + record.data))
        _ = records | longer | Decode() | Write(tmp_path / "out")
    output = verified(tmp_path / "out")
    assert [(one["image"], one["note"]) for one in output.records()] == [([noise], [b"x" * 99])] * 2
    assert (output.ledger["frames"]["read"], output.ledger["frames"]["dropped"]) == (3, {REMOVED: 1})


@pytest.mark.parametrize("side", [64, 400], ids=["small images", "images that stay in the input"])
@pytest.mark.parametrize("place", [1, 2, 3])
def test_an_edit_survives_every_later_stage(tmp_path, side, place):
    noise = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    frames = [kit.frame(f"v_{n}.png", kind=".png") | {"image/encoded": kit.encoded(noise)} for n in range(4)]

    def edit(frame):
        labels = replace(frame.objects[0], class_names=("blue",), class_ids=(3,), columns={"track": np.array([7])})
        picture = Picture.from_pixels(255 - frame.picture.pixels)
        return replace(frame, picture=picture, objects=(labels,), extras=frame.extras | {"note": [b"seen"]})

    stages = [Decode(), Window(size=2), Augment(steps=[{"Flipud": 1}]), Write(tmp_path / "out")]
    stages.insert(place, each_frame(edit))
    with local() as pipeline:
        elements = pipeline | Read(kit.write(tmp_path / "in/a.tfrecord", frames))
        for stage in stages:
            elements |= stage
    for record in verified(tmp_path / "out").records():
        assert (record["region/label/string"], record["region/label/index"]) == ([[b"blue"]] * 2, [[3]] * 2)
        assert (record["image/object/track/label"], record["note"]) == ([[7]] * 2, [[b"seen"]] * 2)
        assert (kit.pixels_of(record["image/encoded"][0][0]) == 255 - noise[::-1]).all()
    assert '3\n  name: "blue"' in (tmp_path / "out/label_map.pbtxt").read_text()


def test_a_step_may_multiply_clips_and_shuffle_them(source, tmp_path):
    with local() as pipeline:
        windows = pipeline | Read(source) | Decode() | Window(size=3)
        twice = windows | beam.FlatMap(lambda clip: [clip, clip]) | beam.Reshuffle()
        _ = twice | Augment(steps=kit.MOVES) | Write(tmp_path / "out")
    output = verified(tmp_path / "out")
    assert output.ledger["frames"]["added"] == {ADDED: 60}
    assert len({record["image/encoded"][0][0] for record in output.records()}) == 40
    assert len({id for record in output.records() for (id,) in record["image/source_id"]}) == 120


def test_columns_that_do_not_fit_the_boxes_are_refused():
    with pytest.raises(DataError, match=r"Objects\.select"):
        Objects(np.zeros((1, 4)), class_names=("a", "b"))


def test_two_sources_flatten_into_two_outputs(source, tmp_path):
    other = kit.write(tmp_path / "other/a.tfrecord", kit.named(f"w_{n}.jpg" for n in range(6)))
    with local() as pipeline:
        reads = [pipeline | str(path) >> Read(path, work=tmp_path / "work") for path in (source, other)]
        clips = reads | beam.Flatten() | Decode() | Window(size=3)
        _ = clips | Write(tmp_path / "plain")
        _ = clips | Augment(steps=kit.MOVES, copies=2) | Write(tmp_path / "augmented")
    assert [len(verified(tmp_path / name).records()) for name in ("plain", "augmented")] == [22, 44]
    assert not list((tmp_path / "work").iterdir())


def test_one_read_gives_each_branch_its_own_recipe(source, tmp_path):
    read = Read(source)
    with local() as pipeline:
        for name, amount in (("dark", -50), ("light", 50)):
            _ = pipeline | name >> (read | Decode() | Augment(steps=[{"Add": amount}]) | Write(tmp_path / name))
    for name, shade in (("dark", 40), ("light", 140)):
        assert {kit.pixels_of(one["image/encoded"][0])[0, 0, 0] for one in kit.Output(tmp_path / name).records()} == {
            shade
        }


def test_branches_may_join_again(source, tmp_path):
    with local() as pipeline:
        clips = pipeline | Read(source) | Decode()
        flipped = clips | "Flip" >> Augment(steps=[{"Fliplr": 1}])
        _ = (flipped, clips | "Darken" >> Augment(steps=[{"Add": -50}])) | beam.Flatten() | Write(tmp_path / "out")
    ledger = verified(tmp_path / "out").ledger
    assert (ledger["frames"]["read"], ledger["frames"]["written"]) == (60, 120)


def test_turned_photographs_are_written_as_a_job_writes_them(tmp_path):
    (tmp_path / "in").mkdir()
    picture, exif = Image.fromarray(kit.painted({"red": (0, 0, 30, 20)})), Image.Exif()
    exif[0x0112] = 6
    picture.save(tmp_path / "in/a.jpg", exif=exif)
    with local() as pipeline:
        _ = pipeline | Read(tmp_path / "in") | Decode() | Augment(steps=[{"Add": 1}]) | Write(tmp_path / "own")
    job = kit.run(tmp_path, augment={"steps": [{"Add": 1}]})
    assert kit.Output(tmp_path / "own").shard_bytes() == job.shard_bytes()
    assert kit.pixels_of(job.records()[0]["image/encoded"][0]).shape == (kit.WIDTH, kit.HEIGHT, 3)


@pytest.mark.parametrize("reader", ["beam", "tfxio", "tfxio batches"])
def test_decode_takes_records_from_other_readers(source, tmp_path, reader):
    from tfx_bsl.public import tfxio

    examples = tfxio.TFExampleRecord(str(source), telemetry_descriptors=["test"])
    read = {"beam": beam.io.ReadFromTFRecord(str(source)), "tfxio": examples.RawRecordBeamSource()}
    with beam.Pipeline(FnApiRunner()) as pipeline:
        clips = pipeline | read.get(reader, examples.BeamSource(batch_size=7)) | Decode(work=tmp_path / "work")
        _ = clips | Window(size=3) | Augment(steps=kit.MOVES) | Write(tmp_path / "own")
    outputs = verified(tmp_path / "own"), kit.run(tmp_path, window={"size": 3}, augment={"steps": kit.MOVES})
    own, job = ([(r["image/encoded"], r["region/bbox/xmin"]) for r in output.records()] for output in outputs)
    assert own == job and len(own) == 20


def test_a_branch_does_not_see_bad_records(tmp_path):
    cut = kit.frame("b_1.jpg") | {"image/encoded": b"not an image"}
    source = kit.write(tmp_path / "in/a.tfrecord", [kit.frame("a_1.jpg"), cut])
    with local() as pipeline:
        clips = pipeline | Read(source, work=tmp_path / "work", max_rejects=1) | Decode()
        assert_that(clips | beam.Map(lambda clip: clip.frames[0].name), equal_to(["a_1.jpg"]))
    with pytest.raises(DataError, match=r"record 1 .* not an image"), local() as pipeline:
        _ = pipeline | Read(source, work=tmp_path / "work") | Decode()


def test_a_bad_record_from_another_reader_is_set_aside_whole(tmp_path):
    with local() as pipeline:
        records = pipeline | beam.Create([kit.example(kit.frame("a.jpg")), b"junk"])
        _ = records | Decode(max_rejects=1) | Write(tmp_path / "out")
    assert kit.stored_in(tmp_path / "out/rejects/records.tfrecord") == [b"junk"]


def test_frames_that_a_stage_loses_stop_the_commit(source, tmp_path, monkeypatch):
    cut = window.cut
    monkeypatch.setattr(window, "cut", lambda *given: list(cut(*given))[1:])
    with pytest.raises(Exception, match="accounted for"), beam.Pipeline(FnApiRunner()) as pipeline:
        clips = pipeline | Read(source, work=tmp_path / "work") | Decode() | beam.Filter(bool)
        _ = clips | Window(size=3) | Write(tmp_path / "out")
    assert not (tmp_path / "out/manifest.json").exists()


def test_misuse_is_explained(source, tmp_path):
    with pytest.raises(JobError, match=r"window\.sise"):
        Window(sise=3)
    with pytest.raises(JobError, match="out of place"):
        _ = local() | Read(source) | Window(size=3)
    with pytest.raises(JobError, match="give jpeg_quality to it"):
        _ = local() | Read(source) | Decode() | Augment(steps=kit.MOVES) | Write(tmp_path / "out", jpeg_quality=50)
    with pytest.raises(JobError, match="take clips"), local() as pipeline:
        _ = pipeline | Read(source) | Decode() | beam.Map(lambda clip: clip.frames[0]) | Write(tmp_path / "out")
