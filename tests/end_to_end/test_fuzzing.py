"""Whatever the input, the parsers give a result or a plain error. FUZZ_EXAMPLES=20000 makes a long run of it."""

import contextlib
import io
import os
import zlib

import kit
import numpy as np
import pytest
import tensorflow as tf
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from augbeam import Job, JobError
from augbeam.augment.settings import AugmentSettings
from augbeam.core.errors import BadRecord, DataError
from augbeam.core.label_map import LabelMap
from augbeam.core.ledger import Ledger
from augbeam.core.model import Origin
from augbeam.core.settings.layout import LayoutMapping
from augbeam.core.settings.output import OutputSettings
from augbeam.core.settings.window import WindowSettings
from augbeam.core.storage.local import LocalFile
from augbeam.core.storage.location import spooling
from augbeam.records.compression import unpacked
from augbeam.records.example import decode, encode
from augbeam.records.parser import Parser
from augbeam.records.tfrecord import Framed, read_records, with_framing
from augbeam.sinks.base import Slot, sink_for
from augbeam.sources.base import StoredRecord
from augbeam.stages import checks
from augbeam.stages.augment import Augmenter
from augbeam.stages.frame_store import FrameStore
from augbeam.stages.parse import parse
from augbeam.stages.windows.keys import with_key
from augbeam.stages.windows.window import Cutting, cut, slot_frames

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 150))
fuzzing = settings(
    max_examples=EXAMPLES, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
splices = st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 3), st.binary(max_size=3)), max_size=3)


def spliced(data, edits):
    for at, removed, added in edits:
        at %= len(data) + 1
        data = data[:at] + added + data[at + removed :]
    return data


@fuzzing
@given(st.lists(st.binary(max_size=60), max_size=8), splices)
def test_framing_accounts_for_every_byte_and_finds_every_whole_record(records, edits):
    data = spliced(b"".join(map(with_framing, records)), edits)
    found = list(read_records(io.BytesIO(data)))
    lengths = [len(one.data) + 16 if isinstance(one, Framed) else one.length for one in found]
    assert [one.offset for one in found] == np.cumsum([0, *lengths])[:-1].tolist() and sum(lengths) == len(data)
    assert {one.data for one in found if isinstance(one, Framed)} == {
        one for one in records if with_framing(one) in data
    }


def test_tensorflow_and_we_frame_records_alike(tmp_path):
    records = [b"", b"a", bytes(range(256)) * 300]
    assert kit.write(tmp_path / "records", records).read_bytes() == b"".join(map(with_framing, records))


@fuzzing
@given(st.lists(st.binary(max_size=200), min_size=1, max_size=3), st.sampled_from([15, 31]), splices)
def test_unpacking_gives_the_contents_or_says_it_cannot(members, wrapper, edits):
    packed = b"".join(zlib.compress(member, wbits=wrapper) for member in members)
    assert b"".join(unpacked(io.BytesIO(packed))) == b"".join(members)
    with contextlib.suppress(BadRecord):
        assert len(b"".join(unpacked(io.BytesIO(spliced(packed, edits))))) <= len(b"".join(members))


PICTURE, MASK = kit.frame("")["image/encoded"], kit.encoded(np.ones((8, 12), np.uint8))
values = st.one_of(
    st.lists(st.sampled_from([PICTURE, MASK, b"", b"v_1.jpg", b"red", b"\xff", bytes(36)]), max_size=3).map(
        kit.strings
    ),
    st.lists(st.sampled_from([0, 1, 2, 3, 4, -1, 64, 2**63 - 1]), max_size=4).map(kit.ints),
    st.lists(st.sampled_from([0, 0.25, 0.75, 1, 30, np.nan, np.inf]), max_size=8).map(kit.floats),
    st.just(None),
)
OBJECT_LISTS = "mask area weight count class/label class/text keypoint/x keypoint/y keypoint/visibility keypoint/text"
NAMES = [
    *kit.frame(""),
    *(f"image/object/{name}" for name in f"{OBJECT_LISTS} keypoint/num densepose/num densepose/x".split()),
    *(f"region/{name}" for name in ("timestamp", "num_regions", "label/index", "label/string", "point/x", "point/y")),
    *(f"region/bbox/{corner}" for corner in kit.CORNERS),
    *(
        "image",
        "height",
        "width",
        "channels",
        "image/shape",
        "objects/bbox",
        "objects/label",
        "rows",
        "image/id",
        "0/x",
    ),
    *("image/timestamp", "image/source_id", "image/key/sha256", "image/additional_channels/encoded", "clip/media_id"),
    *("segment/start/index", "segment/end/index", "augbeam/is_padding", "augbeam/as_shown"),
]
REGIONS = {f"region/bbox/{corner}": [[0.25 if "min" in corner else 0.75]] * 2 for corner in kit.CORNERS}
POINTS = {"image/object/keypoint/x": [0.5], "image/object/keypoint/y": [0.5], "image/object/mask": [MASK]}
STARTS = [
    (kit.frame("v_1.jpg"), {}),
    (kit.frame("v_1.jpg") | POINTS, {}),
    ({"image/height": 64}, {"image/encoded": [PICTURE] * 2, "image/timestamp": [1, 2], **REGIONS}),
    ({"image": PICTURE, "objects/bbox": [0.25, 0.25, 0.5, 0.5], "objects/label": 0}, {}),
    ({"image": bytes(36), "height": 3, "width": 4}, {}),
    ({"image": [PICTURE] * 2}, {}),
    ({"image": PICTURE}, {"rows": [[20.0, 20, 10, 10, 7]] * 2}),
]
ROWS = LayoutMapping(boxes={"feature": "rows", "format": "cxcywh", "units": "pixels"})
PARSERS = [Parser(), Parser(), Parser("auto", LabelMap({1: "red", 2: "blue"})), Parser(ROWS)]
MOVING = AugmentSettings(steps=[{"Fliplr": 1}, {"Crop": {"percent": [0, 0, 0, 0.5]}}], keep_original=True)
contexts = st.dictionaries(st.sampled_from(NAMES), values, max_size=3)
lists = st.just({}) | st.dictionaries(st.sampled_from(NAMES), st.lists(values, max_size=3), max_size=2)


@fuzzing
@given(contexts, st.dictionaries(st.text("ab/é ", max_size=3), st.lists(values, max_size=1), max_size=3))
def test_the_codec_agrees_with_tensorflow(context, steps):
    data = kit.sequence({name: stored for name, stored in context.items() if stored is not None}, steps)
    (record,) = decode([data])
    canonical = [tf.train.SequenceExample.FromString(one) for one in (data, encode(record))]
    assert repr(sorted(kit.parsed(data).items())) == repr(sorted(kit.parsed(encode(record)).items()))
    assert canonical[0].context.feature.keys() == canonical[1].context.feature.keys()


def rendered(data, parser, window, work):
    """The records that the stages make of one, or None if they refuse it."""
    ledger = Ledger()
    with spooling(work / "frames") as add:
        clips = list(parse([StoredRecord(data, Origin("input", 0, 0), parser, b"")], ledger, check_pixels=True))
        frames = list(slot_frames(clips, ledger, FrameStore(add), window)) if window else []
    if not (clips := list(cut(frames, ledger, (), Cutting(window))) if window else list(map(with_key, clips))):
        assert ledger.rejects or ledger.frames.dropped
        return None
    try:
        checks.check_labels_follow(ledger, AUGMENTER.recipe)
        checks.check_cuttable(ledger if window else Ledger())
    except JobError:
        return None
    try:
        copies = list(AUGMENTER(clips, ledger))
        records = list(decode(b"".join(SINK.encode(clip, Slot(1, True, ""), ledger)[1]) for clip in copies))
    except DataError as error:
        assert "one feature list cannot be both" in str(error)  # the one fault that shows only once frames are joined
        return None
    written = [(Parser() if window else parser).parse(record) for record in records]
    assert sum(frame.box_count for one in written for frame in one.frames) == ledger.boxes.expected
    return written


@fuzzing
@given(
    st.sampled_from(STARTS),
    contexts,
    lists,
    st.just([]) | splices,
    st.sampled_from(PARSERS),
    st.sampled_from([None, 1, 2]),
)
def test_a_record_is_refused_or_comes_out_readable(tmp_path_factory, start, context, steps, edits, parser, size):
    data = spliced(kit.sequence(start[0] | context, start[1] | steps), edits)
    work = LocalFile(str(tmp_path_factory.getbasetemp() / "fuzz"))
    written = rendered(data, parser, size and WindowSettings(size=size, key_from="file"), work)
    assert written is None or len(written) >= len(AUGMENTER.copies(None))


@pytest.mark.parametrize("start", range(len(STARTS)))
def test_the_records_that_the_fuzzing_starts_from_come_out(tmp_path, start):
    parser = Parser(ROWS) if "rows" in STARTS[start][1] else Parser()
    assert len(rendered(kit.sequence(*STARTS[start]), parser, None, LocalFile(str(tmp_path)))) == 2


AUGMENTER, SINK = Augmenter.of(MOVING, 95), sink_for(OutputSettings(path="unused"))
KEYS = "input output window augment split path layout boxes raw feature size key steps recipe copies shards choice"
scalars = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6) | st.sampled_from(["1%", "a.py:b"])
)
keys = st.sampled_from([*KEYS.split(), "Fliplr", "Affine", "rotate", "Sometimes", "then_list", "Normal"]) | scalars
trees = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3), max_leaves=8
)
PLACES = [f"{name}.{key}" for name, section in Job._sections().items() for key in section.model_fields]
GOOD = {"input": {"path": "in"}, "output": {"path": "out"}, "window": {"size": 3}, "augment": {"steps": kit.MOVES}}


@fuzzing
@given(
    st.dictionaries(st.sampled_from([*PLACES, "split", "augment.steps.1.Affine.rotate"]), trees, max_size=2), splices
)
def test_a_job_file_is_a_job_or_a_job_error(tmp_path_factory, changes, edits):
    path = tmp_path_factory.getbasetemp() / "fuzz.yaml"
    sections = {name: dict(section) for name, section in GOOD.items()}
    in_file = {place: tree for place, tree in changes.items() if place.count(".") == 1}
    for place, tree in in_file.items():
        sections.setdefault(place.partition(".")[0], {})[place.partition(".")[2]] = tree
    path.write_bytes(spliced(yaml.safe_dump(sections, sort_keys=False).encode(), edits))
    try:
        job = Job.from_file(path, {place: tree for place, tree in changes.items() if place not in in_file})
    except JobError as error:
        assert 0 < len(str(error)) < 5000
    else:
        assert Job(**job.model_dump(mode="json")).paths == job.paths
