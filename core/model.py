"""The one model of the data, from source to sink: clips of frames, each a picture with its labelled objects.

These never change. To edit one, make another with `dataclasses.replace`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import DataError
from .images.codec import ImageInfo
from .images.masks import Mask
from .images.picture import Picture
from .storage.location import Blob
from .values import UNTYPED, Features, Values, texts

Boxes = NDArray[np.float64]  # N x 4, in the order of CORNERS, as fractions of the width and height

CORNERS = ("xmin", "ymin", "xmax", "ymax")
NO_CLASS = "(no class)"
_OWN_COLUMNS = "masks", "keypoints", "class_names", "class_ids"

# The columns that augbeam gives a meaning to. It passes any other on, with its objects.
TRACK, IS_CROWD, AREA = "track", "is_crowd", "area"
VISIBILITY, KEYPOINT_COUNT = "keypoint/visibility", "keypoint/num"
OTHER_LABEL = "label"  # a class that is stored as neither a whole number nor text


if TYPE_CHECKING:
    from dataclasses import replace

    edited = replace
else:

    def edited(old, /, **changes):
        """`dataclasses.replace` for a Clip, a Frame or Objects, in a fifth of the time."""
        new = object.__new__(type(old))
        vars(new).update(vars(old), **changes)
        if type(new) is Objects:
            new.__post_init__()
        return new


class Origin(NamedTuple):
    """Where in the input a frame was read."""

    file: str  # from `root`
    record: int = 0  # counted from 0
    offset: int | None = None  # None unless the file holds records
    step: int = 0  # which of its record's frames it is
    root: str = ""
    place: int = 0  # about how many bytes of the input come before it, so that neighbours can be read together
    blob: Blob | None = None  # its whole record or file, to be set aside if it turns out bad

    @property
    def short(self) -> str:
        return self.file if self.offset is None else f"{self.file}, record {self.record} at offset {self.offset}"

    def __str__(self) -> str:
        return f"{self.root.removesuffix('/')}/{self.short}" if self.root else self.short


@dataclass(frozen=True, eq=False)
class Objects:
    """One set of N labelled objects. Coordinates are fractions of the picture's width and height."""

    boxes: Boxes
    masks: Sequence[Mask] | None = None  # each covers the whole picture, at any resolution
    keypoints: NDArray[np.float64] | None = None  # N x K x 2; unlabelled where NaN, or where VISIBILITY is 0
    keypoint_names: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()  # N, or none
    class_ids: tuple[int, ...] = ()  # N, or none
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # each has a row for each object

    def __post_init__(self) -> None:
        own = self.masks, self.keypoints, self.class_names or None, self.class_ids or None
        for name, column in (*zip(_OWN_COLUMNS, own, strict=True), *self.columns.items()):
            if column is not None and len(column) != len(self.boxes):
                raise DataError(
                    f"{name!r} has {len(column)} entries for {len(self.boxes)} boxes. "
                    "To leave objects out, use Objects.select, which takes all their columns along."
                )

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def classes(self) -> list[str]:
        """Each object's class: its name, else its id."""
        if self.class_names and all(self.class_names):
            return list(self.class_names)
        ids = self.class_ids or (texts(self.columns[OTHER_LABEL]) if OTHER_LABEL in self.columns else ())
        fallbacks = [str(id) for id in ids] if len(ids) == len(self) else [NO_CLASS] * len(self)
        return [name or id for name, id in zip(self.class_names, fallbacks, strict=False)] or fallbacks

    def select(self, wanted: ArrayLike) -> "Objects":
        """The objects at these positions, or those for which a list of booleans is true."""
        rows = np.arange(len(self))[np.asarray(wanted) if np.size(wanted) else []]

        def picked(column: Sequence[Any]) -> list[Any]:
            return [column[row] for row in rows.tolist()] if len(column) else []

        return Objects(
            self.boxes[rows],
            None if self.masks is None else picked(self.masks),
            None if self.keypoints is None else self.keypoints[rows],
            self.keypoint_names,
            tuple(picked(self.class_names)),
            tuple(picked(self.class_ids)),
            {name: np.asarray(column)[rows] for name, column in self.columns.items()},
        )


@dataclass(frozen=True, eq=False)
class Frame:
    picture: Picture
    objects: tuple[Objects, ...] = ()  # the first set holds the labels; another may hold a model's predictions
    layers: tuple[Picture, ...] = ()  # further channels, which move with the picture but keep their values
    name: str | None = None
    origin: Origin = Origin("")
    extras: Features = field(default_factory=dict)  # passed on as they are
    context: Features = field(default_factory=dict)  # extras that all the frames of its record share
    sequence: str | None = None  # the video that it is part of, where the data says so
    number: int | None = None  # in its sequence
    split: str | None = None  # where the input is divided already
    is_annotated: bool = True  # False if nobody has looked for objects in it
    is_padding: bool | None = None  # whether it only fills a window; None unless windows are padded
    form: Any = None  # how its record stored it. Only the TFRecord codec looks inside

    @property
    def image(self) -> ImageInfo:
        return self.picture.info

    @property
    def boxes(self) -> tuple[Boxes, ...]:
        return tuple(objects.boxes for objects in self.objects)

    @property
    def box_count(self) -> int:
        return sum(map(len, self.objects))

    @property
    def is_labelled(self) -> bool:
        return bool(self.layers) or self.box_count > 0

    def classes(self) -> list[str]:
        """The class of each box, through all the sets."""
        return [name for objects in self.objects for name in objects.classes]

    def value(self, extra: str) -> Values:
        return self.extras.get(extra, self.context.get(extra, UNTYPED))

    def select(self, wanted: ArrayLike) -> "Frame":
        """With only these objects of its first set."""
        return edited(self, objects=(self.objects[0].select(wanted), *self.objects[1:])) if self.objects else self


class LostBox(NamedTuple):
    step: int
    box: int  # counted through all the sets of its frame
    reason: str


class Original(NamedTuple):
    """What an augmented clip was made from, so that a report can show the two together."""

    frames: Sequence[Frame]
    lost: tuple[LostBox, ...] = ()


@dataclass(frozen=True, eq=False)
class Clip:
    """What becomes one record: a still image, a window, or a sequence as the input had it."""

    frames: Sequence[Frame]  # after a shuffle, they are read from a work file when first looked at
    key: str | None = None  # names its sequence; clips that share it share a split
    identity: str = ""  # all that its draws and its place in the output depend on, beside the seed
    is_window: bool = False
    split: str | None = None
    copy: int = 0  # 0 unless it has been augmented
    original: Original | None = None

    @property
    def origin(self) -> Origin:
        return self.frames[0].origin
