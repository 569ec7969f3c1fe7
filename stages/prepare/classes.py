"""Renames and drops classes, and notes every label that it meets, so that ids can be settled for the whole set."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ...core.label_map import LabelMap
from ...core.ledger import Ledger, Tally
from ...core.model import NO_CLASS, Clip, edited
from ...core.settings.classes import ClassSettings
from .labels import NO_ID, Label, box_labels, image_labels, relabel_boxes, relabel_images

DROPPED = "class dropped"


class Seen(NamedTuple):
    step: int  # which of a pipeline's Classes steps met it
    is_of_a_box: bool
    label: Label


@dataclass
class SeenLabels(Tally):
    first: dict[Seen, str] = field(default_factory=dict)  # the first file that has each

    def note(self, seen: Seen, file: str) -> None:
        self.first[seen] = min(self.first.get(seen, file), file)

    def merge(self, other: Self) -> Self:
        for seen, file in other.first.items():
            self.note(seen, file)
        return self


class Renamer:
    """One `classes` section. The input's label map says which spellings are one class."""

    def __init__(self, settings: ClassSettings, given: LabelMap | None = None) -> None:
        self.settings, self._given = settings, given
        self._rename = {self.spelling(old): new for old, new in settings.rename.items()}
        self._drop, self._keep = ({*own, *map(self.spelling, own)} for own in (settings.drop, settings.keep))

    @property
    def is_active(self) -> bool:
        return bool(self._rename or self._drop or self._keep)

    def spelling(self, name: str) -> str:
        id = self._given.id_of(name) if self._given else None
        return self._given.names[id] if self._given and id is not None else name

    def new_name(self, name: str) -> str | None:
        """None if the class is dropped."""
        new = self._rename.get(old := self.spelling(name), name)
        if not self._drop.isdisjoint((old, new)) or (self._keep and self._keep.isdisjoint((old, new))):
            return None
        return new

    def __call__(self, label: Label) -> Label | None:
        """A renamed label has no id until Write gives it one."""
        if (new := self.new_name(label.name)) is None:
            return None
        return label if new == label.name else Label(NO_ID, new)

    def of_box(self, label: Label) -> Label | None:
        """A box that has only an id gets that as its name, which it keeps when the ids close up."""
        new = self(label)
        return new and (new if new.name == NO_CLASS else new._replace(text=new.name))


def with_classes(clip: Clip, renamer: Renamer, ledger: Ledger, are_copies: bool) -> Iterator[Clip]:
    """The loaded clip, unless it was an example of dropped classes and of nothing else."""
    frames = []
    for frame in relabel_images(clip.frames, renamer):
        ledger.drop(DROPPED, 0, (name for name in frame.classes() if renamer.new_name(name) is None), are_copies)
        frames.append(edited(frame, objects=tuple(relabel_boxes(one, renamer.of_box) for one in frame.objects)))
    has_lost_all = any(map(image_labels, clip.frames)) and not any(map(image_labels, frames))
    if has_lost_all and not any(frame.box_count for frame in clip.frames):
        ledger.drop(DROPPED, len(frames), (), are_copies)
    else:
        yield edited(clip, frames=tuple(frames))


def note_labels(clip: Clip, ledger: Ledger, step: int) -> None:
    tally = ledger.of(SeenLabels)
    for frame in clip.frames:
        of_boxes = box_labels(frame.objects[0]) if frame.objects else []
        for is_of_a_box, labels in ((True, of_boxes), (False, image_labels(frame))):
            for label in set(labels):
                tally.note(Seen(step, is_of_a_box, label), frame.origin.file)
