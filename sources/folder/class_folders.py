"""Classes that are given by the folders that images are in."""

import re

from ...core.label_map import LabelMap
from ...core.storage.location import Location
from ...core.text import tidy
from ..annotations.model import Annotation
from .match_images import split_word, subject
from .read_labels import AnnotationSet


def class_folders(names: list[str], root: Location, label_map: LabelMap | None) -> AnnotationSet:
    """An image's class is its top folder, below any that only divide the set, as `train` and `val` do."""
    found, paths = AnnotationSet(), [tuple(name.split("/")[:-1]) for name in names]
    for level in range(max(map(len, paths), default=0) if root.path != "/" else 0):
        homes = {path[: level + 1] for path in paths if len(path) > level}
        folders = {home[-1] for home in homes}
        if _only_divide(folders) or (len(folders) == 1 and all(len(path) > level + 1 for path in paths)):
            continue
        # `images` is a class next to `text`, and not when it is all that `val` holds.
        among_classes = {home[:-1] for home in homes if subject(home[-1])}
        homes = {home for home in homes if home[:-1] in among_classes}
        classes = {tidy(home[-1]) for home in homes}
        if any(label_map.id_of(name) is not None for name in classes) if label_map else len(classes) > 1:
            found.label_map = LabelMap.numbering(sorted(classes))
            for index, path in enumerate(paths):
                if (home := path[: level + 1]) in homes:
                    found.by_image[index] = Annotation(root / "/".join(home), "", classes=(tidy(home[-1]),))
        break
    return found


def _only_divide(folders: set[str]) -> bool:
    """`train` is a class among `car`, `bus` and `test tube`, but not next to `test`, or to `test_stg1` alone."""
    splits = {folder: split for folder in folders if (split := "val" if folder == "dev" else split_word(folder))}
    plain = {folder: split for folder, split in splits.items() if len(re.findall(r"[^\W\d_]+", subject(folder))) == 1}
    are_most = 2 * len(splits) > len(folders) and len(set(splits.values())) > 1
    return are_most or len(set(plain.values())) > 1 or all(one in plain or not subject(one) for one in folders)
