"""Clips to splits."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import apache_beam as beam

from ..core.model import Clip
from ..core.settings.split import SplitSettings
from ..stages.split import split_of
from .lineage import Stage
from .window import keyed


class Split(beam.PTransform[Any, Any]):
    """Deals keys out to splits, in these shares. Only the first split is augmented."""

    def __init__(self, shares: Mapping[str, float]) -> None:
        super().__init__()
        self._settings = SplitSettings.checked({"split": shares}, "")

    def expand(self, clips: Any) -> Any:
        stage, shares = Stage.on_clips("Split", clips := keyed(clips), self._settings), self._settings.split
        deal = beam.Map(lambda clip: replace(clip, split=split_of(clip.key or "", shares)))
        return stage.finish(clips | "Deal" >> deal.with_output_types(Clip))


def splits_of(stage: Stage) -> list[str]:
    """The names of those that were dealt before a stage."""
    return list(dict.fromkeys(name for settings in stage.all(SplitSettings) for name in settings.split))
