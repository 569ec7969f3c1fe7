"""Paths as users write them."""

import glob
import os
import posixpath
import re

STORES = ("gs://", "s3://")


def is_remote(path: str) -> bool:
    return path.startswith(STORES)


def absolute(path: str, base: str | None = None, is_pattern: bool = False) -> str:
    """The path as seen from `base`, by default the current folder. Raises ValueError."""
    if not path.strip() or "\0" in path or len(path) > 4000:
        raise ValueError("should be a path")
    if is_remote(path):
        return path
    if re.match(r"[a-zA-Z][a-zA-Z0-9]+://|(gs|s3):/", path):
        raise ValueError(f"should be a local path, or begin with {' or '.join(STORES)}")
    path, base = os.path.expanduser(path), base or os.getcwd()
    if is_remote(base) and not os.path.isabs(path):
        return f"{base[:5]}{posixpath.normpath(posixpath.join(base[5:], path))}"
    if is_pattern and glob.has_magic(path) and not os.path.exists(os.path.join(base, path)):
        base = glob.escape(base)  # the folder's own name is not a pattern
    return os.path.normpath(os.path.join(base, path))
