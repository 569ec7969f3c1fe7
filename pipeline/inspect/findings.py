"""What is in an input, and what is wrong with it, as plain data."""

from collections import Counter
from typing import Any

from ...core.ledger import IN_BAD_RECORDS, Ledger
from ...core.settings.input import InputSettings
from ...core.storage.locate import locate
from ...records.parser import Parser
from ...sources.discover import Inputs, find_inputs
from ...stages import checks
from .draft_job import job_text
from .frame_table import Frames
from .guess_layout import guess_layout
from .problems import ADVICE, look_at_whole
from .scan import survey
from .tally import MOST_EXAMPLES, Example, Tally

_MOST_SIZES = 100
_HARMLESS_NOTES = ("files that are not read", "empty files")


def inspect(settings: InputSettings, progress: bool = True) -> dict[str, Any]:
    """Reads every record and decodes every image. Raises JobError if there is nothing to read."""
    inputs = find_inputs(settings, locate)
    tally, keys = _look(inputs, settings, progress)
    findings = _findings(inputs, tally, keys)
    good = findings["records"]["good"]
    if good:
        checks.check_mapping(tally.ledger, settings.layout)
    if findings["records"]["bad"] and (guess := guess_layout(inputs, settings)):
        guessed = settings.model_copy(update={"layout": guess.layout})
        tried, tried_keys = _look(inputs, guessed, progress)
        if _good(tried.ledger) > good:
            return findings | {"job": job_text(guessed, tried, tried_keys, guess.reason), "job_runs": True}
    return findings | {"job": job_text(settings, tally, keys), "job_runs": good > 0}


def _look(inputs: Inputs, settings: InputSettings, progress: bool) -> tuple[Tally, dict[str, Any]]:
    tally = survey(inputs, Parser(settings.layout, inputs.label_map), progress)
    look_at_whole(tally, inputs.label_map if inputs.files else None)
    frames = Frames(tally)
    frames.note_repeats()
    return tally, frames.keys()


def _good(ledger: Ledger) -> int:
    return ledger.total("records", "read") - ledger.total("records", "rejected")


def _findings(inputs: Inputs, tally: Tally, keys: dict[str, Any]) -> dict[str, Any]:
    ledger = tally.ledger
    classes = ledger.by("boxes", "read")
    in_bad_records = classes.pop(IN_BAD_RECORDS, 0)
    ids = {text: number for number, text in reversed(tally.classes)}
    counts = ledger.by("boxes a frame")
    empty = [name for file in inputs.files if (name := inputs.name(file.location)) not in tally.files]
    notes = inputs.notes | ({"empty files": empty} if empty else {})
    return {
        "root": inputs.root,
        "files": {
            "kind": "records" if inputs.files else "images",
            "count": len(inputs.all_files),
            "bytes": inputs.size,
            "annotations": next((image.columns.format or None for image in inputs.images), None),
        },
        "layouts": [
            {"name": name, "form": form, "image": image, "records": count}
            for (name, form, image), count in Counter(ledger.paths("input", "layout")).most_common()
        ],
        "records": {
            "total": ledger.total("records", "read"),
            "good": _good(ledger),
            "bad": ledger.total("records", "rejected"),
        },
        "frames": {"total": sum(counts.values()), "without_boxes": counts.get(0, 0)},
        "boxes": {
            "total": sum(classes.values()),
            "zero_area": ledger.total("boxes", "dropped"),
            "in_bad_records": in_bad_records,
            "most_in_a_frame": max(counts, default=0),
            "classes": [{"class": name, "id": ids.get(name), "boxes": n} for name, n in Counter(classes).most_common()],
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
            if note in _HARMLESS_NOTES
        ],
    }


def _images(ledger: Ledger) -> dict[str, Any]:
    sizes, formats = Counter[tuple[int, int]](), Counter[tuple[str, int, int]]()
    for (format, height, width, channels, bits), count in ledger.paths("images").items():
        sizes[width, height] += count
        formats[format, channels, bits] += count
    widths, heights = [width for width, _ in sizes], [height for _, height in sizes]
    return {
        "formats": [{"format": f, "channels": c, "bits": b, "frames": n} for (f, c, b), n in formats.most_common()],
        "distinct_sizes": len(sizes),
        "sizes": [{"width": w, "height": h, "frames": n} for (w, h), n in sizes.most_common(_MOST_SIZES)],
        "width": [min(widths), max(widths)] if sizes else None,
        "height": [min(heights), max(heights)] if sizes else None,
        "classes": [{"class": c, "frames": n} for c, n in Counter(ledger.by("image classes")).most_common()],
    }


def _problems(tally: Tally, notes: dict[str, list[str]]) -> list[dict[str, Any]]:
    def problem(name: str, count: int, examples: list[Example], is_bad: bool = False) -> dict[str, Any]:
        return {
            "problem": name,
            "count": count,
            "rejected": is_bad,
            "advice": ADVICE.get(name),
            "examples": [
                (origin._asdict() if origin else dict.fromkeys(("file", "record", "offset"))) | {"detail": detail}
                for origin, detail in examples[:MOST_EXAMPLES]
            ],
        }

    ledger = tally.ledger
    return [
        *(problem(name, n, tally.examples[name], True) for name, n in ledger.by("records", "rejected").items()),
        *(problem(name, n, tally.examples[name]) for name, n in ledger.by("problems").items()),
        *(
            problem(note, len(names), [Example(None, name) for name in names[:MOST_EXAMPLES]])
            for note, names in notes.items()
            if note not in _HARMLESS_NOTES
        ),
    ]
