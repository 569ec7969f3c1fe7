"""Class ids and their names, read from a .pbtxt file, a class list or YOLO's data.yaml."""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from .errors import DataError, JobError
from .storage.location import Location
from .text import decode_text, fold, tidy

MAX_BYTES = 8 << 20
MAX_KEYPOINTS = 10_000
MAX_CLASSES = 100_000


@dataclass(frozen=True)
class LabelMap:
    """Ids start at 1 where the file only lists names, since the Object Detection API keeps 0 for the background."""

    names: dict[int, str]
    display_names: dict[int, str] = field(default_factory=dict)
    keypoints: dict[int, dict[int, str]] = field(default_factory=dict)  # by class id, then by keypoint id
    kind: Literal["pbtxt", "list", "yaml"] = field(default="pbtxt", compare=False)
    # What it takes to write the set back as it came:
    shift: int = field(default=0, compare=False)  # added to a COCO file's category ids, if they start at 0
    parents: dict[int, str] = field(default_factory=dict, compare=False)  # COCO's supercategories
    kpt_shape: tuple[int, ...] = field(default=(), compare=False)  # as in YOLO's data.yaml
    flip_idx: tuple[int, ...] = field(default=(), compare=False)

    @classmethod
    def numbering(cls, names: Iterable[str]) -> Self:
        return cls(dict(enumerate(names, 1)))

    def id_of(self, text: str) -> int | None:
        """The class with this name or display name; failing that, the only one that differs just in letter case."""
        return self._ids[text] if text in self._ids else self._loose_ids.get(fold(text))

    def text_of(self, id: int) -> str | None:
        return self.names.get(id)

    def to_pbtxt(self) -> str:
        message = _message_class()()
        for id, name in sorted(self.names.items()):
            item = message.item.add(id=id, name=_readable(name, id), display_name=self.display_names.get(id))
            for number, label in self.keypoints.get(id, {}).items():
                item.keypoints.add(id=number, label=label)
        return str(text_format.MessageToString(message, as_utf8=True))

    @functools.cached_property
    def _ids(self) -> dict[str, int | None]:
        by_display_name = _unless_shared((name, id) for id, name in self.display_names.items())
        return by_display_name | {name: id for id, name in self.names.items()}

    @functools.cached_property
    def _loose_ids(self) -> dict[str, int | None]:
        return _unless_shared((fold(name), id) for name, id in self._ids.items())


def _readable(name: str, id: int) -> str:
    """Records can hold class texts that are blank or padded with NULs. A blank one is called by its id."""
    return name.replace("\0", "") if tidy(name) else name and str(id)


def _unless_shared(pairs: Iterable[tuple[str, int | None]]) -> dict[str, int | None]:
    ids: dict[str, int | None] = {}
    for name, id in pairs:
        ids[name] = id if ids.get(name, id) == id else None
    return ids


class _Entry(NamedTuple):
    line: int
    id: int
    name: str


def read_label_map(location: Location) -> LabelMap:
    if (info := location.info()) is None:
        raise JobError(f"There is no label map at {location}. Give a .pbtxt file, a class list or a data.yaml.")
    if info.size > MAX_BYTES:
        raise DataError(f"{location} is over {MAX_BYTES >> 20} MB, too large for a label map. Check the path.")
    lines = re.split(r"\r\n?|\n", decode_text(location.read(), location))
    text, extension = "\n".join(lines), location.name.lower().rpartition(".")[2]
    if extension == "pbtxt" or re.search(r"(?im)^[ \t]*item[ \t]*:?[ \t]*\n?[ \t]*\{", text):
        return _from_pbtxt(text, location)
    if extension in ("yaml", "yml", "json") or re.search(r"(?m)^names[ \t]*:", text):
        return _from_yaml(text, location)
    return _from_list(lines, location)


def _checked(entries: Iterable[_Entry], source: Location) -> dict[int, str]:
    by_id: dict[int, _Entry] = {}
    by_name: dict[str, _Entry] = {}
    for entry in entries:
        where = f"{source}, line {entry.line}"
        if not entry.name.strip() or re.search("[\0\ud800-\udfff]", entry.name):
            raise DataError(f"{where}: a class has no name, or one that is not text. Give it a name.")
        if not 0 <= entry.id < 2**31:
            raise DataError(f"{where}: {entry.name!r} has the id {entry.id}. Number the classes from 1.")
        if (first := by_id.setdefault(entry.id, entry)).name != entry.name:
            raise DataError(f"{where}: {entry.name!r} has the id of {first.name!r} on line {first.line}. Change one.")
        if (first := by_name.setdefault(entry.name, entry)).id != entry.id:
            raise DataError(f"{where}: the class {entry.name!r} is also on line {first.line}. Rename or remove one.")
    if not by_id:
        raise DataError(f"{source} names no classes. Add them, or leave the label map out.")
    return {id: by_id[id].name for id in sorted(by_id)}


@functools.cache
def _message_class() -> Any:
    """StringIntLabelMap's text form, in a private pool so that it cannot clash with the Object Detection API's."""
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="label_map.proto")
    frequency = file.enum_type.add(name="Frequency")
    for number, name in enumerate(["UNSPECIFIED", "FREQUENT", "COMMON", "RARE"]):
        frequency.value.add(name=name, number=number)
    messages = {
        "Keypoint": "int32 id, string label",
        "Item": "int32 id, string name, string display_name, Keypoint* keypoints, int32* ancestor_ids, "
        "int32* descendant_ids, Frequency frequency, int32 instance_count",
        "LabelMap": "Item* item",
    }
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, (kind, field_name) in enumerate(map(str.split, fields.split(",")), 1):
            label = kinds.LABEL_REPEATED if kind.endswith("*") else kinds.LABEL_OPTIONAL
            added = message.field.add(name=field_name, number=number, label=label)
            if scalar := {"int32": kinds.TYPE_INT32, "string": kinds.TYPE_STRING}.get(kind.rstrip("*")):
                added.type = scalar
            else:
                added.type_name = kind.rstrip("*")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("LabelMap"))


def _from_pbtxt(text: str, source: Location) -> LabelMap:
    form = "Write each class as item { id: 1 name: 'cat' }, with straight quotes."
    try:
        items = text_format.Parse(text, _message_class()()).item
    except text_format.ParseError as error:
        cause = str(error).partition(" : ")[2].rpartition("': ")[2][:200].rstrip(".")
        raise DataError(f"{source}, line {error.GetLine()}: {cause}. {form}") from None
    bare = re.sub(r"""(["'])(?:\\.|(?!\1)[^\\\n])*\1|#.*""", "", text)  # without strings and comments
    starts = [number for number, line in enumerate(bare.split("\n"), 1) for _ in re.findall(r"\bitem\b", line)]
    entries = []
    for index, item in enumerate(items):
        line = starts[min(index, len(starts) - 1)]
        if not item.HasField("id"):
            raise DataError(f"{source}, line {line}: this item has no id. {form}")
        entries.append(_Entry(line, item.id, _readable(item.name or item.display_name, item.id)))
    return LabelMap(
        _checked(entries, source),
        {item.id: item.display_name for item in items if item.display_name},
        {item.id: {point.id: point.label for point in item.keypoints} for item in items if item.keypoints},
    )


def _from_list(lines: list[str], source: Location) -> LabelMap:
    rows = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    rows = [(number, name) for number, name in rows if not name.startswith("# ")]  # a bare # can be a class
    if rows and (re.match(r"[{\[<]\s*[\"'{\w?]", rows[0][1]) or (len(rows) == 1 and re.search("[,;\t]", rows[0][1]))):
        raise DataError(f"{source}, line {rows[0][0]}: this is not a class list. Write one class name on each line.")
    names = [name for _, name in rows]
    numbered = [match for name in names if (match := re.fullmatch(r"(\d{1,9})( *[:,;=\t]\s*| +)(.+)", name))]
    if numbered and len(numbered) == len(names) - 1 and re.search("[,;\t]", names[0]) and numbered[0][0] != names[0]:
        raise DataError(f"{source}, line {rows[0][0]}: a class list has no heading. Remove the line.")
    if numbered and len(numbered) == len(names):
        numbers = [int(match[1]) for match in numbered]
        # "1 euro" and "2 euro" are names; "0 cat" and "1: cat" are numbered lines.
        if numbers[0] == 0 or all(match[2].strip(" ") for match in numbered):
            shift = int(0 in numbers)
            entries = [_Entry(row[0], int(m[1]) + shift, tidy(m[3])) for row, m in zip(rows, numbered, strict=True)]
            return LabelMap(_checked(entries, source), kind="list")
    entries = [_Entry(line, id, tidy(name)) for id, (line, name) in enumerate(rows, 1)]
    return LabelMap(_checked(entries, source), kind="list")


def _from_yaml(text: str, source: Location) -> LabelMap:
    try:
        top = yaml.compose(text, yaml.BaseLoader)  # nodes keep their lines, and `no` or `007` stays text
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise DataError(f"{source}, line {line}: {error.problem}. Correct the YAML.") from None
    except (yaml.YAMLError, RecursionError):
        raise DataError(f"{source} is not YAML text, or is nested too deeply. Give YOLO's data.yaml.") from None

    def wrong(node: yaml.Node, expected: str) -> DataError:
        return DataError(f"{source}, line {node.start_mark.line + 1}: expected {expected}. Correct the line.")

    def word(node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise wrong(node, "a name or a number")
        return tidy(node.value)

    def count(node: yaml.Node) -> int:
        if not (match := re.fullmatch(r"\+?([0-9]{1,9})(\.0*)?", word(node))):
            raise wrong(node, f"a whole number, not {word(node)[:40]!r}")
        return int(match[1])

    def members(node: yaml.Node) -> list[tuple[int, yaml.Node]]:
        if isinstance(node, yaml.ScalarNode):
            raise wrong(node, "a list, such as [cat, dog], or numbered lines, such as `0: cat`")
        if isinstance(node, yaml.SequenceNode):
            return list(enumerate(node.value))
        return [(count(key), value) for key, value in node.value]

    keys = {word(key).lower(): value for key, value in top.value} if isinstance(top, yaml.MappingNode) else {}
    if "names" in keys:
        entries = [_Entry(node.start_mark.line + 1, index + 1, word(node)) for index, node in members(keys["names"])]
    elif "nc" in keys and count(keys["nc"]) <= MAX_CLASSES:
        entries = [_Entry(1, index + 1, f"class_{index}") for index in range(count(keys["nc"]))]
    else:
        raise DataError(f"{source} has no `names`. List the classes as in YOLO's data.yaml: names: [cat, dog]")
    names = _checked(entries, source)
    if "nc" in keys and count(keys["nc"]) != len(names):
        raise wrong(keys["nc"], f"nc: {len(names)}, the number of names")
    if "kpt_shape" not in keys:
        return LabelMap(names, kind="yaml")
    shape = [count(node) for _, node in members(keys["kpt_shape"])]
    if len(shape) != 2 or not 0 < shape[0] <= MAX_KEYPOINTS:
        raise wrong(keys["kpt_shape"], "the number of keypoints and of values for each, such as [17, 3]")
    own = list(range(shape[0]))
    stated = [count(node) for _, node in members(keys["flip_idx"])] if "flip_idx" in keys else []
    mirror = stated or own
    if sorted(mirror) != own or [mirror[other] for other in mirror] != own:
        raise wrong(keys["flip_idx"], f"the mirror image of each of the {shape[0]} keypoints")
    given = keys.get("kpt_names")  # a list for each class, or one for all
    lists = [node for _, node in members(given)] if isinstance(given, yaml.MappingNode) else [given] if given else []
    point_names = {tuple(word(node) for _, node in members(each)) for each in lists}
    points = dict(enumerate(_keypoint_names(point_names, mirror, bool(stated))))
    return LabelMap(names, {}, dict.fromkeys(names, points), "yaml", kpt_shape=tuple(shape), flip_idx=tuple(stated))


def _keypoint_names(given: set[tuple[str, ...]], mirror: list[int], is_stated: bool) -> Sequence[str]:
    """Records say by their names which keypoints trade places in a flip, so given names must agree with `flip_idx`."""
    names = given.pop() if len(given) == 1 else ()
    if len(set(names)) == len(names) == len(mirror):
        swapped = [
            re.sub("left|right", lambda side: "right" if side[0] == "left" else "left", n.lower()) for n in names
        ]
        if not is_stated or swapped == [names[other].lower() for other in mirror]:
            return names
    unpaired = "middle" if is_stated else "point"
    return [
        f"{unpaired}_{point}" if point == other else f"left_{point}" if point < other else f"right_{other}"
        for point, other in enumerate(mirror)
    ]
