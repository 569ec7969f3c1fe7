"""Draws docs/before-after.jpg: a window of the generated sample, and two copies that a job made of it.

python examples/before_after.py docs/before-after.jpg
"""

import io
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import augbeam
from augbeam.demo import CLASSES, HEIGHT, WIDTH, write_sample
from augbeam.records.example import Record, decode
from augbeam.records.features import COPY, FrameFeatures
from augbeam.records.parser import Parser
from augbeam.records.tfrecord import Framed, read_records

FIRST_FRAME = "clip1_004.jpg"
SEED = 0
TITLES = "Three frames in", "Copy 1: one draw for the whole window", "Copy 2"
COLOURS = dict(zip(CLASSES, ("#ffd60a", "#3ddc84", "#f78fe0"), strict=True))
GAP, TITLE, FINAL_WIDTH = 14, 48, 1100


def windows(shard: Path) -> Iterator[tuple[int, list[FrameFeatures]]]:
    """Each record's copy number and frames."""
    with shard.open("rb") as file:
        for record in decode(one.data for one in read_records(file) if isinstance(one, Framed)):
            assert isinstance(record, Record)
            yield int(record.context[COPY][0]), Parser().parse(record).frames


def with_boxes(frame: FrameFeatures) -> Image.Image:
    picture = Image.open(io.BytesIO(frame.features["image/encoded"][0]))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(17)
    for name, box in zip(frame.classes(), frame.boxes[0], strict=True):
        left, top, right, bottom = (box * (WIDTH, HEIGHT, WIDTH, HEIGHT)).tolist()
        pen.rectangle((left, top, right, bottom), outline=COLOURS[name], width=3)
        width = pen.textlength(name, font) + 10
        x, y = min(left, WIDTH - width), top - 21 if top > 21 else bottom
        pen.rectangle((x, y, x + width, y + 21), fill=COLOURS[name])
        pen.text((x + 5, y), name, "black", font)
    return picture


def main(target: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        changes = {"augment.keep_original": True, "augment.seed": SEED}
        augbeam.run(augbeam.Job.from_file(write_sample(Path(folder)), changes), progress=False)
        (shard,) = Path(folder, "out").glob("*.tfrecord")
        copies = {copy: frames for copy, frames in windows(shard) if frames[0].name == FIRST_FRAME}
    sheet = Image.new("RGB", (3 * (WIDTH + GAP) + GAP, len(TITLES) * (HEIGHT + TITLE) + GAP), "#14171d")
    for copy, title in enumerate(TITLES):
        top = copy * (HEIGHT + TITLE)
        ImageDraw.Draw(sheet).text((GAP, top + 12), title, "white", ImageFont.load_default(24))
        for step, frame in enumerate(copies[copy]):
            sheet.paste(with_boxes(frame), (GAP + step * (WIDTH + GAP), top + TITLE))
    sheet.thumbnail((FINAL_WIDTH, FINAL_WIDTH), Image.Resampling.LANCZOS)
    sheet.save(target, quality=76, subsampling=0, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "before-after.jpg")
