"""CVAT for images: one XML file with an <image> for each, which holds its shapes in pixels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from ....core.errors import DataError
from ....core.images.masks import Outline
from ....core.label_map import LabelMap
from ....core.text import tidy
from .. import outlines
from ..model import Annotation, Fault, OtherFormat, Shape, around, flag, number, stated_size, upright, whole_number
from ..reader import NOT_OBJECTS, AnnotationFile, ClassLists, Document, Reader
from ..xml_tree import parse_xml, root_tag, text_of

Size = tuple[float, float] | None


@dataclass
class _File(Document):
    labels: tuple[str, ...] = ()  # the task's, in its order


class Cvat(Reader):
    name, title, extensions = "cvat", "CVAT for images XML", ("xml",)
    columns = ("occluded",)

    def recognises(self, file: AnnotationFile) -> bool:
        return root_tag(file.start) == "annotations" and not re.search(r"<track\s", file.start)

    def read(self, file: AnnotationFile) -> Document:
        source = file.location
        try:
            root = parse_xml(file.read())
        except Fault as fault:
            raise DataError(f"{source}, {fault}") from None
        if root.tag != "annotations" or root.find("track") is not None or root.find("image") is None:
            raise OtherFormat(f"{source} is not a list of <image> elements. Export the labels as CVAT for images.")
        labels = (label for label in root.iterfind("meta//labels/label") if not text_of(label, "parent"))
        document = _File(source, [], labels=tuple(dict.fromkeys(tidy(text_of(label, "name")) for label in labels)))
        tasks = root.iterfind("meta//task")
        videos = {text_of(t, "id"): text_of(t, "name") for t in tasks if text_of(t, "mode") == "interpolation"}
        for image in root.iterfind("image"):
            if not (name := image.get("name")):
                raise DataError(f"{source}, line {image.get('line')}: this <image> has no name. Give it its file's.")
            blank = Annotation(source, name, split=image.get("subset", ""))
            video = videos.get(image.get("task_id", next(iter(videos), "")))
            if video is not None and re.fullmatch(r"[0-9]{1,9}", id := image.get("id", "")):
                blank = blank._replace(sequence=video, frame=int(id))
            document.annotations.append(_annotation(blank, image, document))
        return document

    def finish(self, documents: Sequence[Document], lists: ClassLists) -> LabelMap:
        """In the task's order, if all the set's files agree on it."""
        every = [*documents, *lists.other_splits()]
        orders = {each.labels for each in every if isinstance(each, _File)}
        used = {name for each in every for name in each.class_names()}
        if len(orders) == 1 and all(order := orders.pop()) and used <= set(order):
            return LabelMap.numbering(order)
        return super().finish(documents, lists)


def _annotation(blank: Annotation, image: Element, document: Document) -> Annotation:
    shapes, classes, element = [], [], image
    try:
        size = stated_size(image.get("width"), image.get("height"))
        for element in image:
            if element.tag == "tag":
                classes.append(_label(element))
            elif element.tag in ("points", "polyline"):
                document.notes[NOT_OBJECTS].append(f"{blank.source.name}, line {element.get('line')}")
            elif not flag(element.get("outside"), "`outside`"):
                shapes.append(shape_of(element, _label(element), size))
    except Fault as fault:
        return blank._replace(fault=f"{blank.source}, line {element.get('line')}: {fault}")
    return blank._replace(shapes=tuple(shapes), size=size, classes=tuple(dict.fromkeys(classes)))


def _label(element: Element) -> str:
    if not (name := tidy(element.get("label", ""))):
        raise Fault(f"this <{element.tag}> has no label. Write its class there.")
    return name


def shape_of(element: Element, name: str, size: Size) -> Shape:
    """The object that a <box>, <polygon>, <ellipse>, <mask>, <cuboid> or <skeleton> marks."""
    track = next((one.text or "" for one in element.iterfind("attribute") if one.get("name") == "track_id"), "")
    shape = Shape(
        f"line {element.get('line')}",
        name,
        None,
        track=int(track) if re.fullmatch(r"[0-9]{1,18}", track) else None,
        occluded=flag(element.get("occluded"), "`occluded`"),
    )
    if element.tag == "box":
        left, top, right, bottom = _numbers(element, "xtl ytl xbr ybr")
        return shape._replace(box=upright((left, top, right, bottom), element.get("rotation"), size))
    if element.tag == "cuboid":
        corners = (f"{axis}{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br") for axis in "xy")
        values = _numbers(element, " ".join(corners))
        return shape._replace(box=around([v for at in range(0, 16, 2) for v in (*values[at : at + 2], 2)], size))
    if element.tag == "skeleton":
        points = element.findall("points")
        values = [value for point in points for value in _keypoint(point)]
        return shape._replace(box=around(values, size), keypoints=tuple(values), keypoint_names=(*map(_label, points),))
    return shape._replace(outline=_outline(element, size))


def _numbers(element: Element, keys: str) -> list[float]:
    return [number(element.get(key), f"`{key}`") for key in keys.split()]


def _points(element: Element) -> list[float]:
    return [number(value, "a value of `points`") for value in re.split("[,;]", element.get("points", "").strip("; "))]


def _keypoint(point: Element) -> tuple[float, float, float]:
    if flag(point.get("outside"), "`outside`"):
        return 0, 0, 0
    if len(values := _points(point)) != 2:
        raise Fault("a point of this <skeleton> is not one x and one y. Export the annotations again.")
    return values[0], values[1], 1 if flag(point.get("occluded"), "`occluded`") else 2


def _outline(element: Element, size: Size) -> Outline:
    if element.tag == "polygon":
        return outlines.polygon(_points(element))
    if element.tag == "ellipse":
        x, y, across, down = _numbers(element, "cx cy rx ry")
        return outlines.ellipse(x, y, across, down, number(element.get("rotation", 0), "`rotation`"))
    if element.tag != "mask":
        raise Fault(f"<{element.tag}> is not one of CVAT's shapes. Export the labels as CVAT for images 1.1.")
    left, top, width, height = (
        whole_number(element.get(key), f"`{key}`") for key in ("left", "top", "width", "height")
    )
    runs = [whole_number(run, "a value of `rle`") for run in element.get("rle", "").split(",")]
    if min(runs) < 0 or min(width, height) < 1 or not sum(runs) == width * height <= outlines.MAX_MASK_PIXELS:
        raise Fault(f"the run lengths of this mask do not add up to {width}x{height}. Export the annotations again.")
    patch = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(height, width)  # row by row
    return outlines.placed(patch, left, top, size)
