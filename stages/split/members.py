"""What dividing the input needs to know about each clip."""

import contextlib
import fnmatch
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ...core.copies.signature import SIDE, is_blank, known_signature, signature_of
from ...core.errors import BadRecord, JobError, suggestion
from ...core.hashing import hash64
from ...core.model import Clip, Frame
from ...core.names import last_number, readings, source_name
from ...core.settings.patterns import search
from ...core.settings.split import SplitSettings
from ...core.values import texts
from ...records.features import KEY
from ...records.frames import to_features
from ..frame_store import FrameStore, load, with_images
from ..windows.keys import UNNAMED, stated_sequence, with_key

Pin = tuple[str, str]  # a split, and a name that is pinned to it


class Member(NamedTuple):
    """A stored clip, on its way to a split."""

    clip: Clip
    group: str
    other_groups: tuple[str, ...]  # those of its later frames
    is_sequence: bool  # whether its group is a video, and not just a name
    is_guessable: bool  # whether its name and pixels may yet show it to be part of a video
    signatures: tuple[bytes | None, ...]  # by frame
    digests: tuple[int, ...]  # by frame
    classes: frozenset[str]
    pins: frozenset[Pin]
    earlier: str | None = None  # the split that it had in the previous output

    @property
    def digest(self) -> int:
        return min(self.digests)


@dataclass(frozen=True)
class Grouping:
    """Gives each clip the group that the settings and its own record say it has."""

    settings: SplitSettings
    is_windowed: bool  # whether a Window has given the clips their keys
    is_key_stated: bool  # whether the user has told that Window how to

    @property
    def guesses(self) -> bool:
        return self.settings.by == "auto" and bool(self.settings.shares) and not self.is_key_stated

    def __call__(self, clips: Sequence[Clip], store: FrameStore) -> Iterator[Member]:
        loaded = list(load(clips))
        is_unsigned = self._looks_at_pixels and not all(known_signature(one.frames[0].picture) for one in loaded)
        for given, clip in zip(clips, with_images(loaded) if is_unsigned else loaded, strict=True):
            clip = with_key(clip)
            if not self.settings.shares and clip.split is None:
                raise JobError(f"split: {clip.origin} is in none of the input's splits. Move it into one of them.")
            groups = [self._group(clip, frame) for frame in clip.frames]
            is_named_alone = self._is_named_alone(clip, groups[0])
            yield Member(
                store.keep(replace(given, key=clip.key, identity=clip.identity)),
                groups[0],
                tuple(sorted(set(groups) - {groups[0]})),
                not is_named_alone or len(clip.frames) > 1,
                self.guesses and (is_named_alone or self._is_keyed_too_finely(clip)),
                tuple(_signature(frame) if self._looks_at_pixels else None for frame in clip.frames),
                tuple(map(_digest, clip.frames)),
                frozenset(_classes(clip) if self.settings.exact else ()),
                frozenset(self._pins_of({*groups, *(source_name(one.name) for one in clip.frames if one.name)})),
            )

    @property
    def _looks_at_pixels(self) -> bool:
        return self.guesses or self.settings.copies == "similar"

    def _group(self, clip: Clip, frame: Frame) -> str:
        by, key = self.settings.by, clip.key or ""
        if by == "image":
            return source_name(frame.name) if frame.name else f"{UNNAMED}{frame.picture.digest:08x}"
        if by == "file":
            return frame.origin.file
        if self.settings.is_by_pattern:
            return _by_pattern(frame, by)
        if by not in ("auto", "sequence"):
            return _by_feature(frame, by)
        if self.is_windowed or len(frame.value(KEY)):
            return key
        if (stated := stated_sequence(frame)) is not None:
            return stated
        return last_number(key).key if by == "sequence" and not key.startswith(UNNAMED) else key

    def _is_named_alone(self, clip: Clip, group: str) -> bool:
        name = clip.frames[0].name
        return group == source_name(name) if name else group.startswith(UNNAMED)

    def _is_keyed_too_finely(self, clip: Clip) -> bool:
        """Frames named by the time of day have a key for each minute."""
        name = clip.frames[0].name or ""
        if not self.is_windowed or clip.key != last_number(name).key:
            return False
        return any(len(reading.before) < len(clip.key or "") for reading in readings(name)[:1])

    @cached_property
    def _pins(self) -> tuple[dict[str, list[Pin]], list[Pin]]:
        plain, with_wildcards = dict[str, list[Pin]](), list[Pin]()
        for split, names in self.settings.pin.items():
            for name in names:
                plain.setdefault(name.rstrip("/"), []).append((split, name))
                with_wildcards += [(split, name)] if re.search(r"[*?]", name) else []
        return plain, with_wildcards

    def _pins_of(self, names: set[str]) -> Iterator[Pin]:
        """A pin matches whole words from the start of a name or of one of its folders: `drive5` is not `drive50`."""
        plain, with_wildcards = self._pins
        for name in names if plain else ():
            starts = [0, *(slash.end() for slash in re.finditer("/", name))]
            ends = {len(name), *(end for mark in re.finditer(r"[\W_]", name) for end in mark.span())}
            for start in starts:
                yield from (pin for end in ends for pin in plain.get(name[start:end], ()))
                yield from (pin for pin in with_wildcards if fnmatch.fnmatchcase(name[start:], pin[1]))


def comparable(member: Member, copies: str) -> Iterator[tuple[int, bytes]]:
    """The steps of the frames whose copies are looked for, each with the signature to look for them by.

    Where only the same bytes count, a signature of noise that is seeded by them stands in. A black frame counts for
    nothing, or it would tie together all the videos that fade in.
    """
    for step, (signature, digest) in enumerate(zip(member.signatures, member.digests, strict=True)):
        if copies == "similar" and signature and not is_blank(signature):
            yield step, signature
        elif copies == "identical" or (copies == "similar" and not member.is_sequence):
            yield step, hashlib.shake_128(digest.to_bytes(8)).digest(SIDE * SIDE)


def _signature(frame: Frame) -> bytes | None:
    picture, number = frame.picture, frame.number or 0
    is_in_a_video_file = not picture.is_encoded and not picture.is_at_hand
    if is_in_a_video_file and number > 1 and hash64(str(number)) % max(8, number // 2):
        return None  # each costs a seek, so only a few are looked at, and the same few in every copy of the video
    with contextlib.suppress(BadRecord):  # whether that is an error is for input.check_images to say
        return signature_of(picture)
    return None


def _digest(frame: Frame) -> int:
    picture = frame.picture
    return hash64(f"{picture.digest} {picture.size} {'' if picture.is_encoded else frame.number}")


def _classes(clip: Clip) -> Iterator[str]:
    for frame in clip.frames:
        yield from frame.objects[0].classes if frame.objects else ()
        yield from texts(frame.value("image/class/text")) or texts(frame.value("image/class/label"))


def _by_pattern(frame: Frame, pattern: str) -> str:
    found = search(pattern, frame.name or "", "split.by")
    if not found or (key := found["key"]) is None:
        raise JobError(f"split.by: '{pattern}' does not match {frame.name or ''!r} in {frame.origin}. Widen it.")
    return key


def _by_feature(frame: Frame, name: str) -> str:
    features = frame.context | frame.extras
    if name not in features:  # it may have become a field of the frame
        features = frame.context | to_features(frame).features
    if len(values := set(texts(features.get(name, [])))) == 1:
        return values.pop()
    if name in features:
        raise JobError(f"split.by: {name!r} has {len(values)} values in {frame.origin}. Name a feature that has one.")
    raise JobError(
        f"split.by: {frame.origin} has no feature {name!r}.{suggestion(name, [*features, 'auto', 'image', 'sequence'])}"
        " Give auto, image, sequence, file, a feature's name, or a pattern with a group `key`."
    )
