"""What the formats for tracks share. They number the frames of one sequence, which is a video or a folder of images."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ...core.errors import DataError
from ...core.names import last_number
from ...core.storage.location import Location
from ..sampling import TIMESTAMP
from .model import Annotation
from .reader import Document
from .sequences import Sequences, home_of

MAX_FRAME = 100_000_000
CVAT_FRAME = re.compile(r"frame_([0-9]{6,9})(\.\w+)?")  # counted from 0


@dataclass
class Tracks(Document):
    """It has an annotation for each frame that it says anything about. `Annotation.frame` is the file's own number."""

    first: int = 0  # the number that it gives a sequence's first frame
    covered: range = range(
        MAX_FRAME
    )  # the frames that were looked at, counted from 0: those with no annotation are empty
    is_a_task: bool = False  # whether the other frames were left out on purpose
    length: int | None = None  # of the sequence, if it says
    rate: float | None = None  # frames a second
    size: tuple[float, float] | None = None  # width and height
    video: str = ""  # the name of the file that was annotated
    title: str = ""  # another name for the sequence
    image_folder: Location | None = None
    labels: tuple[str, ...] = ()  # its list of classes

    def examples(self) -> list[Annotation]:
        """Enough of its annotations to show which columns they need."""
        return self.annotations

    def name_images(self, folders: Mapping[Location, Sequence[Location]], is_chosen: bool) -> None:
        folder = self.image_folder if self.image_folder in folders else None
        owner = Sequences(folders=folders).owner(self.source, self.source.name.rpartition(".")[0], [self.title])
        folder = (
            folder or (owner and owner.sequence) or (next(iter(folders)) if is_chosen and len(folders) == 1 else None)
        )
        if not folder:
            self.annotations = [
                one._replace(image_name=f"frame {one.frame} of its sequence") for one in self.annotations
            ]
            return
        images, own = self._numbered(folders[folder]), {(one.frame or 0) - self.first: one for one in self.annotations}
        if own.keys() - images.keys():  # input.path may name only some of the folder's images
            kinds = {image.name.rpartition(".")[2] for image in images.values()}
            beside = [file.location for file in folder.walk() if file.location.name.rpartition(".")[2] in kinds]
            every = self._numbered([image for image in beside if image.parent == folder])
            if missing := own.keys() - every.keys():
                raise self.no_such_frame(min(missing) + self.first, f"{folder} has no image for it")
            wanted = set(folders[folder])
            images = {at: image for at, image in every.items() if image in wanted}
        sequence = _sequence_name(folder, folders)
        self.annotations = [
            self._of_image(own.get(at) or Annotation(self.source, ""), at, image, sequence)
            for at, image in sorted(images.items())
            if at in self.covered
        ]

    def no_such_frame(self, number: int, cause: str) -> DataError:
        return DataError(
            f"{self.source} has labels for frame {number:,}, but {cause}. They may be for another video, or another "
            "version of it. Check input.path and input.annotations."
        )

    def _of_image(self, annotation: Annotation, at: int, image: Location, sequence: str) -> Annotation:
        return annotation._replace(
            image_name=image.path,
            shapes=tuple(annotation.shapes),
            sequence=sequence,
            frame=at + self.first,
            facts=((TIMESTAMP, round(at * 1e6 / self.rate)),) if self.rate else (),
        )

    def _numbered(self, images: Sequence[Location]) -> dict[int, Location]:
        """By their place in the sequence, from 0."""
        numbers = [last_number(image.name).number for image in images]
        by_number = {number: image for number, image in zip(numbers, images, strict=True) if number is not None}
        are_numbered = len(by_number) == len(images)
        if are_numbered and (0 in by_number or (self.is_a_task and all(CVAT_FRAME.fullmatch(i.name) for i in images))):
            return by_number
        in_order = sorted(images)
        if (
            self.is_a_task and len(images) == self.covered.stop
        ):  # a task of images takes them in the order of their names
            if not are_numbered or in_order == [by_number[number] for number in sorted(by_number)]:
                return dict(enumerate(in_order))
        elif are_numbered and (1 in by_number or not self.is_a_task):
            return {number - 1: image for number, image in by_number.items()}
        raise DataError(
            f"{self.source} numbers its frames, and the names in {images[0].parent} do not show which image is which. "
            "Name the images after their frames: frame_000000.jpg, frame_000001.jpg and so on."
        )


def _sequence_name(folder: Location, folders: Iterable[Location]) -> str:
    """With as much of its path as tells it from others of the same name."""
    name = home_of(folder).name
    alike = [other.path for other in folders if f"/{name}/" in f"{other}/" and home_of(other).name == name]
    return folder.path[len(posixpath.commonprefix(alike).rpartition("/")[0]) + 1 :] if alike[1:] else name
