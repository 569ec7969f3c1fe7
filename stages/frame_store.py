"""Keeps frames in work files for the length of a shuffle, so that only small references go through it.

A large image stays where it is, in the input if it can. The rest of its frame is pickled.
"""

import contextlib
import functools
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, overload

from ..core.images.picture import LARGE_BYTES
from ..core.model import Clip, Frame, Origin, edited
from ..core.storage.location import Blob, fetch
from ..core.storage.pickles import pickled, unpickle
from ..core.values import Features

_SHARED_AT_ONCE = 64


class FrameRef(NamedTuple):
    """A stored frame, with as much about it as the stages between two shuffles ask."""

    blob: Blob
    shared: Blob  # its form and context, which are stored once for all the frames that have them
    origin: Origin
    name: str | None
    shape: tuple[object, ...]  # format, height, width, channels and bits
    classes: tuple[str, ...]
    digest: int  # of its image
    size: int  # about what it will take in a record
    sequence: str | None
    split: str | None
    number: int | None  # these two replace the stored frame's, so that a window can set them
    is_padding: bool | None


class StoredFrames(Sequence[Frame]):
    """A clip's frames, which are read when they are first looked at."""

    def __init__(self, refs: Sequence[FrameRef], at_hand: Sequence[Frame] | None = None) -> None:
        self.refs, self.at_hand = tuple(refs), at_hand
        self.was_read = False  # if so, they may have been changed in place, and the references are not to be trusted

    def __len__(self) -> int:
        return len(self.refs)

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Frame]: ...
    def __getitem__(self, index: int | slice) -> Frame | Sequence[Frame]:
        self.at_hand, self.was_read = self.at_hand or next(_read([self.refs])), True
        return self.at_hand[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return (tuple, (self.at_hand,)) if self.was_read else (StoredFrames, (self.refs,))


class FrameStore:
    def __init__(self, add: Callable[[bytes], Blob]) -> None:
        self.add = add
        self._shared: dict[tuple[int, int], tuple[Blob, object]] = {}

    def keep(self, clip: Clip, at_hand: bool = False) -> Clip:
        """The same clip, as references. Those hold once the work file is closed; until then, only `at_hand` ones do."""
        if is_stored(clip):
            return edited(clip, frames=StoredFrames(refs_of(clip)))
        frames = [self._with_image_stored(frame) for frame in clip.frames]
        return edited(clip, frames=StoredFrames([self._ref(frame) for frame in frames], frames if at_hand else None))

    def _with_image_stored(self, frame: Frame) -> Frame:
        picture = frame.picture
        if picture.blob or not (picture.is_encoded or picture.is_bare) or picture.size < LARGE_BYTES:
            return frame
        return edited(frame, picture=picture.stored_at(self.add(picture.data)))

    def _ref(self, frame: Frame) -> FrameRef:
        key = id(frame.form), id(frame.context) if frame.context else 0
        if key not in self._shared:
            if len(self._shared) >= _SHARED_AT_ONCE:
                self._shared.clear()
            shared = frame.form, frame.context
            self._shared[key] = self.add(pickle.dumps(shared, 5)), shared  # held, so that no other gets their ids
        own = frame.picture, frame.objects, frame.layers, frame.extras, frame.is_annotated
        return FrameRef(
            self.add(pickled(own)),
            self._shared[key][0],
            frame.origin,
            frame.name,
            frame.image[:5],
            tuple(frame.classes()),
            frame.picture.digest,
            _size(frame),
            frame.sequence,
            frame.split,
            frame.number,
            frame.is_padding,
        )


def is_stored(clip: Clip) -> bool:
    return isinstance(clip.frames, StoredFrames) and not clip.frames.was_read


def refs_of(clip: Clip) -> tuple[FrameRef, ...]:
    assert isinstance(clip.frames, StoredFrames)
    return clip.frames.refs


def classes_of(clip: Clip) -> list[str]:
    """Of each of its boxes, without reading a stored clip."""
    if is_stored(clip):
        return [name for ref in refs_of(clip) for name in ref.classes]
    return [name for frame in clip.frames for name in frame.classes()]


def load(clips: Sequence[Clip]) -> Iterator[Clip]:
    """With their frames at hand, which is far quicker for many clips together. Large images are not read."""
    stored = [clip.frames if isinstance(clip.frames, StoredFrames) else None for clip in clips]
    read = _read([frames.refs for frames in stored if frames and not frames.at_hand])
    for clip, frames in zip(clips, stored, strict=True):
        yield edited(clip, frames=tuple(frames.at_hand or next(read))) if frames else clip


def with_images(clips: Iterable[Clip], ahead: int = 8 << 20) -> Iterator[Clip]:
    """Loaded clips, with their images' bytes fetched: about `ahead` bytes together, in few requests."""
    clips = iter(clips)
    for first in clips:
        batch, size = [], 0
        for clip in itertools.chain([first], clips):
            batch.append(clip)
            if (size := size + sum(frame.picture.size for frame in clip.frames)) >= ahead or len(batch) >= 256:
                break
        pictures = dict.fromkeys(frame.picture for clip in batch for frame in clip.frames)
        wanted = [picture for picture in pictures if picture.blob and not picture.is_at_hand]
        for picture, data in zip(wanted, fetch(picture.blob for picture in wanted if picture.blob), strict=True):
            picture.data = data
        yield from batch


def _read(groups: Sequence[Sequence[FrameRef]]) -> Iterator[list[Frame]]:
    """Each group's frames. What the group before it also had is read once, and so shares its decodes."""
    wanted = [dict.fromkeys(blob for ref in refs for blob in (ref.shared, ref.blob)) for refs in groups]
    forms = {ref.shared for refs in groups for ref in refs if ref.shared.length < LARGE_BYTES}
    known = zip(forms, map(_shared, fetch(forms)), strict=True) if len(forms) <= 1024 else ()
    small = {blob: (form, dict(context)) for blob, (form, context) in known}
    new = [[b for b in now if b not in last and b not in small] for last, now in itertools.pairwise([{}, *wanted])]
    held: dict[Blob, Any] = {}
    with contextlib.closing(fetch(blob for blobs in new for blob in blobs)) as contents:  # type: ignore[type-var]
        for refs, now in zip(groups, wanted, strict=True):
            held = {blob: small.get(blob) or held.get(blob) or unpickle(next(contents)) for blob in now}
            yield [_frame(ref, held[ref.blob], *held[ref.shared]) for ref in refs]


@functools.lru_cache(maxsize=256)
def _shared(data: bytes) -> Any:
    """Each batch reads the same few forms, and the codec's caches go by their identity."""
    return unpickle(data)


def _frame(ref: FrameRef, own: tuple[Any, ...], form: object, context: Features) -> Frame:
    picture, objects, layers, extras, is_annotated = own
    about = ref.sequence, ref.number, ref.split, is_annotated, ref.is_padding
    return Frame(picture, objects, layers, ref.name, ref.origin, extras, context, *about, form)


def _size(frame: Frame) -> int:
    """Not the pickle's length, which depends on paths: the number of shards follows from this."""
    extras = frame.extras if frame.origin.step else frame.extras | frame.context
    size = 420 + 40 * frame.box_count + frame.picture.size + sum(layer.size for layer in frame.layers)
    for name, values in extras.items():
        size += len(name) + 10 + (sum(map(len, values)) if isinstance(values, list) else 4 * len(values))
    for objects in frame.objects:
        size += sum(len(m) if isinstance(m, bytes) else getattr(m, "nbytes", 2000) for m in objects.masks or ())
    return size
