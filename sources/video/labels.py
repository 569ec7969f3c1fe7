"""Finding each video's annotations."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...core.errors import JobError
from ...core.label_map import LabelMap
from ...core.settings.input import InputSettings
from ...core.storage.location import FileInfo, Location
from ..annotations.reader import Reader
from ..annotations.sequences import BY_PLACE, Owner, Sequences, home_of
from ..folder.check_labels import refuse_unread
from ..folder.find_classes import NearbyLists
from ..folder.find_labels import Candidate, Surroundings, named_by, near
from ..folder.match_images import ImageIndex, is_image_name
from ..folder.read_labels import NOT_USED
from ..folder.scan import readers_for
from ..stops import NeedsSetting
from .container import is_video_name
from .groups import Group, read_groups

_GO_WITHOUT = "To go without labels, set input.annotations to false."


@dataclass
class Labels:
    reader: Reader | None = None
    by_video: dict[Location, Group] = field(default_factory=dict)
    label_map: LabelMap | None = None
    files: list[FileInfo] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def find_labels(
    videos: Sequence[FileInfo],
    root: Location,
    chosen: Location | None,
    label_map: LabelMap | None,
    settings: InputSettings,
) -> Labels:
    """`chosen` is input.annotations."""
    surroundings, readers = Surroundings(root), readers_for(settings.annotation_format, label_map)
    candidates = (named_by(chosen, videos, surroundings) if chosen else near(videos, surroundings)).candidates
    groups, unread = read_groups(candidates, readers)
    own, around = {video.location for video in videos}, surroundings.files_around(())
    sequences = Sequences(own.union(file for file in around if is_video_name(file.name)))
    image_homes = {home_of(file.parent) for file in around if is_image_name(file.name)}
    claims: dict[Location, list[tuple[int, Group]]] = defaultdict(list)
    strays, labels = [], Labels()
    for group in groups:
        owner = sequences.owner(group.source, group.stem, group.names)
        if owner and owner.sureness == BY_PLACE and group.tracks and is_video_name(group.tracks.video):
            owner = None  # it names a video, and that is not this one
        if chosen and len(own) == len(groups) == 1 and not (owner and owner.sureness > BY_PLACE):
            owner = Owner(BY_PLACE, videos[0].location)
        if owner and owner.sequence in own:
            claims[owner.sequence].append((owner.sureness, group))
        else:
            labels.notes[NOT_USED].append(str(group.place))
            strays += [] if owner or (home_of(group.source.parent) in image_homes and not group.tracks) else [group]
    labels.by_video = _best(claims, labels.notes[NOT_USED])
    if strays and (bare := sorted(own - labels.by_video.keys())) and not (labels.by_video and settings.unlabelled):
        video = f", which names the video {tracks.video}" if (tracks := strays[0].tracks) and tracks.video else ""
        raise JobError(
            f"It cannot be told whether {strays[0].place}{video} is for {bare[0]}. Name each video and its labels "
            f"alike, or set input.path to one video and input.annotations to its labels. {_GO_WITHOUT}"
        )
    if not labels.by_video:
        _refuse_unused(unread, videos, root, chosen or settings.annotation_format)
        return labels
    used = {each: document for group in labels.by_video.values() for each, document, _ in group.members}
    labels.reader = reader = next(iter(labels.by_video.values())).reader
    lists = NearbyLists(reader, list(used), surroundings)
    labels.label_map = reader.finish(list(used.values()), lists)
    labels.files = [each.file for each in used] + ([lists.used] if lists.used else [])
    for document in used.values():
        labels.files += document.other_files
        for phrase, names in document.notes.items():
            labels.notes[phrase] += names
    return labels


def _best(claims: dict[Location, list[tuple[int, Group]]], not_used: list[str]) -> dict[Location, Group]:
    best = {}
    for video, own in claims.items():
        surest = [group for sureness, group in own if sureness == max(sureness for sureness, _ in own)]
        not_used += [str(group.place) for _, group in own if not any(group is one for one in surest)]
        best[video] = surest
    formats = {group.reader.title: group for groups in best.values() for group in groups}
    if len(formats) > 1:
        choices = " or ".join(f"{group.reader.name} (for {group.place})" for group in formats.values())
        likeliest = max(formats.values(), key=lambda group: group.tracks is not None).reader.name
        message = f"The videos are annotated in several formats. Set input.annotation_format to {choices}."
        raise NeedsSetting(message, {"annotation_format": likeliest})
    for video, (first, *others) in best.items():
        if others:
            what = f"{first.place} and {others[0].place} both describe"
            what = f"{first.place} has several series of frames for" if first.place == others[0].place else what
            raise JobError(f"{what} {video}. Set input.annotations to the labels that are for it alone.")
    return {video: groups[0] for video, groups in best.items()}


def _refuse_unused(unread: list[Candidate], videos: Sequence[FileInfo], root: Location, asked: object) -> None:
    if asked:
        raise JobError(
            f"No annotations for the videos in {root} were found ({asked}). Those that are read are MOT, CVAT for "
            "video, and exports whose images are named frame_000000 and so on. Check input.annotations."
        )
    for file in (each.file for each in unread if not each.file.size and each.stem.lower() == "annotations"):
        raise JobError(f"{file.location} is empty. Export the labels again. {_GO_WITHOUT}")
    stand_ins = [video.location.parent / f"{video.location.name.rpartition('.')[0]}.jpg" for video in videos]
    refuse_unread(unread, ImageIndex(stand_ins, root, ()), has_classes=False)
