"""What a run says when it ends."""

from collections.abc import Collection, Iterator
from typing import Any

from .core.manifest import LABEL_MAP, REASONS, REPORT, Manifest, Totals
from .core.settings.split import in_order, training_split
from .core.split_summary import GROUPS_FILE, Leaks, SplitSummary
from .pipeline.report.units import HARMLESS_NOTES, counted, printable, size, written_as

_NEAR_ITS_SHARE = 0.1


def summary(manifest: Manifest, output: str) -> str:
    return "\n".join(_lines(manifest, output))


def _lines(manifest: Manifest, output: str) -> Iterator[str]:
    ledger = manifest.ledger
    augmented = _augmented(manifest.job or {}, ledger.splits)
    yield from _leaks(manifest.split.leaks) if manifest.split else ()
    unit = "record" if manifest.output_format == "tfrecord" else "image"
    records = f"{counted(ledger.records.written, unit)} in " * (unit == "record")
    yield f"{output}: {records}{written_as(manifest)}, {size(sum(shard.size for shard in manifest.shards))}"
    for name, own in (("frames", ledger.frames), ("boxes", ledger.boxes)):
        yield f"  {name:8}{own.read:>11,} in {own.written:>11,} out{_causes(own)}"
    for split in in_order(ledger.splits):
        counts = ledger.splits[split]
        frames = [counted(counts.frames, "frame")] * (counts.frames != counts.records)
        parts = counted(counts.records, unit), *frames, counted(counts.boxes, "box")
        yield f"  {split}: {', '.join(parts)}{', augmented' * (split in augmented)}"
    for heading, lines in (("To check", _to_check(manifest, output)), ("For information", _information(manifest))):
        if listed := [f"  {line}" for line in lines]:
            yield from (f"{heading}:", *listed)
    if any(entry.file == REPORT for entry in manifest.files):
        yield f"Report: {output}/{REPORT}"


def _to_check(manifest: Manifest, output: str) -> Iterator[str]:
    if rejected := manifest.ledger.records.rejected:
        yield f"{counted(rejected, 'bad record')} set aside, with the reasons in {output}/{REASONS}"
    if not manifest.ledger.boxes.read and all(entry.file != LABEL_MAP for entry in manifest.files):
        yield "No boxes or classes were found in the input. If it should have some, run `augbeam inspect` on it."
    yield from _far_from_its_share(manifest)
    everywhere = {name for own in manifest.by_split.values() for name in own.classes}
    for split, own in manifest.by_split.items():
        if absent := sorted(everywhere - own.classes.keys()):
            others = f", or of {counted(len(absent) - 1, 'other class')}" if absent[1:] else ""
            yield f"{split} has no box of {printable(absent[0])}{others}"
    yield from _notes(manifest, are_harmless=False)
    yield from _left_out(manifest, are_harmless=False)


def _far_from_its_share(manifest: Manifest) -> Iterator[str]:
    settings = (manifest.job or {}).get("split") or {}
    if not manifest.split or not (shares := settings.get("shares")) or settings.get("exact"):
        return
    records = {name: own.records_before for name, own in manifest.by_split.items()}
    got = {name: records.get(name, 0) / max(sum(records.values()), 1) for name in shares}
    name = max(shares, key=lambda name: got[name] - shares[name])
    if got[name] - shares[name] > _NEAR_ITS_SHARE:
        yield (
            f"{name} has {got[name]:.0%} of the input, not {shares[name]:.0%}, since the input is only "
            f"{counted(sum(manifest.split.groups.values()), 'group')}. To come closer, write "
            "`split: {shares: ..., exact: true}`."
        )


def _information(manifest: Manifest) -> Iterator[str]:
    yield from _groups(manifest.split) if manifest.split else ()
    yield from _notes(manifest, are_harmless=True)
    yield from _left_out(manifest, are_harmless=True)


def _left_out(manifest: Manifest, are_harmless: bool) -> Iterator[str]:
    """What the output's format cannot hold. An object's attributes matter less than the object or its shape."""
    for phrase, count in manifest.notes.items():
        if phrase.startswith("values of") == are_harmless:
            yield f"{phrase}: {count:,}"


def _notes(manifest: Manifest, are_harmless: bool) -> Iterator[str]:
    for phrase, found in manifest.inputs.notes.items():
        if (phrase in HARMLESS_NOTES) == are_harmless:
            yield f"{phrase}: {found.count:,}, such as {printable(found.examples[0])}"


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
        yield f"{counted(sum(split.groups.values()), 'group')} in {GROUPS_FILE}   ({said})"


def _causes(own: Totals) -> str:
    """The terms that take the count in to the count out."""
    terms = [f"-{own.rejected:,} in bad records"] if own.rejected else []
    for sign, counts in (("-", own.dropped), ("+", own.added), ("-", own.lost)):
        terms += [f"{sign}{count:,} {reason}" for reason, count in counts.items()]
    return f"   ({', '.join(terms)})" if terms else ""
