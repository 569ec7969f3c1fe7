"""A folder of images as input, with whatever annotations or class folders it has."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from ..core.errors import BadRecord, JobError
from ..core.label_map import LabelMap
from ..core.ledger import NO_CHECKSUM, Ledger
from ..core.model import Clip, Origin
from ..core.settings.input import InputSettings
from ..core.settings.layout import LayoutMapping
from ..core.storage.location import Blob, FileInfo, Location
from ..records.example import encode
from ..records.parser import Parser
from .base import FileSource, Part, StoredRecord, name_from
from .folder.image_file import FolderImage
from .folder.match_images import is_image_name, masks_among
from .folder.scan import scan
from .patterns import Locate

_MOST_BYTES = 4 << 20  # in a part


@dataclass
class ImageSource(FileSource):
    kind = "images"
    priority = 10

    images: list[FolderImage] = field(default_factory=list)
    parser: Parser | None = None  # where the job has a layout, which speaks of the images as records

    @classmethod
    def select(cls, found: list[FileInfo], folder: Location, settings: InputSettings) -> list[FileInfo]:
        return [file for file in found if is_image_name(file.location.name)]

    @classmethod
    def open(
        cls, root: str, files: list[FileInfo], label_map: LabelMap | None, settings: InputSettings, locate: Locate
    ) -> Self:
        masks = masks_among([name_from(root, file.location) for file in files])
        files = [file for file in files if name_from(root, file.location) not in masks] if masks else files
        annotations = locate(settings.annotations) if isinstance(settings.annotations, str) else settings.annotations
        folder = scan(files, locate(root or "/"), annotations, label_map)
        if masks and not folder.sources:
            raise JobError(
                f"input.path: {root} has labels as pictures, such as {min(masks)}, and those are not read from "
                "folders. Export them as COCO JSON; or, to go without them, set input.path to the images' own folder."
            )
        parser = Parser(settings.layout) if isinstance(settings.layout, LayoutMapping) else None
        return cls(root, files, folder.label_map, folder.sources, folder.notes, images=folder.images, parser=parser)

    @property
    def watched(self) -> list[FileInfo]:
        return self.label_files  # the images are too many to ask about, and are checked as they are read again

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
            whole = Blob(location, 0, size, NO_CHECKSUM)
            origin = Origin(name_from(self.root, location), root=self.root, place=place, blob=whole)
            place += size
            try:
                if self.parser:
                    yield StoredRecord(encode(image.record()), origin, self.parser, b"")
                else:
                    yield Clip((image.frame(origin),))
            except BadRecord as fault:
                ledger.unreadable(origin, fault, name=image.name)
