"""Everything that can be found out, and refused, before a job starts."""

from dataclasses import dataclass
from typing import Any

from ..core.hashing import fingerprint
from ..core.ledger import Ledger
from ..core.manifest import LABEL_MAP
from ..core.model import Clip
from ..core.storage.locate import locate
from ..core.storage.location import Location
from ..sinks.base import sink_for
from ..sinks.publish import Target
from ..sources.base import Source
from ..sources.discover import find_source
from ..stages.augment import Augmenter
from ..stages.checks import check_labels_follow
from ..stages.commit import Describe, library_versions
from ..stages.parse import parse
from .job import Job
from .report.page import describe

_FIRST_BYTES, _FIRST_RECORDS = 256 << 10, 100
_WHERE = {"input": {"path", "annotations", "label_map"}, "augment": {"recipe"}, "output": {"path"}}


@dataclass(frozen=True)
class Plan:
    job: Job
    source: Source
    augmenter: Augmenter | None
    target: Target
    describe: Describe = describe

    @property
    def work(self) -> Location:
        return self.target.work / fingerprint(library_versions())[:8]  # other libraries could give other bytes

    @property
    def copies(self) -> int:
        return len(self.augmenter.copies(None)) if self.augmenter else 1


def make_plan(job: Job, overwrite: bool, folder: Location | None = None) -> Plan:
    """`folder` takes the place of the job's output."""
    augmenter = Augmenter.of(job.augment, job.output.jpeg_quality) if job.augment else None
    source = find_source(job.input, locate)
    what: Any = job.model_dump(mode="json", exclude=_WHERE)
    identity = fingerprint(what, augmenter and augmenter.recipe.fingerprint, source.fingerprint)
    at_risk = source.files + [file for file in source.label_files if file.location.name == LABEL_MAP]
    sink, stems = sink_for(job.output), list(job.split or [job.output.name])
    target = Target.check(
        folder or locate(job.output.path), identity, lambda name: sink.owns(name, stems), overwrite, at_risk
    )
    if augmenter and not target.is_done:  # the same check follows on all the input, which may take an hour to read
        first_clips(source, ledger := Ledger())
        check_labels_follow(ledger, augmenter.recipe)
    return Plan(job, source, augmenter, target)


def first_clips(source: Source, ledger: Ledger) -> list[Clip]:
    head = source.parts(_FIRST_BYTES)[0].head(_FIRST_BYTES, _FIRST_RECORDS)
    return list(parse(list(head.read(ledger)), ledger, check_pixels=False))
