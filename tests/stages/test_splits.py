"""How groups are dealt: shares, pins, the input's own splits, and updates."""

import hashlib
import itertools
import shutil
from collections import Counter
from pathlib import Path

import apache_beam as beam
import kit
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from page_fixtures import previewed
from photographs import FIFTH, HALVES, record, resaved, rows, save, scene, split_by_name, splits_by, stills, videos

import augbeam
from augbeam import Job, JobError
from augbeam.core.ledger import Ledger
from augbeam.core.manifest import Manifest
from augbeam.core.settings.split import SplitSettings
from augbeam.runners import LocalRunner
from augbeam.stages.split.deal import deal
from augbeam.stages.split.groups import Group, Row
from augbeam.summary import summary
from augbeam.transforms import Decode, Read, Split, Window, Write

pytestmark = pytest.mark.slow

COPIES = {"steps": [{"Fliplr": 0.5}], "copies": 2}


def as_first_released(key, shares):
    draw = int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest()) / 2**64
    return next(name for name, end in zip(shares, itertools.accumulate(shares.values()), strict=True) if draw < end)


def video_of(name):
    return name.split("_")[0]


def test_the_order_of_shares_means_nothing_and_train_is_augmented(tmp_path):
    output = kit.run(tmp_path, stills(60), split={"test": 0.1, "train": 0.8, "val": 0.1}, augment=COPIES)
    dealt = split_by_name(output)
    assert dealt == {name: as_first_released(name, {"train": 0.8, "val": 0.1, "test": 0.1}) for name in dealt}
    counts = Counter(dealt.values())
    assert {split: len(output.records(split)) for split in counts} == counts + Counter(train=counts["train"])
    assert rows(output) == [{"group": name, "split": dealt[name], "frames": "1"} for name in sorted(dealt)]


@pytest.mark.parametrize(
    ("shares", "order"),
    [
        ({"holdout": 0.2, "fit": 0.8}, ["fit", "holdout"]),
        ({"test": 0.7, "learn": 0.3}, ["learn", "test"]),
        ({"extra": 0.4, "valid": 0.3, "training": 0.3}, ["training", "valid", "extra"]),
    ],
)
def test_splits_of_other_names_have_one_order_too(shares, order):
    for written in itertools.permutations(shares.items()):
        assert list(SplitSettings.checked(dict(written), "split").shares) == order


@pytest.mark.parametrize(
    ("split", "words"),
    [
        ("yes", "should be shares"),
        ({"shares": FIFTH, "exakt": True}, "Did you mean 'exact'"),
        ({"shares": FIFTH, "pin": {"vall": ["a"]}}, "Did you mean 'val'"),
        ({"shares": FIFTH, "pin": {"val": [8]}}, "in quotes"),
        ({"shares": FIFTH, "by": r"(.+)_\d"}, "group `key`"),
        ({"exact": True}, "`shares` is needed"),
    ],
)
def test_wrong_settings_are_explained(split, words):
    with pytest.raises(JobError, match=words):
        Job(input="in", output="out", split=split)


def divided(folder):
    for split, count in (("train", 8), ("valid", 3), ("test", 2)):
        kit.write(folder / f"in/{split}.record", stills(count, split + "-{}.jpg"))


def test_a_stated_split_is_kept_unless_it_is_merged(tmp_path):
    divided(tmp_path)
    output = kit.run(tmp_path, augment=COPIES)
    assert {split: len(output.records(split)) for split in output.ledger["splits"]} == {
        "train": 16,
        "val": 3,
        "test": 2,
    }
    assert all(name.startswith(split) for name, split in split_by_name(output).items())
    assert output.manifest["split"]["kept"] and not output.manifest["split"]["leaks"]["frames"]
    with pytest.raises(JobError, match=r"already divided into train, val, test.*merge_splits: true"):
        kit.run(tmp_path, split=FIFTH, overwrite=True)
    merged = kit.run(tmp_path, split=HALVES, input={"merge_splits": True}, overwrite=True)
    assert split_by_name(merged) == {name: as_first_released(name, HALVES) for name in split_by_name(merged)}
    with pytest.raises(JobError, match="no splits to keep"):
        kit.run(tmp_path, split="keep", input={"merge_splits": True}, overwrite=True)


def test_copies_across_the_inputs_own_splits_are_counted_and_said_first(tmp_path):
    pictures = {f"{split}/{split}{n}.jpg": scene((split, n)) for split in ("train", "val") for n in range(5)}
    pictures |= {"val/a.jpg": scene(("train", 0)), "val/b.jpg": resaved(scene(("train", 1)), 0.75)}
    pictures |= {"train/twin.jpg": scene(("train", 2))}
    save(tmp_path / "in", pictures)
    output = kit.run(tmp_path)
    leaks = output.manifest["split"]["leaks"]
    assert leaks["frames"] == 2 and len(output.records("val")) == 7
    pairs = [[(one["file"], one["split"]) for one in pair] for pair in leaks["examples"]]
    assert pairs == [[(f"train/train{n}.jpg", "train"), (f"val/{own}.jpg", "val")] for n, own in enumerate("ab")]
    assert "leak: 2 held-out frames" in summary(Manifest(**output.manifest), "out").splitlines()[0]


def test_a_stated_sequence_on_both_sides_is_counted(tmp_path):
    for split in ("train", "val"):
        kit.write(tmp_path / f"in/{split}.record", [one | {"image/seq_id": "s"} for one in stills(2, seed=split)])
    assert kit.run(tmp_path).manifest["split"]["leaks"] == {"frames": 0, "sequences": 1, "examples": []}


def test_six_videos_fill_both_splits_even_if_all_hash_to_train(tmp_path):
    names = (f"take{n}x{{video}}_{{frame}}.jpg" for n in itertools.count())
    name = next(
        name
        for name in names
        if all(as_first_released(name.format(video=n, frame="")[:-4], FIFTH) == "train" for n in range(6))
    )
    output = kit.run(tmp_path, videos(6, name=name), window={"size": 3}, split=FIFTH)
    assert Counter(map(tuple, splits_by(output, video_of).values())) == {("train",): 5, ("val",): 1}
    job = Job(**kit.job(tmp_path, window={"size": 3}, split=FIFTH, output={"path": tmp_path / "next"}))
    assert "val" in previewed(tmp_path, job)[0].read_text()


def test_too_few_groups_stop_with_a_line_that_works(tmp_path):
    with pytest.raises(JobError, match=r"'val' would be empty.*only 1 such group") as error:
        kit.run(tmp_path, [record(f"v{n}.jpg", scene(n // 100)) for n in (0, 1, 100, 101)], window={}, split=FIFTH)
    with pytest.raises(JobError, match="'val' would be empty"):
        previewed(tmp_path, Job(**kit.job(tmp_path, window={}, split=FIFTH)))
    output = kit.run(tmp_path, window={}, split={"shares": FIFTH, "by": str(error.value).split("'")[-2]})
    assert sorted(map(len, splits_by(output, len).values())) == [1, 1] and len(output.ledger["splits"]) == 2


def dealt(groups, **keys):
    made = deal(groups, Ledger(), SplitSettings.checked(keys, "split"), is_sample=False)
    return {row.group: row.split for row in made if isinstance(row, Row)}


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 300), min_size=3, max_size=9), st.integers(0, 99), st.booleans())
def test_no_split_is_empty_while_there_are_enough_groups(sizes, seed, exact):
    groups = [Group(str(at), size) for at, size in enumerate(sizes)]
    found = dealt(groups, shares={"train": 0.9, "val": 0.05, "test": 0.05}, seed=seed, exact=exact)
    assert len(found) == len(sizes) and set(found.values()) == {"train", "val", "test"}


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 300), min_size=2, max_size=10), st.sampled_from([0.5, 0.7, 0.8]))
def test_exact_shares_are_the_best_of_all_ways_to_deal(sizes, share):
    groups = [Group(str(at), size) for at, size in enumerate(sizes)]
    found = dealt(groups, shares={"train": share, "val": 1 - share}, exact=True)
    train = sum(group.frames for group in groups if found[group.name] == "train")
    sums = {sum(some) for count in range(1, len(sizes)) for some in itertools.combinations(sizes, count)}
    assert abs(train - share * sum(sizes)) == pytest.approx(min(abs(one - share * sum(sizes)) for one in sums))


def test_exact_shares_put_a_rare_class_in_every_split(tmp_path):
    records = stills(50)
    records[:3] = [one | {"image/object/class/text": "rare", "image/object/class/label": 9} for one in records[:3]]
    output = kit.run(tmp_path, records, split={"shares": {"train": 80, "val": 10, "test": 10}, "exact": True})
    for split, count in (("train", 40), ("val", 5), ("test", 5)):
        classes = Counter(one["image/object/class/text"][0] for one in output.records(split))
        assert classes == {b"red": count - 1, b"rare": 1}


def test_pins_and_seed(tmp_path):
    pins = {"val": ["vid1", "vid2_0003.jpg"], "train": ["vid[34]*"]}
    output = kit.run(tmp_path, videos(14), split={"shares": HALVES, "pin": pins})
    expected = {f"vid{n}": {as_first_released(f"vid{n}_", HALVES)} for n in range(14)}
    assert splits_by(output, video_of) == expected | {
        "vid1": {"val"},
        "vid2": {"val"},
        "vid3": {"train"},
        "vid4": {"train"},
    }
    assert splits_by(kit.run(tmp_path, split={**HALVES, "seed": 1}, overwrite=True), video_of) != expected
    for pin, words in (({"val": ["vid"]}, "nothing matches 'vid'"), ({"val": "vid1", "train": "vid1_0002"}, "both")):
        with pytest.raises(JobError, match=words):
            kit.run(tmp_path, split={"shares": HALVES, "pin": pin}, overwrite=True)


@pytest.mark.parametrize("by", ["site", r"^(?P<key>[a-z]+\d+)", "sequence"])
def test_what_stays_together_can_be_named(tmp_path, by):
    records = [one | {"site": site} for site in range(8) for one in stills(4, f"s{site}_{{}}.jpg")]
    found = splits_by(kit.run(tmp_path, records, split={"shares": HALVES, "by": by}), video_of)
    assert sorted(set(map(tuple, found.values()))) == [("train",), ("val",)]


def test_by_image_divides_a_video_and_a_misspelt_feature_stops(tmp_path):
    output = kit.run(tmp_path, videos(1, 10), split={"shares": HALVES, "by": "image"})
    assert splits_by(output, video_of) == {"vid0": {"train", "val"}}
    with pytest.raises(JobError, match="Did you mean 'sequence'"):
        kit.run(tmp_path, split={"shares": HALVES, "by": "sequnce"}, overwrite=True)


def split_by_bytes(output):
    return {one["image/encoded"][0]: split for split in output.ledger["splits"] for one in output.records(split)}


@pytest.mark.parametrize("exact", [False, True])
def test_an_update_moves_nothing_wherever_the_files_have_moved(tmp_path, exact):
    split = {"shares": FIFTH, "exact": exact}
    for week in ("week1", "week2"):
        save(tmp_path / "data/weeks" / week, {f"{n}.jpg": scene((week, n)) for n in range(40)})
    first = split_by_bytes(kit.run(tmp_path, input={"path": tmp_path / "data/weeks/week1"}, split=split))
    both = {"path": [tmp_path / "data/weeks/week1", tmp_path / "data/weeks/week2"]}
    output = kit.run(tmp_path, input=both, split=split, overwrite=True)
    second = split_by_bytes(output)
    assert first.items() < second.items() and output.manifest["split"]["carried_over"] == 40

    save(tmp_path / "data/pooled/all", {f"x{n}y.jpg": data for n, data in enumerate(second)})
    copies = {f"again{n}.jpg": resaved(scene(("week2", n)), 0.8) for n in range(10)}
    save(tmp_path / "data/pooled/all", copies)
    moved = {"input": {"path": tmp_path / "data/pooled/all"}, "split": split}
    third = split_by_bytes(kit.run(tmp_path / "elsewhere", previous=tmp_path / "out", **moved))
    assert second.items() < third.items()
    for n in range(10):
        assert third[copies[f"again{n}.jpg"]] == second[(tmp_path / f"data/weeks/week2/{n}.jpg").read_bytes()]
    anew = kit.run(tmp_path / "elsewhere", previous=False, overwrite=True, **moved)
    assert not second.items() <= split_by_bytes(anew).items()


def test_a_picture_keeps_its_split_through_a_version_that_leaves_it_out(tmp_path):
    for week in ("week1", "week2"):
        save(tmp_path / "data/weeks" / week, {f"{week}x{n}y.jpg": scene((week, n)) for n in range(15)})
    versions = []
    for path in ("data/weeks/week1", "data/weeks/week2", "data/weeks"):
        output = kit.run(tmp_path, input={"path": tmp_path / path}, split=HALVES, overwrite=True)
        versions.append(split_by_bytes(output))
    assert versions[2] == versions[0] | versions[1]


def test_other_shares_deal_anew_but_a_named_output_is_followed(tmp_path):
    first = split_by_name(kit.run(tmp_path, stills(30), split=FIFTH))
    shutil.copytree(tmp_path / "out", tmp_path / "old")
    assert split_by_name(kit.run(tmp_path, split=HALVES, overwrite=True)) != first
    assert split_by_name(kit.run(tmp_path, split=HALVES, previous=tmp_path / "old", overwrite=True)) == first
    for change, words in (
        ({"split": {"train": 0.5, "test": 0.5}}, "names the split 'val'"),
        ({"split": {"train": 0.5, "val": 0.3, "test": 0.2}}, r"'test' would be empty.*previous: false"),
        ({"split": FIFTH, "previous": tmp_path / "in"}, "not an output folder"),
    ):
        with pytest.raises(JobError, match=words):
            kit.run(tmp_path, overwrite=True, **{"previous": tmp_path / "old"} | change)


def test_an_output_that_did_not_record_its_groups_is_not_dealt_anew_in_silence(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "data/format-1/windows", tmp_path / "out")
    with pytest.raises(JobError, match=r"has no splits.csv.*previous: false"):
        kit.run(tmp_path, stills(8), split=HALVES, overwrite=True)
    (tmp_path / "job.yaml").write_text(f"input: in\noutput: out\nsplit: {HALVES}\nprevious: false")
    assert len(augbeam.run(tmp_path / "job.yaml", overwrite=True, progress=False).manifest["split"]["groups"]) == 2


def test_a_name_that_a_spreadsheet_would_run_stays_text_and_is_known_again(tmp_path):
    names = ['=HYPERLINK("x"),a.jpg', "'b.jpg", "c\nd.jpg", "e.jpg"]
    split = {"shares": HALVES, "pin": {"val": names[:3], "train": names[3:]}}
    output = kit.run(tmp_path, [record(name, scene(name)) for name in names], split=split)
    assert [row["group"] for row in rows(output)] == ["''b.jpg", f"'{names[0]}", *names[2:]]
    edited = kit.run(tmp_path, [record(name, scene((name, 2))) for name in names], split=HALVES, overwrite=True)
    assert edited.manifest["split"]["carried_over"] == 4 and split_by_name(edited) == split_by_name(output)


def in_a_pipeline(folder, name, *steps):
    with beam.Pipeline(LocalRunner(1)) as pipeline:
        clips = pipeline | Read(folder / "in", work=folder / "work") | Decode()
        for step in steps:
            clips |= step
        clips | Write(folder / name)
    return kit.Output(folder / name)


def test_split_may_come_before_or_after_window(tmp_path):
    kit.write(tmp_path / "in/a.tfrecord", videos(8))
    before = in_a_pipeline(tmp_path, "before", Split(HALVES), Window(size=3))
    after = in_a_pipeline(tmp_path, "after", Window(size=3), Split(HALVES))
    assert all(before.windows(split) == after.windows(split) != [] for split in HALVES)
    assert rows(before) == rows(after)
    kit.write(tmp_path / "in/a.tfrecord", stills(12))
    with pytest.raises(JobError, match="Put Window before Split"):
        in_a_pipeline(tmp_path, "wrong", Split(HALVES), Window(size=3))


def test_a_pipeline_without_split_keeps_the_inputs_own(tmp_path):
    divided(tmp_path)
    assert Counter(split_by_name(in_a_pipeline(tmp_path, "out")).values()) == {"train": 8, "val": 3, "test": 2}


def test_the_advice_for_one_video_in_windows_works(tmp_path):
    frames = [record(f"v_{n:04}.jpg", scene(n // 100)) for n in range(0, 300, 20)]
    with pytest.raises(JobError, match="would be empty") as stop:
        kit.run(tmp_path, frames, window={"size": 2, "key": r"(?P<key>.+)_(?P<frame>\d+)"}, split=HALVES)
    key = str(stop.value).partition("`key: '")[2].partition("'` under `window`")[0]
    assert kit.run(tmp_path, window={"size": 2, "key": key}, split=HALVES).ledger["splits"].keys() == HALVES.keys()


def test_one_picture_is_not_called_a_video(tmp_path):
    with pytest.raises(JobError, match="only 1 picture, and the copies and tiles of a picture stay in one split"):
        kit.run(tmp_path, [kit.frame("a.jpg")], split=HALVES, tile=32)
