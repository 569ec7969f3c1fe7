"""A job's whole graph."""

from typing import Any

from ..core.progress import Progress
from ..transforms.augment import Augment
from ..transforms.read import Decode, read
from ..transforms.window import Split, Window
from ..transforms.write import write
from .plan import Plan


def build(pipeline: Any, plan: Plan, progress: Progress) -> Any:
    job = plan.job
    flow = read(pipeline, job.input, plan.inputs, plan.dataset.work, progress, upright=job.augment is not None)
    flow |= Decode(check_pixels=job.checks_pixels)
    flow |= Window.of(job.window)
    if job.split:
        flow |= Split(job.split)
    flow |= Augment.of(plan.versions)
    return write(flow, plan.dataset)
