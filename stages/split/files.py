"""The two files in which an output says how it was split, and from which the next one learns it."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...core.errors import JobError
from ...core.storage.location import Location
from .groups import Row
from .members import Member

_FORMULA = ("=", "+", "-", "@", "'", "\t", "\r")  # a spreadsheet would run a cell that starts so


class Digest(NamedTuple):
    """A line of splits.digests."""

    digest: int
    split: str


def groups_text(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    escaped = ((f"'{group}" if str(group).startswith(_FORMULA) else group, *rest) for group, *rest in rows)
    csv.writer(text, lineterminator="\n").writerows(escaped)
    return text.getvalue().encode(errors="backslashreplace")


def digests_text(digests: Iterable[Digest]) -> bytes:
    return "".join(f"{digest:016x},{split}\n" for digest, split in digests).encode()


def read_groups(file: Location, splits: Sequence[str]) -> Iterator[Row]:
    for number, cells in _lines(file):
        if number > 1:
            yield Row(cells[0].removeprefix("'"), _split(cells, splits, file, number), 0)


def read_digests(file: Location, splits: Sequence[str]) -> Iterator[Digest]:
    for number, cells in _lines(file):
        try:
            yield Digest(int(cells[0], 16), _split(cells, splits, file, number))
        except ValueError:
            raise _damaged(file, number) from None


def with_earlier_splits(items: Iterable[Member | Digest]) -> Iterator[Member | Digest]:
    """`items` holds all the members and lines of each of its digests. A picture in two splits tells nothing.

    The lines of pictures that have left the input are passed on, so that they keep their split if they come back.
    """
    members, splits = list[Member](), defaultdict[int, set[str]](set)
    for item in items:
        if isinstance(item, Member):
            members.append(item)
        else:
            splits[item.digest].add(item.split)
    for member in members:
        known = splits.get(member.digest, ())
        yield member._replace(earlier=min(known)) if len(known) == 1 else member
    for digest in splits.keys() - {member.digest for member in members}:
        yield from (Digest(digest, split) for split in splits[digest])


def _lines(file: Location) -> Iterator[tuple[int, list[str]]]:
    with io.TextIOWrapper(file.open(), "utf-8-sig", "replace", newline="") as text:
        reader = csv.reader(text)
        try:
            yield from ((reader.line_num, cells) for cells in reader if cells)
        except csv.Error:
            raise _damaged(file, reader.line_num) from None


def _split(cells: list[str], splits: Sequence[str], file: Location, number: int) -> str:
    if len(cells) < 2:
        raise _damaged(file, number)
    if cells[1] not in splits:
        raise JobError(
            f"previous: {file}, line {number}, names the split {cells[1]!r}, and this job has {', '.join(splits)}. "
            "Give it a share under `split`, or write `previous: false` to deal everything anew."
        )
    return cells[1]


def _damaged(file: Location, number: int) -> JobError:
    return JobError(f"previous: {file}, line {number}, is damaged. Restore it, or write `previous: false`.")
