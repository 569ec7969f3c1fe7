"""Examples and SequenceExamples to plain arrays with tfx-bsl, and back with protobuf."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import BadRecord
from ..core.images.picture import LARGE_BYTES, Picture
from ..core.values import UNTYPED, Features, Values, ints, kind, typed
from .wire import Paths, nested, with_large_values_replaced

DECODE_BYTES = 8 << 20  # a batch this small is still in the processor's cache when it is used
_BYTES: Paths = {1: {1: {}}}  # from a Feature to the values of its BytesList
_ALL_BYTES: Paths = {1: {1: {2: _BYTES}}, 2: {1: {2: {1: _BYTES}}}}  # from a SequenceExample, by both of its maps
_LISTS_COLUMN = "##SEQUENCE##"


class Record(NamedTuple):
    context: Features
    lists: dict[str, list[Values]] | None = None  # None for an Example


class ImageRef:
    """Takes the place of a large image's bytes in a record that is being made, so that they stay in their file."""

    def __init__(self, picture: Picture) -> None:
        self.picture = picture

    def __len__(self) -> int:
        return self.picture.size


def encode(record: Record) -> bytes:
    return b"".join(encode_parts(record))


def encode_parts(record: Record) -> list[Any]:
    """Parts that make the serialized record when joined. Large values are among them as they are, never copied."""
    message = _sequence_example()()
    features, feature_lists = message.context.feature, message.feature_lists.feature_list
    context: list[Any] = []
    lists: list[Any] = []
    for name, values in record.context.items():
        if isinstance(values, list) and _has_large(values):
            context += _map_entry(name, _bytes_feature(values))
        else:
            _fill(features[name], values)
    for name, steps in (record.lists or {}).items():
        if _has_large([value for values in steps if isinstance(values, list) for value in values]):
            lists += _map_entry(name, [part for values in steps for part in nested(1, _bytes_feature(values))])
            continue
        add_step = feature_lists[name].feature.add
        for values in steps:
            _fill(add_step(), values)
    parts = nested(1, [message.context.SerializeToString(deterministic=True), *context])
    if record.lists:
        parts += nested(2, [message.feature_lists.SerializeToString(deterministic=True), *lists])
    return parts


def _has_large(values: list[Any]) -> bool:
    return bool(values) and max(map(len, values)) >= LARGE_BYTES


def _bytes_feature(values: Values) -> list[Any]:
    return nested(1, [part for value in values for part in nested(1, [value])])


def _map_entry(name: str, value: list[Any]) -> list[Any]:
    return nested(1, nested(1, [name.encode()]) + nested(2, value))


def decode(serialized: Iterable[bytes]) -> Iterator[Record | BadRecord]:
    """One result for each record. A feature with no type set is left out: TensorFlow reads it as absent."""
    batch: list[bytes] = []
    size = 0
    for data in serialized:
        batch.append(data)
        size += share_of_a_batch(data)
        if size >= DECODE_BYTES:
            yield from _decode_batch(batch)
            batch, size = [], 0
    if batch:
        yield from _decode_batch(batch)


def share_of_a_batch(data: bytes) -> int:
    """Of DECODE_BYTES. It also bounds the count, since a batch has a cell for every feature of every record."""
    return len(data) + (16 << 10)


def _decode_batch(batch: list[bytes]) -> list[Record | BadRecord]:
    """tfx-bsl would copy each image three times, so it gets a token in the image's place."""
    large: dict[bytes, bytes] = {}

    def token_for(value: memoryview) -> bytes:
        large[token := os.urandom(16)] = bytes(value)
        return token

    records = _decode_with_tfx_bsl(
        [
            with_large_values_replaced(memoryview(data), _ALL_BYTES, token_for) if len(data) >= LARGE_BYTES else data
            for data in batch
        ]
    )
    for record in records if large else ():
        if isinstance(record, Record):
            for values in itertools.chain(record.context.values(), *(record.lists or {}).values()):
                if isinstance(values, list):
                    values[:] = map(large.get, values, values)
    return records


def _decode_with_tfx_bsl(batch: list[bytes]) -> list[Record | BadRecord]:
    from tfx_bsl.coders.sequence_example_coder import SequenceExamplesToRecordBatchDecoder

    try:  # an Example is, on the wire, a SequenceExample that has only a context
        table = SequenceExamplesToRecordBatchDecoder(_LISTS_COLUMN).DecodeBatch(batch)
        columns = dict(zip(table.schema.names, table.columns, strict=True))
    except (RuntimeError, UnicodeDecodeError):
        if len(batch) == 1:
            return [BadRecord("not an Example", "it does not parse as a tf.train.Example or SequenceExample")]
        return _decode_with_tfx_bsl(batch[: len(batch) // 2]) + _decode_with_tfx_bsl(batch[len(batch) // 2 :])
    records = from_columns(columns, len(batch))
    for data, record in zip(batch, records, strict=True):
        _reread_integers(data, record.lists or {})
    return list(records)


def from_columns(columns: dict[str, Any], count: int) -> list[Record]:
    """The rows of tfx-bsl's Arrow columns."""
    contexts: list[Features] = [{} for _ in range(count)]
    lists: list[dict[str, list[Values]]] = [{} for _ in range(count)]
    if (struct := columns.pop(_LISTS_COLUMN, None)) is not None:
        for field in sorted(field.name for field in struct.type):
            for found, steps in zip(lists, _cells(struct.field(field)), strict=True):
                if steps is not None:
                    found[field] = typed([UNTYPED if step is None else step for step in steps])
    for name in sorted(columns):
        for context, values in zip(contexts, _cells(columns[name]), strict=True):
            if values is not None:
                context[name] = values
    return [Record(context, found or None) for context, found in zip(contexts, lists, strict=True)]


def _reread_integers(data: bytes, lists: dict[str, list[Values]]) -> None:
    """tfx-bsl 1.21 cuts the integers in feature lists to 32 bits, and timestamps in microseconds need more."""
    if names := [name for name, steps in lists.items() if steps and kind(steps[0]) == "int64"]:
        stored = _sequence_example().FromString(data).feature_lists.feature_list
        lists.update({name: [ints(step.int64_list.value[:]) for step in stored[name].feature] for name in names})


def _cells(array: Any) -> Any:
    """An Arrow array as nested lists whose numbers are NumPy views. `to_numpy` would import pandas."""
    type_name = str(array.type)
    if type_name in ("int64", "float"):
        data = array.buffers()[1] or b""
        return np.frombuffer(data, np.int64 if type_name == "int64" else np.float32, len(array))
    if not type_name.startswith("large_list"):
        return array.to_pylist()
    values = _cells(array.values)
    cells = [values[start:end] for start, end in itertools.pairwise(_cells(array.offsets).tolist())]
    if array.null_count:
        valid = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), count=len(array), bitorder="little")
        return [cell if is_valid else None for cell, is_valid in zip(cells, valid.tolist(), strict=True)]
    return cells


def _fill(feature: Any, values: Values) -> None:
    if isinstance(values, list):
        feature.bytes_list.value.extend(values)
    elif values.dtype.kind == "f":
        feature.float_list.value.extend(values.tolist())
    elif values.dtype.kind == "i":
        feature.int64_list.value.extend(values.tolist())


@functools.cache
def _sequence_example() -> Any:
    """TensorFlow's message class, in a pool of its own: the default pool would clash with `import tensorflow`."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")

    def declare(scope: Any, name: str, repeated: bool = False, **fields: Any) -> Any:
        message = scope.add(name=name)
        label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
        for number, (field_name, of) in enumerate(fields.items(), 1):
            typing = {"type": field.TYPE_MESSAGE, "type_name": of} if isinstance(of, str) else {"type": of}
            message.field.add(name=field_name, number=number, label=label, **typing)
        return message

    top = file.message_type
    declare(top, "BytesList", True, value=field.TYPE_BYTES)
    declare(top, "FloatList", True, value=field.TYPE_FLOAT)
    declare(top, "Int64List", True, value=field.TYPE_INT64)
    feature = declare(top, "Feature", bytes_list="BytesList", float_list="FloatList", int64_list="Int64List")
    feature.oneof_decl.add(name="kind")
    for choice in feature.field:
        choice.oneof_index = 0
    declare(top, "FeatureList", True, feature="Feature")
    for value, map_name in (("Feature", "feature"), ("FeatureList", "feature_list")):
        holder = declare(top, f"{value}s", True, **{map_name: f"{value}Entry"})
        declare(holder.nested_type, f"{value}Entry", key=field.TYPE_STRING, value=value).options.map_entry = True
    declare(top, "SequenceExample", context="Features", feature_lists="FeatureLists")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("SequenceExample"))
