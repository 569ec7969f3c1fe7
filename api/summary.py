"""What a run says when it ends."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from .core.manifest import REASONS, REPORT, Manifest
from .core.settings.split import in_order, training_split
from .core.split_summary import GROUPS_FILE, Leaks, SplitSummary
from .pipeline.report.units import counted, printable, size, written_as


def summary(manifest: Manifest, output: str) -> str:
    return "\n".join(_lines(manifest, output))


def _lines(manifest: Manifest, output: str) -> Iterator[str]:
    ledger, shards, job = manifest.ledger, manifest.shards, manifest.job or {}
    written, augmented = sum(shard.size for shard in shards), _augmented(job, ledger.splits)
    yield from _leaks(manifest.split.leaks) if manifest.split else ()
    yield f"{output}: {written_as(manifest)}, {size(written)}"
    for unit in ("records", "frames", "boxes"):
        own = getattr(ledger, unit)
        yield f"  {unit:8}{own.read:>11,} in {own.written:>11,} out{_causes(own)}"
    for split, own in ledger.splits.items():
        note = ", augmented" if split in augmented else ""
        yield f"  {split}: {counted(own.records, 'record')}, {counted(own.frames, 'frame')}{note}"
    yield from _groups(manifest.split) if manifest.split else ()
    for phrase, found in manifest.inputs.notes.items():
        yield f"  {phrase}: {found.count:,}, such as {printable(found.examples[0])}"
    yield from (f"  {phrase}: {count:,}" for phrase, count in manifest.notes.items())
    if ledger.rejects:
        yield f"Bad records, and why: {output}/{REASONS}"
    if any(entry.file == REPORT for entry in manifest.files):
        yield f"Report: {output}/{REPORT}"


def _augmented(job: dict[str, Any], splits: Collection[str]) -> Collection[str | None]:
    if not (augment := job.get("augment")):
        return ()
    return augment.get("splits") or [training_split((job.get("split") or {}).get("shares") or in_order(splits))]


def _leaks(leaks: Leaks) -> Iterator[str]:
    if leaks.frames:
        copy, held_out = (f"{printable(one.name or one.file)} in {one.split}" for one in leaks.examples[0])
        yield f"The input's own splits leak: {counted(leaks.frames, 'held-out frame')} with a copy in another split."
        yield f"  For example, {held_out} and {copy}."
    if leaks.sequences:
        yield f"The input's own splits leak: {counted(leaks.sequences, 'sequence')} with frames in more than one."
    if leaks.frames or leaks.sequences:
        yield "  To deal them out anew, write `merge_splits: true` under `input`, and give `split` shares."


def _groups(split: SplitSummary) -> Iterator[str]:
    facts = {
        "found to be videos or bursts": split.videos,
        "joined to another as copies": split.joined,
        "in the same split as before": split.carried_over,
        "moved, wholly or in part, from the split that they had": split.moved,
    }
    said = "; ".join(f"{count:,} {what}" for what, count in facts.items() if count)
    if said:
        yield f"  {counted(sum(split.groups.values()), 'group')} in {GROUPS_FILE}   ({said})"


def _causes(own: Any) -> str:
    causes = [
        f"{count:,} dropped: {reason}"
        for reason, count in (Counter(getattr(own, "dropped", {})) + Counter(getattr(own, "lost", {}))).items()
    ]
    causes += [f"{count:,} {what}" for what in ("rejected", "padding") if (count := getattr(own, what, 0))]
    return f"   ({'; '.join(causes)})" if causes else ""
