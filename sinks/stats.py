"""The ledger's counts, arranged as the manifest gives them."""

import itertools
from collections import defaultdict
from typing import Any

from ..core.label_map import LabelMap
from ..core.ledger import Ledger
from ..core.values import kind, texts
from ..records.clips import Frame
from ..records.example import Record

BOX_SIZE_BINS = 20
# Where a whole image or clip has its class: the feature of ids, and that of texts.
IMAGE_CLASSES = (
    ("image/class/label", "image/class/text"),
    ("clip/label/index", "clip/label/string"),
    ("image/label/index", "image/label/string"),
    ("label", "label"),
)


def count_written(record: Record, frames: list[Frame], split: str | None, ledger: Ledger) -> None:
    """What readers of the output want to know before they open it."""
    context = tuple((name, kind(values), len(values) == 1) for name, values in record.context.items())
    lists = tuple(
        (name, kind(steps[0]) if steps else "none", all(len(step) == 1 for step in steps))
        for name, steps in sorted((record.lists or {}).items())
    )
    ledger.add("records", "written", split)
    ledger.add("frames", "written", split, count=len(frames))
    ledger.add("output", "features", context, lists)
    ledger.add("output", "images", "frames", len(frames))
    ledger.add("output", "uneven records", count=int(len({frame.image[1:3] for frame in frames}) > 1))
    for frame in frames:
        ledger.counts.update(
            ("output", "images", *fact) for fact in zip(frame.image._fields[:5], frame.image, strict=False)
        )
        ledger.add_each("boxes", "written", of=frame.classes())
        count_box_sizes(frame, "written", ledger)
        _count_labels(frame, ledger)


def _count_labels(frame: Frame, ledger: Ledger) -> None:
    """What a reader needs to give the lists of the boxes a fixed shape, and every class a number."""
    features, box_sets = frame.features, frame.layout.box_sets
    for box_set, boxes in zip(box_sets, frame.boxes, strict=True):
        if count := len(boxes):
            path = "output", "box sets", "" if box_set is box_sets[0] else box_set.coordinates[0]
            lengths = tuple((role, len(features[n]) // count) for n, role in box_set.lists.items() if n in features)
            ledger.add(*path, "in a frame", count)
            ledger.add(*path, "values for a box", lengths)
            ids = features.get(box_set.label or "", [])
            if not len(ids) or isinstance(ids, list):
                ledger.add_each(*path, "without id", of=box_set.classes(features, count))
            else:
                ledger.add(*path, "with id", count=count)
    of_boxes = box_sets[0].lists if box_sets else {}
    for id_name, text_name in IMAGE_CLASSES:
        if isinstance(named := frame.value(text_name), list) and text_name not in of_boxes:
            ids = frame.value(id_name)
            if not len(ids) or isinstance(ids, list):
                ledger.add_each("output", "image classes without id", of=texts(named))


def count_box_sizes(frame: Frame, when: str, ledger: Ledger) -> None:
    """By the side of a square of the same share of the image."""
    for boxes in frame.boxes:
        sides = (((x1 - x0) * (y1 - y0)) ** 0.5 for x0, y0, x1, y1 in boxes.tolist())
        ledger.add_each("box sizes", when, of=(min(int(side * BOX_SIZE_BINS), BOX_SIZE_BINS - 1) for side in sides))


def accounts(ledger: Ledger) -> dict[str, Any]:
    total, by = ledger.total, ledger.by
    classes: dict[str, dict[str, Any]] = defaultdict(lambda: {"read": 0, "dropped": {}, "lost": {}, "written": 0})
    for fate in ("read", "written"):
        for name, count in by("boxes", fate).items():
            classes[name][fate] = count
    for fate in ("dropped", "lost"):
        for (reason, name), count in sorted(ledger.paths("boxes", fate).items()):
            classes[name][fate][reason] = count
    return {
        "records": {fate: total("records", fate) for fate in ("read", "rejected", "written")},
        "frames": {
            **{fate: total("frames", fate) for fate in ("read", "used")},
            "dropped": by("frames", "dropped"),
            **{fate: total("frames", fate) for fate in ("rejected", "written", "padding")},
        },
        "boxes": {
            **{fate: total("boxes", fate) for fate in ("read", "used")},
            "dropped": by("boxes", "dropped"),
            **{fate: total("boxes", fate) for fate in ("rejected", "copied")},
            "lost": by("boxes", "lost"),
            "written": total("boxes", "written"),
        },
        "rejects": by("records", "rejected"),
        "splits": {
            split: {"records": records, "frames": total("frames", "written", split)}
            for split, records in by("records", "written").items()
            if split is not None
        },
        "classes": dict(sorted(classes.items())),
        "box_sizes": {
            when: [ledger.counts["box sizes", when, size] for size in range(BOX_SIZE_BINS)]
            for when in ("used", "written")
        },
    }


def image_facts(ledger: Ledger) -> dict[str, Any]:
    """What all the images written have in common; null where they differ."""
    facts = {fact: list(ledger.by("output", "images", fact)) for fact in ledger.by("output", "images")}
    name = next(iter(ledger.by("output", "box sets")), "")
    box_set = "output", "box sets", name
    return {fact: values[0] if len(values) == 1 else None for fact, values in facts.items()} | {
        "most_frames": max(facts["frames"]),
        "box_set": name or None,  # the facts about boxes are of the layout's first set, unless that is always empty
        "most_boxes": max(ledger.by(*box_set, "in a frame"), default=0),
        "seen": {fact: facts[fact] for fact in ("format", "channels", "bits")},
        "size_changes_in_a_record": ledger.total("output", "uneven records") > 0,
        "most_values_for_a_box": dict(sorted(itertools.chain(*ledger.by(*box_set, "values for a box")))),
        "boxes_with_id": ledger.total(*box_set, "with id"),
        "classes_without_id": {
            "boxes": ledger.by(*box_set, "without id"),
            "images": ledger.by("output", "image classes without id"),
        },
    }


def feature_facts(ledger: Ledger) -> dict[str, dict[str, dict[str, Any]]]:
    """For the context and the feature lists: each feature's type, the records that have it, and if it is a scalar."""
    found: dict[str, dict[str, dict[str, Any]]] = {"context": {}, "lists": {}}
    for parts, records in ledger.paths("output", "features").items():
        for listed, part in zip(found.values(), parts, strict=True):
            for name, of, is_scalar in part:
                entry = listed.setdefault(name, {"type": of, "records": 0, "scalar": True})
                kinds = {entry["type"], of} - {"none"}
                entry["type"] = "mixed" if len(kinds) > 1 else next(iter(kinds), "none")
                entry["records"] += records
                entry["scalar"] &= is_scalar
    return {where: dict(sorted(listed.items())) for where, listed in found.items()}


def label_map_to_write(ledger: Ledger, given: LabelMap | None) -> LabelMap | None:
    """The one given, unless the records disagree with it; else the records' own, if their ids and texts pair up."""
    pairs = list(ledger.by("input", "class"))
    if given and all(text in ("", given.text_of(id)) or given.id_of(text) == id for id, text in pairs):
        return given
    names = {id: text or str(id) for id, text in pairs}
    is_sound = len(names) == len(pairs) == len(set(names.values())) and all(0 < id < 2**31 for id in names)
    return LabelMap(names) if names and is_sound else None
