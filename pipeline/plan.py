"""Everything that can be found out, and refused, before a job starts."""

from dataclasses import dataclass
from typing import Any

from ..core.hashing import fingerprint
from ..core.ledger import Ledger
from ..core.manifest import LABEL_MAP
from ..core.model import Clip
from ..core.settings.split import SplitSettings, in_order, split_for
from ..core.storage.locate import locate
from ..core.storage.location import Location
from ..sinks.base import sink_for
from ..sinks.publish import Target
from ..sources.base import Source
from ..sources.discover import find_source
from ..stages.augment import Augmenter, Moves
from ..stages.checks import check_labels_follow
from ..stages.commit import Describe, library_versions
from ..stages.parse import parse
from .job import Job
from .previous import Previous, find_previous
from .report.page import describe

_FIRST_BYTES, _FIRST_RECORDS = 256 << 10, 100
_WHERE: Any = {
    "previous": True,
    "input": {"path", "annotations", "label_map"},
    "augment": {"recipe"},
    "output": {"path"},
}


@dataclass(frozen=True)
class Plan:
    job: Job
    source: Source
    augmenter: Augmenter | None
    target: Target
    split: SplitSettings | None = None  # the job's, or `keep` where it says nothing and the input is divided
    previous: Previous | None = None
    describe: Describe = describe

    @property
    def splits(self) -> list[str]:
        return _names(self.split, self.source)

    @property
    def checks_pixels(self) -> bool:
        """Splitting looks at every picture, and one decode serves for both."""
        return self.job.checks_pixels or (self.split is not None and self.job.input.check_images)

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
    if source.undecided and not job.window:
        raise source.undecided
    split = split_for(job.split, source.splits)
    previous = find_previous(job, split, source.root)
    what = job.model_dump(mode="json", exclude=_WHERE)
    carried = previous.fingerprint if previous else job.previous is False or None
    identity = fingerprint(what, augmenter and augmenter.fingerprint, source.fingerprint, carried)
    at_risk = source.files + [file for file in source.label_files if file.location.name == LABEL_MAP]
    sink, stems = sink_for(job.output), _names(split, source) or [job.output.name]
    target = Target.check(
        folder or locate(job.output.path), identity, lambda name: sink.owns(name, stems), overwrite, at_risk
    )
    moves = Moves(augmenter.recipe if augmenter else None, bool(job.tile or job.resize))
    if (augmenter or moves.is_reshaped) and not target.is_done:
        first_clips(source, ledger := Ledger())
        check_labels_follow(ledger, moves)  # the same check follows on all the input, which may take an hour to read
    if previous and not target.is_done:
        previous.check()
    return Plan(job, source, augmenter, target, split, previous)


def _names(split: SplitSettings | None, source: Source) -> list[str]:
    return list(split.shares) if split and split.shares else in_order(source.splits)


def first_clips(source: Source, ledger: Ledger) -> list[Clip]:
    head = source.parts(_FIRST_BYTES)[0].head(_FIRST_BYTES, _FIRST_RECORDS)
    return list(parse(list(head.read(ledger)), ledger, check_pixels=False))
