"""Whether the windows bear out the keys that they were cut by, and what to write if they do not."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from ..core.errors import JobError
from ..core.ledger import Ledger, Tally, counter
from ..core.model import Clip
from ..core.names import Reading, readings
from .frame_store import is_stored, refs_of

BY_NAME, BY_PATTERN, BY_FORMAT = "name", "pattern", "format"  # what may leave a frame alone in its window
LAST_NUMBER = r"(?P<key>.*?)(?P<frame>\d+)(?P<stream>\D*)$"
_DECIMAL = r"(?P<key>.*?)(?P<frame>\d+(?:\.\d+)?)(?:\.[A-Za-z]\w*)?$"
_EXAMPLES = 300
_FEWEST = 3  # frames; fewer prove nothing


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

    def count_guessed(self, names: Sequence[str]) -> None:
        """For one sequence whose key is what comes before the last number in its names."""
        if not (own := readings(names[0])):
            return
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
        self.divided = sorted(self.divided)[:1]
        return self


def _is_a_camera(own: list[Reading]) -> bool:
    is_a_label = len(own[0].digits) == 1 and not own[0].stands_alone
    return is_a_label and any(one.stands_alone and len(one.digits) > 1 for one in own[1:])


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
            f"window: the last number in names like {names[0]!r} seems to be a camera's, and not the frame's. "
            f"{_proposal(names, least_place=1)}\nor, if it is the frame's,\n  key: '{LAST_NUMBER}'"
        )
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
        return LAST_NUMBER
    after = r"\d+".join(map(re.escape, re.split(r"\d+", reading.after))).replace("'", "''")
    if reading.key != reading.before:
        return rf"(?P<frame>\d+)(?P<key>{after})"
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
