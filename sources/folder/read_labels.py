"""Annotation files, read and paired with their images."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ...core.errors import JobError
from ...core.label_map import LabelMap
from ...core.storage.location import FileInfo, Location
from ..annotations.coco import Coco, label_map_of, read_coco
from ..annotations.model import Annotation, OtherFormat, read_each
from ..annotations.voc import read_voc
from ..annotations.yolo import read_yolo, read_yolo_text, unnamed_classes
from . import find_classes
from .find_labels import READ, Candidate, Surroundings
from .match_images import Claim, ImageIndex, Match, is_image_name

T = TypeVar("T")

WITHOUT_AN_IMAGE = "annotations without an image"
NOT_USED = "annotation files not used"
_BOX_WORDS = re.compile(r"(?i)\b(x_?min|x1|xtl|bbox(_\w+)?|bounding_?box(es)?|box2d)\b")
_SHAPE_WORDS = re.compile(r"(?i)\b(shapes|regions|coordinates|points)\b")
_ROW_OF_A_BOX = re.compile(r"[^,\n]+\.[A-Za-z]{3,4}(, ?[\d.]+){4}, ?\w")
_LABEL_TABLE = re.compile(r"(?i)annot|label|classes")
_OF_A_SEQUENCE = re.compile(r"(?i)gt|ground_?truth(_rect)?")  # as in MOT, with a line for each frame and object
_SAMPLE_FILES, _SAMPLE_BYTES = 20, 1 << 16


@dataclass
class AnnotationSet:
    """The files of one format."""

    format: str
    by_image: dict[int, Annotation] = field(default_factory=dict)
    label_map: LabelMap | None = None  # its own
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    used: list[Candidate] = field(default_factory=list)
    class_list: FileInfo | None = None

    def pair(self, annotations: Sequence[Annotation], matches: Sequence[Match | None], names: Sequence[str]) -> None:
        """Give each image its closest annotation. Two that are as close, and differ, spoil it."""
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
class Reader:
    """Files that the user named must be annotations; files that were merely near the images may be anything."""

    index: ImageIndex
    surroundings: Surroundings
    label_map: LabelMap | None
    others: list[tuple[Candidate, OtherFormat | None]] = field(default_factory=list)

    def read(self, candidates: Sequence[Candidate]) -> list[AnnotationSet]:
        self.others += [(candidate, None) for candidate in candidates if candidate.extension not in READ]
        json, xml, text = ([each for each in candidates if each.extension == extension] for extension in READ)
        return [self.coco(json), self.voc(xml), self.yolo(text)]

    def coco(self, candidates: Sequence[Candidate]) -> AnnotationSet:
        found = AnnotationSet("COCO JSON")
        if len(candidates) > 1:  # the file of another split can take a minute to parse
            folders = [self.index.folder_for(candidate.file.location.name) for candidate in candidates]
            pairs = zip(candidates, folders, strict=True)
            candidates = [each for each, folder in pairs if not folder or folder in self.index.own_folders]
        candidates = sorted(candidates, key=lambda candidate: not candidate.file.location.name.startswith("instances"))
        files, matches = [], []
        owners: dict[int, Location] = {}
        results = _try_each(candidates, lambda file: read_coco(file.location, self.label_map))
        for candidate, coco in zip(candidates, results, strict=True):
            if isinstance(coco, OtherFormat):
                self.others.append((candidate, coco))
                continue
            folder = self.index.folder_for(candidate.file.location.name) or candidate.folder
            own = self.index.find([Claim(coco.source, image.image_name, folder) for image in coco.images])
            images = [match.image for match in own if match]
            if rival := next((owners[image] for image in images if image in owners), None):
                if not rival.name.startswith("instances") or coco.source.name.startswith("instances"):
                    raise JobError(
                        f"{rival} and {coco.source} describe the same images. Set input.annotations to one of them."
                    )
                found.notes[NOT_USED].append(str(coco.source))
            elif images:
                owners |= dict.fromkeys(images, coco.source)
                files.append(coco)
                matches += own
                found.used.append(candidate)
            else:
                found.notes[NOT_USED].append(f"{coco.source}{_such_as(coco)}")
        annotations = [image for file in files for image in file.images]
        found.pair(annotations, matches, [image.image_name for image in annotations])
        found.notes[WITHOUT_AN_IMAGE] += [stray for file in files for stray in file.strays]
        found.label_map, kept_ids = label_map_of(files)
        if not kept_ids and not self.label_map:
            found.notes["annotation files whose classes were given new ids"] = [str(file.source) for file in files]
        return found

    def voc(self, candidates: Sequence[Candidate]) -> AnnotationSet:
        found, annotations = AnnotationSet("Pascal VOC XML"), []
        results = list(_try_each(candidates, read_voc))
        is_voc = any(isinstance(result, Annotation) and not result.fault for result in results)
        for candidate, result in zip(candidates, results, strict=True):
            if isinstance(result, OtherFormat):
                self.others.append((candidate, result))
                if not (is_voc and self.index.has_name(self._claim(candidate).name)):
                    continue
                result = Annotation(candidate.file.location, "", fault=str(result))  # its labels would be lost
            found.used.append(candidate)
            annotations.append(result)
        claims = [self._claim(each, one.image_name) for each, one in zip(found.used, annotations, strict=True)]
        # <filename> goes stale when files are renamed, so it counts only where the file's own name finds nothing.
        matches = self.index.find(claims)
        lost = [at for at, claim in enumerate(claims) if claim.hint and not matches[at]]
        for at, match in zip(
            lost, self.index.find([claims[at]._replace(name=claims[at].hint) for at in lost]), strict=True
        ):
            matches[at] = match and Match((-1, 0), match.image)
        found.pair(annotations, matches, [candidate.name for candidate in found.used])
        if found.by_image and not self.label_map:
            names = {shape.name for annotation in annotations for shape in annotation.shapes}
            found.class_list, own = find_classes.for_voc(names, found.used, self.surroundings)
            found.label_map = own or LabelMap.numbering(sorted(names))
        return found

    def yolo(self, candidates: Sequence[Candidate]) -> AnnotationSet:
        found, texts, matches = AnnotationSet("YOLO text"), [], []
        all_texts = list(read_each([candidate.file for candidate in candidates], read_yolo_text))
        if not any(text.has_boxes() for text in all_texts):
            return found
        claims = [self._claim(candidate) for candidate in candidates]
        for candidate, text, match in zip(candidates, all_texts, self.index.find(claims), strict=True):
            if match:
                found.used.append(candidate)
                texts.append(text)
                matches.append(match)
            elif text.has_boxes():
                found.notes[WITHOUT_AN_IMAGE].append(candidate.name)
                self.others.append((candidate, None))
        if not any(text.has_boxes() for text in texts):  # captions
            return AnnotationSet(found.format, notes=found.notes)
        found.class_list, classes = find_classes.for_yolo(self.label_map, found.used, self.surroundings)
        annotations = read_yolo(texts, classes)
        found.pair(annotations, matches, [candidate.name for candidate in found.used])
        found.label_map = classes or unnamed_classes(annotations)
        if classes is None:
            found.notes["classes without a name"] = list(found.label_map.names.values())
        return found

    def refuse_other_formats(self, has_classes: bool) -> None:
        """Stop at labels for these images that none of the readers takes."""
        sampled: dict[str, int] = defaultdict(int)
        for candidate, error in self.others:
            sampled[candidate.extension] += 1
            if sampled[candidate.extension] > _SAMPLE_FILES:
                continue
            with candidate.file.location.open() as file:
                start = file.read(_SAMPLE_BYTES).decode(errors="replace")
            if self._seems_to_label(candidate, start, has_classes):
                raise JobError(
                    f"{candidate.file.location} seems to label these images, but not as COCO JSON, Pascal VOC XML or "
                    "YOLO text. Export the labels as one of those, or set input.annotations to false to go without."
                ) from error

    def _seems_to_label(self, candidate: Candidate, start: str, has_classes: bool) -> bool:
        own = self._claim(candidate).name
        words = re.split(r"[\"',;<>\t\r\n]", start) + start.split()
        if candidate.extension == "txt":  # with numbers, and not named after one of these images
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


def _try_each(candidates: Sequence[Candidate], read: Callable[[FileInfo], T]) -> Iterator[T | OtherFormat]:
    def attempt(file: FileInfo) -> T | OtherFormat:
        try:
            return read(file)
        except OtherFormat as error:
            return error

    return read_each([candidate.file for candidate in candidates], attempt)


def _such_as(coco: Coco) -> str:
    return f" (for images such as {coco.images[0].image_name})" if coco.images else ""
