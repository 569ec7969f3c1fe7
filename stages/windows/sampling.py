"""`input.every` and `input.fps` for records and folders of frames. Videos are sampled as they are read."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.errors import BadRecord, JobError
from ...core.ledger import Ledger, Tally
from ...core.model import Clip, Frame, Origin
from ...core.names import Slot
from ...core.settings.window import WindowSettings
from ...core.values import kind
from ...records.frames import holds_sequences, is_earlier_padding
from ...sources.sampling import NOT_SAMPLED, TIMESTAMP, Sampling
from ..frame_store import FrameRef, FrameStore, StoredFrames, load, refs_of
from .keys import slot_of_frame
from .window import SlottedFrame, streams_of

_SHORTEST_INTERVAL = 500  # microseconds; times that lie closer are milliseconds, or the frames' numbers


class TimedFrame(NamedTuple):
    frame: SlottedFrame
    time: int | None


@dataclass
class SequenceCounts(Tally):
    frames: int = 0
    sequences: int = 0


def timed_frames(
    clips: Sequence[Clip], ledger: Ledger, store: FrameStore, window: WindowSettings | None
) -> Iterator[TimedFrame]:
    """Sequences are told apart as they are for windows."""
    for given, clip in zip(clips, load(clips), strict=True):
        _check_can_be_thinned(first := clip.frames[0])
        for frame, ref in zip(clip.frames, refs_of(store.keep(given)), strict=True):
            if is_earlier_padding(frame):
                ledger.drop("padding of an earlier window", 1, ref.classes)
                continue
            try:
                slot = slot_of_frame(frame, first, window or WindowSettings())
            except BadRecord:  # a later stage rejects it, if that needs its name
                slot = Slot(frame.origin.file)
            times = frame.extras.get(TIMESTAMP, [])
            time = int(times[0]) if len(times) == 1 and kind(times) == "int64" else None
            yield TimedFrame(SlottedFrame(slot, ref.origin, ref, holds_sequences(frame), ref.split), time)


def sample(timed: Iterable[TimedFrame], ledger: Ledger, sampling: Sampling) -> Iterator[Clip]:
    """`timed` holds all the frames of each of its keys. Those that are kept of one record stay together."""
    by_key: dict[object, list[SlottedFrame]] = defaultdict(list)
    times: dict[Origin, int | None] = {}
    for frame, time in sorted(timed, key=lambda one: (one.frame.origin[:2], one.frame.origin.step)):
        by_key[frame.slot.key, frame.split].append(frame)
        times[frame.origin] = time
    records: dict[object, list[FrameRef]] = defaultdict(list)
    for stream in (stream for frames in by_key.values() for stream in streams_of(frames)):
        ledger.of(SequenceCounts).merge(SequenceCounts(len(stream), 1))
        # Overlapping windows and augmented copies hold one frame several times.
        steps = [list(alike) for _, alike in itertools.groupby(stream, lambda frame: frame.slot.number)]
        own = _times([step[0].origin for step in steps], times) if sampling.fps else range(len(steps))
        for step, is_kept in zip(steps, sampling.kept(own), strict=True):
            for _, origin, ref, is_from_a_sequence, _ in step:
                assert ref
                if is_kept:
                    records[origin.root, *origin[:2], is_from_a_sequence].append(ref)
                else:
                    ledger.drop(NOT_SAMPLED, 1, ref.classes)
    for (*_, is_from_a_sequence), refs in records.items():  # type: ignore[misc]
        refs.sort(key=lambda ref: ref.origin.step)
        yield Clip(StoredFrames(refs), is_window=is_from_a_sequence, split=refs[0].split)


def check_has_sequences(ledger: Ledger) -> None:
    counts = ledger.of(SequenceCounts)
    if counts.frames == counts.sequences > 1:
        raise JobError(
            f"input.every and input.fps pick frames within each sequence, and none of the {counts.frames:,} images is "
            "in a sequence with another. If their names show one, say how with window.key; or remove the setting."
        )


def _times(origins: list[Origin], times: dict[Origin, int | None]) -> list[int]:
    known = [time for origin in origins if (time := times[origin]) is not None]
    if len(known) < len(origins):
        cause = f"{next(origin for origin in origins if times[origin] is None)} has none"
    elif len(known) > 1 and (np.median(intervals := np.diff(known)) < _SHORTEST_INTERVAL or intervals.min() < 0):
        cause = f"from {origins[0]} on, they go {', '.join(map(str, known[:4]))}"
    else:
        return known
    raise JobError(f"input.fps needs times in microseconds, in `{TIMESTAMP}`, and {cause}. Use input.every instead.")


def _check_can_be_thinned(frame: Frame) -> None:
    names = [name for name in frame.form.loose if name not in frame.form.layout.kept] if frame.form else []
    if names := names + [name for name in frame.context if name.startswith("segment/") and name.endswith("/index")]:
        raise JobError(
            f"{frame.origin}: {names} count the record's steps, and would not fit the frames that input.every or "
            f"input.fps keeps. Under input, write `layout: {{drop: {names}}}` to leave them out."
        )
