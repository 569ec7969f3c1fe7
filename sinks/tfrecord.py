"""Gathers finished records into shards."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..core.ledger import Ledger
from ..core.settings.output import MAX_SHARDS, OutputSettings
from ..core.storage.location import fetch
from ..records.compression import gzipped
from ..records.tfrecord import framed_parts
from ..stages.finished import Finished
from .publish import Target


class ShardName(NamedTuple):
    split: str | None
    number: int
    of: int

    def file(self, settings: OutputSettings) -> str:
        return f"{self.split or settings.name}-{self.number:05}-of-{self.of:05}.tfrecord"


Counts = dict[str | None, tuple[int, int]]  # each split's records and shards


def count_shards(ledger: Ledger, settings: OutputSettings) -> tuple[set[int], Counts]:
    """From the ledger's ("planned", batch, split) bytes, which it removes. Also gives the batches."""
    planned = ledger.take("planned")
    counts = {}
    for split, records in ledger.by("records", "written").items():
        size = sum(size for (_, own), size in planned.items() if own == split)
        counts[split] = records, settings.shards or min(math.ceil(size / settings.shard_size), records, MAX_SHARDS)
        ledger.add("progress", "shards planned", count=counts[split][1])
    return {batch for batch, _ in planned}, counts


def shard_of(record: Finished, counts: Counts) -> ShardName:
    records, shards = counts[record.split]
    return ShardName(record.split, record.position * shards // records, shards)


def shard_parts(records: Sequence[Finished], settings: OutputSettings) -> Iterator[bytes]:
    data = fetch(blob for record in records for blob in record.blobs)
    parts = (
        part for record in records for part in framed_parts(itertools.islice(data, len(record.blobs)), record.length)
    )
    return gzipped(parts) if settings.compression == "gzip" else parts


def write_shard(
    name: ShardName, records: Iterable[Finished], ledger: Ledger, settings: OutputSettings, target: Target
) -> None:
    in_order = sorted(records, key=lambda record: record.position)
    parts = shard_parts(in_order, settings)
    entry = target.stage(name.file(settings), parts)
    ledger.add("shards", entry["file"], name.split, len(in_order), entry["bytes"], entry["crc32c"])
    ledger.add("progress", "shards written")
