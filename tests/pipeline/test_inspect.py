import json
import os
import re

import kit
import numpy as np
import pytest
import yaml
from commands import with_imports
from hypothesis import given, settings
from hypothesis import strategies as st

import augbeam
from augbeam.core.settings.input import InputSettings
from augbeam.pipeline import job_yaml
from augbeam.pipeline.inspect import draft_job
from augbeam.pipeline.inspect.findings import inspect
from augbeam.pipeline.inspect.text import as_text

XMIN, XMAX = "image/object/bbox/xmin", "image/object/bbox/xmax"
LABEL, TEXT = "image/object/class/label", "image/object/class/text"


def frames(names):
    return [kit.frame(name, shade=3 * index) for index, name in enumerate(names)]


def findings_of(folder, records=None, **settings):
    if records is not None:
        kit.write(folder / "in/a.tfrecord", records)
    return inspect(InputSettings(path=folder / "in", **settings), progress=False)


def places(findings):
    return {one["problem"]: [example["record"] for example in one["examples"]] for one in findings["problems"]}


def run_drafted(folder, text):
    (folder / "job.yaml").write_text(text[text.index("\ninput:\n") :] if "\ninput:\n" in text else text)
    return kit.Output(augbeam.run(folder / "job.yaml", overwrite=True, progress=False).output)


def test_counts_features_images_and_classes(tmp_path):
    records = [
        kit.frame("a.jpg", {"red": (1, 1, 9, 9), "blue": (20, 20, 40, 40)}) | {"note": "hello"},
        kit.frame("b.png", width=50, kind=".png", objects={"red": (1, 1, 9, 9)}),
        kit.frame("c.jpg", {}),
    ]
    findings = findings_of(tmp_path, records)
    assert (findings["records"], findings["frames"]) == (
        {"total": 3, "good": 3, "bad": 0},
        {"total": 3, "without_boxes": 1},
    )
    assert findings["boxes"]["classes"] == [
        {"class": "red", "id": 1, "boxes": 2},
        {"class": "blue", "id": 3, "boxes": 1},
    ]
    assert [tuple(one.values()) for one in findings["images"]["sizes"]] == [(96, 64, 2), (50, 64, 1)]
    assert [tuple(one.values()) for one in findings["images"]["formats"]] == [("jpeg", 3, 8, 2), ("png", 3, 8, 1)]
    features = {one["name"]: tuple(one.values())[1:] for one in findings["features"]}
    assert (features["note"], features[XMIN]) == (("bytes", 1, [1, 1], None, [5, 5]), ("float", 3, [0, 2], None, None))
    assert "No problems found." in as_text(findings)


def test_each_problem_is_named_by_its_record_and_the_drafted_job_gets_past_them(tmp_path):
    jpeg = kit.encoded(np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8), ".jpg")
    changes = [
        {"image/source_id": "7"},
        {XMAX: [1.44]},
        {LABEL: [1, 2]},
        {"image/encoded": jpeg[:900] + jpeg[-2:]},
        {XMIN: [0.5], XMAX: [0.5]},
        {"image/height": 65},
        {"image/format": "png"},
        {"image/key/sha256": "abc"},
        {"image/source_id": "7"},
        {"image/filename": "a.jpg"},
        {"image/encoded": kit.frame("", shade=0)["image/encoded"]},
        {LABEL: [0], TEXT: "zero"},
        {TEXT: "crimson"},
        {LABEL: [9]},
        {LABEL: kit.ints([]), TEXT: kit.strings([])},
        {"landmarks": [0.5, 0.5], "weather": 1},
        {"weather": "rain"},
    ]
    good = frames(f"{letter}.jpg" for letter in "abcdefghijklmnopq")
    records = [*(record | change for record, change in zip(good, changes, strict=True)), b"\xff\xff"]
    findings = findings_of(tmp_path, records)
    found = places(findings)
    assert found.pop("near-copy")  # the pictures differ only by a few shades of grey
    assert found == {
        "box outside the image": [1],
        "mismatched lists": [2],
        "damaged image": [3],
        "zero-area box": [4],
        "wrong stored size": [5],
        "wrong stored format": [6],
        "wrong stored sha256": [7],
        "repeated id": [8],
        "repeated filename": [9],
        "repeated image": [10],
        "class id 0": [11],
        "one id with several texts": [12],
        "one text with several ids": [13],
        "box without a class": [14],
        "feature that would not move": [15],
        "feature with several types": [None],
        "not an Example": [17],
    }
    assert re.search(r"a.tfrecord, record 5 at offset \d+: 'image/height' is 65, not 64", as_text(findings))
    output = run_drafted(tmp_path, as_text(findings))
    assert [reject["record"] for reject in output.reasons()] == [3, 17]  # the draft clips the boxes and drops the ids
    assert len(output.records()) == 2 * 16


def test_a_label_map_gives_the_ids(tmp_path):
    (tmp_path / "map.pbtxt").write_text("item { id: 2 name: 'red' }")
    findings = findings_of(tmp_path, frames(["a"]), label_map=tmp_path / "map.pbtxt")
    assert findings["boxes"]["classes"] == [{"class": "red", "id": 2, "boxes": 1}]
    assert yaml.safe_load(findings["job"])["input"]["label_map"] == str(tmp_path / "map.pbtxt")


def test_annotations_without_an_image_and_the_reverse(tmp_path):
    (tmp_path / "in").mkdir()
    for shade, name in enumerate("ab"):
        (tmp_path / f"in/{name}.png").write_bytes(kit.encoded(kit.painted({}, shade=shade)))
    for name in "ac":
        (tmp_path / f"in/{name}.txt").write_text("0 0.5 0.5 0.2 0.2")
    found = {one["problem"]: one["examples"][0]["detail"] for one in findings_of(tmp_path)["problems"]}
    assert "b.png" in found["a job must be told"]
    assert found["annotations without an image"].endswith("c.txt")


@pytest.mark.slow
def test_examples_are_capped_and_totals_exact_however_the_work_is_shared(tmp_path, monkeypatch):
    one = kit.frame("") | {"image/source_id": "same", "image/width": 1}
    for shard, compression in enumerate(("", "GZIP")):
        records = [one | {"image/filename": f"{shard}_{n}", XMAX: [2.0 if n % 2 else 0.9]} for n in range(300)]
        kit.write(tmp_path / f"in/{shard}.tfrecord", records, compression)
    findings = findings_of(tmp_path)
    assert {one["problem"]: (one["count"], len(one["examples"])) for one in findings["problems"]} == {
        "box outside the image": (300, 100),
        "wrong stored size": (300, 100),
        "repeated id": (299, 100),
        "repeated image": (299, 100),
    }
    assert places(findings)["box outside the image"] == list(range(1, 200, 2))
    assert as_text(findings).count("and 295 more") == 2
    monkeypatch.setattr("augbeam.pipeline.inspect.scan._WORTH_PROCESSES", 0)
    assert findings_of(tmp_path) == findings


def test_names_that_look_like_frames_get_windows(tmp_path):
    names = [f"a/{n}.jpg" for n in (10, 20, 30, 40, 70, 80)] + [f"b/{n}.jpg" for n in (30, 20, 10)]
    findings = findings_of(tmp_path, frames(names))
    keys = findings["keys"]
    assert [keys[what] for what in ("keys", "frames_a_key", "step", "gaps", "duplicates")] == [2, [3, 6], 10, 1, 0]
    assert keys["examples"][1] == {"key": "b/", "name": "b/30.jpg", "frames": 3, "numbers": [10, 30]}
    assert run_drafted(tmp_path, findings["job"]).windows()[::2] == [names[:3], names[3:4], names[4:6], names[:5:-1]]


def test_numbered_photographs_get_no_window(tmp_path):
    scenes = np.random.default_rng(0).integers(0, 256, (9, 6, 8, 3), np.uint8).repeat(16, 1).repeat(16, 2)
    photos = [{"image/encoded": [kit.encoded(one)], "image/filename": [f"p{n}.png"]} for n, one in enumerate(scenes)]
    assert "window" not in yaml.safe_load(findings_of(tmp_path, map(kit.example, photos))["job"])


@pytest.mark.parametrize(
    "names", [["a1", "a2", "a3", "a3", "a4"], ["a1", "a2", "a3", "a4", "a5", "cover"], ["a1", "a7", "a9", "a30"]]
)
def test_names_that_repeat_or_wander_get_none(tmp_path, names):
    assert "window" not in yaml.safe_load(findings_of(tmp_path, frames(names))["job"])


def in_pixels(record):
    return record | {f"image/object/bbox/{c}": [float(v)] for c, v in zip(kit.CORNERS, (30, 20, 60, 44), strict=True)}


PNG = kit.encoded(kit.painted({}))
NEED_A_MAPPING = {
    "boxes in pixels": (list(map(in_pixels, frames("ab"))), {"boxes"}),
    "two images": ([{"left": PNG, "right": PNG}], {"image"}),
    "bare pixels": ([{"data": bytes(32 * 32 * 3), "label": 1}], {"image", "raw"}),
    "loose lists": (
        [
            {"image": PNG, "labels": [1] * n, "hard": [0] * n} | {c: [0.2 + ("max" in c) / 2] * n for c in kit.CORNERS}
            for n in (1, 2)
        ],
        {"label", "per_object"},
    ),
    "mixed layouts": ([kit.frame("a1"), kit.sequence({}, {"image/encoded": [PNG], "image/filename": ["a1"]})], set()),
    "captions": (
        [kit.sequence({"image/data": PNG, "filename": f"{n}"}, {"words": ["a", "b"]}) for n in range(3)],
        {"keep"},
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", NEED_A_MAPPING)
def test_the_drafted_job_says_what_the_records_need(tmp_path, kind):
    records, keys = NEED_A_MAPPING[kind]
    findings = findings_of(tmp_path, records)
    assert set(yaml.safe_load(findings["job"])["input"].get("layout", ())) == keys
    assert run_drafted(tmp_path, findings["job"]).ledger["frames"]["written"] == 2 * len(records)


@pytest.mark.slow
def test_unknown_boxes_stay_still_until_the_mapping_is_filled_in(tmp_path):
    picture = kit.encoded(kit.painted({"red": (10, 20, 40, 44)}))
    job = findings_of(tmp_path, [kit.sequence({"image": picture}, {"Box Vectors": [[10.0, 20, 40, 44, 7]]})])["job"]
    assert [record["Box Vectors"] for record in run_drafted(tmp_path, job).records()] == [[[10, 20, 40, 44, 7]]] * 2
    for record in run_drafted(tmp_path, re.sub(r"# (boxes:|- )", r"\1", job)).records():
        assert record["Box Vectors"] != [[10, 20, 40, 44, 7]]
        boxes = np.array(record["Box Vectors"])[:, :4] / [96, 64, 96, 64]
        kit.assert_boxes_cover_their_colours(record["image"][0], boxes, [b"red"])


def test_records_without_images_still_show_their_features(tmp_path):
    findings = findings_of(tmp_path, [kit.sequence({"id": "a"}, {"rgb": [bytes(1024)] * 3})])
    assert [(one["name"], one["steps"]) for one in findings["features"]] == [("id", None), ("rgb", [3, 3])]
    assert (findings["records"]["good"], findings["job_runs"]) == (0, False)
    assert "#   image: NAME" in as_text(findings)


def test_empty_files(tmp_path):
    assert "every file is empty" in as_text(findings_of(tmp_path, []))


def test_text_from_records_stays_text(tmp_path):
    odd = "\x1b[2J\x9b\u202e\noutput: {path: elsewhere} # '\""
    record = kit.frame(f"{odd}1") | {TEXT: odd, "image/format": odd, f"{odd} bbox": [1.0]}
    kit.write(tmp_path / f"in/{odd}.tfrecord", [record])
    findings = inspect(InputSettings(path=tmp_path / f"in/{odd}.tfrecord"), progress=False)
    text = as_text(findings)
    assert text.replace("\n", "").isprintable()
    assert text.count("\noutput:") == 1
    assert run_drafted(tmp_path, text.replace("# drop:", "drop:")).records()[0].get(f"{odd} bbox") is None


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.text() | st.sampled_from(["no", "Null", "1e3", "010", "a,b", "*/x", "é", "/a b"]))
def test_any_text_comes_back_from_the_job_file(text):
    written = draft_job._value([text])
    assert written.isprintable()
    assert job_yaml.parse(written, "job") == [text]


def test_the_command_prints_json_imports_little_and_leaves_nothing(tmp_path):
    kit.write(tmp_path / "in/a", [{"words": "only"}], "GZIP")
    (tmp_path / "temporary").mkdir()
    environment = os.environ | {"TMPDIR": str(tmp_path / "temporary")}
    done, imported = with_imports("inspect", "in", "--json", cwd=tmp_path, env=environment, status=1)
    assert json.loads(done.stdout)["records"] == {"total": 1, "good": 0, "bad": 1}
    assert {"tfx_bsl", "apache_beam", "imgaug", "tensorflow"}.intersection(imported) == {"tfx_bsl"}
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "in", "temporary"]


@pytest.mark.parametrize(("name", "is_drafted"), [("red", True), ("blue", False)])
def test_a_label_map_among_the_records_is_drafted_if_it_agrees_with_them(tmp_path, name, is_drafted):
    kit.write(tmp_path / "in/a.tfrecord", frames(["a.jpg"]))
    (tmp_path / "in/classes.pbtxt").write_text(f"item {{ id: 1 name: '{name}' }}")
    assert ("label_map" in yaml.safe_load(findings_of(tmp_path)["job"])["input"]) == is_drafted
