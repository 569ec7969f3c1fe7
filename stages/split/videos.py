"""Tells numbered frames of a video from numbered photographs.

Names propose a series: pictures whose names differ in one number alone. The pixels confirm it if neighbours in the
series are far more alike than pictures of this input usually are. So photographs from one fixed camera, which are all
equally alike, are no video.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.copies.signature import SIDE, stacked
from ...core.names import readings
from ..frame_store import refs_of
from .members import Member

Pixels = NDArray[np.float32]  # a picture in each row

SAMPLE = 256  # signatures that stand for the whole input

_SIDE = SIDE // 2
_USUAL = 0.4  # the quantile of a picture's distances to the rest of the input that counts as usual
_IN_A_VIDEO, _IN_A_BURST = 0.55, 0.3  # of the usual distance, at most, between neighbours
_CORRELATION, _UNCHANGED = 0.6, 3  # one scene has this correlation, or half its cells within so many grey levels
_MOST_OF_THE_INPUT = 0.75
_FEW_FRAMES = 4  # fewer could as well be cameras that are side by side
_PROBES = 9


class Candidate(NamedTuple):
    """A picture in a series."""

    series: tuple[str, str]
    number: float
    group: str
    video: str  # the name that the series would have
    place: int  # of its number in its name, from the end
    stands_alone: bool
    small: bytes
    earlier: str | None


class Verdict(NamedTuple):
    group: str
    rank: tuple[int, int]  # a name with several numbers is in several series, and the least rank wins
    video: str


def candidates(member: Member) -> Iterator[Candidate]:
    if not member.is_guessable or not (signature := member.signatures[0]):
        return
    first, group, small = refs_of(member.clip)[0], member.group, halved(signature)
    if not first.name:
        file = first.origin.file
        yield Candidate((file, "records"), first.origin.record, group, file, 0, True, small, member.earlier)
    for place, one in enumerate(readings(first.name or "")):
        series = one.before, one.after
        yield Candidate(series, one.number, group, one.key, place, one.stands_alone, small, member.earlier)


def halved(signature: bytes) -> bytes:
    rows = np.frombuffer(signature, np.uint8).reshape(_SIDE, 2, SIDE).astype(np.uint16)
    rows = rows[:, 0] + rows[:, 1]
    return bytes(((rows[:, ::2] + rows[:, 1::2] + 2) >> 2).astype(np.uint8))


def judge(found: Iterable[Candidate], sample: Sequence[bytes], clips: int) -> Iterator[Verdict]:
    """`found` holds the whole of each of its series. `sample` has signatures from among all the input's `clips`."""
    by_series: dict[tuple[str, str], list[Candidate]] = defaultdict(list)
    for one in found:
        by_series[one.series].append(one)
    others = _pixels([halved(signature) for signature in sample])
    for own in by_series.values():
        if len(own) > 1:
            own.sort(key=lambda one: (one.number, one.group, one.small))
            series = [next(alike) for _, alike in itertools.groupby(own, lambda one: (one.number, one.group))]
            yield from _verdicts(series, others, len(own) > _MOST_OF_THE_INPUT * clips) if series[1:] else ()


def _verdicts(series: list[Candidate], others: Pixels, is_most_of_the_input: bool) -> Iterator[Verdict]:
    first, smalls = series[0], [one.small for one in series]
    distance, is_one_scene = _compare(smalls, 1)
    usual = _usual_distance(_pixels(smalls[:: -(-len(smalls) // _PROBES)]), others)
    earlier = [one.earlier for one in series if one.earlier]
    was_divided = len(set(earlier)) > 1 and 2 * len(earlier) >= len(series)  # an update must not move them
    is_video = np.mean(is_one_scene & (distance <= _IN_A_VIDEO * usual)) >= 0.5 and not was_divided
    rank = (0, first.place) if first.stands_alone or len(series) >= _FEW_FRAMES else (1, first.place)
    if is_video and not is_most_of_the_input:
        yield from (Verdict(one.group, rank, first.video) for one in series)
    elif is_video:  # it may be many videos, numbered through; and if not, only its cuts could divide it
        skips_one = _compare(smalls, 2)[1]  # a flash is no cut
        follows = is_one_scene | np.append(skips_one, False) | np.append(False, skips_one)
        yield from _runs(series, follows, rank, first.video if follows.all() else None)
    elif not first.place:
        is_unmoved = [len({a.earlier, b.earlier} - {None}) < 2 for a, b in itertools.pairwise(series)]
        yield from _runs(series, is_one_scene & (distance <= _IN_A_BURST * usual) & is_unmoved, (2, 0), None)


def _runs(
    series: list[Candidate], follows: NDArray[np.bool_], rank: tuple[int, int], name: str | None
) -> Iterator[Verdict]:
    for start, end in itertools.pairwise([0, *(np.flatnonzero(~follows) + 1).tolist(), len(series)]):
        if end - start > 1:
            yield from (Verdict(one.group, rank, name or series[start].group) for one in series[start:end])


def _compare(smalls: Sequence[bytes], apart: int, at_once: int = 4096) -> tuple[Pixels, NDArray[np.bool_]]:
    """Each with the one that is `apart` later: how far apart they are, and whether they show one scene."""
    distances, scenes = [], []
    for start in range(0, len(smalls), at_once):
        pixels = _pixels(smalls[start : start + at_once + apart])
        change = np.abs(pixels[apart:] - pixels[:-apart])
        pixels -= pixels.mean(axis=1, keepdims=True)
        pixels /= np.linalg.norm(pixels, axis=1, keepdims=True) + 1
        correlation = (pixels[apart:] * pixels[:-apart]).sum(axis=1)
        distances.append(change.mean(axis=1))
        scenes.append((correlation >= _CORRELATION) | ((change <= _UNCHANGED).mean(axis=1) >= 0.5))
    return np.concatenate(distances), np.concatenate(scenes)


def show_one_scene(signature: bytes, other: bytes) -> bool:
    return bool(_compare([halved(signature), halved(other)], 1)[1][0])


def _usual_distance(probes: Pixels, others: Pixels) -> float:
    distances = np.sort(np.abs(probes[:, None] - others).mean(axis=2), axis=1)
    return float(np.median(distances[:, int(_USUAL * len(others))]))


def _pixels(smalls: Sequence[bytes]) -> Pixels:
    return stacked(smalls, _SIDE).astype(np.float32)


def regrouped(items: Iterable[Member | Verdict]) -> Iterator[Member]:
    """`items` holds all the members and verdicts of each of its groups."""
    members, best = list[Member](), dict[str, Verdict]()
    for item in items:
        if isinstance(item, Member):
            members.append(item)
        else:
            best[item.group] = min(item, best.get(item.group, item))
    for member in members:
        verdict = best.get(member.group) if member.is_guessable else None
        yield member._replace(group=verdict.video, is_sequence=True) if verdict else member._replace(is_guessable=False)
