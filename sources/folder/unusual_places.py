"""Where else labels may lie, when none were found in the usual places. Folders of any name count."""

import re
from collections.abc import Collection, Iterator

from ...core.storage.location import Location
from ..stated_splits import split_word
from .find_labels import MAX_NEIGHBOURS, Candidate, Surroundings, is_beside_a_set, may_hold_labels, words_of
from .match_images import IMAGE_WORD, LABEL_WORD, ImageIndex, is_image_name, relative


def unusual_places(surroundings: Surroundings, index: ImageIndex, seen: Collection[Candidate]) -> Iterator[Candidate]:
    """A sample of the files in each place, those that are named after images first."""
    root, known = surroundings.root, {each.file.location for each in seen}
    own = {None, split_word(root.name), split_word(root.parent.name)}
    for place, files in _places(surroundings):
        if split_word(place.name) in own or place == root.parent:
            files = [file for file in files if may_hold_labels(file.name) and file not in known]
            files.sort(key=lambda file: not index.has_name(file.name.rpartition(".")[0]))
            infos = (file.info() for file in files[:MAX_NEIGHBOURS])
            yield from (Candidate(info, place) for info in infos if info)


def _places(surroundings: Surroundings) -> Iterator[tuple[Location, list[Location]]]:
    root, levels = surroundings.root, dict(surroundings.levels())
    is_image_folder = IMAGE_WORD.fullmatch(root.name.lower())
    if split_word(root.name) or IMAGE_WORD.fullmatch(root.parent.name.lower()):  # as `photos/val` and `images/cam1`
        levels.setdefault(root.parent, surroundings.siblings(root.parent))
    for folder, siblings in levels.items():
        if is_beside_a_set(folder, siblings):
            continue
        is_within_the_set = folder in dict(surroundings.levels())

        def ours(files: list[Location], is_near: bool = is_within_the_set) -> list[Location]:
            return files if is_near else [file for file in files if split_word(file.name) == split_word(root.name)]

        yield folder.parent, ours(siblings)
        folders = _may_be_folders(siblings)
        with_images = [words_of(entry.name) for entry in folders if _has_images(surroundings.entries(entry))]
        for entry in folders:
            for mirror in (entry / relative(root, top) for top in (folder, folder.parent) if top != root):
                if _holds_only_labels(files := surroundings.entries(mirror)):
                    yield mirror, files
            is_anothers = any(words <= words_of(entry.name) for words in with_images)  # as `cam1_boxes` is cam1's
            files = surroundings.entries(entry)
            if not is_anothers and _holds_only_labels(files):
                yield entry, ours(files)
            elif not is_anothers and any(
                map(LABEL_WORD.fullmatch, words_of(entry.name))
            ):  # as unpacking an archive nests it
                for inner in _may_be_folders(files):
                    if folder == root and is_image_folder and _holds_only_labels(own := surroundings.entries(inner)):
                        yield inner, own


def _may_be_folders(entries: list[Location]) -> list[Location]:
    """Those with no extension, which a version such as `labels-v1.0` is not."""
    return [entry for entry in entries if not re.search(r"^\.|\.\d*[^\W\d]\w*$", entry.name)][:MAX_NEIGHBOURS]


def _has_images(files: list[Location]) -> bool:
    return any(is_image_name(file.name) for file in files)


def _holds_only_labels(files: list[Location]) -> bool:
    """One with images or folders is another set."""
    return not _may_be_folders(files) and not _has_images(files)
