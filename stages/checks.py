"""What can be told from the ledger once all input has been read, before the expensive stage."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..core.errors import DataError, JobError, suggestion
from ..core.ledger import MAX_REJECTS, Ledger, Tally, by_first, counter
from ..core.manifest import Shard
from ..core.model import NO_CLASS
from ..core.settings.input import InputSettings
from ..core.settings.layout import LayoutMapping
from ..records.layout.detect import without_step
from ..records.layout.find_boxes import CLASS_NAME, USUAL_PREFIXES, matching
from ..records.layout.spatial_names import boxes_draft
from .input_facts import InputFacts
from .split.summary import why_empty
from .windows.window_checks import WindowCounts, check_windows

if TYPE_CHECKING:  # a job that augments nothing does not import OpenCV
    from .augment import Moves

_LISTED = 5
_OF_OBJECTS = re.compile(r"(?i)track|instance|(?<![a-z])(ids|scores|confidences|areas)$")


@dataclass
class ClipCounts(Tally):
    by_split: Counter[str | None] = counter()


def check_input(
    ledger: Ledger, settings: Sequence[InputSettings], cuts_windows: bool, recipe: "Moves | None" = None
) -> None:
    """Raises DataError or JobError. `settings` are those of each input."""
    check_rejects(ledger, max(settings, key=lambda own: own.rejects_allowed(ledger.records_read)))
    for own in settings:
        check_mapping(ledger, own.layout)
    if cuts_windows:
        check_cuttable(ledger)
        check_windows(ledger)
    else:
        check_one_layout(ledger)
    if recipe:
        check_labels_follow(ledger, recipe)
    _check_lists(ledger, bool(recipe and recipe.moves_pixels), cuts_windows)


def check_rejects(ledger: Ledger, settings: InputSettings) -> None:
    read, rejected = ledger.records_read, ledger.records_rejected.total()
    if not read:
        raise DataError(f"There are no records in {', '.join(settings.path)}: every file is empty.")
    allowed = min(settings.rejects_allowed(read), MAX_REJECTS)
    if rejected <= allowed and ledger.frames.rejected < ledger.frames.read.total():
        return
    share = f"{rejected:,} of {read:,} records"
    if (frames := ledger.frames.read.total()) > read and ledger.records_rejected["duplicate frame"]:
        share = f"{ledger.frames.rejected:,} of {frames:,} frames"  # each is rejected on its own
    lines = [f"{share} {'is' if rejected == 1 else 'are'} bad, so nothing was written."]
    said = set()
    for reject in ledger.first_rejects(_LISTED):
        detail = "" if reject.detail in said else f": {reject.detail}"
        lines.append(f"  {reject.origin}: {reject.reason}{detail}")
        said.add(reject.detail)
    if rejected > _LISTED:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(ledger.records_rejected.items()))
        lines.append(f"  and {rejected - _LISTED:,} more. In all: {reasons}.")
    if rejected < read:
        lines.append(
            f"Mend them, or raise input.max_rejects (now {settings.max_rejects}) to set them aside in rejects/."
        )
    raise DataError("\n".join(lines))


def check_mapping(ledger: Ledger, layout: LayoutMapping | str) -> None:
    """A name that no record has is a misspelling, and the feature that was meant would be left behind."""
    if not isinstance(layout, LayoutMapping):
        return
    seen = {name for features in ledger.of(InputFacts).features for name, _ in features}
    seen |= set(map(without_step, seen))
    named = {"filename": [layout.filename], "label": [layout.label], "masks": [layout.masks]}
    listed = {"boxes.feature": layout.boxes.feature if layout.boxes else (), "per_object": layout.per_object}
    for key, names in (named | listed | {"layers": layout.layers}).items():
        for name in filter(None, names):
            if not matching(seen, [name]):
                raise JobError(f"input.layout.{key}: no record has a feature {name!r}.{suggestion(name, seen)}")


def check_one_layout(ledger: Ledger) -> None:
    """Without windows, records keep their layout, and no one parser could read a mixture."""
    layouts = ledger.of(InputFacts).layouts
    if len({(form == "steps", image) for _, form, image in layouts}) > 1:
        found = {(form in ("steps", "rows"), image) for _, form, image in layouts}
        kinds = sorted(
            f"{'SequenceExamples' if is_sequence else 'Examples'} with {image!r}" for is_sequence, image in found
        )
        raise JobError(
            f"The input mixes layouts: {'; '.join(kinds)}. Run a job for each, "
            "or set window.size, which writes them all in one layout."
        )


def check_cuttable(ledger: Ledger) -> None:
    if names := sorted(ledger.of(InputFacts).uncuttable):
        raise JobError(
            f"The feature lists {names} do not have a step for each frame, so they cannot be cut into windows. "
            f"Under input, write `layout: {{drop: {names}}}` to leave them out, or `keep` to copy them whole into each."
        )


def lists_by_box(ledger: Ledger, cuts_windows: bool) -> list[str]:
    """The features that no prefix ties to the boxes, and that have an entry for each box in nearly all their frames."""
    facts = ledger.of(InputFacts)
    names = [name for name, frames in sorted(facts.one_for_each_box.items()) if frames >= 9 * facts.other_length[name]]
    # Beside one box any single value would fit, so there only the name can tell.
    single = [name for name in names if not facts.other_length[name]]
    by_name = [*filter(_OF_OBJECTS.search, single), *(classes_among(single, ledger) if cuts_windows else ())]
    return [name for name in names if facts.one_for_each_of_several[name] or name in by_name]


def classes_among(names: list[str], ledger: Ledger) -> list[str]:
    """Those that sound like the classes which the boxes lack."""
    return list(filter(CLASS_NAME.fullmatch, names)) if NO_CLASS in ledger.boxes.read else []


def check_splits(ledger: Ledger, splits: Sequence[str], filled: Collection[str | None]) -> None:
    """`filled` are the splits that would have a record."""
    if not filled:
        gone = by_first(ledger.frames.dropped + ledger.frames.lost)
        reasons = ", ".join(f"{count:,} as {reason}" for reason, count in gone.items())
        raise JobError(
            f"No record would be written: every frame is dropped ({reasons}). "
            "Check window.size and window.key; `augbeam inspect` shows how the filenames group."
        )
    if empty := [split for split in splits if split not in filled]:
        why = why_empty(ledger, empty[0], len(splits), has_windows=ledger.of(WindowCounts).windows > 0)
        raise JobError(f"The split {empty[0]!r} would be empty. {why}")


def check_balance(ledger: Ledger, shards: Sequence[Shard]) -> None:
    for unit, expected, found in (
        ("frames", ledger.frames.expected, ledger.frames.written.total()),
        ("boxes", ledger.boxes.expected, ledger.boxes.written.total()),
        ("records", ledger.records_written.total(), sum(shard.records for shard in shards)),
    ):
        if expected != found:
            raise DataError(
                f"{expected:,} {unit} should have been written and {found:,} are accounted for, so nothing was "
                "published. This is a fault in augbeam or in the runner: please report it."
            )


def check_labels_follow(ledger: Ledger, recipe: "Moves") -> None:
    """Raises JobError if the recipe would leave wrong a label of the records that the ledger has counted."""
    facts = ledger.of(InputFacts)
    if ledger.boxes.read or facts.layers:
        recipe.check_labelled()
    for keypoint_names, count in facts.keypoints:
        recipe.check_keypoints(keypoint_names, count)
    if recipe.moves_pixels and (names := sorted(facts.unmovable)):
        first = repr(names[0])
        by_box = f"    per_object: [{first}]  # with `keep`, so that each entry stays with its box\n"
        raise JobError(
            f"The job moves pixels, and {', '.join(map(repr, names[:8]))} would not follow them. "
            "Say what it is, under `input` in the job file:\n"
            "  layout:\n"
            f"    boxes: {boxes_draft(names, repr)}\n"
            "      # if it is boxes. format: xyxy, yxyx, xywh or cxcywh; units: pixels or normalized\n"
            f"    layers: [{first}]  # if it is an image that should move with the picture\n"
            f"    keep: [{first}]  # if it stays true whatever moves\n"
            f"{by_box if names[0].startswith(USUAL_PREFIXES) else ''}"
            f"    drop: [{first}]  # to leave it out"
        )


def _check_lists(ledger: Ledger, drops_boxes: bool, cuts_windows: bool) -> None:
    """A dropped box must not leave its entry behind in a list, nor a window's boxes their classes."""
    names = lists_by_box(ledger, cuts_windows)
    if (names and drops_boxes) or (cuts_windows and classes_among(names, ledger)):
        risk = "the job may drop boxes" if drops_boxes else "may be their classes"
        raise JobError(
            f"{names} have an entry for each box, and {risk}. Under `input`,"
            f" write `layout: {{per_object: {names}}}` so that entries go with their boxes, or `keep` if not."
        )
