"""From one serialized record to the dict of tensors that `load` yields."""

import re

import tensorflow as tf

from ...records.features import IS_PADDING
from ..element_spec import IS_ANNOTATED, ElementSpec
from ..options import from_corners, to_corners
from .boxes import blank
from .decode import Decoder
from .parse import Columns, Tensor


class TensorElements:
    """Labels are worked on with an axis of frames, which a single image loses at the end."""

    def __init__(self, spec: ElementSpec) -> None:
        self._spec, self._info, self._decoder = spec, spec.info, Decoder(spec)
        self._frames: Tensor = spec.frames
        self._most, self._points, self._classes = spec.most_boxes, spec.keypoints, spec.classes
        self._tables = {of: _table(ids) for of, ids in spec.class_ids.items()}

    def __call__(self, serialized: Tensor) -> dict[str, Tensor]:
        spec, info, box_set = self._spec, self._info, self._info.box_set
        names = [
            *(*spec.options.features, *self._decoder.features, *self._points, IS_PADDING, IS_ANNOTATED),
            *(spec.masks, spec.is_crowd, spec.track_ids),
            *(*self._classes["boxes"], *self._classes["images"], *(box_set.coordinates if box_set else ())),
        ]
        columns = Columns(serialized, info, filter(None, names))
        image, sizes = self._decoder.frames(columns)
        element = self._objects(columns, image, sizes) if box_set else {}
        if info.is_clips:
            element["frame_mask"] = tf.range(self._length(columns), dtype=tf.int64) < columns.count
            if IS_PADDING in columns.lists:
                element["frame_mask"] &= self._dense(columns.rows(IS_PADDING), columns, 1)[:, 0] < 1
            if box_set and IS_ANNOTATED in columns.lists:
                flags = self._dense(columns.rows(IS_ANNOTATED), columns, 1)[:, 0]
                element["is_annotated"] = (flags > 0) | tf.reduce_any(element["box_mask"], 1)
            if self._frames != info.images.frames:
                image = tf.pad(image, [[0, self._frames - columns.count], [0, 0], [0, 0], [0, 0]])
            image = tf.ensure_shape(image, (self._frames, *self._decoder.shape))
        else:
            element = {name: value[0] for name, value in element.items()}
        if any(self._classes["images"]):
            element["label"] = self._class("images", lambda name: self._feature(name, columns))
        others = {name: self._feature(name, columns) for name in spec.other_features}
        return others | element | {"image": image}

    def _objects(self, columns: Columns, image: Tensor, sizes: Tensor) -> dict[str, Tensor]:
        box_set = self._info.box_set
        assert box_set
        first = columns.rows(box_set.coordinates[0])
        if len(box_set.coordinates) == 4:
            counts = first.row_lengths()
            stored = tf.stack([tf.cast(columns.flat(name), tf.float32) for name in box_set.coordinates], 1)
        else:
            length = box_set.row_length or 4
            if self._info.layout.form == "rows" and (steps := columns.lists.get(box_set.coordinates[0])) is not None:
                length = tf.maximum(tf.reduce_max(steps.row_lengths()), max(box_set.columns) + 1)
            counts, table = first.row_lengths() // length, tf.reshape(first.values, [-1, length])
            stored = tf.cast(tf.gather(table, box_set.columns, axis=1), tf.float32)

        def by_box(values: Tensor) -> Tensor:
            return tf.RaggedTensor.from_row_lengths(values, counts, validate=False)

        def listed(name: str) -> Tensor:
            if name in box_set.coordinates and not box_set.coordinates[1:]:
                return self._dense(by_box(table), columns, self._most, table.shape[1])
            if self._spec.is_one_for_each_box(name):
                return self._dense(columns.rows(name), columns, self._most)
            return self._table_by_box(columns.rows(name), counts, columns, self._info.values_for_a_box(name) or None)

        corners = by_box(_converted(stored, to_corners(box_set.format)))
        boxes = self._dense(corners, columns, self._most, 4)
        box_mask = self._dense(by_box(tf.ones(tf.shape(stored)[:1], tf.bool)), columns, self._most)
        if box_set.in_pixels:
            boxes /= tf.tile(self._for_frames(tf.cast(sizes[:, ::-1], tf.float32)), [1, 1, 2])
        if placing := self._placing(sizes):
            scale, offset = (tf.tile(pair, [1, 1, 2]) for pair in placing)
            boxes = tf.where(box_mask[..., None], boxes * scale + offset, 0.0)
        objects = {name: listed(name) for name in self._spec.box_features} | {
            "boxes": _converted(boxes, from_corners(self._spec.options.box_format)),
            "box_mask": box_mask,
        }
        if self._spec.is_crowd:
            objects["is_crowd"] = listed(self._spec.is_crowd) > 0
        if self._spec.track_ids:
            objects["track_ids"] = tf.cast(listed(self._spec.track_ids), tf.int64)
        if any(self._classes["boxes"]):
            objects["labels"] = self._class("boxes", listed)
        if self._spec.masks:
            masks = self._decoder.masks(columns.rows(self._spec.masks), sizes, image)
            objects["masks"] = self._dense(masks, columns, self._most, *self._decoder.shape[:2])
        if self._points:
            objects["keypoints"] = self._keypoints(columns, counts, placing)
        return objects

    def _keypoints(self, columns: Columns, counts: Tensor, placing: Tensor) -> Tensor:
        width = self._info.values_for_a_box(self._points[0])
        x, y, *flags = (
            self._table_by_box(rows.with_values(tf.cast(rows.values, tf.float32)), counts, columns, width, float("nan"))
            for rows in map(columns.rows, self._points)
        )
        visibility = tf.where(tf.math.is_nan(flags[0]), 2.0, flags[0]) if flags else 2.0
        visibility = tf.where(tf.math.is_finite(x + y), visibility, 0.0)[..., None]
        points = tf.stack([x, y], -1)
        if placing:
            points = points * placing[0][:, :, None] + placing[1][:, :, None]
        return tf.concat([tf.where(visibility > 0, points, 0.0), visibility], -1)

    def _placing(self, sizes: Tensor) -> tuple[Tensor, ...]:
        """For each frame, the scale and offset from fractions of the stored picture to the units asked for, if any."""
        in_pixels, decoder = self._spec.options.units == "pixels", self._decoder
        if not in_pixels and not decoder.pads:
            return ()
        pairs = (tf.cast(pair, tf.float32) for pair in (decoder.extent(sizes), decoder.offset(sizes)))
        return tuple(self._for_frames((pair if in_pixels else pair / decoder.shape[:2])[:, ::-1]) for pair in pairs)

    def _for_frames(self, pairs: Tensor) -> Tensor:
        if self._frames != self._info.images.frames:
            pairs = tf.pad(pairs, [[0, self._frames - tf.shape(pairs)[0]], [0, 0]], constant_values=1)
        return tf.ensure_shape(pairs, [self._frames, 2])[:, None]

    def _class(self, of: str, read: Tensor) -> Tensor:
        id, text = self._classes[of]
        ids = tf.cast(read(id), tf.int64) if id else None
        if not text:
            return ids
        named = self._tables[of].lookup(read(text))
        return named if ids is None else tf.where(ids < 0, named, ids)

    def _feature(self, name: str, columns: Columns) -> Tensor:
        """A feature that is not about the boxes, without an axis for its values if it never has several."""
        is_scalar = self._info.features[name].scalar
        if self._info.is_clips and self._info.is_by_frame(name):
            dense = self._dense(columns.rows(name), columns, 1 if is_scalar else None)
        elif name in columns.lists:
            steps = columns.lists[name]
            dense = steps.to_tensor(blank(steps.dtype), shape=[None, 1 if is_scalar else None])
        else:
            values = columns.flat(name)
            return tf.concat([values, [blank(values.dtype)]], 0)[0] if is_scalar else values
        return dense[:, 0] if is_scalar else dense

    def _table_by_box(
        self, rows: Tensor, counts: Tensor, columns: Columns, width: int | None, fill: float | None = None
    ) -> Tensor:
        """Frames x boxes x values, of a list with several values for each box or, in some frames, none."""
        lengths = tf.concat([rows.row_lengths(), tf.zeros_like(counts)], 0)[: tf.size(counts)]
        each = tf.repeat(lengths // tf.maximum(counts, 1), counts)
        table = tf.RaggedTensor.from_nested_row_lengths(rows.values, [counts, each], validate=False)
        return self._dense(table, columns, self._most, width, fill=fill)

    def _length(self, columns: Columns) -> Tensor:
        return self._frames or columns.count

    def _dense(self, rows: Tensor, columns: Columns, *inner: int | None, fill: float | None = None) -> Tensor:
        shape = tf.stack([tf.cast(self._length(columns), tf.int64), *(side or -1 for side in inner)])
        dense = rows.to_tensor(blank(rows.dtype) if fill is None else fill, shape=shape)
        dense.set_shape((self._frames, *inner))
        return dense


def _converted(boxes: Tensor, matrix: Tensor) -> Tensor:
    is_same = (matrix == to_corners("xyxy")).all()
    return boxes if is_same else tf.matmul(boxes, tf.constant(matrix, tf.float32))


def _spellings(name: str) -> set[bytes]:
    """The bytes that a name in the manifest may stand for: it spells those that are not UTF-8 like \\xe9."""
    return {name.encode(), re.sub(rb"\\x([89a-f][0-9a-f])", lambda byte: bytes([int(byte[1], 16)]), name.encode())}


def _table(numbers: dict[str, int]) -> Tensor:
    ids = {spelling: id for name, id in numbers.items() for spelling in _spellings(name)}
    pairs = tf.lookup.KeyValueTensorInitializer(list(ids), list(ids.values()), tf.string, tf.int64)
    return tf.lookup.StaticHashTable(pairs, -1, experimental_is_anonymous=True)
