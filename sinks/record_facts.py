"""What readers of the shards want to know before they open one."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.ledger import Tally, counter
from ..core.manifest import Feature, FeatureFacts, ImageFacts
from ..core.values import kind, texts
from ..records.example import Record
from ..records.features import IMAGE_CLASSES, FrameFeatures

Listing = tuple[tuple[str, str, bool], ...]  # each feature's name and kind, and whether it holds one value
_OF_AN_IMAGE = ("format", "height", "width", "channels", "bits")


@dataclass
class BoxSetFacts(Tally):
    """What it takes to give the lists of a set of boxes a fixed shape, and every class a number."""

    in_a_frame: Counter[int] = counter()
    values_for_a_box: Counter[tuple[tuple[str, int], ...]] = counter()  # by each list's role
    with_id: int = 0
    without_id: Counter[str] = counter()  # by class


@dataclass
class RecordFacts(Tally):
    layouts: Counter[tuple[str, str, str]] = counter()
    features: Counter[tuple[Listing, Listing]] = counter()  # of the context, and of the feature lists
    images: Counter[tuple[Any, ...]] = counter()  # by _OF_AN_IMAGE
    lengths: Counter[int] = counter()  # frames in a record
    uneven_records: int = 0  # whose frames differ in size
    box_sets: dict[str, BoxSetFacts] = field(default_factory=dict)  # by first coordinate; "" for the layout's first
    image_classes_without_id: Counter[str] = counter()

    def count(self, record: Record, frames: Sequence[FrameFeatures], layout: tuple[str, str, str]) -> None:
        context = tuple([(name, kind(values), len(values) == 1) for name, values in record.context.items()])
        lists = tuple(
            [
                (name, kind(steps[0]) if steps else "none", set(map(len, steps)) <= {1})
                for name, steps in sorted((record.lists or {}).items())
            ]
        )
        self.layouts[layout] += 1
        self.features[context, lists] += 1
        self.lengths[len(frames)] += 1
        self.uneven_records += len({frame.image[1:3] for frame in frames}) > 1
        for frame in frames:
            self.images[frame.image[:5]] += 1
            self._count_labels(frame)

    def of_images(self) -> ImageFacts:
        seen = {fact: sorted(set(own)) for fact, own in zip(_OF_AN_IMAGE, zip(*self.images, strict=True), strict=True)}
        name = min(self.box_sets, default="")
        boxes = self.box_sets.get(name, BoxSetFacts())
        facts: dict[str, list[Any]] = seen | {"frames": list(self.lengths)}
        common: dict[str, Any] = {fact: None if own[1:] else own[0] for fact, own in facts.items()}
        return ImageFacts(
            **common,
            most_frames=max(self.lengths),
            box_set=name or None,
            most_boxes=max(boxes.in_a_frame, default=0),
            seen={fact: seen[fact] for fact in ("format", "channels", "bits")},
            size_changes_in_a_record=self.uneven_records > 0,
            most_values_for_a_box=dict(sorted(itertools.chain(*boxes.values_for_a_box))),
            boxes_with_id=boxes.with_id,
            classes_without_id={
                "boxes": dict(sorted(boxes.without_id.items())),
                "images": dict(sorted(self.image_classes_without_id.items())),
            },
        )

    def of_features(self) -> FeatureFacts:
        found: tuple[dict[str, Feature], dict[str, Feature]] = {}, {}
        for listings, records in self.features.items():
            for features, listing in zip(found, listings, strict=True):
                for name, of, is_scalar in listing:
                    feature = features.setdefault(name, Feature(type=of, records=0, scalar=True))
                    kinds = {feature.type, of} - {"none"}
                    feature.type = "mixed" if len(kinds) > 1 else next(iter(kinds), "none")
                    feature.records += records
                    feature.scalar &= is_scalar
        context, lists = (dict(sorted(features.items())) for features in found)
        return FeatureFacts(context=context, lists=lists)

    def _count_labels(self, frame: FrameFeatures) -> None:
        features, box_sets = frame.features, frame.layout.box_sets
        for box_set, boxes in zip(box_sets, frame.boxes, strict=True):
            if count := len(boxes):
                name = "" if box_set is box_sets[0] else box_set.coordinates[0]
                facts = self.box_sets.get(name) or self.box_sets.setdefault(name, BoxSetFacts())
                facts.in_a_frame[count] += 1
                roles = box_set.lists.items()
                facts.values_for_a_box[tuple((r, len(features[n]) // count) for n, r in roles if n in features)] += 1
                ids = features.get(box_set.label or "", [])
                if not len(ids) or isinstance(ids, list):
                    facts.without_id.update(box_set.classes(features, count))
                else:
                    facts.with_id += count
        of_boxes = box_sets[0].lists if box_sets else {}
        for id_name, text_name in IMAGE_CLASSES:
            if isinstance(named := frame.value(text_name), list) and text_name not in of_boxes:
                ids = frame.value(id_name)
                if not len(ids) or isinstance(ids, list):
                    self.image_classes_without_id.update(texts(named))
