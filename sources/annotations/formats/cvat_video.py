"""CVAT for video: one XML file with a <track> for each object, which holds its shape at some or all of its frames."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from ....core.errors import DataError
from ....core.label_map import LabelMap
from ....core.text import tidy
from ..model import Annotation, Fault, OtherFormat, Shape, flag, number, stated_size, whole_number
from ..reader import NOT_OBJECTS, AnnotationFile, ClassLists, Document, Reader
from ..tracks import MAX_FRAME, Tracks
from ..xml_tree import parse_xml, root_tag, text_of
from .cvat import shape_of

MAX_INTERPOLATED = 3_000_000  # shapes in one file
_MOVING = {"box": ("xtl", "ytl", "xbr", "ybr"), "ellipse": ("cx", "cy", "rx", "ry")}


class CvatVideo(Reader):
    name, title, extensions = "cvat", "CVAT for video XML", ("xml",)
    columns = ("occluded",)

    def recognises(self, file: AnnotationFile) -> bool:
        """A long list of labels can come before the first track, and a video with no objects has none."""
        if root_tag(file.start) != "annotations" or re.search(r"<image\s", file.start):
            return False
        return bool(re.search(r"<track\s|<mode>\s*interpolation", file.start))

    def read(self, file: AnnotationFile) -> Document:
        try:
            root = parse_xml(file.read())
            if root.find("image") is not None:
                raise OtherFormat(f"{file.location} has <image> elements, so it is not CVAT for video.")
            document = _described(Tracks(file.location, []), root)
            _read_tracks(document, root.findall("track"))
        except Fault as fault:
            raise DataError(f"{file.location}, {fault}") from None
        return document

    def finish(self, documents: Sequence[Document], lists: ClassLists) -> LabelMap:
        """In the task's order, if all the set's files agree on it."""
        every = [*documents, *lists.other_splits()]
        orders = {each.labels for each in every if isinstance(each, Tracks)}
        used = {name for each in every for name in each.class_names()}
        if len(orders) == 1 and all(order := orders.pop()) and used <= set(order):
            return LabelMap.numbering(order)
        return super().finish(documents, lists)


def _described(document: Tracks, root: Element) -> Tracks:
    """With what <meta> says: which frames the task or job had, and of which video."""
    tasks = root.findall("meta//task") or root.findall("meta/job")
    if len(tasks) > 1:
        raise Fault(f"line {tasks[1].get('line')}: it holds {len(tasks)} tasks. Export each task on its own.")
    labels = (label for label in root.iterfind("meta//labels/label") if not text_of(label, "parent"))
    document.labels = tuple(dict.fromkeys(tidy(text_of(label, "name")) for label in labels))
    document.video = text_of(root, "meta//source").replace("\\", "/").rpartition("/")[2]
    for task in tasks:
        try:
            size = (text_of(root, f"meta//original_size/{side}") for side in ("width", "height"))
            document.title, document.size = text_of(task, "name"), stated_size(*size)
            step = whole_number(text_of(task, "frame_filter").replace(" ", "").removeprefix("step=") or 1, "the step")
            start = whole_number(text_of(task, "start_frame") or 0, "<start_frame>")
            stop = whole_number(text_of(task, "stop_frame") or 0, "<stop_frame>")
            if not stop and (
                count := whole_number(text_of(task, "size") or 0, "<size>")
            ):  # older versions leave it out
                stop = start + (count - 1) * step
            if step < 1 or not 0 <= start <= (stop or start) < MAX_FRAME:
                raise Fault(f"frames from {start} to {stop} in steps of {step} make no task. Export it again.")
        except Fault as fault:
            raise Fault(f"line {task.get('line')}: {fault}") from None
        document.is_a_task = bool(stop or text_of(task, "size"))
        document.covered = range(start, stop + 1 if document.is_a_task else MAX_FRAME, step)
    return document


def _read_tracks(document: Tracks, tracks: list[Element]) -> None:
    shapes: dict[int, list[Shape]] = defaultdict(list)
    faults: dict[int, str] = {}
    # CVAT itself writes every frame of a track. A file with keyframes alone has been made by something else.
    is_filled_in = any(element.get("keyframe") == "0" for track in tracks for element in track)
    added = 0
    for track in tracks:
        if len(track) and track[0].tag in ("points", "polyline"):
            document.notes[NOT_OBJECTS].append(f"{document.source.name}, line {track.get('line')}")
            continue
        try:
            if not (name := tidy(track.get("label", ""))):
                raise Fault("this <track> has no label. Write its class there.")
            id = whole_number(track.get("id"), "the track's `id`")
        except Fault as fault:
            raise Fault(f"line {track.get('line')}: {fault}") from None
        for frames, element, end, following in _spans(track, document, is_filled_in):
            if (added := added + len(frames) - 1) > MAX_INTERPOLATED:
                raise Fault(f"line {element.get('line')}: over {MAX_INTERPOLATED:,} shapes are missing. Export again.")
            for frame in frames:
                try:
                    own = _between(element, following, (frame - frames.start) / (end - frames.start))
                    shapes[frame].append(shape_of(own, name, document.size)._replace(track=id))
                except Fault as fault:
                    faults.setdefault(frame, f"{document.source}, line {element.get('line')}: {fault}")
    document.annotations = [
        Annotation(document.source, "", tuple(shapes[frame]), document.size, fault=faults.get(frame, ""), frame=frame)
        for frame in sorted(shapes.keys() | faults.keys())
    ]


def _spans(track: Element, document: Tracks, is_filled_in: bool) -> Iterator[tuple[range, Element, int, Element]]:
    """Each shape in which the object is seen, with its frames up to the next shape, and that one's frame and self."""
    covered, listed = document.covered, dict[int, Element]()
    for element in (element for element in track if element.tag != "attribute"):
        try:
            frame, is_outside = whole_number(element.get("frame"), "`frame`"), _is_outside(element)
            if frame not in covered and not is_outside:
                last = f" to {covered[-1]}" if document.is_a_task else ""
                task = f"{covered.start}{last}" + (f" in steps of {covered.step}" if covered.step > 1 else "")
                raise Fault(f"frame {frame} is not among the task's, which go from {task}. Export it again.")
            if frame in listed and not is_outside and not _is_outside(listed[frame]):
                raise Fault(f"the track has a second shape in frame {frame}. Keep one.")
        except Fault as fault:
            raise Fault(f"line {element.get('line')}: {fault}") from None
        if frame not in listed or not is_outside:
            listed[frame] = element
    for frame, end in itertools.zip_longest(sorted(listed), sorted(listed)[1:]):
        if _is_outside(element := listed[frame]):
            continue
        if end is None:  # it stays to the task's end; but CVAT leaves a lone shape just before the end open
            is_lone = len(listed) == 1 and frame + 2 * covered.step >= covered.stop
            stays = document.is_a_task and not is_filled_in and not is_lone
            yield range(frame, covered.stop if stays else frame + 1, covered.step), element, covered.stop, element
        else:
            yield range(frame, min(end, covered.stop), covered.step), element, end, listed[end]


def _is_outside(element: Element) -> bool:
    if element.tag == "skeleton" and element.get("outside") is None:
        return all(flag(point.get("outside"), "`outside`") for point in element.iterfind("points"))
    return flag(element.get("outside"), "`outside`")


def _between(first: Element, second: Element, share: float) -> Element:
    """As CVAT interpolates: in a straight line, and turning the shorter way round."""
    if not share or second is first:
        return first
    if first.tag != second.tag or first.tag not in _MOVING:
        raise Fault(f"this <{first.tag}> is not given for the frames that follow. Export from CVAT, which gives them.")
    values = {}
    for key in (*_MOVING[first.tag], "rotation"):
        start, end = (number(one.get(key, 0 if key == "rotation" else None), f"`{key}`") for one in (first, second))
        values[key] = repr(start + share * ((end - start + 180) % 360 - 180 if key == "rotation" else end - start))
    return Element(first.tag, first.attrib | values)
