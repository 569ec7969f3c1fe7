"""Whole jobs beside plain imgaug, on many kinds of input and recipe."""

import os
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.inputs import Input
from benchmarks.measure import measured, run_job
from benchmarks.peers.plain_imgaug import QUALITY

FEW = 240


@dataclass(frozen=True)
class Case:
    input: Input
    recipe: str = "usual"
    size: int = 3
    stride: int = 3
    from_python: bool = False


CASES = {
    "4:2:0": Case(Input()),
    "4:2:0, from Python": Case(Input(), from_python=True),
    "4:2:2": Case(Input(encoding="4:2:2")),
    "4:4:4": Case(Input(encoding="4:4:4")),
    "progressive": Case(Input(encoding="progressive")),
    "grey": Case(Input(encoding="grey")),
    "PNG": Case(Input(FEW, encoding="png")),
    "raw": Case(Input(encoding="raw"), size=1, stride=1),
    "3840x2160": Case(Input(120, 3840, 2160)),
    "320x240, a draw each": Case(Input(4800, 320, 240), size=1, stride=1),
    "100 boxes": Case(Input(boxes=100)),
    "8 masks": Case(Input(FEW, masks=True)),
    "shrunk to 320x320": Case(Input(1200), "shrink"),
    "with blur": Case(Input(), "blur"),
    "with noise": Case(Input(FEW), "noise"),
    "with hue": Case(Input(), "hue"),
    "blur alone": Case(Input(1200), "blur_alone"),
    "noise alone": Case(Input(), "noise_alone"),
    "hue alone": Case(Input(), "hue_alone"),
    "overlapping windows": Case(Input(FEW), stride=1),
    "gzip": Case(Input(gzip=True)),
    "sequences of 150 frames": Case(Input(frames_a_key=150, as_sequences=True)),
}


def main(only: str = "") -> None:
    """The steady ratio is of what is left after subtracting a run on 12 small frames."""
    print(f"{'seconds, whole process':26}{'frames':>8}{'augbeam':>9}{'imgaug':>9}{'ratio':>8}{'steady':>8}")
    starts = {way: _start_up(way) for way in (False, True)}
    for name, case in CASES.items():
        if only in name:
            ours, theirs, frames = _race(case)
            our_start, their_start = starts[case.from_python]
            ratios = f"{theirs / ours:7.1f}x{(theirs - their_start) / (ours - our_start):7.1f}x"
            print(f"{name:26}{frames:8}{ours:9.1f}{theirs:9.1f}{ratios}", flush=True)


def _start_up(from_python: bool) -> tuple[float, float]:
    runs = [_race(Case(Input(12, 320, 240, frames_a_key=3), from_python=from_python)) for _ in range(3)]
    ours, theirs, _ = map(statistics.median, zip(*runs, strict=True))
    print(f"{'start-up' + ', from Python' * from_python:26}{12:8}{ours:9.1f}{theirs:9.1f}{theirs / ours:7.1f}x")
    return ours, theirs


def _race(case: Case) -> tuple[float, float, int]:
    sections = {
        "window": {"size": case.size, "stride": case.stride} if case.size > 1 else None,
        "augment": {"recipe": f"{Path(__file__).with_name('recipes.py')}:{case.recipe}"},
        "output": {"jpeg_quality": QUALITY},
    }
    with tempfile.TemporaryDirectory() as folder:
        source, target = case.input.write(Path(folder) / "in"), Path(folder) / "plain"
        os.sync()  # or the side that makes its output durable would wait for the input to reach the disk too
        ours, frames = run_job(source, sections, case.from_python)
        theirs = measured("-m", "benchmarks.peers.plain_imgaug", source, target, case.recipe, case.size, case.stride)
    return ours.seconds, theirs.seconds, frames
