"""Orders each key's frames and cuts them into windows. Only references to the frames are needed."""

import contextlib
import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...core.errors import BadRecord, JobError
from ...core.ledger import PADDING, Ledger, Reject
from ...core.model import Clip, Origin, edited
from ...core.names import Slot, last_number
from ...core.settings.window import WindowSettings
from ...records.frames import holds_sequences, is_earlier_padding
from ...records.tfrecord import MAX_RECORD_BYTES
from ..frame_store import FrameRef, FrameStore, StoredFrames, classes_of, load, refs_of
from .keys import identity_of, slot_of, slot_of_frame, with_key
from .window_checks import BY_FORMAT, BY_NAME, BY_PATTERN, WindowCounts

_MICROSECONDS = 1_000_000  # numbers with decimals are taken for seconds, and timestamps are whole
_WIDER_THAN_USUAL = 1.5  # times the median jump; 33 and 34 milliseconds are both usual


class SlottedFrame(NamedTuple):
    slot: Slot
    origin: Origin
    ref: FrameRef | None = None  # None: a rejected frame, which leaves a gap
    is_from_a_sequence: bool = False
    split: str | None = None  # where splits were dealt first


class Cutting(NamedTuple):
    settings: WindowSettings
    is_sample: bool = False  # then a frame's neighbours may just not have been read
    is_dealt: bool = False  # whether a Split has guessed which frames belong together


def key_clips(
    clips: Sequence[Clip], ledger: Ledger, store: FrameStore, settings: WindowSettings | None
) -> Iterator[Clip]:
    """Where no windows are cut."""
    for clip in load(clips):
        try:
            yield store.keep(with_key(clip, settings))
        except BadRecord as fault:
            ledger.reject(clip.origin, fault, len(clip.frames), len(classes_of(clip)))


def slot_frames(
    clips: Sequence[Clip], ledger: Ledger, store: FrameStore, settings: WindowSettings
) -> Iterator[SlottedFrame]:
    for given, clip in zip(clips, load(clips), strict=True):
        try:
            slots = [slot_of_frame(frame, clip.frames[0], settings) for frame in clip.frames]
        except BadRecord as fault:
            ledger.reject(clip.origin, fault, len(clip.frames), len(classes_of(clip)))
            continue
        for frame, slot, ref in zip(clip.frames, slots, refs_of(store.keep(given)), strict=True):
            if is_earlier_padding(frame):
                ledger.drop("padding of an earlier window", 1, ref.classes)
            else:
                yield SlottedFrame(slot, ref.origin, ref, holds_sequences(frame), clip.split)


def gap_left_by(reject: Reject, settings: WindowSettings) -> SlottedFrame | None:
    """None if it cannot be told which frame the bad record was."""
    with contextlib.suppress(BadRecord):
        if reject.name or reject.extras:
            return SlottedFrame(slot_of(reject.name, dict(reject.extras), reject.origin, settings), reject.origin)
    return None


def tell_apart(clips: Iterable[Clip]) -> Iterator[Clip]:
    """Clips that start with the same picture under the same name still get different draws."""
    seen: Counter[tuple[str, int]] = Counter()
    for clip in clips:
        earlier = seen[clip.identity, clip.copy]
        seen[clip.identity, clip.copy] += 1
        yield edited(clip, identity=f"{clip.identity}{earlier}") if earlier else clip


def as_they_are(clips: Iterable[Clip]) -> Iterator[Clip]:
    """`clips` holds all those of each of its keys."""
    return tell_apart(sorted(clips, key=lambda clip: refs_of(clip)[0].origin[:2]))


def cut(frames: Iterable[SlottedFrame], ledger: Ledger, damaged: Collection[str], how: Cutting) -> Iterator[Clip]:
    """`frames` holds all those of each of its keys. The `damaged` files lost a record that cannot be named."""
    settings, counts = how.settings, ledger.of(WindowCounts)
    by_key: dict[tuple[str, str | None], list[SlottedFrame]] = defaultdict(list)
    gaps: dict[str, list[SlottedFrame]] = defaultdict(list)
    for frame in frames:
        (by_key[frame.slot.key, frame.split] if frame.ref else gaps[frame.slot.key]).append(frame)
    if how.is_dealt:
        counts.divided += [key for key, splits in Counter(key for key, _ in by_key).items() if splits > 1]
    for (key, _), own in by_key.items():
        own = sorted(own + gaps[key], key=lambda frame: (frame.origin[:2], frame.origin.step))
        runs: list[list[SlottedFrame]] = []
        for stream in streams_of(own):
            runs += (found := list(_runs(stream, _widest_jump(stream, settings.max_gap, damaged), ledger)))
            _count(stream, found, counts, how)
        unit = _MICROSECONDS if any(frame.slot.fraction for frame in own) else 1
        yield from tell_apart(window for run in runs for window in _windows(run, unit, settings, ledger))


def _count(stream: list[SlottedFrame], runs: list[list[SlottedFrame]], counts: WindowCounts, how: Cutting) -> None:
    settings, refs = how.settings, [frame.ref for frame in stream if frame.ref]
    if not refs or not settings.size or settings.size == 1:
        return
    counts.frames += len(refs)
    counts.windows += sum(-(-len(run) // settings.size) for run in runs)
    name, is_alone = refs[0].name or "", len(stream) == 1 and not how.is_sample
    if settings.key:
        counts.alone[BY_PATTERN] += is_alone
        counts.merge(WindowCounts(names=[name] * is_alone))
    elif not settings.has_a_rule and refs[0].sequence is None and stream[0].slot == last_number(name):
        counts.alone[BY_NAME] += is_alone
        counts.count_guessed(refs)
    if len(set(map(_format, refs))) > 1:
        counts.alone[BY_FORMAT] += sum(len(run) == 1 for run in runs)


def streams_of(frames: list[SlottedFrame]) -> Iterator[list[SlottedFrame]]:
    """The sequences among a key's frames, each numbered and in order."""
    guesses = [frame.slot for frame in frames if frame.slot.stem is not None]
    are_sound = len({slot.stem for slot in guesses}) == 1 and len({slot.number for slot in guesses}) == len(guesses)
    streams: dict[tuple[str, ...], list[SlottedFrame]] = defaultdict(list)
    for frame in frames:
        slot, origin = frame.slot, frame.origin
        if slot.number is not None and (slot.stem is None or are_sound):
            streams[(slot.stream,)].append(frame)
        elif frame.is_from_a_sequence:
            streams[slot.stream, str(origin)].append(frame._replace(slot=slot._replace(number=origin.step)))
        else:  # an image folder is in order of name; a file of records, in its own order
            file, number = ("", len(streams[slot.stream, ""])) if origin.offset is None else origin[:2]
            streams[slot.stream, file].append(frame._replace(slot=slot._replace(number=number)))
    return (sorted(stream, key=_number) for stream in streams.values())


def _number(frame: SlottedFrame) -> float:
    return (frame.slot.number or 0) + frame.slot.fraction


def _ref(frame: SlottedFrame) -> FrameRef:
    assert frame.ref
    return frame.ref


def _format(ref: FrameRef) -> tuple[object, ...]:
    """All of its shape but the size, which a later stage may yet change."""
    return ref.shape[:1] + ref.shape[3:]


def _widest_jump(stream: list[SlottedFrame], max_gap: int | None, damaged: Collection[str]) -> float | None:
    """Where a lost record could be one of its frames, any jump that is wider than usual may hide it."""
    files = {frame.origin.file for frame in stream if frame.origin.offset is not None or not frame.origin.root}
    if not damaged or (len(files) < 2 and files.isdisjoint(damaged)):
        return max_gap
    jumps = [jump for a, b in itertools.pairwise(stream) if (jump := _number(b) - _number(a))]
    usual = min(statistics.median_low(jumps), 2**53) * _WIDER_THAN_USUAL if len(jumps) >= 3 else 1
    return min(usual, max_gap or usual)


def _runs(stream: list[SlottedFrame], max_gap: float | None, ledger: Ledger) -> Iterator[list[SlottedFrame]]:
    """Stretches that no window may leave: they end at a rejected frame, a jump, or a change of format."""
    run: list[SlottedFrame] = []
    for number, alike in itertools.groupby(stream, _number):
        good = [frame for frame in alike if frame.ref]
        if len(good) > 1:
            _reject_duplicates(good, ledger)
        if run and (
            len(good) != 1
            or _format(_ref(good[0])) != _format(_ref(run[0]))
            or (max_gap and number - _number(run[-1]) > max_gap)
        ):
            yield run
            run = []
        if len(good) == 1:
            run += good
    if run:
        yield run


def _reject_duplicates(frames: list[SlottedFrame], ledger: Ledger) -> None:
    for frame in frames:
        ref, other = _ref(frame), _ref(frames[frame is frames[0]])
        fault = BadRecord(
            "duplicate frame",
            f"{ref.name or ''!r} is frame {_number(frame)} of the key {frame.slot.key!r}, and so is "
            f"{other.name or ''!r} in {other.origin.short}. "
            "Remove one, or tell them apart with window.key or window.key_from.",
        )
        ledger.reject(ref.origin, fault, 1, len(ref.classes))


def _windows(run: list[SlottedFrame], unit: int, settings: WindowSettings, ledger: Ledger) -> Iterator[Clip]:
    size, key, pads = settings.size or 1, run[0].slot.key, settings.tail == "pad"
    numbers = (round(_number(frame) * unit) for frame in run)
    refs = [_ref(frame)._replace(number=next(numbers), is_padding=False if pads else None) for frame in run]
    covered = 0

    def drop(reason: str, end: int) -> None:
        ledger.drop(reason, len(refs[covered:end]), (name for ref in refs[covered:end] for name in ref.classes))

    for start in range(0, len(refs), settings.stride or size):
        drop("between windows", start)
        covered, own = max(covered, start), refs[start : start + size]
        if len(own) < size and settings.tail == "drop":
            drop("short tail", len(refs))
            return
        padding = [own[-1]._replace(is_padding=True)] * (size - len(own)) if pads else []
        for reason, repeats in (("overlapping windows", own[: covered - start]), (PADDING, padding)):
            ledger.add(reason, len(repeats), sum(len(ref.classes) for ref in repeats))
        _check_length(own + padding, key)
        identity = identity_of(key, own[0].name, own[0].origin.step, own[0].digest)
        yield Clip(StoredFrames(own + padding), key, identity, is_window=True, split=run[0].split)
        if (covered := start + len(own)) == len(refs):
            return
    drop("between windows", len(refs))


def _check_length(refs: list[FrameRef], key: str) -> None:
    if (length := sum(ref.size for ref in refs)) > MAX_RECORD_BYTES:
        raise JobError(
            f"A window of {len(refs)} frames of the key {key!r} would take {length:,} bytes, "
            f"and the limit for a record is {MAX_RECORD_BYTES:,}. Lower window.size."
        )
