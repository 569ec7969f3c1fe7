"""The failures that users are told about in plain words, without a traceback."""

import difflib
from collections.abc import Iterable


class AugbeamError(Exception):
    """A run that failed. The message names the place, the cause and the fix."""

    exit_code = 1


class JobError(AugbeamError):
    """The command or the job file is wrong, or does not suit the data."""

    exit_code = 2


class DataError(AugbeamError):
    """The input is bad."""


class BadRecord(DataError):
    """One record cannot be used. Whoever catches this knows, and adds, which record it is."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason  # a few fixed words, which the ledger counts by
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the known word nearest to a misspelt one; or nothing."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
