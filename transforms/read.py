"""The first two stages: files to serialized records, and those to checked frames."""

import functools
import os
from collections.abc import Callable, Iterable
from typing import Any

import apache_beam as beam

from ..core.ledger import Batch, Ledger
from ..core.progress import Progress
from ..core.settings.input import InputSettings
from ..core.storage.locate import locate, new_work_folder
from ..core.storage.location import Location
from ..sources import reading
from ..sources.discover import Inputs, find_inputs
from ..stages.parse import Decoded, decode_batch
from .flow import Flow, Setting, Stage, Transform, observed

Path = str | os.PathLike[str]


class Read(Transform):
    """Reads TFRecord files, with their checksums verified, or an image folder.

    `settings` are the other keys of a job file's `input`. `work` is a folder that every worker can reach; by default
    it is the temporary folder, which suits the local runner alone.
    """

    def __init__(self, path: Path | Iterable[Path], work: Path | None = None, **settings: Any) -> None:
        super().__init__()
        self._input = InputSettings.checked({"path": path, **settings}, "input")
        self._work = new_work_folder(work)

    def expand(self, pipeline: Any) -> Flow:
        return read(pipeline, self._input, find_inputs(self._input, locate), self._work, Progress())


def read(
    pipeline: Any, settings: InputSettings, inputs: Inputs, work: Location, progress: Progress, upright: bool = False
) -> Flow:
    size = reading.piece_bytes(inputs)

    def pieces(source: Any) -> Any:
        return [(piece.place, piece) for piece in reading.divide(source, size, work)]

    def batches(group: Any) -> Any:
        for piece in group[1]:
            yield from (Batch(batch.items, observed(batch.ledger, progress)) for batch in reading.read(piece, work))

    stored = (
        pipeline
        | "Files" >> beam.Create(reading.sources(inputs, upright)).with_output_types(Any)
        | "Divide" >> beam.FlatMap(pieces)
        | "Spread" >> beam.GroupByKey()
        | "ReadPieces" >> beam.FlatMap(batches).with_output_types(Batch)
    )
    return Flow(stored, Setting("stored", settings, inputs, work, size, progress))


class Decode(Stage):
    """Decodes records with tfx-bsl, finds their layout, and checks their images and labels.

    `check_pixels` also decodes every image, so that one with damage inside can be set aside. By default it is on
    where `max_rejects` allows that.
    """

    takes = ("stored",)

    def __init__(self, check_pixels: bool | None = None) -> None:
        super().__init__()
        self._check_pixels = check_pixels

    def expand(self, flow: Flow) -> Flow:
        settings = flow.setting.input
        check_pixels = settings.max_rejects != 0 if self._check_pixels is None else self._check_pixels
        decoded = flow.step(
            "Decode", functools.partial(decode_batch, parser=flow.setting.parser, check_pixels=check_pixels)
        )
        return decoded.then(decoded.batches, holds="decoded")


class Keep(Stage):
    """Keeps the decoded records whose clip `wanted` is true of. The others are counted as dropped for `reason`."""

    takes = ("decoded",)

    def __init__(self, wanted: Callable[[Any], bool], reason: str = "filtered out") -> None:
        super().__init__()
        self._wanted, self._reason = wanted, reason

    def default_label(self) -> str:
        return f"Keep({self._reason})"

    def expand(self, flow: Flow) -> Flow:
        wanted, reason = self._wanted, self._reason

        def keep(items: list[Any], ledger: Ledger) -> list[Any]:
            kept = []
            for item in items:
                if not isinstance(item, Decoded) or wanted(item.clip):
                    kept.append(item)
                else:
                    frames = item.clip.frames
                    ledger.drop(reason, len(frames), (name for frame in frames for name in frame.classes()))
            return kept

        return flow.step("Keep", keep)
