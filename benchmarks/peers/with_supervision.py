"""Converts a COCO set to YOLO with supervision."""

import sys

import supervision

folder, into = sys.argv[1:]
dataset = supervision.DetectionDataset.from_coco(folder, f"{folder}/labels.json")
dataset.as_yolo(f"{into}/images", f"{into}/labels", f"{into}/data.yaml")
