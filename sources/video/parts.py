"""One video, divided into stretches that workers read apart, as frames with their labels."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...core.errors import BadRecord, DataError
from ...core.label_map import LabelMap
from ...core.ledger import Ledger
from ...core.model import Clip, Origin
from ...core.settings.input import InputSettings
from ...core.storage.location import FileInfo, Location
from ...core.values import ints
from ..annotations.model import Annotation
from ..annotations.tracks import Tracks
from ..base import Part
from ..folder.clean_labels import Cleaner
from ..folder.image_file import Columns, FolderImage
from ..sampling import NOT_SAMPLED, TIMESTAMP, Sampling
from .container import DAMAGED
from .decoder import decoded
from .index import MOST_LOST, Index, Numbers, read_index
from .picture import VideoPicture, pictures_of

NOT_IN_THE_TASK, UNLABELLED = "outside the annotated task", "not annotated"
_FEWEST_FRAMES = 240  # in a stretch: a window that runs into the next one has its start decoded twice
_MOST_FRAMES = 4096
_SMALL_FRAME_BYTES = 4 << 10  # for guessing how many frames an unreadable file held


class Setup(NamedTuple):
    """What all the stretches of one video share."""

    root: str
    name: str  # of the file, from `root`; it is also the name of its sequence
    stem: str  # what the names of its frames start with
    split: str | None
    label_map: LabelMap | None
    columns: Columns
    settings: InputSettings
    unlabelled: str | None  # what becomes of frames that the annotations do not speak for


class Kept(NamedTuple):
    """A frame that sampling keeps."""

    number: int  # as its annotations count
    time: int
    picture: VideoPicture | None  # None: it is lost
    annotation: Annotation


@dataclass
class VideoFile(Part):
    setup: Setup
    file: FileInfo
    place: int
    tracks: Tracks | None

    def __post_init__(self) -> None:
        self.size = self.file.size

    def divide(self, size: int, work: Location) -> Sequence[Part]:
        return self._stretches(size)

    def read(self, ledger: Ledger) -> Iterator[Clip]:
        for stretch in self._stretches(self.size):
            yield from stretch.read(ledger)

    def head(self, size: int, records: int) -> Part:
        """The frames that are kept may start far into the video."""
        most: int | None = 64 + 2 * records * self.setup.settings.every
        while most and most < 1 << 30:
            stretches = self._stretches(self.size, most)
            if (own := next((one for one in stretches if one.frames), None)) or not stretches[0].is_a_head:
                return (own or stretches[0]).head(size, records)
            most *= 8
        return self._stretches(self.size)[0].head(size, records)

    def _stretches(self, size: int, most: int | None = None) -> list["Stretch"]:
        tracks = self.tracks or Tracks(self.file.location, [], covered=range(0))
        own = {(one.frame or 0) - tracks.first: one for one in tracks.annotations}
        try:
            index = read_index(self.file, most)
        except BadRecord as unreadable:
            count = max(max(own, default=0) + 1, tracks.length or 0) if own else self.size // _SMALL_FRAME_BYTES + 1
            count = min(count, MOST_LOST)
            times = np.arange(count) * round(1e6 / (tracks.rate or 30))
            return [
                self._stretch(range(count), self._reasons(times, tracks, own), times, None, tracks, own, unreadable)
            ]
        if index.lost:
            index = index.at_least(max(own, default=-1) + 1)
        elif index.is_whole:
            tracks = self._checked(tracks, len(index), max(own, default=-1))
        stored = index.video.width, index.video.height
        if index.video.orientation >= 5 and {one.size for one in own.values()} == {stored} != {stored[::-1]}:
            index = replace(index, video=index.video._replace(orientation=1))  # it was labelled as it is stored
        reasons, whole = self._reasons(index.times, tracks, own), len(index.tags)
        where = f"after {whole:,} of about {len(index):,} frames, at {index.times[whole - 1] / 1e6:.1f} s"
        fault = BadRecord(DAMAGED, f"it is cut or damaged {where}. Copy the file again.")
        frames = min(max(size * len(index) // max(self.size, 1), _FEWEST_FRAMES), _MOST_FRAMES)
        starts = [0]
        for start in (np.flatnonzero(np.diff(index.starts)) + 1).tolist():  # each stretch begins at a keyframe
            if start - starts[-1] >= frames:
                starts.append(start)
        spans = itertools.starmap(range, itertools.pairwise([*starts, len(index)]))
        return [self._stretch(span, reasons, index.times, index, tracks, own, fault) for span in spans]

    def _reasons(self, times: Numbers, tracks: Tracks, own: dict[int, Annotation]) -> list[str]:
        """Why each frame is left out, or nothing if it is kept."""
        skips = self.setup.unlabelled == "skip" and self.setup.columns.format
        others = NOT_IN_THE_TASK if tracks.is_a_task else UNLABELLED if skips else ""
        reasons = [others if at not in tracks.covered and at not in own else "" for at in range(len(times))]
        offered = np.flatnonzero([not reason for reason in reasons])
        for at in offered[~Sampling.of(self.setup.settings).kept(times[offered])].tolist():
            reasons[at] = NOT_SAMPLED
        return reasons

    def _checked(self, tracks: Tracks, count: int, last: int) -> Tracks:
        """Labels for a video with other frames would lie on the wrong ones. `last` is the last frame that has any."""
        video = self.file.location
        if last >= count:
            numbered = f"{tracks.first} to {count - 1 + tracks.first:,}"
            raise tracks.no_such_frame(last + tracks.first, f"{video} has {count:,} frames, numbered {numbered}")
        if tracks.is_a_task and tracks.covered[-1] > count:
            raise tracks.no_such_frame(tracks.covered[-1], f"{video} has {count:,} frames")
        if tracks.length not in (None, count):
            raise DataError(
                f"The seqinfo.ini of {tracks.source} gives {tracks.length:,} frames, but {video} has {count:,}. The "
                "labels may be for frames that were picked out of it. Use those as input.path, or correct seqLength."
            )
        if tracks.length or tracks.is_a_task or not tracks.covered or not 0 < 2 * (last + tracks.covered.step) <= count:
            return tracks
        if not self.setup.settings.unlabelled:
            raise DataError(
                f"{tracks.source} ends at frame {last + tracks.first:,}, but {video} has {count:,} frames. If it "
                "counts only frames that were picked out, as CVAT's MOT export does for a task with a step, export "
                "CVAT for video. Otherwise set input.unlabelled to empty, if the rest show no objects, or to skip."
            )
        return replace(tracks, covered=range(tracks.covered.start, last + 1, tracks.covered.step))

    def _stretch(
        self,
        span: range,
        reasons: list[str],
        times: Numbers,
        index: Index | None,
        tracks: Tracks,
        own: dict[int, Annotation],
        fault: BadRecord,
    ) -> "Stretch":
        kept = [at for at in span if not reasons[at]]
        pictures = (
            pictures_of(index, np.array([at for at in kept if at < len(index.tags)], int), tracks.first)
            if index
            else iter(())
        )
        are_empty = self.setup.unlabelled == "empty" or not self.setup.columns.format
        blanks = [Annotation(tracks.source, "", is_annotated=is_annotated) for is_annotated in (are_empty, True)]
        frames = [
            Kept(at + tracks.first, int(times[at]), next(pictures, None), own.get(at) or blanks[at in tracks.covered])
            for at in kept
        ]
        left_out = [(reasons[at], own.get(at)) for at in span if reasons[at]]
        start, stop = (self.size * at // len(times) for at in (span.start, span.stop))
        is_a_head = index is not None and not index.is_whole
        return Stretch(self.setup, self.file, self.place + start, stop - start, frames, left_out, fault, is_a_head)


@dataclass
class Stretch(Part):
    setup: Setup
    file: FileInfo
    place: int
    size: int
    frames: list[Kept]
    left_out: list[tuple[str, Annotation | None]]  # for each other frame, why, and its labels
    fault: BadRecord  # of the frames that are lost
    is_a_head: bool = False

    def head(self, size: int, records: int) -> Part:
        share = self.size * min(records, len(self.frames)) // max(len(self.frames), 1)
        return replace(self, frames=self.frames[:records], left_out=[], size=max(share, 1))

    def read(self, ledger: Ledger) -> Iterator[Clip]:
        setup = self.setup
        cleaner = Cleaner(setup.label_map or LabelMap({}), defaultdict(list))
        for reason, unused in self.left_out:
            shapes = unused.in_full().shapes if unused else ()
            _leave_out(ledger, reason, 1, [shape.name for shape in shapes if not shape.ignore])
        for order, (number, time, picture, annotation) in enumerate(self.frames):
            name = f"{setup.stem}_{number:06}.jpg"
            # The frames of a stretch get places close together, so that one worker decodes them all.
            origin = Origin(setup.name, number, root=setup.root, place=self.place + order)
            annotation = annotation.in_full()
            annotation = annotation._replace(
                shapes=tuple(annotation.shapes),
                facts=(*annotation.facts, (TIMESTAMP, time)),
                sequence=setup.name,
                frame=number,
                split=setup.split or "",
            )
            cleaned, labels = cleaner.clean(annotation, name, has_masks=False)
            if len(cleaned.shapes) < len(annotation.shapes):
                for shape in (one for one in annotation.shapes if not any(one is kept for kept in cleaned.shapes)):
                    _leave_out(ledger, "region to ignore" if shape.ignore else "repeated", 0, [shape.name])
            try:
                if picture is None:
                    raise self.fault
                if setup.settings.max_rejects != 0:  # otherwise damage stops the job when the frame is encoded
                    decoded(picture.address)
                frame = FolderImage(self.file, name, name, cleaned, labels, setup.columns).frame_of(picture, origin)
            except BadRecord as fault:
                extras = {"image/seq_id": [setup.name.encode()], "image/seq_frame_num": ints([number])}
                ledger.unreadable(origin, fault, boxes=len(cleaned.shapes), name=name, extras=extras)
                continue
            yield Clip((frame,))


def _leave_out(ledger: Ledger, reason: str, frames: int, classes: list[str]) -> None:
    """They count as read, but not as records: a share in `max_rejects` is of the frames that are kept."""
    ledger.frames.read[""] += frames
    ledger.boxes.read.update(classes)
    ledger.drop(reason, frames, classes)
