"""From serialized records to clips, with each one counted as read and each bad one set aside."""

from typing import NamedTuple

from ..core.errors import BadRecord
from ..core.images import codec
from ..core.ledger import Ledger, Origin
from ..core.storage.location import Blob
from ..core.values import texts
from ..records.clips import Clip, Frame
from ..records.example import Record, decode
from ..records.parser import Parser
from ..sources.reading import Stored, count_unreadable


class Decoded(NamedTuple):
    origin: Origin
    place: int
    blob: Blob
    clip: Clip
    data: bytes  # what the blob points at


class Refused(NamedTuple):
    """A bad record whose features could be read, so that the gap it leaves in its key's frames can be found."""

    origin: Origin
    record: Record


def decode_batch(batch: list[Stored], ledger: Ledger, parser: Parser, check_pixels: bool) -> list[Decoded | Refused]:
    """`check_pixels` also decodes every image, to find damage that its headers do not show."""
    results: list[Decoded | Refused] = []
    for stored, record in zip(batch, decode(one.data for one in batch), strict=True):
        if isinstance(record, BadRecord):
            count_unreadable(ledger, stored.origin, record, stored.blob)
            continue
        try:
            clip = parser.parse(record)
            if check_pixels:
                _check_pixels(clip)
        except BadRecord as fault:
            count_unreadable(ledger, stored.origin, fault, stored.blob, *parser.rough_counts(record))
            results.append(Refused(stored.origin, record))
        else:
            _count(clip, ledger)
            results.append(Decoded(stored.origin, stored.place, stored.blob, clip, stored.data))
    return results


def _check_pixels(clip: Clip) -> None:
    for frame in clip.frames:
        own = frame.features[frame.layout.image]
        for data in (*(own if isinstance(own, list) and not frame.is_raw else ()), *frame.attached_images()):
            codec.check_decodes(data)


def _count(clip: Clip, ledger: Ledger) -> None:
    layout = clip.layout
    ledger.add("records", "read")
    ledger.add("frames", "read", count=len(clip.frames))
    ledger.add("input", "layout", *layout.outline)
    ledger.add("input", "features", clip.signature.context, clip.signature.lists or ())
    ledger.add_each("input", "unmovable", of=set(clip.unmovable()))
    ledger.add_each("input", "uncuttable", of=(n for n, v in clip.parts.loose.items() if v and n not in layout.kept))
    if clip.empty_boxes:
        ledger.add_each("boxes", "read", of=clip.empty_boxes)
        ledger.drop("zero area", 0, clip.empty_boxes)
    for frame in clip.frames:
        ledger.add("input", "layers", count=sum(len(frame.features.get(name, [])) for name in layout.layers))
        if frame.box_count:
            _count_objects(clip, frame, ledger)


def _count_objects(clip: Clip, frame: Frame, ledger: Ledger) -> None:
    layout, features = clip.layout, frame.features
    ledger.add_each("boxes", "read", of=frame.classes())
    for box_set, boxes in zip(layout.box_sets, frame.boxes, strict=True):
        if (keypoints := box_set.keypoints_of_one(features, len(boxes)))[1]:
            ledger.add("input", "keypoints", *keypoints)
    first, count = layout.box_sets[0], len(frame.boxes[0])
    names = texts(features.get(first.text or "", [])) or [""] * count
    ledger.add_each("input", "class", of=zip(first.ids(features), names, strict=False))
    if count and not clip.empty_boxes and layout.name != "tfds":  # other lists may be about the boxes, by any name
        has_classes = first.label in features or first.text in features
        ledger.add("input", "box count", count, bool(first.prefix) and has_classes)
        ledger.add_each("input", "one for each box", of=(n for n in layout.unclaimed if clip.length(frame, n) == count))
