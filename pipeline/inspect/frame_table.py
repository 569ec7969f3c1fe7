"""A small row of numbers for each frame, from which keys and repeats are found without keeping any names."""

import itertools
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from ...core.copies.search import find_copies
from ...core.hashing import hash64
from ...core.model import Clip, Frame, Origin
from ...core.names import last_number
from ...core.storage.location import checksum
from ...core.values import texts
from ...records.frames import is_earlier_padding
from ...stages.split.videos import show_one_scene
from .tally import MOST_EXAMPLES, MOST_KEYS, Tally

_ABSENT = 0  # in place of a hash
_NONE = -1  # in place of a number
_HASHES = ("key", "stream", "filename", "id", "image")
_ROW = np.dtype(
    [("record", "i8"), ("offset", "i8"), ("number", "i8"), ("shape", "u4"), *((name, "u8") for name in _HASHES)]
)
_IDS = ("image/source_id", "image/id")
_LEAST_FRAMES = 3  # a key, on average, in what looks like video
_LEAST_IN_STEP = 0.75
_PAIRS_COMPARED = 200


def rows_of(records: Sequence[Clip], keys: dict[int, tuple[str, str]]) -> Iterator[tuple[str, NDArray[Any]]]:
    """For each file. The first few keys are put in `keys`."""
    for file, own in itertools.groupby(records, lambda one: one.origin.file):
        frames = ((one, frame) for one in own for frame in one.frames)
        yield file, np.array([_row(one, frame, keys) for one, frame in frames if not is_earlier_padding(frame)], _ROW)


def _row(clip: Clip, frame: Frame, keys: dict[int, tuple[str, str]]) -> tuple[int, ...]:
    key = stream = filename = image = _ABSENT
    number = _NONE
    if name := frame.name:
        slot = last_number(name)
        key, stream, filename = hash64(slot.key), hash64(slot.stream), hash64(name)
        number = _NONE if slot.number is None else slot.number % 10**18
        if len(keys) < MOST_KEYS:
            keys.setdefault(key, (slot.key, name))
    ids = [text for feature in _IDS for text in texts(frame.extras.get(feature, [])) if text]
    if len(clip.frames) == 1 and (frame.picture.is_encoded or frame.form):  # not a video's, which would cost a decode
        data = frame.picture.data
        image = checksum(data) << 32 | isal_zlib.crc32(data)  # two different polynomials, and far faster than a digest
    _, record, offset, *_ = frame.origin
    shape = zlib.crc32(repr(frame.image[:5]).encode())
    where = record, _NONE if offset is None else offset
    return *where, number, shape, key, stream, filename, hash64(ids[0]) if ids else _ABSENT, image


class Frames:
    """All of a tally's rows."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._files = [file for file, _ in tally.rows]
        self._ends = np.cumsum([len(rows) for _, rows in tally.rows])
        self._rows = np.concatenate([np.empty(0, _ROW), *(rows for _, rows in tally.rows)])
        tally.rows.clear()

    def note_repeats(self) -> None:
        for column in ("id", "filename", "image"):
            hashes = self._rows[column]
            _, firsts, alike = np.unique(hashes, return_index=True, return_inverse=True)
            repeats = np.flatnonzero((firsts[alike] != np.arange(len(hashes))) & (hashes != _ABSENT))
            for row in repeats[:MOST_EXAMPLES]:
                earlier = self._origin(firsts[alike[row]]).short
                self._tally.note(f"repeated {column}", self._origin(row), f"the same as in {earlier}")
            self._tally.seen.problems += Counter({f"repeated {column}": len(repeats[MOST_EXAMPLES:])})

    def note_near_copies(self) -> None:
        """Pictures that differ in their bytes, and are one picture encoded again or resized."""
        pictures = self._tally.pictures
        for rows in find_copies([picture.signature for picture in pictures]):
            first, *others = {pictures[row].digest: pictures[row] for row in sorted(rows, reverse=True)}.values()
            for other in others:
                self._tally.note("near-copy", first.origin, f"the same picture as {other.origin.short}")

    def keys(self) -> dict[str, Any]:
        """How the default rule, that a name's last number is its frame, would group the frames."""
        named = self._rows[["key", "stream", "number", "shape"]][self._rows["key"] != _ABSENT]
        _, sizes = np.unique(named["key"], return_counts=True)
        numbered = named[named["number"] != _NONE]
        numbered = numbered[np.lexsort((numbered["number"], numbered["stream"], numbered["key"]))]
        before, after = numbered[:-1], numbered[1:]
        follows = (before["key"] == after["key"]) & (before["stream"] == after["stream"])
        jumps = (after["number"] - before["number"])[follows]
        steps, counts = np.unique(jumps[jumps > 0], return_counts=True)
        step = int(steps[counts.argmax()]) if len(steps) else 1
        in_step = np.count_nonzero((jumps == step) & (before["shape"] == after["shape"])[follows])
        is_long = len(named) >= _LEAST_FRAMES * len(sizes) and len(jumps) > 0
        is_in_step = in_step >= _LEAST_IN_STEP * np.count_nonzero(jumps) > 0
        return {
            "keys": len(sizes),
            "frames_a_key": [int(sizes.min()), int(sizes.max())] if len(sizes) else None,
            "step": step,
            "gaps": int(np.count_nonzero(jumps > step)),
            "duplicates": int(np.count_nonzero(jumps == 0)),
            "unnumbered": len(named) - len(numbered),
            "unnamed": len(self._rows) - len(named),
            "look_like_frames": bool(is_long and is_in_step and self._neighbours_look_alike()),
            "examples": [
                {
                    "key": key,
                    "name": name,
                    "frames": int(np.count_nonzero(named["key"] == hashed)),
                    "numbers": [int(own.min()), int(own.max())] if len(own) else None,
                }
                for hashed, (key, name) in self._tally.keys.items()
                for own in [numbered["number"][numbered["key"] == hashed]]
            ],
        }

    def _neighbours_look_alike(self) -> bool:
        """Photographs are numbered too, so only the pixels can say that these are frames."""
        slots = ((last_number(one.name), one.signature) for one in self._tally.pictures)
        ordered = sorted((slot.key, slot.stream, slot.number or 0, signature) for slot, signature in slots)
        pairs = [(one[3], later[3]) for one, later in itertools.pairwise(ordered) if one[:2] == later[:2]]
        pairs = pairs[:: len(pairs) // _PAIRS_COMPARED + 1]
        return 2 * sum(itertools.starmap(show_one_scene, pairs)) >= len(pairs)

    def _origin(self, row: int) -> Origin:
        record, offset = int(self._rows["record"][row]), int(self._rows["offset"][row])
        file = self._files[int(np.searchsorted(self._ends, row, "right"))]
        return Origin(file, record, None if offset == _NONE else offset)
