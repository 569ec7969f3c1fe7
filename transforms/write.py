"""Clips to shards, and the commit."""

import math
import os
import uuid
from collections.abc import Iterator, Sequence
from typing import Any, Self

import apache_beam as beam

from ..core.errors import JobError
from ..core.ledger import Ledger
from ..core.model import Clip
from ..core.progress import Phase, Progress
from ..core.settings.output import OutputSettings
from ..core.settings.split import SplitSettings
from ..core.settings.window import WindowSettings
from ..core.storage.locate import locate
from ..core.storage.location import Location
from ..sinks.base import ShardName, Sink, sink_for
from ..sinks.publish import Target
from ..stages.augment import Augmenter
from ..stages.checks import check_input, check_splits
from ..stages.commit import Commit, Describe, summary_of
from ..stages.encode import Encoding, encode_bin
from ..stages.frame_store import FrameStore, refs_of
from ..stages.order import Bin, BinCounts, Placed, Placer, ShardPlan
from ..stages.user_steps import book_user_steps
from ..stages.windows.keys import with_key
from ..stages.windows.window_checks import check_one_size
from .dofns import Counting, Element, InBatches, Shuffle
from .lineage import Input, Stage
from .prepare import class_rules, finished
from .publish import publish
from .split import splits_of
from .window import Keyed

VIDEO_PACKING = 100  # a video is about so many times smaller than its frames as JPEGs
_FEWEST_BINS, _MOST_BINS = 8, 8192
_MOST_BINS_THAT_CARRY, _CARRIED_IN_A_BIN, _CARRIED_AT_ONCE = 1 << 18, 8 << 20, 256


class Write(beam.PTransform[Any, Any]):
    """Writes the dataset, and manifest.json last. `settings` are the other keys of a job file's `output`.

    Gives a PCollection that holds the manifest, as a dict.
    """

    def __init__(self, path: str | os.PathLike[str], overwrite: bool = False, **settings: Any) -> None:
        super().__init__()
        self._settings = OutputSettings.checked({"path": path, **settings}, "output")
        self._overwrite = overwrite
        self._target: Target | None = None
        self._about: tuple[dict[str, Any] | None, Describe | None] = None, None

    @classmethod
    def of(cls, settings: OutputSettings, target: Target, job: dict[str, Any], describe: Describe) -> Self:
        """For a job, whose folder has been checked already."""
        made = cls(settings.path)
        made._settings, made._target, made._about = settings, target, (job, describe)
        return made

    def default_label(self) -> str:
        return "Write" if self._target else f"Write({os.path.basename(self._settings.path)})"

    def expand(self, clips: Any) -> Any:
        settings = self._settings
        stage = Stage.on_clips("Write", clips := finished(_in_input_order(clips), settings.jpeg_quality))
        inputs, splits, augmenters = [one.settings for one in stage.all(Input)], splits_of(stage), stage.all(Augmenter)
        if "jpeg_quality" in settings.model_fields_set and any(
            one.jpeg_quality != settings.jpeg_quality for one in augmenters
        ):
            raise JobError("Images are encoded by Augment, so give jpeg_quality to it and not to Write.")
        pairs = (one.settings.keypoint_pairs for one in augmenters if one.settings.keypoint_pairs is not None)
        sink = sink_for(settings, inputs[0], next(pairs, None))
        sizes = [window.size for window in stage.all(WindowSettings) if window.size]
        if not sink.holds_sequences and sizes and sizes[-1] > 1:
            raise JobError(
                f"window.size: output.format {settings.format} holds single images, and no windows. Remove it, "
                "or leave output.format out to write TFRecords."
            )
        if not sizes:
            stage.check_undecided()
        work, progress, is_sample = stage.work, stage.progress, stage.all(Input)[0].is_sample
        placer, wanted = _placer(stage, sink), [] if is_sample else splits
        rules = class_rules(stage)

        def address(batch: Sequence[Clip], ledger: Ledger, store: FrameStore) -> Iterator[tuple[Bin, Placed]]:
            for clip in batch:
                check_one_size(clip)
            return placer([with_key(clip) for clip in batch], ledger, store)

        def decide(ledger: Any) -> Any:
            ledger = Ledger().merge(ledger)
            book_user_steps(ledger)
            check_input(ledger, inputs, bool(sizes))
            plan = ShardPlan.of(ledger.of(BinCounts), settings, repeats_frames=bool(ledger.frames.added))
            check_splits(ledger, wanted, plan.records)
            if named := [split for split in plan.records if split is not None]:  # a user's step may have set them
                SplitSettings.checked({"shares": dict.fromkeys(named, 1 / len(named))}, "split")
            progress.report(Phase.ENCODING, planned=sum(plan.records.values()))
            progress.report(Phase.WRITING, planned=sum(plan.shards.values()))
            numbering = rules.decide(ledger)
            return Encoding(plan, numbering, sink.settled(ledger, numbering.label_map))

        target = self._target or _checked_target(stage, sink, self._overwrite)
        stage.count_user_steps()
        by_bin = Shuffle(_CARRIED_AT_ONCE) if placer.carries else Shuffle()
        binned = stage.apply("Address", clips, InBatches(work, address)) | "ByBin" >> by_bin
        encoding = stage.total("Clips") | "Plan" >> beam.Map(decide)
        records = stage.apply("Encode", binned, _Encode(work, progress), beam.pvalue.AsSingleton(encoding))
        every_shard = encoding | "Shards" >> beam.FlatMap(_every_shard).with_output_types(Element)  # some may be empty
        shards = (
            (records, every_shard)
            | "ByShard" >> Shuffle()
            | "WriteShards" >> beam.ParDo(_WriteShard(sink, target, progress))
        )
        return publish(stage, self._commit(stage, target), encoding, shards)

    def _commit(self, stage: Stage, target: Target) -> Commit:
        inputs = stage.all(Input)
        sources = [one.source for one in inputs if one.source]
        claims = [one.work / f"outputs/{target.fingerprint}" for one in inputs]
        for claim in claims if not self._target else ():
            claim.write(b"")
        watched = [] if inputs[0].is_sample else [file for one in sources for file in (*one.files, *one.label_files)]
        return Commit(target, summary_of(sources), watched, claims, *self._about)


def _checked_target(stage: Stage, sink: Sink, overwrite: bool) -> Target:
    folder, stems = locate(sink.settings.path), splits_of(stage) or [sink.settings.name]
    files = [file for one in stage.all(Input) if one.source for file in one.source.files]
    return Target.check(folder, uuid.uuid4().hex, lambda name: sink.owns(name, stems), overwrite, files)


def _placer(stage: Stage, sink: Sink) -> Placer:
    """A bin's clips are in one worker's memory together, so there are more bins if they hold their images."""
    augmenters, carries = stage.all(Augmenter), not stage.work.is_local
    bins = min(stage.input_bytes // stage.part_bytes, _MOST_BINS)
    if carries:
        copies = math.prod(max(one.settings.copies + one.settings.keep_original, 1) for one in augmenters)
        is_video = any(one.source and one.source.is_decoded_in_order for one in stage.all(Input))
        size = stage.input_bytes * copies * (VIDEO_PACKING if is_video else 1)
        bins = max(bins, min(size // _CARRIED_IN_A_BIN, _MOST_BINS_THAT_CARRY))
    return Placer(sink, augmenters[-1].settings.seed if augmenters else 0, max(bins, _FEWEST_BINS), carries)


def _in_input_order(clips: Any) -> Any:
    """Splits and windows scatter the clips, and only neighbours in the input can be fetched with one request."""
    stage = Stage.on_clips("Write", clips)
    if stage.work.is_local or stage.all(Augmenter) or not stage.all(Keyed):  # Augment puts them in order itself
        return clips
    size = stage.part_bytes

    def address(batch: Sequence[Clip], ledger: Ledger, store: FrameStore) -> Iterator[tuple[int, Clip]]:
        return ((refs_of(clip)[0].origin.place // size, clip) for clip in map(store.keep, batch))

    def in_order(group: Any) -> Any:
        return sorted(group[1], key=lambda clip: refs_of(clip)[0].origin.place)

    grouped = stage.apply("Neighbours", clips, InBatches(stage.work, address)) | "ByPlace" >> Shuffle()
    return stage.finish(grouped | "InOrder" >> beam.FlatMap(in_order).with_output_types(Clip))


def _every_shard(encoding: Any) -> Any:
    return [(name, None) for name in encoding.plan.all_shards()]


class _Encode(Counting):
    def __init__(self, work: Location, progress: Progress) -> None:
        super().__init__(work)
        self._progress = progress

    def process(self, group: Any, encoding: Encoding) -> Iterator[Any]:
        own, placed = group
        yield from encode_bin(own, placed, self.ledger, self.add, encoding)
        self._progress.report(Phase.ENCODING, len(placed))


class _WriteShard(beam.DoFn):
    def __init__(self, sink: Sink, target: Target, progress: Progress) -> None:
        self._sink, self._target, self._progress = sink, target, progress

    def process(self, group: Any) -> Iterator[Any]:
        name: ShardName = group[0]
        records = sorted(filter(None, group[1]), key=lambda record: record.rank)
        yield self._sink.write_shard(name, records, self._target)
        self._progress.report(Phase.WRITING, 1)
