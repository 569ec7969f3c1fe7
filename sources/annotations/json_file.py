"""JSON parsing for the formats that use it."""

import io
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, TextIO

from ...core.errors import DataError
from ...core.storage.location import Location
from ...core.text import decode_text
from .reader import AnnotationFile

Hook = Callable[[list[tuple[str, Any]]], Any]
Pack = Callable[[Any, str], Any]  # from an entry and its text, what is kept of it

_CHUNK = 1 << 20
_DECODE = json.JSONDecoder().raw_decode
_MARK = re.compile(r"\s*(\S)\s*")


def parse_json(data: bytes, source: Location, hook: Hook | None = None) -> Any:
    try:
        return json.loads(decode_text(data, source), object_pairs_hook=hook)
    except json.JSONDecodeError as error:
        where, cause = f"{source}, line {error.lineno}, column {error.colno}", error.msg
    except (ValueError, RecursionError):
        where, cause = str(source), "nested too deeply, or a number is too long"
    raise DataError(f"{where}: the JSON cannot be read ({cause}). Correct it, or export it again.")


def parse_large_json(file: AnnotationFile, hook: Hook, packs: Mapping[str, Pack] = {}) -> Any:
    """An object of long lists, read an entry at a time. In a large file, `packs` stand in for `hook` in their lists."""
    if file.size > _CHUNK and file.start.lstrip().startswith("{"):
        with file.location.open() as data:
            encoding = json.detect_encoding(data.read(4))
            data.seek(0)
            try:
                return hook(_Stream(io.TextIOWrapper(data, encoding), hook).members(packs))
            except (ValueError, RecursionError):
                pass  # parsing it whole gives the fault's line
    return parse_json(file.read(), file.location, hook)


class _Stream:
    """Raises ValueError at any fault."""

    def __init__(self, file: TextIO, hook: Hook) -> None:
        self._file, self._text, self._at = file, "", 0
        self._decode = json.JSONDecoder(object_pairs_hook=hook).raw_decode

    def members(self, packs: Mapping[str, Pack]) -> list[tuple[str, Any]]:
        pairs, mark = [], self._mark("{")
        while mark != "}":
            key = str(self._value())
            self._mark(":")
            pairs.append((key, self._list(packs.get(key)) if self._text.startswith("[", self._at) else self._value()))
            mark = self._mark(",}")
        if (self._text[self._at :] + self._file.read()).strip():
            raise ValueError("there is more after the object")
        return pairs

    def _list(self, pack: Pack | None) -> list[Any]:
        values, mark = [], self._mark("[")
        if self._text.startswith("]", self._at):
            mark = self._mark("]")
        while mark != "]":
            values.append(self._value(pack))
            mark = self._mark(",]")
        return values

    def _mark(self, allowed: str) -> str:
        while (not (found := _MARK.match(self._text, self._at)) or found.end() == len(self._text)) and self._more():
            pass
        if not found or found[1] not in allowed:
            raise ValueError(f"expected one of {allowed}")
        self._at += len(found[0])
        return found[1]

    def _value(self, pack: Pack | None = None) -> Any:
        while True:
            try:
                value, end = (_DECODE if pack else self._decode)(self._text, self._at)
            except json.JSONDecodeError:
                if not self._more():
                    raise
            else:
                if end + 2 < len(self._text) or not self._more():  # a number at the chunk's end may go on
                    start, self._at = self._at, end
                    return pack(value, self._text[start:end]) if pack else value

    def _more(self) -> bool:
        if more := self._file.read(max(_CHUNK, len(self._text) - self._at)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)


def json_text(value: object) -> str:
    """A name or an id as text, so that 7, 7.0 and "7" are one."""
    if type(value) is int:
        return str(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    # JSON can hold half a surrogate pair, which UTF-8 cannot.
    return "" if value is None else str(value).strip().encode(errors="backslashreplace").decode()
