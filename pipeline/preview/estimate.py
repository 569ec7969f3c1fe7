"""What a whole job will write and how long it will take, from making some of its records."""

import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...core.ledger import Ledger
from ...core.process import usable_cores
from ...core.storage.location import Blob, Location, fetch, spool
from ...records.compression import gzipped
from ...stages.render import Renderer
from ...stages.shuffle import Share
from ...stages.window import Group
from ..job import Job
from .sample import LONGEST, Sample, head

TRIAL_SECONDS = 2.0
MOST_COPIES = 4
_NEIGHBOURS = 24  # frames of overlapping windows that are made together, to share decodes as in a run
_SHARD_BYTES = 8 << 20
_BEAM_SECONDS = 1.0  # to import Beam and start a graph
_BUSY = 0.85  # the share of a run for which its cores do the work that the trial times


@dataclass
class Estimate:
    records: float = 0
    frames: float = 0
    boxes: float = 0  # that go into the recipe, or past it
    lost: float = 0
    bytes: float = 0
    core_seconds: float = 0
    cores: int = 1
    is_exact: bool = True  # every record was made, so the counts are the run's
    tried: Ledger = field(default_factory=Ledger)  # of the records that were made
    lossy: list[Group] = field(default_factory=list)  # those that lost a box

    def seconds(self, start_up: float) -> float:
        return start_up + _BEAM_SECONDS + self.core_seconds / (self.cores * _BUSY)


class _Trial(NamedTuple):
    ledger: Ledger
    lossy: list[Group]
    bytes: float  # written, for each byte that a record is made from
    seconds: float  # of processor time, likewise


def estimate(job: Job, sample: Sample, renderer: Renderer) -> Estimate:
    total = Estimate(core_seconds=sample.seconds * sample.scale, is_exact=sample.is_whole)
    window, scale = sample.window, sample.scale
    total.cores = min(usable_cores(), max(1, round(len(sample.groups) * scale)))  # a record is made on one
    if window and window.size and sample.is_scattered:  # every window is taken to be full
        scale *= window.size / (window.stride or window.size)
    for split, groups, share in _arms(job, sample):
        copies = len(renderer.copies(split))
        times = scale * share * copies
        frames = sum(group.frames for group in groups) * times
        total.frames += frames
        total.records += frames / (window.size or 1) if window and sample.is_scattered else len(groups) * times
        total.boxes += (boxes := sum(len(entry.classes) for group in groups for entry in group.padded) * times)
        trial, weight = _try(job, groups, renderer), sum(map(_weight, groups)) * times
        total.lost += boxes * trial.ledger.total("boxes", "lost") / (trial.ledger.total("boxes", "copied") or 1)
        total.bytes += trial.bytes * weight
        total.core_seconds += trial.seconds * weight
        total.is_exact &= trial.ledger.total("frames", "written") == round(frames)
        total.tried.merge(trial.ledger)
        total.lossy += trial.lossy
    return total


def _arms(job: Job, sample: Sample) -> Iterator[tuple[str | None, list[Group], float]]:
    """The split that is augmented, and the rest: each with groups like its own, and its size over theirs."""
    first, *others = job.splits
    if not job.split or not others:
        yield first, sample.groups, 1
    elif sample.is_whole:
        yield first, [group for group in sample.groups if group.split == first], 1
        yield others[0], [group._replace(split=others[0]) for group in sample.groups if group.split != first], 1
    else:  # the sample has too few keys to tell the shares by
        share = next(iter(job.split.values())) / sum(job.split.values())
        for split, own in ((first, share), (others[0], 1 - share)):
            yield split, [group._replace(split=split) for group in sample.groups], own


def _try(job: Job, groups: list[Group], renderer: Renderer) -> _Trial:
    """Make records of one split, taken at random, for a while."""
    split, window = groups[0].split, renderer.window
    renderer = _with_few_copies(renderer)
    overlaps = window and window.size and window.stride and window.stride < window.size
    step = max(1, _NEIGHBOURS // max(group.frames for group in groups)) if overlaps else 1
    batches = [groups[start : start + step] for start in range(0, len(groups), step)]
    random.Random(0).shuffle(batches)
    tried, lossy, blobs, costs = Ledger(), list[Group](), list[Blob](), list[tuple[float, float]]()
    end = time.monotonic() + TRIAL_SECONDS / (1 if split == renderer.splits[0] else 4)
    for index, batch in enumerate(batches):
        own, start = Ledger(), time.process_time()
        share = Share(first_rank=index * step + 1, groups=2**32, first_id=1)  # so many that none is a report's sample
        blobs += [
            blob
            for one in renderer.render([head(group, LONGEST) for group in batch], {split: share}, own)
            for blob in one.blobs
        ]
        made = own.total("frames", "written") / sum(group.frames for group in batch)
        costs.append((sum(map(_weight, batch)) * made, time.process_time() - start))
        lossy += batch if own.total("boxes", "lost") else []
        tried.merge(own)
        if time.monotonic() > end:
            break
    growth = sum(blob.length for blob in blobs) / sum(weight for weight, _ in costs)
    warm_weight, warm_seconds = map(sum, zip(*(costs[1:] or costs), strict=True))  # the first pays for imports
    packing, writing = _try_shard(job, blobs, renderer.work / "shard")
    return _Trial(tried, lossy, growth * packing, warm_seconds / warm_weight + growth * writing)


def _try_shard(job: Job, blobs: list[Blob], file: Location) -> tuple[float, float]:
    """The bytes and the processor time that a shard takes, for each byte of its records."""
    size = sum(blob.length for blob in blobs)
    some = random.Random(0).sample(blobs, min(len(blobs), len(blobs) * _SHARD_BYTES // size + 1))
    start, size = time.process_time(), sum(blob.length for blob in some)
    written = spool(file, gzipped(fetch(some)) if job.output.compression == "gzip" else fetch(some))
    return sum(blob.length for blob in written) / size, (time.process_time() - start) / size


def _with_few_copies(renderer: Renderer) -> Renderer:
    settings = renderer.versions.settings
    if not settings or settings.copies <= MOST_COPIES:
        return renderer
    fewer = settings.model_copy(update={"copies": MOST_COPIES, "keep_original": False})
    return replace(renderer, versions=replace(renderer.versions, settings=fewer))


def _weight(group: Group) -> float:
    """The bytes that it is made from, by which its cost and size are scaled."""
    return sum(entry.parked.size * max(1, entry.frames / LONGEST) for entry in group.padded if entry.parked)
