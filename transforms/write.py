"""Clips to shards, and the commit."""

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
from ..stages.encode import encode_bin
from ..stages.frame_store import FrameStore
from ..stages.keys import with_key
from ..stages.order import Bin, BinCounts, ShardPlan, position_of
from ..stages.user_steps import book_user_steps
from .dofns import Counting, Element, InBatches, Shuffle
from .lineage import Input, Stage
from .split import splits_of

_FEWEST_BINS, _MOST_BINS = 8, 8192


class Write(beam.PTransform[Any, Any]):
    """Writes even, shuffled shards, and manifest.json last. `settings` are the other keys of a job file's `output`.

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
        stage, settings = Stage.on_clips("Write", clips), self._settings
        inputs, splits, augmenters = [one.settings for one in stage.all(Input)], splits_of(stage), stage.all(Augmenter)
        if "jpeg_quality" in settings.model_fields_set and any(
            one.jpeg_quality != settings.jpeg_quality for one in augmenters
        ):
            raise JobError("Images are encoded by Augment, so give jpeg_quality to it and not to Write.")
        commit, work, progress = self._commit(stage), stage.work, stage.progress
        wanted = [] if stage.all(Input)[0].is_sample else splits
        seed = augmenters[-1].settings.seed if augmenters else 0
        bins = min(max(stage.input_bytes // stage.part_bytes, _FEWEST_BINS), _MOST_BINS)
        cuts_windows = any(window.size for window in stage.all(WindowSettings))

        def address(batch: Sequence[Clip], ledger: Ledger, store: FrameStore) -> Iterator[tuple[Bin, Clip]]:
            for clip in map(store.keep, map(with_key, batch)):
                ledger.of(BinCounts).count(clip, own := (clip.split, int(position_of(clip, seed) * bins)))
                yield own, clip

        def plan_shards(ledger: Any) -> Any:
            ledger = Ledger().merge(ledger)
            book_user_steps(ledger)
            check_input(ledger, inputs, cuts_windows)
            plan = ShardPlan.of(ledger.of(BinCounts), settings, repeats_frames=bool(ledger.frames.added))
            check_splits(ledger, wanted, plan.records)
            if named := [split for split in plan.records if split is not None]:  # a user's step may have set them
                SplitSettings.checked({"split": dict.fromkeys(named, 1 / len(named))}, "")
            progress.report(Phase.ENCODING, planned=sum(plan.records.values()))
            progress.report(Phase.WRITING, planned=sum(plan.shards.values()))
            return plan

        def publish(ledger: Any, shards: Any) -> Any:
            ledger = Ledger().merge(ledger)  # a runner may replay this step on the same object
            book_user_steps(ledger)
            return commit(ledger, shards).model_dump()

        stage.count_user_steps()
        binned = stage.apply("Address", clips, InBatches(work, address)) | "ByBin" >> Shuffle()
        plan = stage.total("Clips") | "Plan" >> beam.Map(plan_shards)
        records = stage.apply(
            "Encode", binned, _Encode(work, commit.sink, seed, progress), beam.pvalue.AsSingleton(plan)
        )
        every_shard = plan | "Shards" >> beam.FlatMap(_every_shard).with_output_types(Element)  # some may be empty
        shards = (
            (records, every_shard)
            | "WithEmpty" >> beam.Flatten()
            | "ByShard" >> Shuffle()
            | "WriteShards" >> beam.ParDo(_WriteShard(commit.sink, commit.target, progress))
        )
        return stage.total("All") | "Commit" >> beam.Map(publish, beam.pvalue.AsList(shards))

    def _commit(self, stage: Stage) -> Commit:
        settings, inputs = self._settings, stage.all(Input)
        sources = [one.source for one in inputs if one.source]
        sink, stems = sink_for(settings, inputs[0].settings), splits_of(stage) or [settings.name]
        files = [file for source in sources for file in source.files]
        target = self._target or Target.check(
            locate(settings.path), uuid.uuid4().hex, lambda name: sink.owns(name, stems), self._overwrite, files
        )
        claims = [one.work / f"outputs/{target.fingerprint}" for one in inputs]
        for claim in claims if not self._target else ():
            claim.write(b"")
        return Commit(
            target,
            sink,
            summary_of(sources),
            [file for source in sources for file in source.watched],
            next((source.label_map for source in sources if source.label_map), None),
            claims,
            *self._about,
        )


def _every_shard(plan: Any) -> Any:
    return [(name, None) for name in plan.all_shards()]


class _Encode(Counting):
    def __init__(self, work: Location, sink: Sink, seed: int, progress: Progress) -> None:
        super().__init__(work)
        self._sink, self._seed, self._progress = sink, seed, progress

    def process(self, group: Any, plan: ShardPlan) -> Iterator[Any]:
        own, clips = group
        yield from encode_bin(own, clips, self.ledger, self.add, plan, self._sink, self._seed)
        self._progress.report(Phase.ENCODING, len(clips))


class _WriteShard(beam.DoFn):
    def __init__(self, sink: Sink, target: Target, progress: Progress) -> None:
        self._sink, self._target, self._progress = sink, target, progress

    def process(self, group: Any) -> Iterator[Any]:
        name: ShardName = group[0]
        records = sorted(filter(None, group[1]), key=lambda record: record.rank)
        yield self._sink.write_shard(name, records, self._target)
        self._progress.report(Phase.WRITING, 1)
