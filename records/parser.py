"""From a decoded record to checked frames."""

from dataclasses import dataclass

from ..core.errors import BadRecord
from ..core.images import codec
from ..core.images.codec import ImageInfo
from ..core.label_map import LabelMap
from ..core.manifest import Manifest
from ..core.settings.layout import LayoutMapping
from ..core.values import EMPTY, Features, Values, kind, texts
from .example import Record
from .features import PROVENANCE, FrameFeatures, ParsedRecord
from .layout import split_frames
from .layout.detect import Layout, find_layout, signature_of
from .layout.find_boxes import matching
from .layout.image_metadata import about_the_image, is_sized_as_shown
from .parse_boxes import parse_boxes
from .raw_pixels import probe_raw


@dataclass(frozen=True)
class Parser:
    layout: LayoutMapping | str = "auto"
    label_map: LabelMap | None = None
    clips_boxes: bool = False

    @classmethod
    def of_dataset(cls, manifest: Manifest) -> "Parser":
        """For the records that a job wrote."""
        mapping = manifest.layout.mapping
        return cls(LayoutMapping.checked(mapping, "layout.mapping") if mapping else "auto")

    def parse(self, record: Record) -> ParsedRecord:
        """Raises BadRecord."""
        dropped = self.layout.drop if isinstance(self.layout, LayoutMapping) else ()
        record = _without(record, dropped)
        signature = signature_of(record)
        layout = find_layout(signature, self.layout)
        parts = split_frames.cut(record, layout)
        if not parts.frames:
            raise BadRecord("no image", f"the feature list {layout.image!r} has no steps.")
        parsed = ParsedRecord([], parts, signature)
        for step, features in enumerate(parts.frames):
            try:
                parsed.frames.append(self._frame(features, parts))
            except BadRecord as fault:
                where = f"in step {step}, " if parts.frames[1:] else ""
                raise BadRecord(fault.reason, where + fault.detail) from None
        return parsed

    def rough_counts(self, record: Record) -> tuple[int, int]:
        """The frames and the boxes in a bad record, as far as they can be told."""
        try:
            layout, _, frames, *_ = split_frames.cut(record, find_layout(signature_of(record), self.layout))
        except BadRecord:
            return 1, 0
        lengths = [(one, len(frame.get(one.coordinates[0], []))) for frame in frames for one in layout.box_sets]
        return max(len(frames), 1), sum(n if one.coordinates[1:] else n // (one.row_length or 4) for one, n in lengths)

    def name_of(self, record: Record) -> str | None:
        """A bad Example's filename."""
        try:
            layout = find_layout(signature_of(record), self.layout)
        except BadRecord:
            return None
        return next(iter(texts(record.context.get(layout.filename or "", []))), None)

    def _frame(self, features: Features, parts: split_frames.Parts) -> FrameFeatures:
        layout = parts.layout
        known = parts.shared | features
        stored = features.get(layout.image, [])
        image = _probe(stored, layout, known)
        as_shown = is_sized_as_shown(layout.derived, known, image)
        if as_shown and image.is_sideways:
            image = image._replace(height=image.width, width=image.height)
        all_boxes = tuple(
            parse_boxes(features, one, layout, image, self.label_map, self.clips_boxes) for one in layout.box_sets
        )
        if layout.required and not len(all_boxes[0]):
            features.update({name: EMPTY[of] for name, of in layout.required.items() if name not in features})
        derived = about_the_image(layout.derived, known, image, stored)
        frame = FrameFeatures(features, parts.shared, layout, image, all_boxes, derived, as_shown)
        for name in () if frame.is_raw else layout.layers:
            if len(layer := features.get(name, [])) and kind(layer) != "bytes":
                raise BadRecord("wrong type", f"{name!r} holds numbers, where encoded images are expected.")
        for data in frame.attached_images():
            try:
                codec.probe(data)
            except BadRecord as fault:
                raise BadRecord(fault.reason, f"in a mask or an extra channel, {fault.detail}") from None
        return frame


def _without(record: Record, patterns: tuple[str, ...]) -> Record:
    """Also without what an earlier job noted about where the record came from: this job notes it anew."""
    names = record.context.keys() | (record.lists or {}).keys()
    unwanted = names.intersection(PROVENANCE).union(matching(names, patterns) if patterns else ())
    if not unwanted:
        return record
    lists = {name: steps for name, steps in (record.lists or {}).items() if name not in unwanted}
    return Record({name: values for name, values in record.context.items() if name not in unwanted}, lists or None)


def _probe(values: Values, layout: Layout, known: Features) -> ImageInfo:
    if not len(values) or (isinstance(values, list) and not values[0]):
        raise BadRecord("empty image", f"{layout.image!r} holds no bytes. Export the data again, with its images.")
    if isinstance(values, list) and len(values) > 1:
        raise BadRecord("several images", f"one frame of {layout.image!r} holds {len(values)} values.")
    try:
        if not isinstance(values, list):
            raise BadRecord("not an image", f"it holds {len(values)} numbers")
        return codec.probe(values[0])
    except BadRecord as fault:
        if layout.raw and (info := probe_raw(values, layout.raw, known)):
            return info
        if fault.reason != "not an image":
            raise
        raise BadRecord(
            fault.reason,
            f"in {layout.image!r}, {fault.detail}, nor pixels of a stated shape. For bare pixels, give their "
            "height, width, channels and dtype in input.layout.raw.",
        ) from None
