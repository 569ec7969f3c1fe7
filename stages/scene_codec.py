"""The bridge between a frame's features and the arrays that a recipe acts on."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.images import codec
from ..core.images.codec import ImageInfo
from ..core.images.picture import Picture
from ..core.model import Change, Objects, Outcome, Scene
from ..core.values import UNTYPED, Features, Values, floats, ints, joined, rows, texts
from ..records.clips import Frame
from ..records.layout.box_set import Boxes, BoxSet
from ..records.raw_pixels import read_raw, write_raw


def scene_of(frame: Frame, with_attachments: bool = True) -> Scene:
    """Masks and layers cost a decode each, so they are left out for a recipe that moves nothing."""
    pairs = zip(frame.layout.box_sets, frame.boxes, strict=True)
    objects = tuple(_objects(frame, box_set, boxes, with_attachments) for box_set, boxes in pairs)
    layers = (
        layer for name in frame.layout.layers if with_attachments for layer in _each(frame.features.get(name, []))
    )
    picture = _picture(frame.features[frame.layout.image], frame, Picture.from_bytes)
    return Scene(picture, objects, tuple(_picture(layer, frame, Picture.from_layer) for layer in layers))


def with_pictures(frame: Frame, scene: Scene, jpeg_quality: int, keep_raw: bool) -> Frame:
    """The frame with the scene's image and, if it has them, its layers."""
    values, image = _stored(scene.picture, frame, jpeg_quality, keep_raw)
    features, layers = frame.features | {frame.layout.image: values}, iter(scene.layers)
    for name in frame.layout.layers if scene.layers else ():
        if count := len(_each(features.get(name, []))):
            features[name] = joined([_stored(next(layers), frame, jpeg_quality, keep_raw)[0] for _ in range(count)])
    return replace(frame, features=features, image=image, as_shown=False)


def with_outcome(frame: Frame, before: Scene, outcome: Outcome, jpeg_quality: int, keep_raw: bool) -> Frame:
    """The frame with its image and everything attached to it as a draw left them."""
    after = outcome.scene
    new = with_pictures(frame, after, jpeg_quality, keep_raw)
    for box_set, old, objects, change in zip(
        frame.layout.box_sets, before.objects, after.objects, outcome.changes, strict=True
    ):
        if len(old.boxes):
            box_set.select(new.features, change.kept, len(old.boxes))
            box_set.write(new.features, objects.boxes, new.image.height, new.image.width)
            _write_areas(new.features, box_set, change)
            _write_masks(new.features, box_set, objects)
            _write_keypoints(new.features, box_set, old, objects, change)
    return replace(new, boxes=tuple(objects.boxes for objects in after.objects))


def _each(values: Values) -> list[Values]:
    """Each image in a feature. A list of numbers is one."""
    return rows(values, len(values) if isinstance(values, list) else min(len(values), 1))


def _picture(values: Values, frame: Frame, decoder: Callable[[bytes, bool], Picture]) -> Picture:
    if frame.is_raw:
        return Picture.from_pixels(read_raw(values, frame.image))
    return decoder(values[0], frame.as_shown)


def _stored(picture: Picture, frame: Frame, jpeg_quality: int, keep_raw: bool) -> tuple[Values, ImageInfo]:
    if frame.is_raw and keep_raw:
        image = frame.image._replace(height=picture.height, width=picture.width, channels=picture.channels)
        return write_raw(picture.pixels, image.format), image
    data = picture.encode(jpeg_quality)
    return [data], codec.probe(data)


def _objects(frame: Frame, box_set: BoxSet, boxes: Boxes, with_masks: bool) -> Objects:
    features, count = frame.features, len(boxes)
    masks = keypoints = None
    if with_masks and len(stored := features.get(box_set.masks or "", [])):
        size = count, frame.image.height, frame.image.width
        masks = list(map(_decode_mask, stored)) if isinstance(stored, list) else list(floats(stored).reshape(size))
    if count and box_set.keypoints and len(features.get(box_set.keypoints[0], [])):
        keypoints = np.stack([features[name] for name in box_set.keypoints], axis=-1).astype(np.float64)
        visibility = features.get(box_set.feature("keypoint/visibility") or "", [])
        if len(visibility) and not isinstance(visibility, list):
            keypoints[visibility == 0] = np.nan
        keypoints[~np.isfinite(keypoints).all(axis=1)] = np.nan
        keypoints = keypoints.reshape(count, -1, 2)
    names = box_set.keypoints_of_one(features, count)[0]
    classes = tuple(texts(features.get(box_set.text or "", []))), tuple(box_set.ids(features))
    return Objects(boxes, masks, keypoints, names, *classes)


def _decode_mask(data: bytes) -> NDArray[Any]:
    """Zero where the object is not, whether that is stored as black, as transparent or as a palette's first entry."""
    pixels = codec.decode(data)
    if pixels.shape[2] in (2, 4) and not pixels[..., -1].all():
        return np.ascontiguousarray(pixels[..., -1])
    mask = pixels[..., 0] if pixels.shape[2] <= 2 else np.asarray(pixels[..., :3].max(axis=2))
    if codec.sniff(data) == "jpeg":  # whose ripples round an edge are not part of the object
        return np.where(mask > mask.max() // 2, mask, 0)
    return codec.decode_indices(data)[..., 0].copy() if codec.palette_of(data) and mask.all() else mask


def _write_areas(features: Features, box_set: BoxSet, change: Change) -> None:
    name = box_set.feature("area") or ""
    if len(areas := features.get(name, [])) and not isinstance(areas, list):
        scaled = areas * change.area_scale
        features[name] = ints(np.rint(scaled)) if areas.dtype.kind == "i" else floats(scaled)


def _write_masks(features: Features, box_set: BoxSet, objects: Objects) -> None:
    if box_set.masks and objects.masks:
        if isinstance(stored := features[box_set.masks], list):
            features[box_set.masks] = [Picture.from_pixels(mask).encode(100) for mask in objects.masks]
        else:
            features[box_set.masks] = np.asarray(objects.masks, stored.dtype).ravel()


def _write_keypoints(features: Features, box_set: BoxSet, old: Objects, objects: Objects, change: Change) -> None:
    if not box_set.keypoints or old.keypoints is None or objects.keypoints is None or not len(change.kept):
        return
    count, each = objects.keypoints.shape[:2]
    names = box_set.feature("keypoint/text")
    if change.keypoint_order is not None:  # the names stay where they are, and all else about a point changes places
        order = (np.arange(count)[:, None] * each + change.keypoint_order).ravel()
        for name in box_set.keypoint_lists:
            if name != names and len(values := features.get(name, UNTYPED)):
                features[name] = [values[index] for index in order] if isinstance(values, list) else values[order]
    points = objects.keypoints.reshape(-1, 2)
    is_labelled = ~np.isnan(points[:, 0])
    visibility = box_set.feature("keypoint/visibility") or ""
    has_visibility = len(flags := features.get(visibility, [])) > 0 and not isinstance(flags, list)
    for name, values in zip(box_set.keypoints, points.T, strict=True):
        blank = np.where(flags == 0, features[name], 0) if has_visibility else np.nan
        features[name] = floats(np.where(is_labelled, values, blank))
    if has_visibility:
        features[visibility] = np.asarray(flags) * is_labelled
    if (number := box_set.feature("keypoint/num")) and len(features.get(number, [])):
        features[number] = ints(is_labelled.reshape(count, each).sum(axis=1))
