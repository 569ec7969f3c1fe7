"""From one serialized record to the dict of arrays that `Dataset` gives, by way of the parser that jobs use."""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...augment.pixels.canvas import Canvas
from ...augment.pixels.threads import one_thread
from ...core.errors import BadRecord
from ...core.images.masks import mask_pixels
from ...core.images.picture import Picture
from ...core.model import IS_CROWD, OTHER_LABEL, TRACK, Frame, Objects, Origin, edited
from ...core.values import UNTYPED, Features, Values, texts
from ...records.example import Record
from ...records.features import IS_PADDING
from ...records.frames import to_frames
from ...records.objects import take_objects
from ...records.one_example import decode_one
from ..element_spec import IS_ANNOTATED, ElementSpec
from ..keypoints import with_visibility
from ..options import from_corners
from .fit import Placement, converted, padded, placement, scale, scaled_mask
from .padding import Array, blank, stacked

if TYPE_CHECKING:  # without a recipe, imgaug is not imported
    from ...augment.recipe import Draw

Element = dict[str, Any]

_DTYPES = {"bytes": object, "int64": np.int64}  # any other feature is float32
_NO_OBJECTS = Objects(np.empty((0, 4)))
_NO_ORIGIN = Origin("")
_ROW = "/row"  # a column that tells, of each object that is left, which of the stored ones it is


class StoredFrame(NamedTuple):
    picture: Picture
    objects: Objects  # of the dataset's set of boxes
    features: Features


class StoredClip(NamedTuple):
    record: Record
    frames: list[StoredFrame]


class ArrayElements:
    def __init__(self, spec: ElementSpec) -> None:
        self._spec, self._info, self._options = spec, spec.info, spec.options
        self._from_corners = from_corners(spec.options.box_format)
        self._needed = _needed_features(spec)

    def parse(self, serialized: bytes) -> StoredClip:
        """No picture is decoded yet. Raises BadRecord."""
        record = decode_one(serialized, self._needed)
        return StoredClip(record, self._parsed(record) if self._needed is None else [self._checked_before(record)])

    def element(self, clip: StoredClip, draw: "Draw | None" = None) -> Element:
        """Raises BadRecord."""
        spec, (record, stored) = self._spec, clip
        frames = [self._frame(frame, step, draw) for step, frame in enumerate(stored)]
        element = self._clip(frames, record, stored) if self._info.is_clips else frames[0]
        if any(spec.classes["images"]):
            element["label"] = self._label(record, stored)
        return {name: self._feature(name, record, stored) for name in spec.other_features} | element

    def _parsed(self, record: Record) -> list[StoredFrame]:
        parsed, wanted = self._info.parser.parse(record), self._info.box_set
        sets = [n for n, one in enumerate(parsed.layout.box_sets) if wanted and one.coordinates == wanted.coordinates]
        return [
            StoredFrame(frame.picture, frame.objects[sets[0]] if sets else _NO_OBJECTS, stored.features)
            for frame, stored in zip(to_frames(parsed, _NO_ORIGIN), parsed.frames, strict=True)
        ]

    def _checked_before(self, record: Record) -> StoredFrame:
        """As `_parsed`, without finding the layout and checking the record again, which a job or the scan has done."""
        features, box_set = record.context, self._info.box_set
        picture = Picture.from_bytes(features[self._info.layout.image][0])
        if not box_set:
            return StoredFrame(picture, _NO_OBJECTS, features)
        size = picture.height, picture.width
        objects = take_objects(dict(features), box_set, box_set.read(features, *size), *size)
        return StoredFrame(picture, objects, features)

    def _frame(self, frame: StoredFrame, step: int, draw: "Draw | None") -> Element:
        spec, options = self._spec, self._options
        picture = converted(frame.picture, spec.shape[2], spec.bits)
        objects = self._prepared(frame.objects, picture)
        if draw or options.size:
            picture, objects = self._scaled_and_augmented(Frame(picture, (objects,)), step, draw)
        place = placement(picture, options)
        image = padded(picture.pixels, place, options)
        if not self._info.box_set:
            return {"image": image}
        features = {name: self._box_feature(name, frame, objects) for name in spec.box_features}
        return features | self._labels(objects, place, *image.shape[:2]) | {"image": image}

    def _scaled_and_augmented(self, frame: Frame, step: int, draw: "Draw | None") -> tuple[Picture, Objects]:
        """The recipe sees the scaled picture without its padding, and its result is scaled to fit again."""
        frame.picture.prefers_reduced = bool(self._options.size)
        scale(canvas := Canvas(frame), self._options)
        if not draw:
            with one_thread:
                return canvas.picture(), frame.objects[0]
        after = draw.apply(frame, step, canvas, functools.partial(scale, options=self._options)).frame
        return after.picture, after.objects[0]

    def _prepared(self, objects: Objects, picture: Picture) -> Objects:
        """Those that have an area, with their masks as pixels or without any."""
        if objects.masks is not None:
            wanted = objects.masks if self._spec.masks else ()
            masks = [(mask_pixels(mask, picture.width, picture.height) > 0).view(np.uint8) for mask in wanted]
            objects = edited(objects, masks=masks or None)
        if self._spec.box_features:
            objects = edited(objects, columns={**objects.columns, _ROW: np.arange(len(objects))})
        if self._info.needs_parser:
            objects = objects.select((objects.boxes[:, :2] < objects.boxes[:, 2:]).all(axis=1))
        return objects

    def _labels(self, objects: Objects, place: Placement, height: int, width: int) -> Element:
        spec, most, count = self._spec, self._spec.most_boxes, len(objects)
        x, y = (1, 1) if self._options.units == "pixels" else (width, height)
        sides, offset = (place.width / x, place.height / y), (place.left / x, place.top / y)
        boxes, box_mask = np.zeros((most, 4), np.float32), np.zeros(most, bool)
        boxes[:count] = (objects.boxes * (sides * 2) + offset * 2).dot(self._from_corners)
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
                points = with_visibility(objects.keypoints * sides + offset, objects)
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

    def _box_feature(self, name: str, frame: StoredFrame, objects: Objects) -> Array:
        """Its values for the objects that are left. A recipe updates `area`."""
        box_set, dtype, values = self._info.box_set, self._dtype(name), frame.features.get(name, UNTYPED)
        assert box_set
        table = np.empty((0, 0), dtype)
        if len(objects) and len(values):
            rows = objects.columns[_ROW]
            column = objects.columns.get(box_set.column_names.get(name, ""))
            table = (
                np.array(values, dtype).reshape(len(frame.objects), -1)[rows]
                if column is None
                else column.reshape(len(rows), -1)
            )
        if self._spec.is_one_for_each_box(name):
            return stacked(list(table), dtype, (self._spec.most_boxes, 1))[:, 0]
        width = self._info.values_for_a_box(name) or None
        if name in box_set.coordinates:
            width = box_set.row_length or max(table.shape[1], max(box_set.columns) + 1)
        return stacked(list(table), dtype, (self._spec.most_boxes, width))

    def _clip(self, frames: list[Element], record: Record, stored: list[StoredFrame]) -> Element:
        if len(shapes := {frame["image"].shape for frame in frames}) > 1:
            raise BadRecord("frames of different sizes", f"they are {sorted(shapes)}. Give size=(height, width).")
        length, lists = self._spec.frames or len(frames), self._info.lists
        clip = {
            name: stacked([frame[name] for frame in frames], first.dtype, (length, *[None] * first.ndim))
            for name, first in frames[0].items()
        }
        clip["frame_mask"] = np.arange(length) < len(frames)
        if IS_PADDING in lists:
            clip["frame_mask"] &= stacked(_steps(IS_PADDING, record, stored), np.int64, (length, 1))[:, 0] < 1
        if "box_mask" in clip and IS_ANNOTATED in lists:
            flags = stacked(_steps(IS_ANNOTATED, record, stored), np.int64, (length, 1))[:, 0]
            clip["is_annotated"] = (flags > 0) | clip["box_mask"].any(axis=1)
        return clip

    def _label(self, record: Record, stored: list[StoredFrame]) -> Any:
        id, text = self._spec.classes["images"]
        ids = np.array(self._feature(id, record, stored), np.int64) if id else None
        if not text:
            return ids
        given, known = np.array(self._feature(text, record, stored), object), self._spec.class_ids["images"]
        named = np.reshape(np.array([known.get(name, -1) for name in texts(list(given.flat))], np.int64), given.shape)
        return named if ids is None else np.where(ids < 0, named, ids)

    def _feature(self, name: str, record: Record, stored: list[StoredFrame]) -> Array:
        """A feature that is not about the boxes, without an axis for its values if it never has several."""
        info, dtype = self._info, self._dtype(name)
        width = 1 if info.features[name].scalar else None
        if info.is_clips and info.is_by_frame(name):
            table = stacked(_steps(name, record, stored), dtype, (self._spec.frames or len(stored), width))
        elif name in info.lists:
            table = stacked(list(map(_array, (record.lists or {}).get(name, []))), dtype, (None, width))
        else:
            table = stacked([_array(record.context.get(name, UNTYPED))], dtype, (1, width))[0]
        return table[..., 0] if width else table

    def _dtype(self, name: str) -> Any:
        return _DTYPES.get(self._info.features[name].type, np.float32)


def _needed_features(spec: ElementSpec) -> list[str] | None:
    """All that is read of a still image's record. None for a dataset whose records need the whole parser."""
    info, box_set = spec.info, spec.info.box_set
    is_raw = any(format.startswith("raw") for format in info.images.seen["format"])
    if info.layout.form != "example" or is_raw or info.needs_parser:
        return None
    names = [info.layout.image, *spec.options.features, *spec.classes["images"], spec.masks, spec.is_crowd]
    if box_set:
        names += [*box_set.coordinates, box_set.label, box_set.text, spec.track_ids, *box_set.keypoint_lists]
        names += [box_set.ragged[name] for name in spec.options.features if name in box_set.ragged]
    return [name for name in dict.fromkeys(names) if name in info.context]


def _steps(name: str, record: Record, stored: list[StoredFrame]) -> list[Array]:
    """A feature's values in each frame, or the steps of a list that the parser does not give to the frames."""
    if any(name in frame.features for frame in stored):
        return [_array(frame.features.get(name, UNTYPED)) for frame in stored]
    return list(map(_array, (record.lists or {}).get(name, [])))


def _array(values: Values) -> Array:
    return np.array(values, object) if isinstance(values, list) else values
