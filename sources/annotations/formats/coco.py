"""COCO JSON, with its relatives Camera Traps and LVIS: one file for many images, with boxes in pixels."""

import contextlib
import functools
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ....core.errors import DataError
from ....core.label_map import LabelMap
from ....core.storage.location import Location
from ....core.text import tidy
from ..json_file import json_text, parse_large_json
from ..model import Annotation, Fault, OtherFormat, stated_size, whole_number
from ..reader import WITHOUT_AN_IMAGE, AnnotationFile, ClassLists, Document, Reader
from .coco_shapes import ID, Category, Entry, Unparsed, in_lower_case, numbers, parse_shapes, parsed, shape_of, stand_in

_TEXT_FACTS = {"seq_id": "image/seq_id", "location": "image/location", "date_captured": "image/date_captured"}
_NUMBER_FACTS = {"frame_num": "image/seq_frame_num", "seq_num_frames": "image/seq_num_frames"}
_CLASS_LISTS = ("neg_category_ids", "not_exhaustive_category_ids")  # of LVIS
_END_BYTES = 4 << 20
_NOTHING = {"background", "empty", "bg", "none"}


class _Context(NamedTuple):
    """What the rest of a file says that bears on one image. All are by id."""

    categories: dict[str, Category]
    boxed: set[str]  # the categories that have a box anywhere
    videos: dict[str, str]


@dataclass
class _File(Document):
    categories: list[Category] = field(default_factory=list)


class Coco(Reader):
    name, title, extensions = "coco", "COCO JSON", ("json",)
    columns = ("is_crowd", "area")

    def recognises(self, file: AnnotationFile) -> bool:
        """A name such as `annotations.json` is enough, so that a failed export is reported."""
        has_lists = re.search(r'(?i)"(images|annotations|categories)"\s*:\s*\[', file.start)
        return bool(has_lists or re.search("annot|coco|instances", file.location.name.lower()))

    def read(self, file: AnnotationFile) -> Document:
        return _document(_load(file), file.location, self.label_map)

    def read_classes(self, file: AnnotationFile) -> Document:
        """A large file takes long to parse, and has its categories at its start or its end."""
        for text in (file.start, file.end(_END_BYTES)) if file.size > _END_BYTES else ():
            if found := re.search(r'"categories"\s*:\s*(?=\[)', text):
                with contextlib.suppress(ValueError, RecursionError):
                    categories, _ = json.JSONDecoder(object_pairs_hook=in_lower_case).raw_decode(text, found.end())
                    return _document({"categories": categories}, file.location, self.label_map)
        return self.read(file)

    def finish(self, documents: Sequence[Document], lists: ClassLists) -> LabelMap:
        label_map, kept_ids = _label_map(
            [each for each in (*documents, *lists.other_splits()) if isinstance(each, _File)]
        )
        for document in documents if not kept_ids and not self.label_map else ():
            document.notes["annotation files whose classes were given new ids"] = [str(document.source)]
        return label_map


def _document(top: Entry, source: Location, label_map: LabelMap | None) -> _File:
    images, entries = _entries(top, "images", source), _entries(top, "annotations", source)
    for key, kind in (("caption", "captions"), ("segments_info", "panoptic segments")):
        if entries and isinstance(entries[0], dict) and key in entries[0] and "category_id" not in entries[0]:
            raise OtherFormat(f"{source} holds {kind}, not objects. Use the set's instances file.")
    categories = _categories(top, entries, source, label_map)
    by_image, boxed = defaultdict(list), set()
    for index, entry in enumerate(entries):
        by_image[json_text(entry.get("image_id"))].append((index, entry))
        if entry.get("bbox") or entry.get("segmentation"):
            boxed.add(json_text(entry.get("category_id")))
    entries.clear()  # so that each entry's memory is freed once it has been read
    videos = {json_text(video.get("id")): json_text(video.get("name")) for video in _entries(top, "videos", source)}
    context = _Context(categories, boxed, videos)
    annotations: dict[str, Annotation] = {}
    for index, image in enumerate(images):
        id = json_text(image.get("id"))
        name = next(filter(None, map(image.get, ("file_name", "filename", "coco_url", "path"))), None)
        if not id or not isinstance(name, str):
            raise DataError(f"{source}, images[{index}]: an image needs an `id` and a `file_name`. Add what it lacks.")
        if id not in annotations:
            annotations[id] = _annotation(Annotation(source, name, id=id), image, by_image.pop(id, []), context)
        elif (first := annotations[id].image_name) != name:
            raise DataError(
                f"{source}, images[{index}]: {name!r} has the id {id}, as {first!r} has. Give each its own."
            )
    if "" in by_image:
        raise DataError(f"{source}, annotations[{by_image[''][0][0]}]: there is no `image_id`. Add it.")
    strays = {WITHOUT_AN_IMAGE: [f"image_id {id} in {source.name}" for id in by_image]}
    return _File(source, list(annotations.values()), strays, list(categories.values()))


def _label_map(files: Sequence[_File]) -> tuple[LabelMap, bool]:
    """The files' classes, and whether they could keep their ids, which must agree and start above 0."""
    boxed = {shape.name for file in files for image in file.annotations for shape in image.shapes}
    whole = {name for file in files for image in file.annotations for name in image.classes}
    classes: dict[tuple[int | None, str], Category] = {}
    for file in files:
        parents = {category.parent for category in file.categories if category.id != 0}
        others = {category.name for category in file.categories if category.id != 0}
        for category in file.categories:
            name = category.name
            is_heading = name in parents and (name in others or name not in boxed | whole)  # Roboflow adds one
            if not (category.id == 0 and (is_heading or (means_nothing(name) and name not in boxed))):
                classes.setdefault((category.id, name), category)
    by_name = {category.name: category for category in reversed(classes.values())}
    ids = [id for id, _ in classes if id is not None and 0 <= id < 2**31 - 1]
    if len(set(ids)) == len(classes):
        shift = int(0 in ids)
        names = {category.id + shift: name for name, category in by_name.items() if category.id is not None}
        parents_by_id = {id: by_name[name].parent for id, name in names.items() if by_name[name].parent}
        label_map = LabelMap(dict(sorted(names.items())), shift=shift, parents=parents_by_id)
        kept = not shift and len(by_name) == len(classes)
    else:
        label_map, kept = LabelMap.numbering(sorted(by_name)), False
    return label_map, kept


def means_nothing(name: str) -> bool:
    return name.strip("_").lower() in _NOTHING


def _load(file: AnnotationFile) -> Entry:
    source = file.location
    top = parse_large_json(file, in_lower_case, {"annotations": Unparsed.of})
    if not isinstance(top, dict) or not {"images", "annotations"} <= top.keys():
        raise OtherFormat(
            f"{source} is not COCO JSON, which is one object with the lists `images` and `annotations`. "
            "Export the labels as COCO JSON, Pascal VOC XML or YOLO text."
        )
    return top


def _entries(top: Entry, key: str, source: Location) -> list[Any]:
    entries = top.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict | Unparsed) for entry in entries):
        raise DataError(f"{source}: `{key}` is not a list of objects. Export the labels as COCO JSON.")
    return entries


def _categories(top: Entry, entries: list[Entry], source: Location, label_map: LabelMap | None) -> dict[str, Category]:
    def numeric(key: str) -> int | None:
        return int(key) if ID.fullmatch(key) else None

    categories: dict[str, Category] = {}
    for index, entry in enumerate(_entries(top, "categories", source)):
        key, name, points = json_text(entry.get("id")), tidy(json_text(entry.get("name"))), entry.get("keypoints") or []
        if not key or not name or not isinstance(points, list):
            raise DataError(
                f"{source}, categories[{index}]: a category needs an `id`, a `name` and, "
                "if it has `keypoints`, a list of their names. Add what it lacks."
            )
        category = Category(
            numeric(key), name, tuple(map(json_text, points)), tidy(json_text(entry.get("supercategory")))
        )
        if (first := categories.setdefault(key, category)).name != name:
            raise DataError(f"{source}, categories[{index}]: {name!r} has the id of {first.name!r}. Give each its own.")
    if not categories:
        for key in sorted({json_text(entry.get("category_id")) for entry in entries} - {""}):
            id = numeric(key)
            is_a_name = label_map and label_map.id_of(key) is not None  # an earlier job named the class by its id
            known = label_map.text_of(id) if label_map and id is not None and not is_a_name else None
            categories[key] = Category(id, known or key)
    return categories


def _annotation(blank: Annotation, image: Entry, entries: list[tuple[int, Any]], context: _Context) -> Annotation:
    shapes, classes = [], []
    place = f"image {blank.id}"
    is_camera_trap = "seq_id" in image or "location" in image
    try:
        size = stated_size(image.get("width"), image.get("height"))
        blank = _with_facts(blank, image, context, is_camera_trap)
        if entries and (later := _left_for_later(blank, entries, context)):
            return later._replace(size=size)
        for index, stored in entries:
            entry, place = parsed(stored.text) if isinstance(stored, Unparsed) else stored, f"annotations[{index}]"
            category = _category(key := json_text(entry.get("category_id")), context)
            if shape := shape_of(place, entry, category, size):
                shapes.append(shape)
                continue
            # Camera traps label many images with a species alone. Elsewhere, this is an object that lost its box.
            is_an_object = (
                context.boxed and not means_nothing(category.name) and ("bbox" in entry or key in context.boxed)
            )
            if is_an_object and not is_camera_trap:
                raise Fault(f"this {category.name!r} has no box, while others do. Give it a `bbox`, or delete it.")
            classes.append(category.name)
    except Fault as fault:
        return blank._replace(fault=f"{blank.source}, {place}: {fault}")
    lacks_boxes = bool(is_camera_trap and context.boxed and not shapes and not all(map(means_nothing, classes)))
    return blank._replace(
        shapes=tuple(shapes), size=size, classes=tuple(dict.fromkeys(classes)), is_annotated=not lacks_boxes
    )


def _left_for_later(blank: Annotation, entries: list[tuple[int, Any]], context: _Context) -> Annotation | None:
    """None unless all its entries are unparsed, of known classes, and none repeats another's box."""
    if not all(type(entry) is Unparsed for _, entry in entries):
        return None
    categories = {entry.category_id: context.categories.get(str(entry.category_id)) for _, entry in entries}
    names = {id: category.name for id, category in categories.items() if category}
    if len(names) < len(categories) or len({entry.box_hash for _, entry in entries}) < len(entries):
        return None
    kinds = dict.fromkeys((names[entry.category_id], entry.has_outline) for _, entry in entries)
    deferred = functools.partial(parse_shapes, [(index, entry.text) for index, entry in entries], names)
    return blank._replace(shapes=tuple(stand_in(*kind) for kind in kinds), deferred=deferred)


def _category(key: str, context: _Context) -> Category:
    if key not in context.categories:
        raise Fault(f"its category_id, {key or None!s:.40}, is not in `categories`. Add it there.")
    return context.categories[key]


def _with_facts(blank: Annotation, image: Entry, context: _Context, is_camera_trap: bool) -> Annotation:
    """What an image's entry says beside its name and size."""
    facts: list[tuple[str, str | int]] = []
    if is_camera_trap:
        facts += [(key, json_text(image[name])) for name, key in _TEXT_FACTS.items() if image.get(name) is not None]
        facts += [(key, whole_number(image[n], n)) for n, key in _NUMBER_FACTS.items() if image.get(n) is not None]
    video = json_text(image.get("video_id"))
    sequence = json_text(image.get("seq_id")) or context.videos.get(video) or video
    frames = (whole_number(image[n], n) for n in ("frame_num", "frame_index", "frame_id") if image.get(n) is not None)
    lists = [
        (f"image/{key}", tuple(_category(json_text(id), context).name for id in numbers(image[key], key)))
        for key in _CLASS_LISTS
        if image.get(key) is not None
    ]
    frame = next(frames, None) if sequence else None
    return blank._replace(facts=tuple(facts), sequence=sequence, frame=frame, class_lists=tuple(lists))
