"""What a whole job will write and how long it will take, from running it on a sample."""

import json
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...core.errors import DataError, JobError
from ...core.ledger import Ledger, Reject
from ...core.manifest import Manifest, read_manifest
from ...core.process import usable_cores
from ...core.progress import Phase, Progress
from ...core.storage.location import Location
from ...stages.augment import training_splits
from ...stages.commit import Examples
from ...stages.windows.keys import with_key
from ...transforms.lineage import Input
from ..graph import build
from ..plan import Plan, first_clips
from ..report import splits
from ..report.gallery import Comparison, Palette, gallery
from .sample import Sample
from .trial import LONGEST, NOT_TRIED, Choice, Limits, Trial, read_choice

Run = Callable[[Callable[[Any], object]], object]  # builds a graph and runs it, in this process

TRIAL_SECONDS = 2.0
MOST_COPIES = 4
_BUSY = 0.85  # the share of a run for which its cores do the work that the trial times
_SHOWN = "shown.pickle"


class Estimate(NamedTuple):
    manifest: Manifest  # of the trial
    gallery: Any
    rejects: list[Reject]
    is_scattered: bool  # the frames of most windows were not all in the sample
    is_exact: bool  # every record was made, so the counts are the run's
    records: float
    frames: float
    boxes: float
    bytes: float
    seconds: float
    cores: int


@dataclass(frozen=True)
class _Clock(Progress):
    """Notes the processor time at each report."""

    def report(self, phase: Phase, done: int = 0, planned: int = 0) -> None:
        with open(str(self.path), "a") as lines:
            lines.write(json.dumps([phase, time.process_time()]) + "\n")


def estimate(plan: Plan, sample: Sample, run: Run) -> Estimate:
    """Raises what a run would on these records, but for having too many bad ones."""
    window, folder = plan.job.window, plan.target.folder
    if sample.is_whole or not window or (window.size or 1) == 1:
        return _estimate(plan, sample, run, folder / "1", is_scattered=False)[0]
    try:
        found, choice = _estimate(plan, sample, run, folder / "1", is_scattered=False)
        totals = found.manifest.ledger.frames
        if 2 * choice.steady_frames >= totals.read - totals.dropped.get("between windows", 0):
            return found
    except JobError:
        pass  # perhaps every window was too short; if it was something else, it is raised again below
    loose = window.model_copy(update={"stride": None, "max_gap": None, "tail": "keep"})
    found, _ = _estimate(
        replace(plan, job=plan.job.model_copy(update={"window": loose})), sample, run, folder / "2", True
    )
    repeats = (window.size or 1) / (window.stride or window.size or 1)  # every window is taken to be full
    frames, boxes, size = (value * repeats for value in (found.frames, found.boxes, found.bytes))
    return found._replace(records=frames / (window.size or 1), frames=frames, boxes=boxes, bytes=size)


def _estimate(plan: Plan, sample: Sample, run: Run, folder: Location, is_scattered: bool) -> tuple[Estimate, Choice]:
    job, short = plan.job, _shortened(plan, folder)
    shares = plan.split.shares if plan.split and not sample.is_whole else None
    limits = Limits(_bytes_in_time(short, sample), job.window.size if job.window else None, shares)
    (clock := folder / "clock").write(b"")
    given = Input(short.job.input, sample, folder / "work", _Clock(clock.path), True, is_sample=not sample.is_whole)
    start = time.process_time()
    run(lambda pipeline: build(pipeline, short, given, Trial(limits, folder / "choice")))
    manifest, choice = read_manifest(short.target.folder), read_choice(folder / "choice")
    times: dict[str, list[float]] = {}
    for phase, seconds in map(json.loads, clock.read().splitlines()):
        times.setdefault(phase, []).append(seconds)
    reading = times[Phase.READING][-1] - times[Phase.READING][0]
    making = times[Phase.WRITING][-1] - (times.get(Phase.AUGMENTING) or times[Phase.ENCODING])[0]
    start_up = start + (time.process_time() - start - reading - making)

    records = frames = boxes = size = 0.0
    augmented = training_splits(plan.splits, job.augment.splits if job.augment else None, "augment.splits")
    is_exact = sample.is_whole
    for split, whole, tried in choice.by_split:
        scale = sample.scale * (plan.copies / short.copies if augmented is None or split in augmented else 1)
        own = manifest.ledger.splits.get(split or "")
        records += (own.records if own else manifest.ledger.records.written) * scale * whole.clips / tried.clips
        frames += (own.frames if own else manifest.ledger.frames.written) * scale * whole.frames / tried.frames
        boxes += (own.boxes if own else manifest.ledger.boxes.written) * scale * whole.boxes / (tried.boxes or 1)
        size += sum(one.size for one in manifest.shards if one.split == split) * scale * whole.bytes / tried.bytes
        is_exact &= whole == tried and scale == 1
    cores = min(usable_cores(), max(1, round(records / plan.copies)))  # a clip's copies are made on one
    work = reading * sample.scale + making * size / sum(shard.size for shard in manifest.shards)
    shown, rejects = pickle.loads((short.target.folder / _SHOWN).read())
    for lost in (
        manifest.ledger.frames.lost,
        manifest.ledger.boxes.lost,
        *(c.lost for c in manifest.ledger.classes.values()),
    ):
        lost.pop(NOT_TRIED, None)
    seconds = start_up + work / (cores * _BUSY)
    found = Estimate(manifest, shown, rejects, is_scattered, is_exact, records, frames, boxes, size, seconds, cores)
    return found, choice


def _shortened(plan: Plan, folder: Location) -> Plan:
    """With few copies, with bad records allowed, and with its pictures kept for the page."""
    job, augmenter = plan.job, plan.augmenter
    if augmenter and augmenter.settings.copies > MOST_COPIES:
        fewer = augmenter.settings.model_copy(update={"copies": MOST_COPIES, "keep_original": False})
        augmenter = replace(augmenter, settings=fewer)
    changes = {
        "input": job.input.model_copy(update={"max_rejects": "100%"}),
        "output": job.output.model_copy(update={"shards": None}),
    }
    target = replace(plan.target, folder=folder / "out")
    return replace(plan, job=job.model_copy(update=changes), augmenter=augmenter, target=target, describe=_describe)


def _bytes_in_time(plan: Plan, sample: Sample) -> float:
    """How much input the recipe gets through in the time for a trial, going by the first clip."""
    if not plan.augmenter or not (clips := first_clips(sample, Ledger())):
        return float("inf")
    clip, seconds = with_key(replace(clips[0], frames=clips[0].frames[:LONGEST])), 0.0
    try:
        for _ in range(2):  # the first pays for imports
            start = time.process_time()
            list(plan.augmenter([clip], Ledger()))
            if (seconds := time.process_time() - start) > TRIAL_SECONDS:
                break
    except DataError:  # the trial will set it aside, or say what is wrong
        seconds = TRIAL_SECONDS / 100
    return sum(frame.picture.size + 1000 for frame in clip.frames) * TRIAL_SECONDS / max(seconds, 1e-4)


def _describe(manifest: Manifest, examples: Examples) -> dict[str, bytes]:
    comparisons = [
        Comparison.of(clip, clip.split, f"copy {clip.copy}" if clip.copy else None, job=manifest.job)
        for clip in examples.samples
    ]
    palette = Palette.of(manifest.ledger.classes)
    galleries = [splits.leaks(manifest, examples.leaks, palette), gallery("Samples", comparisons, palette)]
    return {_SHOWN: pickle.dumps((galleries, list(examples.rejects)))}
