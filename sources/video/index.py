"""Which frames a video has, in the order that they are shown, found without decoding it where that is possible.

Frame n is the nth that a decoder gives when it plays the file from its start, which is how annotation tools count.
"""

import contextlib
import itertools
from array import array
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...core.errors import BadRecord
from ...core.images.codec import is_too_large
from ...core.storage.location import FileInfo, checksum
from .container import DAMAGED, Container, Keyframe, Video
from .packets import NO_TIME, Packets, scan, up_to_damage

if TYPE_CHECKING:
    from av import VideoFrame

Numbers = NDArray[np.int64]

MOST_LOST = 100_000  # frames, or ten times those that are there: a damaged header can claim any number
_ONE_FRAME_A_PACKET = ("h264", "hevc", "vp8", "vp9", "av1", "libdav1d", "mpeg4")
_EMPTY_MPEG4_BYTES = 8  # a packet this small only says that nothing changed, and gives no frame
_REFRESH = 4  # keyframes, where those only start a gradual refresh, after which the picture is whole

# By the signs of a display matrix's a, b, c and d.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


@dataclass(frozen=True)
class Index:
    video: Video
    tags: Numbers  # of each frame that is there; a decoded frame is known by its tag
    times: Numbers  # in microseconds from the first frame. After those that are there come the lost ones
    starts: Numbers  # for each frame, which of `keyframes` it is decoded from; -1 if it comes before them all
    keyframes: Numbers  # rows of Keyframe's fields
    digest: int
    is_whole: bool  # False if only its start was read

    def __len__(self) -> int:
        return len(self.times)

    @property
    def lost(self) -> int:
        """How many frames the file should have after the place at which it is cut, or loses count of them."""
        return len(self.times) - len(self.tags)

    def at_least(self, count: int) -> "Index":
        """With lost frames added at its end, at its mean rate, up to so many in all."""
        lost, last = min(count - len(self), max(MOST_LOST, 10 * len(self))), int(self.times[-1])
        added = last + np.arange(1, max(lost, 0) + 1) * min(last / (len(self) - 1) if last else 40_000, 1e9)
        return replace(self, times=np.concatenate([self.times, np.rint(added).astype(np.int64)]))

    def keyframe(self, start: int) -> Keyframe | None:
        if start < 0:
            return None
        earlier = Keyframe(*self.keyframes[max(start - _REFRESH, 0)].tolist()) if start else None
        return Keyframe(*self.keyframes[start].tolist())._replace(earlier=earlier)


def read_index(file: FileInfo, most: int | None = None) -> Index:
    """Of the whole video, or of about its first `most` frames. Raises BadRecord if no frame can be read."""
    with contextlib.closing(Container(file)) as container:
        found = scan(container, most)
        first, is_whole = found.first, most is None or len(found.packets) < most
        packets, expected = up_to_damage(container, found) if is_whole else (found.packets, 0)
        by_position, must_play = _how_to_number(container, packets)
        unit, is_avi = float(container.stream.time_base), container.kind == "avi"
    tags = packets["position" if by_position else "pts"]
    clock = packets["dts" if is_avi or (packets["pts"] == NO_TIME).any() else "pts"]
    if must_play:
        shown, damaged = _played(file, packets, is_whole and not expected)
        expected = expected or (int((packets["is_hidden"] == 0).sum()) if damaged else 0)
    else:
        shown = np.flatnonzero(packets["is_hidden"] == 0)
        shown = shown[np.argsort(tags[shown], kind="stable")]
        if (expected or not is_whole) and not by_position and len(shown):  # frames may be missing between the last few
            shown = shown[tags[shown] <= packets["dts"].max()]
    if first is None or not len(shown):
        raise BadRecord(
            DAMAGED, "its first frames are missing or do not decode. Copy the file again, or convert it to H.264."
        )
    if is_too_large(first.width, first.height):
        raise BadRecord("image too large", f"its frames are {first.width}x{first.height}. Scale the video down.")
    keys = np.flatnonzero(packets["is_key"])
    starts = np.searchsorted(keys, shown, side="right") - 1
    # A frame that is stored after a keyframe but shown before it also needs the frames before that keyframe.
    rank = np.full(len(packets), -1)
    rank[shown] = np.arange(len(shown))
    starts -= (starts >= 0) & (np.arange(len(shown)) < np.append(rank[keys], -1)[starts])
    seconds = np.sort(clock[shown]).astype(float) * unit
    seconds -= seconds[0]
    return Index(
        Video(file, first.width, first.height, _orientation(first), by_position),
        tags[shown],
        np.rint(seconds.clip(0, 1e12) * 1e6).astype(np.int64),
        starts,
        np.column_stack([tags[keys], packets["position"][keys], clock[keys]]),
        checksum(str(file.size).encode(), found.digest),
        is_whole,
    ).at_least(expected)


def _how_to_number(container: Container, packets: Packets) -> tuple[bool, bool]:
    """Whether frames are known by their position in the file, and whether only decoding them all tells their order."""
    codec, pts = container.codec, packets["pts"][packets["is_hidden"] == 0]
    is_plain = (codec.name in _ONE_FRAME_A_PACKET or packets["is_key"].all()) and packets["is_key"][:1].all()
    if not is_plain or (codec.name == "mpeg4" and (packets["size"] <= _EMPTY_MPEG4_BYTES).any()):
        return True, True
    may_reorder = bool(codec.has_b_frames) and not packets["is_key"].all()
    if container.kind == "avi" or (pts == NO_TIME).any() or len(np.unique(pts)) < len(pts):
        return True, may_reorder
    starts_late = len(pts) and not packets["is_hidden"][0] and pts.min() < pts[0]  # it was cut from a longer video
    lacks_order = may_reorder and (np.diff(pts) > 0).all()  # a raw stream was copied into it, with made-up times
    return (True, True) if starts_late or lacks_order else (False, False)


def _played(file: FileInfo, packets: Packets, is_whole: bool) -> tuple[Numbers, bool]:
    """Which packets give frames, in the order that they do, up to any damage; and whether there is some."""
    positions, is_damaged, has_begun = array("q"), False, bool(packets["is_key"][:1].any())
    with contextlib.closing(Container(file)) as container:
        for packet in itertools.chain(itertools.islice(container.packets(), len(packets)), [None] * is_whole):
            if packet is not None:
                packet.pts, has_begun = packet.pos, has_begun or packet.is_keyframe
            frames = container.decode(packet)
            if is_damaged := has_begun and (frames is None or any(f.is_corrupt and positions for f in frames)):
                break
            positions.extend(frame.pts for frame in frames or () if frame.pts is not None)
        is_regular = container.codec.name in _ONE_FRAME_A_PACKET
    rows = np.flatnonzero(packets["is_hidden"] == 0)
    rows = rows[np.argsort(packets["position"][rows], kind="stable")]
    shown = rows[np.searchsorted(packets["position"][rows], positions).clip(max=len(rows) - 1)] if len(rows) else rows
    if is_regular and is_whole and not is_damaged and len(shown) > 1:  # a decoder may also drop a frame in silence
        silent = np.setdiff1d(rows[(rows > shown[1]) & (packets["size"][rows] > _EMPTY_MPEG4_BYTES * 3)], shown)
        if len(silent):
            return shown[: max(np.argmax(np.append(shown, len(packets)) > silent[0]) - 1, 0)], True
    return shown, bool(is_damaged)


def _orientation(frame: "VideoFrame") -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].astype(float)
    signs = np.sign([a, 0, 0, d] if abs(a) >= abs(b) else [0, b, c, 0]).astype(int)
    return _ORIENTATIONS.get(tuple(signs.tolist()), 1)
