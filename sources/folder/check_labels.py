"""Checks that a folder's labels were found and used. None depends on what the files are called."""

import functools
import glob
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ...core.errors import DataError, JobError
from ...core.storage.location import Location
from ..annotations.lines import has_numbers
from ..annotations.model import OtherFormat
from ..annotations.reader import AnnotationFile, Reader
from ..stated_splits import split_word
from ..stops import NeedsSetting, quoted
from .find_labels import Candidate, Surroundings
from .match_images import IMAGE_WORD, LABEL_WORD, ImageIndex, is_image_name, stem
from .read_labels import AnnotationSet, Unpaired

_BOX_WORDS = re.compile(r"(?i)\b(x_?min|x1|xtl|bbox(_\w+)?|bounding_?box(es)?|box2d)\b")
_SHAPE_WORDS = re.compile(r"(?i)\b(shapes|regions|coordinates|points)\b")
_LABEL_TABLE = re.compile(r"(?i)annot|label|classes")
_BOX_FILE = re.compile(rf"(?i)(?<![a-z])({LABEL_WORD.pattern}|b?box(es)?|ground_?truth)(?![a-z])")
_SAMPLE_FILES = 20  # of each extension in each folder
_GO_WITHOUT = "To go without labels, set input.annotations to false."


def only_format(sets: Sequence[AnnotationSet], root: object) -> AnnotationSet:
    if len(sets) == 1:
        return sets[0]
    readers = {each.reader.name: each for each in sets if each.reader}
    fullest = max(readers, key=lambda name: len(readers[name].by_image))
    choices = " or ".join(f"{name} (for {each.used[0].file.location})" for name, each in readers.items())
    raise NeedsSetting(
        f"The images in {root} are annotated in several formats. Set input.annotation_format to {choices}.",
        {"annotation_format": fullest},
    )


def refuse_fractions_for_pixels(found: AnnotationSet) -> None:
    """Such boxes would pass every later check, as specks in the corner."""
    in_pixels = [each for each in found.by_image.values() if not each.in_fractions]
    if not found.reader or any(max(shape.box) > 2 for each in in_pixels for shape in each.shapes if shape.box):
        return
    for source, shape in ((each.source, shape) for each in in_pixels for shape in each.shapes):
        if any(value % 1 for value in shape.box or ()):
            raise DataError(
                f"{source}, {shape.place}: this box, like all the others, is in fractions of the image's size, "
                f"but {found.reader.title} has pixels. Multiply them by each image's width and height."
            )


def refuse_no_objects(found: AnnotationSet) -> None:
    """A failed export often leaves every file in place, and empty."""
    if not any(each.shapes or each.classes or each.fault for each in found.by_image.values()):
        raise NeedsSetting(
            f"None of the {len(found.by_image):,} annotations, such as {found.used[0].file.location}, has an object "
            "that can be boxed. Export the labels again. If the images do show none, set input.unlabelled to empty.",
            {"unlabelled": "empty"},
        )


def refuse_mostly_unused(found: AnnotationSet, lost: Sequence[Unpaired], example: str) -> None:
    """`lost` are labels whose images are nowhere in the set."""
    if not found.by_image and lost:
        raise JobError(
            f"{_lost(lost)}, and the images have names such as {example}. Rename one or the other. {_GO_WITHOUT}"
        )
    if len(lost) > sum(bool(each.shapes or each.classes or each.fault) for each in found.by_image.values()):
        pattern = _pattern(found)
        raise NeedsSetting(
            f"{_lost(lost)}; only {len(found.by_image):,} have one. Restore the images or their names. "
            f"If you mean to use only these, set input.annotations to {quoted(pattern)}.",
            {"annotations": pattern},
        )


def are_background(unlabelled: Sequence[str], names: Sequence[str], lost: Sequence[Unpaired]) -> bool:
    """Ultralytics takes an image with no label file to be empty. That is believed of a minority in each folder."""
    missing, every = (Counter(name.rpartition("/")[0] for name in each) for each in (unlabelled, names))
    return not lost and all(2 * count < every[folder] for folder, count in missing.items())


def undecided(unlabelled: Sequence[str], names: Sequence[str], lost: Sequence[Unpaired]) -> NeedsSetting:
    hint = f" Check their names: {_lost(lost)}." if lost else ""
    missing, every = (Counter(name.rpartition("/")[0] for name in each) for each in (unlabelled, names))
    if folder := next((folder for folder, count in missing.items() if folder and count == every[folder]), None):
        hint += f" No image in {folder}/ has labels: is its annotation file missing?"
    return NeedsSetting(
        f"The annotations give no boxes for {len(unlabelled):,} of the {len(names):,} images, such as "
        f"{unlabelled[0]}, and do not say that those are empty.{hint} Set input.unlabelled to skip, to leave them "
        "out, or to empty, if they show no objects.",
        {"unlabelled": "skip"},
    )


def refuse_unread(
    files: Iterable[Candidate],
    index: ImageIndex,
    has_classes: bool,
    causes: Mapping[Candidate, OtherFormat | None] = {},
) -> None:
    """Stop at labels for these images that no reader takes. `causes` are from the readers that tried."""
    for candidate in _sample(files):
        start, source = AnnotationFile(candidate.file).start, candidate.file.location
        if (
            not start.strip()
            and candidate.extension != "txt"
            and (index.has_name(candidate.stem) or _BOX_FILE.search(candidate.stem))
        ):
            raise JobError(f"{source} is empty, as a failed export leaves it. Export the labels again. {_GO_WITHOUT}")
        if _seems_to_label(candidate, start, index, has_classes):
            fix = causes.get(candidate) or "Export the labels as COCO JSON, Pascal VOC XML or YOLO text."
            raise JobError(f"{source} seems to label these images, but cannot be read. {fix} {_GO_WITHOUT}")


def refuse_misplaced(
    files: Iterable[Candidate], index: ImageIndex, readers: Sequence[Reader], surroundings: Surroundings
) -> None:
    """Stop at labels that lie where they may as well be a model's predictions, unless they are for other images."""
    elsewhere = functools.cache(lambda: surroundings.other_images(index.images))
    for candidate in _sample(files):
        file = AnnotationFile(candidate.file)
        for reader in (each for each in readers if candidate.extension in each.extensions and each.recognises(file)):
            names = [candidate.stem] if reader.per_image else list(filter(is_image_name, _words(file.start)))
            place = candidate.base if reader.per_image else file.location
            if any(map(index.has_name, names)):
                raise NeedsSetting(
                    f"{place} has {reader.title} for these images, but is not where labels usually are. "
                    f"To use it, set input.annotations to {quoted(place.path)}. {_GO_WITHOUT}",
                    {"annotations": place.path},
                )
            if names and _is_of_the_set(candidate, surroundings.root) and elsewhere().isdisjoint(map(stem, names)):
                raise JobError(
                    f"{place} has {reader.title} for images such as {names[0]!r}, and there are none of that name. "
                    f"If it is for these, rename one or the other and set input.annotations to it. {_GO_WITHOUT}"
                )


def _is_of_the_set(candidate: Candidate, root: Location) -> bool:
    """Whether anything but lying near the images ties a file to them. Users keep unrelated sets side by side."""
    if candidate.base == root.parent:
        return bool(split_word(root.parent.name))
    folders = (root.name, root.parent.name)
    return bool(
        _BOX_FILE.search(candidate.base.name)
        or IMAGE_WORD.fullmatch(root.name.lower())
        or any(map(split_word, folders))
    )


def _sample(files: Iterable[Candidate]) -> Iterable[Candidate]:
    seen: Counter[object] = Counter()
    for candidate in files:
        seen[kind := (candidate.file.location.parent, candidate.extension)] += 1
        if seen[kind] <= _SAMPLE_FILES and len(seen) <= 10 * _SAMPLE_FILES:
            yield candidate


def _words(text: str) -> list[str]:
    return re.split(r"[\"',;<>\t\r\n]", text) + text.split()


def _seems_to_label(candidate: Candidate, start: str, index: ImageIndex, has_classes: bool) -> bool:
    words = _words(start)
    images = list(filter(is_image_name, words))
    is_ours = index.has_name(candidate.stem) or any(map(index.has_name, images))
    if candidate.extension == "txt":
        has_such_a_name = _BOX_FILE.search(candidate.name[:-4]) or _BOX_FILE.fullmatch(candidate.base.name)
        is_named_so = not images and has_such_a_name
        return bool(is_ours or is_named_so) and has_numbers(start)
    if _BOX_WORDS.search(start):  # it may name images by number, or not at all
        return is_ours or (not images and (candidate.extension == "csv" or bool(re.search(r"\d", start))))
    if candidate.extension == "csv" and _LABEL_TABLE.search(candidate.stem) and not has_classes:
        ids = [line.partition(",")[0].strip('" ') for line in start.splitlines()]
        return is_ours or any(index.has_name(id) for id in ids if len(id) > 4)
    return is_ours and bool(_SHAPE_WORDS.search(start))


def _lost(lost: Sequence[Unpaired]) -> str:
    return f"{len(lost):,} annotations are for images that are not there, such as {lost[0].name!r} in {lost[0].source}"


def _pattern(found: AnnotationSet) -> str:
    """What input.annotations would be for these files alone."""
    first = found.used[0]
    if len(found.used) == 1:
        return str(first.file.location)
    folders = "**/" if any(candidate.folder for candidate in found.used) else ""
    return f"{glob.escape(first.base.path)}/{folders}*.{first.file.location.name.rpartition('.')[2]}"
