"""The one worker that settles the groups whose splits depend on one another."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ...core.copies.search import connected
from ...core.errors import JobError
from ...core.ledger import Ledger
from ...core.settings.split import SplitSettings
from .exact import deal_exactly
from .groups import Group, Row, Settled
from .summary import SplitCounts


class Change(NamedTuple):
    """A group that goes to another split than it would by itself."""

    group: str
    split: str


def deal(
    items: Iterable[Group | Settled], ledger: Ledger, settings: SplitSettings, is_sample: bool
) -> Iterator[Change | Row]:
    listed, shares = list(items), settings.shares or {}
    alone = {item.name: item for item in listed if isinstance(item, Group)}
    settled = functools.reduce(Settled.merge, (item for item in listed if isinstance(item, Settled)), Settled())
    linked = connected((name, other) for name, group in alone.items() for other in group.links)
    sets = sorted([*linked, *([name] for name, group in alone.items() if not group.links)])
    groups = [_joined([alone[name] for name in names]) for names in sets]
    frames = settled.frames.total() + sum(group.frames for group in groups)
    _check_pins(groups, settled, settings, is_sample)
    if not is_sample:
        _check_divisible(groups, sets, frames, shares)

    def by_hash(group: Group) -> str:
        is_most = group.is_free and group.parts > 1 and 2 * group.frames > frames
        return max(shares, key=shares.__getitem__) if is_most else group.split(settings)

    splits = deal_exactly(groups, settings) if settings.exact else list(map(by_hash, groups))
    _fill_empty(groups, splits, settled.groups, settings)
    ledger.of(SplitCounts).examples += [group.name for group in groups[:3]]
    for group, names, split in zip(groups, sets, splits, strict=True):
        yield from (Change(name, split) for name in names if alone[name].split(settings) != split)
        if group.frames:
            yield group.settle(split, ledger)


def _joined(groups: list[Group]) -> Group:
    """It takes the shortest name, which is the original's where a copy's name has been added to."""
    if len(groups) == 1:
        return groups[0]
    named = [group for group in groups if group.frames]
    return Group(
        min((group.name for group in named), key=lambda name: (len(name), name)),
        sum(group.frames for group in groups),
        frozenset().union(*(group.classes for group in groups)),
        frozenset().union(*(group.pins for group in groups)),
        tuple(sorted(sum((Counter(dict(group.earlier)) for group in groups), Counter[str]()).items())),
        parts=len(named),
    )


def _fill_empty(groups: list[Group], splits: list[str], others: Counter[str], settings: SplitSettings) -> None:
    """Each empty split takes one group from the split that has most."""
    counts = others + Counter(splits)
    for empty in (name for name in settings.shares or () if not counts[name]):
        movable = [at for at, group in enumerate(groups) if group.is_free and counts[splits[at]] > 1]
        if movable:
            at = max(movable, key=lambda at: (counts[splits[at]], groups[at].draw(settings.seed)))
            counts[splits[at]] -= 1
            splits[at], counts[empty] = empty, 1


def _check_pins(groups: list[Group], settled: Settled, settings: SplitSettings, is_sample: bool) -> None:
    for group in groups:
        if group.pins and (first := min(group.pins))[0] != (last := max(group.pins))[0]:
            raise JobError(
                f"split.pin: {first[1]!r} is pinned to {first[0]} and {last[1]!r} to {last[0]}, but both match the "
                f"group {group.name!r}, whose frames are one sequence or copies of one another. Remove one of the pins."
            )
    matched = {*settled.pins, *(pin for group in groups for pin in group.pins)}
    unmatched = [name for split, names in settings.pin.items() for name in names if (split, name) not in matched]
    if unmatched and not is_sample:
        such_as = f", such as {groups[0].name!r}" if groups else ""
        raise JobError(f"split.pin: nothing matches {unmatched[0]!r}. Name a group{such_as}, a folder or an image.")


def _check_divisible(groups: list[Group], sets: list[list[str]], frames: int, shares: Mapping[str, float]) -> None:
    """Copies of copies can tie nearly everything together, and leave the held-out splits a few strays."""
    most = (1 + max(shares.values()) / sum(shares.values())) / 2
    for group, names in zip(groups, sets, strict=True):
        if group.parts > 1 and group.frames > most * frames:
            raise JobError(
                f"split: {group.frames:,} of the {frames:,} frames must stay together, so the shares cannot be met. "
                f"They are in {group.parts:,} groups that share pictures, or nearly the same ones, such as "
                f"{names[0]!r} and {names[1]!r}. If they are distinct, as from a fixed camera with very small "
                "objects, write `copies: identical` under `split`; `copies: ignore` parts even identical files."
            )
