"""What a user would write without augbeam: imgaug and OpenCV, with a process on each core and a file for each.

It does no sorting, shuffling or checking of labels. It borrows augbeam's record codec, so as not to import TensorFlow.
"""

import gzip
import io
import multiprocessing
import sys
from pathlib import Path

import cv2
import numpy as np

from augbeam.core.values import Features, floats
from augbeam.records.example import Record, decode, encode
from augbeam.records.tfrecord import read_records, with_framing
from benchmarks import recipes

CORNERS = ("xmin", "ymin", "xmax", "ymax")
QUALITY = 90


def augmented(features: Features, augmenter, height: int, width: int) -> Features:
    import imgaug

    prefix = "region/" if "region/bbox/xmin" in features else "image/object/"
    data = np.frombuffer(features["image/encoded"][0], np.uint8)
    is_raw = len(data) == height * width * 3
    image = data.reshape(height, width, 3) if is_raw else cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    corners = np.array([features[f"{prefix}bbox/{corner}"] for corner in CORNERS]).T * ([width, height] * 2)
    labels = {"bounding_boxes": imgaug.BoundingBoxesOnImage.from_xyxy_array(corners, image.shape)}
    if masks := [cv2.imdecode(np.frombuffer(mask, np.uint8), 0) for mask in features.get("image/object/mask", [])]:
        labels["segmentation_maps"] = imgaug.SegmentationMapsOnImage(np.dstack(masks), image.shape)
    image, boxes, *maps = augmenter(image=image, **labels)
    corners = (boxes.to_xyxy_array() / (image.shape[1::-1] * 2)).clip(0, 1)
    new = {f"{prefix}bbox/{corner}": floats(values) for corner, values in zip(CORNERS, corners.T, strict=True)}
    if masks:
        new["image/object/mask"] = [cv2.imencode(".png", mask)[1].tobytes() for mask in cv2.split(maps[0].get_arr())]
    how = (".png", image) if data[0] == 0x89 else (".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])
    return features | new | {"image/encoded": [image.tobytes() if is_raw else cv2.imencode(*how)[1].tobytes()]}


def convert(source: Path, target: Path, recipe: str, size: int, stride: int) -> None:
    cv2.setNumThreads(0)
    with open(source, "rb") as file, open(target, "wb") as output:
        is_packed = file.peek(2)[:2] == b"\x1f\x8b"
        window: list[Features] = []
        for context, lists in decode(
            one.data for one in read_records(io.BytesIO(gzip.decompress(file.read())) if is_packed else file)
        ):
            steps = (
                [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
                if lists
                else [context]
            )
            for step in steps:
                window.append(step)
                if len(window) == size:
                    draw = getattr(recipes, recipe).to_deterministic() if size > 1 else getattr(recipes, recipe)
                    made = [
                        augmented(one, draw, context["image/height"][0], context["image/width"][0]) for one in window
                    ]
                    output.write(
                        with_framing(encode(Record({}, {name: [one[name] for one in made] for name in made[0]})))
                    )
                    del window[:stride]


if __name__ == "__main__":
    folder, into, name, frames, step = sys.argv[1:]
    Path(into).mkdir()
    tasks = [(file, Path(into, file.name), name, int(frames), int(step)) for file in sorted(Path(folder).iterdir())]
    with multiprocessing.get_context("fork").Pool() as pool:
        pool.starmap(convert, tasks, chunksize=1)
