"""What each tensor of a dataset's element is, from its name, its shape and what the user says."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import tensorflow as tf

from ...core.errors import JobError, suggestion
from ...records.layout.find_boxes import CLASS_NAME, USUAL_PREFIXES
from ...records.layout.spatial_names import sounds_spatial
from .boxes import BoxNote

Key = str | int  # a dict's key or a tuple's position; nested ones are joined, as in "objects/bbox"
Keys = Key | Sequence[Key]
Role = Literal["image", "boxes", "box_mask", "count", "masks", "keypoints", "per_box", "layers", "keep"]

AXES = ("HW", "HWC", "BHW", "BHWC", "THW", "THWC", "BTHW", "BTHWC")
_CLIPS = ("video", "frames", "clip")
_NAMES: dict[Role, tuple[str, ...]] = {
    "image": ("image", "images", "img", *_CLIPS),
    "boxes": ("boxes", "box", "bbox", "bboxes", "bounding_boxes", "groundtruth_boxes"),
    "box_mask": ("box_mask",),
    "count": ("num_boxes", "num_objects", "num_regions", "num_groundtruth_boxes"),
    "masks": ("masks", "instance_masks", "groundtruth_instance_masks"),
    "keypoints": ("keypoints", "groundtruth_keypoints"),
    "per_box": ("labels", "classes", "class_ids", "area", "is_crowd", "track_ids", "difficult", "groundtruth_classes"),
}
_OF_FRAMES = ("frame_mask", "is_annotated")
_MOST_CHANNELS = 4  # beyond which a last axis may as well be the width


class Leaf(NamedTuple):
    path: str
    spec: Any

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def shape(self) -> tuple[int | None, ...]:
        """Empty where even the rank is unknown."""
        return tuple(self.spec.shape) if hasattr(self.spec, "shape") and self.spec.shape.rank else ()

    @property
    def key(self) -> str:
        """As a user would type it."""
        return self.path if self.path.isdigit() else repr(self.path)

    def __str__(self) -> str:
        return f"{'item ' * self.path.isdigit()}{self.key if self.path else 'the element'} of shape {list(self.shape)}"


class Roles:
    def __init__(self, specs: Any, said: Mapping[Role, Keys | None], axes: str | None, expects_boxes: bool) -> None:
        self.leaves = {path: Leaf(path, spec) for path, spec in zip(_paths(specs), tf.nest.flatten(specs), strict=True)}
        self.of: dict[str, Role] = {}
        for role, keys in said.items():
            for key in [keys] if isinstance(keys, str | int) else keys or ():
                self._assign(str(key), role)
        self.image = self.one("image") or self._find_image()
        self.axes = axes or self._find_axes()
        self.lead = self.axes.index("H")  # the axes of the batch and the clip
        if len(self.axes) != len(self.image.shape) and self.image.shape:
            raise JobError(f"axes={self.axes!r} does not fit {self.image}.")
        self.boxes = self.one("boxes") or self._find_boxes(expects_boxes)
        if self.boxes:
            self._find_companions(self.boxes)

    def having(self, *roles: Role) -> list[Leaf]:
        return [leaf for path, leaf in self.leaves.items() if self.of.get(path) in roles]

    def one(self, role: Role) -> Leaf | None:
        found = self.having(role)
        if found[1:]:
            raise JobError(
                f"{found[0]} and {found[1]} could both be the {role}, and only one is followed. "
                f"Name it, as in {role}={found[0].key}, and remove the other or name it in `keep`."
            )
        return found[0] if found else None

    def settle(self, note: BoxNote) -> None:
        """For elements that `load` made: it knows which tensors go with the boxes."""
        for leaf in self._free():
            if leaf.path not in note.stored_places:
                self.of[leaf.path] = "per_box" if leaf.path in note.per_box else "keep"

    def check_rest(self) -> None:
        """For a recipe that moves pixels: refuse to pass on, unchanged, what may point at them."""
        kinds = {leaf.path: "float" for leaf in self.leaves.values()}
        for leaf in self._free():
            if leaf.name in _OF_FRAMES:
                continue
            if self.boxes and self._is_as_long(leaf, self.boxes) and not sounds_spatial(leaf.path, kinds):
                fix = f"per_box=[{leaf.key}] if it has an entry for each box"
            elif getattr(leaf.spec, "dtype", tf.string) != tf.string and (
                len(leaf.shape) >= self.lead + 2 or self._could_be_corners(leaf) or sounds_spatial(leaf.path, kinds)
            ):
                fix = (
                    f"layers=[{leaf.key}] if it is a map of the image, such as a segmentation; boxes=, masks= or "
                    "keypoints= if it is one of those; per_box= if it only has an entry for each box"
                )
            else:
                continue
            raise JobError(
                f"The recipe moves pixels, and it is not clear whether {leaf} should follow. Give {fix}; "
                f"or keep=[{leaf.key}] if it stays true whatever moves."
            )

    def _could_be_corners(self, leaf: Leaf) -> bool:
        """Four numbers that are not named as a class, or one of four tensors that are alike and have no names."""
        if leaf.shape[self.lead :] == (4,):
            return leaf.name.isdigit() or (leaf.spec.dtype.is_floating and not CLASS_NAME.search(leaf.name))
        return leaf.name.isdigit() and sum(one.name.isdigit() and one.spec == leaf.spec for one in self._free()) >= 4

    def _assign(self, path: str, role: Role) -> None:
        if path not in self.leaves:
            raise JobError(
                f"{role}: the elements have no {path!r}, only {list(self.leaves)}.{suggestion(path, self.leaves)}"
            )
        if self.of.setdefault(path, role) != role:
            raise JobError(f"{path!r} is named in both `{self.of[path]}` and `{role}`. Keep one.")

    def _free(self) -> list[Leaf]:
        return [leaf for path, leaf in self.leaves.items() if path not in self.of]

    def _take(self, role: Role, leaves: list[Leaf]) -> Leaf | None:
        self.of |= {leaf.path: role for leaf in leaves}
        return self.one(role)

    def _find_image(self) -> Leaf:
        free = self._free()
        named = [leaf for leaf in free if leaf.name in _NAMES["image"]]
        first = [leaf for leaf in free if leaf.path in ("", "0")]
        if image := self._take("image", named or first or [leaf for leaf in free if len(leaf.shape) >= 3]):
            return image
        raise JobError(f"None of {list(self.leaves)} is plainly the image. Name it with image=.")

    def _find_axes(self) -> str:
        shape = self.image.shape
        if not shape:
            raise JobError(
                "The images have no known rank. Decode them first, with tf.io.decode_jpeg or with "
                "tf.io.decode_image(..., expand_animations=False), or say which axes they have, as in axes='HWC'."
            )
        if len(shape) == 2:
            return "HW"
        if not 3 <= len(shape) <= 5 or (shape[-1] or 0) > _MOST_CHANNELS:
            raise JobError(
                f"It is not clear which axes {self.image} has. Give axes=, one of {', '.join(AXES)}: "
                "B is the batch and T a clip's frames. Channels must come last."
            )
        marks = [leaf for leaf in self.leaves.values() if leaf.name == "frame_mask"]
        is_clip = bool(marks) or self.image.name in _CLIPS
        return {3: "HWC", 4: "THWC" if is_clip else "BHWC", 5: "BTHWC"}[len(shape)]

    def _find_boxes(self, is_expected: bool) -> Leaf | None:
        free = self._free()
        shaped = [leaf for leaf in free if len(leaf.shape) == self.lead + 2 and leaf.shape[-1] == 4]
        single = [leaf for leaf in free if leaf.shape[self.lead :] == (4,)]
        named = [leaf for leaf in free if leaf.name in _NAMES["boxes"]]
        boxes = self._take("boxes", named or shaped or (single if is_expected else []))
        if is_expected and not boxes:
            raise JobError(
                f"box_format is given, and none of {list(self.leaves)} is plainly boxes. Name it with boxes=."
            )
        return boxes

    def _find_companions(self, boxes: Leaf) -> None:
        if len(boxes.shape) - self.lead not in (1, 2) or boxes.shape[-1] not in (4, None):
            raise JobError(
                f"Beside images with the axes {self.axes}, {boxes} is not rows of four coordinates. Reshape it, "
                "with any further columns in a tensor of their own."
            )
        if len(boxes.shape) == self.lead + 1:  # one box, and no list of them
            return
        for role in ("box_mask", "count", "masks", "keypoints"):
            if not self.one(role):
                self._take(role, [leaf for leaf in self._free() if leaf.name in _NAMES[role]])
        group = boxes.path.removesuffix(boxes.name)
        has_labels = any(leaf.name == "labels" for leaf in self.leaves.values())
        for leaf in self._free():
            is_named = leaf.name in _NAMES["per_box"] or (leaf.name == "label" and not has_labels)
            is_grouped = bool(group) and leaf.path.startswith(group) and not self.image.path.startswith(group)
            is_list = len(leaf.shape) == self.lead + 1
            could_be_one_hot = is_list and leaf.spec.dtype.is_floating and leaf.shape[-1] is not None
            is_placed = (
                is_grouped or leaf.path.startswith(USUAL_PREFIXES) or (leaf.name.isdigit() and not could_be_one_hot)
            )
            could_be = is_list and None in (leaf.shape[self.lead], boxes.shape[self.lead])
            if (is_named and (could_be or self._is_as_long(leaf, boxes))) or (
                is_placed and is_list and self._is_as_long(leaf, boxes) and not sounds_spatial(leaf.name, {})
            ):
                self.of[leaf.path] = "per_box"

    def _is_as_long(self, leaf: Leaf, boxes: Leaf) -> bool:
        """Whether it has, or may have, an entry for each box."""
        if len(boxes.shape) != self.lead + 2 or len(leaf.shape) <= self.lead:
            return False
        return leaf.shape[self.lead] == boxes.shape[self.lead]


def _paths(structure: Any, path: str = "") -> Iterator[str]:
    """In the order of tf.nest.flatten."""
    if not tf.nest.is_nested(structure):
        yield path
        return
    if isinstance(structure, Mapping):
        parts = [(key, structure[key]) for key in sorted(structure)]
    else:
        parts = list(zip(getattr(structure, "_fields", range(len(structure))), structure, strict=True))
    for key, part in parts:
        yield from _paths(part, f"{path}/{key}" if path else str(key))
