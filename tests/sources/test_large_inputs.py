"""What is lost from record files is counted in full, and the size of an input burdens neither graph nor worker."""

import gzip
import json
import os

import apache_beam as beam
import kit
import numpy as np
import pytest
from folder_fixtures import coco, write
from hypothesis import given, settings
from hypothesis import strategies as st

from augbeam import DataError, JobError
from augbeam.core.errors import BadRecord
from augbeam.core.ledger import Ledger
from augbeam.core.settings.input import InputSettings
from augbeam.core.storage.local import LocalFile
from augbeam.core.storage.locate import locate
from augbeam.records.example import encode
from augbeam.records.tfrecord import with_framing
from augbeam.sources import records
from augbeam.sources.annotations import json_file
from augbeam.sources.annotations.reader import AnnotationFile
from augbeam.sources.discover import find_source
from augbeam.transforms import Decode, Read, Write
from augbeam.transforms.lineage import Input


class Remote(LocalFile):
    is_local = False


def source_of(path, locate=locate, **settings):
    return find_source(InputSettings(path=path, **settings), locate)


def read(source, work):
    ledger = Ledger()
    parts = [piece for part in source.parts(1 << 16) for piece in part.divide(1 << 16, LocalFile(str(work)))]
    return [item for part in parts for item in part.read(ledger)], ledger


def shard(seed, count=500):
    random = np.random.default_rng(seed)
    return b"".join(with_framing(random.bytes(random.integers(800, 1200))) for _ in range(count))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 10],
        lambda data: data[: len(data) // 10].ljust(len(data), b"\0"),
        lambda data: bytes(len(data)),
        lambda data: gzip.compress(data)[: len(data) // 10],
        lambda data: (packed := gzip.compress(data))[:1000] + b"\xff" * (len(packed) - 1000),
    ],
    ids=["cut", "mostly zeroed", "zeroed", "cut gzip", "damaged gzip"],
)
def test_lost_bytes_count_as_the_records_that_they_could_hold(tmp_path, damage):
    write(tmp_path, {"in/x-00000-of-00002": shard(0), "in/x-00001-of-00002": damage(shard(1))})
    items, ledger = read(source_of(tmp_path / "in"), tmp_path / "work")
    assert ledger.records_rejected.total() == pytest.approx(1000 - len(items), rel=0.05) and len(items) < 600


def test_a_cut_shard_fails_a_job_that_allows_a_few_bad_records(tmp_path):
    paths = [kit.write(tmp_path / f"in/x-0000{n}-of-00002", kit.named(map(str, range(100)))) for n in range(2)]
    paths[1].write_bytes(paths[1].read_bytes()[:-123_456])
    with pytest.raises(DataError, match=r"about \d\d records are lost here"):
        kit.run(tmp_path, input={"max_rejects": "1%"})


@pytest.mark.parametrize("path", ["in", "in/x-*"])
def test_an_absent_or_emptied_shard_stops_the_job_unless_its_paths_avoid_it(tmp_path, path):
    write(tmp_path, {"in/x-00000-of-00003": shard(0, 20), "in/x-00001-of-00003": shard(1, 20)})
    with pytest.raises(DataError, match="x-00002-of-00003 is missing"):
        source_of(tmp_path / path)
    write(tmp_path, {"in/x-00002-of-00003": b""})
    with pytest.raises(DataError, match="x-00002-of-00003 is empty"):
        source_of(tmp_path / path)
    assert len(source_of(tmp_path / "in/x-0000[01]-*").files) == 2


def test_an_empty_shard_beside_nearly_empty_ones_is_no_loss(tmp_path):
    write(tmp_path, {"x-1-of-2": shard(0, 1), "x-2-of-2": b""})
    assert len(source_of(tmp_path).files) == 2
    write(tmp_path / "few", {"x-0.record": shard(0, 12)} | {f"x-{number}.record": b"" for number in (1, 2, 3)})
    assert len(source_of(tmp_path / "few").files) == 4
    write(tmp_path / "few", {"x-0.record": shard(0, 100)})
    with pytest.raises(DataError, match=r"x-1\.record is empty"):
        source_of(tmp_path / "few")


def test_record_files_state_their_splits(tmp_path):
    write(tmp_path, {"in/train.record": shard(0, 2), "in/val.record": shard(1, 1)})
    source = source_of(tmp_path / "in")
    assert (source.splits, [item.split for item in read(source, tmp_path)[0]]) == (
        ("train", "val"),
        ["train", "train", "val"],
    )
    assert source_of(tmp_path / "in", merge_splits=True).splits == source_of(tmp_path / "in/val.record").splits == ()
    write(tmp_path, {"in/holdout.record": shard(2, 1)})
    with pytest.raises(JobError, match=r"holdout\.record, are in none.*input\.path to \[\S+train\.record, \S+val"):
        source_of(tmp_path / "in")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 900), st.booleans()), min_size=3, max_size=20), st.none() | st.floats(0, 0.99))
def test_sections_of_a_file_give_what_one_reader_does(tmp_path_factory, contents, damage):
    """Some records hold a record themselves, which a search for a header can take for one of the file's own."""
    data = bytearray(b"".join(with_framing(b"x" * n + with_framing(b"y" * 9) * nests) for n, nests in contents))
    if damage is not None:
        data[int(damage * len(data))] ^= 1
    write(folder := tmp_path_factory.mktemp("huge"), {"a.record": bytes(data)})
    (whole,) = source_of(folder, Remote).parts(1)
    edges = [*range(0, len(data), 300), len(data)]
    sections = [records.RecordSection(whole, *pair).surveyed(200) for pair in zip(edges, edges[1:], strict=False)]  # noqa: RUF007
    parts = sections[0].joined(sections[::-1])
    apart, alone = Ledger(), Ledger()
    assert [item for part in parts for item in part.read(apart)] == list(whole.read(alone))
    assert apart == alone


@pytest.mark.slow
def test_one_huge_remote_file_is_read_in_many_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "SECTION_BYTES", 20_000)
    write(tmp_path, {"in/a.record": shard(0, 200)})
    source = source_of(tmp_path / "in", Remote)
    starts, real = [], records.RecordRange.read
    monkeypatch.setattr(
        records.RecordRange, "read", lambda part, ledger: starts.append(part.place) or real(part, ledger)
    )
    with beam.Pipeline("FnApiRunner") as pipeline:
        stored = pipeline | Read.of(Input(InputSettings(path=tmp_path), source, LocalFile(str(tmp_path / "work"))))
        stored | beam.Map(lambda one, folder=tmp_path: (folder / f"{one.origin.record}.seen").touch())
    assert len(starts) >= 10
    assert sorted(int(path.stem) for path in tmp_path.glob("*.seen")) == list(range(200))


@pytest.mark.slow
def test_the_graph_does_not_grow_with_the_input(tmp_path):
    sizes = []
    for count in (2100, 4200):
        names = [f"{number}.jpg" for number in range(count)]
        folder = tmp_path / f"{count:04}"
        write(
            folder / "in",
            dict.fromkeys(names) | {"s.json": coco(*names, bbox=[1, 1, 9, 9], segmentation=[[1, 1, 9, 1, 9, 9]])},
        )
        pipeline = beam.Pipeline("FnApiRunner")
        pipeline | Read(folder / "in", work=folder / "work") | Decode() | Write(folder / "out")
        sizes.append(pipeline.to_runner_api().ByteSize())
    assert sizes[1] < 1.02 * sizes[0]


JSON = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=12,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.dictionaries(st.text(max_size=3), JSON, min_size=1), st.sampled_from([None, 0, 3]), st.integers(1, 9))
def test_json_read_in_chunks_is_the_same(tmp_path_factory, content, indent, chunk):
    path = tmp_path_factory.getbasetemp() / "chunks.json"
    path.write_text(json.dumps(content, indent=indent, ensure_ascii=False))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_file, "_CHUNK", chunk if path.stat().st_size > chunk else 1)
        patch.setattr(json_file, "parse_json", None)
        assert json_file.parse_large_json(AnnotationFile(LocalFile(str(path)).info()), dict) == content


def test_huge_files_are_refused_or_passed_over_without_being_read(tmp_path):
    write(tmp_path, {"in/a.jpg": None, "in/b.jpg": b"\xff\xd8", "in/log.json": '{"steps": ['})
    os.truncate(tmp_path / "in/b.jpg", 8 << 40)  # more than any memory
    os.truncate(tmp_path / "in/log.json", 8 << 40)
    items, ledger = read(source_of(tmp_path / "in"), tmp_path)
    assert [clip.frames[0].name for clip in items] == ["a.jpg"]
    assert [(reject.reason, reject.origin.blob) for reject in ledger.rejects] == [("image too large", None)]


def test_a_look_at_a_record_over_the_limit_reads_only_its_header(tmp_path):
    length = ((1 << 30) + 1).to_bytes(8, "little")
    write(tmp_path, {"a.record": length + with_framing(length)[-4:]})
    os.truncate(tmp_path / "a.record", (1 << 30) + 17)
    assert len(source_of(tmp_path).parts(1)[0].head(1 << 18, 100).data) < 1 << 20


@pytest.mark.parametrize("name", ["b.jpg", "b.record"])
def test_a_bad_file_outside_the_input_is_not_kept_through_a_link(tmp_path, name):
    write(tmp_path, {"private": "not for the dataset", f"in/own-{name}": "not an image, nor a record"})
    (tmp_path / "in" / name).symlink_to(tmp_path / "private")
    _, ledger = read(source_of(tmp_path / "in"), tmp_path)
    assert {reject.origin.file: bool(reject.origin.blob) for reject in ledger.rejects} == {
        name: False,
        f"own-{name}": True,
    }


@pytest.mark.slow
def test_names_that_are_not_unicode_reach_the_output(tmp_path):
    write(tmp_path / "in", {os.fsdecode(b"caf\xe9/a.jpg"): None, "tea/a.jpg": None})
    assert sorted(record["image/class/text"] for record in kit.run(tmp_path).records()) == [[b"caf\\xe9"], [b"tea"]]
    write(
        tmp_path / "coco/in",
        {"a.jpg": None, "s.json": coco(categories=[{"id": 1, "name": "c\ud800"}], image={"id": 0})},
    )
    assert kit.run(tmp_path / "coco").records()[0]["image/object/class/text"] == [b"c\\ud800"]


def test_a_large_coco_file_gives_what_a_small_one_does_and_leaves_its_polygons_to_workers(tmp_path, monkeypatch):
    ring, categories = [20, 10, 60, 10, 60, 30], [{"id": 1, "name": "cat"}, {"id": 2, "name": "DontCare"}]
    second_entries = [
        {"bbox": [1, 1, 9, 9], "segmentation": {"size": [100, 200], "counts": [101, 9, 19890]}, "iscrowd": 1},
        {"bbox": [1, 1, 9, 9]},
        {"bbox": [1, 1, 9, 9], "category_id": 2},
        {"bbox": [1, 1, 9, 9], "segmentation": [[1, 1, 9, 1, 9, "x"]]},
        {"bbox": [20, 10, 40, 20], "segmentation": [ring]},
        {"BBox": [1, 1, 9, 9], "track_id": 4},
        {"bbox": [1, 1, 9, 9], "category_id": 3},
    ]
    names = [f"{number}.jpg" for number in range(len(second_entries))]
    content = coco(*names, categories=categories, bbox=[20, 10, 40, 20], segmentation=[ring])
    content["annotations"] += [{"image_id": id, "category_id": 1} | one for id, one in enumerate(second_entries)]
    write(tmp_path, dict.fromkeys(names) | {"s.json": content})

    def outcome(image):
        try:
            return encode(image.record())
        except BadRecord as fault:
            return str(fault)

    small = source_of(tmp_path)
    monkeypatch.setattr(json_file, "_CHUNK", 100)
    large = source_of(tmp_path)
    assert [bool(image.annotation.deferred) for image in large.images] == [True] * 4 + [False] * 3
    assert list(map(outcome, large.images)) == list(map(outcome, small.images))
    assert [type(outcome(image)) for image in large.images].count(str) == 2
    assert {note: len(names) for note, names in large.notes.items()} == {
        note: len(names) for note, names in small.notes.items()
    }
