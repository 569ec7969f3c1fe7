"""Users' regular expressions, which must not be able to hang a job."""

import functools
import re
from collections.abc import Collection
from typing import Any

from ..errors import JobError

_SECONDS = 2


def groups_of(pattern: str) -> Collection[str]:
    """The names of its groups. Raises ValueError, as a setting's check should."""
    try:
        return re.compile(pattern).groupindex
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a regular expression ({error}). In YAML, write it in single quotes") from None


def search(pattern: str, text: str, setting: str) -> dict[str, str | None] | None:
    """What each named group matched."""
    try:
        found = _compiled(pattern).search(text, timeout=_SECONDS)
    except TimeoutError:
        raise JobError(
            f"{setting}: '{pattern}' takes too long to match {text[:200]!r}. "
            "Write it without a repeat inside a repeat, such as (a+)+."
        ) from None
    return found.groupdict() if found else None


@functools.cache
def _compiled(pattern: str) -> Any:
    import regex  # unlike re, it can be stopped

    return regex.compile(pattern)
