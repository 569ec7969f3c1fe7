"""What is wrong with records that a run accepts, and would still trouble a trainer."""

import reprlib
from collections import defaultdict
from collections.abc import Iterator

from ...core.copies.signature import signature_of
from ...core.errors import JobError
from ...core.label_map import LabelMap
from ...core.model import NO_CLASS, Clip, Frame, Origin
from ...core.values import Values, kind, same, texts
from ...records.features import IMAGE_CLASSES
from ...records.frames import to_features
from ...records.layout.image_metadata import describe
from ...stages import checks
from . import label_quality
from .tally import Tally, Thumbnail

_STORED = "A run stores the true value."
ADVICE = label_quality.ADVICE | {
    "a job must be told": "The job file below has the likeliest answer. Check it.",
    "zero-area box": "A run drops these boxes, and counts them.",
    "wrong stored size": f"{_STORED} Check that the boxes were divided by the true size.",
    "wrong stored channels": _STORED,
    "wrong stored format": _STORED,
    "wrong stored sha256": _STORED,
    "EXIF orientation": "Decoders disagree about which way up these are. A run that augments them settles it.",
    "class id 0": "The TF Object Detection API keeps 0 for the background. Number the classes from 1.",
    "box without a class": "Give each box an id or a text, or name the feature in input.layout.label.",
    "one id with several texts": "Give each class one id and one text where the records are made.",
    "one text with several ids": "Give each class one id and one text where the records are made.",
    "class differs from the label map": "Use the label map that the records were made with.",
    "feature that would not move": "A recipe that moves pixels is refused until input.layout says what it is.",
    "feature with several types": "No one parser can read it. Write it with one type, or name it in input.layout.drop.",
    "repeated id": "Evaluation takes these for one image. A run that makes several copies gives each frame a new id.",
    "repeated filename": "Windows reject frames that share a name. If each file is a clip, set window.key_from: file.",
    "repeated image": "A job that deals out splits keeps them together. They still count twice in training.",
    "near-copy": "A job that deals out splits keeps them together. They still count twice in training.",
}
_WRONG = {"height": "size", "width": "size", "shape": "size"}
_OF_THE_DETECTION_API = ("tfod", "tfod_sequence", "context_rcnn")

_short = reprlib.Repr()
_short.maxstring = 70


def look_at(clip: Clip, empty_boxes: list[str], unmovable: list[str], tally: Tally) -> None:
    """Each problem counts once for a record."""
    origin = clip.origin
    found: dict[str, str] = {}
    if empty_boxes:
        found["zero-area box"] = f"{len(empty_boxes)} of class {_shown(sorted(set(empty_boxes)))}"
    if unmovable:
        found["feature that would not move"] = _shown(unmovable)
    for step, frame in enumerate(clip.frames):
        tally.seen.images[_format(frame), *frame.image[1:5]] += 1
        tally.seen.boxes_in_a_frame[frame.box_count] += 1
        for problem, detail in (
            *_image_faults(frame),
            *_class_faults(frame, origin, tally),
            *label_quality.box_faults(frame),
        ):
            found.setdefault(problem, f"in step {step}, {detail}" if clip.frames[1:] else detail)
        tally.seen.count_contents(frame)
        if not frame.box_count:
            tally.seen.image_classes.update(_image_classes(frame))
    if len(clip.frames) == 1 and not (still := clip.frames[0]).sequence:  # a video's frames are meant to be alike
        tally.pictures.append(Thumbnail(origin, still.name or "", still.picture.digest, signature_of(still.picture)))
    for problem, detail in found.items():
        tally.note(problem, origin, detail)


def look_at_whole(tally: Tally, label_map: LabelMap | None) -> None:
    """The problems that no one record shows."""
    by_id, by_text = defaultdict(list), defaultdict(list)
    for (number, text), origin in tally.classes.items():
        if text:
            by_id[number].append(text)
            by_text[text].append(number)
            if by_id[number][1:]:
                tally.note("one id with several texts", origin, f"{number} is {_shown([text, by_id[number][0]])}")
            if by_text[text][1:]:
                tally.note("one text with several ids", origin, f"{_shown([text])} is {number} and {by_text[text][0]}")
            if label_map and label_map.kind == "pbtxt" and label_map.id_of(text) != number:
                detail = f"{_shown([text])} is {number} here and {label_map.id_of(text) or 'missing'} there"
                tally.note("class differs from the label map", origin, detail)
    for pair in label_quality.likely_typos(tally.ledger.boxes.read.keys() | tally.seen.image_classes.keys()):
        tally.note("class names one typo apart", None, _shown(list(pair)))
    kinds = defaultdict(list)
    for (name, is_list, of), feature in sorted(tally.features.items()):
        if of != "none":
            kinds[name, is_list].append(f"{of} in {feature.records:,}")
    for (name, _), each in kinds.items():
        if each[1:]:
            tally.note("feature with several types", None, f"{_shown([name])} is {' and '.join(each)} of the records")
    try:
        checks.check_one_layout(tally.ledger)
    except JobError as error:
        tally.note("mixed layouts", None, str(error))


def _format(frame: Frame) -> str:
    if frame.picture.is_encoded:
        return frame.image.format
    return str(frame.form.raw) if frame.form else "video"


def _image_faults(frame: Frame) -> Iterator[tuple[str, str]]:
    written = to_features(frame) if frame.form else None
    for name, role in written.derived.items() if written else ():
        assert written
        stored = frame.value(name)
        true = describe(role, stored, written.image, written.features[written.layout.image])
        if not same(stored, true) and [text.lower() for text in texts(stored)] != texts(true):
            yield f"wrong stored {_WRONG.get(role, role)}", f"{name!r} is {_values(stored)}, not {_values(true)}"
    if frame.image.orientation != 1:
        meant = "as shown" if frame.picture.is_turned else "as stored"
        yield "EXIF orientation", f"it is {frame.image.orientation}, and the picture is taken {meant}"


def _class_faults(frame: Frame, origin: Origin, tally: Tally) -> Iterator[tuple[str, str]]:
    if not frame.objects or not len(objects := frame.objects[0]):
        return
    for pair in zip(objects.class_ids, objects.class_names, strict=False):
        tally.classes.setdefault(pair, origin)
    if frame.form and objects.class_ids and objects.class_names:
        tally.seen.id_features[frame.form.layout.box_sets[0].label] += 1
    if frame.form and frame.form.layout.name in _OF_THE_DETECTION_API:
        box_set = frame.form.layout.box_sets[0]
        if 0 in objects.class_ids:
            yield "class id 0", f"object {objects.class_ids.index(0)} of {box_set.label!r}"
        if NO_CLASS in (classes := objects.classes) and not _image_classes(frame):
            yield "box without a class", f"object {classes.index(NO_CLASS)} of {box_set.coordinates[0]!r}"


def _image_classes(frame: Frame) -> list[str]:
    found = (frame.value(name) for id, text in IMAGE_CLASSES for name in (text, id))
    return next((texts(v) for v in found if len(v) == 1 and kind(v) != "float" and len(texts(v)[0]) < 200), [])


def _shown(names: list[str]) -> str:
    return " and ".join(map(_short.repr, names[:4])) + (" and more" if names[4:] else "")


def _values(values: Values) -> str:
    if not len(values):
        return "empty"
    return _shown(texts(values[:5])) if isinstance(values, list) else "x".join(texts(values[:5]))
