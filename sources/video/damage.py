"""Whether a video lacks packets. FFmpeg reads on without a word, and each kind of file shows it in its own way."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .container import Container

Packets = NDArray[Any]  # as index.py lists them

_MATROSKA_HEADERS = 40  # bytes between two packets, or for one entry of the index at its end
_MISSING = 1.6  # a frame fits in an interval that is so many times the usual one


def up_to_damage(container: Container, packets: Packets, listed: list[int]) -> tuple[Packets, int]:
    """The packets before any that are missing and, if some are, about how many frames there should be; else 0.

    After missing packets, frames have unknown numbers, so their labels cannot be placed. `listed` are the positions in
    an AVI's index, from before any packet was read.
    """
    if not len(packets):
        return packets, 0
    if container.kind == "avi":
        return _of_avi(container, packets, listed)
    if container.kind == "matroska":
        return _of_matroska(container, packets)
    entries = container.stream.index_entries
    is_cut = container.has_failed or len(entries) > len(packets)
    return packets, max(sum(not entry.is_discard for entry in entries), 1) if is_cut else 0


def _of_avi(container: Container, packets: Packets, listed: list[int]) -> tuple[Packets, int]:
    pairs = list(zip(packets["position"].tolist(), listed, strict=False))  # an entry points at its packet's header
    found = sum(1 for _ in itertools.takewhile(lambda pair: 0 <= pair[0] - pair[1] <= 8, pairs))
    whole = packets[:found] if found < len(pairs) else packets
    step = _usual_interval(packets["dts"])  # its stated length counts the empty packets between frames too
    missing = max(int((container.stream.frames - 1 - int(packets["dts"][-1])) / step), int(container.has_failed))
    expected = max(len(listed), len(packets) + missing)
    return whole, expected if expected > len(whole) else 0


def _of_matroska(container: Container, packets: Packets) -> tuple[Packets, int]:
    """It does not list its frames. Damage shows where both bytes and time are missing."""
    times = packets["pts"].astype(float)
    usual, end = _usual_interval(times), (container.av.duration or 0) / 1e6 / float(container.stream.time_base)
    expected = round((max(end, times.max() + usual) - times.min()) / usual)
    gaps = np.minimum.accumulate(times[::-1])[::-1][1:] - np.maximum.accumulate(times)[:-1]
    if (holes := (packets["after"][1:] > _MATROSKA_HEADERS) & (gaps > _MISSING * usual)).any():
        return packets[: holes.argmax() + 1], max(expected, len(packets) + 1)
    ends_early = not end or end - times.max() > _MISSING * usual
    unread = container.size - container.end - _MATROSKA_HEADERS * int(packets["is_key"].sum())
    if container.has_failed or _stated_size(container) > container.size or (end and ends_early and unread > 1024):
        expected = max(expected, len(packets) + ends_early)
        return packets, expected if expected > len(packets) else 0
    return packets, 0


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
