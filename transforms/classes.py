"""Renames and drops classes, and gathers what it takes to number them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import apache_beam as beam

from ..core.errors import JobError
from ..core.label_map import LabelMap
from ..core.ledger import Ledger
from ..core.model import Clip
from ..core.settings.classes import ClassSettings
from ..core.settings.filter import FilterSettings
from ..stages.frame_store import FrameStore, load
from ..stages.prepare.class_ids import ClassRules
from ..stages.prepare.classes import Renamer, note_labels, with_classes
from .dofns import InBatches
from .lineage import Input, Repeats, Stage


class EarlierClasses(NamedTuple):
    label_map: LabelMap | None
    is_named: bool  # by `previous`; if not, it is the output that is being replaced


class Classes(beam.PTransform[Any, Any]):
    """Renames, merges and drops classes. `settings` are the keys of a job file's `classes`.

    A renamed label has the id -1 until Write, which numbers all the classes.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self._settings, self._earlier = ClassSettings.checked(settings, "classes"), EarlierClasses(None, False)

    @classmethod
    def of(cls, settings: ClassSettings | None, earlier: LabelMap | None = None, is_named: bool = False) -> Self:
        """With no settings, it only notes the labels. `earlier` has ids that must stay."""
        made = cls()
        made._settings, made._earlier = settings or ClassSettings(), EarlierClasses(earlier, is_named)
        return made

    def expand(self, clips: Any) -> Any:
        stage = Stage.on_clips("Classes", clips, self._earlier)
        step, are_copies = len(stage.all(Renamer)), bool(stage.all(Repeats))
        stage.facts.append(renamer := Renamer(self._settings, _given(stage)))

        def relabel(batch: Sequence[Clip], ledger: Ledger, store: FrameStore) -> Iterator[Clip]:
            for given, clip in zip(batch, load(batch), strict=True):
                note_labels(clip, ledger, step)
                yield from with_classes(clip, renamer, ledger, are_copies) if renamer.is_active else [given]

        return stage.finish(stage.apply("Relabel", clips, InBatches(stage.work, relabel), gives=Clip))


def class_rules(stage: Stage) -> ClassRules:
    earlier = next((one for one in stage.all(EarlierClasses) if one.label_map), EarlierClasses(None, False))
    inputs = stage.all(Input)
    is_numbered_by_user = any(one.settings.label_map for one in inputs) and not earlier.is_named
    previous = None if is_numbered_by_user else earlier.label_map
    drops_boxes = any(one.min_box for one in stage.all(FilterSettings))
    return ClassRules(_given(stage), _renamers(stage), previous, earlier.is_named, inputs[0].is_sample, drops_boxes)


def _given(stage: Stage) -> LabelMap | None:
    return next((one.source.label_map for one in stage.all(Input) if one.source and one.source.label_map), None)


def _renamers(stage: Stage) -> list[Renamer]:
    """By step. Branches that have been joined may each have a first step, and then those must agree."""
    steps: dict[int, Renamer] = {}
    for one in stage.earlier:
        for renamer in (fact for fact in one.facts if isinstance(fact, Renamer)):
            if steps.setdefault(len(one.all(Renamer)) - 1, renamer).settings != renamer.settings:
                raise JobError("Branches with different Classes are joined here. Apply one Classes after joining them.")
    return [steps.get(step) or Renamer(ClassSettings()) for step in range(max(steps, default=0) + 1)]
