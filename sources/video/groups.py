"""Annotation files, read and sorted into the sequences that they describe."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...core.errors import DataError
from ...core.storage.location import Location
from ..annotations.model import Annotation, OtherFormat
from ..annotations.reader import AnnotationFile, Document, Reader
from ..annotations.sequences import is_generic
from ..annotations.tracks import CVAT_FRAME, Tracks
from ..folder.find_labels import Candidate, read_each
from ..folder.match_images import is_image_name

_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,9}$")
_OF_ROBOFLOW = re.compile(r"[-_][0-9]+_[a-z]{3,4}\.rf\.\w+$")  # its numbers count the frames that it picked out


class Group(NamedTuple):
    """The annotations of one sequence: a file of tracks, or those whose images have names that differ in a number."""

    reader: Reader
    source: Location  # the file, or the first of them
    stem: str
    names: tuple[str, ...]  # that it gives its sequence
    members: list[tuple[Candidate, Document, int]]  # with which of the document's annotations, unless it is Tracks

    @property
    def tracks(self) -> Tracks | None:
        return document if isinstance(document := self.members[0][1], Tracks) else None

    @property
    def place(self) -> Location:
        return self.source.parent if self.reader.per_image else self.source

    def as_tracks(self, count: int, video: Location) -> Tracks:
        """For a video of `count` frames, once the reader has finished."""
        named = [
            (_name(self.reader, each, document.annotations[row]), document.annotations[row])
            for each, document, row in self.members
        ]
        names = [name.rpartition("/")[2] for name, _ in named]
        are_cvats = all(map(CVAT_FRAME.fullmatch, names))
        are_stated = not are_cvats and all(one.frame is not None for _, one in named)
        numbers = [one.frame if are_stated else _split(name)[1] for name, one in named]
        known = [number for number in numbers if number is not None]
        if len(known) < len(numbers) or (first := _first_number(known, count, are_cvats, are_stated)) is None:
            raise DataError(
                f"It cannot be told which frames of {video} the labels in {self.place} are for: names such as "
                f"{names[0]!r} may count from 0 or from 1, or count only frames that were picked out. Name them as "
                "CVAT does, with frame_000000 for the first frame, or set input.path to the images that were labelled."
            )
        annotations: dict[int, Annotation] = {}
        for number, (name, annotation) in zip(known, named, strict=True):
            if number in annotations:
                raise DataError(f"{self.place} describes frame {number} twice, once as {name!r}. Keep one.")
            annotations[number] = annotation._replace(frame=number)
        return Tracks(self.place, list(annotations.values()), first=first, covered=range(0))


def _first_number(numbers: list[int], count: int, are_cvats: bool, are_stated: bool) -> int | None:
    """What these numbers call a video's first frame, if the way they are written or their range shows it."""
    low, high = min(numbers), max(numbers)
    if low == 0:
        reaches_the_end = high + high // max(len(numbers) - 1, 1) >= count
        return 0 if are_cvats or are_stated or reaches_the_end else None
    if high >= count:
        return 1
    return 0 if are_cvats and low > 1 else None  # FFmpeg's frame_%06d looks the same, and starts at 1


def read_groups(candidates: Sequence[Candidate], readers: Sequence[Reader]) -> tuple[list[Group], list[Candidate]]:
    """The groups of every format, and the files that are of none."""
    groups: dict[object, Group] = {}
    unread = []
    for candidate, read in zip(candidates, read_each(lambda one: _read(one, readers), candidates), strict=True):
        unread += [] if read else [candidate]
        for reader, document in read:
            for key, group in _sorted(reader, candidate, document):
                groups.setdefault(key, group._replace(members=[])).members.extend(group.members)
    # Among one sequence's files, one that no reader takes is of the same format, and empty or wrong.
    alike = {_kind(group.members[0][0]): group for group in groups.values() if group.reader.per_image}
    for candidate in unread:
        if own := alike.get(_kind(candidate)):
            own.members.append((candidate, _forced(own.reader, candidate), 0))
    return list(groups.values()), [each for each in unread if _kind(each) not in alike]


def _read(candidate: Candidate, readers: Sequence[Reader]) -> list[tuple[Reader, Document]]:
    file, read = AnnotationFile(candidate.file), []
    for reader in (each for each in readers if candidate.extension in each.extensions):
        if (not reader.per_image or _split(candidate.stem)[0] != candidate.stem) and reader.recognises(file):
            with contextlib.suppress(OtherFormat):
                read.append((reader, reader.read(file)))
    return [pair for pair in read if isinstance(pair[1], Tracks)] or read


def _sorted(reader: Reader, candidate: Candidate, document: Document) -> Iterator[tuple[object, Group]]:
    """Each annotation as a group of its own, with a key that those of one sequence share."""
    source = document.source
    if isinstance(document, Tracks):
        names = [document.video, "" if document.image_folder else document.title]  # a seqinfo.ini may be a copy
        yield source, Group(reader, source, candidate.stem, tuple(filter(None, names)), [(candidate, document, 0)])
        return
    for row, annotation in enumerate(document.annotations):
        folder, _, name = _name(reader, candidate, annotation).rpartition("/")
        prefix = _split(name)[0]
        if prefix != name or annotation.frame is not None:  # `cat.jpg` is a photograph
            names = [one for one in (annotation.sequence, prefix, folder.rpartition("/")[2]) if not is_generic(one)]
            stem = prefix if reader.per_image else candidate.stem
            key = source.parent if reader.per_image else source, reader.title, annotation.sequence or (folder, prefix)
            yield key, Group(reader, source, stem, tuple(names), [(candidate, document, row)])


def _kind(candidate: Candidate) -> object:
    prefix, number = _split(candidate.stem)
    return candidate.file.location.parent, candidate.extension, prefix, number is None


def _forced(reader: Reader, candidate: Candidate) -> Document:
    source = candidate.file.location
    try:
        return reader.read(AnnotationFile(candidate.file))
    except OtherFormat as error:
        return Document(source, [Annotation(source, "", fault=str(error))])


def _name(reader: Reader, candidate: Candidate, annotation: Annotation) -> str:
    name = candidate.stem if reader.per_image else annotation.image_name.replace("\\", "/")
    return name.rpartition(".")[0] if is_image_name(name) else name


def _split(name: str) -> tuple[str, int | None]:
    """The sequence's part of a frame's name, and the frame's number."""
    if picked := _OF_ROBOFLOW.search(name):
        return name[: picked.start()].replace("_mp4", ""), None
    if not (number := _NUMBER.search(name)):
        return name, None
    return name[: number.start()].rstrip("-_ .#").removesuffix("frame").rstrip("-_ ."), int(number[0])
