"""Annotation files, read and paired with their images."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...core.errors import JobError
from ...core.label_map import LabelMap
from ...core.storage.location import FileInfo, Location
from ..annotations.lines import has_numbers
from ..annotations.model import Annotation, OtherFormat
from ..annotations.reader import WITHOUT_AN_IMAGE, AnnotationFile, Document, Reader
from .find_classes import NearbyLists
from .find_labels import Candidate, Surroundings, read_each
from .match_images import Claim, ImageIndex, Match, is_image_name

NOT_USED = "annotation files not used"

Read = tuple[Candidate, Document]
Matched = tuple[list[Read], list[Match | None]]  # the files that are used, and a match for each of their annotations


class Unpaired(NamedTuple):
    """Labels for an image that is not in the input."""

    source: Location
    name: str


@dataclass
class AnnotationSet:
    """The files of one format."""

    reader: Reader | None = None  # None: class folders
    by_image: dict[int, Annotation] = field(default_factory=dict)
    label_map: LabelMap | None = None  # its own
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    used: list[Candidate] = field(default_factory=list)
    class_list: FileInfo | None = None
    other_files: list[FileInfo] = field(default_factory=list)
    unpaired: list[Unpaired] = field(default_factory=list)
    with_pictures: list[FileInfo] = field(default_factory=list)  # they count as further images, after the input's own

    def pair(self, annotation: Annotation, image: int) -> None:
        """Two annotations that differ make their image a bad record."""
        first = self.by_image.setdefault(image, annotation)
        if first is not annotation and (annotation.fault or _content(first) != _content(annotation)):
            fault = f"{_described(first)} and {_described(annotation)} both describe this image. Keep one."
            self.by_image[image] = first._replace(fault=first.fault or fault)

    def add_unpaired(self, annotation: Annotation, name: str) -> None:
        if annotation.shapes or annotation.classes or annotation.fault:
            self.unpaired.append(Unpaired(annotation.source, name))


def _content(annotation: Annotation) -> object:
    return [shape._replace(place="") for shape in annotation.shapes], annotation.classes, annotation.deferred


def _described(annotation: Annotation) -> str:
    return f"image {annotation.id} of {annotation.source}" if annotation.id else str(annotation.source)


@dataclass
class Pairing:
    """Reads the files that may be annotations, each in the format that it has, and pairs them with the images."""

    readers: Sequence[Reader]
    index: ImageIndex
    surroundings: Surroundings
    is_input: Callable[[FileInfo], bool]  # whether input.path takes in a file, and so any picture inside it
    named: Location | None  # input.annotations
    unread: dict[Candidate, OtherFormat | None] = field(default_factory=dict)  # with the cause, if a reader tried

    def read(self, candidates: Sequence[Candidate], fallback: Reader | None = None) -> list[AnnotationSet]:
        """One set for each format. A file that no reader recognises goes to `fallback`, if there is one."""
        if sum(each.extension == "json" for each in candidates) > 1:  # another split's file can take a minute to parse
            candidates = [each for each in candidates if each.extension != "json" or not self._is_for_others(each)]

        def attempt(candidate: Candidate) -> dict[str, Document | OtherFormat]:
            file = AnnotationFile(candidate.file)
            readers = [
                each for each in self.readers if candidate.extension in each.extensions and each.recognises(file)
            ]
            return {each.title: _try(each, file) for each in readers or filter(None, [fallback])}

        found = defaultdict(list)
        for candidate, results in zip(candidates, read_each(attempt, candidates), strict=True):
            for title, result in results.items():
                if isinstance(result, Document):
                    found[title].append((candidate, result))
            if not any(isinstance(result, Document) for result in results.values()):
                self.unread[candidate] = next(
                    (each for each in results.values() if isinstance(each, OtherFormat)), None
                )
        return [self._paired(reader, found[reader.title]) for reader in self.readers]

    def read_unrecognised(self, reader: Reader) -> AnnotationSet:
        """Files that are named after images, and are all either empty or wrong, as this reader reports them."""
        alike = [
            each
            for each in self.unread
            if each.extension in reader.extensions and self.index.has_name(self._claim(each).name)
        ]
        starts = [
            start for start in read_each(lambda each: AnnotationFile(each.file).start, alike[:100]) if start.strip()
        ]
        if (
            len(self.readers) > 1
            and starts
            and not any(has_numbers(start) and start.lstrip()[0] in "-0123456789" for start in starts)
        ):
            return AnnotationSet()  # they are captions, or a camera's calibration
        named = [each for each, _ in self._of_images(alike, reader)]
        return self._paired(reader, [(each, self._forced(reader, each)) for each in named])

    def _is_for_others(self, candidate: Candidate) -> bool:
        folder = self.index.folder_for(candidate.file.location.name)
        return bool(folder) and folder not in self.index.own_folders and not self.index.has_name(candidate.stem)

    def _paired(self, reader: Reader, files: list[Read]) -> AnnotationSet:
        found = AnnotationSet(reader)
        files, matches = self._by_own_names(files, reader) if reader.per_image else self._by_stated_names(files, found)
        if any(matches) or any(one.embedded and self.is_input(each.file) for each, d in files for one in d.annotations):
            found.used = [candidate for candidate, _ in files]
            lists = NearbyLists(reader, found.used, self.surroundings)
            found.label_map, found.class_list = reader.finish([document for _, document in files], lists), lists.used
        closest: dict[int, Match] = {}
        for match in filter(None, matches):
            closest[match.image] = max(match, closest.get(match.image, match))
        annotations = ((candidate, each) for candidate, document in files for each in document.annotations)
        for (candidate, annotation), own in zip(annotations, matches, strict=True):
            if own and own == closest[own.image]:
                found.pair(annotation, own.image)
            elif annotation.embedded and self.is_input(candidate.file) and (not own or own.closeness[0] < 0):
                found.pair(annotation, len(self.index.images) + len(found.with_pictures))
                found.with_pictures.append(candidate.file)
            else:
                found.notes[WITHOUT_AN_IMAGE].append(candidate.name if reader.per_image else annotation.image_name)
                if reader.per_image and not own and not found.used:  # it may not have been parsed yet
                    found.unpaired.append(Unpaired(annotation.source, candidate.stem))
                elif not own:
                    found.add_unpaired(annotation, candidate.stem if reader.per_image else annotation.image_name)
        for _, document in files:
            found.other_files += document.other_files
            found.unpaired += [Unpaired(document.source, name) for name in document.notes.get(WITHOUT_AN_IMAGE, ())]
            for phrase, names in document.notes.items():
                found.notes[phrase] += names
        return found

    def _by_stated_names(self, files: list[Read], found: AnnotationSet) -> Matched:
        """For files that describe many images. Of two for the same images, only one named `instances*` may win."""
        used, matches = [], []
        owners: dict[int, Location] = {}
        for candidate, document in sorted(files, key=lambda each: not each[1].source.name.startswith("instances")):
            document.name_images(self.index.by_folder, is_chosen=document.source == self.named)
            source, annotations = document.source, document.annotations
            folder = self.index.folder_for(source.name) or candidate.folder
            own = self.index.find([Claim(source, each.image_name, folder) for each in annotations])
            images = [match.image for match in own if match]
            if rival := next((owners[image] for image in images if image in owners), None):
                if not rival.name.startswith("instances") or source.name.startswith("instances"):
                    raise JobError(
                        f"{rival} and {source} describe the same images. Set input.annotations to one of them."
                    )
                found.notes[NOT_USED].append(str(source))
            elif images:
                owners |= dict.fromkeys(images, source)
                used.append((candidate, document))
                matches += own
            else:
                example = f" (for images such as {annotations[0].image_name})" if annotations else ""
                found.notes[NOT_USED].append(f"{source}{example}")
                for each in annotations:
                    found.add_unpaired(each, each.image_name)
        return used, matches

    def _by_own_names(self, files: list[Read], reader: Reader) -> Matched:
        """For files that describe one image. The name inside goes stale on renaming, so the file's own comes first."""
        claims = [self._claim(candidate, document.annotations[0].image_name) for candidate, document in files]
        matches = self.index.find(claims)
        lost = [at for at, claim in enumerate(claims) if claim.hint and not matches[at]]
        by_hint = self.index.find([claims[at]._replace(name=claims[at].hint) for at in lost])
        for at, match in zip(lost, by_hint, strict=True):
            matches[at] = match and Match((-1, 0), match.image)
        # The other files in their folders are in this format too, if they are named after images: empty, or wrong.
        folders = {each.file.location.parent for (each, _), match in zip(files, matches, strict=True) if match}
        near = [
            each
            for each in self.unread
            if each.file.location.parent in folders or (each.extension == "txt" and each.file.size < 8)
        ]
        for each, match in self._of_images(near, reader) if folders else ():
            files.append((each, self._forced(reader, each)))
            matches.append(match)
        return files, matches

    def _of_images(self, files: Iterable[Candidate], reader: Reader) -> list[tuple[Candidate, Match]]:
        rest = [each for each in files if each.extension in reader.extensions]
        matches = self.index.find(list(map(self._claim, rest)))
        return [(each, match) for each, match in zip(rest, matches, strict=True) if match]

    def _forced(self, reader: Reader, candidate: Candidate) -> Document:
        source = candidate.file.location
        del self.unread[candidate]
        if isinstance(result := _try(reader, AnnotationFile(candidate.file)), OtherFormat):
            return Document(source, [Annotation(source, "", fault=str(result))])
        return result

    def _claim(self, candidate: Candidate, hint: str = "") -> Claim:
        """`a.png.txt` is for `a.png.jpg` if there is one, and else for `a.png`."""
        name = candidate.stem
        is_doubled = is_image_name(name) and self.index.has_name(f"{name}.jpg")
        return Claim(candidate.file.location, f"{name}.jpg" if is_doubled else name, candidate.folder, hint)


def _try(reader: Reader, file: AnnotationFile) -> Document | OtherFormat:
    try:
        return reader.read(file)
    except OtherFormat as error:
        return error
