"""The inner edge of the TFRecord codec: a parsed record to the model's frames, and a clip back to a record."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core.images.picture import LARGE_BYTES, Picture
from ..core.model import CORNERS, Clip, Frame, Origin
from ..core.storage.location import Blob, checksum
from ..core.values import EMPTY, Features, Values, ints, joined, kind, rows, texts
from .example import ImageRef, Record
from .features import IS_PADDING, SOURCE_FILE, SOURCE_RECORD, FrameFeatures, ParsedRecord, join_frames
from .layout.box_set import BoxSet
from .layout.detect import Layout, Signature, find_layout
from .layout.split_frames import Lists, Parts
from .objects import put_objects, take_objects
from .raw_pixels import read_raw, write_raw
from .window_record import assemble
from .wire import nested

_MORE_LAYERS = "image/additional_channels/encoded"
_IS_ANNOTATED = "region/is_annotated"


@dataclass(frozen=True, eq=False)
class Form:
    """How a record stored a frame: all that it takes to write the frame back in the same way."""

    layout: Layout
    derived: Mapping[str, str]  # the extras that describe the image, and what each says
    taken: tuple[tuple[str, str], ...]  # the name and kind of each feature that became a field of the frame
    layers: tuple[str, ...] = ()  # the feature of each layer
    raw: str | None = None  # how bare pixels were stored
    per_box: tuple[str, ...] = ()  # as in Parts
    loose: Lists = field(default_factory=dict)


def to_frames(parsed: ParsedRecord, origin: Origin, data: bytes = b"") -> Iterator[Frame]:
    """`data` is what `origin.blob` points at. Large images in it are then known by their place in the file."""
    at, parts, forms = 0, parsed.parts, dict[Form, Form]()
    for step, stored in enumerate(parsed.frames):
        layout, image, extras = stored.layout, stored.image, dict(stored.features)
        picture = _picture(values := extras.pop(layout.image), stored)
        if stored.is_raw and image.format != "raw":
            picture.digest = checksum(values[0] if isinstance(values, list) else values.tobytes())
        elif origin.blob and picture.size >= LARGE_BYTES and (found := _find(values[0], data, at)) >= 0:
            blob, at = origin.blob, found + picture.size
            picture.blob = Blob(blob.location, blob.offset + found, picture.size, checksum(values[0]))
        sets = zip(layout.box_sets, stored.boxes, strict=True)
        objects = tuple(take_objects(extras, one, boxes, image.height, image.width) for one, boxes in sets)
        layers = [(name, one) for name in layout.layers for one in _each(extras.pop(name, []))]
        if (name := stored.name) and [name.encode()] == list(extras[layout.filename or ""]):
            del extras[layout.filename or ""]
        taken = tuple((one, kind(values)) for one, values in stored.features.items() if one not in extras)
        raw = image.format if stored.is_raw else None
        form = _form(layout, tuple(stored.derived.items()), taken, tuple(n for n, _ in layers), raw, parts.per_box)
        yield Frame(
            picture,
            objects,
            tuple(_picture(one, stored, is_layer=True) for _, one in layers),
            name,
            origin._replace(step=step, place=origin.place + len(data) * step // len(parsed.frames)),
            extras,
            parts.shared,
            is_annotated=stored.box_count > 0 or texts(extras.get(_IS_ANNOTATED, [])) != ["0"],
            form=forms.setdefault(form, replace(form, loose=parts.loose)) if parts.loose else form,
        )


def to_features(frame: Frame, keep_raw: bool = True) -> FrameFeatures:
    """Its pictures are encoded already, unless its clip `stays_raw`."""
    form, picture = frame.form or standard_form(), frame.picture
    layout, raw = form.layout, form.raw if keep_raw else None
    features = {name: EMPTY[of] for name, of in form.taken} | frame.extras
    features[layout.image] = _stored(picture, raw)
    if frame.name and (filename := layout.filename or "image/filename") not in frame.extras:
        features[filename] = [frame.name.encode(errors="backslashreplace")]
    layer_names = [*form.layers, *[_MORE_LAYERS] * len(frame.layers)][: len(frame.layers)]
    for name, layer in zip(layer_names, frame.layers, strict=True):
        features[name] = joined([part for part in (features.get(name, []), _stored(layer, raw)) if len(part)])
    box_sets = [*layout.box_sets, *map(_standard_boxes, range(len(layout.box_sets), len(frame.objects)))]
    boxes = [*frame.boxes, *(np.empty((0, 4)) for _ in box_sets[len(frame.objects) :])]
    for index, objects in enumerate(frame.objects):
        box_sets[index] = put_objects(features, box_sets[index], objects, picture.height, picture.width)
    layout = _extended(layout, tuple(box_sets), _MORE_LAYERS in layer_names, bool(frame.name))
    image = picture.info._replace(format=raw) if raw else picture.info
    return FrameFeatures(features, frame.context, layout, image, tuple(boxes), form.derived)


def with_hashes(clip: Clip) -> Clip:
    """Where its record will state each image's SHA-256, compute that now, while the bytes are in memory."""
    for frame in clip.frames:
        if frame.picture.is_encoded and "sha256" in (frame.form or standard_form()).derived.values():
            _ = frame.picture.sha256
    return clip


def stays_raw(clip: Clip) -> bool:
    """Whether its record will hold bare pixels. A window holds encoded images only."""
    return not is_window(clip) and bool(clip.frames[0].form and clip.frames[0].form.raw)


def is_window(clip: Clip) -> bool:
    """Several frames that did not come as one record can only be written as a window."""
    first, *others = clip.frames
    is_one_record = holds_sequences(first) and all(one.origin[:3] == first.origin[:3] for one in others)
    return clip.is_window or (bool(others) and not is_one_record)


def holds_sequences(frame: Frame) -> bool:
    """Whether it came in a record of a form that can hold several frames."""
    return bool(frame.form and frame.form.layout.is_sequence)


def is_earlier_padding(frame: Frame) -> bool:
    """Whether it was added to fill a window."""
    return bool(frame.is_padding) or texts(frame.extras.get(IS_PADDING, [])) == ["1"]


def to_record(clip: Clip, frames: Sequence[FrameFeatures], noted: Features) -> Record:
    """`frames` are the clip's. `noted` joins the record's context, as does where each frame came from."""
    first = clip.frames[0]
    form = first.form or standard_form()
    sources: list[Features] = [
        {SOURCE_FILE: [frame.origin.file.encode()], SOURCE_RECORD: ints([frame.origin.record])} for frame in clip.frames
    ]
    if not is_window(clip):
        return join_frames(frames, Parts(frames[0].layout, {}, [], form.loose, form.per_box), sources[0] | noted)
    numbers = [step if frame.number is None else frame.number for step, frame in enumerate(clip.frames)]
    context, lists = assemble(frames, clip.key or "", numbers, first.origin.step)
    kept = {name: steps for name, steps in form.loose.items() if name in form.layout.kept}
    lists = kept | (lists or {}) | {name: [source[name] for source in sources] for name in sources[0]}
    if first.is_padding is not None:
        lists[IS_PADDING] = [ints([bool(frame.is_padding)]) for frame in clip.frames]
    if not all(frame.is_annotated for frame in clip.frames):
        lists[_IS_ANNOTATED] = [ints([frame.is_annotated]) for frame in clip.frames]
    return Record(context | noted, {name: steps for name, steps in lists.items() if name not in noted})


@functools.cache
def standard_form() -> Form:
    """For a frame that came from no record: the TensorFlow Object Detection API's Example."""
    described = {"image/format": "bytes", "image/height": "int64", "image/width": "int64", "image/key/sha256": "bytes"}
    features = {"image/encoded": "bytes", "image/filename": "bytes", **described}
    layout = find_layout(Signature(tuple(features.items()), None), "auto")
    return Form(layout, layout.derived, tuple((described | dict(layout.required)).items()))


@functools.lru_cache(maxsize=1024)
def _form(layout: Layout, derived: tuple[tuple[str, str], ...], *rest: Any) -> Form:
    """Frames that are stored alike share one, so that a work file holds it once."""
    return Form(layout, dict(derived), *rest)


@functools.lru_cache(maxsize=1024)
def _extended(layout: Layout, box_sets: tuple[BoxSet, ...], has_more_layers: bool, has_name: bool) -> Layout:
    """The layout with whatever the frame has gained since it was read."""
    layers = tuple(dict.fromkeys([*layout.layers, *[_MORE_LAYERS] * has_more_layers]))
    filename = layout.filename or ("image/filename" if has_name else None)
    return replace(layout, box_sets=box_sets, layers=layers, filename=filename)


@functools.cache
def _standard_boxes(index: int) -> BoxSet:
    prefix = f"image/object_{index}/" if index else "image/object/"
    return BoxSet(tuple(f"{prefix}bbox/{corner}" for corner in CORNERS), prefix)


def _find(image: bytes, data: bytes, start: int) -> int:
    """Searching for its length and its first bytes is many times as quick as for all of them."""
    header = nested(1, [image])[0]
    while (start := data.find(header + image[:64], start)) >= 0:
        if data.startswith(image, start := start + len(header)):
            break
    return start


def _each(values: Values) -> list[Values]:
    """Each image in a feature. A list of numbers is one."""
    return rows(values, len(values) if isinstance(values, list) else min(len(values), 1))


def _picture(values: Values, frame: FrameFeatures, is_layer: bool = False) -> Picture:
    if frame.is_raw:
        return Picture.from_pixels(read_raw(values, frame.image))
    if is_layer:
        return Picture.from_layer(values[0], frame.as_shown)
    return Picture.from_bytes(values[0], frame.as_shown, None if frame.as_shown else frame.image)


def _stored(picture: Picture, raw: str | None) -> Values:
    if raw and not (raw == "raw" and picture.is_bare):
        return write_raw(picture.pixels, raw)
    image: Any = ImageRef(picture) if picture.blob and picture.size >= LARGE_BYTES else picture.data
    return [image]
