"""Clips to their augmented copies."""

import functools
import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import apache_beam as beam

from ..augment.settings import AugmentSettings
from ..core.errors import JobError
from ..core.ledger import Ledger
from ..core.model import Clip
from ..core.progress import Phase, Progress
from ..core.settings.output import OutputSettings
from ..core.settings.resize import ResizeSettings, Sized
from ..core.settings.tile import TileSettings
from ..core.settings.window import WindowSettings
from ..core.storage.location import Location
from ..stages.augment import Augmenter, Moves, Refusals, training_splits
from ..stages.checks import ClipCounts, check_input, check_splits
from ..stages.frame_store import FrameStore, load, refs_of
from ..stages.prepare.balance import ClassFrequencies
from ..stages.prepare.split_facts import SplitFacts
from ..stages.resume import made_once
from ..stages.windows.window import tell_apart
from .classes import class_rules
from .dofns import Counting, Element, InBatches, Shuffle
from .lineage import Input, Repeats, Stage
from .split import splits_of
from .window import keyed

_LEAST_WORK, _MOST_WORK = 16 << 10, 32 << 20  # in a batch: its bytes of input, times the copies


class Unrendered:
    """Noted by a stage that leaves its pictures' pixels for the next Augment to make."""


class _Counted:
    """Noted by a stage that counts what it is given, so that later ones do not."""


class Augment(beam.PTransform[Any, Any]):
    """Makes each clip's copies, under one draw each. `settings` are the keys of a job file's `augment`.

    No pixel is touched until all input has been read and found good.
    """

    def __init__(self, recipe: Any = None, jpeg_quality: int = 95, **settings: Any) -> None:
        super().__init__()
        quality = OutputSettings.checked({"path": ".", "jpeg_quality": jpeg_quality}, "output").jpeg_quality
        given = settings if recipe is None else {"recipe": recipe, **settings}
        self._augmenter = Augmenter.of(AugmentSettings.checked(given, "augment"), quality) if given else None

    @classmethod
    def of(cls, augmenter: Augmenter | None) -> Self:
        made = cls()
        made._augmenter = augmenter
        return made

    def expand(self, clips: Any) -> Any:
        if not self._augmenter:
            return clips
        stage = Stage.on_clips("Augment", clips := keyed(clips), Repeats())
        stage.facts.append(augmenter := _in_place(self._augmenter, stage))
        inputs, step = [one.settings for one in stage.all(Input)], len(stage.all(Augmenter))
        size, progress, packed = _batch_bytes(stage, augmenter), stage.progress, pickle.dumps(augmenter)
        wanted = [] if stage.all(Input)[0].is_sample else splits_of(stage)
        cuts_windows, is_reshaped = any(one.size for one in stage.all(WindowSettings)), bool(stage.all(Unrendered))
        count, balance, splits = counter_for(stage), augmenter.settings.balance, augmenter.splits
        rules = class_rules(stage)

        def address(batch: Sequence[Clip], ledger: Ledger, store: FrameStore) -> Iterator[tuple[int, Clip]]:
            for clip in load([one for one in batch if splits is None or one.split in splits] if balance else []):
                ledger.of(ClassFrequencies).count(clip, step)
            for clip in map(store.keep, batch):  # neighbours in the input go together, to be read together
                count(clip, ledger)
                ledger.of(ClipCounts).by_split[clip.split] += 1
                yield refs_of(clip)[0].origin.place // size, clip

        def check(ledger: Any) -> Any:
            counts = ledger.of(ClipCounts).by_split
            check_input(ledger, inputs, cuts_windows, Moves(pickle.loads(packed).recipe, is_reshaped))
            check_splits(ledger, wanted, counts)
            rules.decide(ledger)
            progress.report(Phase.AUGMENTING, planned=counts.total() if step == 1 else 0)
            return ledger.of(ClassFrequencies).repeat_factors(step, balance.threshold) if balance else {}

        batches = stage.apply("Address", clips, InBatches(stage.work, address)) | Shuffle()
        factors = beam.pvalue.AsSingleton(stage.total("Input") | "Check" >> beam.Map(check))
        folder = stage.work / f"augmented/{len(clips.pipeline.applied_labels)}"  # its own, and the same in a rerun
        made = stage.apply("Augment", batches, _Augment(folder, packed, progress), factors, gives=Clip)
        if augmenter.may_reject:
            refusals = stage.ledgers[-1] | "Refusals" >> beam.Map(_refusals).with_output_types(Element)
            stage.ledgers.append(refusals | "Together" >> Shuffle() | "SetAside" >> beam.Map(_as_rejects))
        return stage.finish(made)


def counter_for(stage: Stage) -> Callable[[Clip, Ledger], None]:
    """Counts what a stage is given, if it is the first to tile, resize, augment or filter."""
    is_first = not stage.all(_Counted)
    stage.facts.append(_Counted())
    return lambda clip, ledger: ledger.of(SplitFacts).count_before(clip) if is_first else None


def _in_place(augmenter: Augmenter, stage: Stage) -> Augmenter:
    """With what the stages before it tell."""
    inputs, shapes = [one.settings for one in stage.all(Input)], stage.all(Sized)
    splits, names = augmenter.splits, splits_of(stage)
    if splits is None and (splits := training_splits(names, augmenter.settings.splits)) == frozenset():
        raise JobError(
            f"augment: none of the splits ({', '.join(names)}) is for training, so nothing would be augmented. "
            f"Under `augment`, write `splits: [{names[0]}]`, or remove the section."
        )
    return replace(
        augmenter,
        splits=splits,
        overlap=max((window.overlap for window in stage.all(WindowSettings)), default=0),
        check_images=any(settings.check_images for settings in inputs),
        resize=shapes[-1] if shapes and isinstance(shapes[-1], ResizeSettings) else None,
        may_reject=any(settings.max_rejects != 0 for settings in inputs),
        may_become_records=stage.all(Input)[0].may_become_records,
    )


def _batch_bytes(stage: Stage, augmenter: Augmenter) -> int:
    """Of input. More work gives both more batches and larger ones, whichever machine launches the job."""
    times = len(augmenter.copies(next(iter(augmenter.splits or ()), None))) * math.prod(
        (1 - tile.overlap) ** -2 for tile in stage.all(TileSettings)
    )
    work = min(math.sqrt(stage.input_bytes * times * _LEAST_WORK), _MOST_WORK)
    return max(int(work / times), 1)


def _refusals(ledger: Any) -> Any:
    return 0, ledger.details.get(Refusals, Refusals())


def _as_rejects(group: Any) -> Any:
    return functools.reduce(Refusals.merge, group[1], Refusals()).as_rejects()


class _Augment(Counting):
    def __init__(self, work: Location, augmenter: bytes, progress: Progress) -> None:
        super().__init__(work)
        self._packed, self._progress = augmenter, progress

    def setup(self) -> None:
        super().setup()
        self._augmenter = pickle.loads(self._packed)  # builds the recipe

    def process(self, batch: Any, repeat_factors: Any) -> Iterator[Any]:
        clips = sorted(batch[1], key=lambda clip: (refs_of(clip)[0].origin.place, clip.identity, clip.copy))
        augmenter = replace(self._augmenter, repeat_factors=repeat_factors)
        yield from made_once(augmenter, list(tell_apart(clips)), self.ledger, self.work)
        self._progress.report(Phase.AUGMENTING, len(clips))
