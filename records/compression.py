"""gzip and zlib, told from a file's first bytes whatever its name."""

import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from isal import igzip

from ..core.errors import BadRecord

CHUNK = 1 << 20
_EITHER_WRAPPER = 32 + zlib.MAX_WBITS


def is_packed(head: bytes) -> bool:
    is_zlib = len(head) >= 2 and head[0] & 0x8F == 0x08 and int.from_bytes(head[:2]) % 31 == 0
    return is_zlib or head.startswith(b"\x1f\x8b")


def unpacked(file: BinaryIO) -> Iterator[bytes]:
    """The file's contents, a chunk at a time. Raises BadRecord where the compressed stream is damaged."""
    stream, data, within_stream = zlib.decompressobj(_EITHER_WRAPPER), b"", False
    try:
        # Small reads, because what a damaged read would have given is lost with it.
        while data := data or file.read(1 << 16):
            if not within_stream and not (data := data.lstrip(b"\0")):
                continue  # padding after a stream
            yield stream.decompress(data, CHUNK)
            data, within_stream = stream.unconsumed_tail, not stream.eof
            if stream.eof:
                data, stream = stream.unused_data, zlib.decompressobj(_EITHER_WRAPPER)
        yield stream.flush()
    except zlib.error as error:
        raise _damaged(
            f"is damaged before its byte {file.tell()} ({error}), and nothing after that can be read"
        ) from None
    if within_stream and not stream.eof:
        raise _damaged("is cut off")


def gzipped(parts: Iterable[bytes]) -> Iterator[bytes]:
    """A gzip file of several members. The same parts always give the same bytes."""
    # ISA-L packs 15 times as fast as zlib, and images leave little for higher levels.
    return (igzip.compress(member, 1, mtime=0) for member in _gathered(parts))


def _gathered(parts: Iterable[bytes]) -> Iterator[bytearray]:
    member = bytearray()
    for part in parts:
        if len(member) >= CHUNK:
            yield member
            member = bytearray()
        member += part
    yield member


def _damaged(how: str) -> BadRecord:
    return BadRecord("damaged compression", f"the compressed file {how}. Copy it again from its source.")
