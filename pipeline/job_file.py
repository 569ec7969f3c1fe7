"""Reads a job file, with its paths taken from the file's folder and the values that `--set` replaces."""

import contextlib
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ..core.errors import JobError
from ..core.storage.paths import absolute, is_remote
from .job_yaml import MAX_DEPTH, line_of, parse

T = TypeVar("T")

MAX_BYTES = 256 << 10
_IS_PATTERN = {  # for each key that holds paths
    ("input", "path"): True,
    ("input", "annotations"): True,
    ("input", "label_map"): False,
    ("output", "path"): False,
}


def read_job(make: Callable[..., T], path: str, changes: Mapping[str, Any]) -> T:
    text = _read(path)
    sections = parse(text, path) or {}
    if not isinstance(sections, dict):
        raise JobError(f"{path}: a job file is a mapping, with the sections `input` and `output`.")
    for name in ("input", "output"):
        if isinstance(sections.get(name), str | list):
            sections[name] = {"path": sections[name]}
    _anchor_paths(sections, path.rpartition("/")[0] if is_remote(path) else os.path.realpath(os.path.dirname(path)))
    sections = changed(sections, changes)
    try:
        return make(**{str(name): section for name, section in sections.items()})
    except JobError as error:
        raise JobError("\n".join(_placed(line, path, text, changes) for line in str(error).splitlines())) from None


def changed(sections: dict[Any, Any], changes: Mapping[str, Any]) -> dict[Any, Any]:
    for key, value in changes.items():
        sections = _changed(sections, key.split("."), value, key)
    return sections


def _read(path: str) -> bytes:
    from ..core.storage.locate import locate

    try:
        with locate(path).open() as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise JobError(f"Cannot read the job file {path}: {error.strerror or error}.") from None
    if len(text) > MAX_BYTES:
        raise JobError(f"{path} is over the limit of {MAX_BYTES >> 10} KiB for a job file. Is it the right file?")
    return text


def _anchor_paths(sections: dict[Any, Any], base: str) -> None:
    def anchored(path: Any, is_pattern: bool) -> Any:
        if isinstance(path, list):
            return [anchored(one, is_pattern) for one in path]
        with contextlib.suppress(ValueError):  # the job's own checks say what is wrong with it
            return absolute(str(path), base, is_pattern) if type(path) in (str, int) else path
        return path

    for (name, key), is_pattern in _IS_PATTERN.items():
        if isinstance(section := sections.get(name), dict) and key in section:
            sections[name] = section | {key: anchored(section[key], is_pattern)}
    if "previous" in sections:
        sections["previous"] = anchored(sections["previous"], False)
    if isinstance(augment := sections.get("augment"), dict) and isinstance(augment.get("recipe"), str):
        file, _, variable = augment["recipe"].rpartition(":")
        if file.endswith(".py"):
            augment["recipe"] = f"{anchored(file, False)}:{variable}"


def _changed(within: Any, keys: list[str], value: Any, whole_key: str) -> Any:
    if not keys:
        return value
    if len(keys) > MAX_DEPTH or not keys[0]:
        raise JobError(f"--set {whole_key[:80]}: write keys with dots between them, like augment.copies=3.")
    if isinstance(within, list) and keys[0].isdecimal() and (index := int(keys[0][:9])) < len(within):
        return [*within[:index], _changed(within[index], keys[1:], value, whole_key), *within[index + 1 :]]
    if within is not None and not isinstance(within, dict) and within != "auto":
        raise JobError(f"--set {whole_key}: there is nothing named {keys[0]!r} to set there.")
    section = within if isinstance(within, dict) else {}
    return section | {keys[0]: _changed(section.get(keys[0]), keys[1:], value, whole_key)}


def _placed(message: str, path: str, text: bytes, changes: Mapping[str, Any]) -> str:
    """A message that begins with keys, such as `augment.steps[2]: `, with the file and the line before it."""
    keys = re.findall(r"[^.\[\]]+", message.partition(": ")[0])
    if any(keys[: len(own)] == own or own[: len(keys)] == keys for own in (key.split(".") for key in changes)):
        return message
    line = line_of(text, keys)
    return f"{path}, line {line}: {message}" if line else f"{path}: {message}"
