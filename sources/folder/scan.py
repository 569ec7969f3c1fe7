"""A folder of images, with its annotations or class folders, as a list of frames to be made."""

import contextlib
import gc
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from ...core.errors import JobError, suggestion
from ...core.label_map import LabelMap
from ...core.storage.location import FileInfo, Location
from ...core.text import fold
from ..annotations.model import Annotation
from ..annotations.reader import WITHOUT_AN_IMAGE, Reader, formats
from ..stops import NeedsSetting
from . import check_labels
from .class_folders import class_folders
from .clean_labels import Cleaner
from .find_labels import Surroundings, named_by, near
from .find_splits import StatedSplits
from .image_file import Columns, FolderImage, keypoint_keys
from .match_images import ImageIndex, relative, stem
from .read_labels import NOT_USED, AnnotationSet, Pairing, Unpaired
from .unusual_places import unusual_places


class Options(NamedTuple):
    annotation_format: str | None = None
    unlabelled: Literal["empty", "skip"] | None = None
    clip_boxes: bool | None = None
    merge_splits: bool = False
    data_yaml: Location | None = None  # if input.path is one: only the images that it lists are read
    other_files: Collection[FileInfo] = ()  # those at input.path that are not images


class ImageFolder(NamedTuple):
    images: list[FolderImage]
    label_map: LabelMap | None
    notes: dict[str, list[str]]  # a fixed phrase, and the names that it concerns
    sources: list[FileInfo]  # the annotation files and lists that were used
    undecided: NeedsSetting | None = None  # why stills cannot be made: unlike windows, they cannot say "not annotated"


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Python's garbage collector would go over a large set's millions of objects many times, doubling the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collections()
def scan(
    images: Sequence[FileInfo],
    root: Location,
    annotations: Location | Literal[False] | None,
    label_map: LabelMap | None,
    options: Options = Options(),  # noqa: B008  (it is a tuple)
) -> ImageFolder:
    """Pair images with their labels, reading no image. Without `annotations`, those near the images are used."""
    surroundings = Surroundings(root)
    yaml_splits, lists = None, []
    notes: dict[str, list[str]] = defaultdict(list)
    if options.data_yaml:
        listed = StatedSplits(images, ImageIndex([image.location for image in images], root, ()), surroundings)
        yaml_splits = listed.of_data_yaml(options.data_yaml)
        if listed.missing:
            raise JobError(f"input.path: there is no image for {listed.missing[0]}. Restore it, or delete the line.")
        images = [image for image, split in zip(images, yaml_splits, strict=True) if split]
        yaml_splits, lists = list(filter(None, yaml_splits)), listed.lists
        notes |= listed.notes
    names = [relative(image.location, root) for image in images]
    found, lost, index = _annotations(images, names, surroundings, annotations, label_map, options)
    for at, file in enumerate(found.with_pictures, len(images)):
        names.append(_name_of_picture(relative(file.location, root), found.by_image[at]))
    images = [*images, *found.with_pictures]
    stated = StatedSplits(images, index, surroundings)
    splits: Sequence[str | None] = [None] * len(images) if options.merge_splits else yaml_splits or stated.find(found)

    own = [found.by_image.get(at) or Annotation(root, "", is_annotated=not found.reader) for at in range(len(images))]
    unlabelled = [name for name, annotation in zip(names, own, strict=True) if not annotation.is_annotated]
    choice = options.unlabelled
    if not choice and found.reader and found.reader.name == "yolo":
        choice = "empty" if check_labels.are_background(unlabelled, names, lost) else None
    kept = [at for at, annotation in enumerate(own) if annotation.is_annotated or choice != "skip"]
    notes["images without annotations, which are left out"] = unlabelled if choice == "skip" else []
    if found.reader:
        empty = (at for at in kept if not (own[at].shapes or own[at].classes or own[at].fault))
        notes["images without annotations"] = [names[at] for at in empty]
    elif found.by_image:
        notes["images outside the class folders"] = [name for at, name in enumerate(names) if at not in found.by_image]

    if len({splits[at] for at in kept} - {None}) < 2:
        splits = [None] * len(images)

    label_map = label_map or (found.label_map if found.label_map and found.label_map.names else None)
    cleaner, columns = (
        Cleaner(label_map or LabelMap({}), notes),
        columns_of(found.reader, found.by_image.values(), options.clip_boxes),
    )
    has_ids = len({own[at].id for at in kept} - {""}) == len(kept)
    listed_images = []
    for at in kept:
        annotation, labels = cleaner.clean(own[at], names[at], columns.masks)
        annotation = annotation._replace(split=splits[at] or "", is_annotated=annotation.is_annotated or bool(choice))
        listed_images.append(
            FolderImage(images[at], names[at], annotation.id if has_ids else names[at], annotation, labels, columns)
        )
    notes["classes that differ only in letter case"] = _alike(label_map.names.values() if label_map else ())
    sources = [candidate.file for candidate in found.used] + ([found.class_list] if found.class_list else [])
    return ImageFolder(
        listed_images,
        label_map,
        {phrase: each for phrase, each in (found.notes | stated.notes | notes).items() if each},
        sources + found.other_files + lists + (stated.lists if any(splits) else []),
        check_labels.undecided(unlabelled, names, lost) if unlabelled and not choice else None,
    )


def readers_for(annotation_format: str | None, label_map: LabelMap | None) -> list[Reader]:
    if readers := [kind(label_map) for kind in formats() if annotation_format in (None, kind.name)]:
        return readers
    names = list(dict.fromkeys(kind.name for kind in formats()))
    hint = suggestion(str(annotation_format), names)
    raise JobError(f"input.annotation_format: should be one of {', '.join(names)}; it is {annotation_format!r}.{hint}")


def _annotations(
    images: Sequence[FileInfo],
    names: list[str],
    surroundings: Surroundings,
    annotations: Location | Literal[False] | None,
    label_map: LabelMap | None,
    options: Options,
) -> tuple[AnnotationSet, list[Unpaired], ImageIndex]:
    """From annotation files or, where there are none, class folders. Also the labels whose images are missing."""
    root, readers = surroundings.root, readers_for(options.annotation_format, label_map)
    locations = [image.location for image in images]
    if annotations is False:
        return class_folders(names, surroundings, label_map), [], ImageIndex(locations, root, ())
    candidates, folders = named_by(annotations, images, surroundings) if annotations else near(images, surroundings)
    index = ImageIndex(locations, root, folders)
    pairing = Pairing(readers, index, surroundings, set(options.other_files).__contains__, annotations or None)
    fallback = None
    if len(candidates) == 1 and candidates[0].file.location == annotations:  # its reader can say what is wrong with it
        usual = {"xml": "voc", "txt": "", "csv": "csv", "tsv": "csv"}.get(candidates[0].extension, "coco")
        fallback = next((each for each in readers if each.name == (options.annotation_format or usual)), None)
    sets = pairing.read(candidates, fallback)
    if not any(each.by_image for each in sets):
        usual = options.annotation_format or "yolo"
        sets += [pairing.read_unrecognised(each) for each in readers if each.name == usual and each.per_image]
    lost = [each for one in sets for each in one.unpaired]
    if lost:
        elsewhere = surroundings.other_images(locations)
        lost = [each for each in lost if stem(each.name) not in elsewhere]
    example = names[0] if names else "none"

    if matched := [each for each in sets if each.by_image]:
        found = check_labels.only_format(matched, root)
        check_labels.refuse_fractions_for_pixels(found)
        if not annotations:
            check_labels.refuse_mostly_unused(found, lost, example)
        if options.unlabelled != "empty":
            check_labels.refuse_no_objects(found)
        for_others = {f"{each.source} (" for each in found.unpaired} - {f"{each.source} (" for each in lost}
        found.notes[NOT_USED] = [name for name in found.notes[NOT_USED] if not name.startswith(tuple(for_others))]
        return found, lost, index
    unused = [name for each in sets for phrase in (NOT_USED, WITHOUT_AN_IMAGE) for name in each.notes[phrase]]
    if annotations and unused:
        raise JobError(
            f"No annotation in {annotations} is for an image in {root}: there is {unused[0]}, "
            f"but the images have names such as {example}. Check input.annotations and input.path."
        )
    if annotations or (options.annotation_format and not options.data_yaml):
        wanted = readers[0].title if options.annotation_format else "annotations in a format that is read"
        raise next(filter(None, pairing.unread.values()), None) or JobError(
            f"{annotations or root} has no {wanted} for these images. Check input.annotations and annotation_format."
        )
    found = class_folders(names, surroundings, label_map)
    if images:
        check_labels.refuse_mostly_unused(AnnotationSet(), lost, example)
        check_labels.refuse_unread(pairing.unread, index, bool(found.by_image), pairing.unread)
        check_labels.refuse_misplaced(unusual_places(surroundings, index, candidates), index, readers, surroundings)
    found.notes[NOT_USED] = unused
    return found, [], index


def _name_of_picture(name: str, annotation: Annotation) -> str:
    """For one that is inside its annotation file."""
    extension = annotation.image_name.rpartition(".")[2] if "." in annotation.image_name[-5:] else "jpg"
    return f"{name.rpartition('.')[0]}.{extension}"


def columns_of(reader: Reader | None, annotations: Collection[Annotation], clip_boxes: bool | None) -> Columns:
    shapes = [shape for annotation in annotations for shape in annotation.shapes if not shape.ignore]
    crowds = ("is_crowd",) if any(shape.is_crowd for shape in shapes) else ()
    return Columns(
        reader.title if reader else "",
        classes=any(annotation.classes for annotation in annotations),
        masks=any(shape.outline for shape in shapes),
        tracks=any(shape.track is not None for shape in shapes),
        keypoints=tuple(dict.fromkeys(key for shape in shapes if shape.keypoints for key in keypoint_keys(shape))),
        fields=tuple(dict.fromkeys((reader.columns if reader else ()) + crowds)),
        clips_boxes=bool(reader and reader.clips_boxes) if clip_boxes is None else clip_boxes,
    )


def _alike(names: Iterable[str]) -> list[str]:
    groups = defaultdict(list)
    for name in names:
        groups[fold(name)].append(name)
    return [name for group in groups.values() if len(group) > 1 for name in group]
