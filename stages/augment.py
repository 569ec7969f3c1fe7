"""The expensive stage: it makes each clip's copies, under one draw each, and the pixels of tiles and resized frames."""

import weakref
from collections import OrderedDict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Self

from ..augment.settings import AugmentSettings
from ..core.errors import BadRecord, DataError, JobError, suggestion
from ..core.hashing import hash64
from ..core.images.picture import Picture
from ..core.ledger import Ledger, Tally
from ..core.model import Clip, Frame, LostBox, Origin, Original, edited
from ..core.settings.resize import ResizeSettings
from ..core.settings.split import training_split
from ..records.features import TILE_OFFSET
from ..records.frames import with_hashes
from .frame_store import classes_of, load, with_images
from .prepare.balance import BALANCE, balanced_copies
from .prepare.views import View, source_of, with_source

if TYPE_CHECKING:  # a job that augments nothing does not import OpenCV
    from ..augment.pixels.device import Device
    from ..augment.recipe import Draw, Recipe

ORIGINAL = 0  # the copy number of a clip that is not augmented
REFUSED = "refused by a step"

_COPIES_AT_ONCE = 16
_MOST_DECODES = 32
_MOST_DECODED_BYTES = 2 << 30  # that are kept for the next tile of a window


@dataclass
class Refusals(Tally):
    """Overlapping windows and tiles may meet one bad record many times, on several workers. It counts once."""

    faults: dict[tuple[str, str, int], tuple[Origin, str, str]] = field(default_factory=dict)

    def note(self, origin: Origin, fault: BadRecord) -> None:
        self.merge(type(self)({(origin.root, origin.file, origin.record): (origin, fault.reason, fault.detail)}))

    def merge(self, other: Self) -> Self:
        for key, fault in other.faults.items():
            self.faults[key] = min(self.faults.get(key, fault), fault, key=lambda one: (one[1:], one[0].step))
        return self

    def as_rejects(self) -> Ledger:
        """Their frames and boxes have been counted as lost."""
        ledger = Ledger()
        for origin, reason, detail in self.faults.values():
            ledger.reject(origin, BadRecord(reason, detail), frames=0)
        return ledger


class Moves(NamedTuple):
    """What a job does to pixels, for the checks on whether its labels can follow."""

    recipe: "Recipe | None"
    is_reshaped: bool = False  # by tiles or resizing

    @property
    def moves_pixels(self) -> bool:
        return self.is_reshaped or bool(self.recipe and self.recipe.moves_pixels)

    def check_labelled(self) -> None:
        if self.recipe:
            self.recipe.check_labelled()

    def check_keypoints(self, names: Sequence[str], count: int) -> None:
        if self.recipe:
            self.recipe.check_keypoints(names, count)


@dataclass(frozen=True)
class Augmenter:
    settings: AugmentSettings
    recipe: "Recipe | None"
    jpeg_quality: int = 95
    splits: frozenset[str] | None = None  # those that are augmented; None for all
    overlap: int = 0  # frames that a window shares with the next
    check_images: bool = True
    resize: ResizeSettings | None = None  # the size that every copy must have
    repeat_factors: Mapping[str, float] = field(default_factory=dict)  # by class
    may_reject: bool = False  # if not, an image that a step refuses stops the job at once
    device: "Device | None" = None
    may_become_records: bool = True

    @classmethod
    def of(cls, settings: AugmentSettings, jpeg_quality: int) -> "Augmenter":
        if settings.steps is None and settings.recipe is None:
            return cls(settings, None, jpeg_quality)
        from ..augment.recipe import Recipe

        if settings.device == "cpu":
            return cls(settings, Recipe(settings), jpeg_quality)
        from ..augment.pixels.device import cuda

        return cls(settings, Recipe(settings), jpeg_quality, device=cuda())

    @classmethod
    def without_copies(cls, jpeg_quality: int) -> "Augmenter":
        """It only encodes the pictures that have no bytes yet."""
        return cls(AugmentSettings.model_construct(), None, jpeg_quality, frozenset())

    @property
    def fingerprint(self) -> str | None:
        return self.recipe.fingerprint if self.recipe else None

    def augments(self, split: str | None) -> bool:
        return self.splits is None or split in self.splits

    def copies(self, split: str | None) -> Sequence[int]:
        """The number of each, before any that `balance` adds."""
        return range(not self.settings.keep_original, self.settings.copies + 1) if self.augments(split) else (ORIGINAL,)

    def __call__(self, clips: Sequence[Clip], ledger: Ledger) -> Iterator[Clip]:
        copies = self._all_copies(clips, ledger)
        made = self.device.render(copies, self.jpeg_quality) if self.device else copies
        return map(with_hashes, made) if self.may_become_records else made

    def _all_copies(self, clips: Sequence[Clip], ledger: Ledger) -> Iterator[Clip]:
        decodes = _Decodes(min(max(self.overlap, 1), _MOST_DECODES))
        for given, clip in zip(clips, _with_sources_fetched(load(clips)), strict=True):
            copies, frames, boxes = list(self.copies(clip.split)), len(clip.frames), len(classes_of(clip))
            most = balanced_copies(clip, self.repeat_factors, self.settings) if self.augments(clip.split) else 0
            more = range(self.settings.copies + 1, most + 1)
            ledger.add("copies", frames * (len(copies) - 1), boxes * (len(copies) - 1))
            ledger.add(BALANCE, frames * len(more), boxes * len(more))
            copies += more
            is_tile = TILE_OFFSET in clip.frames[0].extras
            decodes.make_room_for(clip.frames if is_tile else ())
            for start in range(0, len(copies), _COPIES_AT_ONCE):
                if not (made := self._make(clip, copies[start : start + _COPIES_AT_ONCE], decodes, ledger)):
                    left = len(copies) - start
                    ledger.drop(REFUSED, frames * left, classes_of(clip) * left, are_copies=True)
                    break
                for one, lost in made:
                    original = Original(frames_before(given), () if is_tile else lost) if one.copy else given.original
                    yield edited(one, original=original)

    def _make(
        self, clip: Clip, copies: Sequence[int], decodes: "_Decodes", ledger: Ledger
    ) -> list[tuple[Clip, tuple[LostBox, ...]]]:
        """None of them, if the clip is set aside."""
        identity = f"{clip.identity} {clip.copy}" if clip.copy else clip.identity  # it may be a copy already
        seeds = {copy: hash64(f"{self.settings.seed} {copy} {identity}") for copy in copies}
        draws = [self.recipe.draw(seeds[copy]) if self.recipe and copy != ORIGINAL else None for copy in copies]
        made: list[tuple[list[Frame], list[LostBox]]] = [([], []) for _ in copies]
        for step, frame in enumerate(clip.frames):  # frame by frame, so that a long clip is never all decoded at once
            source, plain = decodes.opened(frame), None
            try:
                for draw, (frames, lost) in zip(draws, made, strict=True):
                    if draw:
                        frames.append(self._encoded(self._apply(draw, source, step, lost), frame))
                    else:
                        frames.append(plain := plain or self._encoded(source, frame))
            except BadRecord as fault:
                self._set_aside(clip, frame, fault, ledger)
                return []
        for _, lost in made:
            classes = [frame.classes() for frame in clip.frames] if lost else []
            for step, box, reason in lost:
                ledger.drop(reason, 0, [classes[step][box]], are_copies=True)
        if not self.augments(clip.split):
            return [(edited(clip, frames=tuple(made[0][0])), clip.original.lost if clip.original else ())]
        return [
            (edited(clip, frames=tuple(frames), identity=identity, copy=copy), tuple(lost))
            for copy, (frames, lost) in zip(copies, made, strict=True)
        ]

    def _apply(self, draw: "Draw", frame: Frame, step: int, lost: list[LostBox]) -> Frame:
        from .prepare.resize import under_draw

        after, changes = under_draw(draw, frame, step, self.resize, self.device.canvas(frame) if self.device else None)
        first = 0
        for objects, change in zip(frame.objects, changes, strict=True):
            lost += [LostBox(step, first + index, reason) for index, reason in change.dropped.items()]
            first += len(objects)
        return after

    def _encoded(self, frame: Frame, source: Frame) -> Frame:
        """Bare pixels stay bare, for the sink to store as they came."""
        like, pictures = source_of(source.picture), (frame.picture, *frame.layers)
        if not like.is_encoded and not like.lossy:
            picture, *layers = (one if one.is_at_hand else one.with_pixels(one.pixels) for one in pictures)
            return edited(frame, picture=picture, layers=tuple(layers))
        if self.device and self.device.takes(frame.picture):
            frame.picture.check()
            return edited(frame, layers=tuple(_twin(one.encoded(self.jpeg_quality)) for one in frame.layers))
        picture, *layers = (_twin(one.encoded(self.jpeg_quality)) for one in pictures)
        if self.check_images:
            picture.check()
        return edited(frame, picture=picture, layers=tuple(layers))

    def _set_aside(self, clip: Clip, frame: Frame, fault: BadRecord, ledger: Ledger) -> None:
        """A window is lost with its bad frame, so all its frames count against the limit."""
        if not self.may_reject:
            raise DataError(
                f"{frame.origin}: {fault}\nNothing was written. Mend it, or raise input.max_rejects to set it aside."
            ) from None
        beside = BadRecord("in a refused window", f"its window also has {frame.origin.short}: {fault}")
        for one in clip.frames:
            ledger.of(Refusals).note(one.origin, fault if one.origin[:2] == frame.origin[:2] else beside)


def training_splits(
    splits: Sequence[str], named: Collection[str] | None, key: str = "augment.splits"
) -> frozenset[str] | None:
    """Those that are augmented and filtered; None for everything."""
    for name in named or ():
        if name not in splits:
            known = f"The splits are {', '.join(splits)}." if splits else "This job has no splits: remove the setting."
            raise JobError(f"{key}: there is no split {name!r}.{suggestion(name, splits)} {known}")
    if named or not splits:
        return frozenset(named or ()) or None
    return frozenset(filter(None, [training_split(splits)]))


def frames_before(clip: Clip) -> Sequence[Frame]:
    """What a report shows beside the clip's copies: for a tile or a resized clip, the whole source."""
    return clip.original.frames if clip.original and not clip.copy else clip.frames


class _Decodes:
    """A picture holds on to its pixels, so only the last few, which the next window or tile needs again, are kept."""

    def __init__(self, most: int) -> None:
        self._least = self._most = most
        self._twins: OrderedDict[Picture, dict[Picture, Picture]] = OrderedDict()  # by each frame's own picture

    def make_room_for(self, frames: Sequence[Frame]) -> None:
        sources = [source_of(one) for frame in frames for one in (frame.picture, *frame.layers)]
        fits = sum(one.height * one.width * one.channels * one.dtype.itemsize for one in sources) <= _MOST_DECODED_BYTES
        self._most = max(self._least, len(frames)) if fits else 1

    def opened(self, frame: Frame) -> Frame:
        twins = self._twins.setdefault(key := source_of(frame.picture), {})
        self._twins.move_to_end(key)
        while len(self._twins) > self._most:
            self._twins.popitem(last=False)
        return _with_sources(frame, lambda picture: twins.get(picture) or twins.setdefault(picture, _twin(picture)))


def _twin(picture: Picture) -> Picture:
    """The same picture, whose decodes are freed with it."""
    return picture.stored_at(picture.blob)


def _with_sources(frame: Frame, change: Callable[[Picture], Picture]) -> Frame:
    layers = tuple(with_source(layer, change) for layer in frame.layers)
    return edited(frame, picture=with_source(frame.picture, change), layers=layers)


def _with_sources_fetched(clips: Iterable[Clip]) -> Iterator[Clip]:
    """Each view was stored with a source of its own. Now those of one frame share one, whose bytes are at hand."""
    known, waiting = weakref.WeakValueDictionary[object, Picture](), deque[Clip]()

    def shared(frame: Frame) -> Frame:
        if not isinstance(frame.picture, View):
            return frame
        return _with_sources(frame, lambda one: known.setdefault((frame.origin[:5], one.digest, one.channels), one))

    def sources(clip: Clip) -> Clip:
        waiting.append(edited(clip, frames=tuple(map(shared, clip.frames))))
        return Clip([Frame(source_of(frame.picture)) for frame in waiting[-1].frames])

    return (waiting.popleft() for _ in with_images(map(sources, clips)))
