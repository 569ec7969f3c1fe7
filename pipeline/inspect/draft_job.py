"""A job file that runs on an input that has been looked at."""

import itertools
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from ...core.ledger import Ledger
from ...core.settings.input import InputSettings
from ...core.settings.layout import LayoutMapping
from ...core.settings.split import training_split
from ...records.layout.detect import ONE_IMAGE_FORMS, without_step
from ...records.layout.find_boxes import CLASS_NAME, USUAL_PREFIXES
from ...records.layout.spatial_names import boxes_draft
from ...stages.checks import lists_by_box
from ...stages.input_facts import InputFacts
from .tally import TILE, Seen, Tally

_WINDOW = 3
_NO_TRAINING = (
    "# No split is for training. Write `merge_splits: true` under `input` and a `split`, or set augment.splits."
)


def job_text(settings: InputSettings, tally: Tally, keys: Mapping[str, Any], reasons: Mapping[str, str]) -> str:
    """`reasons` are the remarks for those of the settings that the user did not write."""
    ledger = tally.ledger
    window = list(_window(ledger, keys))
    augment, splits = list(_augment(tally, can_move=not ledger.of(InputFacts).unmovable)), tally.seen.frames_by_split
    lines = [
        *_input(settings, ledger, reasons),
        *_layout(settings.layout, tally, reasons.get("layout"), is_cut=window[:1] == ["window:"]),
        *_splits(tally),
        *_sizes(tally, can_move=not ledger.of(InputFacts).unmovable),
        *window,
        *(augment if not splits or training_split(splits) else [_NO_TRAINING, *(f"# {line}" for line in augment)]),
        "output:",
        f"  path: {_unused_name(settings)}",
    ]
    return "\n".join(lines) + "\n"


def _unused_name(settings: InputSettings) -> str:
    """The input may be what an earlier draft wrote."""
    taken = {name for path in settings.path for name in path.split("/")}
    names = itertools.chain(["augmented"], (f"augmented-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _input(settings: InputSettings, ledger: Ledger, reasons: Mapping[str, str]) -> Iterator[str]:
    yield "input:"
    yield f"  path: {_value(settings.path if settings.path[1:] else settings.path[0])}"
    for key, value in settings.model_dump(exclude_defaults=True, exclude={"path", "layout", "max_rejects"}).items():
        yield f"  {key}: {_value(value)}" + (f"  # {reasons[key]}" if key in reasons else "")
    if ledger.of(Seen).sequences and settings.every == 1 and not settings.fps:
        yield "  # every: 3  # to keep every third frame of each sequence"
    if 0 < (bad := ledger.records_rejected.total()) < ledger.records_read:
        yield f"  max_rejects: {bad}  # the bad records, which are set aside in rejects/"


def _layout(layout: LayoutMapping | str, tally: Tally, guessed: str | None, is_cut: bool) -> Iterator[str]:
    ledger = tally.ledger
    mapping = layout.model_dump(exclude_defaults=True) if isinstance(layout, LayoutMapping) else {}
    per_object = lists_by_box(ledger, is_cut)
    if "label" not in mapping and len(labels := list(filter(CLASS_NAME.fullmatch, per_object))) == 1:
        mapping["label"] = per_object.pop(per_object.index(labels[0]))
    added = {"per_object": per_object, "keep": sorted(ledger.of(InputFacts).uncuttable) if is_cut else []}
    if any(tally.seen.problems[problem] for problem in ("one id with several texts", "one text with several ids")):
        added["drop"], guessed = sorted(tally.seen.id_features), guessed or "the ids disagree, so the names decide"
    mapping |= {key: [*mapping.get(key, ()), *names] for key, names in added.items() if names}
    unmovable = sorted(ledger.of(InputFacts).unmovable)
    if mapping or unmovable:
        yield f"  layout:  # {guessed}" if guessed else "  layout:"
        yield from (f"    {key}: {_value(value)}" for key, value in mapping.items())
        yield from _to_fill_in(unmovable, tally) if unmovable else ()
    elif layout != "auto" and isinstance(layout, str):
        yield f"  layout: {layout}"
    elif ledger.records_rejected["no image"] == ledger.records_read > 0:
        yield "  # No record has an image that can be recognised. If a feature holds one, fill this in:"
        yield "  # layout:"
        yield "  #   image: NAME"
        yield "  #   raw: {height: H, width: W, channels: C}  # only for bare pixels"


def _to_fill_in(names: list[str], tally: Tally) -> Iterator[str]:
    """Only the user knows what these features are, and a wrong guess would give wrong labels."""
    as_bytes = {without_step(name) for name, _, kind in tally.features if kind == "bytes"}
    numbers = [name for name in names if name not in as_bytes]
    yield f"    # Say what {_value(names)} is, with the lines that are true. Then the steps can move pixels."
    if numbers:
        yield f"    # boxes: {boxes_draft(numbers, _value)}"
        yield "    #   # format: xyxy, yxyx, xywh or cxcywh, in the order of the numbers; units: pixels or normalized"
    yield f"    # layers: {_value(names)}  # images that move with the picture"
    yield f"    # keep: {_value(names)}  # true whatever moves"
    if by_box := [name for name in names if name.startswith(USUAL_PREFIXES)]:
        yield f"    # per_object: {_value(by_box)}  # with `keep`, so that each entry stays with its box"
    yield f"    # drop: {_value(names)}  # to be left out"


def _splits(tally: Tally) -> Iterator[str]:
    if tally.seen.frames_by_split:
        yield "# The input's own splits are kept."
    else:
        yield "# split: {train: 0.8, val: 0.2}  # keeps each video, and the copies of a picture, in one split"


def _sizes(tally: Tally, can_move: bool) -> Iterator[str]:
    seen = tally.seen
    if can_move and 2 * seen.small_in_large > tally.ledger.boxes.read.total():
        yield f"tile: {{size: {TILE}, overlap: 0.2}}  # most objects would be small if a whole picture were shrunk"
    elif can_move and len({shape[1:3] for shape in seen.images}) > 1:
        yield f"# resize: {{size: {TILE}, fit: letterbox}}  # the images differ in size"


def _window(ledger: Ledger, keys: Mapping[str, Any]) -> Iterator[str]:
    is_sequence = any(form not in ONE_IMAGE_FORMS for _, form, _ in ledger.of(InputFacts).layouts)
    can_be_cut = not (keys["duplicates"] or keys["unnumbered"] or keys["unnamed"])
    if ledger.of(Seen).problems["feature with several types"]:  # which one feature list cannot hold
        return
    if ledger.of(Seen).problems["mixed layouts"]:
        yield "window:"
        yield "  size: 1  # writes all the input's layouts as one"
        if keys["duplicates"]:
            yield "  key_from: file  # filenames repeat"
    elif is_sequence:
        yield f"# window: {{size: {_WINDOW}}}  # to cut the sequences into shorter ones"
    elif ledger.of(Seen).sequences:
        yield f"# window: {{size: {_WINDOW}}}  # to write clips; without it, the frames are stills"
    elif keys["look_like_frames"] and can_be_cut:
        yield "window:"
        yield f"  size: {_WINDOW}  # these look like the numbered frames of videos; remove this section for stills"
        if keys["gaps"]:
            yield f"  max_gap: {keys['step']}  # no window spans missing frames"
    elif keys["look_like_frames"]:
        yield "# The names look like numbered frames, but some repeat or have no number. Fit this to them:"
        yield rf"# window: {{size: {_WINDOW}, key: '(?P<key>.+)_(?P<frame>\d+)', key_from: filename}}"


def _augment(tally: Tally, can_move: bool) -> Iterator[str]:
    has_sides = any(re.search(r"point/x$", name) for name, _, _ in tally.features)  # keypoints have a left and a right
    mark = "" if can_move else "# "
    yield "augment:"
    yield "  steps:"
    if not has_sides:
        yield f"    {mark}- Fliplr: 0.5"
    yield f"    {mark}- Affine: {{scale: [0.9, 1.1], rotate: [-5, 5]}}"
    yield "    - Multiply: [0.8, 1.2]"
    yield "  copies: 2"


def _value(value: Any) -> str:
    """YAML on one line, in which only characters that print stand unescaped."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_value(own)}" for key, own in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str) or (re.fullmatch(r"[A-Za-z/][\w/.-]*", value) and yaml.safe_load(value) == value):
        return str(value)
    return yaml.safe_dump(value, default_style='"', allow_unicode=value.isprintable(), width=sys.maxsize).strip()
