"""From the clips of one bin to their records, in the output's format, ready to be joined into shards."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..core.ledger import Ledger
from ..core.model import Clip, edited
from ..core.storage.location import Blob
from ..records.example import ImageRef
from ..sinks.accounts import BoxSizeCounts
from ..sinks.base import EncodedRecord, ShardName, Sink, Slot
from .frame_store import load
from .order import Bin, Placed, ShardPlan, sort_key
from .prepare.class_ids import Numbering
from .prepare.split_facts import SplitFacts


class Encoding(NamedTuple):
    """All that is decided from the whole dataset, before any record is made."""

    plan: ShardPlan
    numbering: Numbering
    sink: Sink


def encode_bin(
    own: Bin, placed: Iterable[Placed], ledger: Ledger, add: Callable[[bytes], Blob], encoding: Encoding
) -> Iterator[tuple[ShardName, EncodedRecord]]:
    placed = sorted(placed, key=lambda one: sort_key(one.position, one.clip))
    clips = load([edited(one.clip, frames=one.frames) if one.frames else one.clip for one in placed])
    plan, names = encoding.plan, _distinct(one.name for one in placed)
    first_rank, frames = plan.starts[own]
    for rank, (clip, name) in enumerate(zip(clips, names, strict=True), first_rank):
        numbered = encoding.numbering(clip)
        written, parts = encoding.sink.encode(numbered, Slot(frames + 1, plan.repeats_frames, name), ledger)
        frames += len(clip.frames)
        _count(clip if written is numbered else written, ledger)  # by the names that classes were read with
        yield plan.shard_of(clip.split, rank), EncodedRecord(rank, _stored(parts, add))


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
