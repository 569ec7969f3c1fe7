"""A part of a job's input, taken through the job's own steps as far as windows and splits."""

import itertools
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from ...augment.checks import check_input
from ...core.errors import BadRecord
from ...core.ledger import Batch, Ledger
from ...core.settings.window import WindowSettings
from ...core.storage.location import FileInfo, Location, in_parallel, spool
from ...records.compression import unpacked
from ...records.example import encode
from ...records.parser import Parser
from ...records.tfrecord import FOOTER, HEADER, stated_length
from ...sources import reading
from ...sources.discover import Inputs
from ...sources.reading import Album, Shard, Stored
from ...stages import checks, index, window
from ...stages.copies import Versions
from ...stages.index import Entry
from ...stages.parse import Decoded, Refused, decode_batch
from ...stages.window import Group, split_of
from ..job import Job

T = TypeVar("T")

MOST_BYTES = 64 << 20
MOST_FILES = 512
MOST_FRAMES = 3000
LONGEST = 12  # frames of one record that are made on trial
_PLACES = 8  # where a larger input is sampled
_REMOTE_SHARE = 4  # of the bytes and files, since each costs a wait
_AT_ONCE = 16


@dataclass(frozen=True)
class Sample:
    groups: list[Group]
    ledger: Ledger
    parser: Parser
    window: WindowSettings | None  # None unless windows are cut
    scale: float  # the input over the sample
    is_whole: bool
    is_scattered: bool  # the frames of most windows were not all in the sample
    seconds: float  # of processor time


class _Part(NamedTuple):
    batch: Batch[Stored]
    share: float  # of the whole input
    is_whole: bool  # it is all of its source


def take_sample(job: Job, inputs: Inputs, versions: Versions, work: Location, check_pixels: bool) -> Sample:
    """Raises what a run would on these records, but for having too many bad ones."""
    parser, start = Parser(job.input.layout, inputs.label_map), time.process_time()
    window = job.window if job.window and job.window.size else None
    parts, is_whole = _read(inputs, job.augment is not None, work)
    seconds = time.process_time() - start
    ledger = Batch.joining(part.batch for part in parts).ledger
    in_turn = [one for row in itertools.zip_longest(*(part.batch.items for part in parts)) for one in row if one]
    unreadable = len(ledger.rejects)
    found = index.index([], ledger, job.window, parser, work)  # notes that frames of unknown name are missing
    for at in range(0, len(in_turn), _AT_ONCE):
        if ledger.total("frames", "read") >= MOST_FRAMES + unreadable:
            is_whole = False
            break
        stored, own, start = in_turn[at : at + _AT_ONCE], Ledger(), time.process_time()
        decoded = decode_batch(stored, own, parser, check_pixels)
        seconds += time.process_time() - start
        decoded = _at_hand(decoded, stored, work / f"sample/{at}", shorten=window is None)
        start = time.process_time()
        found += index.index(decoded, own, job.window, parser, work)
        seconds += time.process_time() - start
        ledger.merge(own)
    groups, is_scattered = _cut(found, ledger, job.window, is_whole, work)
    if job.split:
        groups = [group._replace(split=split_of(group.key, job.split)) for group in groups]
    lenient = job.input.model_copy(update={"max_rejects": "100%"})
    check_input(ledger, lenient if groups else job.input, inputs.root, window, versions.recipe)
    if is_whole or not groups:  # only the whole input can show that a split is empty
        checks.check_splits(ledger, job.splits, {group.split for group in groups})
    share = sum(part.share for part in parts) * ledger.total("records", "read") / (len(in_turn) + unreadable)
    groups.sort(key=lambda group: group.order)
    return Sample(groups, ledger, parser, window, 1 if is_whole else 1 / share, is_whole, is_scattered, seconds)


def spread(items: Sequence[T], most: int) -> list[T]:
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def is_steady(group: Group, size: int) -> bool:
    """Whether a window is full, and of frames that follow one another."""
    numbers = [entry.slot.number or 0 for entry in group.entries]
    jumps = {later - earlier for earlier, later in itertools.pairwise(numbers)}
    return len(numbers) == size and (jumps <= {1} or (len(jumps) == 1 and size > 2))


def _at_hand(
    decoded: list[Decoded | Refused], stored: list[Stored], file: Location, shorten: bool
) -> list[Decoded | Refused]:
    """With each record copied to a work file, since it may have been packed or far away; of a long one, the start."""
    data = {one.origin: one.data for one in stored}
    good = [one for one in decoded if isinstance(one, Decoded)]
    for origin, _, _, clip, _ in good:
        if shorten and len(clip.frames) > LONGEST:
            data[origin] = encode(clip.record(clip.frames[:LONGEST], {}))
    blobs = iter(spool(file, (data[one.origin] for one in good)))
    return [
        one._replace(blob=next(blobs), data=data[one.origin]) if isinstance(one, Decoded) else one for one in decoded
    ]


def head(group: Group, most: int) -> Group:
    """A window's first frames, which get the same draw as the whole."""
    if len(group.entries) + group.padding <= most:
        return group
    first = group.entries[:most]
    return group._replace(entries=first, fresh=len(first), padding=most - len(first))


def _read(inputs: Inputs, upright: bool, work: Location) -> tuple[list[_Part], bool]:
    divisor = 1 if inputs.all_files[0].location.is_local else _REMOTE_SHARE
    budget, files, size = MOST_BYTES // divisor, MOST_FILES // divisor, max(inputs.size, 1)
    sources = reading.sources(inputs, upright)
    is_small, chosen = size <= budget and len(inputs.all_files) <= files, sources
    if not is_small and inputs.images:
        chosen = spread(sources, _PLACES)
    elif not is_small:  # many files where they are small, and few where one record is most of the budget
        shards = [one for one in sources if isinstance(one, Shard) and one.file.size] or sources
        places = max(_PLACES, min(files // 4, budget * len(shards) // size))
        chosen = spread(shards, max(1, min(places, budget // max(_first_length(shards[0]), 1))))

    def part(source: Shard | Album) -> _Part:
        if isinstance(source, Shard):  # gzip may hold some times its size
            allowance = 4 * budget * source.file.size // size if is_small else budget // len(chosen)
            return _read_shard(source, allowance, size, work)
        images = source.images if is_small else source.images[: files // len(chosen)]
        batch = reading.read_start(source._replace(images=images), sys.maxsize)
        return _Part(batch, len(images) / len(inputs.images), len(images) == len(source.images))

    parts = in_parallel(part, chosen)
    return parts, len(chosen) == len(sources) and all(part.is_whole for part in parts)


def _read_shard(shard: Shard, allowance: int, input_size: int, work: Location) -> _Part:
    length, share = _unpacked_length(shard.file, allowance), shard.file.size / input_size
    if length <= allowance:
        pieces = reading.divide(shard, allowance + 1, work)
        return _Part(Batch.joining(batch for piece in pieces for batch in reading.read(piece, work)), share, True)
    batch = reading.read_start(shard, max(allowance, 1))
    good = sum(HEADER + len(one.data) + FOOTER for one in batch.items)
    bad = sum(reject.blob.length for reject in batch.ledger.rejects if reject.blob)
    return _Part(batch, share * min(max(good + bad, 1) / length, 1), good == length)


def _chunks(file: FileInfo) -> Iterator[tuple[bytes, int]]:
    """A packed file's contents, each with how many stored bytes have been read. Nothing for a plain file."""
    with file.location.open() as opened:
        if reading.holds_packed(opened):
            try:
                yield from ((chunk, opened.tell()) for chunk in unpacked(opened))
            except BadRecord:  # reading the records reports it
                return


def _unpacked_length(file: FileInfo, allowance: int) -> int:
    """Exact up to `allowance`. Past that, the rest is taken to be packed as tightly as the start."""
    length = stored = 0
    for chunk, position in _chunks(file):
        if position > stored and length > allowance:
            return length * file.size // stored
        length, stored = length + len(chunk), position
    return length or file.size


def _first_length(source: Shard | Album) -> int:
    assert isinstance(source, Shard)
    with source.file.location.open() as file:
        return stated_length(next((chunk for chunk, _ in _chunks(source.file)), file.read(HEADER))[:HEADER]) or 0


def _cut(
    found: list[Entry], ledger: Ledger, settings: WindowSettings | None, is_whole: bool, work: Location
) -> tuple[list[Group], bool]:
    """Where frames lie scattered, the gaps between those of a sample are no reason to drop any."""
    own = Ledger()
    groups = window.group(found, own, settings, work)
    is_scattered = False
    if settings and settings.size and settings.size > 1 and not is_whole:
        steady = sum(group.fresh for group in groups if is_steady(group, settings.size))
        if is_scattered := steady < (len(found) - own.total("frames", "dropped", "between windows")) / 2:
            own, loose = Ledger(), settings.model_copy(update={"stride": None, "max_gap": None, "tail": "keep"})
            groups = window.group(found, own, loose, work)
    ledger.merge(own)
    return groups, is_scattered
