"""`augbeam preview`: a job's pictures, drops, size and time, from running it on a sample. It leaves one page."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

from ...core.errors import DataError, JobError
from ...core.storage.locate import locate
from ...core.storage.location import Location
from ..job import Job
from ..plan import make_plan
from ..progress_bar import saying_if_slow
from ..report import charts, splits
from ..report.gallery import Palette
from ..report.html import document, opening, tag, tiles
from ..report.units import counted, duration, share, shortened, size
from .estimate import Estimate, Run, estimate
from .sample import Sample, take_sample

_KIND = "preview"
_REJECTS_SAID = 3


@dataclass(frozen=True)
class _Findings:
    job: Job
    sample: Sample
    estimate: Estimate


def preview(job: Job, page: Location, run: Run) -> str:
    """Write the page, and return a summary of it. Raises JobError and DataError where a run would."""
    _check_replaceable(page)
    with tempfile.TemporaryDirectory(prefix="augbeam-preview-") as folder:
        with saying_if_slow(True):
            plan = make_plan(job, overwrite=False, folder=locate(folder))
        sample = take_sample(plan.source)
        findings = _Findings(job, sample, estimate(plan, sample, run))
    page.write(_page(findings))
    summary = "\n".join([*_summary(findings), f"Preview: {page}"])
    if _will_fail(findings):
        raise DataError(summary)
    return summary


def _check_replaceable(page: Location) -> None:
    if page.info():
        with page.open() as file:
            if file.read(len(opening(_KIND))) != opening(_KIND):
                raise JobError(f"{page} is not an augbeam preview, so it was not replaced. Name another with --page.")
    elif page.is_local and os.path.lexists(page.path):
        raise JobError(f"{page} is not a file. Give --page a file's name, such as {page / 'preview.html'}.")


def _basis(findings: _Findings) -> str:
    sample, totals = findings.sample, findings.estimate.manifest.ledger.records
    records, whole = counted(totals.read, "record"), f"{counted(len(sample.files), 'file')} ({size(sample.size)})"
    read = f"Read {records}, {share(1, sample.scale)} of {whole}"
    made = "every record" if findings.estimate.is_exact else counted(totals.written, "record")
    return f"{f'Read the whole input, {records} in {whole}' if sample.is_whole else read}, and made {made} on trial."


def _figures(findings: _Findings) -> list[tuple[str, str, str]]:
    expected, sample, output = findings.estimate, findings.sample, findings.job.output
    ledger = expected.manifest.ledger

    def about(value: float, is_exact: bool) -> str:
        return f"{round(value):,}" if is_exact else f"~{round(float(f'{value:.3g}')):,}"

    def read(count: int) -> str:
        return f"from {about(count * sample.scale, sample.is_whole)} read"

    lost = sum(ledger.boxes.lost.values())
    tried = lost + ledger.boxes.written
    return [
        ("Records", about(expected.records, sample.is_whole), read(ledger.records.read)),
        ("Frames", about(expected.frames, sample.is_whole), read(ledger.frames.read)),
        ("Boxes", about(expected.boxes, expected.is_exact), read(ledger.boxes.read)),
        ("Boxes dropped", share(lost, tried), f"{lost:,} of {tried:,} tried"),
        ("Output", f"~{size(expected.bytes)}", "with gzip" if output.compression == "gzip" else "uncompressed"),
        ("Run time", f"~{duration(expected.seconds)}", f"on {counted(expected.cores, 'core')} here"),
    ]


def _will_fail(findings: _Findings) -> bool:
    """Whether the bad records in the sample alone are more than the whole input may have."""
    records = findings.estimate.manifest.ledger.records
    return records.rejected > findings.job.input.rejects_allowed(round(records.read * findings.sample.scale))


def _warnings(findings: _Findings) -> Iterator[str]:
    scale, settings, ledger = findings.sample.scale, findings.job.input, findings.estimate.manifest.ledger
    bad, read = ledger.records.rejected, ledger.records.read
    if bad:
        allowed = settings.rejects_allowed(round(read * scale))
        fails = "will fail" if _will_fail(findings) else "is likely to fail" if bad * scale > allowed else None
        outcome = f"The run {fails}" if fails else "The run will set bad records aside"
        found = f"{bad:,} of {counted(read, 'record')} {'is' if bad == 1 else 'are'} bad"
        yield f"{found}. {outcome}: input.max_rejects is {settings.max_rejects}."
    for unit, totals in (("frames", ledger.frames), ("boxes", ledger.boxes)):
        if reasons := totals.dropped:
            why = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())
            yield f"{share(sum(reasons.values()), totals.read)} of the {unit} read are left out ({why})."


def _caveat(findings: _Findings) -> str | None:
    if findings.estimate.is_scattered:
        return (
            "Few windows have all their frames in the sample. Those shown join frames that the run may not, "
            "and the estimates take every window to be full."
        )
    if not findings.sample.is_whole and findings.job.window and (findings.job.window.size or 1) > 1:
        return "A window's draw depends on its first frame. Frames outside the sample can change where windows start."
    return None


def _summary(findings: _Findings) -> Iterator[str]:
    yield _basis(findings)
    yield from (f"  {name.lower():14}{value:>12}  {note}" for name, value, note in _figures(findings))
    yield from _warnings(findings)
    for reject in findings.estimate.rejects[:_REJECTS_SAID]:
        yield f"  {shortened(str(reject.origin))}: {reject.reason}: {shortened(reject.detail)}"
    if findings.estimate.is_scattered:
        yield str(_caveat(findings))


def _page(findings: _Findings) -> bytes:
    ledger = findings.estimate.manifest.ledger
    palette, by_split = Palette.of(ledger.classes), findings.estimate.manifest.by_split
    tried = {
        name: own.model_copy(update={"read": own.written + sum(own.lost.values()), "dropped": {}})
        for name, own in ledger.classes.items()
        if own.written or own.lost
    }
    notes = ((phrase, len(names), names) for phrase, names in findings.sample.notes.items())
    return document(
        _KIND,
        _basis(findings),
        tiles(*_figures(findings)),
        (tag("p.warning", warning) for warning in _warnings(findings)),
        charts.rejects(findings.estimate.rejects, "Among those that were read."),
        findings.estimate.gallery,
        tag("p.note", _caveat(findings) or "These are the pictures that the run will write."),
        tag(
            "div.columns",
            charts.classes(tried, palette, "In the records made on trial, with each copy counted."),
            splits.box_sides(by_split),
            charts.box_sizes(ledger.box_sizes),
            splits.overview(by_split),
            splits.classes(by_split, palette),
            charts.input_notes(notes),
            charts.settings(findings.job.model_dump(mode="json")),
        ),
    )
