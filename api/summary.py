"""What a run says when it ends."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from .core.manifest import REASONS, REPORT, Manifest
from .pipeline.report.units import counted, printable, size, written_as


def summary(manifest: Manifest, output: str) -> str:
    return "\n".join(_lines(manifest, output))


def _lines(manifest: Manifest, output: str) -> Iterator[str]:
    ledger, shards, job = manifest.ledger, manifest.shards, manifest.job or {}
    written = sum(shard.size for shard in shards)
    yield f"{output}: {written_as(manifest)}, {size(written)}"
    for unit in ("records", "frames", "boxes"):
        own = getattr(ledger, unit)
        yield f"  {unit:8}{own.read:>11,} in {own.written:>11,} out{_causes(own)}"
    for split, own in ledger.splits.items():
        note = ", augmented" if job.get("augment") and split == next(iter(job["split"])) else ""
        yield f"  {split}: {counted(own.records, 'record')}, {counted(own.frames, 'frame')}{note}"
    for phrase, found in manifest.inputs.notes.items():
        yield f"  {phrase}: {found.count:,}, such as {printable(found.examples[0])}"
    yield from (f"  {phrase}: {count:,}" for phrase, count in manifest.notes.items())
    if ledger.rejects:
        yield f"Bad records, and why: {output}/{REASONS}"
    if any(entry.file == REPORT for entry in manifest.files):
        yield f"Report: {output}/{REPORT}"


def _causes(own: Any) -> str:
    causes = [
        f"{count:,} dropped: {reason}"
        for reason, count in (Counter(getattr(own, "dropped", {})) + Counter(getattr(own, "lost", {}))).items()
    ]
    causes += [f"{count:,} {what}" for what in ("rejected", "padding") if (count := getattr(own, what, 0))]
    return f"   ({'; '.join(causes)})" if causes else ""
