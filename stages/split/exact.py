"""Meets the shares as nearly as whole groups allow, with each class in every split that it can be in."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from ...core.settings.split import SplitSettings
from .groups import Group

_TRIED = 200  # groups, among which exchanges are tried


class _Deal:
    def __init__(self, groups: Sequence[Group], settings: SplitSettings) -> None:
        shares = settings.shares or {}
        scale = sum(group.frames for group in groups) / sum(shares.values())
        self.groups, self.splits = groups, dict[int, str]()
        self.lacking = {name: share * scale for name, share in shares.items()}  # frames
        self.holders = Counter[tuple[str, str]]()  # groups, by split and class

    def put(self, at: int, split: str) -> None:
        group = self.groups[at]
        for name, sign in ((self.splits.get(at), -1), (split, 1)):
            if name is not None:
                self.lacking[name] -= sign * group.frames
                self.holders.update({(name, one): sign for one in group.classes})
        self.splits[at] = split

    def exchange(self, moves: Sequence[tuple[int, str]], source: str, target: str, frames: int) -> bool:
        """Make moves that take so many frames from one split to another, if that helps and costs no split a class."""
        if frames * (self.lacking[target] - self.lacking[source] - frames) <= 1e-6:
            return False
        before = [(at, self.splits[at]) for at, _ in moves]
        for at, split in moves:
            self.put(at, split)
        if all(self.holders[split, name] for at, split in before for name in self.groups[at].classes):
            return True
        for at, split in before:
            self.put(at, split)
        return False


def deal_exactly(groups: Sequence[Group], settings: SplitSettings) -> list[str]:
    deal = _Deal(groups, settings)
    for at, group in enumerate(groups):
        if not group.is_free:
            deal.put(at, group.split(settings))
    free = sorted(set(range(len(groups))) - set(deal.splits), key=lambda at: groups[at].draw(settings.seed))
    _spread_classes(deal, free)
    for at in sorted(free, key=lambda at: -groups[at].frames):
        if at not in deal.splits:
            deal.put(at, max(deal.lacking, key=deal.lacking.__getitem__))
    while _improve(deal, free[:_TRIED]):
        pass
    return [deal.splits[at] for at in range(len(groups))]


def _spread_classes(deal: _Deal, free: Sequence[int]) -> None:
    """The rarest class first, and for each the training split first. The others take its smallest groups."""
    holding = defaultdict[str, list[int]](list)
    for at in free:
        for name in deal.groups[at].classes:
            holding[name].append(at)
    for name in sorted(holding, key=lambda name: (len(holding[name]), name)):
        for rank, split in enumerate(deal.lacking):
            if not deal.holders[split, name] and (left := [at for at in holding[name] if at not in deal.splits]):
                deal.put((min if rank else max)(left, key=lambda at: deal.groups[at].frames), split)


def _divide_anew(deal: _Deal, own: Sequence[int], source: str, target: str) -> bool:
    """The best of all ways to divide these groups between two splits."""
    sizes, sums = [deal.groups[at].frames for at in own], [1]  # bit n of a sum: some of the groups so far make n frames
    for size in sizes:
        sums.append(sums[-1] | sums[-1] << size)
    held = sum(size for at, size in zip(own, sizes, strict=True) if deal.splits[at] == target)
    wanted = min(max(held + (deal.lacking[target] - deal.lacking[source]) / 2, 0), sum(sizes))
    bits = f"{sums[-1]:b}"[::-1]
    nearest = bits.rfind("1", 0, math.floor(wanted) + 1), bits.find("1", math.ceil(wanted))
    left = best = min(nearest, key=lambda frames: abs(frames - wanted))
    moves = []
    for at, size, without in reversed(list(zip(own, sizes, sums, strict=False))):
        can_stay_out, can_go_in = without >> left & 1, left >= size and without >> left - size & 1
        goes_in = can_go_in and (deal.splits[at] == target or not can_stay_out)
        left -= size if goes_in else 0
        moves.append((at, target if goes_in else source))
    return deal.exchange(moves, source, target, best - held)


def _improve(deal: _Deal, tried: Sequence[int]) -> bool:
    """Whether it changed anything. Single moves and swaps serve where the best division would cost a split a class."""
    groups, splits, changed = deal.groups, deal.splits, False
    for source, target in itertools.combinations(deal.lacking, 2):
        changed |= _divide_anew(deal, [at for at in tried if splits[at] in (source, target)], source, target)
    for at, target in itertools.product(tried, deal.lacking):
        if splits[at] != target:
            changed |= deal.exchange([(at, target)], splits[at], target, groups[at].frames)
    for a, b in itertools.combinations(tried, 2):
        if splits[a] != splits[b]:
            moves = [(a, splits[b]), (b, splits[a])]
            changed |= deal.exchange(moves, splits[a], splits[b], groups[a].frames - groups[b].frames)
    return changed
