"""Counts and rejects. They travel through the graph as data, so retries cannot make them wrong."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Self, TypeVar

from .errors import BadRecord
from .storage.location import Blob

T = TypeVar("T")
Key = tuple[Any, ...]

MAX_REJECTS = 1_000_000
NO_CHECKSUM = -1
IN_BAD_RECORDS = "(in bad records)"  # stands for the class of their boxes


class Origin(NamedTuple):
    file: str  # relative to the input's folder
    record: int = 0  # counted from 0
    offset: int | None = None  # None for an image file

    def within(self, root: str) -> str:
        file = f"{root.removesuffix('/')}/{self.file}" if root else self.file
        return file if self.offset is None else f"{file}, record {self.record} at offset {self.offset}"


class Reject(NamedTuple):
    origin: Origin
    reason: str
    detail: str
    blob: Blob | None  # the record; or, with NO_CHECKSUM, a stretch of damaged bytes


@dataclass
class Ledger:
    """Each count has a path, from the general to the particular: ("boxes", "dropped", reason, class)."""

    counts: Counter[Key] = field(default_factory=Counter)
    rejects: list[Reject] = field(default_factory=list)

    def add(self, *path: Any, count: int = 1) -> None:
        if count:
            self.counts[path] += count

    def add_each(self, *path: Any, of: Iterable[Any]) -> None:
        self.counts.update([(*path, last) for last in of])

    def drop(self, reason: str, frames: int, classes: Iterable[str]) -> None:
        self.add("frames", "dropped", reason, count=frames)
        self.add_each("boxes", "dropped", reason, of=classes)

    def reject(self, origin: Origin, fault: BadRecord, blob: Blob | None, frames: int = 1, boxes: int = 0) -> None:
        """Set aside a record that has been counted as read."""
        self.add("records", "rejected", fault.reason)
        self.add("frames", "rejected", count=frames)
        self.add("boxes", "rejected", count=boxes)
        self.rejects.append(Reject(origin, fault.reason, fault.detail, blob))

    def merge(self, other: "Ledger") -> Self:
        self.counts.update(other.counts)
        self.rejects += other.rejects
        if len(self.rejects) > 2 * MAX_REJECTS:  # the job will fail, and list only the first few
            self.rejects = self.first_rejects(MAX_REJECTS)
        return self

    def first_rejects(self, most: int | None = None) -> list[Reject]:
        return sorted(self.rejects, key=lambda reject: (reject.origin[:2], reject.detail))[:most]

    def paths(self, *start: Any) -> dict[Key, int]:
        """The counts whose path starts so, by the rest of their path."""
        return {path[len(start) :]: count for path, count in self.counts.items() if path[: len(start)] == start}

    def total(self, *start: Any) -> int:
        return sum(self.paths(*start).values())

    def by(self, *start: Any) -> dict[Any, int]:
        """Totals by the next part of the path, in order."""
        totals: Counter[Any] = Counter()
        for rest, count in self.paths(*start).items():
            totals[rest[0]] += count
        return dict(sorted(totals.items()))

    def take(self, *start: Any) -> dict[Key, int]:
        """Like `paths`, and removes them."""
        taken = self.paths(*start)
        for rest in taken:
            del self.counts[start + rest]
        return taken


@dataclass
class Batch(Generic[T]):
    """What flows between the stages: some items, and the account of whatever happened on the way to them."""

    items: list[T] = field(default_factory=list)
    ledger: Ledger = field(default_factory=Ledger)

    @classmethod
    def joining(cls, batches: Iterable["Batch[T]"]) -> Self:
        whole = cls()
        for batch in batches:
            whole.items += batch.items
            whole.ledger.merge(batch.ledger)
        return whole
