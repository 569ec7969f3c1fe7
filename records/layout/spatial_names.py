"""Whether a feature's name says that it points into the image. A wrong yes costs a line in the job file; a wrong no,
a wrong label."""

import re
from collections.abc import Callable, Mapping, Sequence

_SPATIAL = re.compile(
    r"[a-z]*box(es|s)?|bbs?|[xy](min|max)s?|(key)?points?|landmarks?|joints|polygons?|contours?|masks?|segmentations?|"
    r"seg(map)?|densepose|radius|rois?|rects?|heatmaps?|kpts|kps|coord(inate)?s|corners|vertices|quads?|centroids?|"
    r"disparity|gt|(ground)?truth"
)
_OBJECTS_POSE = re.compile(
    r"(objects?|region|box)/(.*/)?(angles?|rotations?(/[xyz])?|theta|orientation|yaw|heading|"
    r"cent(er|re)s?|positions?|locations?)$"
)
_HARMLESS_FIRST = re.compile(r"n|num|has|is")
_HARMLESS_LAST = re.compile(
    r"labels?|text|string|index|ids?|name|filename|format|num|count|weights?|scores?|confidence|timestamp|"
    r"visibility|height|width|channels|colorspace|source|class(es)?|categor(y|ies)|parts?|path|"
    r"difficult|truncated|occluded|ignored?|(is)?crowd"
)
_AXIS = re.compile(r"(?<![a-z])(c?)([xy])(?=(s|c|cent(er|re)s?|pos|coord|tl|br)?(?![a-z]))")
_OTHER_SIDE = {"left": "top", "top": "left", "right": "bottom", "bottom": "right"}
_VERTICAL = re.compile(r"c?y(s|c|cent(er|re)|mins?|maxs?|tl|br)?|top|bottom|h|height")
_CENTRE = re.compile(r"cx|xc|x?cent(er|re)s?x?")
_FAR_SIDE = re.compile(r"[xy]?(maxs?|br)|right|bottom|[wh]|width|height|end")


def sounds_spatial(name: str, kinds: Mapping[str, str]) -> bool:
    """`kinds` are those of all the record's features."""
    words = _words(name)
    if words[1:] and "and" not in words:  # as in boxes_and_labels
        is_extent = words[-1] in ("height", "width") and "box" in words[-2]
        is_about_them = _HARMLESS_LAST.fullmatch(words[-1]) or _HARMLESS_FIRST.fullmatch(words[-2])
        if is_about_them and not is_extent:
            return False
    if any(map(_SPATIAL.fullmatch, words)) or (_OBJECTS_POSE.search("/".join(words)) and kinds.get(name) != "bytes"):
        return True
    twins = (
        _AXIS.sub(lambda found: found[1] + "xy"[found[2] == "x"], name),
        re.sub("|".join(_OTHER_SIDE), lambda found: _OTHER_SIDE[found[0]], name),
    )
    return any(twin != name and kinds.get(name) == kinds.get(twin) != "bytes" for twin in twins)


def boxes_draft(names: Sequence[str], quoted: Callable[[str], str]) -> str:
    """A value for input.layout.boxes, for the user to check. Four names go in the order that they suggest."""

    def place(name: str) -> tuple[bool, bool, str]:  # x0 sorts before x1, and that before x2
        words = _words(name)
        return any(map(_VERTICAL.fullmatch, words)), any(map(_FAR_SIDE.fullmatch, words)), name

    if len(names) == 4:
        first, third, second, fourth = sorted(names, key=place)
        feature = f"[{', '.join(map(quoted, (first, second, third, fourth)))}]"
    else:
        feature = f"{quoted(names[0])}, columns: [0, 1, 2, 3]"
    is_extent = len(names) == 4 and any(_words(name)[-1:] in (["w"], ["width"]) for name in names)
    is_centred = any(_CENTRE.fullmatch(word) for name in names for word in _words(name))
    format = "xyxy" if not is_extent else "cxcywh" if is_centred else "xywh"
    return f"{{feature: {feature}, format: {format}, units: pixels}}"


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", name)]
