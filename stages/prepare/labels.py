"""The class labels of a frame, on its boxes and on its whole image, in one form."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ...core.errors import JobError
from ...core.model import NO_CLASS, Frame, Objects, edited
from ...core.values import Features, ints, kind, texts
from ...records.features import IMAGE_CLASSES

NO_ID = -1


class Label(NamedTuple):
    id: int = NO_ID
    text: str = ""

    @property
    def name(self) -> str:
        """As the ledger and a job file call it."""
        return self.text or (NO_CLASS if self.id == NO_ID else str(self.id))


Relabel = Callable[[Label], Label | None]  # None drops it


def box_labels(objects: Objects) -> list[Label]:
    return _paired(objects.class_ids, objects.class_names, len(objects))


def image_labels(frame: Frame) -> list[Label]:
    return [label for features in (frame.extras, frame.context) for *_, labels in _held(features) for label in labels]


def relabel_boxes(objects: Objects, relabel: Relabel) -> Objects:
    """The same objects if nothing changes."""
    before = box_labels(objects)
    if (after := list(map(relabel, before))) == before:
        return objects
    if None in after:
        objects = objects.select([label is not None for label in after])
    ids, names = [label.id for label in after if label], [label.text for label in after if label]
    has_ids = bool(objects.class_ids) or any(id != NO_ID for id in ids)
    return edited(objects, class_ids=tuple(ids) if has_ids else (), class_names=tuple(names) if any(names) else ())


def relabel_images(frames: Sequence[Frame], relabel: Relabel) -> list[Frame]:
    """Frames that share a context go on sharing one."""
    contexts = {id(frame.context): frame.context for frame in frames}
    contexts = {key: _relabelled(context, relabel) for key, context in contexts.items()}
    done = []
    for frame in frames:
        extras, context = _relabelled(frame.extras, relabel), contexts[id(frame.context)]
        is_same = extras is frame.extras and context is frame.context
        done.append(frame if is_same else edited(frame, extras=extras, context=context))
    return done


def _paired(ids: Sequence[int], names: Sequence[str], count: int) -> list[Label]:
    return list(map(Label, ids or [NO_ID] * count, names or [""] * count))


def _held(features: Features) -> Iterator[tuple[str | None, str | None, list[Label]]]:
    """Each list of whole-image labels, after the features that hold its ids and its texts."""
    for id_name, text_name in IMAGE_CLASSES:
        if id_name not in features and text_name not in features:
            continue
        stored, named = features.get(id_name, []), features.get(text_name, [])
        ids = ints(stored).tolist() if kind(stored) == "int64" else []
        names = texts(named) if kind(named) == "bytes" else []
        if (ids or names) and (not ids or not names or len(ids) == len(names)):
            has_room_for_texts = bool(names) or (text_name != id_name and not len(named))
            labels = _paired(ids, names, len(ids or names))
            yield id_name if ids else None, text_name if has_room_for_texts else None, labels


def _relabelled(features: Features, relabel: Relabel) -> Features:
    for id_name, text_name, before in list(_held(features)):
        if (after := list(map(relabel, before))) == before:
            continue
        rows, kept = [row for row, label in enumerate(after) if label], [label for label in after if label]
        folder = (id_name or text_name or "").rpartition("/")[0]
        features = features | {  # such as their confidences
            name: [values[row] for row in rows] if isinstance(values, list) else values[rows]
            for name, values in features.items()
            if (name in (id_name, text_name) or (folder and name.startswith(f"{folder}/")))
            and len(values) == len(after)
        }
        if text_name and any(label.text for label in after + before if label):
            features[text_name] = [label.text.encode(errors="backslashreplace") for label in kept]
        if id_name:
            features[id_name] = ints([label.id if text_name else _id_alone(label, id_name) for label in kept])
    return features


def _id_alone(label: Label, feature: str) -> int:
    if label.id == NO_ID and label.text:
        if not label.text.isdecimal():
            raise JobError(
                f"classes.rename: the feature {feature!r} holds ids and has no place for a name such as "
                f"{label.text!r}. Rename its classes to ids, like `rename: {{3: 1}}`."
            )
        return int(label.text)
    return label.id
