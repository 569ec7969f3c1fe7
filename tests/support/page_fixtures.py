"""Small painted inputs, and jobs over them."""

import gzip
import io

import numpy as np
from PIL import Image

import augbeam
from augbeam.core.storage.locate import locate
from augbeam.core.values import floats, ints
from augbeam.pipeline.preview.page import preview
from augbeam.records.example import Record, encode
from augbeam.records.tfrecord import with_framing
from augbeam.runners.choose import choose_runner

WIDTH, HEIGHT = 160, 120
MIDDLE, CORNER = (0.3, 0.25, 0.55, 0.6), (0.0, 0.0, 0.1, 0.1)
CORNERS = ("xmin", "ymin", "xmax", "ymax")
RANDOM = [{"Fliplr": 0.5}, {"Crop": {"percent": [0, 0.2]}}, {"Multiply": [0.8, 1.2]}]


def encoded(pixels, format="JPEG"):
    Image.fromarray(pixels).save(file := io.BytesIO(), format)
    return file.getvalue()


def painted(boxes, seed=0):
    """Dark noise, and white in each box."""
    pixels = np.random.default_rng(seed).integers(0, 60, (HEIGHT, WIDTH, 3), np.uint8)
    for left, top, right, bottom in boxes:
        pixels[round(top * HEIGHT) : round(bottom * HEIGHT), round(left * WIDTH) : round(right * WIDTH)] = 255
    return pixels


def example(name, boxes=(MIDDLE,), classes=None, image=None, seed=0, more=None):
    return Record(
        {
            "image/encoded": [image or encoded(painted(boxes, seed))],
            "image/filename": [name if isinstance(name, bytes) else name.encode()],
            "image/object/class/text": [text.encode() for text in classes or ["thing"] * len(boxes)],
            **{f"image/object/bbox/{one}": floats([box[at] for box in boxes]) for at, one in enumerate(CORNERS)},
            **(more or {}),
        }
    )


def clips(count, length):
    return [
        example(f"clip{clip:03}_{step:03}.jpg", (MIDDLE, CORNER), ("middle", "corner"), seed=clip * length + step)
        for clip in range(count)
        for step in range(length)
    ]


def sequence(length):
    return Record(
        {"clip/media_id": [b"long"], "image/height": ints([HEIGHT]), "image/width": ints([WIDTH])},
        {
            "image/encoded": [[encoded(painted([MIDDLE], step))] for step in range(length)],
            "region/label/string": [[b"thing"]] * length,
            **{f"region/bbox/{one}": [floats([MIDDLE[at]])] * length for at, one in enumerate(CORNERS)},
        },
    )


def write(folder, records, files=1, packed=False):
    (folder := folder / "in").mkdir(exist_ok=True)
    each = -(-len(records) // files)
    for index in range(files):
        data = b"".join(with_framing(encode(record)) for record in records[index * each : (index + 1) * each])
        (folder / f"{index:03}.tfrecord").write_bytes(gzip.compress(data, 1) if packed else data)
    return folder


def job_of(folder, input=None, output=None, **sections):
    input, output = {"path": folder / "in", **(input or {})}, {"path": folder / "out", **(output or {})}
    return augbeam.Job(input=input, output=output, **sections)


def previewed(folder, job):
    """The page, and the summary."""
    return folder / "preview.html", preview(job, locate(folder / "preview.html"), choose_runner([], small=True).run)


def reported(folder, job):
    """The page, and the manifest."""
    return folder / "out/report.html", augbeam.run(job, progress=False).manifest


def figures(summary):
    """The summary's figures by name, with sizes in bytes."""
    found = {}
    for line in summary.splitlines()[1:6]:
        number, _, unit = line[16:28].strip().strip("~%").replace(",", "").partition(" ")
        found[line[:16].strip()] = float(number) * {"": 1, "B": 1, "kB": 1e3, "MB": 1e6}[unit]
    return found
