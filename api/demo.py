"""Generated samples of balloons, kites and boats, with exact boxes, and a job for each: records, and a video."""

import hashlib
import math
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .core.label_map import LabelMap
from .core.model import CORNERS
from .core.values import floats, ints
from .records.example import Record, encode
from .records.tfrecord import with_framing

WIDTH, HEIGHT, HORIZON = 480, 320, 205
CLIPS, FRAMES, FILES = 4, 12, 2
VIDEO_FRAMES, VIDEO_RATE = 72, 24
CLASSES = ("balloon", "kite", "boat")

JOB = """\
# Paths are relative to this file. After a change: augbeam run job.yaml --overwrite
input:
  path: frames-*.tfrecord     # one Example for each frame, in no order
  label_map: label_map.pbtxt
window:
  size: 3                     # clip1_001.jpg to clip1_003.jpg become one SequenceExample
augment:
  steps:                      # imgaug's names; all frames of a window get the same draw
    - Fliplr: 0.5
    - Crop: {percent: [0, 0.12]}              # two numbers are a range
    - Affine: {rotate: [-10, 10], scale: [1.0, 1.2]}
    - Multiply: [0.75, 1.2]                   # brightness
  copies: 2
  seed: 0
output:
  path: out
"""

VIDEO_JOB = """\
# Paths are relative to this file. After a change: augbeam run video.yaml --overwrite
input:
  path: video                 # bay.mp4, with its tracks in MOT's form in gt/
  fps: 8                      # of its 24 frames a second
window:
  size: 4                     # the boxes of each window keep their track ids
resize:
  size: {height: 160, width: 240}
augment:
  steps:
    - Fliplr: 0.5
    - Affine: {rotate: [-10, 10], scale: [1.0, 1.2]}
  copies: 2
  seed: 0
output:
  path: video-out
"""

Colour = tuple[int, int, int]
Pixels = NDArray[np.uint8]
Part = tuple[Colour, NDArray[Any]]  # a polygon, in pixels from the middle of its object

# The top of the sky, its bottom, the hills and the water.
_LIGHTS: list[tuple[Colour, Colour, Colour, Colour]] = [
    ((74, 144, 217), (205, 230, 244), (58, 122, 96), (38, 112, 165)),
    ((88, 92, 168), (255, 196, 143), (84, 66, 108), (58, 72, 128)),
    ((62, 166, 196), (240, 240, 208), (92, 136, 78), (24, 128, 146)),
    ((120, 140, 205), (250, 214, 214), (76, 98, 136), (62, 104, 160)),
]
_PAINTS: list[Colour] = [(226, 58, 62), (250, 186, 40), (240, 110, 36), (196, 52, 140), (24, 160, 120)]
_CREAM, _WOOD = (253, 248, 235), (104, 62, 40)


def write_sample(folder: Path) -> Path:
    """Write the records, their label map and a job file into `folder`, and return the job file's path."""
    records = [with_framing(encode(record)) for clip in range(CLIPS) for record in _clip(clip)]
    random.Random(0).shuffle(records)
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(FILES):
        (folder / f"frames-{index:05}-of-{FILES:05}.tfrecord").write_bytes(b"".join(records[index::FILES]))
    (folder / "label_map.pbtxt").write_text(LabelMap.numbering(CLASSES).to_pbtxt(), encoding="utf-8")
    (job := folder / "job.yaml").write_text(JOB, encoding="utf-8")
    return job


def write_video_sample(folder: Path) -> Path:
    """Write a video, its tracks and a job file into `folder`, and return the job file's path."""
    import av

    (labels := folder / "video" / "gt").mkdir(parents=True, exist_ok=True)
    rows = []
    with av.open(str(folder / "video" / "bay.mp4"), "w") as file:
        stream = file.add_stream("libx264", VIDEO_RATE, {"crf": "18", "g": "24"}, width=WIDTH, height=HEIGHT)
        stream.codec_context.thread_count = 1  # so that its bytes do not depend on the machine's cores
        for frame, (pixels, boxes) in enumerate(_frames(0, np.linspace(0, FRAMES - 1, VIDEO_FRAMES)), 1):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            for id, (left, top, right, bottom) in enumerate(boxes, 1):  # each track is of a class of its own
                rows.append(f"{frame},{id},{left:.2f},{top:.2f},{right - left:.2f},{bottom - top:.2f},1,{id},1\n")
        file.mux(stream.encode())
    (labels / "gt.txt").write_text("".join(rows), encoding="utf-8")
    (labels / "labels.txt").write_text("".join(f"{name}\n" for name in CLASSES), encoding="utf-8")
    (job := folder / "video.yaml").write_text(VIDEO_JOB, encoding="utf-8")
    return job


def _clip(clip: int) -> Iterator[Record]:
    for step, (pixels, boxes) in enumerate(_frames(clip, range(FRAMES))):
        yield _example(f"clip{clip + 1}_{step + 1:03}.jpg", clip * FRAMES + step + 1, pixels, boxes)


def _frames(clip: int, steps: Iterable[float]) -> Iterator[tuple[Pixels, NDArray[Any]]]:
    """The picture at each of these moments, and its boxes in pixels."""
    draw = random.Random(clip)
    scene = _scene(draw, *_LIGHTS[clip])
    paints = draw.sample(_PAINTS, 3)
    side = -1 if clip % 2 else 1
    # Each object has a lane of its own, so none hides another: its parts, start, speed and sway.
    movers = [
        (_balloon(paints[0]), (-140 * side, draw.uniform(105, 125)), (6 * side, -2.5), 0.04),
        (_kite(paints[1]), (150 * side, draw.uniform(75, 100)), (-7 * side, 2), 0.3),
        (_boat(paints[2]), (draw.uniform(-110, -40), 240), (12, 0.6), 0.06),
    ]
    for step in steps:
        pixels, boxes = scene.copy(), []
        for parts, (x, y), (speed_x, speed_y), sway in movers:
            angle = sway * math.sin(step * 0.7 + clip)
            turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
            middle = WIDTH / 2 + x + step * speed_x, y + step * speed_y
            boxes.append(_paint(pixels, [(colour, points @ turn + middle) for colour, points in parts]))
        yield pixels, np.array(boxes)


def _example(name: str, id: int, pixels: Pixels, boxes: NDArray[Any]) -> Record:
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
    corners = zip(CORNERS, (boxes / (WIDTH, HEIGHT, WIDTH, HEIGHT)).T, strict=True)
    return Record(
        {
            "image/encoded": [jpeg],
            "image/filename": [name.encode()],
            "image/source_id": [str(id).encode()],
            "image/format": [b"jpeg"],
            "image/height": ints([HEIGHT]),
            "image/width": ints([WIDTH]),
            "image/key/sha256": [hashlib.sha256(jpeg).hexdigest().encode()],
            "image/object/class/label": ints(range(1, len(CLASSES) + 1)),
            "image/object/class/text": [text.encode() for text in CLASSES],
            **{f"image/object/bbox/{corner}": floats(values) for corner, values in corners},
        }
    )


def _paint(pixels: Pixels, parts: list[Part]) -> NDArray[Any]:
    """Draw polygons with smooth edges, and return the box around them."""
    points = np.concatenate([points for _, points in parts])
    low, high = points.min(axis=0).clip(0), np.minimum(points.max(axis=0), (WIDTH, HEIGHT))
    (left, top), (right, bottom) = np.floor(low).astype(int), np.ceil(high).astype(int)
    fine, bits = 4, 4  # drawn this many times as large, with this many bits below the point
    patch = cv2.resize(pixels[top:bottom, left:right], None, fx=fine, fy=fine, interpolation=cv2.INTER_NEAREST)
    for colour, polygon in parts:
        fixed = ((polygon - (left, top)) * fine - 0.5) * 2**bits
        cv2.fillPoly(patch, [fixed.round().astype(np.int32)], colour, shift=bits)
    pixels[top:bottom, left:right] = cv2.resize(patch, (right - left, bottom - top), interpolation=cv2.INTER_AREA)
    return np.concatenate([low, high])


def _scene(draw: random.Random, zenith: Colour, haze: Colour, hills: Colour, water: Colour) -> Pixels:
    pixels = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    pixels[:HORIZON] = np.linspace(zenith, haze, HORIZON)[:, None]
    pixels[HORIZON:] = np.linspace(_mix(water, haze, 0.55), water, HEIGHT - HORIZON)[:, None]
    _paint(pixels, [((255, 246, 214), _oval(draw.uniform(190, 290), draw.uniform(95, 130), 20, 20))])
    for lane in range(3):
        x, y = 80 + lane * 160 + draw.uniform(-30, 30), draw.uniform(28, 75)
        puffs = [(0, 0, 42, 8), (-12, -7, 16, 10), (10, -10, 18, 13)]
        _paint(pixels, [(_mix(haze, _CREAM, 0.6), _oval(x + dx, y + dy, *radii)) for dx, dy, *radii in puffs])
    xs = np.linspace(0, WIDTH, 120)
    for height, distance in ((52, 0.65), (32, 0.35), (14, 0.0)):
        waves = sum(np.sin(xs / length + draw.uniform(0, 7)) * length / 190 for length in (70, 33, 13))
        ridge = np.column_stack([xs, HORIZON - height * (1 + waves)])
        _paint(pixels, [(_mix(hills, haze, distance), np.vstack([ridge, [(WIDTH, HORIZON), (0, HORIZON)]]))])
    for _ in range(40):
        x, depth = draw.uniform(0, WIDTH), draw.random()
        ripple = _oval(x, HORIZON + 5 + depth * (HEIGHT - HORIZON - 10), 8 + 16 * depth, 0.4 + 0.5 * depth)
        _paint(pixels, [(_mix(water, haze, 0.7 - 0.4 * depth), ripple)])
    return pixels


def _mix(one: Colour, other: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(one, other, strict=True))
    return red, green, blue


def _oval(x: float, y: float, radius_x: float, radius_y: float) -> NDArray[Any]:
    angles = np.linspace(0, 2 * math.pi, 48)
    return np.column_stack([x + radius_x * np.cos(angles), y + radius_y * np.sin(angles)])


def _balloon(paint: Colour) -> list[Part]:
    angles = np.radians(np.linspace(-135, 135, 40))
    envelope = np.vstack([np.column_stack([36 * np.sin(angles), -14 - 36 * np.cos(angles)]), [(8, 32), (-8, 32)]])
    return [
        (_WOOD, np.array([(-8, 31), (-6.5, 31), (-5, 42), (5, 42), (6.5, 31), (8, 31), (6, 52), (-6, 52)])),
        (paint, envelope),
        (_CREAM, envelope * (0.66, 1)),
        (paint, envelope * (0.26, 1)),
    ]


def _kite(paint: Colour) -> list[Part]:
    top, right, bottom, left, middle = (0, -36), (27, -10), (0, 38), (-27, -10), (0, -10)
    return [
        (paint, np.array([top, right, bottom, left])),
        (_CREAM, np.array([top, right, middle])),
        (_mix(paint, (30, 20, 60), 0.45), np.array([bottom, left, middle])),
    ]


def _boat(paint: Colour) -> list[Part]:
    return [
        (_WOOD, np.array([(-1, -50), (1.5, -50), (1.5, 26), (-1, 26)])),
        (_CREAM, np.array([(-3, -48), (-3, 19), (-42, 19)])),
        (_mix(paint, _CREAM, 0.35), np.array([(4, -38), (38, 19), (4, 19)])),
        (paint, np.array([(-48, 24), (52, 23), (34, 41), (-38, 41)])),
    ]
