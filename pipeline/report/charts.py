"""The parts of a page that the report and the preview share, drawn from a ledger's accounts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import yaml
from markupsafe import Markup

from ...core.ledger import Reject
from ...core.manifest import BoxSizes, ClassTotals
from ...sinks.accounts import BOX_SIZE_BINS
from .gallery import Palette, swatch
from .html import Content, section, table, tag
from .units import counted, shortened

MOST_ROWS = 30
_PATHS = ("path", "annotations", "label_map")


def bar(value: float, most: float, kind: str) -> Markup:
    return tag(f"i.bar.{kind}", style=f"width:{value / most:.1%}" if value else "display:none")


def legend() -> Markup:
    return tag("p.legend", tag("span", tag("i.before"), "before"), tag("span", tag("i.after"), "after"))


def under_new_names(counts: Mapping[str, ClassTotals], job: Mapping[str, Any] | None) -> dict[str, ClassTotals]:
    """The ledger has what was read under the input's names, and what was written under those of `classes.rename`."""
    names = ((job or {}).get("classes") or {}).get("rename") or {}
    merged: dict[str, ClassTotals] = defaultdict(ClassTotals)
    for name, own in counts.items():
        source = merged[names.get(name, name)]
        source.read, source.dropped = source.read + own.read, dict(Counter(source.dropped) + Counter(own.dropped))
        if own.written or own.lost:
            merged[name].written, merged[name].lost = own.written, own.lost
    return {name: own for name, own in merged.items() if own != ClassTotals()}


def classes(counts: Mapping[str, ClassTotals], palette: Palette, note: str | None = None) -> Content:
    if not counts:
        return None
    rows = [
        (name, own.read, sum(own.dropped.values()) + sum(own.lost.values()), own.written)
        for name, own in counts.items()
    ]
    rows.sort(key=lambda row: -row[1])
    shown, rest = rows[:MOST_ROWS], rows[MOST_ROWS:]
    most = max(max(read, written) for _, read, _, written in shown)
    cells: list[Sequence[Content | int]] = [
        (
            swatch(name, palette),
            read,
            gone,
            written,
            tag("div.bars", bar(read, most, "before"), bar(written, most, "after")),
        )
        for name, read, gone, written in shown
    ]
    if rest:
        totals = (sum(column) for column in list(zip(*rest, strict=True))[1:])
        cells.append((tag("span.note", f"{len(rest):,} more"), *totals, None))
    vanished = [
        name for name, read, _, written in rows if read and not written and "class dropped" not in counts[name].dropped
    ]
    return section(
        "Boxes per class",
        legend(),
        table(("Class", "Before ", "Dropped ", "After ", ""), cells),
        tag("p.lost", f"No box is written for {_some(vanished)}.") if vanished else None,
        tag("p.note", note) if note else None,
    )


def box_sizes(sizes: BoxSizes) -> Content:
    series = {"before": sizes.used, "after": sizes.written}
    if not any(series["before"]):
        return None
    shares = {when: [count / (sum(counts) or 1) for count in counts] for when, counts in series.items()}
    most, step = max(map(max, shares.values())), 100 // BOX_SIZE_BINS
    columns = (
        tag(
            "div",
            (tag(f"i.{when}", style=f"height:{shares[when][at] / most:.1%}") for when in series),
            title=f"{at * step} to {(at + 1) * step}%: {before:,} before, {after:,} after",
        )
        for at, (before, after) in enumerate(zip(*series.values(), strict=True))
    )
    return section(
        "Box sizes",
        legend(),
        tag("p.note", f"{most:.0%} of boxes"),
        tag("div.histogram", columns),
        tag("p.axis", (tag("span", f"{mark}%") for mark in range(0, 101, 25))),
        tag("p.note", "A box's side as a share of its picture's: the square root of the share of the area."),
    )


def rejects(found: Sequence[Reject], note: str) -> Content:
    rows = (
        (tag("code", shortened(reject.origin.short)), tag("b", reject.reason), shortened(reject.detail, 600))
        for reject in found[:MOST_ROWS]
    )
    first = f" These are the first {MOST_ROWS}." if found[MOST_ROWS:] else ""
    listed = tag("ul.rejects", (tag("li", where, tag("span", why, ": ", detail)) for where, why, detail in rows))
    return section(counted(len(found), "bad record"), tag("p.note", note, first), listed) if found else None


def input_notes(notes: Iterable[tuple[str, int, Sequence[str]]]) -> Content:
    """Each is a phrase, how many files or annotations it is true of, and some of them."""
    rows = [(phrase, count, _some(examples, count)) for phrase, count, examples in notes if count]
    return section("Noticed in the input", table(("What", "Count ", "Which"), rows)) if rows else None


def settings(job: Mapping[str, Any] | None) -> Content:
    """Without paths, so that a page is the same wherever its job ran."""
    if not job:
        return None
    sections = {
        name: {key: value for key, value in own.items() if value is not None and key not in _PATHS}
        for name, own in job.items()
        if isinstance(own, Mapping)
    }
    text = yaml.safe_dump(sections, sort_keys=False, default_flow_style=None, allow_unicode=True, width=60)
    return section("Settings", tag("pre", text))


def _some(names: Sequence[str], count: int | None = None) -> str:
    more = (count or len(names)) - len(names[:3])
    return ", ".join(shortened(name, 80) for name in names[:3]) + (f" and {more:,} more" if more else "")
