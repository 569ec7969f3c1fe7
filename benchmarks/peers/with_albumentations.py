"""The usual recipe in Albumentations and OpenCV, with a process on each core and a file for each.

It does no sorting, shuffling or checking. It borrows augbeam's record codec, so as not to import TensorFlow.
"""

import multiprocessing
import os
import sys
from pathlib import Path

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks the network for its latest version

import albumentations as A
import cv2
import numpy as np

from augbeam.core.values import floats
from augbeam.records.example import Record, decode, encode
from augbeam.records.tfrecord import read_records, with_framing

NAMES = [f"image/object/bbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax")]


def recipe(width: int, height: int, side: int) -> A.Compose:
    steps = [
        A.Resize(side, side) if side else A.NoOp(),
        A.HorizontalFlip(),
        A.RandomResizedCrop((side or height, side or width), (0.7, 1), [1 if side else width / height] * 2),
        A.Affine((0.9, 1.2), (-0.1, 0.1), rotate=(-15, 15), shear=(-5, 5), keep_ratio=True, p=1),
        A.RandomBrightnessContrast(0.2, 0.25, p=1),
    ]
    return A.Compose(steps, A.BboxParams("albumentations", clip=True))


def convert(source: Path, target: Path, size: int, copies: int, side: int) -> None:
    cv2.setNumThreads(0)
    with open(source, "rb") as file, open(target, "wb") as output:
        frames, transform = (record.context for record in decode(one.data for one in read_records(file))), None
        for number, window in enumerate(zip(*[frames] * size, strict=True)):
            images = [cv2.imdecode(np.frombuffer(one["image/encoded"][0], np.uint8), 1) for one in window]
            transform = transform or recipe(*images[0].shape[1::-1], side)
            for copy in range(copies):
                made = []
                for features, image in zip(window, images, strict=True):
                    transform.set_random_seed(number * copies + copy)  # one draw for the whole window
                    result = transform(image=image, bboxes=np.array([features[name] for name in NAMES]).T)
                    corners = dict(zip(NAMES, map(floats, np.reshape(result["bboxes"], (-1, 4)).T), strict=True))
                    data = cv2.imencode(".jpg", result["image"], [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
                    made.append(features | corners | {"image/encoded": [data]})
                output.write(with_framing(encode(Record({}, {name: [one[name] for one in made] for name in made[0]}))))


if __name__ == "__main__":
    folder, into, *numbers = sys.argv[1:]
    Path(into).mkdir()
    with multiprocessing.get_context("fork").Pool() as pool:
        tasks = [(file, Path(into, file.name), *map(int, numbers)) for file in sorted(Path(folder).iterdir())]
        pool.starmap(convert, tasks, chunksize=1)
