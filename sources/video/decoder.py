"""Decodes the frames that are asked for. Asked in order, it reads each stretch of a video once."""

import contextlib
import itertools
import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from ...core.errors import BadRecord
from .container import DAMAGED, Container, Keyframe, Video

if TYPE_CHECKING:
    from av import Packet, VideoFrame

MOST_REORDERED = 16  # frames that a codec may hold back
_NEAR = 256 << 10  # bytes that are quicker read through than sought over

_of_thread = threading.local()


class Address(NamedTuple):
    """Where a frame is."""

    video: Video
    keyframe: Keyframe | None
    number: int
    tag: int
    upcoming: tuple[int, ...] = ()  # the tags of the next frames that are kept, so that those between can be skipped


def decoded(address: Address) -> "VideoFrame":
    """Raises BadRecord if the frame, or one that it is predicted from, is damaged."""
    # By process too: a forked worker must neither read nor close the file that its parent has open.
    decoders: dict[int, _Decoder] = vars(_of_thread).setdefault("decoders", {})
    decoder = decoders.pop(os.getpid(), None)  # not put back after a failed request, when its place is unknown
    if decoder is None or decoder.video != address.video:
        decoder = _Decoder(address.video)
    frame, decoders[os.getpid()] = decoder.frame(address), decoder
    if frame is None:
        raise BadRecord(DAMAGED, f"frame {address.number:,} does not decode, or is predicted from one that does not.")
    return frame


class _Decoder:
    def __init__(self, video: Video) -> None:
        self.video = video
        self._container: Container | None = None
        self._packets: Iterator[Packet[Any]] = iter(())
        self._position = -1  # of the last packet read
        self._start: Packet[Any] | None = None  # the keyframe that decoding began at
        self._start_tag = 0
        self._forget()

    def __del__(self) -> None:
        if self._container:
            self._container.close()

    def _forget(self) -> None:
        self._fed: dict[int, int] = {}  # by tag, each packet's place in the order of decoding
        self._count = 0
        self._damaged: set[int] = set()  # tags
        self._ready: dict[int, VideoFrame] = {}
        self._skippable: set[int] = set()
        self._latest: int | None = None  # the tag of the last frame that came out
        self._number = -1  # of the last frame that was asked for
        self._keyframe: Keyframe | None = None  # and its keyframe
        self._has_ended = False

    def frame(self, address: Address) -> "VideoFrame | None":
        if (keyframe := address.keyframe) is None:
            return None
        if not self._can_go_on(address, keyframe):
            self._start_at(keyframe)
        frame = self._decode_up_to(address, keyframe)
        # Later damage can make a decoder lose a sound frame. And where a keyframe only starts a gradual refresh, the
        # picture is whole only if decoding began earlier.
        for start in filter(None, (keyframe, keyframe.earlier)):
            if frame is None and not self._is_damaged(address.tag, keyframe):
                self._start_at(start)
                frame = self._decode_up_to(address, keyframe, stops_there=start is keyframe)
        return frame

    def _can_go_on(self, address: Address, keyframe: Keyframe) -> bool:
        if keyframe.tag not in self._fed or address.number < self._number:
            return False
        if keyframe != self._keyframe and self._damaged:  # what is left of the damage could show in later frames
            return False
        return address.tag in self._ready or not (self._has_ended or address.tag in self._skippable)

    def _start_at(self, keyframe: Keyframe) -> None:
        import av

        if self._container and self._damaged:
            self._container.close()
            self._container = None
        self._forget()
        if container := self._container:
            container.codec.flush_buffers()
        else:
            container = self._open()
        if not 0 < keyframe.position - self._position < _NEAR:
            with contextlib.suppress(av.FFmpegError):
                container.av.seek(keyframe.time, stream=container.stream)
            self._packets = container.packets()
        if not self._find(keyframe, may_be_past=True):  # seeking is inexact in some files
            container.close()
            self._open()
            self._has_ended = not self._find(keyframe, may_be_past=False)

    def _open(self) -> Container:
        self._container = Container(self.video.file)
        self._packets, self._position = self._container.packets(), -1
        return self._container

    def _find(self, keyframe: Keyframe, may_be_past: bool) -> bool:
        for packet in self._packets:
            if packet.pos == keyframe.position and self._tag(packet) == keyframe.tag:
                self._start, self._start_tag = packet, keyframe.tag
                return True
            if may_be_past and (packet.pos or 0) > keyframe.position:
                break
        return False

    def _tag(self, packet: "Packet[Any]") -> int:
        return (packet.pos if self.video.by_position else packet.pts) or 0

    def _decode_up_to(self, address: Address, keyframe: Keyframe, stops_there: bool = False) -> "VideoFrame | None":
        tag, by_time = address.tag, not self.video.by_position
        if keyframe != self._keyframe and keyframe.tag in self._fed:
            self._fed = {one: at for one, at in self._fed.items() if at >= self._fed[keyframe.tag]}
            self._skippable &= self._fed.keys()
        self._number, self._keyframe = address.number, keyframe
        while not self._has_ended and not self._is_settled(tag) and not self._is_damaged(tag, keyframe):
            self._feed(address, ends=stops_there and tag in self._fed)
            if len(self._ready) > 2 * MOST_REORDERED or tag in self._ready:
                self._drop_before(tag, by_time)
        return None if self._is_damaged(tag, keyframe) else self._ready.get(tag)

    def _drop_before(self, tag: int, by_time: bool) -> None:
        for one in list(itertools.takewhile(lambda one: one != tag, self._ready)):
            if not by_time or one < tag:
                del self._ready[one]

    def _is_settled(self, tag: int) -> bool:
        """Whether the frame is out or will never be, and so are those that it may be predicted from."""
        if self.video.by_position:
            return tag in self._ready or self._count - self._fed.get(tag, self._count) > 2 * MOST_REORDERED
        if self._latest is None or self._latest < tag:
            return False
        own = self._fed.get(tag, -1)
        recent = itertools.islice(reversed(self._fed.items()), 2 * MOST_REORDERED)
        return len(self._ready) > MOST_REORDERED or not any(at < own and one > self._latest for one, at in recent)

    def _is_damaged(self, tag: int, keyframe: Keyframe) -> bool:
        """Damage reaches every frame that is decoded after it, up to the next keyframe."""
        if not self._damaged or keyframe.tag not in self._fed:
            return False
        span = range(self._fed[keyframe.tag], self._fed.get(tag, self._count) + 1)
        own = (one for one in self._damaged if self.video.by_position or one >= keyframe.tag)  # not those shown before
        return any(self._fed.get(one, -1) in span for one in own)

    def _feed(self, address: Address, ends: bool) -> None:
        assert self._container
        container, tag = self._container, None
        packet = None if ends else next(self._packets, None) if self._count else self._start
        if packet is None:
            self._has_ended, self._position = True, self.video.file.size
        else:
            tag, self._position = self._tag(packet), packet.pos or 0
            if not self.video.by_position and tag < self._start_tag and not packet.is_discard:
                return  # it needs frames from before the keyframe
            if not packet.is_discard or tag not in self._fed:
                self._fed[tag] = self._count
            packet.pts, self._count = tag, self._count + 1
            # H.264 says which frames no other is predicted from. Those that are not kept need not be decoded.
            if container.codec.name == "h264" and not self.video.by_position:
                last = address.upcoming[-1] if address.upcoming else address.tag
                if skips := tag < last and tag != address.tag and tag not in address.upcoming:
                    self._skippable.add(tag)
                container.codec.skip_frame = "NONREF" if skips else "DEFAULT"
        frames = container.decode(packet)
        if tag is not None and (frames is None or (packet is not None and packet.is_corrupt)):
            self._damaged.add(tag)
        for frame in (frame for frame in frames or () if frame.pts is not None):
            self._latest = own = frame.pts or 0
            self._ready[own] = frame
            if frame.is_corrupt:
                self._damaged.add(own)
