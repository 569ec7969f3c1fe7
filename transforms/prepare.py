"""What Write needs of the clips that it is given."""

from typing import Any

from ..stages.augment import Augmenter
from ..stages.prepare.classes import Renamer
from .augment import Augment, Unrendered
from .classes import Classes, class_rules
from .lineage import Input, Stage

__all__ = ["class_rules", "finished"]


def finished(clips: Any, jpeg_quality: int) -> Any:
    """The clips with every picture made, and with their labels noted since the last step of a user's own."""
    if _may_have_new_labels(Stage.on_clips("Write", clips)):
        clips |= "NoteClasses" >> Classes.of(None)
    stage = Stage(clips)
    is_video = any(one.source and one.source.is_decoded_in_order for one in stage.all(Input))
    if any(_is_unrendered(parent, is_video) for parent in stage.parents):
        clips |= "Render" >> Augment.of(Augmenter.without_copies(jpeg_quality))
    return clips


def _may_have_new_labels(stage: Stage) -> bool:
    if any(isinstance(fact, Renamer) for fact in stage.facts):
        return False
    return not stage.parents or any(one.output is not stage.given or _may_have_new_labels(one) for one in stage.parents)


def _is_unrendered(stage: Stage, is_video: bool) -> bool:
    facts = [fact for one in (*stage.earlier, stage) for fact in one.facts if isinstance(fact, Augmenter | Unrendered)]
    return isinstance(facts[-1], Unrendered) if facts else is_video
