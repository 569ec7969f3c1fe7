"""The expensive stage: from groups of references to finished records in a work file."""

import hashlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..core.errors import DataError, JobError
from ..core.ledger import Ledger
from ..core.settings.window import WindowSettings
from ..core.storage.location import Location, spooling
from ..core.values import Features, ints, texts
from ..records.clips import COPY, IS_PADDING, KEY, SOURCE_FILE, SOURCE_RECORD, Clip, Frame
from ..records.example import Record, encode, encode_parts
from ..records.parser import Parser
from ..records.tfrecord import MAX_RECORD_BYTES, too_large, with_framing
from ..records.window_record import assemble
from ..sinks.stats import count_box_sizes, count_written
from . import shuffle
from .copies import ORIGINAL, BadFrame, Versions
from .finished import Finished, recall, remember, stored
from .index import load
from .keys import is_told_by
from .window import Group

SAMPLES = 6
SAMPLE_FRAMES = 4
_WINDOWS = "windows", "steps", "image/encoded"
_IDS = {"image/source_id": "augbeam/source_id", "image/id": "augbeam/image_id"}  # and where the original is kept


@dataclass(frozen=True)
class Renderer:
    versions: Versions
    parser: Parser
    window: WindowSettings | None  # None unless windows are cut
    splits: Sequence[str | None]
    root: str
    work: Location

    def copies(self, split: str | None) -> Sequence[int]:
        return self.versions.copies if split == self.splits[0] else (ORIGINAL,)

    def render(self, groups: list[Group], shares: Mapping[str | None, shuffle.Share], ledger: Ledger) -> list[Finished]:
        """What a run that was stopped has already augmented is not done again."""
        groups = sorted(groups, key=lambda group: group.order)
        name = hashlib.sha256(repr((shares, [group.identity for group in groups])).encode()).hexdigest()[:32]
        file, batch = self.work / f"records/{name}", groups[0].entries[0].place
        finished, own = (self.versions.recipe and recall(file, batch)) or ([], Ledger())
        if not finished:
            with spooling(file) as add:
                for split, position, parts in self._records(groups, shares, own):
                    finished.append(Finished(split, position, stored(parts, add), batch))
            if self.versions.recipe:
                remember(file, finished, own)
        ledger.merge(own).add("progress", "records made", count=len(finished))
        return finished

    def _records(
        self, groups: list[Group], shares: Mapping[str | None, shuffle.Share], ledger: Ledger
    ) -> Iterator[tuple[str | None, int, list[Any]]]:
        """Each record's split, position and serialized parts."""
        scenes = self.versions.scenes(self._overlap)
        seed = self.versions.settings.seed if self.versions.settings else 0
        counters = {split: itertools.count(share.first_rank) for split, share in shares.items()}
        ids = {split: itertools.count(share.first_id) for split, share in shares.items()}
        ranks = [next(counters[group.split]) for group in groups]
        are_samples = [
            group.split == self.splits[0] and rank * SAMPLES % shares[group.split].groups < SAMPLES
            for group, rank in zip(groups, ranks, strict=True)
        ]
        needs_pixels = [is_sample or self.versions.recipe is not None for is_sample in are_samples]
        loaded = load([group.entries for group in groups], self.parser, needs_pixels)
        for group, rank, is_sample, clips in zip(groups, ranks, are_samples, loaded, strict=True):
            copies = self.copies(group.split)
            for used in (one for clip in clips[-group.fresh :] for one in clip.frames):
                ledger.add("frames", "used")
                ledger.add("boxes", "used", count=used.box_count)
                count_box_sizes(used, "used", ledger)
            frames = [one for clip in clips for one in clip.frames] + clips[-1].frames[-1:] * group.padding
            try:
                for version, made in enumerate(self.versions.make(frames, group.identity, copies, ledger, scenes)):
                    record = self._record(group, clips[0], self._numbered(made, ids[group.split]), copies[version])
                    count_written(record, made, group.split, ledger)
                    ledger.add("output", "layout", *(_WINDOWS if self.window else clips[0].layout.outline))
                    ledger.add("frames", "padding", count=group.padding)
                    position = shuffle.position(rank, shares[group.split].groups, version, len(copies), seed)
                    yield group.split, position, self._serialized(record, group)
            except BadFrame as bad:
                origin = group.origin_of(bad.step)
                raise DataError(
                    f"{origin.within(self.root)}: {bad.fault}\n"
                    "Nothing was written. Mend it or, for a damaged image, raise input.max_rejects to set it aside."
                ) from None
            if is_sample and (pair := self.sample(group, frames, made)):
                (self.work / f"samples/{rank}").write(b"".join(with_framing(encode(record)) for record in pair))
                ledger.add("samples", rank)

    def sample(self, group: Group, *versions: Sequence[Frame]) -> list[Record]:
        """The first frames of each version, in one layout whatever the input's. None if they cannot be shown."""
        encoded = replace(self.versions, keep_raw=False).plain
        try:
            shown = [[encoded(one) for one in frames[:SAMPLE_FRAMES]] for frames in versions]
            return [assemble(frames, group.key, range(len(frames))) for frames in shown]
        except DataError:
            return []

    @property
    def _overlap(self) -> int:
        return (
            max(0, self.window.size - self.window.stride)
            if self.window and self.window.size and self.window.stride
            else 0
        )

    def _numbered(self, frames: list[Frame], ids: Iterator[int]) -> list[Frame]:
        """Trainers want ids that are distinct and small, so a with_framing that can be written twice gets a new one."""
        can_repeat = len(self.versions.copies) > 1 or self._overlap > 0 or (self.window and self.window.tail == "pad")
        numbered = []
        for one, number in zip(frames, ids, strict=False):
            new: Features = {}
            for name, original in _IDS.items() if can_repeat else ():
                if (stored := one.features.get(name)) is not None:
                    new |= {original: stored, name: [b"%d" % number] if isinstance(stored, list) else ints([number])}
            stored = new.get("image/source_id", one.features.get("image/source_id", []))
            if self.window and not (len(stored) == 1 and isinstance(stored, list)):  # the decoder needs one, as text
                new["image/source_id"] = [(texts(stored)[0] if len(stored) == 1 else str(number)).encode()]
            numbered.append(replace(one, features=one.features | new) if new else one)
        return numbered

    def _record(self, group: Group, first: Clip, frames: list[Frame], copy: int) -> Record:
        entries = group.padded
        sources: list[Features] = [
            {SOURCE_FILE: [entry.origin.file.encode()], SOURCE_RECORD: ints([entry.origin.record])} for entry in entries
        ]
        noted: Features = {COPY: ints([copy])}
        if not is_told_by(frames[0].name, group.key) or len(frames[0].value(KEY)):
            noted[KEY] = [group.key.encode()]
        if not self.window:
            return first.record(frames, sources[0] | noted)
        context, lists = assemble(frames, group.key, [entry.slot.number or 0 for entry in entries], entries[0].step)
        lists = first.parts.loose | (lists or {}) | {name: [source[name] for source in sources] for name in sources[0]}
        if self.window.tail == "pad":
            lists[IS_PADDING] = [ints([step >= len(group.entries)]) for step in range(len(entries))]
        lists.pop(KEY, None)
        return Record(context | noted, lists)

    def _serialized(self, record: Record, group: Group) -> list[Any]:
        parts = encode_parts(record)
        if (length := sum(map(len, parts))) > MAX_RECORD_BYTES:
            raise JobError(f"The record made from {group.entries[0].origin.within(self.root)}: {too_large(length)}")
        return parts
