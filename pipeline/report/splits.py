"""What each split holds, for the report and the preview."""

from collections.abc import Mapping, Sequence

from ...core.manifest import Manifest, SplitContents
from ...core.model import Clip
from .charts import MOST_ROWS
from .gallery import Comparison, Palette, Strip, gallery, swatch
from .html import Content, section, table, tag
from .units import counted, dimensions, share, shortened

BySplit = Mapping[str, SplitContents]


def leaks(manifest: Manifest, pairs: Sequence[tuple[Clip, Clip]], palette: Palette) -> Content:
    if not pairs or not manifest.split:
        return None
    comparisons = [
        Comparison([Strip(clip.split or "", clip.frames) for clip in pair], f"A copy of {name}", are_two_records=True)
        for pair in pairs
        for name in [shortened(pair[1].frames[0].name or pair[1].origin.short, 80)]
    ]
    note = (
        f"The input's own splits have {counted(manifest.split.leaks.frames, 'held-out frame')} with a copy in another "
        "split, so scores on them will be too high. To deal the input anew, set input.merge_splits and give shares."
    )
    return gallery("Leaks", comparisons, palette, note)


def overview(by_split: BySplit) -> Content:
    rows = [
        (
            tag("bdi", name or "all"),
            own.records_before,
            own.records,
            tag("span.number", f"{own.empty_records:,} ({share(own.empty_records, own.records)})"),
            ", ".join(dimensions(one.width, one.height) for one in own.shapes[:2])
            + " and others" * bool(own.shapes[2:]),
        )
        for name, own in _largest_first(by_split)
    ]
    return section("Splits", table(("", "Before ", "Records ", "Empty ", "Sizes"), rows)) if rows else None


def classes(by_split: BySplit, palette: Palette) -> Content:
    """Only where there are several splits: for one, the ledger's table says as much."""
    splits = _largest_first(by_split)
    totals = {name: 0 for _, own in splits for name in (*own.classes_before, *own.classes)}
    if len(splits) < 2 or not totals:
        return None
    for _, own in splits:
        totals.update({name: totals[name] + count for name, count in own.classes_before.items()})
    names = sorted(totals, key=lambda name: -totals[name])

    def change(own: SplitContents, name: str) -> Content:
        before, after = own.classes_before.get(name, 0), own.classes.get(name, 0)
        text = f"{after:,}" if before == after else f"{before:,} \N{RIGHTWARDS ARROW} {after:,}"
        return tag("span.number" if after else "span.number.lost", text)

    rows = [(swatch(name, palette), *(change(own, name) for _, own in splits)) for name in names[:MOST_ROWS]]
    more = f" The {MOST_ROWS} commonest of {len(names):,} classes are shown." if names[MOST_ROWS:] else ""
    return section(
        "Classes by split",
        table(("Class", *(f"{name} " for name, _ in splits)), rows),
        tag("p.note", f"Boxes before and after tiles, copies and filters.{more}"),
    )


def box_sides(by_split: BySplit) -> Content:
    """On a log scale, where small objects are not all in the first bar."""
    series = [(name, own.box_sides) for name, own in _largest_first(by_split) if any(own.box_sides)]
    if not series:
        return None
    used = [at for _, counts in series for at, count in enumerate(counts) if count]
    first, end = min(used) // 2 * 2, max(used) // 2 * 2 + 2  # whole powers of two
    marks = range(first, end + 1, 2)
    return section(
        "Box sizes in pixels",
        (_histogram(name, [*counts, *[0] * end][first:end], first, len(series) > 1) for name, counts in series),
        tag("p.axis", (tag("span", f"{2 ** (mark // 2):,}") for mark in marks)),
        tag("p.note", "The side of a square of the box's area, as written. COCO calls a box under 32 pixels small."),
    )


def _histogram(name: str, counts: Sequence[int], first: int, is_one_of_several: bool) -> Content:
    columns = (
        tag(
            "div",
            tag("i.after", style=f"height:{count / max(counts):.1%}"),
            title=f"{2 ** (at / 2):.0f} to {2 ** ((at + 1) / 2):.0f} pixels: {count:,}",
        )
        for at, count in enumerate(counts, first)
    )
    return tag("p.note", name) if name else None, tag("div.histogram" + ".low" * is_one_of_several, columns)


def _largest_first(by_split: BySplit) -> list[tuple[str, SplitContents]]:
    return sorted(by_split.items(), key=lambda item: -item[1].records_before)
