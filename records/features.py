"""A record cut into its frames, each still as named features: the step between a record and the model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..core.images.codec import ImageInfo
from ..core.model import Boxes
from ..core.values import UNTYPED, Features, Values, same, texts
from .example import Record
from .layout import split_frames
from .layout.detect import Layout, Signature
from .layout.image_metadata import describe

SOURCE_FILE, SOURCE_RECORD, COPY = "augbeam/source_file", "augbeam/source_record", "augbeam/copy"
TO_SOURCE = "augbeam/to_source"  # a 3 x 3 matrix, row by row, from a tile's or resized picture's pixels to its source's
SOURCE_SIZE = "augbeam/source_size"  # height and width
TILE_OFFSET = "augbeam/tile_offset"  # x and y
PROVENANCE = SOURCE_FILE, SOURCE_RECORD, COPY, TO_SOURCE, SOURCE_SIZE, TILE_OFFSET  # a later job drops these
IS_PADDING = "augbeam/is_padding"
KEY = "augbeam/key"  # for a later job, where the frames' names do not tell it
# Where a whole image or clip has its class: the feature of ids, and that of texts.
IMAGE_CLASSES = (
    ("image/class/label", "image/class/text"),
    ("clip/label/index", "clip/label/string"),
    ("image/label/index", "image/label/string"),
    ("label", "label"),
)
_SMALLEST_MAP = 1024  # pixels; below this, any list might happen to be as long as the image


@dataclass(frozen=True, eq=False)
class FrameFeatures:
    features: Features
    shared: Features  # the context of the sequence that it is part of
    layout: Layout
    image: ImageInfo  # with the height and width that its labels refer to
    boxes: tuple[Boxes, ...]  # for each of the layout's box sets
    derived: Mapping[str, str]  # those of the layout's derived features that really describe the image
    as_shown: bool = False  # labels refer to the picture as its orientation tag turns it

    @property
    def name(self) -> str | None:
        values = self.features.get(self.layout.filename or "", [])
        return texts(values)[0] or None if len(values) == 1 else None

    @property
    def box_count(self) -> int:
        return sum(map(len, self.boxes))

    def value(self, feature: str) -> Values:
        return self.features.get(feature, self.shared.get(feature, UNTYPED))

    def classes(self) -> list[str]:
        """The class of each box, through all the sets."""
        pairs = zip(self.layout.box_sets, self.boxes, strict=True)
        return [name for box_set, boxes in pairs for name in box_set.classes(self.features, len(boxes))]

    @property
    def is_raw(self) -> bool:
        return self.image.format.startswith("raw")

    def attached_images(self) -> Iterator[bytes]:
        """Its encoded layers and masks."""
        masks = filter(None, (box_set.masks for box_set in self.layout.box_sets))
        for name in (*(() if self.is_raw else self.layout.layers), *masks):
            if isinstance(values := self.features.get(name), list):
                yield from values

    def described(self, features: Features) -> Features:
        """These features, with those that describe the image saying what is now true of it."""
        data = self.features[self.layout.image]
        stale = self.derived.keys() & features.keys()
        return features | {name: describe(self.derived[name], features[name], self.image, data) for name in stale}


@dataclass(frozen=True, eq=False)
class ParsedRecord:
    """The frames of one record."""

    frames: list[FrameFeatures]
    parts: split_frames.Parts
    signature: Signature

    @property
    def layout(self) -> Layout:
        return self.parts.layout

    def length(self, frame: FrameFeatures, feature: str) -> int:
        """The values that a feature has in a frame or, for a feature list that is not by frame, its steps."""
        return len(self.parts.loose[feature] if feature in self.parts.loose else frame.value(feature))

    def unmovable(self) -> Iterator[str]:
        """Features that seem to point into the image, and that would not follow its pixels."""
        layout, first = self.layout, self.frames[0]
        for name in layout.spatial:
            holders = [frame.value(name) for frame in self.frames] + self.parts.loose.get(name, [])
            if any(any(values) if isinstance(values, list) else len(values) for values in holders):
                yield name
        pixels = first.image.height * first.image.width
        for name in layout.unclaimed if pixels >= _SMALLEST_MAP else ():
            values = first.value(name)
            size = len(values[0] if isinstance(values, list) and values else values)
            if size and size % pixels == 0 and name not in layout.spatial:
                yield name
        yield from (name for name in layout.layers if name in self.parts.loose)
        for index, box_set in enumerate(layout.box_sets):
            if names := box_set.feature("keypoint/text"):
                listed = [(frame.features.get(names, []), len(frame.boxes[index])) for frame in self.frames]
                if any(count and list(v) != list(v[: len(v) // count]) * count for v, count in listed):
                    yield names  # objects that name different keypoints cannot be mirrored as one table


def join_frames(frames: Sequence[FrameFeatures], like: split_frames.Parts, noted: Features) -> Record:
    """A record of the form that they were cut from. `noted` joins what they share."""
    shared = frames[0].described(frames[0].shared)
    features = [frame.described(frame.features) for frame in frames]
    for name in shared.keys() & frames[0].derived.keys():
        each = [frame.described({name: shared[name]}) for frame in frames]
        if not all(same(one[name], shared[name]) for one in each):  # so no one value is true of all the frames
            features = [own | one for own, one in zip(features, each, strict=True)]
            del shared[name]
    return split_frames.join(like._replace(shared=shared | noted, frames=features))
