"""Finding the annotation files and the class list of a folder of images."""

import functools
import glob
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple, TypeVar

from ...core import manifest
from ...core.errors import JobError
from ...core.outputs import without_earlier_images
from ...core.storage.location import FileInfo, Location, in_parallel
from ..annotations.reader import formats
from ..patterns import visible
from ..stated_splits import split_word
from .match_images import IMAGE_WORD, LABEL_WORD, is_image_name, relative, stem

T = TypeVar("T")

_NOT_READ = ("jsonl", "ndjson", "manifest")
_WRITTEN_BESIDE = (manifest.NAME, manifest.REASONS, "splits.csv")  # they name images, and hold no labels
_MAX_CLIMB = 3
MAX_NEIGHBOURS = 100
_FILLER_WORD = re.compile(
    r"yolo|csv|voc|pascal|coco|json|obj|data|set|all|default|trainval|person|keypoints|(19|20)\d\d"
)
_USUAL_NEIGHBOURS = ("images", "JPEGImages", "labels", "annotations", "Annotations", "annotations.json")


class Candidate(NamedTuple):
    file: FileInfo
    base: Location  # the folder from which its path mirrors the images'

    @property
    def extension(self) -> str:
        return self.file.location.name.rpartition(".")[2].lower()

    @property
    def name(self) -> str:
        return relative(self.file.location, self.base)

    @property
    def stem(self) -> str:
        return self.file.location.name.rpartition(".")[0]

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]


class Found(NamedTuple):
    candidates: list[Candidate]
    image_folders: set[str]  # names of folders that hold images, whether or not those are in the input


def read_each(read: Callable[[Candidate], T], candidates: Sequence[Candidate]) -> list[T]:
    """Many at a time, where each is a request."""
    is_local = all(each.file.location.is_local for each in candidates)
    return list(map(read, candidates)) if is_local else in_parallel(read, candidates)


def named_by(annotations: Location, images: Sequence[FileInfo], surroundings: "Surroundings") -> Found:
    """The files that input.annotations names. If splits share image names, `labels/val` is for val alone."""
    candidates, image_folders = _files_of(annotations)
    names = {image.location.name for image in images}
    base = candidates[0].base if candidates else annotations
    tops = [folder for folder in (base, base.parent) if _is_part_of_a_set(folder) and split_word(folder.name)]
    named = {split_word(name) for name in (*(top.name for top in tops), *(one.name for one in candidates))}
    rivals = {
        folder.name
        for folder in surroundings.other_splits()
        if split_word(folder.name) in named and any(file.location.name in names for file in _walk(folder))
    }
    if tops and (rivals or len(names) < len(images)):
        candidates = [candidate._replace(base=tops[0].parent) for candidate in candidates]
    return Found(candidates, image_folders | rivals)


def _files_of(annotations: Location) -> Found:
    """One file, a folder of them or a pattern."""
    if info := annotations.info():
        return Found([Candidate(info, annotations.parent)], set())
    if files := _walk(annotations):
        return _candidates(files, annotations)
    if glob.has_magic(annotations.path):
        base = annotations
        while glob.has_magic(base.path):
            base = base.parent
        wanted = set(annotations.glob())
        if files := [file for file in _walk(base) if file.location in wanted]:
            return _candidates(files, base)
    raise JobError(
        f"There are no files at {annotations}. Set input.annotations to an annotation file, or a folder of them."
    )


def near(images: Sequence[FileInfo], surroundings: "Surroundings") -> Found:
    """The files that may be annotations. Inputs with no folder in common are searched apart, and not from `/`."""
    if surroundings.root.path != "/":
        return surroundings.annotations()
    by_top = defaultdict(list)
    for image in images:
        by_top[tuple(image.location.path.split("/", 3)[:-1])].append(image)
    found = [Surroundings(common_folder(group)).annotations() for group in by_top.values()]
    return Found(
        list({candidate.file: candidate for each in found for candidate in each.candidates}.values()),
        {folder for each in found for folder in each.image_folders},
    )


def common_folder(files: Sequence[FileInfo]) -> Location:
    locations = [file.location for file in files]
    folder, last = min(locations, key=str).parent, max(map(str, locations))
    while not last.startswith(f"{folder}/") and not _is_outermost(folder):
        folder = folder.parent
    return folder


class Surroundings:
    """The folder of the images and, where it has a name such as `images` or `train`, the set that it is part of."""

    def __init__(self, root: Location) -> None:
        self.root = root
        self.entries = functools.cache(entries_of)

    @functools.cached_property
    def _files(self) -> list[FileInfo]:
        """All under the images' folder, without what an earlier job wrote there."""
        files = without_earlier_images(_walk(self.root), self.root.path) if self.root.path != "/" else []
        homes = [file.location.parent for file in files if file.location.name == manifest.NAME]
        ours = {home / name for home in homes if manifest.find_manifest(home) for name in _WRITTEN_BESIDE}
        return [file for file in files if file.location not in ours] if ours else files

    def annotations(self) -> Found:
        """Files among the images, in label folders next to them, and at the top of the set."""
        candidates, image_folders = _candidates(self._files, self.root)
        for folder, siblings in self.levels():
            image_folders |= {entry.name for entry in siblings if "." not in entry.name}
            if is_beside_a_set(folder, siblings):
                continue
            for entry in siblings:
                if may_hold_labels(entry.name) and not entry.name.lower().endswith(".txt"):
                    is_ours = _is_for(entry.name, folder.name) or _is_part_of_a_set(folder)
                    if is_ours and (info := entry.info()):
                        candidates.append(Candidate(info, folder.parent))
                elif _is_for(entry.name, folder.name) and any(map(LABEL_WORD.fullmatch, words_of(entry.name))):
                    candidates += self._mirroring(entry, folder)
        return Found(candidates, image_folders)

    def other_images(self, own: Collection[Location]) -> set[str]:
        """The stems of the set's images that are not in the input."""
        files = [file.location for file in self._files]
        for folder, siblings in self.levels():
            files += siblings
            for entry in [entry for entry in siblings if "." not in entry.name][:MAX_NEIGHBOURS]:
                files += [file.location for file in _walk(entry)] if _is_part_of_a_set(folder) else self.entries(entry)
        return {stem(file.name) for file in set(files).difference(own) if _is_image(file)}

    def files_around(self, folders: Sequence[str]) -> list[Location]:
        """Every file under the images' folder, and those in these folders of the set that it is part of."""
        tops = [top / name if name else top for top in _up_to_the_top(self.root)[1:] for name in folders]
        return [file.location for file in self._files] + [entry for top in tops for entry in self.entries(top)]

    def counterparts(self, place: Location) -> list[Location]:
        """What a file or folder of one split is called in the others: `val/labels` for `train/labels`."""
        folder = place
        for _ in range(_MAX_CLIMB):
            if _is_outermost(folder):
                break
            if split_word(folder.name):
                words, rest = _without_split(folder.name), place.path.removeprefix(folder.path)
                others = (each for each in self.entries(folder.parent) if each != folder and split_word(each.name))
                return [type(place)(each.path + rest) for each in others if _without_split(each.name) == words]
            folder = folder.parent
        return []

    def levels(self) -> Iterator[tuple[Location, list[Location]]]:
        """The images' folder and each above it within the set, with what lies next to each."""
        for folder in _up_to_the_top(self.root):
            is_an_export = any(map(LABEL_WORD.fullmatch, words_of(folder.name)))  # as in xml/images and txt/images
            if folder != self.root and (is_an_export or not _is_part_of_a_set(folder)):
                break  # folders next to a whole set belong to other sets
            yield folder, self.siblings(folder)

    def other_splits(self) -> list[Location]:
        """Such as `train`, next to `val` or to the folder that holds `val/images`."""
        own = [folder for folder in _up_to_the_top(self.root) if _is_part_of_a_set(folder) and split_word(folder.name)]
        beside = (entry for folder in own for entry in self.siblings(folder))
        return [entry for entry in beside if "." not in entry.name and split_word(entry.name)]

    def files_named(self, patterns: list[str], labels: Location) -> list[list[Location]]:
        """Files of the set whose names match, in groups of equal standing: by pattern, then the nearest first."""
        ranked = defaultdict(list)
        usual = dict.fromkeys(_up_to_the_top(labels) + _up_to_the_top(self.root))
        # Whatever its name, a folder that closely holds both the images and their labels is part of the set.
        shared = [top for top in _and_two_above(labels) if top in _and_two_above(self.root)]
        for distance, folder in enumerate(usual | dict.fromkeys(_up_to_the_top(shared[0]) if shared else ())):
            for entry in self.entries(folder):
                ranks = (rank for rank, pattern in enumerate(patterns) if re.fullmatch(pattern, entry.name.lower()))
                if not entry.name.startswith(".") and (rank := next(ranks, None)) is not None:
                    ranked[folder not in usual, rank, distance].append(entry)
        return [ranked[key] for key in sorted(ranked)]

    def siblings(self, folder: Location) -> list[Location]:
        if _is_outermost(folder):
            return []
        if folder.is_local or _is_part_of_a_set(folder):
            entries = self.entries(folder.parent)
        else:  # a listing would take in everything below, which may be a whole bucket
            entries = [entry for name in _USUAL_NEIGHBOURS for entry in _matching(folder.parent, name)]
        return [entry for entry in entries if entry.name != folder.name]

    def _mirroring(self, labels: Location, images: Location) -> list[Candidate]:
        """For `images/val`, what is in `labels/val` if there is such a folder, else all of `labels`."""
        if images != self.root and (files := _walk(mirror := labels / relative(self.root, images))):
            return _candidates(files, mirror).candidates
        return _candidates(_walk(labels), labels).candidates


def words_of(name: str) -> set[str]:
    return {split_word(word) or word for word in re.findall(r"[^\W\d_]+|\d+", name.lower())}


def _is_part_of_a_set(folder: Location) -> bool:
    """Whether its name is only words such as `images`, `val2017` or `obj_train_data`."""
    words = {word for word in words_of(folder.name) if not (_FILLER_WORD.fullmatch(word) or word.isdigit())}
    telling = [split_word(word) or IMAGE_WORD.fullmatch(word) or LABEL_WORD.fullmatch(word) for word in words]
    return all(telling) if words else folder.name == "obj"


def _without_split(name: str) -> set[str]:
    return {word for word in words_of(name) if not split_word(word)}


def is_beside_a_set(folder: Location, siblings: list[Location]) -> bool:
    """Next to `extra` and `images`, `labels` is for the latter."""
    return not _is_part_of_a_set(folder) and any(IMAGE_WORD.fullmatch(entry.name.lower()) for entry in siblings)


def _is_image(file: Location) -> bool:
    return is_image_name(file.name)


def may_hold_labels(name: str) -> bool:
    return not name.startswith(".") and name.lower().endswith(_extensions())


@functools.cache
def _extensions() -> tuple[str, ...]:
    return tuple(f".{each}" for each in (*_NOT_READ, *(each for kind in formats() for each in kind.extensions)))


def _is_for(labels: str, images: str) -> bool:
    """Whether labels of this name may be for this image folder: `val_labels` is not for `train_images`."""
    rest = {word for word in words_of(labels) - words_of(images) if not _FILLER_WORD.fullmatch(word)}
    return all(
        LABEL_WORD.fullmatch(word) or word in ("instances", "result") or (split_word(word) and not split_word(images))
        for word in rest
    )


def _is_outermost(folder: Location) -> bool:
    return folder.parent.path.endswith("/")  # "/" or "gs:/"


def _up_to_the_top(folder: Location) -> list[Location]:
    folders = [folder]
    while len(folders) <= _MAX_CLIMB and _is_part_of_a_set(folders[-1]) and not _is_outermost(folders[-1]):
        folders.append(folders[-1].parent)
    return folders


def _and_two_above(folder: Location) -> list[Location]:
    return (
        [folder]
        if _is_outermost(folder)
        else [folder, folder.parent, folder.parent.parent][: 3 - _is_outermost(folder.parent)]
    )


def entries_of(folder: Location) -> list[Location]:
    return _matching(folder, "*")


def _matching(folder: Location, pattern: str) -> list[Location]:
    try:
        return type(folder)(f"{glob.escape(folder.path)}/{pattern}").glob()
    except PermissionError:  # the user named only what is below it
        return []


def _walk(folder: Location) -> list[FileInfo]:
    return visible(folder.walk(), folder.path)


def _candidates(files: list[FileInfo], base: Location) -> Found:
    candidates = [Candidate(file, base) for file in files if may_hold_labels(file.location.name)]
    folders = {relative(file.location, base).rpartition("/")[0] for file in files if is_image_name(file.location.name)}
    return Found(candidates, {name for folder in folders for name in folder.split("/") if name})
