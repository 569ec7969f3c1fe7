"""Cuts a COCO set into tiles with SAHI, which encodes them at its own, lower quality."""

import sys

from sahi.slicing import slice_coco

folder, into = sys.argv[1:]
slice_coco(f"{folder}/labels.json", folder, "tiles", into, slice_height=640, slice_width=640, out_ext=".jpg")
