"""A job's whole graph. It is the public transforms, one after another."""

from dataclasses import replace
from typing import Any

from ..transforms import Augment, Classes, Decode, Filter, Read, Resize, Split, Tile, Window, Write
from ..transforms.lineage import Input
from .plan import Plan


def build(pipeline: Any, plan: Plan, input: Input, trial: Any = None) -> Any:
    """`trial` is a preview's step, which leaves most clips out before the expensive stages."""
    job = plan.job
    input = replace(input, may_be_split=bool(plan.split), may_become_records=job.output.format == "tfrecord")
    clips = pipeline | Read.of(input) | Decode.of(plan.checks_pixels, job.window)
    clips |= Classes.of(job.classes, plan.previous.label_map if plan.previous else None, is_named=bool(job.previous))
    if job.window:
        clips |= Window.of(job.window)
    if plan.split:
        clips |= Split.of(plan.split, plan.previous.splits if plan.previous else None)
    if trial:
        clips |= trial
    if job.tile:
        clips |= Tile(**dict(job.tile))
    if job.resize:
        clips |= Resize(**dict(job.resize))
    clips |= Augment.of(plan.augmenter)
    if job.filter:
        clips |= Filter(**dict(job.filter))
    return clips | Write.of(job.output, plan.target, job.model_dump(mode="json"), plan.describe)
