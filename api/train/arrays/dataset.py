"""TFRecords by index, as NumPy arrays."""

import collections
import operator
import secrets
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ...core.errors import BadRecord, DataError, JobError
from ...core.hashing import hash64
from ...core.settings.layout import BoxFormat
from ..element_spec import ElementSpec
from ..find import LabelMapArgument, LayoutArgument, Paths, find_dataset, paths_in
from ..options import Fit, Options, Units
from .elements import ArrayElements, Element, StoredClip
from .index import RecordIndex
from .padding import stacked, without_padding
from .seeds import Seeds

if TYPE_CHECKING:  # without a recipe, imgaug is not imported
    from ...augment.recipe import Recipe

_PARSED_BYTES = 1 << 20


class Dataset:
    """A dict of NumPy arrays for each record at `path`, by index. PyTorch's DataLoader takes it as it is.

    The keys and options are those of `load`. With a `recipe`, as for `augment_dataset`, a record is augmented anew
    each time it is read, and `seed` makes the series repeatable with any number of workers.
    """

    def __init__(
        self,
        path: Paths,
        split: str | None = None,
        recipe: Any = None,
        *,
        seed: int | None = None,
        size: tuple[int, int] | None = None,
        fit: Fit = "stretch",
        channels: Literal[1, 3] | None = None,
        box_format: BoxFormat = "xyxy",
        units: Units = "normalized",
        ragged: bool = False,
        masks: bool = False,
        features: Sequence[str] = (),
        layout: LayoutArgument = None,
        label_map: LabelMapArgument = None,
        batch_size: int | None = None,
        drop_remainder: bool = False,
        shuffle: bool = False,
        keypoint_pairs: Sequence[tuple[int | str, int | str]] | None = None,
        min_visibility: float = 0.0,
        rotated_boxes: Literal["corners", "ellipse"] = "corners",
    ) -> None:
        options = Options(batch_size, size, fit, channels, box_format, units, masks, features)
        if address := next((one for one in paths_in(path) if "://" in one), None):
            raise JobError(f"Dataset reads records out of order, from local files. Copy or mount {address} here.")
        self._spec = ElementSpec(find_dataset(path, split, layout, label_map), options)
        self._index, self._elements = RecordIndex(self._spec.info.files), ArrayElements(self._spec)
        self._ragged, self._drop_remainder, self._shuffle = ragged, drop_remainder, shuffle
        self._seed, self._epoch = secrets.randbits(63) if seed is None else seed, 0
        self._recipe: Recipe | None = None
        if recipe is not None:
            from ..recipes import recipe_of

            self._recipe = recipe_of(recipe, min_visibility, rotated_boxes, keypoint_pairs)
            _check_labels_follow(self._recipe, self._spec)
            self._seeds = Seeds(self._seed, len(self._index))

    @property
    def class_names(self) -> dict[int, str]:
        """The name of each id in `labels` or, without boxes, in `label`. Empty if none is known."""
        return self._spec.info.class_names()

    def set_epoch(self, epoch: int) -> None:
        """Start from this epoch's draws, whatever was read before. It is needed only to resume a run."""
        self._epoch = epoch
        if self._recipe:
            self._seeds.set_epoch(epoch)

    def __len__(self) -> int:
        whole, rest = divmod(len(self._index), self._spec.options.batch_size or 1)
        return whole + (rest > 0 and not self._drop_remainder)

    def __getitem__(self, index: int) -> Element:
        return self._get([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Element]:
        """A DataLoader asks for a batch's elements through this."""
        if type(self).__getitem__ is not Dataset.__getitem__:  # a subclass's own must not be passed over
            return [self[index] for index in indices]
        return self._get(indices)

    def _get(self, indices: Sequence[int]) -> list[Element]:
        if self._shuffle:
            raise JobError("shuffle=True shuffles a `for` loop over the dataset. Give it to the DataLoader instead.")
        valid = range(len(self))
        try:
            checked = [valid[operator.index(index)] for index in indices]
        except IndexError:
            raise IndexError(f"{max(indices, key=abs)} is out of range for {len(self):,} elements") from None
        return list(self._elements_at(checked, range(len(self._index))))

    def __iter__(self) -> Iterator[Element]:
        order: Any = range(len(self._index))
        if self._shuffle:
            order = np.random.default_rng(hash64(f"{self._seed} {self._epoch}")).permutation(len(order)).tolist()
            self._epoch += 1
        elif type(self).__getitem__ is not Dataset.__getitem__:
            return map(self.__getitem__, range(len(self)))
        return self._elements_at(range(len(self)), order)

    def _elements_at(self, indices: Iterable[int], order: Sequence[int]) -> Iterator[Element]:
        elements: Iterator[Element]
        if count := self._spec.options.batch_size:
            elements = (_batch(list(self._read(order[index * count : (index + 1) * count]))) for index in indices)
        else:
            elements = self._read(order[index] for index in indices)
        return map(self._finished, elements) if self._ragged or self._spec.options.features else elements

    def _read(self, numbers: Iterable[int]) -> Iterator[Element]:
        """Records are parsed a few at a time: a decode between two would push the parser out of the CPU's cache."""
        parsed, size = collections.deque[tuple[int, StoredClip]](), 0
        for number in numbers:
            try:
                parsed.append((number, self._elements.parse(data := self._index.read(number))))
            except BadRecord as fault:
                raise self._index.explain(number, fault) from None
            if (size := size + len(data)) >= _PARSED_BYTES:
                yield from self._decoded(parsed)
                size = 0
        yield from self._decoded(parsed)

    def _decoded(self, parsed: collections.deque[tuple[int, StoredClip]]) -> Iterator[Element]:
        """Empties `parsed` as it goes, since a picture holds on to its pixels."""
        while parsed:
            number, clip = parsed.popleft()
            try:
                yield self._elements.element(
                    clip, self._recipe.draw(self._seeds.next(number)) if self._recipe else None
                )
            except BadRecord as fault:
                raise self._index.explain(number, fault) from None

    def _finished(self, element: Element) -> Element:
        is_real = element.pop("box_mask", None) if self._ragged else None
        for name, value in element.items():
            if is_real is not None and name in self._spec.per_box:
                element[name] = without_padding(value, is_real)
            elif value.dtype == object:  # PyTorch collates lists of bytes, and not arrays of them
                element[name] = value.tolist()
        return element


def _batch(elements: list[Element]) -> Element:
    if len(shapes := {element["image"].shape[-3:] for element in elements}) > 1:
        raise DataError(f"The recipe gives images of different sizes, {sorted(shapes)}. Give size=(height, width).")
    return {
        name: stacked([element[name] for element in elements], first.dtype, [None] * (first.ndim + 1))
        for name, first in elements[0].items()
    }


def _check_labels_follow(recipe: "Recipe", spec: ElementSpec) -> None:
    if spec.info.box_set:
        recipe.check_labelled()
    if recipe.moves_pixels and (stale := [name for name in spec.options.features if name in spec.info.positions]):
        raise JobError(
            f"The recipe moves pixels, and {stale} would be given as stored. Take them out of `features`: "
            "`boxes`, `masks` and `keypoints` follow the pixels."
        )
