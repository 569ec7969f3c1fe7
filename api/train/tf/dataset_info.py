"""What an output folder holds, as its manifest says: all that `load` knows before it reads a record."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator
from typing import BinaryIO, cast

import tensorflow as tf

from ...core.errors import DataError, JobError, suggestion
from ...core.label_map import LabelMap, read_label_map
from ...core.manifest import LABEL_MAP, Feature, Shard, read_manifest
from ...core.model import NO_CLASS
from ...core.settings.layout import LayoutMapping
from ...core.storage.location import FileInfo, LocalFile, in_parallel
from ...records.features import IMAGE_CLASSES
from ...records.layout.box_set import BoxSet
from ...records.layout.detect import Signature, find_layout, without_step
from ...records.parser import Parser


class Contents:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        text = os.fspath(path)
        scheme, is_address, _ = text.partition("://")
        if is_address and scheme not in tf.io.gfile.get_registered_schemes():
            raise JobError(
                f"This TensorFlow cannot read {scheme}:// paths. Install a plug-in for them, or copy {text} here."
            )
        self.folder = _TensorFlowFile(text.rstrip("/") if is_address else os.path.abspath(os.path.expanduser(text)))
        self.manifest = read_manifest(self.folder)
        self.images = self.manifest.images
        self.context: dict[str, Feature] = self.manifest.features.context
        self.lists: dict[str, Feature] = self.manifest.features.lists
        self.is_windows: bool = self.manifest.layout.name == "windows"
        wanted = Parser.of_dataset(self.manifest).layout
        self._mapping = wanted if isinstance(wanted, LayoutMapping) else LayoutMapping()
        image, form = self.manifest.layout.image, self.manifest.layout.form
        signature = Signature(
            tuple((name, facts.type) for name, facts in self.context.items()),
            tuple((name, facts.type) for name, facts in self.lists.items()) or None,
            stacked=(image,) if image in self.context and self.images.most_frames > 1 else (),
        )
        named = f"*/{image}" if form == "numbered" else image
        self.layout = find_layout(signature, self._mapping.model_copy(update={"image": named}))
        self.is_clips = self.layout.is_sequence
        self.features = self.context | self.lists
        if self.layout.form == "numbered":
            self.features = {without_step(name): facts for name, facts in self.features.items()}
        sets = [one for one in self.layout.box_sets if self.images.box_set in (None, one.coordinates[0])]
        self.box_set: BoxSet | None = sets[0] if self.images.most_boxes else None

    def shards(self, split: str | None) -> list[Shard]:
        """Those of one split, each seen to be there and whole."""
        splits = list(self.manifest.ledger.splits)
        if split is None and splits:
            raise JobError(f"{self.folder} has the splits {splits}. Name one, as in split={splits[0]!r}.")
        if split is not None and not splits:
            raise JobError(f"{self.folder} has no splits. Leave `split` out, or add `split` to the job.")
        if split is not None and split not in splits:
            raise JobError(f"{self.folder} has no split {split!r}, only {splits}.{suggestion(str(split), splits)}")
        shards = [shard for shard in self.manifest.shards if shard.split == split]
        files = [self.folder / shard.file for shard in shards]
        for shard, file, info in zip(shards, files, in_parallel(_TensorFlowFile.info, files), strict=True):
            if info is None or info.size != shard.bytes:
                fault = f"has {info.size:,} bytes, not the manifest's {shard.bytes:,}" if info else "is missing"
                raise DataError(f"{file} {fault}. Copy the folder again, or run the job again.")
        return shards

    def has(self, name: str | None) -> bool:
        return name in self.features and self.features[name].type != "none"

    def holds_numbers(self, name: str | None) -> bool:
        """A feature of mixed types counts, so that it is refused by name and not passed over."""
        return name in self.features and self.features[name].type in ("int64", "float", "mixed")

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

    @functools.cached_property
    def label_map(self) -> LabelMap | None:
        is_there = any(entry.file == LABEL_MAP for entry in self.manifest.files)
        return read_label_map(self.folder / LABEL_MAP) if is_there else None

    def numbers(self, of: str) -> dict[str, int]:
        """Ids for the classes of "boxes" or "images" that the records give as text alone."""
        names = self._unnumbered(of)
        found = {name: self.label_map.id_of(name) if self.label_map else None for name in names}
        if None not in found.values():
            return cast(dict[str, int], found)
        if (self.box_class if of == "boxes" else self.image_class)[0]:
            unknown = next(name for name, id in found.items() if id is None)
            raise DataError(
                f"Some {of} in {self.folder} have class ids, and others only a text, such as {unknown!r}, that no "
                "label map numbers. Run the job again with an input.label_map that names every class."
            )
        # Also those that were read and never written, so that the numbers do not depend on the recipe.
        every = {*names, *(self.manifest.ledger.classes if of == "boxes" else ())} - {NO_CLASS}
        return {name: id for id, name in enumerate(sorted(every), 1)}

    def _unnumbered(self, of: str) -> list[str]:
        return [name for name in self.images.classes_without_id[of] if name not in (NO_CLASS, "")]


def spellings(name: str) -> set[bytes]:
    """The bytes that a name in the manifest may stand for: it spells those that are not UTF-8 like \\xe9."""
    return {name.encode(), re.sub(rb"\\x([89a-f][0-9a-f])", lambda byte: bytes([int(byte[1], 16)]), name.encode())}


class _TensorFlowFile(LocalFile):
    """Read through the file systems, and with the credentials, that tf.data will read the shards with."""

    def open(self) -> BinaryIO:
        return cast(BinaryIO, tf.io.gfile.GFile(str(self), "rb"))

    def read(self) -> bytes:
        with self._plain_errors():
            return super().read()

    def info(self) -> FileInfo | None:
        with contextlib.suppress(FileNotFoundError), self._plain_errors():
            found = tf.io.gfile.stat(str(self))
            return FileInfo(self, found.length, str(found.mtime_nsec))
        return None

    @contextlib.contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (tf.errors.NotFoundError, tf.errors.FailedPreconditionError):
            raise FileNotFoundError(str(self)) from None
        except tf.errors.OpError as error:
            raise DataError(f"TensorFlow cannot read {self}: {error.message}") from None
