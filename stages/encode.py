"""From the clips of one bin to their records, in the output's format, ready to be joined into shards."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from ..core.ledger import Ledger, Tally
from ..core.model import Clip
from ..core.storage.location import Blob
from ..records.example import ImageRef
from ..sinks.accounts import BoxSizeCounts
from ..sinks.base import EncodedRecord, ShardName, Sink, Slot
from .frame_store import StoredFrames, load, refs_of
from .order import Bin, Placed, ShardPlan
from .prepare.class_ids import Numbering
from .prepare.split_facts import SplitFacts

SAMPLES, _FURTHER_SAMPLES = 6, 2

Ranked = list[tuple[tuple[Any, ...], Clip]]


class Encoding(NamedTuple):
    """All that is decided from the whole dataset, before any record is made."""

    plan: ShardPlan
    numbering: Numbering
    sink: Sink


@dataclass
class Samples(Tally):
    """The clips that a report shows: the first few of each split, and two that lose a box, which may be rare."""

    typical: dict[str | None, Ranked] = field(default_factory=dict)
    lossy: Ranked = field(default_factory=list)

    @classmethod
    def of(cls, split: str | None, keyed: Ranked) -> "Samples":
        """Those that are augmented and have boxes come first."""
        ranked = [((not clip.copy, not refs_of(clip)[0].classes, key), clip) for key, clip in keyed]
        return cls({split: ranked}, [(key, clip) for key, clip in ranked if clip.original and clip.original.lost])

    @property
    def clips(self) -> list[Clip]:
        """Most are of the split that is augmented, or else of the training split."""
        splits = sorted(self.typical, key=lambda split: (self.typical[split][0][0][0], split != "train", split))
        first, *others = (self.typical[split] for split in splits)
        chosen = [*first, *(pair for own in others for pair in own[:_FURTHER_SAMPLES]), *self.lossy]
        return list({(clip.identity, clip.copy): clip for _, clip in chosen}.values())

    def merge(self, other: Self) -> Self:
        for split, ranked in other.typical.items():
            self.typical[split] = _first(self.typical.get(split, []) + ranked, SAMPLES)
        self.lossy = _first(self.lossy + other.lossy, _FURTHER_SAMPLES)
        return self


def _first(ranked: Ranked, most: int) -> Ranked:
    """Each from a different source."""
    distinct: dict[str, tuple[tuple[Any, ...], Clip]] = {}
    for pair in sorted(ranked, key=lambda pair: pair[0]):
        distinct.setdefault(pair[1].identity, pair)
    return list(distinct.values())[:most]


def encode_bin(
    own: Bin, placed: Iterable[Placed], ledger: Ledger, add: Callable[[bytes], Blob], encoding: Encoding
) -> Iterator[tuple[ShardName, EncodedRecord]]:
    keyed = sorted(((_sort_key(one), one) for one in placed), key=lambda pair: pair[0])
    ledger.of(Samples).merge(Samples.of(own[0], [(key, one.clip) for key, one in keyed]))
    clips = load([replace(one.clip, frames=StoredFrames(refs_of(one.clip), one.frames)) for _, one in keyed])
    plan, names = encoding.plan, _distinct(one.name for _, one in keyed)
    first_rank, frames = plan.starts[own]
    for rank, (clip, name) in enumerate(zip(clips, names, strict=True), first_rank):
        numbered = encoding.numbering(clip)
        written, parts = encoding.sink.encode(numbered, Slot(frames + 1, plan.repeats_frames, name), ledger)
        frames += len(clip.frames)
        _count(clip if written is numbered else written, ledger)  # by the names that classes were read with
        yield plan.shard_of(clip.split, rank), EncodedRecord(rank, _stored(parts, add))


def _sort_key(placed: Placed) -> tuple[Any, ...]:
    first, clip = refs_of(placed.clip)[0], placed.clip
    return placed.position, first.origin[:2], first.origin.step, first.digest, clip.identity, clip.copy


def _distinct(names: Iterable[str]) -> Iterator[str]:
    """Some file systems ignore case."""
    seen = Counter[str]()
    for name in names:
        seen[folded := name.casefold()] += 1
        yield f"{name}~{seen[folded]}" if name and seen[folded] > 1 else name


def _count(clip: Clip, ledger: Ledger) -> None:
    ledger.records_written[clip.split] += 1
    ledger.of(SplitFacts).count(clip)
    ledger.frames.written[clip.split, ""] += len(clip.frames)
    for frame in clip.frames:
        ledger.boxes.written.update((clip.split, name) for name in frame.classes())
        ledger.of(BoxSizeCounts).count(frame, is_written=True)


def _stored(parts: Sequence[Any], add: Callable[[bytes], Blob]) -> tuple[Blob, ...]:
    """Bytes go to the work file. Images that are in a file already stay there."""
    blobs: list[Blob] = []
    for is_in_a_file, group in itertools.groupby(parts, lambda part: isinstance(part, ImageRef)):
        run = list(group)
        blobs += [image.picture.blob for image in run] if is_in_a_file else [add(b"".join(run))]
    return tuple(blobs)
