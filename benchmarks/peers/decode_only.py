"""Decodes each 640x480 JPEG in a folder once, with a process on each core, and does nothing else."""

import multiprocessing
import sys
from pathlib import Path

import simplejpeg

PIXELS = bytearray(640 * 480 * 3)


def decode(file: Path) -> None:
    simplejpeg.decode_jpeg(file.read_bytes(), buffer=PIXELS)


if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool() as pool:
        pool.map(decode, list(Path(sys.argv[1]).glob("*.jpg")))
