"""The clips that a report shows: the first few of each split, and two that lose a box, which may be rare."""

from dataclasses import dataclass, field
from typing import Any, Self

from ..core.ledger import Tally
from ..core.model import Clip
from .frame_store import refs_of

_SAMPLES, _FURTHER_SAMPLES = 6, 2

Ranked = list[tuple[tuple[Any, ...], Clip]]


@dataclass
class Samples(Tally):
    typical: dict[str | None, Ranked] = field(default_factory=dict)
    lossy: Ranked = field(default_factory=list)

    def offer(self, keyed: Ranked) -> None:
        """Stored clips, each after its place in the output. Those that are augmented and have boxes come first."""
        offered = Samples()
        for key, clip in keyed:
            ranked = (not clip.copy, not refs_of(clip)[0].classes, key), clip
            offered.typical.setdefault(clip.split, []).append(ranked)
            if clip.original and clip.original.lost:
                offered.lossy.append(ranked)
        self.merge(offered)

    @property
    def clips(self) -> list[Clip]:
        """Most are of the split that is augmented, or else of the training split."""
        splits = sorted(self.typical, key=lambda split: (self.typical[split][0][0][0], split != "train", split))
        first, *others = (self.typical[split] for split in splits)
        chosen = [*first, *(pair for own in others for pair in own[:_FURTHER_SAMPLES]), *self.lossy]
        return list({(clip.identity, clip.copy): clip for _, clip in chosen}.values())

    def merge(self, other: "Samples") -> Self:
        for split, ranked in other.typical.items():
            self.typical[split] = _first(self.typical.get(split, []) + ranked, _SAMPLES)
        self.lossy = _first(self.lossy + other.lossy, _FURTHER_SAMPLES)
        return self


def _first(ranked: Ranked, most: int) -> Ranked:
    """Each from a different source."""
    distinct: dict[str, tuple[tuple[Any, ...], Clip]] = {}
    for pair in sorted(ranked, key=lambda pair: pair[0]):
        distinct.setdefault(pair[1].identity, pair)
    return list(distinct.values())[:most]
