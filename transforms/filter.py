"""Leaves out small boxes, and empty records beyond a share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam

from ..core.ledger import Ledger
from ..core.model import Clip
from ..core.settings.filter import FilterSettings
from ..core.storage.location import Location
from ..stages.augment import Augmenter, training_splits
from ..stages.frame_store import FrameStore, classes_of, load
from ..stages.prepare.filters import TOO_MANY_EMPTY, EmptyCounts, rank_of, without_small_boxes
from ..stages.prepare.split_facts import is_empty
from .augment import counter_for
from .dofns import Counting, Element, InBatches
from .lineage import Input, Repeats, Stage
from .split import splits_of
from .window import keyed


class Filter(beam.PTransform[Any, Any]):
    """`settings` are the keys of a job file's `filter`. It judges clips as they are, so it comes just before Write."""

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self._settings = FilterSettings.checked(settings, "filter")

    def expand(self, clips: Any) -> Any:
        stage = Stage.on_clips("Filter", clips := keyed(clips), self._settings)
        min_box, max_empty, step = self._settings.min_box, self._settings.max_empty, len(stage.all(FilterSettings))
        augment = next((one.settings for one in reversed(stage.all(Augmenter))), None)
        seed, is_sample = augment.seed if augment else 0, stage.all(Input)[0].is_sample
        count, are_copies = counter_for(stage), bool(stage.all(Repeats))

        def sift(batch: Sequence[Clip], ledger: Ledger, store: FrameStore) -> Iterator[Any]:
            for given, loaded in zip(batch, load(batch), strict=True):
                count(given, ledger)
                clip = without_small_boxes(loaded, min_box, ledger, are_copies)
                kept = given if clip is loaded else clip
                if max_empty == 1:
                    yield kept
                    continue
                is_judged = splits is None or clip.split in splits
                rank = rank_of(clip, seed) if is_judged and is_empty(clip) else None
                ledger.of(EmptyCounts).count(step, clip.split, rank)
                yield rank, store.keep(kept)  # it waits for the counts, as references

        def decide(ledger: Any) -> Any:
            return ledger.of(EmptyCounts).first_ranks_dropped(step, max_empty, is_sample)

        if max_empty == 1:
            splits = None
            return stage.finish(stage.apply("Sift", clips, InBatches(stage.work, sift), gives=Clip))
        splits = training_splits(splits_of(stage), augment.splits if augment else None)
        ranked = stage.apply("Sift", clips, InBatches(stage.work, sift), gives=Element)
        limits = beam.pvalue.AsSingleton(stage.total("Empty") | "Decide" >> beam.Map(decide))
        return stage.finish(stage.apply("Drop", ranked, _DropEmpty(stage.work, are_copies), limits, gives=Clip))


class _DropEmpty(Counting):
    def __init__(self, work: Location, are_copies: bool) -> None:
        super().__init__(work)
        self._are_copies = are_copies

    def process(self, ranked: Any, limits: Mapping[str | None, int]) -> Iterator[Any]:
        rank, clip = ranked
        if rank is None or clip.split not in limits or rank < limits[clip.split]:
            yield clip
        else:
            self.ledger.drop(TOO_MANY_EMPTY, len(clip.frames), classes_of(clip), self._are_copies)
