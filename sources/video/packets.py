"""A video's packets, and whether any are missing, which FFmpeg passes over in silence."""

import contextlib
import itertools
import math
from array import array
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...core.storage.location import checksum
from .container import Container

if TYPE_CHECKING:
    from av import VideoFrame

Packets = NDArray[Any]  # in the order that they are stored, with these fields

NO_TIME = -(2**63)
# `after` is the most bytes in a row, since the packet before, that were in no stream's packet.
_FIELDS = "pts", "dts", "position", "size", "is_key", "is_hidden", "after"
_HEADERS = 40  # bytes between two packets, or for one entry of an index at the file's end
_MISSING = 1.6  # a frame fits in an interval that is so many times the usual one


@dataclass
class Scan:
    packets: Packets
    first: "VideoFrame | None" = None
    digest: int = 0  # of the first packet
    listed: tuple[int, ...] = ()  # the positions in an AVI's index
    end: int = 0  # about where the last packet of any stream ends, in bytes
    reach: float = 0  # and in seconds


def scan(container: Container, most: int | None) -> Scan:
    """Reads all the packets, or about the first `most`, and decodes the first frame."""
    rows, stream, is_vp8 = array("q"), container.stream, container.codec.name == "vp8"
    found, skipped = Scan(np.empty(0)), 0
    found.listed = tuple(entry.pos for entry in stream.index_entries) if container.kind == "avi" else ()
    # A damaged first keyframe is not flagged as one, and must not pass for a video that starts between keyframes.
    start = next((entry.timestamp for entry in stream.index_entries[:1] if entry.is_keyframe), None)
    if container.kind == "avi" and len(found.listed) < stream.frames:  # it has no index, and FFmpeg has guessed
        start = None
    units = [float(each.time_base or 0) for each in container.av.streams]
    for packet in container.packets(of_all_streams=True):
        position, pts, dts = packet.pos, packet.pts, packet.dts
        if position is not None:
            skipped, found.end = max(skipped, position - found.end), max(found.end, position) + packet.size
        if pts is not None and packet.stream_index < len(units):
            found.reach = max(found.reach, (pts + (packet.duration or 0)) * units[packet.stream_index])
        if packet.stream is not stream:
            continue
        if packet.is_corrupt or position is None:
            container.has_failed = True
            break
        is_hidden = packet.is_discard or (is_vp8 and not memoryview(packet)[0] & 0x10)  # by an edit list, or by VP8
        is_key = packet.is_keyframe or (not rows and start is not None and start in (pts, dts))
        found.digest = found.digest if rows else checksum(bytes(packet))
        times = (NO_TIME if time is None else time for time in (pts, dts))
        rows.extend((*times, position, packet.size, is_key, is_hidden, skipped))
        skipped = 0
        if found.first is None:
            found.first = next(iter(container.decode(packet) or ()), None)
        elif most and len(rows) >= most * len(_FIELDS):
            break
    found.first = found.first or next(iter(container.decode(None) or ()), None)
    found.packets = np.frombuffer(rows, [(name, np.int64) for name in _FIELDS])
    return found


def up_to_damage(container: Container, found: Scan) -> tuple[Packets, int]:
    """The packets before any that are missing and, if some are, about how many frames there should be; else 0.

    After missing packets, frames have unknown numbers, so their labels cannot be placed.
    """
    if not len(found.packets):
        return found.packets, 0
    return {"avi": _of_avi, "matroska": _of_matroska}.get(container.kind, _of_mp4)(container, found)


def _of_mp4(container: Container, found: Scan) -> tuple[Packets, int]:
    packets, entries = found.packets, container.stream.index_entries
    if container.has_failed or len(entries) > len(packets):
        return packets, max(sum(not entry.is_discard for entry in entries), 1)
    # One that is written in fragments lists each one's frames in turn, so nothing lists those after a damaged one.
    if container.stream.frames < len(packets) and (unread := _unread(container, found)) > 8 * _HEADERS:
        container.file.seek(found.end + 4)
        if container.file.read(4) not in (b"mfra", b"moov", b"free", b"udta", b"meta", b"uuid", b"skip"):
            return packets, len(packets) + unread * len(packets) // found.end + 1
    return packets, 0


def _of_avi(container: Container, found: Scan) -> tuple[Packets, int]:
    packets, listed = found.packets, found.listed
    pairs = list(zip(packets["position"].tolist(), listed, strict=False))  # an entry points at its packet's header
    count = sum(1 for _ in itertools.takewhile(lambda pair: 0 <= pair[0] - pair[1] <= 8, pairs))
    whole = packets[:count] if count < len(pairs) else packets
    step = _usual_interval(packets["dts"])  # its stated length counts the empty packets between frames too
    missing = max(int((container.stream.frames - 1 - int(packets["dts"][-1])) / step), int(container.has_failed))
    if missing and not packets["is_key"][0]:  # it is the first ones that are missing
        whole = whole[:0]
    elif missing and (holes := whole["after"][1:] > 8 * _HEADERS).any() and _unread(container, found) > 0:
        whole = whole[: holes.argmax() + 1]
    expected = max(len(listed), len(packets) + missing)
    return whole, expected if expected > len(whole) else 0


def _of_matroska(container: Container, found: Scan) -> tuple[Packets, int]:
    """It does not list its frames. Damage shows where both bytes and time are missing."""
    packets, unit = found.packets, float(container.stream.time_base)
    times = packets["pts"].astype(float)
    usual, end = _usual_interval(times), (container.av.duration or 0) / 1e6 / unit
    expected = round((max(end, times.max() + usual) - times.min()) / usual)
    if times.min() > 0 and _first_cue(container) < times.min():
        return packets[:0], expected
    gaps = np.minimum.accumulate(times[::-1])[::-1][1:] - np.maximum.accumulate(times)[:-1]
    if (holes := (packets["after"][1:] > 2 * _HEADERS) & (gaps > _MISSING * usual)).any():
        return packets[: holes.argmax() + 1], max(expected, len(packets) + 1)
    ends_early = end - max(found.reach / unit, times.max() + usual) > (_MISSING - 1) * usual
    is_cut = container.has_failed or _stated_size(container) > container.size
    if is_cut or (ends_early and _unread(container, found) > 0):
        expected = max(expected, len(packets) + (ends_early or not end))
        return packets, expected if expected > len(packets) else 0
    return packets, 0


def _first_cue(container: Container) -> float:
    """The time of the first keyframe in a Matroska file's index, which FFmpeg reads only when it seeks."""
    import av

    with contextlib.suppress(av.FFmpegError):
        container.av.seek(0, stream=container.stream)
    return next((entry.timestamp for entry in container.stream.index_entries[:1]), math.inf)


def _unread(container: Container, found: Scan) -> int:
    """The bytes after the last packet that an index cannot account for."""
    return container.size - found.end - _HEADERS * int(found.packets["is_key"].sum())


def _usual_interval(times: NDArray[Any]) -> float:
    return max(float(np.median(np.diff(np.sort(times.astype(float))))), 1) if len(times) > 1 else 1


def _stated_size(container: Container) -> int:
    """Of a Matroska file, from the length of its Segment; 0 for a live recording, which leaves that open."""
    container.file.seek(0)
    before, mark, rest = container.file.read(256).partition(b"\x18\x53\x80\x67")
    if not rest or not rest[0]:
        return 0
    width = 9 - rest[0].bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(rest[:width]) & unknown
    return 0 if length == unknown else len(before + mark) + width + length
