"""Files to whatever they hold, and that to checked clips."""

import os
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import apache_beam as beam
from apache_beam.options.pipeline_options import GoogleCloudOptions
from apache_beam.transforms.window import GlobalWindows

from ..core.errors import JobError
from ..core.label_map import read_label_map
from ..core.ledger import Ledger
from ..core.model import Clip
from ..core.progress import Phase, Progress
from ..core.settings.input import InputSettings
from ..core.settings.window import WindowSettings
from ..core.storage.locate import locate, new_work_folder
from ..core.storage.location import Blob, Location, fetch, spooling
from ..records.example import DECODE_BYTES, share_of_a_batch
from ..records.frames import with_hashes
from ..records.parser import Parser
from ..sources.base import Part, StoredRecord
from ..sources.discover import find_source
from ..stages.checks import check_rejects
from ..stages.frame_store import classes_of
from ..stages.parse import as_items, parse
from .dofns import Counting, Element, Shuffle
from .lineage import Decoded, Input, Repeats, Stage
from .sample import sampled

Path = str | os.PathLike[str]


class Read(beam.PTransform[Any, Any]):
    """Reads TFRecord files, with their checksums verified, or a folder of images.

    `settings` are the other keys of a job file's `input`. `work` is a folder that every worker can reach; by default
    it is the temporary folder, which suits the local runner, or on Dataflow the pipeline's `temp_location`.
    """

    def __init__(self, path: Path | Iterable[Path], work: Path | None = None, **settings: Any) -> None:
        super().__init__()
        checked = InputSettings.checked({"path": path, **settings}, "input")
        self._input: Callable[[Any], Input] = lambda pipeline: Input(
            checked, find_source(checked, locate), _work_folder(work, pipeline)
        )

    @classmethod
    def of(cls, found: Input) -> Self:
        read = cls(found.settings.path)
        read._input = lambda _: found
        return read

    def expand(self, pipeline: Any) -> Any:
        stage = Stage(pipeline, found := self._input(pipeline.pipeline))
        assert found.source
        size, work = stage.part_bytes, found.work

        own = found.source.parts(size)
        sections = [part.sections() for part in own]
        whole = [part for part, cut in zip(own, sections, strict=True) if not cut]

        def divide(stored: Any) -> Any:
            place, blob, divides = stored
            return [(piece.place, piece) for piece in _load(blob).divide(size, work)] if divides else [(place, blob)]

        listed = [(part, (part.place, type(part).divide is not Part.divide)) for part in whole]
        parts = (
            pipeline
            | "Parts" >> _FromWorkFile(listed, work)
            | "Divide" >> beam.FlatMap(divide).with_output_types(Element)
        )
        if any(sections):
            stretches = [(one, (cut[0].whole.place, True)) for cut in sections for one in cut]
            joined = (
                pipeline
                | "Sections" >> _FromWorkFile(stretches, work)
                | "Survey"
                >> beam.Map(lambda stored: (stored[0], _load(stored[1]).surveyed(size))).with_output_types(Element)
                | "ByFile" >> Shuffle()
                | "Join" >> beam.FlatMap(_join).with_output_types(Element)
            )
            parts = parts, joined
        parts |= "Spread" >> Shuffle()
        return stage.finish(stage.apply("ReadParts", parts, _ReadParts(work, found.progress)))


class Decode(beam.PTransform[Any, Any]):
    """Gives checked clips: from what Read gives, from serialized records, or from tfx-bsl's RecordBatches.

    `check_pixels` also decodes every image; by default it does as `input.check_images` says. Where there is no Read,
    `work` and `settings` are as Read's.
    """

    def __init__(self, check_pixels: bool | None = None, work: Path | None = None, **settings: Any) -> None:
        super().__init__()
        self._window: WindowSettings | None = None
        self._check_pixels, self._work, self._is_told = check_pixels, work, bool(work or settings)
        self._settings = InputSettings.checked({"path": "the input", **settings}, "input")

    @classmethod
    def of(cls, check_pixels: bool, window: WindowSettings | None) -> Self:
        """`window` says which frames make a sequence, for `input.every`."""
        made = cls(check_pixels)
        made._window = window
        return made

    def expand(self, elements: Any) -> Any:
        stage = Stage(elements, Decoded())
        if not stage.all(Input):
            stage.facts.append(Input(self._settings, None, _work_folder(self._work, elements.pipeline)))
        elif self._is_told:
            raise JobError("Decode follows a Read here, so give its settings to Read.")
        settings = [one.settings for one in stage.all(Input)]
        label_map = read_label_map(locate(self._settings.label_map)) if self._settings.label_map else None
        checks = any(own.check_images for own in settings) if self._check_pixels is None else self._check_pixels
        parser, first = Parser(self._settings.layout, label_map, bool(self._settings.clip_boxes)), stage.all(Input)[0]
        dofn = _Decode(stage.work, parser, checks, first.may_be_split, first.may_become_records)
        if not elements.windowing.is_default():
            elements |= "OneWindow" >> beam.WindowInto(GlobalWindows())
        clips = stage.apply("Parse", elements, dofn, gives=Clip)

        def check(ledger: Any) -> Any:
            check_rejects(ledger, min(settings, key=lambda own: own.rejects_allowed(ledger.records_read)))
            return Ledger()

        if not first.is_checked_later:  # no Write need follow, and bad records must not vanish
            stage.ledgers.append(elements.pipeline | "NoRecords" >> beam.Create([Ledger()], reshuffle=False))
            stage.ledgers.append(stage.total("Read") | "CheckRejects" >> beam.Map(check))
        return sampled(stage.finish(clips), self._window)


class Keep(beam.PTransform[Any, Any]):
    """A filter that gives its reason: the clips that `wanted` is not true of are counted as dropped for that."""

    def __init__(self, wanted: Callable[[Clip], bool], reason: str = "filtered out") -> None:
        super().__init__()
        self._wanted, self._reason = wanted, reason

    def default_label(self) -> str:
        return f"Keep({self._reason})"

    def expand(self, clips: Any) -> Any:
        stage = Stage.on_clips("Keep", clips)
        dofn = _Keep(stage.work, self._wanted, self._reason, bool(stage.all(Repeats)))
        return stage.finish(stage.apply("Keep", clips, dofn, gives=Clip))


class _FromWorkFile(beam.PTransform[Any, Any]):
    """Like Create, but the graph holds only a reference, so that its size does not grow with the input.

    For each `(item, (place, flag))` it gives `(place, blob, flag)`, where the blob holds the item.
    """

    def __init__(self, items: list[tuple[Any, tuple[int, bool]]], work: Location) -> None:
        super().__init__()
        with spooling(work / f"parts/{uuid.uuid4().hex}") as add:
            index = [(place, add(pickle.dumps(item, 5)), flag) for item, (place, flag) in items]
            self._index = add(pickle.dumps(index, 5))

    def expand(self, pipeline: Any) -> Any:
        return (
            pipeline
            | beam.Create([self._index], reshuffle=False).with_output_types(Element)
            | "List" >> beam.FlatMap(lambda index: enumerate(_load(index))).with_output_types(Element)
            | Shuffle()
            | "Each" >> beam.FlatMap(lambda group: group[1]).with_output_types(Element)
        )


def _work_folder(work: Path | None, pipeline: Any) -> Location:
    """Dataflow's workers share no disk, so there the default is the pipeline's temporary location."""
    if "Dataflow" not in type(pipeline.runner).__name__:
        return new_work_folder(work)
    folder = new_work_folder(work or pipeline.options.view_as(GoogleCloudOptions).temp_location)
    if folder.is_local:
        raise JobError(f"Dataflow's workers cannot reach {folder.parent}. Give `work` a gs:// folder.")
    return folder


def _load(blob: Blob) -> Any:
    return pickle.loads(next(fetch([blob])))


def _join(group: Any) -> Any:
    sections = group[1]
    return [(piece.place, piece) for piece in sections[0].joined(sections)]


class _ReadParts(Counting):
    def __init__(self, work: Location, progress: Progress) -> None:
        super().__init__(work)
        self._progress = progress

    def process(self, group: Any) -> Iterator[Any]:
        for stored in group[1]:
            part = _load(stored) if isinstance(stored, Blob) else stored
            yield from part.read(self.ledger)
            self._progress.report(Phase.READING, part.size)


class _Decode(Counting):
    """tfx-bsl decodes several records in one call far faster than each alone."""

    def __init__(self, work: Location, parser: Parser, check_pixels: bool, signs: bool, hashes: bool) -> None:
        super().__init__(work)
        self._parser, self._check_pixels, self._signs, self._hashes = parser, check_pixels, signs, hashes

    def start_bundle(self) -> None:
        super().start_bundle()
        self._batch: list[StoredRecord | Clip] = []
        self._size = 0

    def process(self, element: Any) -> Iterator[Any]:
        for item in as_items(element, self._parser):
            self._batch.append(item)
            self._size += share_of_a_batch(item.data) if isinstance(item, StoredRecord) else DECODE_BYTES
        if self._size >= DECODE_BYTES:
            yield from self._flush()

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(GlobalWindows.windowed_value, self._flush())
        yield from super().finish_bundle()

    def _flush(self) -> Iterator[Clip]:
        batch, self._batch, self._size = self._batch, [], 0
        clips = parse(batch, self.ledger, self._check_pixels, self.add, self._signs)
        return map(with_hashes, clips) if self._hashes else clips


class _Keep(Counting):
    def __init__(self, work: Location, wanted: Callable[[Clip], bool], reason: str, are_copies: bool) -> None:
        super().__init__(work)
        self._wanted, self._reason, self._are_copies = wanted, reason, are_copies

    def process(self, clip: Any) -> Iterator[Any]:
        if self._wanted(clip):
            yield clip
        else:
            self.ledger.drop(self._reason, len(clip.frames), classes_of(clip), self._are_copies)
