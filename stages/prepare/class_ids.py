"""Settles the one label map of a job, from every label in the set."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ...core.errors import DataError, JobError, suggestion
from ...core.label_map import LabelMap
from ...core.ledger import Ledger
from ...core.model import NO_CLASS, Clip, edited
from ...records.frames import is_window
from ..checks import _check_lists as check_lists
from .classes import Renamer, SeenLabels
from .labels import NO_ID, Label, relabel_boxes, relabel_images

T = TypeVar("T")
Files = Mapping[Label, str]  # the first file that has each label

_NAMESAKES = 0.01  # so many of the whole-image classes may share a name, as ImageNet's two cranes do


@dataclass(frozen=True)
class Numbering:
    """Puts the settled ids on a clip's labels."""

    label_map: LabelMap | None
    boxes: Mapping[Label, int] = field(default_factory=dict)  # only the labels whose id changes
    images: Mapping[Label, int] = field(default_factory=dict)
    by_old_id: Mapping[int, int] = field(default_factory=dict)  # for further sets of boxes, such as predictions

    def __call__(self, clip: Clip) -> Clip:
        # The Object Detection API's sequence decoder looks a box up by its name, and never by its display name.
        by_name = bool(self.label_map and self.label_map.display_names) and is_window(clip)
        if not self.boxes and not self.images and not by_name:
            return clip
        frames = relabel_images(clip.frames, lambda label: label._replace(id=self.images.get(label, label.id)))
        for at, frame in enumerate(frames):
            first = [relabel_boxes(objects, self._of_box) for objects in frame.objects[:1]]
            first = [relabel_boxes(objects, self._by_name) for objects in first] if by_name else first
            others = [relabel_boxes(objects, self._of_other_box) for objects in frame.objects[1:]]
            frames[at] = edited(frame, objects=(*first, *others))
        return edited(clip, frames=tuple(frames))

    def _of_box(self, label: Label) -> Label:
        return Label(self.boxes[label], label.text) if label in self.boxes else label

    def _by_name(self, label: Label) -> Label:
        return label._replace(text=self.label_map.names.get(label.id, label.text)) if self.label_map else label

    def _of_other_box(self, label: Label) -> Label:
        id = self.label_map.id_of(label.text) if self.label_map else None
        return label._replace(id=self.by_old_id.get(label.id, NO_ID) if id is None else id)


@dataclass(frozen=True)
class ClassRules:
    """All that is known at launch about the classes."""

    given: LabelMap | None = None  # the input's
    renamers: Sequence[Renamer] = ()  # one for each Classes step
    previous: LabelMap | None = None
    is_previous_named: bool = False  # False if it is only the output that is being replaced
    is_sample: bool = False  # then a class may be missing by chance
    is_filtered: bool = False  # whether a Filter drops boxes too

    def decide(self, ledger: Ledger) -> Numbering:
        """Raises DataError if an id or a name has two meanings, and JobError if `classes` names no class."""
        if self.is_filtered or any(one.settings.drop or one.settings.keep for one in self.renamers):
            check_lists(ledger, drops_boxes=True, cuts_windows=False)
        seen: dict[tuple[int, bool], dict[Label, str]] = defaultdict(dict)
        for (step, is_of_a_box, label), file in sorted(ledger.of(SeenLabels).first.items()):
            seen[step, is_of_a_box][label] = file
        of_boxes, of_images = ([seen[step, kind] for step in range(len(self.renamers))] for kind in (True, False))
        is_shared = self._share_ids(of_boxes, of_images)
        main = _Classes(self._given_for({**of_boxes[0], **of_images[0]} if is_shared else of_boxes[0]))
        apart = _Classes(LabelMap({}))  # whole-image labels that have ids of their own
        is_touched = any(
            renamer(label) != label for renamer, own in zip(self.renamers, of_images, strict=True) for label in own
        )
        for step, (renamer, boxes, images) in enumerate(zip(self.renamers, of_boxes, of_images, strict=True)):
            main.take(boxes, images if is_shared else {}, is_settled=step == 0)
            apart.take({}, images if is_touched and not is_shared else {}, is_settled=False)
            if not self.is_sample:
                _check_names(renamer, boxes, images, main.map)
            main.rename(renamer)
            apart.rename(renamer)
        if previous := self._previous_for(main.map):
            main.follow(previous)
        changes = main.changes()
        by_old_id = {label.id: changes.get(label, label.id) for label in main.names if label.id != NO_ID}
        return Numbering(
            main.map if main.map.names else None, changes, changes if is_shared else apart.changes(), by_old_id
        )

    def _share_ids(self, of_boxes: Sequence[Files], of_images: Sequence[Files]) -> bool:
        """Whether the label map is about the whole-image labels too."""
        if all(label.name == NO_CLASS for label in itertools.chain(*of_boxes)):
            return True
        return all(self.given and self.given.id_of(label.text) == label.id for label in of_images[0])

    def _given_for(self, labels: Files) -> LabelMap:
        """A list of names has no ids of its own, so it starts at 0 where the records do."""
        given, numbered = self.given or LabelMap({}), [label for label in labels if label.id != NO_ID]
        if given.kind != "pbtxt" and numbered and all(given.id_of(text) == id + 1 for id, text in numbered):
            return _renumbered(given, {id: id - 1 for id in given.names})
        return given

    def _previous_for(self, own: LabelMap) -> LabelMap | None:
        """The output being replaced counts only if it is of the same classes."""
        if not self.previous or self.is_previous_named:
            return self.previous
        earlier, now = set(self.previous.names.values()), set(own.names.values())
        is_changed = any(one.new_name(name) != name for one in self.renamers for name in earlier - now)
        return None if is_changed or earlier.isdisjoint(now) else self.previous


class _Classes:
    """One set of classes, on its way through a pipeline."""

    def __init__(self, given: LabelMap) -> None:
        self.map = given
        self.names: dict[Label, str] = {}  # the class of each label that the frames now have

    def changes(self) -> dict[Label, int]:
        ids = {name: id for id, name in self.map.names.items()}
        return {label: ids[name] for label, name in self.names.items() if ids[name] != label.id}

    def take(self, of_boxes: Files, of_images: Files, is_settled: bool) -> None:
        """Take in the labels that are new. Their own ids hold, unless `is_settled` and the map has their names."""
        known, files = self.map, {**of_images, **of_boxes}
        new = {
            label: Label(label.id if 0 <= label.id < 2**31 else NO_ID, label.text.replace("\0", "").strip())
            for label in files
            if label not in self.names
        }
        claims: dict[Label, Label] = {}
        for label, (id, text) in new.items():
            listed = known.id_of(text)
            if text and id != NO_ID:
                is_listed = listed is not None and (is_settled or listed == id)
                claims[label] = (
                    Label(listed, known.names[listed]) if is_listed and listed is not None else Label(id, text)
                )
        claims = claims if of_boxes else _namesakes_told_apart(claims)
        kept = {label: name for label, name in self.names.items() if label in files}
        _check_conflicts(claims, files)
        names = dict(claims.values())
        claimed = set(names.values())
        names |= {id: name for id, name in known.names.items() if id not in names and name not in claimed}
        ids = {name: id for id, name in names.items()}
        self.names = kept | {label: claim.text for label, claim in claims.items()}
        for label, (id, text) in new.items():
            if id != NO_ID and not text:
                self.names[label] = names.setdefault(id, f"id {id}" if str(id) in ids else str(id))
            elif id == NO_ID and text and text != NO_CLASS:
                listed = None if text in ids else known.id_of(text)
                self.names[label] = text if listed is None else known.names[listed]
        last = sorted(set(self.names.values()) - set(names.values()))
        names |= dict(enumerate(last, max(names, default=0) + 1))
        same = _renumbered(known, {id: id for id, name in known.names.items() if names.get(id) == name})
        self.map = replace(same, names=dict(sorted(names.items())))

    def rename(self, renamer: Renamer) -> None:
        """If a class is renamed or dropped, the ids close up. A merged class has the place of its first member."""
        if not renamer.is_active:
            return
        outcomes: dict[str, str | None] = {}
        for label, name in self.names.items():
            outcome = name if (new := renamer.new_name(label.name)) == label.name else new
            if outcomes.setdefault(name, outcome) != outcome:
                raise JobError(
                    f"classes: some labels of {name!r} have only its id, or another spelling, so they would not change "
                    "with the rest. Give input.label_map, which names them all."
                )
        if (nameless := renamer.new_name(NO_CLASS)) not in (None, NO_CLASS):
            outcomes[NO_CLASS] = nameless
        after = {id: outcomes.get(name, renamer.new_name(name)) for id, name in self.map.names.items()}
        names = {Label(NO_ID, nameless): nameless} if nameless and NO_CLASS in outcomes else {}
        for label, name in self.names.items():
            if outcome := outcomes[name]:
                names |= dict.fromkeys(_forms(label, renamer), outcome)
        self.names = names
        if after != self.map.names or NO_CLASS in outcomes:
            order = dict.fromkeys(filter(None, [*after.values(), *names.values()]))
            ids = {name: id for id, name in enumerate(order, 0 if 0 in after else 1)}
            same = {id: ids[name] for id, name in after.items() if name and name == self.map.names[id]}
            moved = _renumbered(self.map, {id: ids[name] for id, name in after.items() if name})
            display_names = _renumbered(self.map, same).display_names
            self.map = replace(moved, names={id: name for name, id in ids.items()}, display_names=display_names)

    def follow(self, previous: LabelMap) -> None:
        """A class that has gone stays in the map, so that its id never gets another meaning."""
        earlier, free = {name: id for id, name in previous.names.items()}, itertools.count(max(previous.names) + 1)
        own = _renumbered(
            self.map, {id: earlier[n] if n in earlier else next(free) for id, n in self.map.names.items()}
        )
        names = dict(sorted((previous.names | own.names).items()))
        display_names, keypoints = previous.display_names | own.display_names, previous.keypoints | own.keypoints
        self.map = replace(own, names=names, display_names=display_names, keypoints=keypoints)


def _forms(label: Label, renamer: Renamer) -> set[Label]:
    """What a label may have become: on a box, on an image, and in a feature that holds only ids."""
    forms = {form for form in (renamer.of_box(label), renamer(label)) if form}
    return forms | {Label(int(form.text)) for form in forms if not label.text and form.text.isdecimal()}


def _renumbered(given: LabelMap, new_ids: Mapping[int, int]) -> LabelMap:
    """With only these classes."""

    def moved(by_id: Mapping[int, T]) -> dict[int, T]:
        return {new: by_id[old] for old, new in new_ids.items() if old in by_id}

    return replace(
        given,
        names=moved(given.names),
        display_names=moved(given.display_names),
        keypoints=moved(given.keypoints),
        parents=moved(given.parents),
    )


def _namesakes_told_apart(claims: dict[Label, Label]) -> dict[Label, Label]:
    ids = defaultdict(set)
    for id, name in claims.values():
        ids[name].add(id)
    shared = {name for name, own in ids.items() if len(own) > 1}
    if len(shared) > _NAMESAKES * len(ids):
        return claims
    return {label: Label(id, f"{name} ({id})" if name in shared else name) for label, (id, name) in claims.items()}


def _check_conflicts(claims: Mapping[Label, Label], files: Files) -> None:
    by_id: dict[int, Label] = {}
    by_name: dict[str, Label] = {}
    for label, claim in claims.items():
        for other in (by_id.setdefault(claim.id, label), by_name.setdefault(claim.text, label)):
            if claims[other] != claim:
                raise DataError(
                    f"The class ids disagree: {other.text!r} is {claims[other].id} in {files[other]}, and "
                    f"{label.text!r} is {claim.id} in {files[label]}. Nothing was written. To number the classes by "
                    "their names, list them all in a file, one on each line, and under `input` write "
                    "`label_map: classes.txt`."
                )


def _check_names(renamer: Renamer, of_boxes: Files, of_images: Files, listed: LabelMap) -> None:
    settings = renamer.settings
    known = {label.name for label in (*of_boxes, *of_images)} | set(listed.names.values())
    after = known | set(settings.rename.values())
    for key, names, among in (
        ("rename", settings.rename, known),
        ("drop", settings.drop, after),
        ("keep", settings.keep, after),
    ):
        for name in names:
            if name not in among and renamer.spelling(name) not in among:
                some = ", ".join(map(repr, sorted(known)[:20])) + ", ..." * (len(known) > 20)
                hint = suggestion(name, among) or (f" It has {some}." if known else " It has no classes at all.")
                raise JobError(f"classes.{key}: the input has no class {name!r}.{hint}")
    for what, own, other in (("box", of_boxes, of_images), ("whole-image label", of_images, of_boxes)):
        if settings.keep and own and other and not any(map(renamer, own)):
            raise JobError(
                f"classes.keep: the input has boxes and whole-image labels, and no {what} would be left. "
                f"Keep some, such as {min(own).name!r}, or name the others in classes.drop instead."
            )
