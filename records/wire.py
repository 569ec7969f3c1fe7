"""Protobuf's framing, for values too large to be worth copying into a message or out of one."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from ..core.images.picture import LARGE_BYTES

Paths = Mapping[int, "Paths"]  # the fields to look into, by number. One with no paths of its own holds bytes

_DELIMITED = 2  # the wire type of messages and bytes
_LEAST_MEAN_BYTES = 256  # where a message's fields are smaller, looking at each would cost more than a copy


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def nested(number: int, parts: list[Any]) -> list[Any]:
    """The field of this number, holding a message or bytes that are given in parts."""
    return [_key(number) + varint(sum(map(len, parts))), *parts]


def with_large_values_replaced(message: memoryview, paths: Paths, replace: Callable[[memoryview], bytes]) -> bytes:
    """From the first field that is not understood, the rest is left as it is, for a real parser to judge."""
    parts, copied, end = list[Any](), 0, 0
    for _ in range(len(message) // _LEAST_MEAN_BYTES):
        if not (field := _field_at(message, key_at := end)):
            break
        number, start, end = field
        if end - start >= LARGE_BYTES and number in paths:
            value, inner = message[start:end], paths[number]
            new = with_large_values_replaced(value, inner, replace) if inner else replace(value)
            parts += [message[copied:key_at], *nested(number, [new])]
            copied = end
    return b"".join([*parts, message[copied:]])


def _field_at(message: memoryview, at: int) -> tuple[int, int, int] | None:
    """The number of a whole field of bytes or a message, and where its contents start and end."""
    if at >= len(message) or message[at] & 0x87 != _DELIMITED:
        return None
    length = 0
    for place, byte in enumerate(message[at + 1 : at + 6]):
        length |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            start = at + place + 2
            return (message[at] >> 3, start, start + length) if start + length <= len(message) else None
    return None


@functools.cache
def _key(number: int) -> bytes:
    return varint(number << 3 | _DELIMITED)
