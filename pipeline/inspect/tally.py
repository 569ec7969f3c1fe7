"""What is kept of the records that have been looked at. Tallies of an input's pieces are merged in their order."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.ledger import Ledger, counter
from ...core.ledger import Tally as Counts
from ...core.model import TRACK, Frame, Origin
from ...core.values import Values, kind
from ...records.example import Record

MOST_EXAMPLES = 100  # of each problem
MOST_KEYS = 5
MOST_COMPARED = 500_000  # pictures, at a kilobyte each
TILE = 640  # the side that most detectors are trained at
_LARGE_SIDE = 1.75 * TILE
_SMALL_SIDE = 32  # where COCO's small objects end


class Example(NamedTuple):
    origin: Origin | None
    detail: str


class Thumbnail(NamedTuple):
    origin: Origin
    name: str
    digest: int
    signature: bytes


@dataclass
class Span:
    least: float = float("inf")
    most: float = 0

    def cover(self, least: float, most: float) -> None:
        self.least, self.most = min(self.least, least), max(self.most, most)

    def listed(self) -> list[int] | None:
        return [int(self.least), int(self.most)] if self.least <= self.most else None


@dataclass
class FeatureTally:
    records: int = 0
    values: Span = field(default_factory=Span)  # in a record or, for a feature list, in a step
    steps: Span = field(default_factory=Span)
    bytes: Span = field(default_factory=Span)  # of a value

    def merge(self, other: "FeatureTally") -> None:
        self.records += other.records
        for own, theirs in ((self.values, other.values), (self.steps, other.steps), (self.bytes, other.bytes)):
            own.cover(theirs.least, theirs.most)


@dataclass
class Seen(Counts):
    problems: Counter[str] = counter()
    images: Counter[tuple[Any, ...]] = counter()  # format, height, width, channels and bits
    boxes_in_a_frame: Counter[int] = counter()
    image_classes: Counter[str] = counter()
    frames_by_split: Counter[str] = counter()  # where the input is divided
    boxes_by_split: Counter[tuple[str, str]] = counter()  # and by class
    sequences: Counter[str] = counter()  # frames of each that the data names
    tracks: Counter[tuple[str | None, int]] = counter()  # boxes, by sequence and track
    id_features: Counter[str] = counter()  # those that hold the ids of boxes which also have names
    small_in_large: int = 0  # boxes that would be small if their large picture were shrunk for a trainer

    def count_contents(self, frame: Frame) -> None:
        if frame.split:
            self.frames_by_split[frame.split] += 1
            self.boxes_by_split.update((frame.split, name) for name in frame.classes())
        if frame.sequence:
            self.sequences[frame.sequence] += 1
        for labels in frame.objects[:1]:
            ids = labels.columns[TRACK].ravel().tolist() if TRACK in labels.columns else []
            self.tracks.update((frame.sequence, id) for id in ids if isinstance(id, int) and id >= 0)
            size = np.array([frame.picture.width, frame.picture.height])
            if size.max() >= _LARGE_SIDE:
                shrunk = (labels.boxes[:, 2:] - labels.boxes[:, :2]) * size * (TILE / size.max())
                self.small_in_large += int(np.count_nonzero(shrunk.prod(axis=1) < _SMALL_SIDE**2))


@dataclass
class Tally:
    ledger: Ledger = field(default_factory=Ledger)
    features: dict[tuple[str, bool, str], FeatureTally] = field(default_factory=dict)  # name, is a list, kind
    examples: dict[str, list[Example]] = field(default_factory=dict)
    classes: dict[tuple[int, str], Origin] = field(default_factory=dict)  # where each id and text first go together
    keys: dict[int, tuple[str, str]] = field(default_factory=dict)  # the first few by their hash: the key, and a name
    rows: list[tuple[str, NDArray[Any]]] = field(default_factory=list)  # a file, and a row for each of some frames
    pictures: list[Thumbnail] = field(default_factory=list)  # of the first stills
    files: set[str] = field(default_factory=set)  # those that hold anything

    @property
    def seen(self) -> "Seen":
        return self.ledger.of(Seen)

    def note(self, problem: str, origin: Origin | None, detail: str) -> None:
        self.seen.problems[problem] += 1
        self._keep(problem, [Example(origin, detail)])

    def count_features(self, records: Iterable[Record]) -> None:
        columns: dict[tuple[str, bool, str], list[Values]] = {}
        steps: dict[tuple[str, bool, str], Counter[int]] = {}
        for record in records:
            for name, values in record.context.items():
                columns.setdefault((name, False, kind(values)), []).append(values)
            for name, listed in (record.lists or {}).items():
                columns.setdefault(key := (name, True, kind(listed[0]) if listed else "none"), []).extend(listed)
                steps.setdefault(key, Counter())[len(listed)] += 1
        for key, column in columns.items():
            feature = self.features.setdefault(key, FeatureTally())
            feature.records += steps[key].total() if key in steps else len(column)
            sizes = [len(value) for values in column for value in values] if key[2] == "bytes" else []
            spans = (feature.values, list(map(len, column))), (feature.steps, steps.get(key)), (feature.bytes, sizes)
            for span, numbers in spans:
                if numbers:
                    span.cover(min(numbers), max(numbers))

    def take(self, ledger: Ledger, files: set[str]) -> None:
        """The account of a batch, which was read from these files."""
        self.ledger.merge(replace(ledger, rejects=[]))
        self.files |= files | {reject.origin.file for reject in ledger.rejects}
        for reject in ledger.first_rejects():
            self._keep(reject.reason, [Example(reject.origin, reject.detail)])

    def merge(self, later: "Tally") -> None:
        self.ledger.merge(later.ledger)
        self.rows += later.rows
        self.files |= later.files
        self.pictures += later.pictures[: MOST_COMPARED - len(self.pictures)]
        for key, feature in later.features.items():
            self.features.setdefault(key, FeatureTally()).merge(feature)
        for problem, examples in later.examples.items():
            self._keep(problem, examples)
        for pair, origin in later.classes.items():
            self.classes.setdefault(pair, origin)
        for hashed, named in later.keys.items():
            if len(self.keys) < MOST_KEYS:
                self.keys.setdefault(hashed, named)

    def _keep(self, problem: str, examples: list[Example]) -> None:
        kept = self.examples.setdefault(problem, [])
        kept += examples[: MOST_EXAMPLES - len(kept)]
