"""Small stand-ins for frames. They go through the shuffles, while the images stay where they are."""

import contextlib
import hashlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..core.errors import BadRecord
from ..core.ledger import Ledger, Origin
from ..core.settings.window import WindowSettings
from ..core.storage.location import Blob, Location, checksum, spooling
from ..core.values import texts
from ..records.clips import KEY, Clip, Frame
from ..records.parser import Parser
from .frame_store import Parked, park, unpark
from .keys import Slot, slot_of, source_name
from .parse import Decoded, Refused

_UNNAMED = "unnamed-"  # begins a key that is only a digest of the image
UNNAMED_REJECTS = "unnamed-rejects"  # a work file that is there if a rejected record's key is not known


class Entry(NamedTuple):
    """A frame or, where no windows are cut, a whole record."""

    slot: Slot
    origin: Origin
    step: int = 0
    place: int = 0
    name: str = ""
    parked: Parked | None = None  # None: a rejected frame, which leaves a gap
    source: Blob | None = None  # its whole record in the input
    shape: tuple[object, ...] = ()
    frames: int = 1
    classes: tuple[str, ...] = ()
    digest: int = 0  # of the first image


def index(
    batch: list[Decoded | Refused], ledger: Ledger, settings: WindowSettings | None, parser: Parser, work: Location
) -> list[Entry]:
    entries: list[Entry] = []
    name = hashlib.sha256(ascii(batch[0].origin if batch else None).encode()).hexdigest()[:32]
    with spooling(work / f"labels/{name}") as add:
        for one in batch:
            if isinstance(one, Refused):
                entries += _gaps(one, settings, parser)
                continue
            try:
                entries += _entries(one, settings, ledger, add)
            except BadRecord as fault:
                frames = one.clip.frames
                ledger.reject(one.origin, fault, one.blob, len(frames), sum(frame.box_count for frame in frames))
    if settings and settings.size:
        explained = {entry.origin for entry in entries if not entry.parked}
        if any(reject.origin not in explained for reject in ledger.rejects):
            (work / UNNAMED_REJECTS).write(b"")
    return entries


def load(
    groups: Sequence[Sequence[Entry]], parser: Parser, needs_pixels: Sequence[bool] | None = None
) -> Iterator[list[Clip]]:
    """For each group, what its entries stand for."""
    parked = [[entry.parked for entry in group if entry.parked] for group in groups]
    return unpark(parked, parser, needs_pixels or [True] * len(groups))


def _entries(
    decoded: Decoded, settings: WindowSettings | None, ledger: Ledger, add: Callable[[bytes], Blob]
) -> list[Entry]:
    origin, place, blob, clip, _ = decoded
    by_frame = bool(settings and settings.size)
    parts = [[frame] for frame in clip.frames] if by_frame else [clip.frames]
    digests = [_digest(frames[0]) for frames in parts]
    slots = [_slot(frames[0], step, decoded, digests[0], settings) for step, frames in enumerate(parts)]
    entries = []
    for step, (frames, parked) in enumerate(zip(parts, park(decoded, by_frame, add), strict=True)):
        first, classes = frames[0], tuple(sys.intern(name) for frame in frames for name in frame.classes())
        if by_frame and first.is_padding:
            ledger.drop("padding of an earlier window", 1, classes)
            continue
        where = slots[step], origin, step, place + blob.length * step // len(parts), first.name or ""
        entries.append(Entry(*where, parked, blob, first.image[:5], len(frames), classes, digests[step]))
    return entries


def _slot(frame: Frame, step: int, decoded: Decoded, digest: int, settings: WindowSettings | None) -> Slot:
    """An earlier job's key holds, unless this one has a rule of its own."""
    slot = _own_slot(frame, step, decoded, digest, settings)
    has_a_rule = settings and (settings.key or settings.key_from != "filename")
    if has_a_rule or not len(earlier := frame.value(KEY)):
        return slot
    key = texts(earlier)[0]
    if frame.name and key.startswith(_UNNAMED):  # the earlier job was not told which feature holds the name
        return slot
    return slot._replace(key=key, stream=f"{slot.key}#{slot.stream}")


def _own_slot(frame: Frame, step: int, decoded: Decoded, digest: int, settings: WindowSettings | None) -> Slot:
    is_sequence = frame.layout.is_sequence
    if settings is None:
        if frame.name and not (is_sequence and len(frame.value("clip/media_id"))):
            return Slot(source_name(frame.name))
    elif frame.name or settings.key_from != "filename" or (not is_sequence and _needs_a_name(frame, settings)):
        slot = slot_of(frame.name, frame.shared | frame.features, decoded.origin, settings)
        return slot._replace(stream=str(decoded.origin), number=step) if is_sequence and slot.number is None else slot
    features = "clip/media_id", "clip/data_path", frame.layout.filename or "", "example/id"
    names = (texts(frame.shared.get(name, [])) for name in features)
    return Slot(next((name[0] for name in names if any(name)), f"{_UNNAMED}{digest:08x}"), str(decoded.origin), step)


def _needs_a_name(frame: Frame, settings: WindowSettings) -> bool:
    """A window of one frame has no use for a key, and an earlier job's will do for a split."""
    return bool(settings.key) or (settings.size > 1 if settings.size else not len(frame.value(KEY)))


def _gaps(refused: Refused, settings: WindowSettings | None, parser: Parser) -> list[Entry]:
    if settings and settings.size and not refused.record.lists:
        with contextlib.suppress(BadRecord):
            name = parser.name_of(refused.record)
            return [Entry(slot_of(name, refused.record.context, refused.origin, settings), refused.origin)]
    return []


def _digest(frame: Frame) -> int:
    image = frame.features[frame.layout.image]
    return checksum(image[0] if isinstance(image, list) else image.tobytes())
