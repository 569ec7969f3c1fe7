"""The YAML of a job file: data alone, within limits, with errors that give the line and the fix."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from ..core.errors import JobError

MAX_DEPTH = 64
MAX_VALUES = 100_000  # with every alias written out
_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "unknown escape": "Write patterns and paths that have backslashes in single quotes.",
    "escape sequence": "Write patterns and paths that have backslashes in single quotes.",
    "alias": "Write a value that begins with * in quotes.",
    "constructor": "A job file holds only data; code goes in the file that augment.recipe names.",
}


class _Loader(yaml.SafeLoader):
    """Reads 2027-01-02, 2027_01_02, 010 and 1:30 as they are written, not as a date or a number."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        is_number = tag.endswith((":int", ":float"))
        is_odd = is_number and (len(value) > 100 or re.search(r":|^[-+]?0[\dxb_]|_(?!\d{3}(?!\d))", value))
        return self.DEFAULT_SCALAR_TAG if is_odd or tag.endswith((":timestamp", ":value")) else tag

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def parse(text: bytes | str, name: str) -> Any:
    try:
        _check_limits(yaml.parse(text, _Loader), name)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(filter(None, (error.context, error.problem)))
        hint = next((hint for sign, hint in _HINTS.items() if sign in cause), "")
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise JobError(f"{name}{line}: this is not valid YAML: {cause[:300]}. {hint}".strip()) from None
    except yaml.reader.ReaderError as error:
        raise JobError(
            f"{name}: at byte {error.position}, this is not UTF-8 text. Save the job file as UTF-8."
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError):  # from tags such as !!int
        raise JobError(f"{name}: a value does not fit the `!!` tag or the escape that it is written with.") from None


def line_of(text: bytes, keys: Sequence[str]) -> int | None:
    """The line of the last of these nested keys or list positions that the text has."""
    node, line = _composed(text), None
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            mark, node = next(((name, value) for name, value in node.value if name.value == key), (None, None))
        else:
            is_entry = isinstance(node, yaml.SequenceNode) and key.isdecimal() and int(key) < len(node.value)
            mark = node = node.value[int(key)] if node and is_entry else None
        line = mark.start_mark.line + 1 if mark else line
    return line


@functools.lru_cache(maxsize=1)  # one file may have several faults
def _composed(text: bytes) -> yaml.Node | None:
    root: yaml.Node | None = yaml.compose(text, _Loader)
    return root


def _check_limits(events: Iterator[yaml.Event], name: str) -> None:
    """Aliases can make a small file stand for a huge or endless one, so each counts as what it stands for."""
    open_nodes: list[list[Any]] = []  # for each: its anchor, the values before it, and the deepest level within it
    anchored: dict[str | None, tuple[int, int]] = {}  # values and depth
    values = 0
    for event in events:
        depth = len(open_nodes)
        if isinstance(event, yaml.CollectionStartEvent):
            anchored[event.anchor] = MAX_VALUES, 0  # until it is closed
            open_nodes.append([event.anchor, values, depth := depth + 1])
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, depth = open_nodes.pop()
            anchored[anchor] = values - before, depth - len(open_nodes)
        elif isinstance(event, yaml.AliasEvent):
            count, below = anchored.get(event.anchor, (1, 0))
            values, depth = values + count, depth + below
        values += 1
        if open_nodes:
            open_nodes[-1][2] = max(open_nodes[-1][2], depth)
        if depth > MAX_DEPTH or values > MAX_VALUES:
            raise JobError(
                f"{name} is over the limits for a job file: {MAX_DEPTH} levels of nesting and {MAX_VALUES:,} values, "
                "with aliases written out. Put a recipe that large in a Python file, and name it in augment.recipe."
            )
