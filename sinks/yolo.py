"""YOLO as Ultralytics reads it: data.yaml, images/<split>/, and a text file for each image in labels/<split>/."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import yaml

from ..core.errors import JobError
from ..core.label_map import LabelMap
from ..core.ledger import Ledger
from ..core.manifest import File, Manifest
from ..core.model import TRACK, Frame, Objects
from ..core.outputs import is_index, read_index
from ..core.storage.location import Location, in_parallel
from .base import Slot
from .folder.labels import FormatNotes, are_crowds, attributes_of, have_masks, keypoints_of
from .folder.outlines import one_polygon
from .folder.sink import FolderSink, Image
from .publish import Target

DATA = "data.yaml"
_ROLES = {"train": "train", "val": "val|dev|eval", "test": "test"}  # how their splits' names begin
_NO_VAL = "training images that data.yaml also gives as val, for want of a validation split"
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"


class YoloSink(FolderSink):
    folders = ("images", "labels")

    def owns(self, name: str, stems: Sequence[str]) -> bool:
        return name == DATA or super().owns(name, stems)

    def settled(self, ledger: Ledger, label_map: LabelMap | None) -> Self:
        sink, task = super().settled(ledger, label_map), self.settings.task
        if (task == "segment" and not sink.facts.masks) or (task == "pose" and not sink.facts.keypoints):
            lacking = "masks" if task == "segment" else "keypoints"
            raise JobError(f"output.task is {task}, and the objects have no {lacking}. Remove it, to write boxes.")
        return sink

    @cached_property
    def task(self) -> str:
        """A dataset holds one kind of line. By default, it is the richest kind that loses no object."""
        if self.settings.task != "auto":
            return self.settings.task
        return "pose" if self.facts.keypoints else "segment" if 0 < self.facts.masks == self.facts.objects else "detect"

    @cached_property
    def numbers(self) -> dict[int, int]:
        """By class id. YOLO counts from 0 and allows no gaps."""
        return {id: number for number, id in enumerate(self.classes)}

    def labels(self, frame: Frame, objects: Objects, slot: Slot, ledger: Ledger) -> tuple[str, dict[int, str]]:
        notes, lines, dropped = ledger.of(FormatNotes).counts, dict[str, None](), {}
        rows = self._polygons(frame, objects, notes) if self.task == "segment" else self._boxes(objects, notes)
        for row, (id, is_crowd, text) in enumerate(zip(objects.class_ids, are_crowds(objects), rows, strict=True)):
            line = f"{self.numbers[id]} {text}\n"
            if is_crowd or not text or line in lines:
                dropped[row] = "crowd" if is_crowd else "duplicate" if text else "no mask"
            else:
                lines[line] = None
        if self.task != "segment":
            notes["masks left out (see output.task)"] += sum(have_masks(objects))
        if self.task != "pose" and objects.keypoints is not None:
            notes["objects whose keypoints are left out (see output.task)"] += len(objects)
        for name, values in attributes_of(objects).items():
            usual = (-1,) if name == TRACK else (0, "", "Unspecified")
            notes[f"values of `{name}` left out"] += sum(value not in usual for value in values)
        return "".join(lines), dropped

    def files_of(self, image: Image, split: str) -> dict[str, bytes]:
        data = image.data
        if data.startswith(_JPEG_START):  # Ultralytics would encode it again, in place, if anything followed its end
            data = data[: data.rfind(_JPEG_END) + len(_JPEG_END)]
        stem = image.file.rpartition(".")[0]
        return {f"images/{split}/{image.file}": data, f"labels/{split}/{stem}.txt": image.labels.encode()}

    def describe(self, ledger: Ledger) -> dict[str, Any]:
        described, records = super().describe(ledger), ledger.records_written
        roles = self._roles({split: count for split, count in records.items() if split})
        if roles["val"] == roles["train"]:
            described["notes"][_NO_VAL] = records.get(roles["val"], records.total())
        return described

    def files(self, manifest: Manifest, target: Target) -> dict[str, Iterable[bytes]]:
        """Without a `path`, Ultralytics finds the folders from the file itself, wherever that is."""
        roles = self._roles({split: totals.records for split, totals in manifest.ledger.splits.items()})
        lines = [f"{role}: images/{split}" for role, split in roles.items()]
        if roles["val"] == roles["train"]:
            lines[1] += "  # the training images, so scores will be too high. Give the job a `split` with a val."
        lines += [_yaml({"names": dict(enumerate(self.classes.values()))}), *self._about_keypoints()]
        return {DATA: ["\n".join([*lines, ""]).encode()]}

    def count(self, folder: Location, entry: File, manifest: Manifest) -> Counter[str]:
        counts, files = super().count(folder, entry, manifest), is_index(entry.file) and read_index(folder / entry.file)
        labels = [folder / file.file for file in files or () if file.file.startswith("labels/")]
        return counts + Counter(boxes=sum(in_parallel(lambda file: file.read().count(b"\n"), labels)))

    def _roles(self, records: dict[str, int]) -> dict[str, str]:
        """The split for each key of data.yaml: by name, else the largest that is left. Ultralytics needs a `val`."""
        splits = sorted(records, key=lambda split: (-records[split], split)) or [self.settings.name]
        named = {role: next(filter(re.compile(names, re.I).match, splits), None) for role, names in _ROLES.items()}
        spare = (split for split in splits if split not in named.values())
        train = named["train"] or next(spare, splits[0])
        return {"train": train, "val": named["val"] or next(spare, train)} | (
            {"test": named["test"]} if named["test"] else {}
        )

    def _boxes(self, objects: Objects, notes: Counter[str]) -> list[str]:
        boxes = [
            f"{(left + right) / 2:.6f} {(top + bottom) / 2:.6f} {right - left:.6f} {bottom - top:.6f}"
            for left, top, right, bottom in objects.boxes.tolist()
        ]
        if self.task != "pose":
            return boxes
        points = keypoints_of(objects, self.keypoints[1])
        are_outside = (abs(points[..., :2] - 0.5) > 0.51).any(axis=2)  # Ultralytics would refuse the whole image
        notes["keypoints outside their image, written as unlabelled"] += int(are_outside.sum())
        points[are_outside] = 0
        texts = (" ".join(f"{x:.6f} {y:.6f} {seen:.0f}" for x, y, seen in own) for own in points.tolist())
        return [f"{box} {text}" for box, text in zip(boxes, texts, strict=True)]

    def _polygons(self, frame: Frame, objects: Objects, notes: Counter[str]) -> Iterator[str]:
        """An empty text for an object that has none."""
        size = frame.picture.width, frame.picture.height
        for row, (has_mask, is_crowd) in enumerate(zip(have_masks(objects), are_crowds(objects), strict=True)):
            points = None
            if objects.masks and has_mask and not is_crowd:
                points, is_joined = one_polygon(objects.masks[row], *size)
                notes["masks with holes or several parts, joined into one polygon by lines of no width"] += is_joined
            yield "" if points is None else " ".join(f"{value:.6f}" for value in (points / size).ravel().tolist())

    def _about_keypoints(self) -> Iterator[str]:
        names, count = self.keypoints
        if self.task != "pose":
            return
        from ..augment.labels.mirror import mirror_order

        yield f"kpt_shape: [{count}, 3]"
        stated = self.label_map.flip_idx if self.label_map and self.keypoint_pairs is None else ()
        with contextlib.suppress(JobError):  # without `flip_idx`, Ultralytics does not flip
            order = stated if len(stated) == count else mirror_order(names, count, self.keypoint_pairs)
            yield f"flip_idx: {json.dumps(order)}"
        if names:
            yield _yaml({"kpt_names": {number: list(names) for number in self.numbers.values()}})


def _yaml(value: Any) -> str:
    return str(yaml.safe_dump(value, allow_unicode=True, width=1 << 20)).rstrip("\n")
