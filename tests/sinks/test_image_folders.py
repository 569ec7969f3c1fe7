"""YOLO and COCO outputs keep the promises that shards make."""

import json
import shutil
import tracemalloc

import kit
import pytest
from coco_sets import write_coco
from commands import PROCESSES

import augbeam
from augbeam import JobError
from augbeam.cli import main
from augbeam.core.settings.output import OutputSettings
from augbeam.core.storage.local import LocalFile
from augbeam.sinks.base import sink_for
from augbeam.sinks.publish import OwnFiles

pytestmark = pytest.mark.slow
YOLO = {"format": "yolo"}
IMAGE, LABEL = "images/data/photoa.jpg", "labels/data/photoa.txt"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    write_coco((folder := tmp_path_factory.mktemp("yolo")) / "in")
    return kit.run(folder, output=YOLO).folder


@pytest.fixture
def out(written, tmp_path):
    shutil.copytree(written.parent, tmp_path, dirs_exist_ok=True)
    return tmp_path / "out"


@pytest.mark.parametrize("format", ["yolo", "coco"])
def test_the_bytes_do_not_depend_on_workers_or_replays(tmp_path, monkeypatch, format):
    def data(name, flags):
        output = {"path": tmp_path / name, "format": format, "shard_size": 20_000}
        files = kit.files(kit.run(tmp_path, None, flags, output=output, augment={"steps": kit.MOVES}).folder)
        return {name: data for name, data in files.items() if name not in ("manifest.json", "report.html")}

    write_coco(tmp_path / "in", 12, "polygons")
    first = data("first", [])
    monkeypatch.setattr("augbeam.transforms.lineage.part_bytes", lambda _: 1000)
    assert data("second", [*PROCESSES, "--direct_runner_bundle_repeat=1"]) == first
    assert sum(name.startswith("index/") for name in first) > 1


def test_the_manifest_lists_indexes_and_they_list_the_files(written):
    manifest = kit.Output(written).manifest
    (index,) = manifest["shards"]
    entries = {line["file"]: line for line in map(json.loads, (written / index["file"]).read_text().splitlines())}
    listed = {*entries, index["file"], "manifest.json", *(entry["file"] for entry in manifest["files"])}
    assert listed == kit.files(written).keys() and len(manifest["files"]) == 3
    assert index["indexed_bytes"] == sum(entry["bytes"] for entry in entries.values())
    assert entries[IMAGE]["source_file"] == "images/photoa.jpg"


TAMPERING = {
    "is missing": lambda out: (out / IMAGE).unlink(),
    "checksum": lambda out: (out / LABEL).write_text("2" * len((out / LABEL).read_text())),
    "not in the manifest": lambda out: shutil.copy(out / IMAGE, out / "images/data/more.jpg"),
    "bytes": lambda out: (out / "data.yaml").write_text("names: []"),
}


@pytest.mark.parametrize("words", TAMPERING)
def test_verify_finds_any_difference(out, capsys, words):
    TAMPERING[words](out)
    assert main(["verify", str(out)]) == 1 and words in capsys.readouterr().err


def test_a_rerun_mends_an_image_and_keeps_an_edit_to_a_label(out):
    job, before = kit.job(out.parent, output=YOLO), kit.files(out / "images")
    assert augbeam.run(job, progress=False).was_done
    (out / IMAGE).write_bytes((out / IMAGE).read_bytes()[::-1])
    assert not augbeam.run(job, progress=False).was_done and kit.files(out / "images") == before
    (out / LABEL).write_text("0 0.5 0.5 0.1 0.1\n")
    with pytest.raises(JobError, match="loses any edits"):
        augbeam.run(job, progress=False)


def test_overwriting_leaves_nothing_of_the_old_dataset_and_all_of_the_users(out):
    for name in ("labels/data.cache", "images/notes.txt", "images/data/mine.jpg"):
        (out / name).write_text("mine")
    with pytest.raises(JobError, match=r"mine\.jpg is in the way"):
        kit.run(out.parent, output=YOLO, overwrite=True)
    (out / "images/data/mine.jpg").unlink()
    manifest = kit.run(out.parent, overwrite=True).manifest
    listed = {entry["file"] for entry in manifest["shards"] + manifest["files"]}
    assert {str(path.relative_to(out)) for path in out.rglob("*")} - listed == {
        "manifest.json",
        "images",
        "images/notes.txt",
    }


def test_an_edited_index_cannot_make_a_job_remove_other_files(out):
    entry = {"file": "images/data/../../../in/instances.json", "bytes": 1, "crc32c": "0"}
    with open(out / "index/data-00000-of-00001.jsonl", "a") as index:
        print(json.dumps(entry), file=index)
    kit.run(out.parent, output=YOLO, overwrite=True)
    assert (out.parent / "in/instances.json").exists()


def test_the_commit_holds_no_entry_for_each_image(tmp_path):
    folder, shards, each = LocalFile(str(tmp_path)), 40, 250
    for shard in range(shards):
        names = [f"images/data/{shard}_{number}.jpg" for number in range(each)]
        (folder / f"index/{shard}").write(
            "\n".join(json.dumps({"file": n, "bytes": 1, "crc32c": ""}) for n in names).encode()
        )
        (folder / f"entries/{shard}").write("".join(f'"{n}"\t-1\t"width":9}}\t"area":1}}\n' for n in names).encode())
    (folder / ".augbeam/claims/old").write(json.dumps([f"index/{shard}" for shard in range(shards)]).encode())
    sink = sink_for(OutputSettings(path=tmp_path, format="coco"))
    tracemalloc.start()
    try:
        assert names[0] in OwnFiles(folder)
        lines = sum(part.count(b"\n") for part in sink._document([folder / f"entries/{n}" for n in range(shards)]))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert lines > 2 * shards * each and peak < 50 * shards * each  # a name alone would take more


def test_output_is_never_input(out):
    with pytest.raises(JobError, match="could be written over"):
        kit.run(out.parent, input={"path": out}, overwrite=True)
    inside = YOLO | {"path": out.parent / "in/yolo"}
    kit.run(out.parent, output=inside)
    assert augbeam.run(kit.job(out.parent, output=inside), progress=False).was_done


def test_a_stray_file_among_the_staged_ones_is_not_published(tmp_path, monkeypatch):
    write = LocalFile.write_in_place

    def leaving_a_stray(file, data):
        write(file, data)
        write(file.parent / "stray.txt", b"0 0.5 0.5 0.1 0.1")

    monkeypatch.setattr(LocalFile, "write_in_place", leaving_a_stray)
    write_coco(tmp_path / "in")
    out = kit.run(tmp_path, None, ["--direct_num_workers=1"], output=YOLO).folder
    assert not list(out.rglob("stray.txt")) and main(["verify", str(out)]) == 0


def test_a_staged_file_that_an_earlier_try_left_longer_is_cut_to_length(tmp_path):
    for data in (b"a longer text", b"short"):
        LocalFile(f"{tmp_path}/new/file").write_in_place(data)
    assert (tmp_path / "new/file").read_bytes() == b"short"
