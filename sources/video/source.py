"""Video files as input, with whatever annotations they have."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from ...core.errors import BadRecord, JobError
from ...core.label_map import LabelMap
from ...core.settings.input import InputSettings
from ...core.settings.layout import LayoutMapping
from ...core.storage.location import FileInfo, Location, in_parallel
from ..annotations.model import Annotation
from ..annotations.tracks import Tracks
from ..base import FileSource, Part, name_from
from ..folder.match_images import is_image_name
from ..folder.scan import columns_of
from ..patterns import Locate
from ..stated_splits import ORDER, Splits, by_path, first_stated
from ..stops import NeedsSetting, refuse_files_without_a_split
from .container import is_video_name
from .groups import Group
from .index import read_index
from .labels import Labels, find_labels
from .parts import Setup, VideoFile


@dataclass
class VideoSource(FileSource):
    kind = "videos"
    priority = 20
    is_decoded_in_order = True

    videos: list[VideoFile] = field(default_factory=list)
    format: str = ""  # of the annotations, if there are any

    @classmethod
    def select(cls, found: list[FileInfo], folder: Location, settings: InputSettings) -> list[FileInfo]:
        """A picture beside each video is its thumbnail. More are a set of images, with a video of it."""
        videos = [file for file in found if is_video_name(file.location.name)]
        return videos if len(videos) >= sum(is_image_name(file.location.name) for file in found) else []

    @classmethod
    def open(
        cls, root: str, files: list[FileInfo], label_map: LabelMap | None, settings: InputSettings, locate: Locate
    ) -> Self:
        if isinstance(settings.layout, LayoutMapping):
            raise JobError("input.layout describes records, and the input is videos. Remove it.")
        labels = Labels()
        if settings.annotations is not False:
            chosen = locate(settings.annotations) if settings.annotations else None
            labels = find_labels(files, locate(root or "/"), chosen, label_map, settings)
        label_map = label_map or (labels.label_map if labels.label_map and labels.label_map.names else None)
        groups = [labels.by_video.get(file.location) for file in files]
        numbered = in_parallel(lambda pair: _numbered(*pair), list(zip(files, groups, strict=True)))
        examples = [annotation for tracks, _ in numbered if tracks for annotation in tracks.examples()]
        if settings.unlabelled != "empty":
            _refuse_no_objects([tracks for tracks, _ in numbered if tracks], examples)
        columns = columns_of(labels.reader, examples, settings.clip_boxes)
        names = [name_from(root, file.location) for file in files]
        splits: Splits = [None] * len(files) if settings.merge_splits else _stated_splits(names, groups)
        refuse_files_without_a_split(root, names, splits)
        places = itertools.accumulate((file.size for file in files), initial=0)
        videos, undecided = [], []
        for file, name, stem, split, place, (tracks, share) in zip(
            files, names, _stems(names), splits, places, numbered, strict=False
        ):
            # As Ultralytics has it, a frame with no label file is empty. That is believed of a minority.
            is_background = labels.reader and labels.reader.name == "yolo" and share > 0.5
            unlabelled = settings.unlabelled or ("empty" if is_background else None)
            if labels.reader and share < 1 and not unlabelled:
                undecided.append(name)
            if labels.reader and not share:
                labels.notes["videos without annotations"].append(name)
            setup = Setup(root, name, stem, split, label_map, columns, settings, unlabelled)
            videos.append(VideoFile(setup, file, place, tracks))
        return cls(
            root,
            files,
            label_map,
            labels.files,
            {phrase: own for phrase, own in labels.notes.items() if own},
            tuple(split for split in ORDER if split in splits),
            undecided=_undecided(undecided) if undecided else None,
            videos=videos,
            format=columns.format,
        )

    def parts(self, size: int) -> Sequence[Part]:
        return self.videos


def _numbered(file: FileInfo, group: Group | None) -> tuple[Tracks | None, float]:
    """A video's annotations by frame, and the share of its frames that they speak for."""
    if group is None:
        return None, 0
    if tracks := group.tracks:
        return tracks, 1 if tracks.is_a_task else 1 / tracks.covered.step
    with contextlib.suppress(BadRecord):  # the video is rejected when it is read
        count = len(read_index(file))
        tracks = group.as_tracks(count, file.location)
        return tracks, len(tracks.annotations) / count
    return None, 1


def _stems(names: list[str]) -> list[str]:
    """Without their extensions, unless those alone tell them apart."""
    stems = [name.rpartition(".")[0] for name in names]
    counts = Counter(stems)
    return [stem if counts[stem] == 1 else name for name, stem in zip(names, stems, strict=True)]


def _stated_splits(names: list[str], groups: list[Group | None]) -> Splits:
    """By the videos' folders, then by their labels' paths, then by their own names if all have such."""
    of_labels = by_path([group.place.path if group else "" for group in groups])
    ways = [by_path([name.rpartition("/")[0] for name in names]), of_labels, *filter(all, [by_path(names)])]
    return first_stated(ways, len(names))


def _refuse_no_objects(every: list[Tracks], examples: list[Annotation]) -> None:
    """A failed export often leaves its files in place, and empty."""
    faults = (annotation.fault for tracks in every for annotation in tracks.annotations)
    if every and not any(one.shapes or one.classes for one in examples) and not any(faults):
        raise NeedsSetting(
            f"The annotations, such as {every[0].source}, have no object that can be boxed. Export them again. "
            "If the videos do show none, set input.unlabelled to empty.",
            {"unlabelled": "empty"},
        )


def _undecided(names: list[str]) -> NeedsSetting:
    more = f" and {len(names) - 1:,} more" if names[1:] else ""
    return NeedsSetting(
        f"The annotations give no boxes for some or all frames of {names[0]}{more}, and do not say that those are "
        "empty. Set input.unlabelled to skip, to leave them out, or to empty, if they show no objects.",
        {"unlabelled": "skip"},
    )
