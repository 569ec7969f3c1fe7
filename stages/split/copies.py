"""Finds the groups, or the input's own splits, that share a picture."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from ...core.copies.search import Ranges, Regions, find_copies
from ...core.ledger import Tally
from ...core.settings.split import SplitSettings
from ..frame_store import FrameRef, refs_of
from .members import Member, comparable

_SAMPLE = 4096
_IN_A_REGION, _LEAST_SAMPLED = 5000, 4


@dataclass
class Sample(Tally):
    """Signatures from all over the input. They are chosen by their digests, so every run chooses the same."""

    clips: int = 0
    frames: int = 0
    chosen: list[tuple[int, bytes, str]] = field(default_factory=list)

    def add(self, member: Member) -> Self:
        signed = [
            (digest, one or b"", member.group) for digest, one in zip(member.digests, member.signatures, strict=True)
        ]
        return self.merge(type(self)(1, len(signed), signed))

    def merge(self, other: Self) -> Self:
        super().merge(other)
        if len(self.chosen) > 2 * _SAMPLE:
            self.chosen = heapq.nsmallest(_SAMPLE, self.chosen)
        return self


class Overview(NamedTuple):
    """What every worker is told about the whole input."""

    clips: int
    signatures: list[bytes]
    regions: Regions
    names: list[str]  # in order; they cut the groups into ranges of about one size

    @classmethod
    def of(cls, sample: Sample, keep: int) -> Self:
        chosen = heapq.nsmallest(_SAMPLE, sample.chosen)
        signatures = [signature for _, signature, _ in chosen if signature]
        wanted = min(sample.frames // _IN_A_REGION, _SAMPLE // _LEAST_SAMPLED)
        return cls(
            sample.clips, signatures[:keep], Regions.of(signatures, wanted), sorted(one[2] for one in chosen[:wanted])
        )


class Signed(NamedTuple):
    group: str
    signature: bytes
    split: str | None  # these two only where the input's own splits are kept
    ref: FrameRef | None


class Link(NamedTuple):
    """Two groups that must share a split."""

    group: str
    other: str


class Leak(NamedTuple):
    held_out: Signed
    copy: Signed

    @property
    def group(self) -> str:
        return self.held_out.group


def in_regions(members: Sequence[Member], regions: Regions, settings: SplitSettings) -> Iterator[tuple[int, Signed]]:
    frames: dict[object, Signed] = {}  # overlapping windows repeat them
    for member in members:
        for step, signature in comparable(member, settings.copies):
            ref = refs_of(member.clip)[step]
            about = (None, None) if settings.shares else (member.clip.split, ref)
            frames[member.group, frame_id(ref)] = Signed(member.group, signature, *about)
    listed = list(frames.values())
    for region, rows in regions.place([one.signature for one in listed]):
        yield from ((region, listed[row]) for row in rows)


def frame_id(ref: FrameRef) -> tuple[object, ...]:
    return ref.origin.file, ref.origin.record, ref.origin.step, ref.name or "", ref.origin.root


def links(frames: Sequence[Signed]) -> Iterator[Link]:
    """Each of them both ways round, so that both groups learn of it."""
    if len({frame.group for frame in frames}) > 1:
        for rows in find_copies([frame.signature for frame in frames]):
            first, *others = sorted({frames[row].group for row in rows})
            yield from (link for other in others for link in (Link(first, other), Link(other, first)))


def leaks(frames: Iterable[Signed], splits: Sequence[str]) -> Iterator[Leak]:
    """For each frame that has a copy in a split that comes before its own."""
    ranks: dict[str | None, int] = {split: rank for rank, split in enumerate(splits)}
    listed = sorted(frames, key=lambda frame: (ranks.get(frame.split, len(ranks)), frame.ref and frame_id(frame.ref)))
    for rows in find_copies([frame.signature for frame in listed]):
        own = [listed[row] for row in rows]
        if own[0].split == own[-1].split:
            continue
        ranges, start = Ranges.of([frame.signature for frame in own]), 0
        for row, frame in enumerate(own):
            start = start if frame.split == own[start].split else row
            if (copy := ranges.first_copy(row, np.arange(start))) is not None:
                yield Leak(frame._replace(signature=b""), own[copy]._replace(signature=b""))
