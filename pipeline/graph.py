"""A job's whole graph. It is the public transforms, one after another."""

from typing import Any

from ..transforms import Augment, Decode, Read, Split, Window, Write
from ..transforms.lineage import Input
from .plan import Plan


def build(pipeline: Any, plan: Plan, input: Input, trial: Any = None) -> Any:
    """`trial` is a preview's step, which leaves most clips out before the expensive stages."""
    job = plan.job
    clips = pipeline | Read.of(input) | Decode(check_pixels=job.checks_pixels)
    if job.window:
        clips |= Window.of(job.window)
    if job.split:
        clips |= Split(job.split)
    if trial:
        clips |= trial
    clips |= Augment.of(plan.augmenter)
    return clips | Write.of(job.output, plan.target, job.model_dump(mode="json"), plan.describe)
