"""However a run ends, the folder holds a whole dataset or none, and a rerun finishes with the same bytes."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys

import kit
import psutil
import pytest
from commands import PROCESSES
from waiting import has_ended, heed_ctrl_c, wait_for

import augbeam
from augbeam import AugbeamError, DataError
from augbeam.cli import main
from augbeam.core.storage.local import LocalFile
from augbeam.pipeline.verify import differences
from augbeam.stages.augment import Augmenter

pytestmark = pytest.mark.slow

SECTIONS = {"window": {"size": 3}, "augment": {"steps": kit.MOVES, "copies": 2}, "output": {"shards": 3}}


def frames(count):
    return kit.named(f"v{n // 30}_{n}.jpg" for n in range(count))


def assert_whole_or_absent(folder, *datasets):
    present = {name: data for name, data in kit.files(folder).items() if not name.startswith(".augbeam")}
    assert all(any(dataset.get(name) == data for dataset in datasets) for name, data in present.items())
    assert "manifest.json" not in present or (present in datasets and not differences(LocalFile(str(folder))))


YOLO = {"augment": {"steps": kit.MOVES}, "output": {"format": "yolo", "shard_size": 2000}}


@pytest.mark.parametrize(
    ("count", "before", "sections"),
    [(9, {"shards": 2}, SECTIONS), (2, {"format": "coco"}, YOLO)],
    ids=["tfrecord", "folders"],
)
def test_a_run_may_die_before_any_change_to_the_disk(tmp_path, monkeypatch, count, before, sections):
    """The folder is copied before each rename and removal in an overwrite, and each copy is then run to the end."""
    folder, snapshots = tmp_path / "out", []
    old = kit.files(kit.run(tmp_path, frames(count), output=before).folder)

    def copying(change):
        def copy_first(*paths, **more):
            if (folder / ".augbeam/claims").exists() or "/augmented/" in str(paths):
                snapshots.append(shutil.copytree(folder, tmp_path / f"copy{len(snapshots)}"))
            return change(*paths, **more)

        return copy_first

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copying(os.replace))
        patch.setattr(os, "remove", copying(os.remove))
        patch.setattr(shutil, "rmtree", copying(shutil.rmtree))
        patch.setattr("augbeam.stages.commit.in_parallel", lambda request, items: list(map(request, items)))
        new = kit.files(kit.run(tmp_path, flags=["--direct_num_workers=1"], overwrite=True, **sections).folder)
    assert len(snapshots) > 15 and sum(not (copy / "manifest.json").exists() for copy in snapshots) > 5
    for copy in snapshots:
        shutil.rmtree(folder)
        copy.rename(folder)
        assert_whole_or_absent(folder, old, new)
        kit.run(tmp_path, overwrite=kit.files(folder).get("manifest.json") == old["manifest.json"], **sections)
        assert kit.files(folder) == new and not (folder / ".augbeam").exists()


def during_the_move(monkeypatch, act):
    """Act once, as the second shard is about to be published."""
    replace, acts = os.replace, [act]

    def watched(source, target):
        if "/out/data-00001" in str(target) and acts:
            acts.pop()()
        return replace(source, target)

    monkeypatch.setattr(os, "replace", watched)


def test_a_signal_waits_for_a_commit_that_has_begun(tmp_path, monkeypatch):
    def interrupt():
        os.kill(os.getpid(), signal.SIGTERM)
        wait_for(lambda: False)  # until the launcher stops this worker

    expected = kit.run(tmp_path / "clean", frames(9), **SECTIONS).shard_bytes()
    folder = kit.run(tmp_path, frames(9), output={"shards": 3}).folder
    during_the_move(monkeypatch, interrupt)
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as the command does
    try:
        with pytest.raises(KeyboardInterrupt):
            kit.run(tmp_path, overwrite=True, **SECTIONS)
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert kit.Output(folder).shard_bytes() == expected and not differences(LocalFile(str(folder)))
    assert not (folder / ".augbeam").exists()


def test_no_command_takes_half_a_commit_for_data(tmp_path, monkeypatch, capsys):
    half = tmp_path / "half"
    during_the_move(monkeypatch, lambda: shutil.copytree(tmp_path / "out", half))
    kit.run(tmp_path, frames(9), output={"shards": 3})
    for path in (half, half / "*.tfrecord", half / "data-00000-of-00003.tfrecord"):
        with pytest.raises(DataError, match=r"only part of a dataset|shards are there"):
            kit.run(tmp_path / "next", input={"path": path})
    assert main(["inspect", f"{half}/*.tfrecord"]) == 1 and "only part of a dataset" in capsys.readouterr().err
    assert main(["verify", str(half)]) == 1
    with pytest.raises(DataError, match=r"only part of a dataset|did not finish"):
        augbeam.load(half)


def test_a_work_file_that_is_lost_is_made_again(tmp_path, monkeypatch):
    expected = kit.run(tmp_path / "clean", frames(60), **SECTIONS).shard_bytes()
    with monkeypatch.context() as patch, pytest.raises(AugbeamError):
        patch.setattr(os, "fsync", lambda _: os.close(-1))
        kit.run(tmp_path, frames(60), **SECTIONS)
    lost, cut, *_ = (receipt.with_suffix("") for receipt in (tmp_path / "out").rglob("*.done"))
    lost.unlink()
    cut.write_bytes(cut.read_bytes()[:-1])
    assert kit.run(tmp_path, **SECTIONS).shard_bytes() == expected


def test_a_full_disk_is_said_plainly_and_a_rerun_reuses_finished_work(tmp_path, monkeypatch):
    expected = kit.run(tmp_path / "clean", frames(60), **SECTIONS).shard_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(AugbeamError, match="disk is full"):
        patch.setattr(os, "fsync", full)
        kit.run(tmp_path, frames(60), **SECTIONS)
    assert os.listdir(tmp_path / "out") == [".augbeam"]
    monkeypatch.setattr(Augmenter, "__call__", lambda *_: pytest.fail("finished work was done again"))
    assert kit.run(tmp_path, **SECTIONS).shard_bytes() == expected


@pytest.fixture(scope="module")
def slow_job(tmp_path_factory):
    """A job file and the shards that it gives. Its recipe waits for as long as a file named `hold` is beside it."""
    folder = tmp_path_factory.mktemp("slow")
    (folder / "recipe.py").write_text(
        "import os, time\n"
        "import imgaug.augmenters as iaa\n"
        "def wait(images, *_):\n"
        f"    while os.path.exists({str(folder / 'hold')!r}) and images[0][0, 0, 0] > 200:\n"
        f"        open({str(folder / 'held')!r}, 'w').close()\n"
        "        time.sleep(0.02)\n"
        "    return images\n"
        "recipe = iaa.Sequential([iaa.Lambda(wait), iaa.Rotate((-9, 9))])\n"
    )
    records = [kit.frame(f"v_{n}.jpg", {}, shade=240 if n == 50 else n) for n in range(60)]
    job = kit.job(folder, records, **SECTIONS | {"augment": {"recipe": f"{folder}/recipe.py:recipe"}})
    (folder / "job.yaml").write_text(json.dumps(job))
    return folder / "job.yaml", kit.run(folder, **job).shard_bytes()


@pytest.mark.parametrize(
    ("flags", "victim", "ending", "words"),
    [
        ([], "launcher", signal.SIGINT, "stopped"),
        (PROCESSES, "launcher", signal.SIGTERM, "stopped"),
        (PROCESSES, "launcher", signal.SIGKILL, ""),
        (PROCESSES, "workers", signal.SIGKILL, "worker"),
    ],
    ids=["ctrl-c", "sigterm", "kill", "dead worker"],
)
def test_a_signal_leaves_no_dataset_and_no_process(slow_job, tmp_path, flags, victim, ending, words):
    job, expected = slow_job
    hold, held = job.with_name("hold"), job.with_name("held")
    held.unlink(missing_ok=True)
    hold.touch()
    command = [sys.executable, "-m", "augbeam", "run", job, "--output", tmp_path / "out", *flags]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as launcher:
        try:
            wait_for(held.exists)
            workers = launcher.children(recursive=True)
            for process in [launcher] if victim == "launcher" else workers:
                process.send_signal(ending)
            said = launcher.communicate(timeout=60)[1]
            wait_for(lambda: all(map(has_ended, workers)))
        finally:
            hold.unlink()
    assert launcher.returncode != 0 and words in said and "Traceback" not in said
    assert os.listdir(tmp_path / "out") == [".augbeam"]
    rerun = kit.run(tmp_path, **json.loads(job.read_text()) | {"output": {"shards": 3}})
    assert rerun.shard_bytes() == expected and not (rerun.folder / ".augbeam").exists()
