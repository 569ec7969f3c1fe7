"""What can be told from the ledger once all input has been read, before the expensive stage."""

import re
from collections.abc import Collection, Sequence

from ..core.errors import DataError, JobError, suggestion
from ..core.ledger import MAX_REJECTS, Ledger
from ..core.settings.input import InputSettings
from ..core.settings.layout import LayoutMapping
from ..records.layout.box_set import NO_CLASS
from ..records.layout.detect import without_step
from ..records.layout.find_boxes import CLASS_NAME, matching

_LISTED = 5
_OF_OBJECTS = re.compile(r"(?i)track|instance|obj|box|score|confidence|area|crowd|occlu|difficult|(?<![a-z])ids$")


def check_rejects(ledger: Ledger, settings: InputSettings, root: str) -> None:
    read, rejected = ledger.total("records", "read"), ledger.total("records", "rejected")
    if not read:
        raise DataError(f"There are no records in {', '.join(settings.path)}: every file is empty.")
    allowed = min(settings.rejects_allowed(read), MAX_REJECTS)
    if rejected <= allowed and ledger.total("frames", "rejected") < ledger.total("frames", "read"):
        return
    share = f"{rejected:,} of {read:,} records"
    if (frames := ledger.total("frames", "read")) > read and ledger.total("records", "rejected", "duplicate frame"):
        share = f"{ledger.total('frames', 'rejected'):,} of {frames:,} frames"  # each is rejected on its own
    lines = [f"{share} {'is' if rejected == 1 else 'are'} bad, so nothing was written."]
    said = set()
    for reject in ledger.first_rejects(_LISTED):
        detail = "" if reject.detail in said else f": {reject.detail}"
        lines.append(f"  {reject.origin.within(root)}: {reject.reason}{detail}")
        said.add(reject.detail)
    if rejected > _LISTED:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in ledger.by("records", "rejected").items())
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
    seen = {name for context, lists in ledger.paths("input", "features") for name, _ in context + lists}
    seen |= set(map(without_step, seen))
    named = {"filename": [layout.filename], "label": [layout.label], "masks": [layout.masks]}
    listed = {"boxes.feature": layout.boxes.feature if layout.boxes else (), "per_object": layout.per_object}
    for key, names in (named | listed | {"layers": layout.layers}).items():
        for name in filter(None, names):
            if not matching(seen, [name]):
                raise JobError(f"input.layout.{key}: no record has a feature {name!r}.{suggestion(name, seen)}")


def check_one_layout(ledger: Ledger) -> None:
    """Without windows, records keep their layout, and no one parser could read a mixture."""
    layouts = ledger.paths("input", "layout")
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
    if names := list(ledger.by("input", "uncuttable")):
        raise JobError(
            f"The feature lists {names} do not have a step for each frame, so they cannot be cut into windows. "
            f"Under input, write `layout: {{drop: {names}}}` to leave them out, or `keep` to copy them whole into each."
        )


def lists_by_box(ledger: Ledger, cuts_windows: bool) -> list[str]:
    """The features that no prefix ties to the boxes, and that have an entry for each box in every frame."""
    counts = ledger.by("input", "box count")
    names = [name for name, frames in ledger.by("input", "one for each box").items() if frames == sum(counts.values())]
    if max(counts, default=0) <= 1:  # beside one box, any single value would fit
        return classes_among(names, ledger) if cuts_windows else []
    if len(counts) == 1 and all(are_grouped for _, are_grouped in ledger.paths("input", "box count")):
        return list(filter(_OF_OBJECTS.search, names))  # one length may be chance, where lists have their own prefix
    return names


def classes_among(names: list[str], ledger: Ledger) -> list[str]:
    """Those that sound like the classes which the boxes lack."""
    return list(filter(CLASS_NAME.fullmatch, names)) if NO_CLASS in ledger.by("boxes", "read") else []


def check_splits(ledger: Ledger, splits: Sequence[str | None], filled: Collection[str | None]) -> None:
    """`filled` are the splits that would have a record."""
    if not filled:
        reasons = ", ".join(f"{count:,} as {reason}" for reason, count in ledger.by("frames", "dropped").items())
        raise JobError(
            f"No record would be written: every frame is dropped ({reasons}). "
            "Check window.size and window.key; `augbeam inspect` shows how the filenames group."
        )
    if empty := [split for split in splits if split not in filled]:
        keys = ledger.total("keys")
        raise JobError(
            f"The split {empty[0]!r} would be empty. All frames of a key go to one split, chosen by a hash of the key, "
            f"and none of the input's {keys:,} key{'s' * (keys != 1)} fell to it. "
            "Give it a larger share, add data, or make keys finer with window.key."
        )


def check_balance(ledger: Ledger) -> None:
    sums = [
        (unit, ledger.total(unit, "read"), sum(ledger.total(unit, fate) for fate in ("used", "dropped", "rejected")))
        for unit in ("frames", "boxes")
    ]
    sums.append(
        (
            "copies of boxes",
            ledger.total("boxes", "copied"),
            ledger.total("boxes", "written") + ledger.total("boxes", "lost"),
        )
    )
    sums.append(("records", ledger.total("records", "written"), sum(path[2] for path in ledger.paths("shards"))))
    for unit, went_in, came_out in sums:
        if went_in != came_out:
            raise DataError(
                f"{went_in:,} {unit} went in and {came_out:,} are accounted for, so nothing was published. "
                "In a pipeline of your own, leave records out with augbeam.transforms.Keep, which counts them."
            )
