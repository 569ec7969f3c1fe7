"""Each feature through each interface, on a small input and a large one, beside the time to decode each image once."""

import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.inputs import Input
from benchmarks.measure import measured

SMALL, LARGE = 150, 4500
RECIPE = {"recipe": f"{Path(__file__).with_name('recipes.py')}:usual"}
SPLIT = {"split": {"train": 0.8, "val": 0.2}}
FROM_PYTHON = "import augbeam, sys; augbeam.run(sys.argv[1])"
TRANSFORMS = """
import sys, apache_beam as beam
from augbeam.runners import LocalRunner
from augbeam.transforms import Augment, Decode, Read, Write
from benchmarks.recipes import usual
with beam.Pipeline(LocalRunner()) as pipeline:
    pipeline | Read(sys.argv[1]) | Decode(check_pixels=False) | Augment(usual) | Write(sys.argv[2])
"""

Command = Callable[[Path], tuple]  # Python's arguments, for an input's folder


def job(sections: dict, *how: str) -> Command:
    def command(source: Path) -> tuple:
        output = {"path": "out", **sections.get("output", {})}
        (file := source.with_name("job.yaml")).write_text(
            json.dumps(sections | {"input": str(source), "output": output})
        )
        return (*(how or ("-m", "augbeam", "run")), file)

    return command


def preview(source: Path) -> tuple:
    return *job({"augment": RECIPE}, "-m", "augbeam", "preview")(source), "--page", source.with_name("preview.html")


def verify(source: Path) -> tuple:
    measured(*job({})(source))
    return "-m", "augbeam", "verify", source.with_name("out")


def inspect(source: Path) -> tuple:
    return "-m", "augbeam", "inspect", source


# By the way that the input is written.
CASES: dict[str, dict[str, Command]] = {
    "write": {
        "inspect": inspect,
        "preview": preview,
        "verify": verify,
        "copy": job({}),
        "window": job({"window": {"size": 3}}),
        "split": job(SPLIT),
        "filter": job({"classes": {"drop": ["1"]}, "filter": {"min_box": 40}}),
        "resize": job({"resize": 320}),
        "tile": job({"tile": 400}),
        "augment": job({"augment": RECIPE}),
        "augment, from Python": job({"augment": RECIPE}, "-c", FROM_PYTHON),
        "augment, as transforms": lambda source: ("-c", TRANSFORMS, source, source.with_name("out")),
        "split and augment": job(SPLIT | {"augment": RECIPE}),
    },
    "write_coco": {
        "folder: inspect": inspect,
        "folder: preview": preview,
        "folder to TFRecords": job({}),
        "folder to YOLO": job({"output": {"format": "yolo"}}),
        "folder to COCO": job({"output": {"format": "coco"}}),
    },
}


def main(only: str = "") -> None:
    print(f"{'seconds, whole process':26}{SMALL:>8,}{LARGE:>8,}{'frames/s':>10}{'decodes':>9}")
    with tempfile.TemporaryDirectory() as folder:
        inputs = [Input(frames, 640, 480, is_varied=True) for frames in (SMALL, LARGE)]
        sources = {
            write: [getattr(one, write)(Path(folder, f"{write}-{one.frames}", "in")) for one in inputs]
            for write in CASES
        }
        small, large = (measured("-m", "benchmarks.peers.decode_only", one).seconds for one in sources["write_coco"])
        decoding = large - small
        for write, cases in CASES.items():
            for name in (name for name in cases if only in name):
                small, large = (_seconds(cases[name], source) for source in sources[write])
                rate, ratio = (LARGE - SMALL) / (large - small), (large - small) / decoding
                print(f"{name:26}{small:8.1f}{large:8.1f}{rate:10.0f}{ratio:9.1f}", flush=True)


def _seconds(command: Command, source: Path) -> float:
    seconds = measured(*command(source)).seconds
    shutil.rmtree(source.with_name("out"), ignore_errors=True)
    return seconds
