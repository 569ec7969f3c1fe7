"""What an output format has to offer. A new format is one module in this folder, with a subclass of Sink."""

import abc
import importlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..core.ledger import Ledger
from ..core.manifest import Manifest, Shard
from ..core.model import Clip, Frame
from ..core.settings.input import InputSettings
from ..core.settings.output import OutputSettings
from ..core.storage.location import Blob
from .publish import Target


class ShardName(NamedTuple):
    split: str | None
    number: int
    of: int


class EncodedRecord(NamedTuple):
    """One clip in the output's format, as the blobs that it is joined from."""

    rank: int  # in its split
    blobs: tuple[Blob, ...]


@dataclass(frozen=True)
class Sink(abc.ABC):
    settings: OutputSettings
    input: InputSettings | None = None

    @abc.abstractmethod
    def owns(self, name: str, stems: Sequence[str]) -> bool:
        """Whether it may write a file of this name. `stems` are the splits' names, or the output's."""

    @abc.abstractmethod
    def encode(self, clip: Clip, first_id: int, repeats_frames: bool, ledger: Ledger) -> list[Any]:
        """The clip as bytes and ImageRefs. Its frames are numbered through the whole output, from `first_id`."""

    @abc.abstractmethod
    def write_shard(self, name: ShardName, records: Sequence[EncodedRecord], target: Target) -> Shard:
        """Stage the shard. `records` are in order, and may be none."""

    @abc.abstractmethod
    def describe(self, ledger: Ledger) -> dict[str, Any]:
        """The manifest's fields that depend on the format."""

    @abc.abstractmethod
    def files(self, manifest: Manifest) -> dict[str, Iterable[bytes]]:
        """What it writes beside the shards."""

    def with_images_encoded(self, frame: Frame) -> Frame:
        """Decoders disagree about orientation tags, so a tag stays only on a picture without labels."""
        picture = frame.picture
        is_unlabelled = not frame.is_labelled and not (picture.is_turned and (frame.form or frame.objects))
        if is_unlabelled and picture.info.orientation != 1 and picture.info.format in ("jpeg", "png"):
            return replace(frame, picture=picture.as_stored())
        pictures = [one.encoded(self.settings.jpeg_quality) for one in (picture, *frame.layers)]
        if pictures == [picture, *frame.layers]:
            return frame
        return replace(frame, picture=pictures[0], layers=tuple(pictures[1:]))


def sink_for(settings: OutputSettings, input: InputSettings | None = None) -> Sink:
    """The Sink in the module that has the format's name."""
    module = importlib.import_module(f".{settings.format}", __package__)
    (kind,) = (kind for kind in Sink.__subclasses__() if kind.__module__ == module.__name__)
    return kind(settings, input)
