"""Stops at launch that one setting resolves."""

import json
import re
from collections.abc import Sequence
from typing import Any

from ..core.errors import JobError

_MOST_PATHS = 20  # in a suggestion


class NeedsSetting(JobError):
    """The data leaves a choice to the user. `settings` holds the likeliest answer, for `inspect` to draft."""

    def __init__(self, message: str, settings: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.settings = settings or {}


def refuse_files_without_a_split(root: str, names: Sequence[str], splits: Sequence[str | None]) -> None:
    """In a divided input, such a file may be held-out data under a name of the user's own."""
    strays = [name for name, split in zip(names, splits, strict=True) if not split]
    if not strays or len(strays) == len(names):
        return
    mixed = {prefix for name in strays for prefix in _prefixes(name)}
    clean = {
        next(p for p in _prefixes(name) if p not in mixed) for name, split in zip(names, splits, strict=True) if split
    }
    paths = tuple(f"{root}/{name}" if root else name for name in sorted(clean)) if len(clean) <= _MOST_PATHS else ()
    listed = f"[{', '.join(map(quoted, paths))}]" if paths else "the splits alone"
    raise NeedsSetting(
        f"The input is divided into splits, but {len(strays):,} of its files, such as {strays[0]}, are in none. Move "
        f"them into one; or set input.path to {listed}; or set input.merge_splits to true, to pool everything.",
        {"path": paths} if paths else None,
    )


def quoted(path: str) -> str:
    """As it would be written in a job file."""
    return path if re.fullmatch(r"[\w/.*:-]+", path) else json.dumps(path, ensure_ascii=False)


def _prefixes(name: str) -> list[str]:
    return [name[: slash.start()] for slash in re.finditer("/|$", name)]
