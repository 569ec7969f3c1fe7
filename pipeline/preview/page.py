"""`augbeam preview`: a job's pictures, drops, size and time, from a sample. It runs no graph and writes one page."""

import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass

from ...core.errors import DataError, JobError
from ...core.storage.locate import locate
from ...core.storage.location import Location
from ...records.example import decode
from ...sinks import stats
from ...sources.discover import Inputs, find_inputs
from ...stages.copies import Versions
from ...stages.render import Renderer
from ..job import Job
from ..report import charts
from ..report.gallery import Comparison, Palette, gallery
from ..report.html import document, opening, tag, tiles
from ..report.units import counted, duration, share, shortened, size
from .estimate import Estimate, estimate
from .pictures import comparisons
from .sample import Sample, take_sample

_KIND = "preview"
_REJECTS_SAID = 3


@dataclass(frozen=True)
class _Findings:
    job: Job
    inputs: Inputs
    sample: Sample
    estimate: Estimate
    comparisons: list[Comparison]
    start_up: float


def preview(job: Job, page: Location) -> str:
    """Write the page, and return a summary of it. Raises JobError and DataError as a run would."""
    _check_replaceable(page)
    start = time.process_time()
    versions = Versions.of(job.augment, job.output.jpeg_quality)
    inputs = find_inputs(job.input, locate)
    list(decode([b""]))  # loads the decoder, which is no cost of the records
    start_up = time.process_time() - start
    try:
        findings = _examine(job, inputs, versions, start_up, job.checks_pixels)
    except DataError:  # perhaps an image is damaged inside: find those first, and list them
        findings = _examine(job, inputs, versions, start_up, check_pixels=True)
    page.write(_page(findings))
    return "\n".join([*_summary(findings), f"Preview: {page}"])


def _check_replaceable(page: Location) -> None:
    if page.info():
        with page.open() as file:
            if file.read(len(opening(_KIND))) != opening(_KIND):
                raise JobError(f"{page} is not an augbeam preview, so it was not replaced. Name another with --page.")
    elif page.is_local and os.path.lexists(page.path):
        raise JobError(f"{page} is not a file. Give --page a file's name, such as {page / 'preview.html'}.")


def _examine(job: Job, inputs: Inputs, versions: Versions, start_up: float, check_pixels: bool) -> _Findings:
    with tempfile.TemporaryDirectory(prefix="augbeam-preview-") as folder:
        work = locate(folder)
        sample = take_sample(job, inputs, versions, work, check_pixels)
        renderer = Renderer(
            versions.for_window(sample.window), sample.parser, sample.window, job.splits, inputs.root, work
        )
        expected = estimate(job, sample, renderer)
        return _Findings(job, inputs, sample, expected, list(comparisons(sample, renderer, expected.lossy)), start_up)


def _basis(findings: _Findings) -> str:
    sample, inputs = findings.sample, findings.inputs
    records = counted(sample.ledger.total("records", "read"), "record")
    whole = f"{counted(len(inputs.all_files), 'file')} ({size(inputs.size)})"
    read = (
        f"Read the whole input, {records} in {whole}"
        if sample.is_whole
        else f"Read {records}, {share(1, sample.scale)} of {whole}"
    )
    made = findings.estimate.tried.total("records", "written")
    return f"{read}, and made {'every record' if findings.estimate.is_exact else counted(made, 'record')} on trial."


def _figures(findings: _Findings) -> list[tuple[str, str, str]]:
    expected, sample, output = findings.estimate, findings.sample, findings.job.output
    tried = expected.tried

    def about(value: float, is_exact: bool) -> str:
        return f"{round(value):,}" if is_exact else f"~{round(float(f'{value:.3g}')):,}"

    def read(unit: str) -> str:
        return f"from {about(sample.ledger.total(unit, 'read') * sample.scale, sample.is_whole)} read"

    lost = f"{tried.total('boxes', 'lost'):,} of {tried.total('boxes', 'copied'):,} tried"
    return [
        ("Records", about(expected.records, sample.is_whole), read("records")),
        ("Frames", about(expected.frames, sample.is_whole), read("frames")),
        ("Boxes", about(expected.boxes - expected.lost, expected.is_exact), read("boxes")),
        ("Boxes dropped", share(expected.lost, expected.boxes), lost),
        ("Output", f"~{size(expected.bytes)}", "with gzip" if output.compression == "gzip" else "uncompressed"),
        ("Run time", f"~{duration(expected.seconds(findings.start_up))}", f"on {counted(expected.cores, 'core')} here"),
    ]


def _warnings(findings: _Findings) -> Iterator[str]:
    sample, settings = findings.sample, findings.job.input
    ledger = sample.ledger
    bad, read = len(ledger.rejects), ledger.total("records", "read")
    if bad:
        allowed = settings.rejects_allowed(round(read * sample.scale))
        fails = "will fail" if bad > allowed else "is likely to fail" if bad * sample.scale > allowed else None
        outcome = f"The run {fails}" if fails else "The run will set bad records aside"
        found = f"{bad:,} of {counted(read, 'record')} {'is' if bad == 1 else 'are'} bad"
        yield f"{found}. {outcome}: input.max_rejects is {settings.max_rejects}."
    for unit in ("frames", "boxes"):
        if reasons := ledger.by(unit, "dropped"):
            why = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())
            yield f"{share(sum(reasons.values()), ledger.total(unit, 'read'))} of the {unit} read are left out ({why})."


def _caveat(sample: Sample) -> str | None:
    if sample.is_scattered:
        return (
            "Few windows have all their frames in the sample. Those shown join frames that the run may not, "
            "and the estimates take every window to be full."
        )
    if not sample.is_whole and sample.window and sample.window.size != 1:
        return "A window's draw depends on its first frame. Frames outside the sample can change where windows start."
    return None


def _summary(findings: _Findings) -> Iterator[str]:
    yield _basis(findings)
    yield from (f"  {name.lower():14}{value:>12}  {note}" for name, value, note in _figures(findings))
    yield from _warnings(findings)
    for reject in findings.sample.ledger.first_rejects(_REJECTS_SAID):
        yield f"  {shortened(reject.origin.within(findings.inputs.root))}: {reject.reason}: {shortened(reject.detail)}"
    if findings.sample.is_scattered:
        yield str(_caveat(findings.sample))


def _page(findings: _Findings) -> bytes:
    tried = stats.accounts(findings.estimate.tried)
    for own in tried["classes"].values():
        own["read"] = own["written"] + sum(own["lost"].values())
    palette = Palette.of(tried["classes"])
    notes = ((phrase, len(names), names) for phrase, names in findings.inputs.notes.items())
    caveat = _caveat(findings.sample) or "These are the pictures that the run will write."
    return document(
        _KIND,
        _basis(findings),
        tiles(*_figures(findings)),
        (tag("p.warning", warning) for warning in _warnings(findings)),
        charts.rejects(findings.sample.ledger.first_rejects(), "Among those that were read."),
        gallery("Samples", findings.comparisons, palette, caveat),
        tag(
            "div.columns",
            charts.classes(tried["classes"], palette, "In the records made on trial, with each copy counted."),
            charts.box_sizes(tried["box_sizes"]),
            charts.input_notes(notes),
            charts.settings(findings.job.model_dump(mode="json")),
        ),
    )
