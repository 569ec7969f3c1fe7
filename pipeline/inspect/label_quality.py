"""Labels that are valid, and that were probably not meant."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from ...core.model import Frame
from ...core.text import fold

ADVICE = {
    "repeated box": "One object is labelled twice, so a detector is taught to find it twice. Remove one of the boxes.",
    "one box under two classes": "Keep the right class, unless objects are meant to have several.",
    "speck": "These are probably stray clicks. Set filter.min_box to leave them out.",
    "box of the whole image": "Check that these are objects, and not labels of the image that became boxes.",
    "class names one typo apart": "If they are one class, merge them with classes.rename.",
}

_SAME_BOX = 0.95  # intersection over union
_SPECK = 3  # pixels, on the longer side
_WHOLE = 0.99  # of the image's area
_MOST_COMPARED = 1000  # boxes of one frame
_SHORTEST_NAME = 4  # `cat` and `car` are both meant


def box_faults(frame: Frame) -> Iterator[tuple[str, str]]:
    """Each problem that the frame's labels have, with its first case."""
    if not frame.objects or not len(labels := frame.objects[0]):
        return
    boxes, classes = labels.boxes[:_MOST_COMPARED], labels.classes
    sides = labels.boxes[:, 2:] - labels.boxes[:, :2]
    pixels = sides * (frame.picture.width, frame.picture.height)
    for problem, is_so in (
        ("speck", pixels.max(axis=1) < _SPECK),
        ("box of the whole image", sides.prod(axis=1) >= _WHOLE),
    ):
        for at in np.flatnonzero(is_so)[:1]:
            yield problem, f"object {at}, {classes[at]!r}, is {pixels[at, 0]:.3g}x{pixels[at, 1]:.3g} pixels"
    shared = (
        (np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(boxes[:, None, :2], boxes[:, :2]))
        .clip(0)
        .prod(axis=2)
    )
    areas = shared.diagonal()
    for one, other in np.argwhere(np.triu(shared > _SAME_BOX * (areas[:, None] + areas - shared), 1)).tolist():
        if classes[one] == classes[other]:
            yield "repeated box", f"objects {one} and {other} are the same {classes[one]!r}"
        else:
            yield "one box under two classes", f"object {one} is {classes[one]!r}, and {other} is {classes[other]!r}"


def likely_typos(names: Collection[str]) -> list[tuple[str, str]]:
    """Pairs that differ in case or spacing, or by one letter that is added, changed or swapped with its neighbour."""
    alike: dict[str, set[str]] = defaultdict(set)
    for name in names:
        plain = "".join(filter(str.isalnum, fold(name)))[:100]
        alike[plain].add(name)
        for at in range(len(plain)) if len(plain) >= _SHORTEST_NAME else ():
            if plain[at].isalpha() and plain[at].isascii():  # `class_1` and `class_2` are both meant
                alike[plain[:at] + plain[at + 1 :]].add(name)
    pairs = {pair for group in alike.values() if len(group) <= 10 for pair in itertools.combinations(sorted(group), 2)}
    return sorted(pair for pair in pairs if _is_a_slip(*("".join(filter(str.isalnum, fold(name))) for name in pair)))


def _is_a_slip(one: str, other: str) -> bool:
    """Two short words that differ in a letter, such as `boat` and `goat`, are more often two words."""
    if one == other or sorted(one) == sorted(other):
        return True
    if f"{one}s" == other or f"{other}s" == one:
        return True
    return max(len(one), len(other)) > _SHORTEST_NAME and one[0] == other[0]
