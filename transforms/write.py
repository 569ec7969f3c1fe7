"""Finished records to shards, and the commit."""

import os
import uuid
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from ..core.errors import JobError
from ..core.ledger import Ledger
from ..core.settings.output import OutputSettings
from ..core.storage.locate import locate
from ..sinks import tfrecord
from ..sinks.publish import Target
from ..sinks.tfrecord import ShardName
from ..stages.commit import Dataset
from ..stages.finished import Finished
from .augment import Augment
from .flow import Flow, Stage


class Write(Stage):
    """Writes even, shuffled shards, and manifest.json last. `settings` are the other keys of a job file's `output`.

    Gives a PCollection that holds the manifest.
    """

    takes = ("decoded", "groups", "finished")

    def __init__(self, path: str | os.PathLike[str], overwrite: bool = False, **settings: Any) -> None:
        super().__init__()
        self._settings = OutputSettings.checked({"path": path, **settings}, "output")
        self._overwrite = overwrite

    def expand(self, flow: Flow) -> Any:
        settings, setting = self._settings, flow.setting
        setting.claim("Write")
        if setting.holds != "finished":
            flow = flow | Augment(jpeg_quality=settings.jpeg_quality)
        elif "jpeg_quality" in settings.model_fields_set and settings.jpeg_quality != setting.jpeg_quality:
            raise JobError("Images are encoded by Augment, so give jpeg_quality to it and not to Write.")
        stems = [split or settings.name for split in setting.splits]
        target = Target.check(locate(settings.path), uuid.uuid4().hex, stems, self._overwrite, setting.inputs.all_files)
        return write(flow, Dataset.of(target, settings, setting.input, setting.inputs, setting.work))


def write(flow: Flow, dataset: Dataset) -> Any:
    splits, settings = flow.setting.splits, dataset.settings

    def measure(records: list[Finished], ledger: Ledger) -> list[Finished]:
        for record in records:
            ledger.add("planned", record.batch, record.split, count=record.length)
        return records

    def decide(ledger: Ledger) -> Iterator[tuple[int, Any]]:
        batches, counts = tfrecord.count_shards(ledger, settings)
        yield from ((batch, counts) for batch in batches)
        yield from ((-2, ShardName(split, n, of)) for split, (_, of) in counts.items() for n in range(of))

    def address(items: list[Any], _: Ledger) -> list[tuple[ShardName, Finished | None]]:
        counts: Any = next((item for item in items if isinstance(item, dict)), None)
        records = [(tfrecord.shard_of(item, counts), item) for item in items if isinstance(item, Finished)]
        return [*records, *((item, None) for item in items if isinstance(item, ShardName))]  # a shard may be empty

    def write_shard(items: list[tuple[ShardName, Finished | None]], ledger: Ledger) -> list[Any]:
        if items:
            tfrecord.write_shard(
                items[0][0], filter(None, (record for _, record in items)), ledger, settings, dataset.target
            )
        return []

    written = (
        flow.step("Measure", measure)
        .settle("ByBatch", lambda record: record.batch, decide)
        .step("Address", address)
        .regroup("ByShard", lambda item: item[0].number * len(splits) + splits.index(item[0].split))
        .step("WriteShards", write_shard)
    )
    return written.total("All") | "Commit" >> beam.Map(lambda total: dataset.commit(total[1]))
