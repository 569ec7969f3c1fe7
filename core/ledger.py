"""Counts and rejects. They travel through the graph as data, so retries cannot make them wrong."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

from .errors import BadRecord
from .model import Origin

T = TypeVar("T", bound="Tally")
K = TypeVar("K", bound=Hashable)

MAX_REJECTS = 1_000_000
NO_CHECKSUM = -1  # marks a blob of bytes that are not a record
IN_BAD_RECORDS = "(in bad records)"  # stands for the class of their boxes
PADDING = "padding"


def counter() -> Any:
    return field(default_factory=Counter)


@dataclass
class Tally:
    """Counts that workers keep apart and that are then summed. Fields are numbers, lists, Counters or Tallies."""

    def merge(self, other: Self) -> Self:
        for name, theirs in vars(other).items():
            if not theirs:
                continue
            if isinstance(ours := getattr(self, name), Tally):
                ours.merge(theirs)
            elif isinstance(ours, Counter):
                ours.update(theirs)
            elif isinstance(ours, dict):
                for key, tally in theirs.items():
                    ours[key] = ours.get(key, type(tally)()).merge(tally)
            else:
                ours += theirs
                setattr(self, name, ours)
        return self


class Reject(NamedTuple):
    origin: Origin
    reason: str
    detail: str
    name: str | None = None  # of its frame, if that could be read: no window may span the gap that it leaves
    extras: Mapping[str, Any] = {}  # those that may hold its key


@dataclass
class Account(Tally):
    """What became of the frames, or of the boxes. Boxes are counted by class, and frames under the class ""."""

    read: Counter[str] = counter()
    rejected: int = 0
    dropped: Counter[tuple[str, str]] = counter()  # by reason and class, before any was copied
    added: Counter[str] = counter()  # by reason
    lost: Counter[tuple[str, str]] = counter()  # by reason and class, from among the copies
    written: Counter[tuple[str | None, str]] = counter()  # by split and class

    @property
    def used(self) -> int:
        return self.read.total() - self.rejected - self.dropped.total()

    @property
    def expected(self) -> int:
        """How many must have been written, if none has gone missing."""
        return self.used + self.added.total() - self.lost.total()


@dataclass
class Ledger(Tally):
    records_read: int = 0
    records_rejected: Counter[str] = counter()  # by reason
    records_written: Counter[str | None] = counter()  # by split
    frames: Account = field(default_factory=Account)
    boxes: Account = field(default_factory=Account)
    rejects: list[Reject] = field(default_factory=list)
    details: dict[type, Any] = field(default_factory=dict)

    def of(self, kind: type[T]) -> T:
        """The counts that one stage or format keeps for itself."""
        if kind not in self.details:
            self.details[kind] = kind()
        tally: T = self.details[kind]
        return tally

    def read(self, frames: int, classes: Iterable[str]) -> None:
        """Count one record."""
        self.records_read += 1
        self.frames.read[""] += frames
        self.boxes.read.update(classes)

    def drop(self, reason: str, frames: int, classes: Iterable[str], are_copies: bool = False) -> None:
        for account, names in ((self.frames, [""] * frames), (self.boxes, classes)):
            (account.lost if are_copies else account.dropped).update((reason, name) for name in names)

    def add(self, reason: str, frames: int, boxes: int) -> None:
        """Count frames and boxes that a stage has made from others."""
        for account, count in ((self.frames, frames), (self.boxes, boxes)):
            if count:
                account.added[reason] += count

    def reject(self, origin: Origin, fault: BadRecord, frames: int = 1, boxes: int = 0, **about: Any) -> None:
        """Set aside a record that has been counted as read. `about` are Reject's `name` and `extras`."""
        self.records_rejected[fault.reason] += 1
        self.frames.rejected += frames
        self.boxes.rejected += boxes
        self.rejects.append(Reject(origin, fault.reason, fault.detail, **about))

    def unreadable(self, origin: Origin, fault: BadRecord, frames: int = 1, boxes: int = 0, **about: Any) -> None:
        """Count a record as read, and set it aside."""
        self.read(frames, [IN_BAD_RECORDS] * boxes)
        self.reject(origin, fault, frames, boxes, **about)

    def merge(self, other: Self) -> Self:
        super().merge(other)
        if len(self.rejects) > 2 * MAX_REJECTS:  # the job will fail, and list only the first few
            self.rejects = self.first_rejects(MAX_REJECTS)
        return self

    def first_rejects(self, most: int | None = None) -> list[Reject]:
        return sorted(self.rejects, key=lambda reject: (reject.origin[:2], reject.detail))[:most]


def by_first(counts: Mapping[tuple[K, Any], int]) -> dict[K, int]:
    """Totals by the first part of each pair, in order."""
    totals: Counter[Any] = Counter()
    for (first, _), count in counts.items():
        totals[first] += count
    return dict(sorted(totals.items(), key=lambda item: str(item[0])))
