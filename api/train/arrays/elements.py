"""From one serialized record to the dict of arrays that `Dataset` gives, by way of the parser that jobs use."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.errors import BadRecord
from ...core.images.masks import mask_pixels
from ...core.images.picture import Picture
from ...core.model import IS_CROWD, OTHER_LABEL, TRACK, Frame, Objects, Origin
from ...core.values import UNTYPED, Features, Values, texts
from ...records.example import Record
from ...records.features import IS_PADDING, ParsedRecord
from ...records.frames import to_frames
from ...records.one_example import decode_one
from ..element_spec import IS_ANNOTATED, ElementSpec
from ..keypoints import with_visibility
from ..options import from_corners
from .fit import Placement, converted, padded, placement, scaled, scaled_mask
from .padding import Array, blank, stacked

if TYPE_CHECKING:  # without a recipe, imgaug is not imported
    from ...augment.recipe import Draw

Element = dict[str, Any]

_DTYPES = {"bytes": object, "int64": np.int64}  # any other feature is float32
_NO_OBJECTS = Objects(np.empty((0, 4)))
_NO_ORIGIN = Origin("")
_ROW = "/row"  # a column that tells, of each object that is left, which of the stored ones it is


class ArrayElements:
    def __init__(self, spec: ElementSpec) -> None:
        self._spec, self._info, self._options = spec, spec.info, spec.options
        self._from_corners = from_corners(spec.options.box_format)

    def __call__(self, serialized: bytes, draw: "Draw | None" = None) -> Element:
        """Raises BadRecord."""
        spec, record = self._spec, decode_one(serialized)
        parsed = self._info.parser.parse(record)
        frames = [self._frame(frame, parsed, step, draw) for step, frame in enumerate(to_frames(parsed, _NO_ORIGIN))]
        element = self._clip(frames, record, parsed) if self._info.is_clips else frames[0]
        if any(spec.classes["images"]):
            element["label"] = self._label(record, parsed)
        return {name: self._feature(name, record, parsed) for name in spec.other_features} | element

    def _frame(self, frame: Frame, parsed: ParsedRecord, step: int, draw: "Draw | None") -> Element:
        spec, options = self._spec, self._options
        place = placement(frame.picture, options)
        stored_objects = self._objects(frame, parsed)
        objects = self._prepared(stored_objects, frame.picture, place)
        picture = converted(scaled(frame.picture, place), spec.shape[2], spec.bits)
        if draw:
            after = draw.apply(Frame(picture, (objects,)), step).frame
            place = placement(after.picture, options)
            picture, objects = scaled(after.picture, place), after.objects[0]
        image = padded(picture.pixels, place, options)
        if not self._info.box_set:
            return {"image": image}
        stored = parsed.frames[step].features
        features = {name: self._box_feature(name, stored, len(stored_objects), objects) for name in spec.box_features}
        return features | self._labels(objects, place, *image.shape[:2]) | {"image": image}

    def _objects(self, frame: Frame, parsed: ParsedRecord) -> Objects:
        """Those of the dataset's set of boxes."""
        wanted = self._info.box_set
        for box_set, objects in zip(parsed.layout.box_sets, frame.objects, strict=True):
            if wanted and box_set.coordinates == wanted.coordinates:
                return objects
        return _NO_OBJECTS

    def _prepared(self, objects: Objects, picture: Picture, place: Placement) -> Objects:
        """Those that have an area, with their masks as pixels or without any."""
        if objects.masks is not None:
            wanted = objects.masks if self._spec.masks else ()
            masks = [scaled_mask(mask_pixels(mask, picture.width, picture.height), place) for mask in wanted]
            objects = replace(objects, masks=masks or None)
        if self._spec.box_features:
            objects = replace(objects, columns={**objects.columns, _ROW: np.arange(len(objects))})
        if self._info.needs_parser:
            objects = objects.select((objects.boxes[:, :2] < objects.boxes[:, 2:]).all(axis=1))
        return objects

    def _labels(self, objects: Objects, place: Placement, height: int, width: int) -> Element:
        spec, most, count = self._spec, self._spec.most_boxes, len(objects)
        x, y = (1, 1) if self._options.units == "pixels" else (width, height)
        scale, offset = (place.width / x, place.height / y), (place.left / x, place.top / y)
        boxes, box_mask = np.zeros((most, 4), np.float32), np.zeros(most, bool)
        boxes[:count] = (objects.boxes * (scale * 2) + offset * 2).dot(self._from_corners)
        box_mask[:count] = True
        labels: Element = {"boxes": boxes, "box_mask": box_mask}
        if any(spec.classes["boxes"]):
            labels["labels"] = self._for_each_box(self._class_ids(objects))
        if spec.is_crowd:
            labels["is_crowd"] = self._for_each_box(objects.columns.get(IS_CROWD, ())) > 0
        if spec.track_ids:
            labels["track_ids"] = self._for_each_box(objects.columns.get(TRACK, ()))
        if spec.masks:
            labels["masks"] = np.zeros((most, height, width), np.uint8)
            for row, mask in zip(labels["masks"], objects.masks or (), strict=False):
                row[place.region] = scaled_mask(np.asarray(mask), place)
        if spec.keypoints:
            labels["keypoints"] = np.zeros((most, self._info.values_for_a_box(spec.keypoints[0]), 3), np.float32)
            if objects.keypoints is not None:
                points = with_visibility(objects.keypoints * scale + offset, objects)
                labels["keypoints"][:count, : points.shape[1]] = points
        return labels

    def _for_each_box(self, numbers: Any) -> Array:
        column = blank([self._spec.most_boxes], np.int64)
        column[: len(numbers)] = numbers
        return column

    def _class_ids(self, objects: Objects) -> Any:
        ids = objects.class_ids or objects.columns.get(OTHER_LABEL, ())
        if named := self._spec.class_ids.get("boxes"):
            stored = ids if len(ids) else [-1] * len(objects)
            names = objects.class_names or [""] * len(objects)
            return [id if id >= 0 else named.get(name, -1) for id, name in zip(stored, names, strict=True)]
        return ids

    def _box_feature(self, name: str, stored: Features, count: int, objects: Objects) -> Array:
        """Of its values for `count` stored boxes, those of the objects that are left. A recipe updates `area`."""
        box_set, dtype, values = self._info.box_set, self._dtype(name), stored.get(name, UNTYPED)
        assert box_set
        table = np.empty((0, 0), dtype)
        if len(objects) and len(values):
            rows = objects.columns[_ROW]
            column = objects.columns.get(box_set.column_names.get(name, ""))
            table = (
                np.array(values, dtype).reshape(count, -1)[rows] if column is None else column.reshape(len(rows), -1)
            )
        if self._spec.is_one_for_each_box(name):
            return stacked(list(table), dtype, (self._spec.most_boxes, 1))[:, 0]
        width = self._info.values_for_a_box(name) or None
        if name in box_set.coordinates:
            width = box_set.row_length or max(table.shape[1], max(box_set.columns) + 1)
        return stacked(list(table), dtype, (self._spec.most_boxes, width))

    def _clip(self, frames: list[Element], record: Record, parsed: ParsedRecord) -> Element:
        if len(shapes := {frame["image"].shape for frame in frames}) > 1:
            raise BadRecord("frames of different sizes", f"they are {sorted(shapes)}. Give size=(height, width).")
        length, lists = self._spec.frames or len(frames), self._info.lists
        clip = {
            name: stacked([frame[name] for frame in frames], first.dtype, (length, *[None] * first.ndim))
            for name, first in frames[0].items()
        }
        clip["frame_mask"] = np.arange(length) < len(frames)
        if IS_PADDING in lists:
            clip["frame_mask"] &= stacked(_steps(IS_PADDING, record, parsed), np.int64, (length, 1))[:, 0] < 1
        if "box_mask" in clip and IS_ANNOTATED in lists:
            flags = stacked(_steps(IS_ANNOTATED, record, parsed), np.int64, (length, 1))[:, 0]
            clip["is_annotated"] = (flags > 0) | clip["box_mask"].any(axis=1)
        return clip

    def _label(self, record: Record, parsed: ParsedRecord) -> Any:
        id, text = self._spec.classes["images"]
        ids = np.array(self._feature(id, record, parsed), np.int64) if id else None
        if not text:
            return ids
        stored, known = np.array(self._feature(text, record, parsed), object), self._spec.class_ids["images"]
        named = np.reshape(np.array([known.get(name, -1) for name in texts(list(stored.flat))], np.int64), stored.shape)
        return named if ids is None else np.where(ids < 0, named, ids)

    def _feature(self, name: str, record: Record, parsed: ParsedRecord) -> Array:
        """A feature that is not about the boxes, without an axis for its values if it never has several."""
        info, dtype = self._info, self._dtype(name)
        width = 1 if info.features[name].scalar else None
        if info.is_clips and info.is_by_frame(name):
            table = stacked(_steps(name, record, parsed), dtype, (self._spec.frames or len(parsed.frames), width))
        elif name in info.lists:
            table = stacked(list(map(_array, (record.lists or {}).get(name, []))), dtype, (None, width))
        else:
            table = stacked([_array(record.context.get(name, UNTYPED))], dtype, (1, width))[0]
        return table[..., 0] if width else table

    def _dtype(self, name: str) -> Any:
        return _DTYPES.get(self._info.features[name].type, np.float32)


def _steps(name: str, record: Record, parsed: ParsedRecord) -> list[Array]:
    """A feature's values in each frame, or the steps of a list that the parser does not give to the frames."""
    if any(name in frame.features for frame in parsed.frames):
        return [_array(frame.features.get(name, UNTYPED)) for frame in parsed.frames]
    return list(map(_array, (record.lists or {}).get(name, [])))


def _array(values: Values) -> Array:
    return np.array(values, object) if isinstance(values, list) else values
