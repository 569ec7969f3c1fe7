"""Finds, from a frame's feature names, its sets of boxes and the lists that go with each."""

import fnmatch
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from ...core.model import CORNERS
from ...core.settings.layout import LayoutMapping
from .box_set import BoxSet

TFOD_OBJECTS = "image/object/"

USUAL_PREFIXES = (TFOD_OBJECTS, "region/", "objects/")
_CORNER = re.compile(r"(?P<stem>(?P<prefix>.*?)(bbox[/_])?)[xy]m(in|ax)")
_NOT_THE_TRUTH = re.compile(r"(?i)./region/|image/detection/|(^|/)pred(ict|[_/])|proposal|ignore")
_OF_THE_IMAGE = re.compile(r"(image|img)[/_]")
_CLASS_ROLES = {TFOD_OBJECTS: ("class/label", "class/text"), "region/": ("label/index", "label/string")}
PER_FRAME = ("timestamp", "unmodified_timestamp", "is_annotated", "parts")
_COUNT_ROLE = re.compile(r"(bbox/)?(num_regions|count|num|number)")
_THINGS = r"(obj(ect)?|b?box|instance)(e?s)?"
_COUNT = re.compile(rf"(image/(object/)?)?((n|num|number)_?(of_)?{_THINGS}|{_THINGS}_(count|num|number))")
CLASS_NAME = re.compile(
    r"(bbox/|image/)?(labels?|class(es)?|categor(y|ies)|type)([/_](ids?|index|labels?|text|names?))?"
)


def matching(names: Iterable[str], patterns: Collection[str]) -> tuple[str, ...]:
    """The names that are listed, or that match a pattern with `*`."""
    return tuple(n for n in names if n in patterns or any(fnmatch.fnmatchcase(n, pattern) for pattern in patterns))


def find_box_sets(kinds: Mapping[str, str], image: str, mapping: LayoutMapping) -> tuple[BoxSet, ...]:
    """The user's own set comes first, and then one with a usual prefix."""
    found = _recognised(kinds, image)
    mapped = mapping.boxes.feature if mapping.boxes else ()
    sets = [one for one in found if not set(one.coordinates) & set(mapped)]
    sets.sort(key=lambda one: (one.prefix not in USUAL_PREFIXES, not one.is_truth, one.prefix))
    if boxes := mapping.boxes:
        prefix = next((one.prefix for one in found if mapped[0] in one.coordinates), "")
        prefix = prefix or next((one for one in USUAL_PREFIXES if mapped[0].startswith(one)), "")
        sets.insert(0, BoxSet(mapped, prefix, boxes.format, boxes.units == "pixels", boxes.columns, boxes.row_length))
    coordinates = {name for one in sets for name in one.coordinates}
    others = {name: kind for name, kind in kinds.items() if name not in coordinates}
    bound = []
    for one in sets:
        lists = _under_prefix(others, one.prefix, [each.prefix for each in sets])
        counts = [name for name, role in lists.items() if _COUNT_ROLE.fullmatch(role)]
        if one is sets[0]:
            counts += [name for name, kind in others.items() if kind == "int64" and _COUNT.fullmatch(name)]
        lists = {name: role for name, role in lists.items() if role not in PER_FRAME and name not in counts}
        lists = _with_declared(lists, others, mapping) if one is sets[0] else lists
        bound.append(_with_classes(replace(one, lists=lists, counts=tuple(counts)), others))
    return tuple(bound)


def _recognised(kinds: Mapping[str, str], image: str) -> list[BoxSet]:
    """Sets of four named corners, and TFDS's packed boxes."""

    def is_the_images(prefix: str) -> bool:
        return image.startswith(prefix) or bool(_OF_THE_IMAGE.fullmatch(prefix))

    found: dict[tuple[str, ...], BoxSet] = {}
    for name, kind in kinds.items():
        if kind != "bytes" and (corner := _CORNER.fullmatch(name)):
            coordinates = tuple(corner["stem"] + one for one in CORNERS)
            prefix = corner["stem"] if is_the_images(corner["prefix"]) else corner["prefix"]
            if corner["stem"].endswith("bbox/") or all(one in kinds for one in coordinates):
                is_truth = not _NOT_THE_TRUTH.search(corner["stem"])
                found[coordinates] = BoxSet(coordinates, "" if is_the_images(prefix) else prefix, is_truth=is_truth)
        elif name.endswith("/bbox") and kind == "float" and image == "image" and not name.startswith("image/"):
            found[(name,)] = BoxSet((name,), name.removesuffix("bbox"), format="yxyx")
    return list(found.values())


def _under_prefix(names: Collection[str], prefix: str, prefixes: Collection[str]) -> dict[str, str]:
    own = [prefix] if prefix else []
    if prefix == "region/":
        # A window renames its boxes' labels, and their other lists keep their names. So a prefix that still has labels
        # is about something else, such as the whole image's classes in TFDS's Open Images.
        own += [usual for usual in USUAL_PREFIXES if usual not in prefixes and f"{usual}label" not in names]
    inner = tuple(other for other in prefixes if other != prefix and other.startswith(prefix))
    return {n: n.removeprefix(start) for start in own for n in names if n.startswith(start) and not n.startswith(inner)}


def _with_declared(lists: dict[str, str], kinds: Mapping[str, str], mapping: LayoutMapping) -> dict[str, str]:
    lists = {name: name for name in matching(kinds, mapping.per_object)} | lists
    if mapping.label:
        role = "class/text" if kinds.get(mapping.label) == "bytes" else "class/label"
        lists = {mapping.label: role} | {name: own for name, own in lists.items() if name != mapping.label}
    return lists | ({mapping.masks: "mask"} if mapping.masks else {})


def _with_classes(box_set: BoxSet, kinds: Mapping[str, str]) -> BoxSet:
    """Find the ids and the texts under other names; and name the list that is lacking, for a label map to fill in."""
    id_role, text_role = _CLASS_ROLES.get(box_set.prefix, ("label", "label_text"))
    if (
        box_set.label and kinds.get(box_set.label) == "bytes" and not box_set.text
    ):  # it is named for ids, and holds names
        id_role = "label/index" if box_set.lists[box_set.label] == "class/label" else "class/label"
        box_set = replace(box_set, lists={**box_set.lists, box_set.label: text_role})
    for role, kind, found in ((id_role, "int64", box_set.label), (text_role, "bytes", box_set.text)):
        known = box_set.label, box_set.text
        alike = [n for n, own in box_set.lists.items() if kinds.get(n) == kind and CLASS_NAME.fullmatch(own)]
        if not found and len(alike := [name for name in alike if name not in known]) == 1:
            box_set = replace(box_set, lists={**box_set.lists, alike[0]: role})
    stem = box_set.prefix or ((box_set.label or box_set.text or "") + "_").lstrip("_")
    missing = [role for role, found in ((id_role, box_set.label), (text_role, box_set.text)) if stem and not found]
    return replace(box_set, lists={**box_set.lists, **{stem + role: role for role in missing}})
