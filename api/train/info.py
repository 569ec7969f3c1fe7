"""All that a reader knows about a dataset before it gives the first element."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

from ..core.errors import DataError
from ..core.label_map import LabelMap
from ..core.manifest import FeatureFacts, ImageFacts, RecordLayout
from ..core.model import NO_CLASS
from ..core.settings.layout import LayoutMapping
from ..records.features import IMAGE_CLASSES
from ..records.layout.box_set import BoxSet
from ..records.layout.detect import Signature, find_layout, without_step
from ..records.parser import Parser
from .record_file import RecordFile


@dataclass
class DatasetInfo:
    """From the manifest of an output, or from a pass over other records."""

    path: str
    files: list[RecordFile]
    parser: Parser
    stored: RecordLayout
    images: ImageFacts
    feature_facts: FeatureFacts
    label_map: LabelMap | None
    classes_read: Iterable[str] | None  # by the job that wrote it; None if no job did
    needs_parser: bool = False  # some record is right only as the parser mends it, which graph ops do not

    def __post_init__(self) -> None:
        self.context, self.lists = self.feature_facts.context, self.feature_facts.lists
        self.is_windows = self.stored.name == "windows"
        self._mapping = self.parser.layout if isinstance(self.parser.layout, LayoutMapping) else LayoutMapping()
        image = self.stored.image
        signature = Signature(
            tuple((name, facts.type) for name, facts in self.context.items()),
            tuple((name, facts.type) for name, facts in self.lists.items()) or None,
            stacked=(image,) if image in self.context and self.images.most_frames > 1 else (),
        )
        named = f"*/{image}" if self.stored.form == "numbered" else image
        self.layout = find_layout(signature, self._mapping.model_copy(update={"image": named}))
        self.is_clips = self.layout.is_sequence
        self.features = self.context | self.lists
        if self.layout.form == "numbered":
            self.features = {without_step(name): facts for name, facts in self.features.items()}
        sets = [one for one in self.layout.box_sets if self.images.box_set in (None, one.coordinates[0])]
        self.box_set: BoxSet | None = sets[0] if self.images.most_boxes else None

    @property
    def positions(self) -> tuple[str, ...]:
        """The features that point into the image. As stored, they are wrong once pixels have moved."""
        layout = self.layout
        return *layout.spatial, *layout.layers, *(name for box_set in layout.box_sets for name in box_set.moved)

    def has(self, name: str | None) -> bool:
        return name in self.features and self.features[name].type != "none"

    def holds_numbers(self, name: str | None) -> bool:
        """A feature of mixed types counts, so that it is refused by name and not passed over."""
        return name in self.features and self.features[name].type in ("int64", "float", "mixed")

    def is_by_frame(self, name: str) -> bool:
        """Else the feature is about the whole record."""
        box_set, form = self.box_set, self.layout.form
        if form == "stack":  # nothing says how a feature is cut, but for what the layout knows of it
            return name == self.layout.image or bool(box_set and name in (*box_set.coordinates, *box_set.lists))
        return name in self.lists if form == "steps" else form != "numbered" or f"0/{name}" in self.context

    def values_for_a_box(self, name: str) -> int:
        """The most that one of the box set's lists has; 0 if the list is always empty, or was made by the job."""
        return int(self.images.most_values_for_a_box.get(self.box_set.lists.get(name, ""), 0)) if self.box_set else 0

    @property
    def image_class(self) -> tuple[str | None, str | None]:
        """The features with the id and the text of a whole image's or clip's class."""
        of_boxes = {name for box_set in self.layout.box_sets for name in box_set.lists}
        for id, text in ((self._mapping.label, None), *IMAGE_CLASSES):
            if id not in of_boxes and (self.holds_numbers(id) or self.has(text)):
                is_named = self.has(text) and not self.holds_numbers(text) and self._unnumbered("images")
                return id if self.holds_numbers(id) else None, text if is_named else None
        return None, None

    @property
    def box_class(self) -> tuple[str | None, str | None]:
        """The features with a box's id and, if some boxes have only that, its text."""
        if not self.box_set:
            return None, None
        label, text = self.box_set.label, self.box_set.text
        named = [name for name in (text, label) if self.has(name) and not self.holds_numbers(name)]
        id = label if self.images.boxes_with_id and self.holds_numbers(label) else None
        return id, named[0] if named and self._unnumbered("boxes") else None

    def numbers(self, of: str) -> dict[str, int]:
        """Ids for the classes of "boxes" or "images" that the records give as text alone."""
        names = self._unnumbered(of)
        found = {name: self.label_map.id_of(name) if self.label_map else None for name in names}
        if None not in found.values():
            return cast(dict[str, int], found)
        unknown = [name for name, id in found.items() if id is None]
        if self.classes_read is None:  # numbers of our own would differ between files that lack different classes
            raise DataError(
                f"The {of} in {self.path} have classes with a name and no id: {unknown[:20]}. Give label_map=, the "
                "same for every split: a list of all the names, which count from 1, or the path of a label map."
            )
        if (self.box_class if of == "boxes" else self.image_class)[0]:
            raise DataError(
                f"Some {of} in {self.path} have class ids, and others only a text, such as {unknown[0]!r}, that no "
                "label map numbers. Run the job again with an input.label_map that names every class."
            )
        # Also those that were read and never written, so that the numbers do not depend on the recipe.
        every = {*names, *(self.classes_read if of == "boxes" else ())} - {NO_CLASS}
        return {name: id for id, name in enumerate(sorted(every), 1)}

    def class_names(self) -> dict[int, str]:
        numbered = {id: name for name, id in self.numbers("boxes" if self.box_set else "images").items()}
        if self.label_map and all(self.label_map.id_of(name) == id for id, name in numbered.items()):
            return dict(self.label_map.names)
        return numbered

    def _unnumbered(self, of: str) -> list[str]:
        return [name for name in self.images.classes_without_id[of] if name not in (NO_CLASS, "")]
