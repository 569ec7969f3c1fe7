"""Gathers each group's clips, and settles the split of every group that depends on no other."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...core.hashing import hash64
from ...core.ledger import Ledger, Tally, counter
from ...core.model import Clip
from ...core.settings.split import SplitSettings
from ..frame_store import refs_of
from ..windows.window import tell_apart
from .copies import Leak, Link, frame_id
from .members import Member, Pin
from .summary import SplitCounts


class Row(NamedTuple):
    """A line of splits.csv."""

    group: str
    split: str
    frames: int


class Grouped(NamedTuple):
    group: str
    split: str  # unless the dealer says otherwise
    digest: int
    clip: Clip


@dataclass(slots=True)
class Group:
    name: str
    frames: int
    classes: frozenset[str] = frozenset()
    pins: frozenset[Pin] = frozenset()
    earlier: tuple[tuple[str, int], ...] = ()  # how many of its clips the previous output had in each split
    links: tuple[str, ...] = ()
    parts: int = 1  # more where groups have been joined

    @property
    def is_free(self) -> bool:
        return not self.pins and not self.earlier

    def draw(self, seed: int) -> float:
        """From 0 to 1, and by its name alone, so that it is the same whatever else the input holds."""
        return hash64(f"{seed} {self.name}" if seed else self.name) / 2**64

    def split(self, settings: SplitSettings) -> str:
        shares = settings.shares or {}
        if self.pins:
            return min(self.pins)[0]
        if self.earlier:
            return max(shares, key=lambda name: dict(self.earlier).get(name, 0))
        draw = self.draw(settings.seed) * sum(shares.values())
        limits = zip(shares, itertools.accumulate(shares.values()), strict=True)
        return next((name for name, limit in limits if draw < limit), list(shares)[-1])

    def settle(self, split: str, ledger: Ledger) -> Row:
        counts, was_in = ledger.of(SplitCounts), {name for name, _ in self.earlier}
        counts.count_group(split, self.frames)
        counts.joined += self.parts - 1
        counts.carried_over += was_in == {split}
        counts.moved += bool(was_in - {split})
        return Row(self.name, split, self.frames)


@dataclass
class Settled(Tally):
    """What the dealer needs to know of the groups that it is not sent."""

    groups: Counter[str] = counter()  # by split
    frames: Counter[str] = counter()
    pins: list[Pin] = field(default_factory=list)


Item = Member | Link | Leak | Row  # a Row is the previous output's


def gather(items: Iterable[Item], ledger: Ledger, settings: SplitSettings) -> Iterator[Grouped | Row | Group | Settled]:
    """`items` holds all there is about each of its groups. A Group that it gives is for the dealer to settle."""
    members, links = defaultdict[str, list[Member]](list), defaultdict[str, set[str]](set)
    earlier, leaks = defaultdict[str, Counter[str]](Counter), list[Leak]()
    for item in items:
        if isinstance(item, Member):
            members[item.group].append(item)
        elif isinstance(item, Link):
            links[item.group].add(item.other)
        elif isinstance(item, Row):
            earlier[item.group][item.split] += 1
        else:
            leaks.append(item)
    ledger.of(SplitCounts).count_leaks(leaks)
    if not settings.shares:
        yield from (made for name, own in members.items() for made in _kept(name, own, ledger))
        return
    free = defaultdict[str, list[Group]](list)
    settled = Settled()
    for name in sorted({*members, *links}):
        own = members.get(name, [])
        group = _group(name, own, links.get(name, set()), earlier.get(name, {}))
        ledger.of(SplitCounts).videos += any(member.is_guessable for member in own)
        yield from _grouped(name, split := group.split(settings), own)
        if group.links or settings.exact or len({pinned for pinned, _ in group.pins}) > 1:
            yield group
        elif group.is_free:
            free[split].append(group)
        else:
            yield _settle(group, split, settled, ledger)
    for split, groups in free.items():  # a few are held back, in case a split turns out empty
        groups.sort(key=lambda group: -group.draw(settings.seed))
        yield from groups[: len(settings.shares)]
        yield from (_settle(group, split, settled, ledger) for group in groups[len(settings.shares) :])
    yield settled


def _group(name: str, members: list[Member], links: set[str], by_name: Mapping[str, int]) -> Group:
    """Where its pictures were in the previous output counts for more than where its name was."""
    earlier = Counter(member.earlier for member in members if member.earlier) or by_name
    return Group(
        name,
        _frames(members),
        frozenset().union(*(member.classes for member in members)),
        frozenset().union(*(member.pins for member in members)),
        tuple(sorted(earlier.items())),
        tuple(sorted(links)),
    )


def _settle(group: Group, split: str, settled: Settled, ledger: Ledger) -> Row:
    settled.groups[split] += 1
    settled.frames[split] += group.frames
    settled.pins += group.pins
    return group.settle(split, ledger)


def _kept(name: str, members: list[Member], ledger: Ledger) -> Iterator[Grouped | Row]:
    by_split = defaultdict[str, list[Member]](list)
    for member in members:
        by_split[member.clip.split or ""].append(member)
    counts = ledger.of(SplitCounts)
    counts.is_kept += 1
    counts.sequences_in_two += len(by_split) > 1 and all(member.is_sequence for member in members)
    for split, own in by_split.items():
        yield from _grouped(name, split, own)
        yield Group(name, _frames(own)).settle(split, ledger)


def _grouped(name: str, split: str, members: list[Member]) -> Iterator[Grouped]:
    members = sorted(members, key=lambda member: refs_of(member.clip)[0].origin[:2])
    for member, clip in zip(members, tell_apart(member.clip for member in members), strict=True):
        yield Grouped(name, split, member.digest, clip)


def _frames(members: list[Member]) -> int:
    return len({frame_id(ref) for member in members for ref in refs_of(member.clip)})
