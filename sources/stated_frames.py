"""What a record's file and features say about where its frames belong."""

from dataclasses import replace

from ..core.model import Frame
from ..core.values import kind, texts


def as_stated(frame: Frame, split: str | None) -> Frame:
    """With its file's split, and the sequence that camera-trap records name."""
    sequence, number = "".join(texts(frame.value("image/seq_id"))[:1]), frame.value("image/seq_frame_num")
    if not sequence:
        return replace(frame, split=split) if split else frame
    is_numbered = kind(number) == "int64" and len(number) == 1
    return replace(frame, split=split, sequence=sequence, number=int(number[0]) if is_numbered else None)
