"""One serialized record, in graph ops, as a row of values for each frame, whatever its form."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import tensorflow as tf

from ...core.errors import DataError
from ...core.manifest import Feature
from ..info import DatasetInfo

Tensor: TypeAlias = Any  # TensorFlow declares no types

_DTYPES = {"bytes": tf.string, "int64": tf.int64, "float": tf.float32, "none": tf.float32}


class Columns:
    def __init__(self, serialized: Tensor, info: DatasetInfo, names: Iterable[str]) -> None:
        self._info, self._layout = info, info.layout
        names = {*names, self._layout.image, *filter(info.has, self._clocks())}
        stored = {one for name in names for one in self._stored_as(name)}
        context = {name: self._spec(name, info.context) for name in sorted(stored & info.context.keys())}
        lists = {name: self._spec(name, info.lists) for name in sorted(stored & info.lists.keys())}
        if info.lists:
            self.context, self.lists = tf.io.parse_single_sequence_example(serialized, context, lists)
        else:
            self.context, self.lists = tf.io.parse_single_example(serialized, context), {}
        self.count = info.images.frames or self._count_frames()  # a Python number where it is always the same

    def flat(self, name: str) -> Tensor:
        """All the values of a feature."""
        if name in self.lists:
            return self.lists[name].values
        parts = [self.context[one] for one in self._stored_as(name) if one in self.context]
        return tf.concat(parts, 0) if parts[1:] else parts[0] if parts else tf.zeros([0])

    def rows(self, name: str) -> Tensor:
        """Ragged, with a row for each frame; or none, for a feature list that this record lacks."""
        form, values = self._layout.form, self.flat(name)
        if form == "steps" and name in self.lists:
            return self._by_time(name)
        if form == "numbered":
            lengths = tf.stack([tf.size(self.context.get(one, []), tf.int64) for one in self._stored_as(name)[1:]])
            return tf.RaggedTensor.from_row_lengths(values, lengths[: self.count], validate=False)
        ends = tf.range(self.count + 1, dtype=tf.int64) * (tf.size(values, tf.int64) // self.count)
        return tf.RaggedTensor.from_row_splits(values, ends, validate=False)

    def _count_frames(self) -> Tensor:
        image = self._layout.image
        if image in self.lists:
            return self.lists[image].nrows()
        if self._layout.form == "numbered":
            lengths = [tf.size(self.context[one]) for one in self._stored_as(image)[1:]]
            return tf.math.count_nonzero(tf.stack(lengths))
        return tf.size(self.context[image], tf.int64)

    def _by_time(self, name: str) -> Tensor:
        """MediaSequence may annotate only some frames: each step then goes to the frame nearest in time."""
        steps, clocks = self.lists[name], self._clocks()
        if not clocks or not all(clock in self.lists for clock in clocks) or not name.startswith(self._prefix):
            return steps
        frames, own = (tf.cast(self.lists[clock].values, tf.float64) for clock in clocks)
        is_timed = tf.equal(tf.size(own, tf.int64), steps.nrows()) & (steps.nrows() < self.count)
        nearest = tf.searchsorted(frames[:-1] / 2 + frames[1:] / 2, own, out_type=tf.int64)
        places = tf.cond(is_timed, lambda: nearest, lambda: tf.range(steps.nrows()))
        owners = tf.gather(places, steps.value_rowids())
        return tf.RaggedTensor.from_value_rowids(steps.values, owners, self.count, validate=False)

    @property
    def _prefix(self) -> str:
        return self._info.box_set.prefix if self._info.box_set else ""

    def _clocks(self) -> tuple[str, ...]:
        """The timestamps of the frames and of the boxes, where these may differ."""
        if self._layout.form != "steps" or self._info.is_windows or not self._prefix:
            return ()
        return f"{self._layout.image.rpartition('/')[0]}/timestamp", f"{self._prefix}timestamp"

    def _stored_as(self, name: str) -> list[str]:
        steps = self._info.images.most_frames if self._layout.form == "numbered" else 0
        return [name, *(f"{step}/{name}" for step in range(steps))]

    def _spec(self, name: str, part: dict[str, Feature]) -> Any:
        if part[name].type not in _DTYPES:
            raise DataError(
                f"{name!r} has different types in different records of {self._info.path}, so TensorFlow cannot "
                "parse it. Write it with one type, or name it in the layout's `drop`."
            )
        return tf.io.RaggedFeature(_DTYPES[part[name].type], row_splits_dtype=tf.int64)
