"""Time, memory and busy cores as the input grows or becomes lopsided."""

import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.inputs import Input
from benchmarks.measure import run_job

REGROUP = {"window": {"size": 3}}
AUGMENT = REGROUP | {"augment": {"recipe": f"{Path(__file__).with_name('recipes.py')}:usual"}}
PHOTOS, TINY = Input(1200), Input(50_000, 48, 32, boxes=2)

CASES = {
    "augment": (PHOTOS, AUGMENT),
    "augment, ten times the input": (replace(PHOTOS, frames=12_000), AUGMENT),
    "augment, one file": (replace(PHOTOS, files=1), AUGMENT),
    "augment, one key": (replace(PHOTOS, frames_a_key=PHOTOS.frames, files=1), AUGMENT),
    "augment, one shard": (PHOTOS, AUGMENT | {"output": {"shards": 1}}),
    "regroup": (PHOTOS, REGROUP),
    "regroup, ten times the input": (replace(PHOTOS, frames=12_000), REGROUP),
    "48x32": (TINY, REGROUP),
    "48x32, ten times the input": (replace(TINY, frames=500_000), REGROUP),
}


def main(only: str = "") -> None:
    print(f"{'whole process':30}{'frames':>8}{'seconds':>9}{'frames/s':>10}{'cores':>7}{'peak MB':>9}")
    for name, (input, sections) in CASES.items():
        if only in name:
            with tempfile.TemporaryDirectory() as folder:
                (seconds, cores, megabytes), frames = run_job(input.write(Path(folder) / "in"), sections)
            print(f"{name:30}{frames:8}{seconds:9.1f}{frames / seconds:10.0f}{cores:7.1f}{megabytes:9.0f}", flush=True)
