"""Orders each key's frames and cuts them into windows."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..core.errors import BadRecord, JobError
from ..core.hashing import hash64
from ..core.ledger import Ledger, Origin
from ..core.settings.window import WindowSettings
from ..core.storage.location import Location
from ..records.tfrecord import MAX_RECORD_BYTES
from .index import UNNAMED_REJECTS, Entry


class Group(NamedTuple):
    """What becomes one record for each copy: a window, or an input record as it is."""

    entries: tuple[Entry, ...]
    identity: str  # all that its draws depend on, beside the seed
    fresh: int  # how many of the entries, the last ones, are in no earlier window
    padding: int = 0
    split: str | None = None

    @property
    def key(self) -> str:
        return self.entries[0].slot.key

    @property
    def frames(self) -> int:
        return sum(entry.frames for entry in self.entries) + self.padding

    @property
    def order(self) -> tuple[object, ...]:
        first = self.entries[0]
        return first.place, first.origin[:2], first.step

    @property
    def padded(self) -> tuple[Entry, ...]:
        """The entries, with the last repeated as padding."""
        return self.entries + self.entries[-1:] * self.padding

    def origin_of(self, step: int) -> Origin:
        return self.entries[min(step, len(self.entries) - 1)].origin


def group(entries: list[Entry], ledger: Ledger, settings: WindowSettings | None, work: Location) -> list[Group]:
    """`entries` holds all the frames of each of its keys."""
    by_key: dict[str, list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (entry.origin[:2], entry.step)):
        by_key[entry.slot.key].append(entry)
    ledger.add("keys", count=len(by_key))
    if not settings or not settings.size:
        return [one for own in by_key.values() for one in _told_apart([Group((e,), _identity(e), 1) for e in own])]
    is_wary = (work / UNNAMED_REJECTS).info() is not None
    groups = []
    for own in by_key.values():
        runs = (run for stream in _streams(own) for run in _runs(stream, settings.max_gap, is_wary, ledger))
        groups += _told_apart([window for run in runs for window in _windows(run, settings, ledger)])
    return groups


def split_of(key: str, shares: Mapping[str, float]) -> str:
    """By the key alone, so that no key moves as the data grows."""
    draw = hash64(key) / 2**64 * sum(shares.values())
    limits = zip(shares, itertools.accumulate(shares.values()), strict=True)
    return next((name for name, limit in limits if draw < limit), list(shares)[-1])


def _identity(entry: Entry) -> str:
    return ascii((entry.slot.key, entry.name, entry.step, entry.digest))


def _told_apart(groups: list[Group]) -> list[Group]:
    """Groups that start with the same picture under the same name still get different draws."""
    seen: Counter[str] = Counter()
    for index, one in enumerate(groups):
        if earlier := seen[one.identity]:
            groups[index] = one._replace(identity=f"{one.identity}{earlier}")
        seen[one.identity] += 1
    return groups


def _streams(entries: list[Entry]) -> Iterator[list[Entry]]:
    """The sequences among a key's frames, each numbered and in order."""
    guesses = [entry.slot for entry in entries if entry.slot.stem is not None]
    are_sound = len({slot.stem for slot in guesses}) == 1 and len({slot.number for slot in guesses}) == len(guesses)
    streams: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry in entries:
        slot, origin = entry.slot, entry.origin
        if slot.number is not None and (slot.stem is None or are_sound):
            streams[(slot.stream,)].append(entry)
        elif entry.parked and entry.parked.context:
            streams[slot.stream, str(origin)].append(entry._replace(slot=slot._replace(number=entry.step)))
        else:  # an image folder is in order of name; a file of records, in its own order
            file, number = ("", len(streams[slot.stream, ""])) if origin.offset is None else origin[:2]
            streams[slot.stream, file].append(entry._replace(slot=slot._replace(number=number)))
    return (sorted(stream, key=_number) for stream in streams.values())


def _number(entry: Entry) -> int:
    return entry.slot.number or 0


def _runs(stream: list[Entry], max_gap: int | None, is_wary: bool, ledger: Ledger) -> Iterator[list[Entry]]:
    """Stretches that no window may leave: they end at a rejected frame, a jump, or a change of size or format."""
    if is_wary:  # a frame of unknown name is missing, so any jump that is wider than usual may hide it
        jumps = [jump for a, b in itertools.pairwise(stream) if (jump := _number(b) - _number(a))]
        usual = min(jumps) if len(jumps) >= 3 else 1
        max_gap = min(usual, max_gap or usual)
    run: list[Entry] = []
    for number, alike in itertools.groupby(stream, _number):
        good = [entry for entry in alike if entry.parked]
        if len(good) > 1:
            _reject_duplicates(good, ledger)
        if run and (
            len(good) != 1 or good[0].shape != run[0].shape or (max_gap and number - _number(run[-1]) > max_gap)
        ):
            yield run
            run = []
        if len(good) == 1:
            run += good
    if run:
        yield run


def _reject_duplicates(entries: list[Entry], ledger: Ledger) -> None:
    for entry in entries:
        other = entries[entry is entries[0]]
        fault = BadRecord(
            "duplicate frame",
            f"{entry.name!r} is frame {entry.slot.number} of the key {entry.slot.key!r}, and so is {other.name!r} in "
            f"{other.origin.within('')}. Remove one, or tell them apart with window.key or window.key_from.",
        )
        ledger.reject(entry.origin, fault, entry.source, 1, len(entry.classes))


def _windows(run: list[Entry], settings: WindowSettings, ledger: Ledger) -> Iterator[Group]:
    size = settings.size or 1
    covered = 0

    def drop(reason: str, end: int) -> None:
        for entry in run[covered:end]:
            ledger.drop(reason, 1, entry.classes)

    for start in range(0, len(run), settings.stride or size):
        drop("between windows", start)
        covered = max(covered, start)
        entries = tuple(run[start : start + size])
        if len(entries) < size and settings.tail == "drop":
            drop("short tail", len(run))
            return
        padding = size - len(entries) if settings.tail == "pad" else 0
        window = Group(entries, _identity(entries[0]), start + len(entries) - covered, padding)
        _check_length(window.padded)
        yield window
        if (covered := start + len(entries)) == len(run):
            return
    drop("between windows", len(run))


def _check_length(entries: tuple[Entry, ...]) -> None:
    if (length := sum(entry.parked.size for entry in entries if entry.parked)) > MAX_RECORD_BYTES:
        raise JobError(
            f"A window of {len(entries)} frames of the key {entries[0].slot.key!r} would take {length:,} bytes, "
            f"and the limit for a record is {MAX_RECORD_BYTES:,}. Lower window.size."
        )
