"""The step that a preview adds to the job's graph: it lets through only as many clips as there is time to make."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam

from ...core.hashing import hash64
from ...core.model import Clip, edited
from ...core.storage.location import Location
from ...stages.frame_store import FrameRef, StoredFrames, classes_of, refs_of
from ...transforms.dofns import Counting, Element, Shuffle
from ...transforms.lineage import Stage
from ...transforms.window import keyed

NOT_TRIED = "not tried"
LONGEST = 12  # frames of one clip that are made; they get the same draw as the whole


class Amount(NamedTuple):
    clips: int
    frames: int
    boxes: int
    bytes: int

    @classmethod
    def of(cls, clips: Sequence[Clip]) -> "Amount":
        refs = [ref for clip in clips for ref in refs_of(clip)]
        return cls(len(clips), len(refs), sum(len(ref.classes) for ref in refs), sum(ref.size for ref in refs))


class Choice(NamedTuple):
    by_split: list[tuple[str | None, Amount, Amount]]  # all that the sample has, and what was tried
    steady_frames: int  # in full windows of frames that follow one another


@dataclass(frozen=True)
class Limits:
    bytes: float  # of input that there is time for
    window: int | None
    shares: Mapping[str, float] | None  # by which to deal the clips anew, where a sample has too few keys to go by


class Trial(beam.PTransform[Any, Any]):
    def __init__(self, limits: Limits, file: Location) -> None:
        super().__init__()
        self._limits, self._file = limits, file

    def expand(self, clips: Any) -> Any:
        stage = Stage.on_clips("Trial", clips := keyed(clips))
        together = clips | "Together" >> beam.Map(lambda clip: (0, clip)).with_output_types(Element) | Shuffle()
        return stage.finish(stage.apply("Choose", together, _Choose(self._file, self._limits), gives=Clip))


def read_choice(file: Location) -> Choice:
    by_split, steady_frames = json.loads(file.read())
    return Choice([(split, Amount(*whole), Amount(*tried)) for split, whole, tried in by_split], steady_frames)


class _Choose(Counting):
    def __init__(self, file: Location, limits: Limits) -> None:
        super().__init__(file.parent)
        self._choice, self._limits = file, limits

    def process(self, group: Any) -> Iterator[Any]:
        limits = self._limits
        clips = sorted(group[1], key=lambda clip: hash64(clip.identity))
        if limits.shares:
            ends = list(itertools.accumulate(limits.shares.values()))
            deal = (
                next(at for at, end in enumerate(ends) if n * ends[-1] < end * len(clips)) for n in range(len(clips))
            )
            clips = [edited(clip, split=list(limits.shares)[at]) for clip, at in zip(clips, deal, strict=True)]
        whole, by_split = Amount.of(clips), []
        for split in dict.fromkeys(clip.split for clip in clips):
            own = [clip for clip in clips if clip.split == split]
            count = max(round(len(own) * min(limits.bytes / whole.bytes, 1)), 1)
            tried = [edited(clip, frames=StoredFrames(refs_of(clip)[:LONGEST])) for clip in own[:count]]
            for clip, made in itertools.zip_longest(own, tried):
                rest = edited(clip, frames=StoredFrames(refs_of(clip)[len(made.frames) if made else 0 :]))
                self.ledger.drop(NOT_TRIED, len(rest.frames), classes_of(rest), are_copies=True)
            by_split.append((split, Amount.of(own), Amount.of(tried)))
            yield from tried
        steady = sum(len(clip.frames) for clip in clips if _is_steady(refs_of(clip), limits.window))
        self._choice.write(json.dumps(Choice(by_split, steady)).encode())


def _is_steady(refs: Sequence[FrameRef], size: int | None) -> bool:
    jumps = {(later.number or 0) - (earlier.number or 0) for earlier, later in itertools.pairwise(refs)}
    return not size or (len(refs) == size and (jumps <= {1} or (len(jumps) == 1 and size > 2)))
