"""What an output format has to offer. A new format is one module in this folder, with a subclass of Sink."""

import abc
import importlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

from ..core.label_map import LabelMap
from ..core.ledger import Ledger
from ..core.manifest import File, Manifest, Shard
from ..core.model import Clip
from ..core.settings.input import InputSettings
from ..core.settings.output import OutputSettings
from ..core.storage.location import Blob, Location
from .publish import Target


class ShardName(NamedTuple):
    split: str | None
    number: int
    of: int


class Slot(NamedTuple):
    """A clip's place in the output."""

    first_id: int  # frames are numbered through the whole output, from 1
    repeats_frames: bool  # whether a frame may be written more than once
    name: str  # from `Sink.survey`, and made distinct in its split


class EncodedRecord(NamedTuple):
    """One clip in the output's format, as the blobs that it is joined from."""

    rank: int  # in its split
    blobs: tuple[Blob, ...]


@dataclass(frozen=True)
class Sink(abc.ABC):
    """A job calls the methods in the order in which they stand here."""

    settings: OutputSettings
    input: InputSettings | None = None
    keypoint_pairs: Sequence[tuple[int | str, int | str]] | None = None
    label_map: LabelMap | None = None  # known once it is `settled`

    holds_sequences: ClassVar[bool] = True
    surveys: ClassVar[bool] = False  # whether it must see every clip before it encodes any

    @abc.abstractmethod
    def owns(self, name: str, stems: Sequence[str]) -> bool:
        """Whether a reader would take a file of this name for data. `stems` are the splits' names, or the output's."""

    def survey(self, clip: Clip, ledger: Ledger) -> str | None:
        """Count what `settled` needs, and give the clip a name; or drop it in the ledger, and give None."""
        return ""

    def settled(self, ledger: Ledger, label_map: LabelMap | None) -> Self:
        """With all that depends on the whole dataset decided. Raises JobError if the format cannot hold it."""
        return replace(self, label_map=label_map)

    @abc.abstractmethod
    def encode(self, clip: Clip, slot: Slot, ledger: Ledger) -> tuple[Clip, list[Any]]:
        """The clip without any objects that the format drops, and its record as bytes and ImageRefs."""

    @abc.abstractmethod
    def write_shard(self, name: ShardName, records: Sequence[EncodedRecord], target: Target) -> Shard:
        """Stage the shard. `records` are in order, and may be none."""

    @abc.abstractmethod
    def describe(self, ledger: Ledger) -> dict[str, Any]:
        """The manifest's fields that depend on the format."""

    @abc.abstractmethod
    def files(self, manifest: Manifest, target: Target) -> dict[str, Iterable[bytes]]:
        """What it writes beside the shards."""

    @abc.abstractmethod
    def count(self, folder: Location, entry: File, manifest: Manifest) -> Counter[str]:
        """For `verify`: the "records", "frames" and "boxes" in a file whose checksum is right. Raises BadRecord."""

    def shard_stem(self, name: ShardName) -> str:
        return f"{name.split or self.settings.name}-{name.number:05}-of-{name.of:05}"


def stems_of(shards: Iterable[Shard]) -> list[str]:
    """The splits' names, or the output's."""
    return list(dict.fromkeys(shard.file.rpartition("/")[2].rsplit("-", 3)[0] for shard in shards))


def sink_for(
    settings: OutputSettings,
    input: InputSettings | None = None,
    keypoint_pairs: Sequence[tuple[int | str, int | str]] | None = None,
) -> Sink:
    """The Sink in the module that has the format's name."""
    module = importlib.import_module(f".{settings.format}", __package__)
    own = (kind for kind in vars(module).values() if isinstance(kind, type) and kind.__module__ == module.__name__)
    return next(kind for kind in own if issubclass(kind, Sink))(settings, input, keypoint_pairs)
