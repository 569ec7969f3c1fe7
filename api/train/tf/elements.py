"""From one serialized record to the dict of tensors that `load` yields."""

from collections.abc import Sequence

import tensorflow as tf

from ...core.errors import JobError, suggestion
from ...records.features import IS_PADDING
from .boxes import blank, from_corners, to_corners
from .dataset_info import Contents, spellings
from .decode import Decoder
from .parse import Columns, Tensor

_IS_ANNOTATED = "region/is_annotated"


class Elements:
    """Labels are worked on with an axis of frames, which a single image loses at the end."""

    def __init__(
        self, contents: Contents, decoder: Decoder, box_format: str, units: str, masks: bool, features: Sequence[str]
    ) -> None:
        self._contents, self._decoder, self._box_format, self._units = contents, decoder, box_format, units
        self._features, self._most = features, contents.images.most_boxes
        self._frames: Tensor = (
            contents.images.most_frames if contents.is_windows else contents.images.frames
        )  # None: as many as there are
        box_set = contents.box_set
        for name in features:
            if name not in contents.features:
                raise JobError(f"{contents.folder} has no feature {name!r}.{suggestion(name, contents.features)}")
        self._masks = box_set.masks if masks and box_set else None
        if masks and not contents.values_for_a_box(self._masks or ""):
            raise JobError(f"{contents.folder} has no masks. Leave out masks=True.")
        self._points: tuple[str, ...] = ()
        if box_set and box_set.keypoints and contents.values_for_a_box(box_set.keypoints[0]):
            visibility = box_set.feature("keypoint/visibility") or ""
            self._points = (*box_set.keypoints, *filter(contents.holds_numbers, [visibility]))
        self._classes = {"boxes": contents.box_class, "images": contents.image_class}
        self._tables = {of: _table(contents.numbers(of)) for of, (_, text) in self._classes.items() if text}
        of_boxes = {*box_set.coordinates, *box_set.lists} - box_set.ragged.keys() if box_set else set()
        self._per_box_features = tuple(name for name in features if name in of_boxes)
        self.per_box = ("boxes", "labels", "masks", "keypoints", *self._per_box_features)

    def __call__(self, serialized: Tensor) -> dict[str, Tensor]:
        contents, box_set = self._contents, self._contents.box_set
        names = [
            *(*self._features, *self._decoder.features, *self._points, self._masks, IS_PADDING, _IS_ANNOTATED),
            *(*self._classes["boxes"], *self._classes["images"], *(box_set.coordinates if box_set else ())),
        ]
        columns = Columns(serialized, contents, filter(None, names))
        image, sizes = self._decoder.frames(columns)
        element = self._objects(columns, image, sizes) if box_set else {}
        if contents.is_clips:
            element["frame_mask"] = tf.range(self._length(columns), dtype=tf.int64) < columns.count
            if IS_PADDING in columns.lists:
                element["frame_mask"] &= self._dense(columns.rows(IS_PADDING), columns, 1)[:, 0] < 1
            if box_set and _IS_ANNOTATED in columns.lists:
                flags = self._dense(columns.rows(_IS_ANNOTATED), columns, 1)[:, 0]
                element["is_annotated"] = (flags > 0) | tf.reduce_any(element["box_mask"], 1)
            if self._frames != contents.images.frames:
                image = tf.pad(image, [[0, self._frames - columns.count], [0, 0], [0, 0], [0, 0]])
            image = tf.ensure_shape(image, (self._frames, *self._decoder.shape))
        else:
            element = {name: value[0] for name, value in element.items()}
        if any(self._classes["images"]):
            element["label"] = self._class("images", lambda name: self._feature(name, columns))
        others = {name: self._feature(name, columns) for name in self._features if name not in self._per_box_features}
        return others | element | {"image": image}

    def _objects(self, columns: Columns, image: Tensor, sizes: Tensor) -> dict[str, Tensor]:
        box_set = self._contents.box_set
        assert box_set
        first = columns.rows(box_set.coordinates[0])
        if len(box_set.coordinates) == 4:
            counts = first.row_lengths()
            stored = tf.stack([tf.cast(columns.flat(name), tf.float32) for name in box_set.coordinates], 1)
        else:
            length = box_set.row_length or 4
            if (
                self._contents.layout.form == "rows"
                and (steps := columns.lists.get(box_set.coordinates[0])) is not None
            ):
                length = tf.maximum(tf.reduce_max(steps.row_lengths()), max(box_set.columns) + 1)
            counts, table = first.row_lengths() // length, tf.reshape(first.values, [-1, length])
            stored = tf.cast(tf.gather(table, box_set.columns, axis=1), tf.float32)

        def by_box(values: Tensor) -> Tensor:
            return tf.RaggedTensor.from_row_lengths(values, counts, validate=False)

        def listed(name: str) -> Tensor:
            if name in box_set.coordinates and not box_set.coordinates[1:]:
                return self._dense(by_box(table), columns, self._most, table.shape[1])
            width = self._contents.values_for_a_box(name)
            if width == 1 or (width == 0 and not name.endswith("/other_columns")) or name in self._classes["boxes"]:
                return self._dense(columns.rows(name), columns, self._most)
            return self._table_by_box(columns.rows(name), counts, columns, width or None)

        scale = self._scale(sizes)
        corners = by_box(_converted(stored, to_corners(box_set.format)))
        boxes = self._dense(corners, columns, self._most, 4)
        if box_set.in_pixels:
            boxes /= tf.tile(self._for_frames(tf.cast(sizes[:, ::-1], tf.float32)), [1, 1, 2])
        if scale is not None:
            boxes *= tf.tile(scale, [1, 1, 2])
        objects = {name: listed(name) for name in self._per_box_features} | {
            "boxes": _converted(boxes, from_corners(self._box_format)),
            "box_mask": self._dense(by_box(tf.ones(tf.shape(stored)[:1], tf.bool)), columns, self._most),
        }
        if any(self._classes["boxes"]):
            objects["labels"] = self._class("boxes", listed)
        if self._masks:
            masks = self._decoder.masks(columns.rows(self._masks), sizes, image)
            objects["masks"] = self._dense(masks, columns, self._most, *self._decoder.shape[:2])
        if self._points:
            objects["keypoints"] = self._keypoints(columns, counts, scale)
        return objects

    def _keypoints(self, columns: Columns, counts: Tensor, scale: Tensor) -> Tensor:
        width = self._contents.values_for_a_box(self._points[0])
        x, y, *flags = (
            self._table_by_box(rows.with_values(tf.cast(rows.values, tf.float32)), counts, columns, width, float("nan"))
            for rows in map(columns.rows, self._points)
        )
        visibility = tf.where(tf.math.is_nan(flags[0]), 2.0, flags[0]) if flags else 2.0
        visibility = tf.where(tf.math.is_finite(x + y), visibility, 0.0)[..., None]
        points = tf.stack([x, y], -1) * (1.0 if scale is None else scale[:, :, None])
        return tf.concat([tf.where(visibility > 0, points, 0.0), visibility], -1)

    def _scale(self, sizes: Tensor) -> Tensor:
        """For each frame, what takes x and y from fractions of the stored picture to the units asked for."""
        if self._units == "normalized" and not self._decoder.pads:
            return None
        extent = tf.cast(self._decoder.extent(sizes), tf.float32)
        return self._for_frames((extent if self._units == "pixels" else extent / self._decoder.shape[:2])[:, ::-1])

    def _for_frames(self, pairs: Tensor) -> Tensor:
        if self._frames != self._contents.images.frames:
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
        is_scalar = self._contents.features[name].scalar
        if self._contents.is_clips and columns.is_by_frame(name):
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


def _table(numbers: dict[str, int]) -> Tensor:
    ids = {spelling: id for name, id in numbers.items() for spelling in spellings(name)}
    pairs = tf.lookup.KeyValueTensorInitializer(list(ids), list(ids.values()), tf.string, tf.int64)
    return tf.lookup.StaticHashTable(pairs, -1, experimental_is_anonymous=True)
