"""What a run, and a preview of it, check once the input has been read and before any pixel is touched."""

from typing import TYPE_CHECKING

from ..core.errors import JobError
from ..core.ledger import Ledger
from ..core.settings.input import InputSettings
from ..core.settings.window import WindowSettings
from ..records.layout.find_boxes import USUAL_PREFIXES
from ..records.layout.spatial_names import boxes_draft
from ..stages import checks

if TYPE_CHECKING:  # a job that augments nothing does not import OpenCV
    from .recipe import Recipe


def check_input(
    ledger: Ledger, settings: InputSettings, root: str, window: WindowSettings | None, recipe: "Recipe | None"
) -> None:
    """Raises DataError or JobError. `window` is None unless windows are cut."""
    checks.check_rejects(ledger, settings, root)
    checks.check_mapping(ledger, settings.layout)
    if window:
        checks.check_cuttable(ledger)
    else:
        checks.check_one_layout(ledger)
    if recipe:
        check_labels_follow(ledger, recipe)
    _check_lists(ledger, bool(recipe and recipe.moves_pixels), window is not None)


def check_labels_follow(ledger: Ledger, recipe: "Recipe") -> None:
    """Raises JobError if the recipe would leave wrong a label of the records that the ledger has counted."""
    if ledger.total("boxes", "read") or ledger.total("input", "layers"):
        recipe.check_labelled()
    for keypoint_names, count in ledger.paths("input", "keypoints"):
        recipe.check_keypoints(keypoint_names, count)
    if recipe.moves_pixels and (names := list(ledger.by("input", "unmovable"))):
        first = repr(names[0])
        by_box = f"    per_object: [{first}]  # with `keep`, so that each entry stays with its box\n"
        raise JobError(
            f"The recipe moves pixels, and {', '.join(map(repr, names[:8]))} would not follow them. "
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
    names = checks.lists_by_box(ledger, cuts_windows)
    if (names and drops_boxes) or (cuts_windows and checks.classes_among(names, ledger)):
        risk = "the recipe may drop boxes" if drops_boxes else "may be their classes"
        raise JobError(
            f"{names} have an entry for each box in every record, and {risk}. Under `input`,"
            f" write `layout: {{per_object: {names}}}` so that entries go with their boxes, or `keep` if not."
        )
