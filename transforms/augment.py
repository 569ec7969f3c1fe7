"""Clips to their augmented copies."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import apache_beam as beam

from ..augment.settings import AugmentSettings
from ..core.ledger import Ledger
from ..core.model import Clip
from ..core.progress import Phase, Progress
from ..core.settings.output import OutputSettings
from ..core.settings.window import WindowSettings
from ..core.storage.location import Location
from ..stages.augment import Augmenter
from ..stages.checks import ClipCounts, check_input, check_splits
from ..stages.frame_store import FrameStore, refs_of
from ..stages.resume import made_once
from ..stages.window import tell_apart
from .dofns import Counting, InBatches, Shuffle
from .lineage import Input, Repeats, Stage
from .split import splits_of
from .window import keyed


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
        inputs, splits, windows = (
            [one.settings for one in stage.all(Input)],
            splits_of(stage),
            stage.all(WindowSettings),
        )
        augmenter = replace(
            self._augmenter,
            splits=frozenset(splits[:1]) or None,
            overlap=max((window.overlap for window in windows), default=0),
            check_images=any(settings.check_images for settings in inputs),
        )
        stage.facts.append(augmenter)
        size, progress, packed = stage.part_bytes, stage.progress, pickle.dumps(augmenter)
        wanted = [] if stage.all(Input)[0].is_sample else splits
        cuts_windows, is_first = any(window.size for window in windows), len(stage.all(Augmenter)) == 1

        def address(batch: Sequence[Clip], ledger: Ledger, store: FrameStore) -> Iterator[tuple[int, Clip]]:
            for clip in map(store.keep, batch):  # neighbours in the input go together, to be read together
                ledger.of(ClipCounts).by_split[clip.split] += 1
                yield refs_of(clip)[0].origin.place // size, clip

        def check(ledger: Any) -> Any:
            counts = ledger.of(ClipCounts).by_split
            check_input(ledger, inputs, cuts_windows, pickle.loads(packed).recipe)
            check_splits(ledger, wanted, counts)
            progress.report(Phase.AUGMENTING, planned=counts.total() if is_first else 0)
            return True

        batches = stage.apply("Address", clips, InBatches(stage.work, address)) | Shuffle()
        checked = stage.total("Input") | "Check" >> beam.Map(check)
        folder = stage.work / f"augmented/{len(clips.pipeline.applied_labels)}"  # its own, and the same in a rerun
        dofn = _Augment(folder, packed, progress)
        return stage.finish(stage.apply("Augment", batches, dofn, beam.pvalue.AsSingleton(checked), gives=Clip))


class _Augment(Counting):
    def __init__(self, work: Location, augmenter: bytes, progress: Progress) -> None:
        super().__init__(work)
        self._packed, self._progress = augmenter, progress

    def setup(self) -> None:
        super().setup()
        self._augmenter = pickle.loads(self._packed)  # builds the recipe

    def process(self, batch: Any, _checked: bool) -> Iterator[Any]:
        clips = sorted(batch[1], key=lambda clip: (refs_of(clip)[0].origin.place, clip.identity, clip.copy))
        yield from made_once(self._augmenter, list(tell_apart(clips)), self.ledger, self.work)
        self._progress.report(Phase.AUGMENTING, len(clips))
