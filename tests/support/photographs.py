"""Distinct pictures, copies of them, and videos, for tests of what stays together."""

import csv
import zlib

import cv2
import kit
import numpy as np

HALVES, FIFTH = {"train": 0.5, "val": 0.5}, {"train": 0.8, "val": 0.2}


def scene(seed, width=kit.WIDTH, height=kit.HEIGHT):
    """Smooth, and unlike any other."""
    blobs = np.random.default_rng(zlib.crc32(str(seed).encode())).integers(0, 256, (5, 7, 3), np.uint8)
    return cv2.resize(blobs, (width, height), interpolation=cv2.INTER_CUBIC)


def with_object(background, left, top, side=16):
    pixels = background.copy()
    pixels[top : top + side, left : left + side] = 255 * (background[top, left, 1] < 128)
    return pixels


def film(seed, frames):
    """An object crosses a scene, too fast for any two frames to be copies."""
    return [with_object(scene(seed), 7 * n % 77, 5 + 14 * (n // 11 % 3)) for n in range(frames)]


def resaved(pixels, scale=1.0, quality=70):
    smaller = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", smaller[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def record(name, picture, **features):
    data = picture if isinstance(picture, bytes) else kit.encoded(picture, ".jpg")
    plain = {key: value for key, value in kit.frame(name).items() if key not in ("image/height", "image/width")}
    return plain | {"image/encoded": data} | features


def stills(count, name="photo{}.jpg", seed=""):
    return [record(name.format(n), scene(f"{seed}{name}{n}")) for n in range(count)]


def videos(count, frames=6, name="vid{video}_{frame:04}.jpg"):
    return [
        record(name.format(video=video, frame=frame), pixels)
        for video in range(count)
        for frame, pixels in enumerate(film(video, frames))
    ]


def save(folder, pictures):
    for name, picture in pictures.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture if isinstance(picture, bytes) else kit.encoded(picture, name[-4:]))


def split_by_name(output):
    """For stills and windows alike, from the records themselves."""
    return {
        name.decode(): split
        for split in output.ledger["splits"]
        for one in output.records(split)
        for name in np.ravel(np.array(one["image/filename"], object))
    }


def splits_by(output, group):
    """The splits in which each group, a function of the name, has frames."""
    found = {}
    for name, split in split_by_name(output).items():
        found.setdefault(group(name), set()).add(split)
    return found


def rows(output):
    with open(output.folder / "splits.csv", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
