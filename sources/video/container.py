"""A video file, opened for its packets."""

import contextlib
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from ...core.errors import BadRecord
from ...core.images.codec import MAX_PIXELS
from ...core.storage.location import FileInfo

if TYPE_CHECKING:
    from av import Packet, VideoFrame

DAMAGED = "damaged video"
EXTENSIONS = ("mp4", "m4v", "mov", "mkv", "webm", "avi")

# FFmpeg goes by a file's contents, and would follow a playlist to other files or to the network.
_ONLY_THIS_FILE = {"format_whitelist": "mov,matroska,avi", "protocol_whitelist": "none"}
_ZEROS = bytes(64)  # H.264 and HEVC forbid such a run, but their decoders may not notice one


def is_video_name(name: str) -> bool:
    return "." in name and name.rpartition(".")[2].lower() in EXTENSIONS


class Video(NamedTuple):
    """What it takes to read any frame of one file."""

    file: FileInfo
    width: int  # as stored
    height: int
    orientation: int  # as EXIF numbers it
    by_position: bool  # a frame's tag is its packet's position in the file, as its timestamps cannot be trusted


class Keyframe(NamedTuple):
    tag: int
    position: int
    time: int  # to seek to, in the stream's own unit
    earlier: "Keyframe | None" = None


class Container:
    """Raises BadRecord unless the file holds a video that FFmpeg has a decoder for."""

    def __init__(self, file: FileInfo) -> None:
        import av

        with contextlib.ExitStack() as stack:
            self.file, self.size = stack.enter_context(file.location.open()), file.size
            try:
                opened = av.open(_Bytes(self.file, file.size), "r", None, _ONLY_THIS_FILE, metadata_errors="replace")
            except av.FFmpegError:
                raise BadRecord(
                    DAMAGED,
                    "it cannot be opened as MP4, MOV, MKV, WebM or AVI. If it was cut short, copy it again; "
                    "if it is of another kind, convert it to MP4.",
                ) from None
            self.av: Any = stack.enter_context(opened)
            cover = av.stream.Disposition.attached_pic
            self.stream: Any = next((one for one in self.av.streams.video if not one.disposition & cover), None)
            if self.stream is None or self.stream.codec_context is None:
                raise BadRecord("unsupported video", "it has no video stream that can be decoded. Convert it to H.264.")
            self.codec: Any = self.stream.codec_context
            self.codec.thread_count = 1  # each core has a worker already
            self.codec.options = {"max_pixels": str(MAX_PIXELS)}
            if self.codec.name != "h264":  # that one marks damaged frames, and would stop at harmless metadata too
                self.codec.options["err_detect"] = "explode"
            self.close = stack.pop_all().close
        self._has_no_zeros = self.codec.name in ("h264", "hevc") and self.kind != "avi"
        self.has_failed = False  # whether reading stopped before the file's end

    @property
    def kind(self) -> str:
        """One of "mov", "matroska" and "avi"."""
        return str(self.av.format.name).partition(",")[0]

    def packets(self, of_all_streams: bool = False) -> Iterator["Packet[Any]"]:
        import av

        try:
            yield from (packet for packet in self.av.demux(() if of_all_streams else self.stream) if packet.size)
        except av.FFmpegError:
            self.has_failed = True

    def decode(self, packet: "Packet[Any] | None") -> list["VideoFrame"] | None:
        """The frames that are ready now, or None if the packet is damaged. Without a packet, those that are left."""
        import av

        if packet is not None and self._has_no_zeros and _ZEROS in bytes(packet).rstrip(b"\0"):
            return None
        try:
            frames: list[VideoFrame] = self.codec.decode(packet)
        except av.FFmpegError:
            return None
        return frames


class _Bytes:
    """A damaged index can point anywhere. Python's files raise at that, where FFmpeg expects to find nothing there."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self.read, self.tell, self._file, self._size = file.read, file.tell, file, size

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + (0, self.tell(), self._size)[whence]
        return self._file.seek(target) if 0 <= target <= self._size else -1
