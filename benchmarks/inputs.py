"""Generated input: camera pans over a mosaic of the photographs that come with scikit-image."""

import functools
import gzip
import io
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from augbeam.core.values import Features, floats, ints
from augbeam.records.example import Record, encode
from augbeam.records.tfrecord import with_framing

PAN = 30  # frames of one camera, and how many different pictures there are
CORNERS = ("xmin", "ymin", "xmax", "ymax")
SAVED_AS = {
    "4:2:0": {"subsampling": 2},
    "4:2:2": {"subsampling": 1},
    "4:4:4": {"subsampling": 0},
    "progressive": {"progressive": True},
    "grey": {},
}


@dataclass(frozen=True)
class Input:
    frames: int = 600
    width: int = 1280
    height: int = 720
    encoding: str = "4:2:0"  # one of SAVED_AS, png or raw
    boxes: int = 8
    masks: bool = False
    files: int = 4
    frames_a_key: int = PAN
    as_sequences: bool = False  # one SequenceExample for each key
    gzip: bool = False
    is_varied: bool = False  # each key shows a scene of its own, as a split needs. Such input takes longer to make

    def write(self, folder: Path) -> Path:
        folder.mkdir(parents=True)
        opener = functools.partial(gzip.open, compresslevel=1) if self.gzip else open
        files = [opener(folder / f"{number}.tfrecord", "wb") for number in range(self.files)]
        frames = self._frames()
        for key, numbers in itertools.groupby(range(self.frames), lambda number: number // self.frames_a_key):
            steps = (next(frames) | {"image/filename": [f"drive{key}_{number}.jpg".encode()]} for number in numbers)
            records = [_sequence(list(steps))] if self.as_sequences else map(Record, steps)
            files[key % self.files].writelines(with_framing(encode(record)) for record in records)
        for file in files:
            file.close()
        return folder

    def write_coco(self, folder: Path) -> Path:
        folder.mkdir(parents=True)
        images, objects = [], []
        for number, features in enumerate(self._frames()):
            (folder / f"{number}.jpg").write_bytes(features["image/encoded"][0])
            images.append({"id": number, "file_name": f"{number}.jpg", "width": self.width, "height": self.height})
            corners = np.array([features[f"image/object/bbox/{name}"] for name in CORNERS]).T
            for left, top, right, bottom in (corners * ([self.width, self.height] * 2)).tolist():
                box = {"bbox": [left, top, right - left, bottom - top], "area": (right - left) * (bottom - top)}
                objects.append({"id": len(objects), "image_id": number, "category_id": 1, "iscrowd": 0} | box)
        labels = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "thing"}]}
        (folder / "labels.json").write_text(json.dumps(labels))
        return folder

    def _frames(self) -> Iterator[Features]:
        made = map(self._features, range(self.frames if self.is_varied else PAN))
        return made if self.is_varied else itertools.islice(itertools.cycle(made), self.frames)

    def _features(self, number: int) -> Features:
        random, (scene, step) = np.random.default_rng(number), divmod(number, PAN)
        low = random.uniform(0, 0.7, (2, self.boxes))
        corners = np.vstack([low, low + random.uniform(0.05, 0.3, low.shape)])
        view = _mosaic(self.width + 3 * PAN, self.height + PAN, scene)[step:, 3 * step :][: self.height, : self.width]
        features: Features = {
            "image/encoded": [view.tobytes() if self.encoding == "raw" else _saved(view, self.encoding)],
            "image/height": ints([self.height]),
            "image/width": ints([self.width]),
            "image/object/class/label": ints(random.integers(1, 6, self.boxes)),
        } | {f"image/object/bbox/{name}": floats(values) for name, values in zip(CORNERS, corners, strict=True)}
        if self.masks:
            y, x = np.ogrid[0 : 1 : self.height * 1j, 0 : 1 : self.width * 1j]
            discs = (np.hypot((2 * x - a - c) / (c - a), (2 * y - b - d) / (d - b)) < 1 for a, b, c, d in corners.T)
            features["image/object/mask"] = [_saved(disc.astype(np.uint8), "png") for disc in discs]
        return features


@functools.lru_cache(maxsize=1)
def _mosaic(width: int, height: int, scene: int) -> np.ndarray:
    """Photographs at their own resolution, so that JPEG costs what it really does."""
    strip, rows = np.hstack(_photos() * (width // 1500 + 1)), height // 300 + 1
    shifts = np.random.default_rng(scene).integers(0, 1500, (rows, 2)) if scene else [(0, 400 * n) for n in range(rows)]
    return np.vstack([np.roll(strip, shift, axis=(0, 1)) for shift in shifts])[:height, :width]


@functools.cache
def _photos() -> list[np.ndarray]:
    return [skimage.data.coffee()[:300], skimage.data.astronaut()[:300], skimage.data.chelsea()]


def _saved(pixels: np.ndarray, encoding: str) -> bytes:
    image, file = Image.fromarray(pixels), io.BytesIO()
    if encoding == "png":
        image.save(file, "PNG", compress_level=1)
    else:
        (image.convert("L") if encoding == "grey" else image).save(file, "JPEG", quality=90, **SAVED_AS[encoding])
    return file.getvalue()


def _sequence(steps: list[Features]) -> Record:
    lists = {name.replace("image/object", "region"): [step[name] for step in steps] for name in steps[0]}
    return Record({name: lists.pop(name)[0] for name in ("image/height", "image/width")}, lists)
