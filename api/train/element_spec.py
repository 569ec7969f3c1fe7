"""Which keys an element has, in which shapes, and from which features. `load` and `Dataset` both follow this."""

from ..core.errors import DataError, JobError, suggestion
from ..core.model import IS_CROWD, TRACK
from .info import DatasetInfo
from .options import Options

IS_ANNOTATED = "region/is_annotated"


class ElementSpec:
    def __init__(self, info: DatasetInfo, options: Options) -> None:
        self.info, self.options = info, options
        images, box_set = info.images, info.box_set
        self.frames = images.most_frames if info.is_windows else images.frames  # None: as many as a record has
        self.most_boxes = images.most_boxes
        self.shape = (*(options.size or (images.height, images.width)), options.channels or images.channels or 3)
        self.bits = max(images.seen["bits"])
        self._check()
        self.masks = box_set.masks if options.masks and box_set else None
        self.keypoints: tuple[str, ...] = ()  # the features of x, y and, if there is one, the visibility
        if box_set and box_set.keypoints and info.values_for_a_box(box_set.keypoints[0]):
            visibility = box_set.feature("keypoint/visibility") or ""
            self.keypoints = (*box_set.keypoints, *filter(info.holds_numbers, [visibility]))
        self.is_crowd, self.track_ids = self._one_number_each(IS_CROWD), self._one_number_each(TRACK)
        self.classes = {"boxes": info.box_class, "images": info.image_class}
        self.class_ids = {of: info.numbers(of) for of, (_, text) in self.classes.items() if text}
        of_boxes = {*box_set.coordinates, *box_set.lists} - box_set.ragged.keys() if box_set else set()
        self.box_features = tuple(name for name in options.features if name in of_boxes)
        self.other_features = tuple(name for name in options.features if name not in of_boxes)
        self.per_box = ("boxes", "labels", "masks", "keypoints", "is_crowd", "track_ids", *self.box_features)

    def is_one_for_each_box(self, name: str) -> bool:
        """Else a feature of the boxes has an axis for each box's values."""
        if (box_set := self.info.box_set) and box_set.coordinates == (name,):
            return False
        width = self.info.values_for_a_box(name)
        return width == 1 or (width == 0 and not name.endswith("/other_columns")) or name in self.classes["boxes"]

    def _one_number_each(self, column: str) -> str | None:
        """The feature that holds this column of the objects."""
        info = self.info
        names = [name for name, own in info.box_set.column_names.items() if own == column] if info.box_set else []
        return next((name for name in names if info.holds_numbers(name) and info.values_for_a_box(name) == 1), None)

    def _check(self) -> None:
        info, options = self.info, self.options
        if info.images.size_changes_in_a_record and not options.size:
            raise JobError(f"A clip in {info.path} has frames of different sizes. Give size=(height, width).")
        if (options.batch_size or 1) > 1 and None in self.shape:
            raise JobError(
                f"The images in {info.path} differ in size, so they cannot be batched as they are. "
                "Give size=(height, width), with fit='letterbox' to keep their proportions."
            )
        for name in options.features:
            if name not in info.features:
                raise JobError(f"{info.path} has no feature {name!r}.{suggestion(name, info.features)}")
            if info.features[name].type == "mixed":
                raise DataError(f"{name!r} has different types in different records of {info.path}. Leave it out.")
        if options.masks and not (info.box_set and info.values_for_a_box(info.box_set.masks or "")):
            raise JobError(f"{info.path} has no masks. Leave out masks=True.")
