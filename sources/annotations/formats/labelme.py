"""LabelMe: a JSON file for each image, with shapes in pixels, and often the picture itself."""

import base64
import io
import math
import re
from collections import defaultdict
from typing import Any

import numpy as np

from ....core.errors import BadRecord, DataError
from ....core.images.codec import probe
from ....core.images.masks import Polygons, Runs
from ....core.storage.location import FileInfo, Location
from ....core.text import tidy
from .. import outlines
from ..json_file import json_text, parse_json
from ..model import Annotation, Fault, OtherFormat, Shape, number, stated_size
from ..reader import NOT_OBJECTS, AnnotationFile, Document, Reader

MAX_BYTES = 256 << 20

Size = tuple[float, float] | None


class LabelMe(Reader):
    name, title, extensions, per_image = "labelme", "LabelMe JSON", ("json",), True
    clips_boxes = True  # its points may be dragged past the edge

    def recognises(self, file: AnnotationFile) -> bool:
        keys = set(re.findall(r'"(\w+)"\s*:', file.start))
        return "imageData" in keys or ("shapes" in keys and bool(keys & {"imagePath", "label"}))

    def read(self, file: AnnotationFile) -> Document:
        source = file.location
        if file.size > MAX_BYTES:
            raise OtherFormat(f"{source} is over {MAX_BYTES >> 20} MB. Save it without the image's data.")
        document, blank = Document(source, []), Annotation(source, "")
        try:
            top = parse_json(file.read(), source)
        except DataError as error:
            return Document(source, [blank._replace(fault=str(error))])
        if not isinstance(top, dict) or not isinstance(top.get("shapes"), list):
            raise OtherFormat(f"{source} is not LabelMe JSON, which is one object with a list of `shapes`.")
        name, embedded = json_text(top.get("imagePath")), _embedded if top.get("imageData") else None
        blank = blank._replace(image_name=name, embedded=embedded)
        try:
            size = stated_size(top.get("imageWidth"), top.get("imageHeight")) or _embedded_size(top)
            flags = top["flags"] if isinstance(top.get("flags"), dict) else {}
            classes = tuple(tidy(json_text(name)) for name, is_set in flags.items() if is_set is True)
            shapes = _shapes(top["shapes"], size, document)
            document.annotations.append(blank._replace(shapes=shapes, size=size, classes=classes))
        except Fault as fault:
            document.annotations.append(blank._replace(fault=f"{source}, {fault}"))
        return document


def holds_a_picture(info: FileInfo) -> bool:
    return bool(re.search(r'"imageData"\s*:\s*"|"shapes"\s*:', AnnotationFile(info).start))


def _embedded(source: Location) -> bytes:
    try:
        return _decoded(parse_json(source.read(), source)["imageData"])
    except Fault as fault:
        raise BadRecord("bad annotation", f"{source}, `imageData`: {fault}") from None


def _decoded(text: Any) -> bytes:
    try:
        return base64.b64decode(text.rpartition(",")[2])  # web tools put `data:image/png;base64,` first
    except (AttributeError, ValueError):
        raise Fault("the picture is not in base64. Save the file again in LabelMe.") from None


def _embedded_size(top: dict[str, Any]) -> Size:
    """Old files state no size, so only this shows that the image file was resized after it was labelled."""
    try:
        info = probe(_decoded(top.get("imageData")))
    except (Fault, BadRecord):
        return None
    return (info.height, info.width) if info.is_sideways else (info.width, info.height)


def _shapes(entries: list[Any], size: Size, document: Document) -> tuple[Shape, ...]:
    """Polygons with the same label and `group_id` are parts of one object, and points in its group are keypoints."""
    groups: dict[str | int, list[Shape]] = defaultdict(list)
    points: dict[str | int, list[tuple[str, str, list[float]]]] = defaultdict(list)
    for index, entry in enumerate(entries):
        place = f"shapes[{index}]"
        try:
            if not isinstance(entry, dict) or not (name := tidy(json_text(entry.get("label")))):
                raise Fault("it has no `label`. Write its class there.")
            kind, values = json_text(entry.get("shape_type")).lower() or "polygon", _values(entry.get("points"))
            group = json_text(entry.get("group_id")) or index
            if kind == "point" and len(values) == 2:
                points[group].append((place, name, values))
            elif kind in ("point", "points", "line", "linestrip"):
                document.notes[NOT_OBJECTS].append(f"{document.source.name}, {place}")
            else:
                _add(
                    groups[group],
                    _shape(Shape(place, name, None, ignore=name == "__ignore__"), kind, values, entry, size),
                )
        except Fault as fault:
            raise Fault(f"{place}: {fault}") from None
    for group, own in points.items():
        names = tuple(name for _, name, _ in own)
        if len(groups.get(group, ())) == 1 and len(set(names)) == len(names):
            keypoints = tuple(value for *_, point in own for value in (*point, 2))
            groups[group] = [groups[group][0]._replace(keypoints=keypoints, keypoint_names=names)]
        else:
            document.notes[NOT_OBJECTS] += [f"{document.source.name}, {place}" for place, *_ in own]
    return tuple(shape for group in groups.values() for shape in group)


def _add(group: list[Shape], shape: Shape) -> None:
    for index, other in enumerate(group):
        if other.name == shape.name and isinstance(other.outline, Polygons) and isinstance(shape.outline, Polygons):
            group[index] = other._replace(outline=Polygons(other.outline.rings + shape.outline.rings))
            return
    group.append(shape)


def _values(points: Any) -> list[float]:
    if not isinstance(points, list) or not all(isinstance(point, list) and len(point) == 2 for point in points):
        raise Fault("`points` is not a list of [x, y]. Save the file again in LabelMe.")
    return [number(value, "a value of `points`") for point in points for value in point]


def _shape(blank: Shape, kind: str, values: list[float], entry: dict[str, Any], size: Size) -> Shape:
    xs, ys = values[::2], values[1::2]
    if kind == "rectangle" and len(xs) in (2, 4):  # in the order in which it was dragged
        return blank._replace(box=(min(xs), min(ys), max(xs), max(ys)))
    if kind == "circle" and len(xs) == 2:
        radius = math.dist(values[:2], values[2:])
        return blank._replace(outline=outlines.ellipse(xs[0], ys[0], radius, radius))
    if kind == "mask" and len(xs) == 2:
        return blank._replace(outline=_mask(_decoded(entry.get("mask")), int(xs[0]), int(ys[0]), size))
    if kind in ("polygon", "rotation", "oriented_rectangle"):
        return blank._replace(outline=outlines.polygon(values))
    raise Fault(f"a {kind!r:.40} of {len(xs)} points cannot be read. Draw it again as a rectangle or a polygon.")


def _mask(data: bytes, left: int, top: int, size: Size) -> Runs:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(data), formats=["PNG"]) as image:
            patch = np.asarray(image.convert("L"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise Fault("its `mask` is not a PNG that can be read. Save the file again in LabelMe.") from None
    return outlines.placed(patch, left, top, size)
