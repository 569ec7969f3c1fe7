"""One record to plain arrays with protobuf alone, for a trainer that has no tfx-bsl. It gives what `decode` gives."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from ..core.errors import BadRecord
from ..core.values import UNTYPED, Values, typed
from .example import Record, _sequence_example


def decode_one(data: bytes, only: Iterable[str] | None = None) -> Record:
    """Raises BadRecord. With `only`, the context has no other features."""
    try:
        message = _sequence_example().FromString(data)
    except DecodeError:
        raise BadRecord("not an Example", "it does not parse as a tf.train.Example or SequenceExample") from None
    stored, stored_lists = message.context.feature, message.feature_lists.feature_list
    names = sorted(stored) if only is None else only  # a feature that is absent reads as one without a type
    context = {name: values for name in names if (values := _values(stored[name])) is not UNTYPED}
    lists = {name: typed(list(map(_values, stored_lists[name].feature))) for name in sorted(stored_lists)}
    return Record(context, lists or None)


def _values(feature: Any) -> Values:
    match feature.WhichOneof("kind"):
        case "float_list":
            return np.array(feature.float_list.value[:], np.float32)
        case "int64_list":
            return np.array(feature.int64_list.value[:], np.int64)
        case "bytes_list":
            return list(feature.bytes_list.value[:])
    return UNTYPED
