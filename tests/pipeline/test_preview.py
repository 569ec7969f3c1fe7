"""A preview is checked against the run that it foretells."""

import random
import re
import tempfile

import pytest
from commands import with_imports
from page_fixtures import (
    MIDDLE,
    RANDOM,
    clips,
    encoded,
    example,
    figures,
    job_of,
    painted,
    previewed,
    reported,
    sequence,
    write,
)

from augbeam.core.errors import DataError, JobError
from augbeam.core.storage.locate import locate
from augbeam.core.values import floats
from augbeam.pipeline.preview.page import preview

pytestmark = pytest.mark.slow

AUGMENT = {"steps": RANDOM, "copies": 2, "min_visibility": 0.3}


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr("augbeam.pipeline.preview.estimate.TRIAL_SECONDS", 600)


def true_figures(manifest):
    ledger = manifest["ledger"]
    written = {unit: ledger[unit]["written"] for unit in ("records", "frames", "boxes")}
    return written | {"output": sum(shard["bytes"] for shard in manifest["shards"])}


def assert_foretold(folder, job, within):
    summary = previewed(folder, job)[1]
    true = true_figures(reported(folder, job)[1])
    assert {name: figures(summary)[name] for name in true} == pytest.approx(true, rel=within), summary
    return summary


def pictures(page):
    return re.findall(r'jpeg;base64,([^"]+)', page.read_text())


@pytest.mark.parametrize(("records", "window"), [(lambda: clips(3, 6), {"size": 3}), (lambda: [sequence(30)], None)])
def test_the_pictures_are_those_that_the_run_makes(tmp_path, records, window):
    write(tmp_path, records(), packed=True)
    job = job_of(tmp_path, window=window, augment={"steps": [*RANDOM, {"AdditiveGaussianNoise": {"scale": 9}}]})
    shown = pictures(previewed(tmp_path, job)[0])
    assert len(set(shown)) >= 8
    assert shown == pictures(reported(tmp_path, job)[0])


@pytest.mark.parametrize(
    "sections",
    [
        {"window": {"size": 3, "stride": 2, "tail": "pad"}, "augment": AUGMENT | {"keep_original": True}},
        {"window": {"size": 3, "tail": "drop"}, "augment": AUGMENT, "split": {"train": 0.5, "val": 0.3, "test": 0.2}},
        {"output": {"compression": "gzip"}},
    ],
)
def test_counts_are_exact_where_every_record_is_tried(tmp_path, sections):
    write(tmp_path, clips(12, 4), files=3)
    job = job_of(tmp_path, **sections)
    found, true = figures(previewed(tmp_path, job)[1]), true_figures(reported(tmp_path, job)[1])
    assert found["output"] == pytest.approx(true.pop("output"), rel=0.03)
    assert {name: found[name] for name in true} == true


@pytest.mark.parametrize("packed", [False, True])
def test_a_large_input_is_sampled_in_several_files(tmp_path, monkeypatch, packed):
    monkeypatch.setattr("augbeam.pipeline.preview.sample.MOST_BYTES", 250_000)
    write(tmp_path, clips(16, 12), files=2, packed=packed)
    summary = assert_foretold(tmp_path, job_of(tmp_path, window={"size": 3}, augment={"steps": RANDOM}), within=0.1)
    assert int(re.match(r"Read (\d+) records", summary)[1]) < 70
    assert all(name in (tmp_path / "preview.html").read_text() for name in ("clip000", "clip008"))


def test_gaps_in_a_sample_of_shuffled_frames_are_not_taken_for_drops(tmp_path, monkeypatch):
    monkeypatch.setattr("augbeam.pipeline.preview.sample.MOST_BYTES", 150_000)
    random.Random(0).shuffle(records := clips(20, 12))
    write(tmp_path, records, files=2)
    job = job_of(tmp_path, window={"size": 3, "max_gap": 1, "tail": "drop"})
    assert "Few windows have all their frames" in assert_foretold(tmp_path, job, within=0.1)


def test_a_large_image_folder_is_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr("augbeam.pipeline.preview.sample.MOST_FILES", 16)
    (tmp_path / "in").mkdir()
    for number in range(100):
        (tmp_path / f"in/{number}.jpg").write_bytes(encoded(painted([], number)))
    summary = assert_foretold(tmp_path, job_of(tmp_path, augment=AUGMENT), within=0.05)
    assert 8 <= int(re.match(r"Read (\d+) records", summary)[1]) <= 16


@pytest.mark.parametrize("window", [None, {"size": 14}])
def test_long_sequences_and_many_copies_are_tried_in_part(tmp_path, window):
    write(tmp_path, [sequence(28)])
    job = job_of(tmp_path, window=window, augment={"steps": [{"Fliplr": 1}], "copies": 6})
    assert "every record" not in assert_foretold(tmp_path, job, within=0.05)


def test_a_record_that_is_larger_than_the_sample_is_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("augbeam.pipeline.preview.sample.MOST_BYTES", 1000)
    write(tmp_path, [sequence(6)])
    assert previewed(tmp_path, job_of(tmp_path))[1].startswith("Read the whole input")
    write(tmp_path, [sequence(6)] * 5, files=5)
    summary = previewed(tmp_path, job_of(tmp_path))[1]
    assert summary.startswith("Read 1 record, 20.0%")
    assert figures(summary)["frames"] == 30


def test_bad_records_are_listed_with_what_the_run_will_do(tmp_path):
    whole = encoded(painted([MIDDLE]), "PNG")
    damaged = example("b.png", image=whole[:200] + bytes(500) + whole[700:])
    file = write(tmp_path, [example("a.jpg"), damaged, example("c.jpg"), example("d.jpg")]) / "000.tfrecord"
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(DataError) as raised:
        previewed(tmp_path, job_of(tmp_path, augment=AUGMENT))
    page, summary = tmp_path / "preview.html", str(raised.value)
    assert "2 of 4 records are bad. The run will fail" in summary
    assert all(reason in summary and reason in page.read_text() for reason in ("damaged image", "cut-off record"))
    lenient = job_of(tmp_path, {"max_rejects": 2}, augment=AUGMENT)
    assert "will set bad records aside" in assert_foretold(tmp_path, lenient, within=0.03)


@pytest.mark.parametrize(
    ("record", "sections"),
    [
        (example("a_1.jpg", more={"other/bbox": floats([1, 2, 3, 4])}), {"augment": AUGMENT}),
        (example("a_1.jpg"), {"input": {"layout": {"per_object": "misspelt"}}}),
        (example("a_1.jpg"), {"window": {"size": 3, "tail": "drop"}}),
        (example("a_1.jpg"), {"split": {"train": 0.5, "val": 0.5}}),
        (example("a_1.jpg", image=b"bad"), {}),
    ],
)
def test_it_fails_as_the_run_does(tmp_path, record, sections):
    write(tmp_path, [record])
    errors = []
    for make in (previewed, reported):
        with pytest.raises((JobError, DataError)) as raised:
            make(tmp_path, job_of(tmp_path, **sections))
        errors.append((raised.type, str(raised.value)))
    assert errors[0] == errors[1]
    assert not (tmp_path / "preview.html").exists()


def test_an_empty_input_is_refused(tmp_path):
    write(tmp_path, [])
    with pytest.raises(DataError, match="every file is empty"):
        previewed(tmp_path, job_of(tmp_path))


def test_only_a_preview_is_replaced(tmp_path):
    write(tmp_path, clips(1, 2))
    job = job_of(tmp_path)
    page, report = previewed(tmp_path, job)[0], reported(tmp_path, job)[0]
    previewed(tmp_path, job_of(tmp_path, augment=AUGMENT))
    assert "Fliplr" in page.read_text()
    before = report.read_bytes()
    for other, words in ((report, "not an augbeam preview"), (tmp_path, "not a file")):
        with pytest.raises(JobError, match=words):
            preview(job, locate(other), pytest.fail)
    assert report.read_bytes() == before


def test_it_leaves_only_its_page(tmp_path, monkeypatch):
    write(tmp_path, [sequence(6)], packed=True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    previewed(tmp_path, job_of(tmp_path, window={"size": 3}, augment=AUGMENT))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["000.tfrecord", "in", "preview.html"]


def test_the_command_does_not_import_tensorflow(tmp_path):
    write(tmp_path, clips(1, 2))
    (tmp_path / "job.yaml").write_text("input: in\naugment:\n  steps:\n    - Fliplr: 1\n")
    result, imported = with_imports("preview", "job.yaml", cwd=tmp_path)
    assert f"Preview: {tmp_path / 'preview.html'}" in result.stderr
    assert {"numpy", "tensorflow"}.intersection(imported) == {"numpy"}
