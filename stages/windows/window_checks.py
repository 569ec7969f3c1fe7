"""Whether the windows bear out the keys that they were cut by, and what to write if they do not."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ...core.copies.signature import signature_of
from ...core.errors import BadRecord, JobError
from ...core.hashing import hash64
from ...core.ledger import Ledger, Tally, counter
from ...core.model import Clip
from ...core.names import Reading, readings
from ..frame_store import FrameRef, StoredFrames, is_stored, refs_of
from ..split.videos import show_one_scene

BY_NAME, BY_PATTERN, BY_FORMAT = "name", "pattern", "format"  # what may leave a frame alone in its window
LAST_NUMBER = r"(?P<key>.*?)(?P<frame>\d+)(?P<stream>\D*)$"
_DECIMAL = r"(?P<key>.*?)(?P<frame>\d+(?:\.\d+)?)(?:\.[A-Za-z]\w*)?$"
_TIME = r"(?P<key>.*)(?P<frame>\d\d[-:_]\d\d[-:_]\d\d(?:\.\d+)?)"
_EXAMPLES = 300
_FEWEST = 3  # frames; fewer prove nothing
_SERIES = 6  # that are looked at, for each number in the names


class Probe(NamedTuple):
    """A frame, in the series that it would belong to if one of the numbers in its name were the frame's."""

    place: int  # of that number, from the end
    series: int  # a hash of the rest of the name, so that every run keeps the same few
    number: float
    name: str
    ref: FrameRef


@dataclass
class WindowCounts(Tally):
    frames: int = 0
    windows: int = 0
    alone: Counter[str] = counter()  # windows of one frame, by cause
    fractions: int = 0  # frames whose last number follows a decimal point
    out_of_order: int = 0
    cameras: int = 0  # frames whose last number looks like a camera's
    names: list[str] = field(default_factory=list)  # the first few of all those
    divided: list[str] = field(default_factory=list)  # keys whose frames were dealt to several splits
    probes: list[Probe] = field(default_factory=list)

    def count_guessed(self, refs: Sequence[FrameRef]) -> None:
        """For one sequence whose key is what comes before the last number in its names."""
        names = [ref.name or "" for ref in refs]
        if not (own := readings(names[0])):
            return
        if len(own) > 1:
            self.merge(type(self)(probes=[probe for ref in refs[:2] for probe in _probes(ref)]))
        if len(own) > 1 and _is_a_camera(own):
            self.cameras += len(names)
        elif re.fullmatch(r"\d+\.\d+", own[0].digits):
            self.fractions += len(names)
            self.out_of_order += len({len(name) for name in names}) > 1
        elif len(names) > 1:
            return
        self.merge(type(self)(names=list(names[:_EXAMPLES])))

    def merge(self, other: Self) -> Self:
        super().merge(other)
        if len(self.names) > 2 * _EXAMPLES:
            self.names = sorted(self.names)[:_EXAMPLES]
        if len(self.probes) > _EXAMPLES:
            self.probes = [probe for pairs in _pairs(self.probes).values() for pair in pairs for probe in pair]
        self.divided = sorted(self.divided)[:1]
        return self


def _is_a_camera(own: list[Reading]) -> bool:
    is_called_frame = [bool(re.search(r"frame[-_ ]?$", one.before[-6:], re.IGNORECASE)) for one in own]
    if any(is_called_frame):
        return not is_called_frame[0] and "/" not in own[is_called_frame.index(True)].after
    is_a_label = len(own[0].digits) == 1 and not own[0].stands_alone
    return is_a_label and any(one.stands_alone and len(one.digits) > 1 for one in own[1:])


def _probes(ref: FrameRef) -> Iterator[Probe]:
    for place, one in enumerate(readings(name := ref.name or "")):
        yield Probe(place, hash64(ascii((one.before, one.after))), one.number, name, ref)


def _pairs(probes: list[Probe]) -> dict[int, list[list[Probe]]]:
    """For each place, the first two frames of a few series."""
    pairs: dict[int, list[list[Probe]]] = {}
    in_order = sorted(probes, key=lambda probe: (*probe[:4], probe.ref.origin[:2]))
    for (place, _), series in itertools.groupby(in_order, lambda probe: probe[:2]):
        if len(own := pairs.setdefault(place, [])) < _SERIES:
            own.append(list(series)[:2])
    return pairs


def _check_scenes(probes: list[Probe]) -> None:
    """Stop if the pixels say that another number in the names is the frame's, and that the last is not."""
    pairs = {place: [pair for pair in own if pair[1:]] for place, own in _pairs(probes).items()}
    others = [place for place, own in pairs.items() if place and len(own) > 1]
    if not others or not pairs[0] or any(map(_is_one_scene, pairs[0])):
        return
    for place in others:
        if all(map(_is_one_scene, pairs[place])):
            (first, second), name = pairs[0][0], pairs[place][0][0].name
            raise JobError(
                f"window: {first.name!r} and {second.name!r} show different scenes, so the last number in the names is "
                f"not the frame's. Under `window`, write\n  key: '{_pattern(readings(name)[place], place)}'\n"
                f"or, if it is the frame's,\n  key: '{LAST_NUMBER}'"
            )


def _is_one_scene(pair: list[Probe]) -> bool:
    try:
        return show_one_scene(*(signature_of(frame.picture) for frame in StoredFrames([one.ref for one in pair])))
    except BadRecord:  # a later stage says so, with the frame's name
        return False


def check_windows(ledger: Ledger) -> None:
    counts = ledger.of(WindowCounts)
    names = sorted(counts.names)[:_EXAMPLES]

    def is_most(part: int, whole: int) -> bool:
        return part >= _FEWEST and 2 * part > whole

    if counts.out_of_order or is_most(counts.fractions, counts.frames):
        name = next((name for name in names if "." in readings(name)[0].digits), names[0])
        raise JobError(
            f"window: {name!r} seems to end in a decimal. Taking its last digits for the frame would put frames out "
            f"of order. Under `window`, write\n  key: '{_DECIMAL}'\n"
            f"or, if those digits are the frame's number,\n  key: '{LAST_NUMBER}'"
        )
    if is_most(lone := counts.alone[BY_NAME], counts.windows):
        raise JobError(
            f"window: {lone:,} of {counts.windows:,} windows would have one frame, so the last number in names like "
            f"{names[0]!r} is not the frame's. {_proposal(names)}"
        )
    if is_most(counts.cameras, counts.frames):
        raise JobError(
            f"window: the last number in names like {names[0]!r} does not seem to be the frame's. "
            f"{_proposal(names, least_place=1)}\nor, if it is the frame's,\n  key: '{LAST_NUMBER}'"
        )
    _check_scenes(counts.probes)
    if counts.alone[BY_PATTERN] == counts.windows >= _FEWEST:
        raise JobError(
            "window.key: every window would have one frame, since no two frames have the same key. The group `key` "
            f"should match only what a video's frames share. {_proposal(names)}"
        )
    if is_most(lone := counts.alone[BY_FORMAT], counts.windows):
        raise JobError(
            f"window: {lone:,} of {counts.windows:,} windows would have one frame, since neighbouring frames differ in "
            "their image format or channels, and a record states those once. Convert the images to one format."
        )
    if counts.divided:
        raise JobError(
            f"Split took the frames of {counts.divided[0]!r} for separate pictures, and dealt them to several splits. "
            'Put Window before Split, or give Split by="sequence".'
        )


def _proposal(names: list[str], least_place: int = 0) -> str:
    """The last number that, taken for the frame's, puts most of these names into sequences."""
    each = [readings(name) for name in names]
    for place, reading in enumerate(each[0] if each else ()):
        series = {(own[place].before, own[place].after) if own[place:] else at for at, own in enumerate(each)}
        if place >= least_place and len(series) <= 0.6 * len(names):
            return f"Under `window`, write\n  key: '{_pattern(reading, place)}'"
    return (
        r"Under `window`, say which part names the video, as in key: '(?P<key>.+)_(?P<frame>\d+)', or name a feature "
        "that does in `key_from`. If these are not frames of videos, remove `window`."
    )


def _pattern(reading: Reading, place: int) -> str:
    if not place:
        return LAST_NUMBER if reading.digits.isdigit() else _TIME if reading.digits[2:3] in tuple("-:_") else _DECIMAL
    if reading.key != reading.before:  # what names the video comes after the number
        return r"(?P<frame>\d+)(?P<key>[^/]*)$"
    after = r"\d+".join(map(re.escape, re.split(r"\d+", reading.after))).replace("'", "''")
    return rf"(?P<key>.*)(?<!\d)(?P<frame>\d+)(?P<stream>{after})"


def check_one_size(clip: Clip, before_tiling: bool = False) -> None:
    """Raises JobError for a window whose frames differ in size, since its record states one."""
    if not clip.is_window:
        return
    if is_stored(clip):
        names = {ref.shape[1:3]: ref.name or ref.origin.short for ref in reversed(refs_of(clip))}
    else:
        names = {frame.image[1:3]: frame.name or frame.origin.short for frame in reversed(clip.frames)}
    if len(names) > 1:
        ((height, width), name), *_, ((first_height, first_width), first) = names.items()
        fix = f"`resize: {{size: {{height: {first_height}, width: {first_width}}}, fit: letterbox}}`"
        raise JobError(
            f"window: {first!r} is {first_width}x{first_height} and {name!r} is {width}x{height}, and a window's "
            f"frames must have one size. Write {fix}{' in a job before the one that tiles' * before_tiling}."
        )
