"""Pascal VOC: one XML file for each image, with corners in pixels."""

from array import array
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from ....core.images.masks import Polygons
from ....core.model import CORNERS
from ....core.text import tidy
from ..model import Annotation, Fault, OtherFormat, Shape, flag, number, stated_size, upright, whole_number
from ..reader import AnnotationFile, Document, Reader
from ..xml_tree import parse_xml, root_tag, text_of


class Voc(Reader):
    name, title, extensions, per_image = "voc", "Pascal VOC XML", ("xml",), True
    columns = ("difficult", "truncated", "view")

    def recognises(self, file: AnnotationFile) -> bool:
        return root_tag(file.start) in ("annotation", "")  # a file with no element at all is reported as broken

    def read(self, file: AnnotationFile) -> Document:
        return Document(file.location, [_annotation(file)])


def _annotation(file: AnnotationFile) -> Annotation:
    source, name = file.location, ""
    try:
        root = parse_xml(file.read(for_one_image=True))
        if root.tag != "annotation":
            raise OtherFormat(f"{source} starts with <{root.tag}>, where Pascal VOC has <annotation>. Export as VOC.")
        name = text_of(root, "filename")
        stated = root.find("size")
        try:
            size = None if stated is None else stated_size(text_of(stated, "width"), text_of(stated, "height"))
        except Fault as fault:
            raise Fault(f"<size>: {fault}") from None
        shapes = tuple(shape for element in root.iter("object") for shape in _shapes(element, size))
        if not shapes and root.find(".//object/deleted") is None and (stray := root.find(".//bndbox")) is not None:
            raise Fault(f"line {stray.get('line')}: this <bndbox> is in no <object>. Put it in one, with a <name>.")
    except Fault as fault:
        return Annotation(source, name, fault=f"{source}, {fault}")
    return Annotation(source, name, shapes, size)


def _shapes(element: Element, size: tuple[float, float] | None) -> Iterator[Shape]:
    """The boxes of an <object>, without those of its <part>s."""
    place = f"line {element.get('line')}"
    try:
        if flag(text_of(element, "deleted"), "<deleted>"):  # LabelMe keeps them
            return
        if not (name := tidy(text_of(element, "name"))):
            raise Fault("this <object> has no <name>. Write its class there.")
        boxes, outline = element.findall("bndbox"), _outline(element)
        if not boxes and outline is None:
            found = "a rotated box, <robndbox>, but " if element.find("robndbox") is not None else ""
            raise Fault(f"this <object> has {found}no <bndbox>. Give it one, with xmin, ymin, xmax and ymax.")
        attributes = {text_of(one, "name"): text_of(one, "value") for one in element.iterfind("attributes/attribute")}
        track = text_of(element, "trackid") or (id if (id := attributes.get("track_id", "")).isdecimal() else "")
        shape = Shape(
            place,
            name,
            None,
            outline,
            track=whole_number(track, "<trackid>") if track else None,
            difficult=flag(text_of(element, "difficult"), "<difficult>"),
            truncated=flag(text_of(element, "truncated"), "<truncated>"),
            view=text_of(element, "pose") or "Unspecified",
        )
        if not boxes:
            yield shape
        for box in boxes:
            place = f"line {box.get('line')}"
            xmin, ymin, xmax, ymax = (number(text_of(box, tag), f"<{tag}>") for tag in CORNERS)
            yield shape._replace(box=upright((xmin, ymin, xmax, ymax), attributes.get("rotation"), size))
    except Fault as fault:
        raise Fault(f"{place}: {fault}") from None


def _outline(element: Element) -> Polygons | None:
    """Roboflow's <x1><y1>... and LabelMe's <pt><x><y>."""
    if (polygon := element.find("polygon")) is None:
        return None
    xs, ys = (
        [number(part.text, f"<{part.tag}>") for part in polygon.iter() if part.tag.rstrip("0123456789") == axis]
        for axis in "xy"
    )
    if len(xs) != len(ys):
        raise Fault(f"its <polygon> has {len(xs)} x and {len(ys)} y values. Give each point both.")
    ring = array("d", [value for point in zip(xs, ys, strict=True) for value in point])
    return Polygons((ring,)) if len(xs) > 2 else None
