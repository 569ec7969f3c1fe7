"""What reading the input shows about it, for the checks that come before any pixel is touched."""

from collections import Counter
from dataclasses import dataclass

from ..core.ledger import Tally, counter
from ..core.model import Frame
from ..records.features import ParsedRecord
from ..records.frames import standard_form


@dataclass
class InputFacts(Tally):
    layouts: Counter[tuple[str, str, str]] = counter()  # name, form and image
    features: Counter[tuple[tuple[str, str], ...]] = counter()  # the names and kinds that a record has
    unmovable: Counter[str] = counter()  # features that seem to point into the image, and would not follow it
    uncuttable: Counter[str] = counter()  # feature lists that do not have a step for each frame
    box_counts: Counter[tuple[int, bool]] = counter()  # of a frame, and whether its lists have a prefix of their own
    one_for_each_box: Counter[str] = counter()  # frames in which a feature that is not the boxes' is as long
    one_for_each_of_several: Counter[str] = counter()  # those of them that have more than one box
    other_length: Counter[str] = counter()  # frames with boxes in which it is neither as long nor empty
    layers: int = 0
    keypoints: Counter[tuple[tuple[str, ...], int]] = counter()  # their names and number
    classes: Counter[tuple[int, str]] = counter()  # each id with its text, or with ""

    def count_record(self, parsed: ParsedRecord) -> None:
        layout, signature = parsed.layout, parsed.signature
        self.layouts[layout.outline] += 1
        self.features[signature.context + (signature.lists or ())] += 1
        self.unmovable.update(set(parsed.unmovable()))
        self.uncuttable.update(name for name, steps in parsed.parts.loose.items() if steps and name not in layout.kept)
        for frame in parsed.frames if layout.box_sets and layout.name != "tfds" else ():
            if count := len(frame.boxes[0]):
                first = layout.box_sets[0]
                has_classes = first.label in frame.features or first.text in frame.features
                self.box_counts[count, bool(first.prefix) and has_classes] += 1
                for name in layout.unclaimed:
                    if (length := parsed.length(frame, name)) == count:
                        self.one_for_each_box[name] += 1
                        self.one_for_each_of_several[name] += count > 1
                    elif length:
                        self.other_length[name] += 1

    def count_frame(self, frame: Frame) -> None:
        if frame.form is None:
            self.layouts[standard_form().layout.outline] += 1
        self.layers += len(frame.layers)
        for objects in frame.objects:
            if objects.keypoints is not None and objects.keypoints.size:
                self.keypoints[objects.keypoint_names, objects.keypoints.shape[1]] += 1
        self.classes.update(class_pairs(frame))


def class_pairs(frame: Frame) -> list[tuple[int, str]]:
    """The id of each of its labels, with the text if it has one."""
    labels = frame.objects[0] if frame.objects else None
    return list(zip(labels.class_ids, labels.class_names or [""] * len(labels), strict=False)) if labels else []
