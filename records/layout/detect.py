"""What each feature of a record means, worked out from the features' names and a user's mapping."""

import functools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...core.errors import BadRecord, suggestion
from ...core.images.codec import sniff
from ...core.model import CORNERS
from ...core.settings.layout import LayoutMapping, RawPixels
from ...core.values import UNTYPED, kind
from ..example import Record
from .box_set import BoxSet
from .find_boxes import CLASS_NAME, TFOD_OBJECTS, find_box_sets, matching
from .image_metadata import roles_of
from .spatial_names import sounds_spatial

# Where a record keeps its frames:
#   example   one image, in the context          rows      the same, with feature lists of one step for each box
#   steps     a feature list of images           stack     several images in one bytes list
#   numbered  features named 0/image, 1/image...
Form = Literal["example", "rows", "steps", "stack", "numbered"]
# The Object Detection API's labels of a whole image. By chance, there may be as many as there are boxes.
_OF_THE_WHOLE = re.compile(r"image/(class/\w+|(neg|not_exhaustive)_category_ids)")
ONE_IMAGE_FORMS = ("example", "rows")


class Known(NamedTuple):
    image: str
    sequence: bool
    marks: tuple[str, ...] = ()  # any one of these tells it from the layouts after it
    objects: Mapping[str, str] = {}  # lists, beside the corners under image/object/, that every record is given


_TFOD_CLASSES = {"image/object/class/label": "int64", "image/object/class/text": "bytes"}
KNOWN = {
    "context_rcnn": Known("image/encoded", True, ("image/context_features",)),
    "mediasequence": Known("image/encoded", True, ("region/timestamp", "image/frame_rate", "clip/data_path")),
    "tfod_sequence": Known("image/encoded", True),
    "imagenet": Known("image/encoded", False, ("image/class/synset",), {"image/object/bbox/label": "int64"}),
    "tfod": Known("image/encoded", False, (), _TFOD_CLASSES),
    "tfds": Known("image", False, ("objects/bbox", "bobjects/bbox", "faces/bbox", "image/filename", "image/id")),
}

_IMAGE_NAME = re.compile(
    r"((train|val|test)/|(raw|encoded)_)?(image|img|frame)s?([/_](raw|encoded|data|bytes))?", re.IGNORECASE
)
_FILENAMES = (
    re.compile(r"((image|img)[/_])?file_?name|(image|img)[/_](name|path)", re.IGNORECASE),
    re.compile(r"(image/)?(file_?)?path|fname", re.IGNORECASE),
)


class Signature(NamedTuple):
    """All that a layout depends on, so that records that are alike share the work of finding it."""

    context: tuple[tuple[str, str], ...]  # name and kind
    lists: tuple[tuple[str, str], ...] | None
    pictured: tuple[str, ...] = ()  # the features that begin like an encoded image
    stacked: tuple[str, ...] = ()  # those of the context that hold several values and could be images


@dataclass(frozen=True, eq=False)
class Layout:
    name: str
    form: Form
    image: str
    filename: str | None = None
    raw: RawPixels | None = None
    box_sets: tuple[BoxSet, ...] = ()  # the first holds the labels that a window's record is about
    layers: tuple[str, ...] = ()  # further images that move with the first
    derived: Mapping[str, str] = field(default_factory=dict)  # features that describe the image, and what they say
    required: Mapping[str, str] = field(default_factory=dict)  # written as empty lists of this kind where absent
    spatial: tuple[str, ...] = ()  # look as if they point into the image, in a way that nothing here knows
    unclaimed: tuple[str, ...] = ()  # all else that the user has not spoken for
    kept: tuple[str, ...] = ()

    @property
    def is_sequence(self) -> bool:
        """Whether a record of this form can hold several frames."""
        return self.form not in ONE_IMAGE_FORMS

    @property
    def outline(self) -> tuple[str, str, str]:
        return self.name, self.form, self.image


def signature_of(record: Record) -> Signature:
    firsts = record.context | {
        name: next((step for step in steps if len(step)), steps[0] if steps else UNTYPED)
        for name, steps in (record.lists or {}).items()
    }
    pictured = tuple(name for name, v in firsts.items() if isinstance(v, list) and v and sniff(v[0]))
    return Signature(
        tuple((name, kind(values)) for name, values in record.context.items()),
        tuple((name, kind(firsts[name])) for name in record.lists) if record.lists else None,
        pictured,
        tuple(
            name
            for name, values in record.context.items()
            if len(values) > 1 and isinstance(values, list) and (name in pictured or _could_hold_pixels(name))
        ),
    )


@functools.lru_cache(maxsize=1024)
def find_layout(signature: Signature, wanted: LayoutMapping | str) -> Layout:
    mapping = wanted if isinstance(wanted, LayoutMapping) else LayoutMapping()
    context, lists = dict(signature.context), dict(signature.lists or ())
    image = _find_image(signature, mapping.image or (KNOWN[wanted].image if wanted in KNOWN else None))
    kinds, pictured = context | lists, signature.pictured
    form: Form = "steps" if image in lists else "stack" if image in signature.stacked else "example"
    if image.startswith("*/"):
        form, image = "numbered", image[2:]
        kinds = {without_step(name): of for name, of in kinds.items()}
        pictured = tuple(map(without_step, pictured))
    elif form == "example" and lists:
        form = "rows"
    name = _name(image, form, kinds)
    kept = matching(kinds, mapping.keep)
    of_frames = {"steps": lists, "stack": {}}.get(form, kinds)
    _check_mapped_boxes(mapping, kinds.keys() - of_frames.keys(), form)
    untouched = {image, *kept}.difference(matching(kept, mapping.per_object))  # those still go with their boxes
    free = {name: of for name, of in of_frames.items() if name not in untouched}
    required = _required(KNOWN[name].objects, free) if name in KNOWN and not mapping.boxes else {}
    own = [one.prefix for one in find_box_sets(free, image, mapping) if one.is_truth] if required else []
    if own and TFOD_OBJECTS not in own:
        required = {}  # its boxes are under other names, and an empty set ahead of them would be taken for its labels
    box_sets = find_box_sets(required | free, image, mapping)
    movable = [n for n in kinds if n not in (image, *kept)] if form == "stack" else free
    layers = matching(movable, ("image/additional_channels/encoded", *mapping.layers))
    claimed = {image, *layers, *kept, *(n for box_set in box_sets for n in (*box_set.moved, *box_set.counts))}
    derived = roles_of({n: of for n, of in kinds.items() if n not in claimed and n not in pictured}, mapping.raw)
    derived |= {n: side for n, side in sides_of_layers(layers).items() if n in kinds and n not in claimed}
    unclaimed = [n for n in kinds if n not in claimed and (n not in derived or n.endswith("depth"))]  # or a depth map
    has_classes = bool(box_sets) and (box_sets[0].label in kinds or box_sets[0].text in kinds)
    filenames = (n for pattern in _FILENAMES for n in kinds if pattern.fullmatch(n) and kinds[n] == "bytes")
    return Layout(
        name="mapping" if mapping.image or mapping.boxes else name,
        form=form,
        image=image,
        filename=mapping.filename or next(filenames, None),
        raw=mapping.raw or _stated_shape(derived),
        box_sets=box_sets,
        layers=layers,
        derived=derived,
        required=required,
        spatial=tuple(n for n in unclaimed if n in pictured or sounds_spatial(n, kinds)),
        unclaimed=tuple(
            n
            for n in unclaimed
            if not any(n in one.lists for one in box_sets) and not (has_classes and _OF_THE_WHOLE.fullmatch(n))
        ),
        kept=kept,
    )


def sides_of_layers(layers: Collection[str]) -> dict[str, str]:
    """The features that would state each layer's height and width, which come out as the picture's."""
    stems = (name.removesuffix("encoded") for name in layers if name.endswith("/encoded"))
    return {stem + side: side for stem in stems for side in ("height", "width")}


def without_step(name: str) -> str:
    return re.sub(r"^\d{1,9}/", "", name)


def _could_hold_pixels(name: str) -> bool:
    return bool(_IMAGE_NAME.fullmatch(name))


def _find_image(signature: Signature, named: str | None) -> str:
    kinds = dict(signature.context + (signature.lists or ()))
    if named is not None:
        for name in (named, named.removeprefix("*/")):
            if name in kinds:
                return name
        if named.startswith("*/") and f"0/{named[2:]}" in kinds:
            return named
        raise BadRecord("no image", f"there is no feature {named!r}.{suggestion(named, kinds)} {_listing(kinds)}")
    by_name = [name for name in kinds if _could_hold_pixels(name)]
    pictures = [name for name in signature.pictured if not sounds_spatial(name, kinds)]
    likely = [name for name in by_name if kinds[name] == "bytes"]  # a `frame` of numbers may be only its number
    for candidates in ({"image/encoded"} & set(kinds), set(by_name) & set(pictures), likely, pictures or by_name):
        if len(candidates) == 1:
            return next(iter(candidates))
    fix = "Name it in the job file, under input: `layout: {image: NAME}`"
    if pictures:
        numbered = " For features named 0/x, 1/x..., write '*/x'." if without_step(pictures[0]) != pictures[0] else ""
        raise BadRecord("several images", f"{_quoted(pictures)} all hold images. Which is it? {fix}.{numbered}")
    raw = "adding `raw: {height: H, width: W, channels: C}` for bare pixels"
    if numbered_bytes := [name for name, of in kinds.items() if name.startswith("0/") and of == "bytes"]:
        raw += f", and writing '*/{numbered_bytes[-1][2:]}' for a feature that is numbered by step"
    raise BadRecord(
        "no image", f"no feature holds an encoded image. {_listing(kinds)} If one is the image: {fix}, {raw}."
    )


def _listing(names: Collection[str]) -> str:
    return f"The record has {_quoted(names)}." if names else "The record has no features."


def _quoted(names: Collection[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name[:60]) for name in list(names)[:most]) + more


def _name(image: str, form: Form, names: Collection[str]) -> str:
    for name, known in KNOWN.items():
        fits = known.image == image and form in (("steps",) if known.sequence else ONE_IMAGE_FORMS)
        if fits and (not known.marks or any(mark in names for mark in known.marks)):
            return name
    return "generic"


def _required(classes: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    """Records that keep their classes under other names are not given a second, empty pair of lists."""
    if not classes:
        return {}
    roles = [name.removeprefix(TFOD_OBJECTS) for name in names if name.startswith(TFOD_OBJECTS)]
    has_others = any(map(CLASS_NAME.fullmatch, roles)) and classes.keys().isdisjoint(names)
    return {**({} if has_others else classes), **{f"{TFOD_OBJECTS}bbox/{corner}": "float" for corner in CORNERS}}


def _check_mapped_boxes(mapping: LayoutMapping, of_whole_record: Collection[str], form: Form) -> None:
    for name in mapping.boxes.feature if mapping.boxes else ():
        if name in of_whole_record:
            where = "one list of the whole record" if form == "stack" else "in the context"
            raise BadRecord(
                "boxes without a frame",
                f"{name!r} is {where}, so nothing says which frame each box is in. Store it as a feature list with a "
                "step for each frame; or take it out of input.layout.boxes, and use no step that moves pixels.",
            )


def _stated_shape(derived: Mapping[str, str]) -> RawPixels:
    """Where no feature gives a size, this names none, and only a tensor that carries its own shape can be read."""
    names = {role: name for name, role in derived.items()}
    shape = names.get("shape", "")
    return RawPixels(
        height=names.get("height", shape), width=names.get("width", shape), channels=names.get("channels", shape)
    )
