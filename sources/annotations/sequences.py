"""Which video, or folder of frames, an annotation file is for."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...core.storage.location import Location
from ...core.text import fold

BY_NAME, BY_PLACE = 2, 1

# Words that say what kind of file or folder this is, and not which sequence.
_GENERIC = re.compile(
    r"gt|ground|truth|labels?|annotations?|annots?|anns?|tracks?|boxes|instances|default|obj|data|export|cvat|mot|coco"
    r"|yolo|train|val|valid|validation|test|videos?|frames?|images?|imgs?|img1|jpegimages|txt|xml|json|csv"
)


class Owner(NamedTuple):
    sureness: int  # BY_NAME or BY_PLACE
    sequence: Location


def is_generic(name: str) -> bool:
    return all(map(_GENERIC.fullmatch, re.findall(r"[^\W_]+", name.lower())))


def home_of(folder: Location) -> Location:
    """The folder itself, or for one such as `gt` or `img1`, the nearest above it that has a name of its own."""
    return _homes(folder)[-1]


def _homes(folder: Location) -> list[Location]:
    folders = [folder]
    while len(folders) <= 3 and is_generic(folders[-1].name) and folders[-1].parent != folders[-1]:
        folders.append(folders[-1].parent)
    return folders


class Sequences:
    def __init__(self, videos: Iterable[Location] = (), folders: Iterable[Location] = ()) -> None:
        self._by_name: dict[str, list[Location]] = defaultdict(list)
        self._by_home: dict[Location, list[Location]] = defaultdict(list)
        for video in videos:
            self._add(video, video.parent, video.name, video.name.rpartition(".")[0])
        for folder in folders:
            self._add(folder, folder, home_of(folder).name)
        for home, own in self._by_home.items():  # as in drive05/video.mp4
            if len(own) == 1 and not is_generic(home.name) and own[0] not in self._by_name[fold(home.name)]:
                self._by_name[f"{fold(home.name)}/"].append(own[0])

    def _add(self, sequence: Location, folder: Location, *names: str) -> None:
        for name in names:
            self._by_name[fold(name)].append(sequence)
        for home in _homes(folder):
            self._by_home[home].append(sequence)

    def owner(self, source: Location, stem: str, stated: Iterable[str] = ()) -> Owner | None:
        """`stem` is the file's name without extension or frame number. `stated` are names that its contents give."""
        ends = [match.start() for match in re.finditer(r"[-_. ]", stem) if is_generic(stem[match.start() :])]
        for name in (*stated, stem, *(stem[:end] for end in reversed(ends))):
            if found := self._named(name, source):
                return Owner(BY_NAME, found)
        if not is_generic(stem):
            return None
        for home in _homes(source.parent):
            if len(own := self._by_home.get(home, [])) == 1:
                return Owner(BY_PLACE, own[0])
        found = self._named(home_of(source.parent).name, source)
        return Owner(BY_NAME, found) if found else None

    def _named(self, name: str, source: Location) -> Location | None:
        """Of several, the one whose path is most like the file's."""
        own, parts = self._by_name.get(fold(name)) or self._by_name.get(f"{fold(name)}/", []), source.path.split("/")
        ranked = sorted((len({*parts} & {*each.path.split("/")}), each) for each in own)
        return ranked[-1][1] if ranked and (len(ranked) == 1 or ranked[-1][0] > ranked[-2][0]) else None
