"""report.html: what a finished job did. It is made on a worker, from the manifest, in the job's last step."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ...core.manifest import REASONS, REJECTS, REPORT, Accounts, Manifest, Shard
from ...core.model import Clip
from ...stages.commit import Examples
from . import charts, splits
from .gallery import Comparison, Palette, gallery
from .html import Content, document, section, table, tag, tiles
from .units import counted, dimensions, size, written_as

_SAMPLES_ON_TOP = 2
_FREE_PIXELS = 30_000_000  # what the report of any job may decode
_SHARE_OF_THE_JOB = 0.1  # and a longer job's may decode this share of the frames written


def describe(manifest: Manifest, examples: Examples) -> dict[str, bytes]:
    ledger, inputs = manifest.ledger, manifest.inputs
    classes = charts.under_new_names(ledger.classes, manifest.job)
    palette = Palette.of(classes)
    comparisons = list(_comparisons(manifest, examples.samples))
    notes = ((phrase, note.count, note.examples) for phrase, note in inputs.notes.items())
    page = document(
        "report",
        _lead(manifest),
        _headline(manifest),
        splits.leaks(manifest, examples.leaks, palette),
        gallery("Samples", comparisons[:_SAMPLES_ON_TOP], palette),
        charts.rejects(examples.rejects, f"Set aside in {REJECTS}/, and listed in {REASONS}."),
        tag(
            "div.columns",
            _ledger(ledger),
            splits.overview(manifest.by_split),
            splits.classes(manifest.by_split, palette),
            splits.box_sides(manifest.by_split),
            charts.box_sizes(ledger.box_sizes),
            charts.classes(classes, palette),
            _shards(manifest.shards) if manifest.output_format == "tfrecord" else None,
            charts.input_notes(notes),
            charts.settings(manifest.job),
        ),
        gallery("More samples", comparisons[_SAMPLES_ON_TOP:], palette),
        tag("footer", " · ".join(f"{name} {version}" for name, version in manifest.versions.items())),
    )
    return {REPORT: page}


def _comparisons(manifest: Manifest, samples: list[Clip]) -> Iterator[Comparison]:
    """The first, and as many more as cost little beside the job itself."""
    frames = pixels = 0
    for index, clip in enumerate(samples):
        comparison = Comparison.of(clip, clip.split, job=manifest.job)
        for frame in (frame for strip in comparison.strips for frame in strip.frames):
            masks = sum(len(objects.masks or ()) for objects in frame.objects)
            frames, pixels = frames + 1, pixels + (1 + masks // 4) * frame.picture.height * frame.picture.width
        if index and pixels > _FREE_PIXELS and frames > manifest.ledger.frames.written * _SHARE_OF_THE_JOB:
            return
        yield comparison


def _lead(manifest: Manifest) -> str:
    inputs, images = manifest.inputs, manifest.images
    records = counted(manifest.ledger.records.written, "record")
    frames = f"{'' if images.frames else 'up to '}{counted(images.most_frames, 'frame')}"
    shape = dimensions(images.width, images.height) if images.width and images.height else "mixed sizes"
    kind = (images.format or "mixed formats").replace("jpeg", "JPEG").replace("png", "PNG")
    return f"{counted(inputs.files, 'file')} ({size(inputs.bytes)}) became {records} of {frames}: {kind}, {shape}."


def _headline(manifest: Manifest) -> Content:
    ledger, shards = manifest.ledger, manifest.shards
    gone = Counter(ledger.boxes.dropped) + Counter(ledger.boxes.lost)
    why = f"{'most ' * (len(gone) > 1)}as {gone.most_common(1)[0][0]}" if gone else "none"
    return tiles(
        *(
            (f"{unit.title()} written", f"{totals.written:,}", f"from {totals.read:,} read")
            for unit, totals in (("records", ledger.records), ("frames", ledger.frames), ("boxes", ledger.boxes))
        ),
        ("Boxes left out", f"{gone.total():,}", why),
        ("Bad records", f"{ledger.records.rejected:,}", "set aside" if ledger.rejects else "none found"),
        ("Output", size(sum(shard.size for shard in shards)), written_as(manifest)),
    )


def _ledger(ledger: Accounts) -> Content:
    """Each column adds up, from what was read to what was written."""
    frames, boxes = ledger.frames, ledger.boxes

    def terms(words: str, sign: int, *counts: Mapping[str, int]) -> Iterator[tuple[str, int, int]]:
        for why in sorted(counts[0].keys() | counts[1].keys()):
            yield f"{words}: {why}", sign * counts[0].get(why, 0), sign * counts[1].get(why, 0)

    rows = [
        (tag("b", "Read"), frames.read, boxes.read),
        ("In bad records", -frames.rejected, -boxes.rejected),
        *terms("Dropped", -1, frames.dropped, boxes.dropped),
        *terms("Added", 1, frames.added, boxes.added),
        *terms("Dropped from the copies", -1, frames.lost, boxes.lost),
        (tag("b", "Written"), frames.written, boxes.written),
    ]
    balanced = tag("p.note", "Every frame and box that was read is accounted for; a job fails if one is not.")
    return section("Ledger", table(("", "Frames ", "Boxes "), (row for row in rows if any(row[1:]))), balanced)


def _shards(shards: Sequence[Shard]) -> Content:
    sizes = sorted(shard.size for shard in shards)
    shown = shards[:: -(-len(shards) // charts.MOST_ROWS)]
    rows = (
        (
            tag("code", shard.file),
            shard.records,
            tag("span.number", size(shard.size)),
            tag("div.bars", charts.bar(shard.size, sizes[-1], "after")),
        )
        for shard in shown
    )
    notes = []
    if len(shown) < len(shards):
        notes.append(
            f"{len(shown)} of {len(shards):,} shards are listed. All are {size(sizes[0])} to {size(sizes[-1])}."
        )
    return section("Shards", table(("File", "Records ", "Size ", ""), rows), (tag("p.note", note) for note in notes))
