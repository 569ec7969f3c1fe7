"""The findings of `inspect`, for a person at a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...core.model import Origin
from ...records.layout.detect import without_step
from ..report.units import counted, printable, size

Findings = Mapping[str, Any]

_MOST_FEATURES, _MOST_CLASSES, _MOST_SIZES, _MOST_EXAMPLES = 60, 30, 5, 5
_LONGEST_CELL, _LONGEST_LINE = 60, 1000
_FORMS = {
    "example": "Examples, with the image in",
    "rows": "SequenceExamples, with one image in the context feature",
    "steps": "SequenceExamples, with frames in the feature list",
    "stack": "Examples, with several frames in",
    "numbered": "Examples, with frames in numbered features named",
}


def as_text(findings: Findings) -> str:
    sections = (_overview, _classes, _problems, _keys, _features)
    blocks = ["\n".join(printable(line[:_LONGEST_LINE]) for line in section(findings)) for section in sections]
    heading = "# A job file to start from" + (
        "" if findings["job_runs"] else ", once there is a record that can be read"
    )
    return "\n\n".join([*filter(None, blocks), f"{heading}\n{findings['job'].rstrip()}"])


def _overview(findings: Findings) -> Iterator[str]:
    files, records, frames, boxes, images = (findings[k] for k in ("files", "records", "frames", "boxes", "images"))
    kind = "TFRecord file" if (is_records := files["kind"] == "records") else files["kind"].removesuffix("s")
    labelled = f", with {files['annotations']}" if files["annotations"] else ""
    yield f"Input    {findings['root']}"
    yield f"Files    {counted(files['count'], kind)}, {size(files['bytes'])}{labelled}"
    for note in findings["notes"]:
        more = " and more" if note["count"] > 3 else ""
        yield f"         {note['note']} ({note['count']:,}): {', '.join(note['examples'][:3])}{more}"
    for layout in findings["layouts"][:_MOST_EXAMPLES] if is_records else ():
        share = f" ({counted(layout['records'], 'record')})" if findings["layouts"][1:] else ""
        yield f"Layout   {layout['name']}: {_FORMS[layout['form']]} {layout['image']!r}{share}"
    if is_records:
        yield f"Records  {records['total']:,}" + (f", of which {records['bad']:,} bad" if records["bad"] else "")
    elif records["bad"]:
        yield f"Bad      {records['bad']:,} of {records['total']:,}"
    if not records["good"]:
        return
    within = f" in {counted(findings['sequences'], 'sequence')}" if findings["sequences"] else ""
    yield f"Frames   {frames['total']:,}{within}" + (", without the bad ones" if records["bad"] else "")
    if findings["splits"]:
        yield "Splits   " + ", ".join(f"{name} {own['frames']:,}" for name, own in findings["splits"].items())
    spread = f", up to {boxes['most_in_a_frame']:,} in a frame; {counted(frames['without_boxes'], 'frame')} without any"
    yield f"Boxes    {boxes['total']:,}" + (spread if boxes["total"] else "")
    if findings["tracks"]:
        yield f"Tracks   {findings['tracks']:,}"
    formats = (
        f"{one['frames']:,} {one['format'].replace('video', 'video frames')} "
        f"({counted(one['channels'], 'channel')}, {one['bits']} bits)"
        for one in images["formats"]
    )
    yield f"Formats  {', '.join(formats)}"
    sizes = ", ".join(f"{one['frames']:,} of {one['width']}x{one['height']}" for one in images["sizes"][:_MOST_SIZES])
    if (others := images["distinct_sizes"] - _MOST_SIZES) > 0:
        sizes += f" and {counted(others, 'other size')}: {_span(images['width'])} wide, {_span(images['height'])} high"
    yield f"Sizes    {sizes}"


def _features(findings: Findings) -> Iterator[str]:
    if findings["files"]["kind"] != "records":
        return
    alike: dict[tuple[str, ...], list[str]] = {}  # 0/image, 1/image... share a row
    for one in findings["features"]:
        facts = one["type"], f"{one['records']:,}", _span(one["values"]), _span(one["steps"]), _span(one["bytes"])
        alike.setdefault((without_step(one["name"]), *facts), []).append(one["name"])
    rows = [(f"*/{row[0]} ({len(names):,})" if names[1:] else names[0], *row[1:]) for row, names in alike.items()]
    yield from _table(("Feature", "Type", "Records", "Values", "Steps", "Bytes a value"), rows, _MOST_FEATURES)


def _classes(findings: Findings) -> Iterator[str]:
    if boxes := findings["boxes"]["classes"]:
        splits = findings["splits"]
        rows = [
            (
                one["class"],
                "" if one["id"] is None else str(one["id"]),
                *(f"{n:,}" for n in (one["boxes"], *(own["boxes"].get(one["class"], 0) for own in splits.values()))),
            )
            for one in boxes
        ]
        yield from _table(("Class", "Id", "Boxes", *splits), rows, _MOST_CLASSES)
    else:
        pictures = [(one["class"], f"{one['frames']:,}") for one in findings["images"]["classes"]]
        yield from _table(("Class", "Images"), pictures, _MOST_CLASSES)


def _keys(findings: Findings) -> Iterator[str]:
    keys = findings["keys"]
    if findings["sequences"]:  # which the data states, so that names do not matter
        return
    named = findings["frames"]["total"] - keys["unnamed"]
    if keys["keys"] and named < 2 * keys["keys"] and not keys["duplicates"]:
        return  # the names are not those of frames
    if keys["keys"]:
        yield (
            f"By their last number, the filenames make {counted(keys['keys'], 'key')} of {_span(keys['frames_a_key'])} "
            f"frame{'s' * (keys['frames_a_key'] != [1, 1])}, with {counted(keys['gaps'], 'gap')} and "
            f"{counted(keys['duplicates'], 'duplicate')}."
        )
        if keys["unnumbered"]:
            yield f"Without a number: {counted(keys['unnumbered'], 'name')}."
    if keys["unnamed"]:
        yield (
            f"Without a filename: {counted(keys['unnamed'], 'frame')}. "
            "A sequence is its own key; other frames need window.key_from."
        )
    rows = [
        (repr(one["key"]), f"{one['frames']:,}", _span(one["numbers"], ""), one["name"]) for one in keys["examples"]
    ]
    yield from _table(("Key", "Frames", "Numbers", "First name"), rows, len(rows))


def _problems(findings: Findings) -> Iterator[str]:
    if not findings["problems"]:
        yield "No problems found." if findings["records"]["total"] else "There are no records: every file is empty."
        return
    yield "Problems"
    for problem in findings["problems"]:
        effect = "A run stops at these, unless input.max_rejects allows them." if problem["rejected"] else ""
        yield f"  {problem['problem']}: {problem['count']:,}. {problem['advice'] or effect}".rstrip()
        said = None
        for one in (shown := problem["examples"][:_MOST_EXAMPLES]):
            place = Origin(one["file"], one["record"], one["offset"]).short if one["file"] else ""
            detail = "likewise" if one["detail"] == said and len(one["detail"]) > _LONGEST_CELL else one["detail"]
            yield f"    {place}: {detail}" if place else f"    {detail}"
            said = one["detail"]
        if problem["count"] > len(shown):
            yield f"    and {problem['count'] - len(shown):,} more"


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]], most: int) -> Iterator[str]:
    """Columns that are empty are left out."""
    shown = [[_cell(text) for text in row] for row in rows[:most]]
    columns = [column for column in zip(heads, *shown, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        yield "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip()
    if rows[most:]:
        yield f"and {len(rows) - most:,} more, which --json lists"


def _cell(text: str) -> str:
    half = _LONGEST_CELL // 2
    return printable(text if len(text) <= _LONGEST_CELL else f"{text[: half - 3]}...{text[-half:]}")


def _span(ends: Sequence[int] | None, separator: str = ",") -> str:
    return " to ".join(format(end, separator) for end in dict.fromkeys(ends or ()))
