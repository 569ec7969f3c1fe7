"""Times `Dataset` beside the `tfrecord` package with OpenCV and Albumentations, as a PyTorch user would write it.

    pip install tfrecord albumentations
    python -m benchmarks.dataset

Both sides run on one thread, as in a DataLoader's worker, and read the same file of generated pictures. They are timed
in turns, and the best epoch of each counts.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks the internet for its latest version

import albumentations
import cv2
import numpy as np
import tfrecord

import augbeam
from benchmarks.inputs import CORNERS, Input

INPUTS = [Input(120, 224, 224, files=1), Input(48, 640, 480, files=1), Input(16, 1920, 1080, files=1)]
BOXES, TURNS = Input.boxes, 9
STEPS = [
    {"Fliplr": 0.5},
    {"Affine": {"rotate": [-15, 15], "scale": [0.9, 1.2], "translate_percent": [-0.1, 0.1]}},
    {"Multiply": [0.8, 1.2]},
    {"LinearContrast": [0.8, 1.2]},
]
FEATURES = {"image/encoded": "byte", "image/object/class/label": "int"}
FEATURES |= {f"image/object/bbox/{corner}": "float" for corner in CORNERS}


def same_steps() -> list[Any]:
    return [
        albumentations.HorizontalFlip(p=0.5),
        albumentations.Affine(rotate=(-15, 15), scale=(0.9, 1.2), translate_percent=(-0.1, 0.1), keep_ratio=True, p=1),
        albumentations.RandomBrightnessContrast(0.2, 0.2, p=1),
    ]


class ByHand:
    """Boxes are padded, as `Dataset` pads them, so that a DataLoader can batch them."""

    def __init__(self, file: Path, steps: list[Any]) -> None:
        boxes = albumentations.BboxParams("albumentations", label_fields=["labels"])
        self._file, self._transform = str(file), albumentations.Compose(steps, boxes) if steps else None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for record in tfrecord.tfrecord_loader(self._file, None, FEATURES):
            sample = {
                "image": cv2.imdecode(np.frombuffer(record["image/encoded"], np.uint8), cv2.IMREAD_COLOR_RGB),
                "bboxes": np.stack([record[f"image/object/bbox/{corner}"] for corner in CORNERS], 1),
                "labels": record["image/object/class/label"],
            }
            sample = self._transform(**sample) if self._transform else sample
            count, boxes, labels = len(sample["labels"]), np.zeros((BOXES, 4), np.float32), np.full(BOXES, -1)
            boxes[:count], labels[:count] = sample["bboxes"], sample["labels"]
            yield {"image": sample["image"], "boxes": boxes, "labels": labels}


def compare(title: str, count: int, *sides: Iterable[Any]) -> None:
    best = [float("inf")] * 2
    for _ in range(TURNS):
        for side, dataset in enumerate(sides):
            start = time.perf_counter()
            assert sum(1 for _ in dataset) == count
            best[side] = min(best[side], time.perf_counter() - start)
    print(f"{title:42} {count / best[0]:8.0f} {count / best[1]:8.0f} {best[1] / best[0]:6.2f}x", flush=True)


def main(only: str = "") -> None:
    cv2.setNumThreads(1)
    print(f"{'images a second':42} {'augbeam':>8} {'other':>8} {'ratio':>7}")
    for source in INPUTS:
        with tempfile.TemporaryDirectory() as temporary:
            file = source.write(Path(temporary) / "in") / "0.tfrecord"
            crop = albumentations.RandomResizedCrop(
                (source.height, source.width), (0.64, 1), (aspect := source.width / source.height, aspect)
            )
            cases: dict[str, tuple[dict[str, Any], list[Any]]] = {
                "no recipe": ({}, []),
                "recipe": ({"recipe": STEPS}, same_steps()),
                "recipe with a crop": ({"recipe": [{"Crop": {"percent": [0, 0.1]}}, *STEPS]}, [crop, *same_steps()]),
            }
            if source.width > 640:
                fit = [albumentations.LongestMaxSize(640, interpolation=cv2.INTER_AREA), *same_steps()]
                fit.append(albumentations.PadIfNeeded(640, 640, fill=114))
                cases["recipe, letterbox to 640"] = {"recipe": STEPS, "size": (640, 640), "fit": "letterbox"}, fit
            for name, (options, steps) in cases.items():
                if only in (title := f"{source.width}x{source.height}, {name}"):
                    compare(title, source.frames, augbeam.Dataset(file, **options), ByHand(file, steps))


if __name__ == "__main__":
    main(*sys.argv[1:])
