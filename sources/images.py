"""A folder of images as input, with whatever annotations or class folders it has."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from ..core.errors import BadRecord, JobError
from ..core.label_map import LabelMap, read_label_map
from ..core.ledger import NO_CHECKSUM, Ledger
from ..core.model import Clip, Origin
from ..core.settings.input import InputSettings
from ..core.settings.layout import LayoutMapping
from ..core.storage.location import Blob, FileInfo, Location
from ..core.values import Features, ints
from ..records.example import encode
from ..records.parser import Parser
from ..records.tfrecord import MAX_RECORD_BYTES
from .annotations.formats.labelme import holds_a_picture
from .base import FileSource, Part, StoredRecord, is_within, name_from
from .folder import data_yaml
from .folder.find_classes import if_class_list
from .folder.image_file import FolderImage
from .folder.match_images import is_image_name, masks_among
from .folder.scan import Options, scan
from .patterns import Locate
from .stated_splits import ORDER
from .stops import refuse_files_without_a_split

_MOST_BYTES = 4 << 20  # in a part
_MOST_TRIED = 100  # JSON files in a folder without images


@dataclass
class ImageSource(FileSource):
    kind = "images"
    priority = 10

    images: list[FolderImage] = field(default_factory=list)
    parser: Parser | None = None  # where the job has a layout, which speaks of the images as records

    @classmethod
    def select(cls, found: list[FileInfo], folder: Location, settings: InputSettings) -> list[FileInfo]:
        """With the files that may stand for images: a data.yaml that is named alone, and JSON that may hold one."""
        if len(found) == 1 and data_yaml.is_data_yaml(found[0].location.name) and if_class_list(found[0].location):
            return found
        images = [file for file in found if is_image_name(file.location.name)]
        json = [file for file in found if file.location.name.lower().endswith(".json")]
        return images + json if images or any(map(holds_a_picture, json[:_MOST_TRIED])) else []

    @classmethod
    def open(
        cls, root: str, files: list[FileInfo], label_map: LabelMap | None, settings: InputSettings, locate: Locate
    ) -> Self:
        others = [file for file in files if not is_image_name(file.location.name)]
        files = [file for file in files if is_image_name(file.location.name)]
        options = Options(
            settings.annotation_format,
            settings.unlabelled,
            settings.clip_boxes,
            settings.merge_splits,
            other_files=others,
        )
        if listings := [file for file in others if data_yaml.is_data_yaml(file.location.name)]:
            if settings.path[1:]:
                raise JobError(f"input.path: {listings[0].location} names a whole set, so give it as the only path.")
            own_classes = read_label_map(source := listings[0].location)
            files, label_map = data_yaml.images_of(source), label_map or own_classes
            root = data_yaml.top_of(files).path if files else root
            options = options._replace(annotation_format=settings.annotation_format or "yolo", data_yaml=source)
        masks = masks_among([name_from(root, file.location) for file in files])
        files = [file for file in files if name_from(root, file.location) not in masks] if masks else files
        annotations = locate(settings.annotations) if isinstance(settings.annotations, str) else settings.annotations
        folder = scan(files, locate(root or "/"), annotations, label_map, options)
        if masks and not any(image.columns.format for image in folder.images):
            raise JobError(
                f"input.path: {root} has labels as pictures, such as {min(masks)}, and those are not read from "
                "folders. Export them as COCO JSON; or, to go without them, set input.path to the images' own folder."
            )
        if not folder.images:
            raise JobError(f"input.path: {root} has no images to read, or none that are labelled.")
        splits = [image.annotation.split for image in folder.images]
        refuse_files_without_a_split(root, [image.name for image in folder.images], splits)
        return cls(
            root,
            [image.file for image in folder.images],
            folder.label_map,
            listings + folder.sources,
            folder.notes,
            tuple(split for split in ORDER if split in splits),
            undecided=folder.undecided,
            images=folder.images,
            parser=Parser(settings.layout) if isinstance(settings.layout, LayoutMapping) else None,
        )

    def parts(self, size: int) -> Sequence[Part]:
        places = zip(itertools.accumulate((file.size for file in self.files), initial=0), self.images, strict=False)
        runs = (list(run) for _, run in itertools.groupby(places, lambda pair: pair[0] // min(size, _MOST_BYTES)))
        return [ImageFiles(self.root, run[0][0], [image for _, image in run], self.parser) for run in runs]


@dataclass
class ImageFiles(Part):
    root: str
    place: int
    images: list[FolderImage]
    parser: Parser | None

    def __post_init__(self) -> None:
        self.size = sum(image.file.size for image in self.images)

    def head(self, size: int, records: int) -> Part:
        sizes = itertools.accumulate(image.file.size for image in self.images)
        return replace(self, images=self.images[: min(max(sum(total <= size for total in sizes), 1), records)])

    def read(self, ledger: Ledger) -> Iterator[StoredRecord | Clip]:
        place = self.place
        for image in self.images:
            location, size, _ = image.file
            is_kept = size <= MAX_RECORD_BYTES and is_within(self.root, location)  # in rejects/, if it is bad
            whole = Blob(location, 0, size, NO_CHECKSUM) if is_kept else None
            origin = Origin(name_from(self.root, location), root=self.root, place=place, blob=whole)
            place += size
            try:
                if self.parser:
                    yield StoredRecord(encode(image.record()), origin, self.parser, b"", image.annotation.split or None)
                else:
                    yield Clip((image.frame(origin),))
            except BadRecord as fault:
                ledger.unreadable(origin, fault, name=image.name, extras=_place_in_sequence(image))


def _place_in_sequence(image: FolderImage) -> Features:
    """Kept with a bad frame, so that no window spans the gap that it leaves."""
    sequence, number = image.annotation.sequence, image.annotation.frame
    place: Features = {"image/seq_id": [sequence.encode(errors="backslashreplace")]} if sequence else {}
    return place | {"image/seq_frame_num": ints([number])} if sequence and number is not None else place
