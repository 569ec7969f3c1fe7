"""What is in an input, and what is wrong with it, as plain data."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...core.ledger import IN_BAD_RECORDS, Ledger
from ...core.settings.input import InputSettings
from ...core.storage.locate import locate
from ...records.layout.box_set import OUTSIDE
from ...sources.base import FileSource, name_from
from ...sources.discover import find_source, find_with_guesses
from ...sources.nearby_label_map import maps_beside
from ...stages import checks
from ...stages.input_facts import InputFacts
from ..progress_bar import saying_if_slow
from ..report.units import HARMLESS_NOTES
from .draft_job import job_text
from .frame_table import Frames
from .guess_layout import guess_layout
from .problems import ADVICE, look_at_whole
from .scan import survey
from .tally import MOST_EXAMPLES, Example, Seen, Tally

_MOST_SIZES = 100
_LENIENT = {"max_rejects": "100%"}  # under which a source looks for all its damage as it reads


def inspect(settings: InputSettings, progress: bool = True) -> dict[str, Any]:
    """Reads every record and decodes every image. Raises JobError if there is nothing to read."""
    with saying_if_slow(progress):
        source, settings, stops = find_with_guesses(settings.model_copy(update=_LENIENT), locate)
    tally, keys = _look(source, progress)
    findings, reasons = _findings(source, tally, keys), dict.fromkeys(stops, "a guess: see the problems above")
    findings["problems"][:0] = [
        _problem("a job must be told", 1, [Example(None, s)]) for s in dict.fromkeys(stops.values())
    ]
    if label_map := _unread_label_map(source, tally):
        settings = settings.model_copy(update={"label_map": label_map})
    if _good(tally.ledger):
        checks.check_mapping(tally.ledger, settings.layout)
    for key, value, reason in _remedies(source, settings, tally.ledger):
        mended = settings.model_copy(update={key: value})
        tried, tried_keys = _look(find_source(mended, locate), progress)
        if _good(tried.ledger) > _good(tally.ledger):
            settings, tally, keys, reasons[key] = mended, tried, tried_keys, reason
    return findings | {"job": job_text(settings, tally, keys, reasons), "job_runs": _good(tally.ledger) > 0}


def _unread_label_map(source: FileSource, tally: Tally) -> str | None:
    """The one that lies among the records, if it agrees with their ids and names."""
    if source.kind != "records" or source.label_map or not tally.classes:
        return None
    maps = maps_beside(source.files, locate(source.root) if source.root else None)
    agrees = len(maps) == 1 and all(maps[0][1].id_of(text) == id for id, text in tally.classes)
    return maps[0][0].location.path if agrees else None


def _remedies(source: FileSource, settings: InputSettings, ledger: Ledger) -> Iterator[tuple[str, Any, str]]:
    """Settings that might make bad records good, each with what the user has to check."""
    if ledger.records_rejected and (guess := guess_layout(source, settings)):
        yield "layout", guess.layout, f"a guess, so check it: {guess.reason}"
    elif ledger.records_rejected[OUTSIDE] and not settings.clip_boxes:
        yield "clip_boxes", True, "some boxes overhang their image; check that they were divided by its true size"


def _look(source: FileSource, progress: bool) -> tuple[Tally, dict[str, Any]]:
    tally = survey(source, progress)
    look_at_whole(tally, source.label_map if source.kind == "records" else None)
    frames = Frames(tally)
    frames.note_repeats()
    frames.note_near_copies()
    return tally, frames.keys()


def _good(ledger: Ledger) -> int:
    return ledger.records_read - ledger.records_rejected.total()


def _findings(source: FileSource, tally: Tally, keys: dict[str, Any]) -> dict[str, Any]:
    ledger = tally.ledger
    classes = dict(sorted(ledger.boxes.read.items()))
    in_bad_records = classes.pop(IN_BAD_RECORDS, 0)
    ids = {text: number for number, text in reversed(tally.classes)}
    counts = tally.seen.boxes_in_a_frame
    empty = [name for file in source.files if (name := name_from(source.root, file.location)) not in tally.files]
    notes = source.notes | ({"empty files": empty} if empty else {})
    return {
        "root": source.root,
        "files": {
            "kind": source.kind,
            "count": len(source.files),
            "bytes": source.size,
            "annotations": getattr(source, "format", "")
            or next((one.columns.format for one in getattr(source, "images", ())), "")
            or None,
        },
        "layouts": [
            {"name": name, "form": form, "image": image, "records": count}
            for (name, form, image), count in ledger.of(InputFacts).layouts.most_common()
        ],
        "records": {
            "total": ledger.records_read,
            "good": _good(ledger),
            "bad": ledger.records_rejected.total(),
        },
        "frames": {"total": sum(counts.values()), "without_boxes": counts.get(0, 0)},
        "boxes": {
            "total": sum(classes.values()),
            "zero_area": ledger.boxes.dropped.total(),
            "in_bad_records": in_bad_records,
            "most_in_a_frame": max(counts, default=0),
            "classes": [{"class": name, "id": ids.get(name), "boxes": n} for name, n in Counter(classes).most_common()],
        },
        "sequences": len(tally.seen.sequences),
        "tracks": len(tally.seen.tracks),
        "splits": {
            split: {
                "frames": frames,
                "boxes": {c: n for (s, c), n in sorted(tally.seen.boxes_by_split.items()) if s == split},
            }
            for split, frames in sorted(tally.seen.frames_by_split.items(), key=lambda item: -item[1])
        },
        "images": _images(ledger),
        "features": [
            {
                "name": name,
                "type": kind,
                "records": feature.records,
                "values": feature.values.listed(),
                "steps": feature.steps.listed(),
                "bytes": feature.bytes.listed(),
            }
            for (name, _, kind), feature in sorted(tally.features.items(), key=lambda item: (item[0][1], item[0]))
        ],
        "keys": keys,
        "problems": _problems(tally, notes),
        "notes": [
            {"note": note, "count": len(names), "examples": names[:MOST_EXAMPLES]}
            for note, names in notes.items()
            if note in HARMLESS_NOTES
        ],
    }


def _images(ledger: Ledger) -> dict[str, Any]:
    sizes, formats = Counter[tuple[int, int]](), Counter[tuple[str, int, int]]()
    for (format, height, width, channels, bits), count in ledger.of(Seen).images.items():
        sizes[width, height] += count
        formats[format, channels, bits] += count
    widths, heights = [width for width, _ in sizes], [height for _, height in sizes]
    return {
        "formats": [{"format": f, "channels": c, "bits": b, "frames": n} for (f, c, b), n in formats.most_common()],
        "distinct_sizes": len(sizes),
        "sizes": [{"width": w, "height": h, "frames": n} for (w, h), n in sizes.most_common(_MOST_SIZES)],
        "width": [min(widths), max(widths)] if sizes else None,
        "height": [min(heights), max(heights)] if sizes else None,
        "classes": [
            {"class": c, "frames": n}
            for c, n in Counter(dict(sorted(ledger.of(Seen).image_classes.items()))).most_common()
        ],
    }


def _problems(tally: Tally, notes: dict[str, list[str]]) -> list[dict[str, Any]]:
    ledger = tally.ledger
    return [
        *(_problem(name, n, tally.examples[name], True) for name, n in sorted(ledger.records_rejected.items())),
        *(_problem(name, n, tally.examples[name]) for name, n in sorted((+tally.seen.problems).items())),
        *(
            _problem(note, len(names), [Example(None, name) for name in names[:MOST_EXAMPLES]])
            for note, names in notes.items()
            if note not in HARMLESS_NOTES
        ),
    ]


def _problem(name: str, count: int, examples: list[Example], is_bad: bool = False) -> dict[str, Any]:
    return {
        "problem": name,
        "count": count,
        "rejected": is_bad,
        "advice": ADVICE.get(name),
        "examples": [
            dict(zip(("file", "record", "offset"), origin or (None,) * 3, strict=False)) | {"detail": detail}
            for origin, detail in examples[:MOST_EXAMPLES]
        ],
    }
