"""Running augbeam as a user does, and comparing what it wrote."""

import json
import os
import subprocess
import sys

PROCESSES = ["--direct_running_mode=multi_processing", "--direct_num_workers=2"]


def call(*command, status=0, **settings):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=300, **settings)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def augbeam(*arguments, **settings):
    return call(sys.executable, "-m", "augbeam", *arguments, **settings)


def with_imports(*arguments, env=os.environ, **settings):
    """The command's result, and the name of a module for each time that one of its processes imported it."""
    result = augbeam(*arguments, env=env | {"PYTHONPROFILEIMPORTTIME": "1"}, **settings)
    lines = result.stderr.splitlines()
    return result, [line.rpartition("|")[2].strip() for line in lines if line.startswith("import time")]


def dataset(folder):
    """The shards that a Location's manifest lists, its ledger, and the names of all files there."""
    manifest = json.loads((folder / "manifest.json").read())
    return {
        "shards": {shard["file"]: (folder / shard["file"]).read() for shard in manifest["shards"]},
        "ledger": manifest["ledger"],
        "files": [file.location.path.removeprefix(folder.path) for file in folder.walk()],
    }


def upload(folder, destination):
    """Copy a job's folder, and give the job file's new place."""
    for file in folder.rglob("*"):
        if file.is_file():
            (destination / file.relative_to(folder).as_posix()).write(file.read_bytes())
    return destination / "job.yaml"
