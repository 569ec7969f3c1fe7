"""Whole jobs beside the libraries that people use for them.

pip install albumentations sahi supervision
"""

import os
import shutil
import statistics
import tempfile
from pathlib import Path

from benchmarks.inputs import Input
from benchmarks.measure import measured, run_job

ROUNDS = 3
RECIPE, JPEG = f"{Path(__file__).with_name('recipes.py')}:usual", {"jpeg_quality": 90}
LARGE, WINDOWS = Input(600, 1920, 1280), {"window": {"size": 3}, "output": JPEG}

# How the input is written, the job, and the peer with its arguments.
CASES = {
    "clips": (LARGE.write, WINDOWS | {"augment": {"recipe": RECIPE}}, ("albumentations", 3, 1, 0)),
    "shrink": (
        LARGE.write,
        WINDOWS | {"resize": {"size": 640, "fit": "stretch"}, "augment": {"recipe": RECIPE, "copies": 3}},
        ("albumentations", 3, 3, 640),
    ),
    "stills": (
        Input(1800, 640, 480).write,
        {"augment": {"recipe": RECIPE, "copies": 3}, "output": JPEG},
        ("albumentations", 1, 3, 0),
    ),
    "tiles": (Input(30, 4000, 3000).write_coco, {"tile": 640, "output": JPEG | {"format": "coco"}}, ("sahi",)),
    "convert": (Input(5000, 640, 480).write_coco, {"output": {"format": "yolo"}}, ("supervision",)),
}


def main(only: str = "") -> None:
    print(f"{'seconds, whole process':24}{'frames':>8}{'augbeam':>9}{'peer':>7}{'ratio':>8}{'peak MB':>9}")
    for name, (write, sections, (peer, *arguments)) in CASES.items():
        if only not in name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            source, target, rounds = write(Path(folder) / "in"), Path(folder) / "peer", []
            for _ in range(ROUNDS):
                os.sync()
                ours, frames = run_job(source, sections)
                theirs = measured("-m", f"benchmarks.peers.with_{peer}", source, target, *arguments)
                shutil.rmtree(target)
                rounds.append((ours.seconds, theirs.seconds, ours.megabytes))
        ours, theirs, peak = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name + ', ' + peer:24}{frames:8}{ours:9.1f}{theirs:7.1f}{theirs / ours:7.1f}x{peak:9.0f}", flush=True)
