"""One set of boxes in a frame: checked, and given its classes."""

from collections.abc import Mapping

from ..core.errors import BadRecord
from ..core.images.codec import ImageInfo
from ..core.label_map import LabelMap
from ..core.model import Boxes
from ..core.text import tidy
from ..core.values import Features, Values, ints, kind, texts
from .layout.box_set import BoxSet, checked
from .layout.detect import Layout


def parse_boxes(
    features: Features,
    box_set: BoxSet,
    layout: Layout,
    image: ImageInfo,
    label_map: LabelMap | None,
    clips: bool,
) -> Boxes:
    """Raises BadRecord. `features` are mended to match."""
    stored = box_set.read(features, image.height, image.width)
    boxes = checked(stored, image.height, image.width, box_set, clips)
    box_set.check_lists(features, len(boxes))
    _check_shapes(features, box_set, len(boxes), image)
    if label_map and box_set is layout.box_sets[0]:
        from_zero = layout.name == "tfds" and label_map.kind != "pbtxt"  # its labels are places in the list
        _name_classes(features, box_set, label_map, from_zero)
    if boxes is not stored:
        box_set.write(features, boxes, image.height, image.width)
    return boxes


def _check_shapes(features: Features, box_set: BoxSet, count: int, image: ImageInfo) -> None:
    masks = features.get(box_set.masks or "", [])
    if not isinstance(masks, list) and len(masks) not in (0, count * image.height * image.width):
        raise BadRecord(
            "mismatched lists",
            f"{box_set.masks!r} has {len(masks)} values, not {count} masks of {image.width}x{image.height}.",
        )
    for name in (*(box_set.keypoints or ()), box_set.feature("area")) if count else ():
        if isinstance(values := features.get(name or ""), list) and values:
            raise BadRecord("wrong type", f"{name!r} holds bytes, where numbers are expected.")


def _name_classes(features: Features, box_set: BoxSet, label_map: LabelMap, from_zero: bool) -> None:
    """Fill in whichever of id and text is missing, and make ids agree with the label map."""
    label, text = box_set.label, box_set.text
    if not label or not text or (label not in features and text not in features):
        return
    ids, names = features.setdefault(label, ints([])), features.setdefault(text, [])
    if len(names) and not len(ids):
        found = {name: label_map.id_of(name) for name in texts(names)}
        _check_known(found)
        features[label] = ints([found[name] for name in texts(names)]) - from_zero  # type: ignore[arg-type]
    elif kind(ids) == "int64" and len(ids) and (not any(map(tidy, texts(names))) or _are_ids(names, ids, label_map)):
        named = {number: label_map.text_of(number + from_zero) for number in map(int, ids)}
        _check_known(named)
        features[text] = [str(named[int(number)]).encode() for number in ids]
    elif kind(ids) == "int64":
        pairs = list(zip(map(int, ids), texts(names), strict=False))
        mapped = {pair: _mapped_id(pair[0] + from_zero, pair[1], label_map) - from_zero for pair in set(pairs)}
        if len(pairs) == len(ids) and any(pair[0] != number for pair, number in mapped.items()):
            features[label] = ints([mapped[pair] for pair in pairs])


def _mapped_id(number: int, name: str, label_map: LabelMap) -> int:
    """The text says what an object is, so the label map's id for that wins over the record's."""
    if (own := label_map.text_of(number)) == name or not tidy(name):
        return number
    if (mapped := label_map.id_of(name)) is None and own is not None:
        cause = f"class {name!r} is not in the label map, which gives its id, {number}, to {own!r}. Add it there."
        raise BadRecord("unknown class", cause)
    return number if mapped is None else mapped


def _are_ids(names: Values, ids: Values, label_map: LabelMap) -> bool:
    """A window whose boxes had only ids has those as their texts."""
    return texts(names) == texts(ids) and all(label_map.id_of(name) is None for name in texts(names))


def _check_known(found: Mapping[str, object] | Mapping[int, object]) -> None:
    for stored, other in found.items():
        if other is None:
            hint = "; a list of names counts from 1, and a .pbtxt file can give any id" * (stored == 0)
            raise BadRecord("unknown class", f"class {stored!r} is not in the label map. Add it there{hint}.")
