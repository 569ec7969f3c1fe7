"""Classes that are given by the folders that images are in."""

import os

from ...core.label_map import LabelMap
from ...core.text import tidy
from ..annotations.model import Annotation
from ..stated_splits import divides
from .find_labels import Surroundings
from .match_images import is_image_name, relative, subject
from .read_labels import AnnotationSet


def class_folders(names: list[str], surroundings: Surroundings, label_map: LabelMap | None) -> AnnotationSet:
    """An image's class is its top folder, below any that only divide the set, as `train` and `val` do."""
    found, root = AnnotationSet(), surroundings.root
    paths = [tuple(name.split("/")[:-1]) for name in names]
    if root.path == "/" or not any(paths):
        return found
    others = {  # the classes of the set's other splits count too, so that ids agree between jobs
        tuple(relative(file.location, split).split("/")[:-1])
        for split in surroundings.counterparts(root)
        for file in split.walk()
        if is_image_name(file.location.name) and not relative(file.location, split).startswith(".")
    }
    for level in range(max(map(len, paths))):
        homes = {path[: level + 1] for path in (*paths, *others) if len(path) > level}
        folders = {home[-1] for home in homes}
        if _only_divide(folders) or (len(folders) == 1 and all(len(path) > level + 1 for path in paths)):
            continue
        # `images` is a class next to `text`, and not when it is all that `val` holds.
        among_classes = {home[:-1] for home in homes if subject(home[-1])}
        homes = {home for home in homes if home[:-1] in among_classes}
        classes = {_class_name(home[-1]) for home in homes}
        if any(label_map.id_of(name) is not None for name in classes) if label_map else len(classes) > 1:
            found.label_map = LabelMap.numbering(sorted(classes))
            for index, path in enumerate(paths):
                if (home := path[: level + 1]) in homes:
                    found.by_image[index] = Annotation(root / "/".join(home), "", classes=(_class_name(home[-1]),))
        break
    return found


def _class_name(folder: str) -> str:
    """Bytes that are not UTF-8 are spelt out, as `caf\\xe9`."""
    return tidy(os.fsencode(folder).decode(errors="backslashreplace"))


def _only_divide(folders: set[str]) -> bool:
    return not any(map(subject, folders)) or (divides(folders) and not all(map(str.isdigit, folders)))
