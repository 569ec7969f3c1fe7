"""The public transforms, in a pipeline of a user's own."""

import apache_beam as beam
import kit
import pytest
from apache_beam.metrics import MetricsFilter
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to

from augbeam import JobError
from augbeam.augment import iaa
from augbeam.core.ledger import Batch
from augbeam.transforms import Augment, Decode, Keep, Read, Split, Window, Write


@pytest.fixture
def source(tmp_path):
    frames = [kit.frame(f"v{n // 6}_{n}.jpg", {} if n % 6 == 5 else None) for n in range(60)]
    return kit.write(tmp_path / "in/a.tfrecord", frames)


def test_they_write_what_a_job_file_does(source, tmp_path):
    shares, recipe = {"train": 0.7, "val": 0.3}, iaa.Rotate((-20, 20))
    with beam.Pipeline(FnApiRunner()) as pipeline:
        flow = pipeline | Read(source, work=tmp_path / "work") | Decode() | Window(size=3) | Split(shares)
        _ = flow | Augment(recipe, copies=2) | Write(tmp_path / "own", shards=2)
    job = kit.run(
        tmp_path, window={"size": 3}, split=shares, augment={"recipe": recipe, "copies": 2}, output={"shards": 2}
    )
    assert kit.Output(tmp_path / "own").shard_bytes() == job.shard_bytes()
    assert not list((tmp_path / "work").iterdir())


def test_a_filter_is_counted_and_a_branch_sees_the_frames(source, tmp_path):
    pipeline = beam.Pipeline(FnApiRunner())
    flow = pipeline | Read(source) | Decode() | Keep(lambda clip: clip.frames[0].box_count == 0, "has boxes")
    names = flow.items | beam.Map(lambda decoded: decoded.clip.frames[0].name)
    assert_that(names, equal_to([f"v{n}_{n * 6 + 5}.jpg" for n in range(10)]))
    _ = flow | Write(tmp_path / "out")
    metrics = pipeline.run().metrics()
    output = kit.Output(tmp_path / "out")
    assert len(output.records()) == 10 and output.ledger["frames"]["dropped"] == {"has boxes": 50}
    counters = metrics.query(MetricsFilter().with_name("frames_read"))["counters"]
    assert sum(counter.committed for counter in counters) == 60


def test_a_branch_does_not_see_bad_records(tmp_path):
    cut = kit.frame("b_1.jpg") | {"image/encoded": b"not an image"}
    source = kit.write(tmp_path / "in/a.tfrecord", [kit.frame("a_1.jpg"), cut])
    with beam.Pipeline(FnApiRunner()) as pipeline:
        flow = pipeline | Read(source, work=tmp_path / "work", max_rejects=1) | Decode()
        assert_that(flow.items | beam.Map(lambda decoded: decoded.clip.frames[0].name), equal_to(["a_1.jpg"]))
    with pytest.raises(Exception, match=r"record 1 .* not an image"), beam.Pipeline(FnApiRunner()) as pipeline:
        _ = (pipeline | Read(source, work=tmp_path / "work") | Decode()).items


def test_they_chain_and_take_labels_and_give_their_items_twice(source, tmp_path):
    with beam.Pipeline(FnApiRunner()) as pipeline:
        flow = pipeline | Read(source, work=tmp_path / "work") | (Decode() | "Threes" >> Window(size=3))
        for label in "ab":
            assert_that(flow.items | label >> beam.combiners.Count.Globally(), equal_to([20]), label=f"check {label}")


def test_two_datasets_need_a_read_each(source, tmp_path):
    decoded = beam.Pipeline(FnApiRunner()) | Read(source) | Decode()
    _ = decoded | Write(tmp_path / "plain")
    with pytest.raises(JobError, match="its own Read"):
        _ = decoded | Augment(steps=kit.MOVES)
    with beam.Pipeline(FnApiRunner()) as pipeline:
        for copies in (1, 2):
            stages = Read(source) | Decode() | Augment(steps=kit.MOVES, copies=copies) | Write(tmp_path / str(copies))
            _ = pipeline | str(copies) >> stages
    assert [len(kit.Output(tmp_path / name).records()) for name in "12"] == [60, 120]


def test_frames_that_vanish_uncounted_stop_the_commit(source, tmp_path):
    with pytest.raises(Exception, match="accounted for"), beam.Pipeline(FnApiRunner()) as pipeline:
        flow = pipeline | Read(source, work=tmp_path / "work") | Decode()
        leaky = flow.batches | beam.Map(lambda batch: Batch(batch.items[1:], batch.ledger))
        _ = flow._replace(batches=leaky) | Write(tmp_path / "out")
    assert not (tmp_path / "out/manifest.json").exists()


def test_misuse_is_explained_as_the_graph_is_built(source, tmp_path):
    with pytest.raises(JobError, match=r"window\.sise"):
        Window(sise=3)
    with pytest.raises(JobError, match="out of place"):
        _ = beam.Pipeline(FnApiRunner()) | Read(source) | Window(size=3)
    with pytest.raises(JobError, match="its `items`"):
        _ = beam.Pipeline(FnApiRunner()) | Read(source) | beam.Map(len)
    with pytest.raises(JobError, match="give jpeg_quality to it"):
        flow = beam.Pipeline(FnApiRunner()) | Read(source) | Decode() | Augment(steps=kit.MOVES)
        _ = flow | Write(tmp_path / "out", jpeg_quality=50)
