"""The split that a set states for each of its images."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...core.storage.location import FileInfo, Location
from ..stated_splits import Splits, by_path, first_stated, split_named, split_word
from . import data_yaml
from .find_labels import Surroundings
from .match_images import Claim, ImageIndex, relative
from .read_labels import AnnotationSet

IN_TWO_SPLITS = "images listed for two splits, and kept out of train"
NOT_LISTED = "images that no split lists, which go to train"
_LIST = re.compile(r"(?i)(train|val|trainval|test)(ing|id|idation)?\.txt")
_LIST_FOLDERS = ("ImageSets/Main", "ImageSets", "")  # of VOC, KITTI and Darknet; the first that has lists is used

Source = tuple[str, Location]  # a split's word, and a folder of its images or a file that lists them


class StatedSplits:
    def __init__(self, images: Sequence[FileInfo], index: ImageIndex, surroundings: Surroundings) -> None:
        self._images, self._index, self._surroundings = images, index, surroundings
        self.lists: list[FileInfo] = []  # the files that were read
        self.notes: dict[str, list[str]] = defaultdict(list)
        self.missing: list[str] = []  # listed names that fit no image

    def find(self, found: AnnotationSet) -> Splits:
        splits = first_stated(self._ways(found), len(self._images))
        if self.lists and any(splits):  # lists name the held-out images in full, so no other image is one
            self.notes[NOT_LISTED] = [
                one.location.name for one, split in zip(self._images, splits, strict=True) if not split
            ]
            return [split or "train" for split in splits]
        return splits

    def of_data_yaml(self, source: Location) -> Splits:
        return self._listed([(split, place) for split, _, place in data_yaml.entries(source) if place])

    def _ways(self, found: AnnotationSet) -> Iterator[Splits]:
        """The most explicit first."""
        root = self._surroundings.root
        own = [found.by_image.get(index) for index in range(len(self._images))]
        names = [relative(image.location, root) for image in self._images]
        per_image = not found.reader or found.reader.per_image
        if found.class_list and data_yaml.is_data_yaml(found.class_list.location.name):
            yield self.of_data_yaml(found.class_list.location)
        yield self._listed(self._list_files())
        yield [split_named(each.split) if each else None for each in own]
        label_paths = by_path([(each.source.parent if per_image else each.source).path if each else "" for each in own])
        if not per_image:
            yield label_paths
        yield by_path([name.rpartition("/")[0] for name in names])
        yield label_paths
        by_name = [split_named(name.rpartition("/")[2]) for name in names]
        if all(by_name):
            yield by_name

    def _list_files(self) -> list[Source]:
        """Lists at the top of each set that the input holds or is part of."""
        homes: dict[Location, dict[str, list[Location]]] = defaultdict(lambda: defaultdict(list))
        for file in self._surroundings.files_around(_LIST_FOLDERS):
            if _LIST.fullmatch(file.name):
                folder = next(name for name in _LIST_FOLDERS if file.parent.path.endswith(name))
                homes[type(file)(file.parent.path.removesuffix(folder).removesuffix("/"))][folder].append(file)
        files = (
            file
            for home, by_folder in homes.items()
            if home.parent.name != "ImageSets"  # VOC's lists for its other tasks
            for file in by_folder[min(by_folder, key=_LIST_FOLDERS.index)]
        )
        sources = [(split_word(file.name) or "", file) for file in files]
        return sources if len({word for word, _ in sources}) > 1 else []

    def _listed(self, sources: list[Source]) -> Splits:
        members: dict[str, set[int]] = defaultdict(set)
        for word, place in sources:
            members[word].update(self._members(place))
        train = members["train"] | members["trainval"]
        if train and train <= members["val"] and not members["trainval"]:  # a small set is often given as both
            members["val"] -= train
        held_out = members["val"] | members["test"]
        self.notes[IN_TWO_SPLITS] += [self._images[at].location.name for at in sorted(members["train"] & held_out)]
        ranked = (("val", members["val"]), ("test", members["test"]), ("train", train))
        return [next((split for split, own in ranked if at in own), None) for at in range(len(self._images))]

    def _members(self, place: Location) -> list[int]:
        if not (info := place.info()):
            return [at for at, image in enumerate(self._images) if image.location.path.startswith(f"{place}/")]
        self.lists.append(info)
        lines = data_yaml.listed_names(place)
        names = [line if self._index.has_name(line) else line.split()[0] for line in lines]  # a label may follow
        home = relative(place, self._surroundings.root).partition("ImageSets/")[0].rpartition("/")[0]
        matches = self._index.find([Claim(place, name, home) for name in names])
        self.missing += [f"{name} in {place}" for name, match in zip(names, matches, strict=True) if not match]
        return [match.image for match in matches if match]
