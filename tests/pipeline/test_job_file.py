import codecs
import json

import kit
import pytest
from commands import with_imports

from augbeam import Job, JobError
from augbeam.cli import main

PATHS = "input:\n  path: in\noutput:\n  path: out\n"
FULL = (
    PATHS
    + "window:\n  size: 3  # frames\n  key: '(?P<key>.+)_(?P<frame>\\d+)'\naugment:\n  steps:\n    - Fliplr: 0.5\n"
)


def load(folder, text, **changes):
    folder.mkdir(exist_ok=True)
    (folder / "job.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Job.from_file(folder / "job.yaml", changes)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PATHS + "window:\n  sise: 3", "line 6: window.sise: unknown key. Did you mean 'size'?"),
        (PATHS + "windwo: {size: 3}", "line 5: windwo: unknown key. Did you mean 'window'?"),
        (PATHS + "shards: 3", "belongs under `output`"),
        (PATHS + "  window: {size: 3}", "belongs at the top"),
        (PATHS + "augment:\n  steps:\n    - Fliplr: 1\n    - Afine: {}", "line 8: augment.steps[1]"),
        (PATHS + "augment:\n  steps:\n    - Affine: {rotat: 3}", "Did you mean 'rotate'?"),
        (PATHS + "window: {size: 0}", "window.size: should be greater than or equal to 1; it is 0."),
        (PATHS + "window: {size: yes}", "not true or false"),
        (PATHS + "window: {size: 1000000}", "less than or equal to 100000"),
        (PATHS + "window: {stride: 2}", "`size` is needed"),
        (PATHS + "window: {key: '(.+)_(\\d+)'}", "should name a group `key`"),
        (PATHS + "window: {key: '(?P<key>.+'}", "not a regular expression"),
        (PATHS + 'window: {key: "(?P<key>.+)_\\d"}', "single quotes"),
        (PATHS + "split: {train: 0.8, val: 0.1}", "add up to 0.9"),
        (PATHS + "split: {../up: 1}", "since it names files"),
        (PATHS + "  name: a/b", "since it names files"),
        (PATHS + "  shard_size: lots", "like 128MB"),
        (PATHS + "  path: again", "line 5: this is not valid YAML: 'path' is given twice"),
        ("input:\n\tpath: in", "spaces, not tabs"),
        ("input: {path: in, max_rejects: 0.01}\noutput: out", 'like "1%"'),
        ("input: {path: in, layout: tfod_sequnce}\noutput: out", "Did you mean 'tfod_sequence'?"),
        ("input: {path: in, layout: {boxes: {feature: b}}}\noutput: out", "input.layout.boxes.format: is required"),
        ("input: {path: 'hdfs://a/b'}\noutput: out", "gs:// or s3://"),
        ("input: in", "output: is required"),
        ("- a list", "is a mapping"),
        ("# café\n".encode("cp1252") + PATHS.encode(), "Save the job file as UTF-8"),
        ("input: !!python/object/apply:os.getcwd []", "holds only data"),
        ("a: " + "[" * 5000 + "]" * 5000, "levels of nesting"),
        ("a: &a [*a]", "levels of nesting"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases written out"),
        ("#" * 300_000, "over the limit"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_a_fault_gets_its_place_and_its_fix(tmp_path, text, words):
    with pytest.raises(JobError) as error:
        load(tmp_path, text)
    assert words in str(error.value) and "job.yaml" in str(error.value)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + FULL.encode(),
        FULL.encode("utf-16"),
        FULL.replace("\n", "\r\n"),
        "---\n\n" + FULL.replace("\n", "  \n\n"),
        FULL.replace("size: 3", "size: '3'"),
        FULL.replace("size: 3", "size: 3.0"),
        FULL.replace("size: 3", "size: 03\n  tail: Keep"),
        FULL.replace("path: out", "path: ./out/\n  compression: NONE\n  shard_size: 128 mb"),
        FULL.replace("input:\n  path: in", "input: [in]"),
    ],
    ids=range(9),
)
def test_a_file_as_people_save_it_is_the_same_job(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, FULL)


def test_paths_are_taken_from_the_file_and_changes_from_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = load(
        tmp_path / "jobs", "input: {path: [a, ../b], label_map: 2027-01-02}\noutput: 010", **{"output.path": "here"}
    )
    assert job.paths == [str(tmp_path / name) for name in ("jobs/a", "b", "jobs/2027-01-02", "here")]


def test_a_job_made_in_python_is_checked_in_the_same_way():
    with pytest.raises(JobError, match=r"^window\.sise: unknown key"):
        Job(input="a", output="b", window={"sise": 3})


@pytest.mark.slow
@pytest.mark.parametrize("path", ["part-*", "part@2.rec", "part@*.rec", "."])
def test_globs_and_shard_specs_work_in_a_folder_with_an_odd_name(tmp_path, path):
    folder = tmp_path / "run [1] é"
    for number in range(2):
        kit.write(folder / f"part-0000{number}-of-00002.rec", kit.named([f"{number}.jpg"]))
    (folder / "job.yaml").write_text(json.dumps({"input": path, "output": "../out"}))
    assert main(["run", str(folder / "job.yaml")]) == 0
    assert sorted(record["augbeam/source_file"] for record in kit.Output(tmp_path / "out").records()) == [
        [b"part-00000-of-00002.rec"],
        [b"part-00001-of-00002.rec"],
    ]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("in/*.tfrec", "no file matches"),
        ("in/train-00000-of-00002.tfrecords", "Did you mean 'train-00000-of-00002.tfrecord'?"),
        ("inn/a", "no folder"),
        ("in/train@2.tfrecord", "only 1 of the 2 shards"),
        ("job.yaml", "has no TFRecord files"),
    ],
)
def test_input_that_is_not_there(tmp_path, capsys, path, words):
    kit.write(tmp_path / "in/train-00000-of-00002.tfrecord", kit.named(["a.jpg"]))
    (tmp_path / "job.yaml").write_text(json.dumps({"input": path, "output": "new/out"}))
    assert main(["run", str(tmp_path / "job.yaml")]) == 2
    assert words in capsys.readouterr().err and not (tmp_path / "new").exists()


def test_flags_replace_values_and_the_run_ends_with_a_summary(tmp_path, capsys):
    source = kit.write(tmp_path / "records", kit.named(f"v_{n}.jpg" for n in range(6)))
    (tmp_path / "job.yaml").write_text(FULL)
    command = ["run", "--overwrite", str(tmp_path / "job.yaml"), "--input", str(source), "--direct-num-workers=1"]
    assert (
        main([*command, "--set", "augment.copies=2", "--set=augment.steps.0.Fliplr=1", "--set", "output.shards=2"]) == 0
    )
    printed = capsys.readouterr()
    assert not printed.out and "frames 6 in 12 out" in " ".join(printed.err.split())
    output = kit.Output(tmp_path / "out")
    assert list(map(len, output.shards())) == [2, 2] and output.manifest["job"]["augment"]["steps"] == [{"Fliplr": 1}]
    assert main([*command, "--set", "augment.copys=2"]) == 2 and "Did you mean 'copies'?" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["--help"], ["run", "job.yaml"]])
def test_help_and_job_file_errors_import_nothing_heavy(tmp_path, arguments):
    (tmp_path / "job.yaml").write_text(FULL + "    - Afine: {}")
    _, imported = with_imports(*arguments, cwd=tmp_path, status=2 if "run" in arguments else 0)
    assert "argparse" in imported and not {"apache_beam", "imgaug", "tensorflow", "numpy"}.intersection(imported)


def test_the_summary_spells_out_control_codes_in_file_names(tmp_path, capsys):
    job = kit.job(tmp_path, kit.named(["a.jpg"]))
    (tmp_path / "in" / "\x1b[2Jnotes.txt").write_text("not records")
    (tmp_path / "job.yaml").write_text(json.dumps(job))
    assert main(["run", str(tmp_path / "job.yaml")]) == 0
    assert r"such as \x1b[2Jnotes.txt" in capsys.readouterr().err
