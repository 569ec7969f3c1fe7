"""Everything that can be found out, and refused, before a job starts."""

from dataclasses import dataclass
from typing import Any

from ..augment.checks import check_labels_follow
from ..core.hashing import fingerprint
from ..core.manifest import LABEL_MAP
from ..core.storage.locate import locate, new_work_folder
from ..records.parser import Parser
from ..sinks.publish import Target
from ..sources import reading
from ..sources.discover import Inputs, find_inputs
from ..stages.commit import Dataset, library_versions
from ..stages.copies import Versions
from ..stages.parse import decode_batch
from .job import Job
from .report.page import describe

_SAMPLE_BYTES = 256 << 10
_WHERE = {"input": {"path", "annotations", "label_map"}, "augment": {"recipe"}, "output": {"path"}}


@dataclass(frozen=True)
class Plan:
    job: Job
    inputs: Inputs
    versions: Versions
    dataset: Dataset


def make_plan(job: Job, overwrite: bool, is_local: bool) -> Plan:
    """`is_local`: whether the workers share this machine, and so can keep their work files on it."""
    versions = Versions.of(job.augment, job.output.jpeg_quality)
    inputs = find_inputs(job.input, locate)
    what: Any = job.model_dump(mode="json", exclude=_WHERE)
    identity = fingerprint(what, versions.recipe and versions.recipe.fingerprint, inputs.fingerprint)
    at_risk = inputs.all_files + [file for file in inputs.label_files if file.location.name == LABEL_MAP]
    target = Target.check(locate(job.output.path), identity, list(job.split or [job.output.name]), overwrite, at_risk)
    if versions.recipe and not target.is_done:
        first = reading.read_start(reading.sources(inputs)[0], _SAMPLE_BYTES)
        decode_batch(first.items, first.ledger, Parser(job.input.layout, inputs.label_map), check_pixels=False)
        check_labels_follow(first.ledger, versions.recipe)
    work = target.work / fingerprint(library_versions())[:8]  # other libraries could give other bytes
    if is_local and not work.is_local:
        work = new_work_folder()
    dataset = Dataset.of(
        target, job.output, job.input, inputs, work, job=job.model_dump(mode="json"), describe=describe
    )
    return Plan(job, inputs, versions, dataset)
