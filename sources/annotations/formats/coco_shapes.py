"""One entry of a COCO file's `annotations`, as an object."""

import functools
import json
import math
import re
from array import array
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ....core.images.masks import Outline, Polygons, Runs
from ..json_file import json_text
from ..model import Box, Fault, Shape, around, flag, number, upright

Entry = dict[str, Any]

ID = re.compile(r"-?[0-9]{1,18}")
_PLAIN_KEYS = {"id", "image_id", "category_id", "bbox", "segmentation", "area", "iscrowd"}


class Category(NamedTuple):
    id: int | None  # None where it is not a number
    name: str
    keypoints: tuple[str, ...] = ()
    parent: str = ""


class Unparsed(NamedTuple):
    """A plain entry of a large file. A worker parses its text; the launcher knows only what the set's checks need."""

    text: str
    image_id: int
    category_id: int
    box_hash: int
    has_outline: bool

    @classmethod
    def of(cls, entry: Any, text: str) -> "Unparsed | Any":
        """An entry that is not plain is parsed in full."""
        try:
            outline, box = entry.get("segmentation"), entry["bbox"]
            is_plain = (
                entry.keys() <= _PLAIN_KEYS and max(box) > 2 and (not outline or "counts" in outline or outline[0][5:])
            )
            if is_plain and type(entry["image_id"]) is type(entry["category_id"]) is int:
                return cls(text, entry["image_id"], entry["category_id"], hash(tuple(box)), bool(outline))
        except (AttributeError, LookupError, TypeError, ValueError):
            pass
        return parsed(text)

    def get(self, key: str) -> object:
        """As an entry answers for its ids and for whether it has a box."""
        return self.image_id if key == "image_id" else self.category_id if key == "category_id" else key == "bbox"


@functools.cache
def stand_in(name: str, has_outline: bool) -> Shape:
    """Speaks for all of an image's unparsed objects of one kind."""
    box = (0, 0, 3, 3)
    return Shape("one of `annotations`", name, box, Polygons.of_box(box) if has_outline else None)


def parse_shapes(texts: Sequence[tuple[int, str]], names: Mapping[int, str]) -> tuple[Shape, ...]:
    """From plain entries, each with its index in the file. Raises Fault."""
    shapes = []
    for index, text in texts:
        entry, place = json.loads(text), f"annotations[{index}]"
        try:
            shapes.append(shape_of(place, entry, Category(None, names[entry["category_id"]]), None))
        except Fault as fault:
            raise Fault(f"{place}: {fault}") from None
    return tuple(filter(None, shapes))


def parsed(text: str) -> Any:
    return json.loads(text, object_pairs_hook=in_lower_case)


_lower = functools.lru_cache(1000)(str.lower)  # one copy of each key, for a million entries


def in_lower_case(pairs: list[tuple[str, Any]]) -> Entry:
    return {_lower(key): value for key, value in pairs}


def shape_of(place: str, entry: Entry, category: Category, size: tuple[float, float] | None) -> Shape | None:
    """None if it marks no place in the image."""
    box, outline = _box(entry.get("bbox")), _outline(entry.get("segmentation"))
    points = tuple(numbers(entry["keypoints"], "keypoints")) if entry.get("keypoints") else ()
    if box is None and outline is None and not points:
        if other := next((key for key in entry if re.search("box|point|segm|poly|rect", key) and entry[key]), None):
            raise Fault(f"it has `{other}` but no `bbox`. Add one: [x, y, width, height] in pixels.")
        return None
    names = category.keypoints
    if len(points) % 3 or (points and names and len(points) != 3 * len(names)):
        wanted = f"each of the {len(names)} keypoints of {category.name!r}" if names else "each keypoint"
        raise Fault(f"`keypoints` has {len(points)} values. Write x, y and visibility for {wanted}.")
    if not set(points[2::3]) <= {0, 1, 2}:
        raise Fault("a keypoint's visibility is not 0, 1 or 2. Write 0 for unlabelled, 1 for hidden or 2 for visible.")
    if box is None and outline is None:
        box = around(points, size)
    attributes = stated if isinstance(stated := entry.get("attributes"), dict) else {}
    track = entry.get("track_id", entry.get("instance_id", attributes.get("track_id")))
    return Shape(
        place,
        category.name,
        box and upright(box, attributes.get("rotation"), size),
        outline,
        points,
        names if points else (),
        area=_area(entry.get("area")),
        track=int(key) if track is not None and ID.fullmatch(key := json_text(track)) else None,
        is_crowd=flag(entry.get("iscrowd", entry.get("is_crowd")), "`iscrowd`") or entry.get("ignore") == 1,
    )


def _area(value: object) -> float | None:
    """None if it is missing or not positive; it is then measured."""
    try:
        return area if (area := number(value, "`area`")) > 0 else None
    except Fault:
        return None


def numbers(values: object, key: str) -> "array[float]":
    if not isinstance(values, list):
        raise Fault(f"`{key}` is {values!r:.40}. Write a list of numbers there.")
    try:
        packed = array("d", values)
        if math.isfinite(sum(packed)):
            return packed
    except (TypeError, OverflowError):
        pass
    return array("d", [number(value, f"a value of `{key}`") for value in values])


def _box(values: object) -> Box | None:
    if values is None or values == []:
        return None
    if len(read := numbers(values, "bbox")) != 4:
        raise Fault(f"`bbox` has {len(read)} values. Write [x, y, width, height] in pixels, with no angle.")
    x, y, width, height = read
    return x, y, x + width, y + height


def _outline(value: object) -> Outline | None:
    if not value:
        return None
    if isinstance(value, dict):
        counts, size = value.get("counts"), numbers(value.get("size"), "segmentation.size")
        if len(size) != 2:
            raise Fault("`segmentation.size` is not [height, width]. Correct it.")
        return Runs(counts if isinstance(counts, str) else numbers(counts, "segmentation.counts"), size[1], size[0])
    is_nested = isinstance(value, list) and isinstance(value[0], list)
    rings = [numbers(ring, "segmentation") for ring in (value if isinstance(value, list) and is_nested else [value])]
    if len(rings) > 2 and all(len(ring) == 2 for ring in rings):  # one polygon, as a list of points
        rings = [array("d", [coordinate for point in rings for coordinate in point])]
    if any(len(ring) % 2 for ring in rings):
        raise Fault("a polygon has an odd number of values. Write x and y for each point.")
    areas = tuple(ring for ring in rings if len(ring) >= 6)
    return Polygons(areas) if areas else None
