"""Which keypoints change places in a mirror: a left eye, flipped, is a right eye."""

import re
from collections import Counter
from collections.abc import Sequence

from ...core.errors import JobError, suggestion

Pairs = Sequence[tuple[int | str, int | str]]

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")
_OPPOSITE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_SIDE = re.compile(r"left|right|\b[lr]|[lr]\b")
_ON_THE_MIDLINE = re.compile(
    r"(( |^)(\d+|of|mid(dle)?|cent(er|re|roid)|top|bottom|front|back|rear|tip|base|root|start|end|"
    r"head|nose|snout|beak|mouth|chin|neck|throat|chest|thorax|spine|abdomen|pelvis|body|tail))+"
)


def mirror_order(names: Sequence[str], count: int, pairs: Pairs | None) -> list[int]:
    """The old index of each keypoint after a mirroring. Without `pairs`, they are found from the names."""
    order = list(range(count))
    for first, second in _named_pairs(names, count) if pairs is None else pairs:
        one, other = _index(first, names, count), _index(second, names, count)
        order[one], order[other] = other, one
    return order


def _named_pairs(names: Sequence[str], count: int) -> list[tuple[int, int]]:
    spelt = [" ".join(word.lower() for word in _WORDS.findall(name)) for name in names if len(names) == count]
    pairs = []
    for index, name in enumerate(spelt):
        by_word = " ".join(_OPPOSITE.get(word, word) for word in name.split())
        by_part = [name[: side.start()] + _OPPOSITE[side[0]] + name[side.end() :] for side in _SIDE.finditer(name)]
        partner = next((other for other in (by_word, *by_part) if other != name and other in spelt), None)
        if partner is not None:
            pairs.append((index, spelt.index(partner)))
        elif "left" in name.split() or "right" in name.split():
            raise JobError(
                f"augment.keypoint_pairs: the recipe mirrors images, and keypoint {names[index]!r} has no partner on "
                "the other side. List the keypoints that change places, or give [] if none do."
            )
    paired = {index for pair in pairs for index in pair}
    others = [name for index, name in enumerate(spelt) if index not in paired and not _ON_THE_MIDLINE.fullmatch(name)]
    stems = Counter(re.sub(r"( (\d+|[a-z]))+$", "", name) for name in others)  # ear_1 and ear_2, or pawA and pawB
    if pairs and (twins := [stem for stem, count in stems.items() if count > 1]):
        found = [[names[one], names[other]] for one, other in pairs if one < other]
        raise JobError(
            f"augment.keypoint_pairs: the recipe mirrors images, and the names do not say whether the {twins[0]!r} "
            f"keypoints change places. Write `keypoint_pairs: {found}`, with those added if they do."
        )
    have_no_sides = spelt and all(_ON_THE_MIDLINE.fullmatch(name) and not name[0].isdigit() for name in spelt)
    if count > 1 and not pairs and not have_no_sides:
        raise JobError(
            "augment.keypoint_pairs: the recipe mirrors images, and the keypoints have no names that tell left from "
            "right. List those that change places, counting from 0, like [[1, 2], [3, 4]]; or give [] if none do."
        )
    return pairs


def _index(keypoint: int | str, names: Sequence[str], count: int) -> int:
    if isinstance(keypoint, str):
        if keypoint not in names:
            raise JobError(f"augment.keypoint_pairs: no keypoint is named {keypoint!r}.{suggestion(keypoint, names)}")
        return names.index(keypoint)
    if not 0 <= keypoint < count:
        raise JobError(f"augment.keypoint_pairs: there is no keypoint {keypoint}; they run from 0 to {count - 1}.")
    return keypoint
