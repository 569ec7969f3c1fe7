"""Repeat-factor sampling (Gupta, Dollár and Girshick, "LVIS", 2019): records with rare classes get more copies."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from ...augment.settings import AugmentSettings
from ...core.hashing import hash64
from ...core.ledger import Tally, counter
from ...core.model import NO_CLASS, Clip
from .labels import image_labels

BALANCE = "balance"


@dataclass
class ClassFrequencies(Tally):
    """Of the records that each Augment step of a pipeline will copy."""

    records: Counter[int] = counter()
    with_class: Counter[tuple[int, str]] = counter()

    def count(self, clip: Clip, step: int) -> None:
        self.records[step] += 1
        self.with_class.update((step, name) for name in classes_in(clip))

    def repeat_factors(self, step: int, threshold: float | None) -> dict[str, float]:
        """Without a threshold, each class is measured against the commonest."""
        counts = {name: count for (own, name), count in self.with_class.items() if own == step}
        enough = threshold * self.records[step] if threshold else max(counts.values(), default=0)
        return {name: math.sqrt(enough / count) for name, count in counts.items() if count < enough}


def classes_in(clip: Clip) -> set[str]:
    """Those of its boxes or, if it has none, of its whole images."""
    of_boxes = {name for frame in clip.frames for objects in frame.objects[:1] for name in objects.classes}
    return (of_boxes or {label.name for frame in clip.frames for label in image_labels(frame)}) - {NO_CLASS}


def balanced_copies(clip: Clip, factors: Mapping[str, float], settings: AugmentSettings) -> int:
    """Its rarest class decides. A fraction of a copy is made with that chance, which the seed settles."""
    if not settings.balance or not factors:
        return settings.copies
    wanted = settings.copies * max((factors.get(name, 1) for name in classes_in(clip)), default=1)
    chance = hash64(f"{settings.seed} {BALANCE} {clip.identity} {clip.copy}") / 2**64
    return min(int(wanted + chance), settings.balance.max_copies)
