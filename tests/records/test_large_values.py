"""Large values go round the record decoder, and give what TensorFlow's own message class gives."""

import kit
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from augbeam.core.errors import BadRecord
from augbeam.core.images.picture import LARGE_BYTES
from augbeam.core.storage.local import LocalFile
from augbeam.records import example

SEEDED = settings(max_examples=150, deadline=None, derandomize=True, database=None)
LENGTHS = st.sampled_from([0, 16, 300, LARGE_BYTES - 5, LARGE_BYTES, 3 * LARGE_BYTES])
BYTES = st.builds(lambda length, seed: np.random.default_rng(seed).bytes(length), LENGTHS, st.integers(0, 3))
TEXTS = st.lists(BYTES, max_size=3).map(kit.strings)
NUMBERS = st.sampled_from([kit.floats(np.ones(LARGE_BYTES)), kit.ints([2**40, -1])])
RECORDS = st.builds(
    kit.sequence,
    st.dictionaries(st.sampled_from("abc"), TEXTS | NUMBERS),
    st.dictionaries(st.sampled_from("xyz"), st.lists(TEXTS, min_size=1, max_size=3)),
)


def plain(record):
    if isinstance(record, BadRecord):
        return record.reason

    def listed(values):
        return values if isinstance(values, list) else values.tobytes()

    lists = {name: list(map(listed, steps)) for name, steps in (record.lists or {}).items()}
    return {name: listed(values) for name, values in record.context.items()}, lists


@SEEDED
@given(st.lists(RECORDS, min_size=1, max_size=3))
def test_they_come_back_in_their_places(batch):
    assert [kit.parsed(example.encode(record)) for record in example.decode(batch)] == list(map(kit.parsed, batch))


@SEEDED
@given(RECORDS, st.integers(0, 40), st.binary(max_size=2), st.integers(0, 2), st.integers(0, 3))
def test_a_damaged_record_is_judged_as_it_is_when_decoded_whole(data, at, new, removed, cut):
    damaged = data[:at] + new + data[at + removed : len(data) - cut]
    assert plain(*example.decode([damaged])) == plain(*example._decode_with_tfx_bsl([damaged]))


def test_the_decoder_is_not_given_them(monkeypatch):
    sizes, decode = [], example._decode_with_tfx_bsl
    monkeypatch.setattr(example, "_decode_with_tfx_bsl", lambda batch: sizes.extend(map(len, batch)) or decode(batch))
    image = bytes(10 * LARGE_BYTES)
    list(example.decode([kit.example({"image": image}), kit.sequence({"mask": image}, {"image": [image, image]})]))
    assert len(sizes) == 2 and max(sizes) < 200


SQUARE = {"red": (60, 40, 140, 100)}


def raw_frame(number):
    pixels = kit.painted(SQUARE, 200, 150, shade=60 + number)
    return kit.frame(f"v_{number}.jpg", SQUARE, 200, 150) | {"image/encoded": pixels.tobytes(), "image/format": "raw"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "sections",
    [{}, {"augment": {"steps": kit.MOVES, "keep_original": True}}, {"resize": 160}, {"tile": {"size": 140}}],
    ids=lambda sections: next(iter(sections), "copy"),
)
def test_large_bare_pixels_stay_bare_and_keep_their_boxes(tmp_path, sections):
    frames = list(map(raw_frame, range(4)))
    records = kit.run(tmp_path, frames, **sections).records()
    for record in records:
        pixels = np.frombuffer(record["image/encoded"][0], np.uint8)
        pixels = pixels.reshape(*record["image/height"], *record["image/width"], 3)
        kit.assert_boxes_cover_their_colours(kit.encoded(pixels), kit.boxes_of(record), [b"red"])
    if sections.keys() <= {"augment"}:
        unchanged = {record["image/encoded"][0] for record in records if record["augbeam/copy"] == [0]}
        assert unchanged == {frame["image/encoded"] for frame in frames}


@pytest.mark.slow
def test_a_window_of_large_bare_pixels_holds_them_without_loss(tmp_path):
    frames = list(map(raw_frame, range(3)))
    (record,) = kit.run(tmp_path, frames, window={"size": 3}).records()
    assert [kit.pixels_of(data).tobytes() for (data,) in record["image/encoded"]] == [
        frame["image/encoded"] for frame in frames
    ]


@pytest.mark.slow
def test_bare_pixels_go_to_a_work_file_only_once_they_are_augmented(tmp_path, monkeypatch):
    sizes, delete_tree = [], LocalFile.delete_tree

    def weighing(folder):
        sizes.extend(file.size for file in folder.walk())
        delete_tree(folder)

    monkeypatch.setattr(LocalFile, "delete_tree", weighing)
    kit.run(tmp_path, map(raw_frame, range(4)), ["--direct_num_workers=1"], augment={"steps": [{"Flipud": 1}]})
    assert 1 < sum(sizes) / (4 * 200 * 150 * 3) < 1.5
