"""Annotation files, read and paired with their images."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...core.errors import JobError
from ...core.label_map import LabelMap
from ...core.storage.location import FileInfo, Location, in_parallel
from ..annotations.model import Annotation, OtherFormat
from ..annotations.reader import WITHOUT_AN_IMAGE, AnnotationFile, Document, Reader, formats
from .find_classes import NearbyLists
from .find_labels import Candidate, Surroundings
from .match_images import Claim, ImageIndex, Match, is_image_name

NOT_USED = "annotation files not used"
_BOX_WORDS = re.compile(r"(?i)\b(x_?min|x1|xtl|bbox(_\w+)?|bounding_?box(es)?|box2d)\b")
_SHAPE_WORDS = re.compile(r"(?i)\b(shapes|regions|coordinates|points)\b")
_ROW_OF_A_BOX = re.compile(r"[^,\n]+\.[A-Za-z]{3,4}(, ?[\d.]+){4}, ?\w")
_LABEL_TABLE = re.compile(r"(?i)annot|label|classes")
_OF_A_SEQUENCE = re.compile(r"(?i)gt|ground_?truth(_rect)?")  # as in MOT, with a line for each frame and object
_SAMPLE_FILES = 20

Read = tuple[Candidate, Document]
Matched = tuple[list[Read], list[Match | None]]  # the files that are used, and a match for each of their annotations


@dataclass
class AnnotationSet:
    """The files of one format."""

    reader: Reader | None = None  # None: class folders
    by_image: dict[int, Annotation] = field(default_factory=dict)
    label_map: LabelMap | None = None  # its own
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    used: list[Candidate] = field(default_factory=list)
    class_list: FileInfo | None = None

    def pair(self, annotations: Sequence[Annotation], matches: Sequence[Match | None], names: Sequence[str]) -> None:
        """Give each image its closest annotation. Two that are equally close, and differ, make it a bad record."""
        closest: dict[int, Match] = {}
        for each in filter(None, matches):
            closest[each.image] = max(each, closest.get(each.image, each))
        for annotation, match, name in zip(annotations, matches, names, strict=True):
            if match is None or match != closest[match.image]:
                self.notes[WITHOUT_AN_IMAGE].append(name)
            elif (first := self.by_image.setdefault(match.image, annotation)) is not annotation and (
                annotation.fault or _content(first) != _content(annotation)
            ):
                fault = f"{_described(first)} and {_described(annotation)} both describe this image. Keep one."
                self.by_image[match.image] = first._replace(fault=first.fault or fault)


def _content(annotation: Annotation) -> object:
    return [shape._replace(place="") for shape in annotation.shapes], annotation.classes


def _described(annotation: Annotation) -> str:
    return f"image {annotation.id} of {annotation.source}" if annotation.id else str(annotation.source)


@dataclass
class Pairing:
    """Reads the files that may be annotations, each in the format that it has, and pairs them with the images."""

    index: ImageIndex
    surroundings: Surroundings
    label_map: LabelMap | None
    others: dict[Candidate, OtherFormat | None] = field(default_factory=dict)  # files that were of no use

    def read(self, candidates: Sequence[Candidate], fallback: str = "") -> list[AnnotationSet]:
        """One set for each format. A file that no reader recognises is read as `fallback`, if there is one."""
        readers = [kind(self.label_map) for kind in formats()]
        if sum(each.extension == "json" for each in candidates) > 1:  # another split's file can take a minute to parse
            candidates = [each for each in candidates if each.extension != "json" or not self._is_for_others(each)]

        def attempt(candidate: Candidate) -> dict[str, Document | OtherFormat]:
            file = AnnotationFile(candidate.file)
            fitting = [each for each in readers if candidate.extension in each.extensions and each.recognises(file)]
            return {each.title: _try(each, file) for each in fitting or [r for r in readers if r.name == fallback]}

        is_local = all(each.file.location.is_local for each in candidates)
        found = defaultdict(list)
        for candidate, results in zip(candidates, (map if is_local else in_parallel)(attempt, candidates), strict=True):
            self.others[candidate] = None
            for title, result in results.items():
                if isinstance(result, OtherFormat):
                    self.others[candidate] = result
                else:
                    found[title].append((candidate, result))
        recognised = [candidate for files in found.values() for candidate, _ in files if candidate.extension != "txt"]
        sets = [self._paired(reader, found[reader.title]) for reader in readers]
        for candidate in recognised + [candidate for each in sets for candidate in each.used]:
            self.others.pop(candidate, None)
        return sets

    def _is_for_others(self, candidate: Candidate) -> bool:
        folder = self.index.folder_for(candidate.file.location.name)
        return bool(folder) and folder not in self.index.own_folders

    def _paired(self, reader: Reader, files: list[Read]) -> AnnotationSet:
        found = AnnotationSet(reader)
        files, matches = self._by_own_names(files, reader) if reader.per_image else self._by_stated_names(files, found)
        if not any(matches):
            found.notes[WITHOUT_AN_IMAGE] += [candidate.name for candidate, _ in files]
            return found
        found.used = [candidate for candidate, _ in files]
        lists = NearbyLists(self.label_map, found.used, self.surroundings)
        found.label_map, found.class_list = reader.finish([document for _, document in files], lists), lists.used
        named = [(one, each.name if reader.per_image else one.image_name) for each, d in files for one in d.annotations]
        found.pair([one for one, _ in named], matches, [name for _, name in named])
        for phrase, names in (note for _, document in files for note in document.notes.items()):
            found.notes[phrase] += names
        return found

    def _by_stated_names(self, files: list[Read], found: AnnotationSet) -> Matched:
        """For files that describe many images. Of two for the same images, only one named `instances*` may win."""
        used, matches = [], []
        owners: dict[int, Location] = {}
        for candidate, document in sorted(files, key=lambda each: not each[1].source.name.startswith("instances")):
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
        return used, matches

    def _by_own_names(self, files: list[Read], reader: Reader) -> Matched:
        """For files that describe one image. The name inside goes stale on renaming, so the file's own comes first."""
        claims = [self._claim(candidate, document.annotations[0].image_name) for candidate, document in files]
        matches = self.index.find(claims)
        lost = [at for at, claim in enumerate(claims) if claim.hint and not matches[at]]
        by_hint = self.index.find([claims[at]._replace(name=claims[at].hint) for at in lost])
        for at, match in zip(lost, by_hint, strict=True):
            matches[at] = match and Match((-1, 0), match.image)
        if any(matches):  # then the other files named after images are in this format too, whether empty or wrong
            known = {candidate for candidate, _ in files}
            rest = [each for each in self.others if each.extension in reader.extensions and each not in known]
            for each, match in zip(rest, self.index.find(list(map(self._claim, rest))), strict=True):
                if match:
                    if isinstance(result := _try(reader, AnnotationFile(each.file)), OtherFormat):
                        result = Document(each.file.location, [Annotation(each.file.location, "", fault=str(result))])
                    files.append((each, result))
                    matches.append(match)
        return files, matches

    def refuse_other_formats(self, has_classes: bool) -> None:
        """Stop at labels for these images that none of the readers takes."""
        sampled: dict[str, int] = defaultdict(int)
        for candidate, error in self.others.items():
            sampled[candidate.extension] += 1
            if sampled[candidate.extension] > _SAMPLE_FILES:
                continue
            if self._seems_to_label(candidate, AnnotationFile(candidate.file).start, has_classes):
                raise JobError(
                    f"{candidate.file.location} seems to label these images, but not as COCO JSON, Pascal VOC XML or "
                    "YOLO text. Export the labels as one of those, or set input.annotations to false to go without."
                ) from error

    def _seems_to_label(self, candidate: Candidate, start: str, has_classes: bool) -> bool:
        own = self._claim(candidate).name
        words = re.split(r"[\"',;<>\t\r\n]", start) + start.split()
        if candidate.extension == "txt":  # one file for many images
            return bool(_OF_A_SEQUENCE.fullmatch(own)) or any(map(self.index.has_name, filter(is_image_name, words)))
        names = [own, *filter(is_image_name, words)]
        if _BOX_WORDS.search(start) or _ROW_OF_A_BOX.match(start):  # which may name images without their extensions
            return any(map(self.index.has_name, names + [word for word in words if not re.fullmatch(r"\d{0,3}", word)]))
        if candidate.extension == "csv" and _LABEL_TABLE.search(own) and not has_classes:
            ids = [line.partition(",")[0].strip('" ') for line in start.splitlines()]
            return any(map(self.index.has_name, names + [id for id in ids if len(id) > 4]))
        return bool(_SHAPE_WORDS.search(start)) and any(map(self.index.has_name, names))

    def _claim(self, candidate: Candidate, hint: str = "") -> Claim:
        """`a.png.txt` is for `a.png.jpg` if there is one, and else for `a.png`."""
        source = candidate.file.location
        name = source.name.rpartition(".")[0]
        is_doubled = is_image_name(name) and self.index.has_name(f"{name}.jpg")
        return Claim(source, f"{name}.jpg" if is_doubled else name, candidate.folder, hint)


def _try(reader: Reader, file: AnnotationFile) -> Document | OtherFormat:
    try:
        return reader.read(file)
    except OtherFormat as error:
        return error
