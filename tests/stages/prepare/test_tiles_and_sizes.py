"""Tiles, resizing, balance, filters and refused images, one case at a time."""

import json
import math
from collections import Counter

import apache_beam as beam
import cv2
import kit
import numpy as np
import pytest
from painted_scenes import psnr, textured

from augbeam import DataError, Job, JobError
from augbeam.core.images import codec
from augbeam.runners import LocalRunner
from augbeam.stages.augment import Augmenter
from augbeam.transforms import Augment, Decode, Filter, Read, Resize, Tile, Window, Write

pytestmark = pytest.mark.slow

FLIP = [{"Fliplr": 1}]


def photo(name, width, height, kind=".jpg", objects=None):
    pixels = textured(width, height, seed=sum(name.encode()))
    return kit.frame(name, objects, width, height, kind) | {"image/encoded": kit.encoded(pixels, kind)}


def shapes(output, split=None):
    return {kit.pixels_of(record["image/encoded"][0]).shape[:2] for record in output.records(split)}


@pytest.fixture
def decodes(monkeypatch):
    """The shape of each JPEG that is decoded in this process, where small jobs run."""
    seen, decode = [], codec.decode_plain_jpeg

    def noted(*arguments):
        seen.append((pixels := decode(*arguments)).shape[:2])
        return pixels

    monkeypatch.setattr(codec, "decode_plain_jpeg", noted)
    return seen


def test_tiles_are_the_pictures_own_pixels_and_end_at_its_edge(tmp_path):
    features = photo("a.png", 150, 40, ".png", {})
    output, source = kit.run(tmp_path, [features], tile={"size": 64, "overlap": "25%"}), features["image/encoded"]
    tiles = {tuple(one["augbeam/tile_offset"]): kit.pixels_of(one["image/encoded"][0]) for one in output.records()}
    assert sorted(tiles) == [(0, 0), (48, 0), (86, 0)]
    for (x, _), pixels in tiles.items():
        assert (pixels[:40] == kit.pixels_of(source)[:, x : x + 64]).all() and (pixels[40:] == 114).all()
    assert {tuple(one["augbeam/source_size"]) for one in output.records()} == {(40, 150)}
    assert output.ledger["frames"]["added"] == {"tiles": 2}


def test_the_ledger_says_what_became_of_each_piece(tmp_path):
    objects = {"red": (30, 2, 62, 12), "green": (22, 14, 42, 24)}  # with a sixteenth, and half, in the first tile
    settings = {"size": 32, "overlap": 0, "min_visibility": 0.6}
    boxes = kit.run(tmp_path, [kit.frame("a.jpg", objects, 64, 32)], tile=settings).ledger["boxes"]
    assert (boxes["dropped"], boxes["added"]) == ({"in no tile": 1}, {"tiles": 1})
    assert (boxes["lost"], boxes["written"]) == ({"below tile.min_visibility": 1}, 1)


def test_an_object_far_larger_than_a_tile_is_in_the_tiles_that_it_fills(tmp_path):
    output = kit.run(tmp_path, [kit.frame("a.jpg", {"red": (0, 0, 96, 64)})], tile={"size": 32, "overlap": 0})
    assert [kit.boxes_of(one).tolist() for one in output.records()] == [[[0, 0, 1, 1]]] * 6


def piped(folder, records, *transforms):
    """Without a job's report, which decodes pictures too."""
    with beam.Pipeline(LocalRunner(workers=1)) as pipeline:
        clips = pipeline | Read(kit.write(folder / "in/a.tfrecord", records)) | Decode(check_pixels=False)
        for transform in (*transforms, Write(folder / "out")):
            clips |= transform
    return kit.Output(folder / "out")


@pytest.mark.parametrize(
    "steps", [[Tile(128)], [Tile(128), Resize(50), Augment(steps=FLIP, copies=2)], [Window(size=3), Tile(128)]]
)
def test_a_picture_is_decoded_once_for_all_its_tiles(tmp_path, decodes, steps):
    output = piped(tmp_path, [photo(f"v_{n}.jpg", 600, 400) for n in range(3)], *steps)
    assert output.ledger["frames"]["added"]["tiles"] == 3 * 23
    assert decodes == [(400, 600)] * 3


@pytest.mark.parametrize("steps", [[], [Augment(steps=[*FLIP, {"Rotate": [-9, 9]}], copies=3, keep_original=True)]])
def test_resizing_decodes_once_at_a_reduced_size(tmp_path, decodes, steps):
    assert shapes(piped(tmp_path, [photo("a.jpg", 800, 600)], Resize(200), *steps)) == {(200, 200)}
    assert decodes == [(150, 200)]


def test_overlapping_windows_share_their_resized_frames_decodes(tmp_path, decodes):
    records = [photo(f"v_{n}.jpg", 128, 128) for n in range(4)]
    output = piped(tmp_path, records, Window(size=3, stride=1), Resize(64))
    assert (len(output.records()), decodes) == (2, [(64, 64)] * 4)


def test_a_letterbox_is_centred_and_the_recipe_leaves_its_fill_alone(tmp_path):
    features, augment = photo("a.png", 300, 100, ".png"), {"steps": [{"Invert": 1}, *FLIP], "keep_original": True}
    output = kit.run(tmp_path, [features], resize={"size": 60, "fill": 7}, augment=augment)
    plain, copy = sorted(output.records(), key=lambda one: one["augbeam/copy"])
    expected = cv2.resize(kit.pixels_of(features["image/encoded"]), (60, 20), interpolation=cv2.INTER_AREA)
    for record, inside in ((plain, expected), (copy, 255 - expected[:, ::-1])):
        pixels = kit.pixels_of(record["image/encoded"][0])
        assert psnr(pixels[20:40], inside) > 32 and (np.delete(pixels, np.s_[20:40], 0) == 7).all()


def test_a_picture_that_has_the_size_keeps_its_bytes(tmp_path):
    features = photo("a.jpg", 64, 64)
    (record,) = kit.run(tmp_path, [features], tile=64, resize=64).records()
    assert record["image/encoded"] == [features["image/encoded"]]


@pytest.mark.parametrize("pixels", [np.full((20, 40), 9000, np.uint16), np.full((20, 40, 4), 200, np.uint8)])
def test_the_fill_suits_deep_and_transparent_pictures(tmp_path, pixels):
    features = kit.frame("a.png", {}, 40, 20, ".png") | {"image/encoded": cv2.imencode(".png", pixels)[1].tobytes()}
    (record,) = kit.run(tmp_path, [features], resize=20).records()
    written = cv2.imdecode(np.frombuffer(record["image/encoded"][0], np.uint8), cv2.IMREAD_UNCHANGED)
    assert written[0, 0].tolist() == (114 * 257 if pixels.ndim == 2 else [114, 114, 114, 255])
    assert (written[10, 10] == pixels[0, 0]).all()


def test_frames_of_mixed_sizes_make_whole_windows_once_resized(tmp_path):
    records = [photo(f"v_{n}.jpg", 80 + 10 * n, 64) for n in range(6)]
    assert list(map(len, kit.run(tmp_path, records, window={"size": 3}, resize=32).windows())) == [3, 3]
    with pytest.raises((JobError, DataError), match="size"):
        kit.run(tmp_path / "tiled", records, window={"size": 3}, tile=32)


@pytest.mark.parametrize("section", ["tile", "resize"])
def test_a_feature_that_would_not_follow_stops_them(tmp_path, section):
    with pytest.raises(JobError, match="would not follow"):
        kit.run(tmp_path, [kit.frame("a.jpg") | {"face/landmarks/x": [0.5, 0.4]}], **{section: 32})


def test_the_public_transforms_write_what_a_job_does(tmp_path):
    records = [kit.frame(f"{name}.jpg", shade=ord(name)) for name in "abc"]
    sections = {"tile": {"size": 40}, "resize": {"size": 24}, "filter": {"min_box": 8, "max_empty": 0.1}}
    for name, augment in (("plain", {}), ("augmented", {"steps": kit.MOVES})):
        job = kit.run(tmp_path / name, records, augment=augment or None, **sections)
        with beam.Pipeline(LocalRunner(workers=1)) as pipeline:
            clips = pipeline | Read(tmp_path / name / "in") | Decode() | Tile(40) | Resize(24)
            clips |= beam.Filter(lambda clip: clip.frames[0].picture.pixels.shape == (24, 24, 3))
            _ = clips | Augment(**augment) | Filter(min_box=8, max_empty=0.1) | Write(tmp_path / name / "own")
        assert kit.Output(tmp_path / name / "own").shard_bytes() == job.shard_bytes()


def in_splits(folder, **splits):
    for split, colours in splits.items():
        records = [
            kit.frame(f"{split}{n}x.jpg", {colour: (n % 50, 8, n % 50 + 9, 30)} if colour else {}, shade=n % 200)
            for n, colour in enumerate(colours)
        ]
        kit.write(folder / f"in/{split}.tfrecord", records)


@pytest.mark.parametrize(("balance", "copies"), [({}, (1, 2, 5)), ({"threshold": 9 / 81, "max_copies": 9}, (1, 1, 3))])
def test_balance_repeats_by_the_square_root_of_rarity_in_the_training_split(tmp_path, balance, copies):
    in_splits(tmp_path, train=["red"] * 64 + ["green"] * 16 + ["blue"], val=["blue"] * 30 + ["red"])
    output = kit.run(tmp_path, augment={"balance": balance})
    counts = Counter((one["image/filename"][0], one["image/object/class/text"][0]) for one in output.records("train"))
    assert {(name, n) for (_, name), n in counts.items()} == set(zip((b"red", b"green", b"blue"), copies, strict=True))
    assert output.ledger["splits"]["val"]["records"] == 31
    assert output.ledger["frames"]["added"] == {"balance": counts.total() - 81}
    assert output.manifest["by_split"]["train"]["classes_before"] == {"blue": 1, "green": 16, "red": 64}


def test_a_fraction_of_a_copy_is_made_that_often(tmp_path):
    in_splits(tmp_path, all=["red"] * 200 + ["green"] * 100)
    written = kit.run(tmp_path, augment={"balance": True}).ledger["classes"]["green"]["written"]
    assert abs(written - 100 * math.sqrt(2)) < 15


def test_only_training_splits_lose_empty_records_and_the_seed_says_which(tmp_path):
    in_splits(tmp_path, train=["red"] * 12 + [None] * 30, val=["red"] + [None] * 9)
    kept = []
    for seed in (0, 0, 1):
        sections = {"augment": {"steps": FLIP, "seed": seed}, "filter": {"max_empty": "25%"}}
        output = kit.run(tmp_path, output={"path": str(tmp_path / f"out{len(kept)}")}, **sections)
        kept.append({one["image/filename"][0] for one in output.records("train")})
        assert (len(kept[-1]), len(output.records("val"))) == (16, 10)
        assert output.ledger["frames"]["lost"] == {"over filter.max_empty": 26}
    assert kept[0] == kept[1] != kept[2]


def test_max_empty_does_not_empty_a_set_without_boxes(tmp_path):
    with pytest.raises(JobError, match=r"filter\.max_empty: no record has an object"):
        kit.run(tmp_path, [kit.frame("a.jpg", {})], filter={"max_empty": 0.5})


def test_min_box_is_judged_on_what_is_written(tmp_path):
    objects = {"red": (0, 0, 16, 40), "green": (50, 0, 90, 15)}
    output = kit.run(tmp_path, [kit.frame("a.jpg", objects)], resize=48, filter={"min_box": 8})
    assert output.records()[0]["image/object/class/text"] == [b"red"]
    assert output.manifest["by_split"][""]["box_sides"].index(1) == 7  # 8 x 20 pixels is a square of 12.6


def test_augment_splits_names_those_that_are_augmented(tmp_path):
    in_splits(tmp_path, train=["red"], val=["green"], test=["blue"])
    output = kit.run(tmp_path, augment={"steps": FLIP, "copies": 2, "splits": ["train", "test"]})
    assert {split: own["records"] for split, own in output.ledger["splits"].items()} == {
        "train": 2,
        "val": 1,
        "test": 2,
    }
    with pytest.raises(JobError, match=r"augment\.splits: there is no split 'trian'\. Did you mean 'train'"):
        kit.run(tmp_path, overwrite=True, augment={"steps": FLIP, "splits": "trian"})


def test_a_job_with_no_training_split_must_say_which_to_augment(tmp_path):
    in_splits(tmp_path, val=["green"], test=["blue"])
    with pytest.raises(JobError, match=r"nothing would be augmented.*splits: \["):
        kit.run(tmp_path, augment={"steps": FLIP})


def deep(name):
    pixels = np.full((kit.HEIGHT, kit.WIDTH, 3), sum(name.encode()), np.uint16)
    return kit.frame(name, kind=".png") | {"image/encoded": kit.encoded(pixels)}


@pytest.mark.parametrize("more", [{}, {"tile": 48}, {"window": {"size": 2, "stride": 1}}])
def test_an_image_that_a_step_refuses_is_set_aside_and_counts_once(tmp_path, more):
    records = [*kit.named(["a_0.jpg", "a_1.jpg"]), *(deep(f"b_{n}.png") for n in range(3))]
    sections = {"augment": {"steps": [{"AddToHue": 20}], "copies": 2, "keep_original": True}, **more}
    with pytest.raises(DataError, match=r"(?s)record [234] .*raise input\.max_rejects"):
        kit.run(tmp_path, records, **sections)
    with pytest.raises(DataError, match="3 of 5 records are bad"):
        kit.run(tmp_path, input={"max_rejects": 2}, **sections)
    output = kit.run(tmp_path, input={"max_rejects": 3}, **sections)
    assert [reason["record"] for reason in output.reasons()] == [2, 3, 4]
    assert kit.stored_in(output.folder / "rejects/records.tfrecord") == kit.stored_in(tmp_path / "in/a.tfrecord")[2:]
    assert "b_" not in json.dumps([one["image/filename"] for one in output.records()], default=bytes.decode)


def test_batches_follow_the_work_and_not_the_cores(tmp_path, monkeypatch):
    batches, call = [], Augmenter.__call__
    monkeypatch.setattr(Augmenter, "__call__", lambda *given: batches.append(1) or call(*given))
    counts, records = [], kit.named([f"{n}x.jpg" for n in range(60)])
    for cores, copies in ((1, 1), (64, 1), (1, 16)):
        monkeypatch.setattr("augbeam.sources.base.usable_cores", lambda cores=cores: cores)
        kit.run(tmp_path / str(len(counts)), records, augment={"steps": [], "copies": copies})
        counts.append(len(batches) - sum(counts))
    assert counts[0] == counts[1] < counts[2] / 2


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"tile": {}}, "tile.size: is required"),
        ({"tile": 0.5}, "tile.size: should be a number of pixels"),
        ({"tile": 8}, "tile.size: .*at least 16"),
        ({"tile": {"size": 64, "overlap": 128}}, "tile.overlap: should be a share"),
        ({"tile": {"size": 64, "overlap": 1}}, "tile.overlap: .*0.9"),
        ({"resize": {"size": [480, 640]}}, "resize.size: .*height: 480, width: 640"),
        ({"resize": {"height": 480, "width": 640}}, "resize.height: unknown key"),
        ({"resize": {"size": {"height": 480}}}, "resize.size.width: is required"),
        ({"resize": {"size": True}}, "resize.size: should be a number"),
        ({"resize": {"size": 64, "fit": "crop"}}, "resize.fit: should be 'letterbox'"),
        ({"resize": {"size": 64, "fill": 300}}, "resize.fill: .*255"),
        ({"filter": {"max_empty": 20}}, "filter.max_empty: .*20%"),
        ({"filter": {"min_box": -1}}, "filter.min_box"),
        ({"classes": {"drop": ["a"], "keep": ["b"]}}, "classes: both"),
        ({"classes": {"keep": []}}, "classes.keep: it is empty"),
        ({"classes": {"rename": ["a", "b"]}}, "classes.rename: should be a mapping"),
        ({"classes": {"rename": {"a": None}}}, "classes.rename: should be text"),
        ({"augment": {"steps": FLIP, "copies": 5, "balance": {}}}, "max_copies: it is 5"),
        ({"augment": {"balance": {"threshold": 0}}}, "augment.balance.threshold"),
        ({"balance": {}}, "belongs under `augment`"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_data_is_read(sections, words):
    with pytest.raises(JobError, match=words):
        Job(input="nowhere", output="out", **sections)
