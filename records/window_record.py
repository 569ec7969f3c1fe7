"""A window as a SequenceExample in the TF Object Detection API's layout, whatever layout its frames came in."""

import functools
from collections.abc import Sequence

import numpy as np

from ..core.errors import DataError
from ..core.model import CORNERS, Boxes
from ..core.values import UNTYPED, Features, Values, floats, ints, kind, same, texts, typed
from .example import Record
from .features import FrameFeatures
from .layout.box_set import BoxSet
from .layout.detect import Layout, sides_of_layers
from .layout.find_boxes import PER_FRAME, USUAL_PREFIXES

_WEIGHTS = "region/label/confidence"
_SEGMENT_ENDS = "segment/start/index", "segment/end/index"


def assemble(frames: Sequence[FrameFeatures], key: str, numbers: Sequence[int], first_step: int = 0) -> Record:
    """The frames are encoded images of one size. `numbers` stand in for timestamps where they have none."""
    if not all(-(2**63) <= number < 2**63 for number in numbers):
        numbers = range(len(frames))
    steps = [_step(frame, number) for frame, number in zip(frames, numbers, strict=True)]
    shared = [_described(frame.shared, frame) for frame in frames]
    context: Features = {}
    for name in sorted(set().union(*shared)):
        each = [features.get(name, UNTYPED) for features in shared]
        if all(values is each[0] or same(values, each[0]) for values in each):
            context[name] = each[0]
        elif not name.startswith("clip/") or "/label/" in name:  # the frames come from records that differ in it
            for step, values in zip(steps, each, strict=True):
                step.setdefault(name, values)
    if any("region/timestamp" in step for step in steps):  # every frame now has a step of regions
        for step in steps:
            step.setdefault("region/timestamp", step["image/timestamp"])
            step.setdefault("region/num_regions", ints([len(step["region/bbox/xmin"])]))
    if any(len(step.get(_WEIGHTS, [])) for step in steps):  # the decoder would pad a step without them with 0
        for step in steps:
            if not len(step.get(_WEIGHTS, [])):
                step[_WEIGHTS] = floats(np.ones(len(step["region/bbox/xmin"])))
    lists = {name: [step.get(name, UNTYPED) for step in steps] for name in set().union(*steps)}
    for name in [name for name, listed in lists.items() if listed[1:] and len(set(map(kind, listed))) > 1]:
        lists[name] = typed(lists[name])
        if len(kinds := set(map(kind, lists[name]))) > 1:
            raise DataError(
                f"{name!r} is {' and '.join(sorted(kinds))} in different frames of the key {key!r}, and one feature "
                "list cannot be both. Write it with one type, or name it in input.layout.drop."
            )
    image = frames[0].image
    context.setdefault("clip/media_id", [(key.rstrip("_-. /") or key or "clip").encode()])
    context |= {
        "clip/frames": ints([len(frames)]),
        "clip/start/timestamp": steps[0]["image/timestamp"],
        "clip/end/timestamp": steps[-1]["image/timestamp"],
        "image/height": ints([image.height]),
        "image/width": ints([image.width]),
        "image/channels": ints([image.channels]),
        "image/format": [image.format.encode()],
    }
    return Record(context | _segments(context, first_step, len(frames)), lists)


def _step(frame: FrameFeatures, number: int) -> Features:
    layout = frame.layout
    step = _described(frame.features, frame)
    step["image/encoded"] = step.pop(layout.image)
    main = layout.box_sets[0] if layout.box_sets and layout.box_sets[0].is_truth else None
    for box_set, boxes in zip(layout.box_sets[1:], frame.boxes[1:], strict=True):
        if len(box_set.coordinates) == 1:  # packed rows are known for boxes only beside TFDS's own image feature
            step.pop(box_set.coordinates[0], None)
            step |= _corners(box_set.prefix, boxes)
    for other in _in_the_way(layout, tuple(step), "objects/label" in frame.features):
        step[f"other/{other}"] = step.pop(other)
    name = step.pop(layout.filename or "", [])
    step["image/filename"] = [text.encode() for text in texts(name)] if kind(name) != "bytes" else name
    step["image/filename"] = step["image/filename"][:1] or [b""]
    if len(step.get("image/timestamp", [])) != 1:
        step["image/timestamp"] = ints([number])
    has_boxes = main is not None and any(name in step for name in main.coordinates)
    if not len(step.get("region/is_annotated", [])):
        step["region/is_annotated"] = ints([has_boxes])
    boxes = frame.boxes[0] if main else np.empty((0, 4))
    if main:
        _rename_objects(step, main, len(boxes))
    step.setdefault("region/label/string", [])
    return step | _corners("region/", boxes)


@functools.lru_cache(maxsize=256)
def _in_the_way(layout: Layout, names: tuple[str, ...], has_tfds_labels: bool) -> list[str]:
    """The features that a reader would take for lists of the window's own boxes, and that are not."""
    return [name for name in names if _is_in_the_way(name, layout, has_tfds_labels)]


def _is_in_the_way(name: str, layout: Layout, has_tfds_labels: bool) -> bool:
    if not name.startswith(USUAL_PREFIXES) or name in layout.kept or name.rpartition("/")[2] in PER_FRAME:
        return False
    for index, box_set in enumerate(layout.box_sets):
        if name in (*box_set.coordinates, *box_set.lists, *box_set.counts) or name.startswith(f"{box_set.prefix}bbox/"):
            return index > 0 and name.startswith("region/")
    return not (name.startswith("objects/") and has_tfds_labels)  # those are of a whole image


def _corners(prefix: str, boxes: Boxes) -> Features:
    columns = boxes.T.astype(np.float32)
    return {f"{prefix}bbox/{corner}": columns[index] for index, corner in enumerate(CORNERS)}


def _rename_objects(step: Features, box_set: BoxSet, count: int) -> None:
    names = step.get(box_set.text or "", [])
    if not (isinstance(names, list) and len(names) == count and all(names)):  # the decoder needs them
        names = [name.encode() for name in box_set.classes(step, count)]
    stored = [step.pop(name, UNTYPED) for name in box_set.coordinates]
    if box_set.row_length and box_set.row_length > 4 and not isinstance(stored[0], list):
        others = np.delete(stored[0].reshape(-1, box_set.row_length), box_set.columns, axis=1)
        step[f"region/{box_set.coordinates[0]}/other_columns"] = others.ravel()
    ids, _ = step.pop(box_set.label or "", None), step.pop(box_set.text or "", None)
    if ids is not None and kind(ids) != "bytes":
        step["region/label/index"] = ids
    step["region/label/string"] = names
    if len(weights := step.get(box_set.feature("weight") or "", [])):
        step.setdefault(_WEIGHTS, weights)
    for name, role in box_set.lists.items():
        if name in step and not name.startswith(USUAL_PREFIXES):  # so that it is still known to go with the boxes
            step[f"region/{role}"] = step.pop(name)


def _described(features: Features, frame: FrameFeatures) -> Features:
    """Without the image's size and format, which the context says once for the whole window."""
    of_layers = sides_of_layers(frame.layout.layers) if frame.layout.layers else ()
    kept = {n: values for n, values in features.items() if frame.derived.get(n, "sha256") == "sha256" or n in of_layers}
    return frame.described(kept)


def _segments(context: Features, first_step: int, frames: int) -> dict[str, Values]:
    """MediaSequence's segments count steps from the record's start, so they are cut to the window too."""
    starts, ends = (context.get(name, []) for name in _SEGMENT_ENDS)
    if isinstance(starts, list) or isinstance(ends, list) or len(starts) != len(ends):
        return {}
    kept = np.flatnonzero((ends >= first_step) & (starts < first_step + frames))
    cut: dict[str, Values] = {
        name: [values[index] for index in kept] if isinstance(values, list) else values[kept]
        for name, values in context.items()
        if name.startswith("segment/") and len(values) == len(starts)
    }
    return cut | {name: (np.asarray(cut[name]) - first_step).clip(0, frames - 1) for name in _SEGMENT_ENDS}
