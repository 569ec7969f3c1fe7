"""Which image an annotation means, when its path is from another machine, in another case or of another extension."""

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from ...core.errors import DataError
from ...core.storage.location import Location
from ...core.text import fold
from ..stated_splits import divides, split_word

# Formats that cannot be decoded are here too, so that such files are refused by name and not passed over.
_EXTENSIONS = {"jpg", "jpeg", "jpe", "jfif", "png", "webp", "bmp", "gif", "tif", "tiff", "heic", "heif", "avif"}
IMAGE_WORD = re.compile(r"(?:jpe?g|png)?(?:images?|imgs?)")
LABEL_WORD = re.compile(r"labels?|annotations?|annots?|anns?|xmls?|txts?|labeltxt|gt")
_MASK_WORD = re.compile(
    r"mask|(?!with|no)(\w+[-_])?masks|segmentations?(class|object)?(aug)?|trimaps?|gt|ground[-_ ]?truth"
)
_KIND = re.compile(rf"(?:^|[-_ ])(?:{IMAGE_WORD.pattern}|{LABEL_WORD.pattern})(?=$|[-_ ])")
_UPLOAD_HASH = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio puts one before each name
_FOLDERS_ABOVE_ROOT = 3
_SAME_NAME = 16  # scores above any other likeness of names
_BESIDE_IT, _SAME_PATH = 2000, 1000  # scores above any count of shared folders

Path = tuple[str, ...]


def is_image_name(name: str) -> bool:
    return "." in name and name.rpartition(".")[2].lower() in _EXTENSIONS


def masks_among(names: Sequence[str]) -> set[str]:
    """The pictures that are labels, in a folder such as `masks`: next to `images`, or each named after a photograph."""
    folders = {name.lower().rpartition("/")[0] for name in names}
    if not any(_MASK_WORD.fullmatch(one) or LABEL_WORD.fullmatch(one) for path in folders for one in path.split("/")):
        return set()
    paths = [folder.split("/") for folder in folders]
    homes = {tuple(path[:at]) for path in paths for at, folder in enumerate(path) if IMAGE_WORD.fullmatch(folder)}
    photos = {_parts(name)[-1] for name in names if _is_jpeg(name)}

    def is_mask(name: str) -> bool:
        path, is_photo = name.lower().split("/")[:-1], _is_jpeg(name)
        has_a_photo = not is_photo and _parts(name)[-1] in photos
        return any(
            tuple(path[:at]) in homes or (has_a_photo and folder != "mask")  # `mask` is often a class
            for at, folder in enumerate(path)
            if _MASK_WORD.fullmatch(folder) or (LABEL_WORD.fullmatch(folder) and not is_photo)
        )

    return set(filter(is_mask, names))


def _is_jpeg(name: str) -> bool:
    return name.lower().endswith((".jpg", ".jpeg"))


def relative(location: Location, folder: Location) -> str:
    return location.path.removeprefix(folder.path.removesuffix("/") + "/")


@functools.lru_cache(4096)
def subject(folder: str) -> str:
    """A folder's name without words for the kind of file inside: "val" for `val_labels`, nothing for `images`."""
    return _KIND.sub("", fold(folder)).strip("-_ .")


def _stem(path: str) -> str:
    return fold(path.rpartition(".")[0] if is_image_name(path) else path)


def _parts(path: str) -> Path:
    *folders, name = _stem(path).replace("\\", "/").split("/")
    return *filter(None, map(subject, folders)), name


def stem(path: str) -> str:
    """A file's name as it is compared: without its folders, its extension or letter case."""
    return _UPLOAD_HASH.sub("", _stem(path.replace("\\", "/").rpartition("/")[2]))


class Match(NamedTuple):
    closeness: tuple[int, int]  # of the folders, then of the name
    image: int


class Claim(NamedTuple):
    """How an annotation names its image."""

    source: Location
    name: str
    folder: str  # where it is to be looked for if the name has no folder
    hint: str = ""  # a name that settles a tie


class ImageIndex:
    """`other_folders` are known to hold images that are not among these."""

    def __init__(self, images: Sequence[Location], root: Location, other_folders: Iterable[str]) -> None:
        self.images = images
        self._above = _parts(f"{root}/")[:-1][-_FOLDERS_ABOVE_ROOT:]
        self._paths = [_parts(relative(image, root)) for image in images]
        self.own_folders = {folder for path in self._paths for folder in path[:-1]} | set(self._above[-1:])
        self.folders = self.own_folders | set(map(subject, other_folders))
        self._folders_by_split: dict[str | None, list[str]] = defaultdict(list)
        for folder in self.folders:
            self._folders_by_split[split_word(folder)].append(folder)
        self._by_location: dict[str, list[int]] = defaultdict(list)
        self._by_path: dict[Path, list[int]] = defaultdict(list)
        self._by_ending: dict[Path, list[int]] = defaultdict(list)
        for index, (image, path) in enumerate(zip(images, self._paths, strict=True)):
            self._by_location[posixpath.normpath(_stem(image.path))].append(index)
            self._by_path[path].append(index)
            full = self._above + path
            for start in range(len(full)):
                self._by_ending[full[start:]].append(index)

    @functools.cached_property
    def by_folder(self) -> dict[Location, list[Location]]:
        folders = defaultdict(list)
        for image in self.images:
            folders[image.parent].append(image)
        return dict(folders)

    def folder_for(self, file_name: str) -> str | None:
        """The image folder that a file is named after, as `cam1.json` and `instances_val2017.json` are."""
        if (name := subject(file_name.rpartition(".")[0])) in self.own_folders:
            return name
        if not (split := split_word(name)):
            return None
        if len(folders := self._folders_by_split[split]) == 1:
            return folders[0]
        endings = (name[match.start() :] for match in re.finditer(r"(?<![a-z0-9])\w", name))
        return next((ending for ending in endings if ending in self.folders), None)

    def has_name(self, name: str) -> bool:
        return self._path(name, "")[-1:] in self._by_ending

    def find(self, claims: Sequence[Claim]) -> list[Match | None]:
        paths = [self._path(claim.name, claim.folder) for claim in claims]
        named = {folder for path in paths for folder in path[:-1]}
        return [self._find(claim, path, named) for claim, path in zip(claims, paths, strict=True)]

    def _path(self, name: str, folder: str) -> Path:
        path = _parts(name)
        if path[-1:] not in self._by_ending:  # as a URL
            path = _parts(unquote(name.partition("?")[0]))
        if path[-1:] not in self._by_ending:
            path = *path[:-1], _UPLOAD_HASH.sub("", path[-1])
        return path if len(path) > 1 else _parts(f"{folder}/")[:-1] + path

    def _find(self, claim: Claim, path: Path, named: Collection[str]) -> Match | None:
        name = _stem(claim.name).replace("\\", "/")
        beside = posixpath.normpath(name if "://" in name else posixpath.join(fold(claim.source.parent.path), name))
        if found := self._by_location.get(beside):
            return self._choose(claim, found, _BESIDE_IT)
        if found := self._by_path.get(path):
            return self._choose(claim, found, _SAME_PATH)
        depth = 0
        while depth < len(path) and path[-depth - 1 :] in self._by_ending:
            depth += 1
        if not depth:
            return None
        found = self._by_ending[path[-depth:]]
        if depth < len(path) and self._is_elsewhere(path, self._above + self._paths[found[0]], depth, named):
            return None
        return self._choose(claim, found, depth)

    def _is_elsewhere(self, path: Path, image: Path, depth: int, named: Collection[str]) -> bool:
        """Whether the folder at which two paths part is a real difference, not a prefix from another machine."""
        theirs, ours = path[-depth - 1], image[-depth - 1] if depth < len(image) else ""
        if theirs in self.folders and theirs not in image:
            return True
        may_be_a_split = depth < len(image) - len(self._above) or divides([ours])  # unlike a set named `test_drive`
        if may_be_a_split and (split := split_word(theirs)) and (our_split := split_word(ours)):
            return split != our_split
        return ours in named and ours not in path

    def _choose(self, claim: Claim, found: list[int], closeness: int) -> Match:
        if len(found) == 1 and self.images[found[0]].name == claim.name:
            return Match((closeness, _SAME_NAME), found[0])
        names = [name.replace("\\", "/").rpartition("/")[2] for name in (claim.name, claim.hint)]

        def likeness(index: int) -> int:
            own = self.images[index].name
            if own == names[0]:
                return _SAME_NAME
            tests = [fold(own) == fold(names[0]), own.rpartition(".")[0] == names[0]]
            tests += [fold(own) == fold(names[1])]
            return sum(test << weight for weight, test in enumerate(reversed(tests)))

        best, *others = sorted(found, key=likeness, reverse=True)
        if others and likeness(others[0]) == likeness(best):
            raise DataError(
                f"{claim.source}: {claim.name!r} may mean {self.images[best]} or {self.images[others[0]]}. "
                "Narrow input.path to the images that it is for, or put the annotations in folders named as theirs."
            )
        return Match((closeness, likeness(best)), best)
