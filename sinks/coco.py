"""COCO JSON: images/<split>/ and annotations/instances_<split>.json.

Each shard leaves its entries in a work file, without ids. The commit numbers them as it streams them into one file.
"""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..core.images.masks import Mask, Polygons, Runs
from ..core.ledger import Ledger
from ..core.manifest import INDEX, File, Manifest, Shard
from ..core.model import AREA, TRACK, Frame, Objects
from ..core.storage.location import Location
from ..core.values import texts
from .base import EncodedRecord, ShardName, Slot
from .folder.labels import are_crowds, attributes_of, have_masks, keypoints_of
from .folder.outlines import bitmap, rings_in_pixels, run_lengths
from .folder.sink import FolderSink, Image, images_in, view_of
from .publish import Target

_ID = re.compile(r"0|[1-9][0-9]{0,14}")
_FACTS = {"seq_id": "image/seq_id", "location": "image/location", "date_captured": "image/date_captured"}
_NO_ID = -1
_compact = json.JSONEncoder(separators=(",", ":")).encode


class CocoSink(FolderSink):
    def owns(self, name: str, stems: Sequence[str]) -> bool:
        return name in map(_file_for, stems) or super().owns(name, stems)

    def labels(self, frame: Frame, objects: Objects, slot: Slot, ledger: Ledger) -> tuple[str, dict[int, str]]:
        """Its id in the input, its entry in `images` and its annotations, with a tab between them."""
        ids = texts(frame.value("image/source_id")) or texts(frame.value("image/id"))
        id = ids[0] if len(ids) == 1 and _ID.fullmatch(ids[0]) else str(_NO_ID)
        image: dict[str, Any] = {"width": frame.picture.width, "height": frame.picture.height}
        image |= {key: texts(frame.value(name))[0] for key, name in _FACTS.items() if len(frame.value(name)) == 1}
        if frame.sequence is not None and frame.number is not None:
            image |= {"seq_id": frame.sequence, "frame_num": frame.number}
        entries = (image | view_of(frame), *self._annotations(frame, objects))
        return "\t".join([id, *(_compact(entry)[1:] for entry in entries)]), {}

    def files_of(self, image: Image, split: str) -> dict[str, bytes]:
        return {f"images/{split}/{image.file}": image.data}

    def write_shard(self, name: ShardName, records: Sequence[EncodedRecord], target: Target) -> Shard:
        with _entries_of(f"{INDEX}/{self.shard_stem(name)}.jsonl", target).create() as entries:

            def noted(image: Image) -> Image:
                entries.write(f"{json.dumps(image.file)}\t{image.labels}\n".encode())
                return image

            return self.stage_images(name, map(noted, images_in(records)), target)

    def files(self, manifest: Manifest, target: Target) -> dict[str, Iterable[bytes]]:
        by_split: dict[str, list[Location]] = {}
        for shard in manifest.shards:
            by_split.setdefault(shard.split or self.settings.name, []).append(_entries_of(shard.file, target))
        return {_file_for(split): self._document(parts) for split, parts in by_split.items()}

    def count(self, folder: Location, entry: File, manifest: Manifest) -> Counter[str]:
        if not entry.file.startswith("annotations/"):
            return super().count(folder, entry, manifest)
        with (folder / entry.file).open() as lines:
            return Counter(boxes=sum(bool(re.match(rb'\{"id":\d+,"image_id":', line)) for line in lines))

    def _id(self, class_id: int) -> int:
        return class_id - (self.label_map.shift if self.label_map else 0)

    def _annotations(self, frame: Frame, objects: Objects) -> Iterator[dict[str, Any]]:
        size = width, height = frame.picture.width, frame.picture.height
        digits = 3 if max(size) <= 4096 else 2  # as many as a record's float32 holds, so that 10.25 stays 10.25
        corners = objects.boxes * (size * 2)
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(digits).tolist()
        areas = [float(str(area)) for area in np.ravel(objects.columns.get(AREA, ())).astype(np.float32)]
        points = (keypoints_of(objects, self.keypoints[1]) * (*size, 1)).round(digits).tolist()
        attributes = attributes_of(objects)
        for row, (is_crowd, has_mask) in enumerate(zip(are_crowds(objects), have_masks(objects), strict=True)):
            mask = objects.masks[row] if objects.masks and has_mask else None
            area = areas[row] if len(areas) == len(objects) and 0 < areas[row] < np.inf else None
            if area is None and mask is not None:
                area = int(np.count_nonzero(bitmap(mask, width, height)))
            entry = {
                "category_id": self._id(objects.class_ids[row]),
                "bbox": boxes[row],
                "area": area or round(boxes[row][2] * boxes[row][3], digits),
                "iscrowd": int(is_crowd),
                "segmentation": [] if mask is None else _segmentation(mask, width, height),
            }
            if points[row]:
                entry["keypoints"] = [value for x, y, seen in points[row] for value in (x, y, int(seen))]
                entry["num_keypoints"] = sum(seen > 0 for _, _, seen in points[row])
            own = {name: values[row] for name, values in attributes.items()}
            if (track := own.pop(TRACK, -1)) != -1:
                entry["track_id"] = track
            yield entry | {"attributes": own} if own else entry

    def _categories(self) -> Iterator[dict[str, Any]]:
        names, count = self.keypoints
        points = {"keypoints": list(names or map(str, range(count))), "skeleton": []} if count else {}
        parents = self.label_map.parents if self.label_map else {}
        for id, name in self.classes.items():
            yield {"id": self._id(id), "name": name, "supercategory": parents.get(id, ""), **points}

    def _document(self, parts: Sequence[Location]) -> Iterator[bytes]:
        """With an entry on each line. Images keep the input's ids if those tell them apart."""

        def rows() -> Iterator[list[bytes]]:
            return (line.split(b"\t") for part in parts for line in part.read().splitlines())

        ids = np.sort(np.fromiter((int(row[1]) for row in rows()), np.int64))
        keeps_ids = _NO_ID not in ids[:1] and bool(np.diff(ids).all())

        def numbered() -> Iterator[tuple[int, list[bytes]]]:
            return ((int(row[1]) if keeps_ids else number, row) for number, row in enumerate(rows(), 1))

        counter = itertools.count(1)
        lists = {
            b"categories": (_compact(category).encode() for category in self._categories()),
            b"images": (b'{"id":%d,"file_name":%s,%s' % (id, row[0], row[2]) for id, row in numbered()),
            b"annotations": (
                b'{"id":%d,"image_id":%d,%s' % (next(counter), id, entry) for id, row in numbered() for entry in row[3:]
            ),
        }
        yield b'{"info":{"description":"Written by augbeam"},"licenses":[]'
        for key, entries in lists.items():
            yield b',\n"%s":[' % key
            yield from (b"%s\n%s" % (b"," * (number > 0), entry) for number, entry in enumerate(entries))
            yield b"\n]"
        yield b"}\n"


def _file_for(split: str) -> str:
    return f"annotations/instances_{split}.json"


def _entries_of(index: str, target: Target) -> Location:
    return target.work / f"entries/{index.rpartition('/')[2]}"


def _segmentation(mask: Mask, width: int, height: int) -> object:
    """Polygons and run lengths that no step has moved stay as they came."""
    if isinstance(mask, Polygons):
        rings = rings_in_pixels(mask, width, height)
        return [(ring if mask.size in (None, (width, height)) else ring.round(3)).ravel().tolist() for ring in rings]
    if isinstance(mask, Runs) and (mask.width, mask.height) == (width, height):
        counts = mask.counts if isinstance(mask.counts, str) else list(map(int, mask.counts))
        return {"size": [height, width], "counts": counts}
    return {"size": [height, width], "counts": run_lengths(bitmap(mask, width, height))}
