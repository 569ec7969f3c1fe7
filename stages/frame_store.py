"""Puts a clip aside for the length of a shuffle, and gets it back.

Large images stay where they are in the input. The rest of their record, which is small, goes to a work file.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..core.storage.location import Blob, checksum, fetch
from ..core.values import Features
from ..records.clips import Clip, Frame, ImageRef
from ..records.example import LARGE_BYTES, Record, decode, encode
from ..records.layout import split_frames
from ..records.parser import Parser
from .parse import Decoded

_HEAD = 64  # bytes of an image that stay in its record, enough to tell that it is one


class Parked(NamedTuple):
    record: Blob
    context: Blob | None = None  # for a frame cut from a sequence: what all its frames share
    images: tuple[ImageRef, ...] = ()  # for each frame, unless the record holds them itself

    @property
    def size(self) -> int:
        return self.record.length + sum(map(len, self.images))


def park(decoded: Decoded, by_frame: bool, add: Callable[[bytes], Blob]) -> list[Parked]:
    """One for the whole record or, so that a window reads its own frames and no others, one for each frame."""
    clip, images = decoded.clip, _images_in_place(decoded)
    frames = [_without_image(frame) if images else frame.features for frame in clip.frames]
    if not by_frame or not clip.layout.is_sequence:
        return [
            Parked(
                add(encode(split_frames.join(clip.parts._replace(frames=frames)))) if images else decoded.blob,
                None,
                images,
            )
        ]
    kept = {name: steps for name, steps in clip.parts.loose.items() if name in clip.layout.kept}
    context = add(encode(Record(clip.parts.shared, kept)))
    steps = (Record({}, {name: [values] for name, values in features.items()}) for features in frames)
    return [Parked(add(encode(record)), context, images[step : step + 1]) for step, record in enumerate(steps)]


def unpark(groups: Sequence[Sequence[Parked]], parser: Parser, needs_pixels: Sequence[bool]) -> Iterator[list[Clip]]:
    """Each group's clips. What the group before it also needed is read and parsed once.

    Where a group needs no pixels, its frames may hold an ImageRef in place of their image's bytes.
    """
    wanted = [dict.fromkeys((one, pixels) for one in group) for group, pixels in zip(groups, needs_pixels, strict=True)]
    new = [[want for want in now if want not in last] for last, now in itertools.pairwise([{}, *wanted])]
    contexts = _distinct([one.context for own in new for one, _ in own if one.context])
    records: Iterator[Any] = decode(fetch(one.record for own in new for one, _ in own))
    images = fetch(image.blob for own in new for one, pixels in own if pixels for image in one.images)
    clips: dict[tuple[Parked, bool], Clip] = {}
    for group, pixels, now, own in zip(groups, needs_pixels, wanted, new, strict=True):
        clips = {want: clips[want] for want in now if want in clips}
        for one, _ in own:
            record = next(records)
            if one.context:
                shared = next(contexts)
                record = Record(shared.context, (shared.lists or {}) | record.lists)
            clips[one, pixels] = parser.parse(record, [next(images) for _ in one.images] if pixels else one.images)
        yield [clips[one, pixels] for one in group]


def _distinct(blobs: list[Blob]) -> Iterator[Any]:
    """The record of each blob, with a run of the same one decoded once."""
    runs = [(blob, len(list(run))) for blob, run in itertools.groupby(blobs)]
    for (_, count), record in zip(runs, decode(fetch(blob for blob, _ in runs)), strict=True):
        yield from itertools.repeat(record, count)


def _without_image(frame: Frame) -> Features:
    return frame.described(frame.features) | {frame.layout.image: [frame.features[frame.layout.image][0][:_HEAD]]}


def _images_in_place(decoded: Decoded) -> tuple[ImageRef, ...]:
    """Where each frame's image lies in the record's file. None of them unless all are large and can be copied as is."""
    found, at, data, blob = [], 0, decoded.data, decoded.blob
    for frame in decoded.clip.frames:
        image = frame.features[frame.layout.image][0]
        has_shared_digest = any(role == "sha256" and name in frame.shared for name, role in frame.derived.items())
        if frame.is_raw or len(image) < LARGE_BYTES or frame.image.orientation != 1 or has_shared_digest:
            return ()
        while (at := data.find(image[:_HEAD], at)) >= 0 and not data.startswith(image, at):
            at += 1
        if at < 0:
            return ()
        found.append(ImageRef(Blob(blob.location, blob.offset + at, len(image), checksum(image)), frame.image))
        at += len(image)
    return tuple(found)
