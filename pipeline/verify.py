"""Re-reads a dataset against its manifest."""

import itertools
from collections import Counter
from collections.abc import Iterator

from ..core.errors import BadRecord
from ..core.manifest import File, Manifest, Shard, read_manifest
from ..core.outputs import SHARD_NAME
from ..core.settings.output import OutputSettings
from ..core.storage.location import Location, in_parallel
from ..sinks.base import Sink, sink_for, stems_of
from ..sinks.publish import OwnFiles, difference, names_in

_MOST_STRAYS = 20


def differences(folder: Location) -> list[str]:
    """Each way in which the folder is not what its manifest says. Raises DataError if it has no manifest."""
    manifest = read_manifest(folder)
    sink = sink_for(OutputSettings.checked({"path": ".", "format": manifest.output_format}, "output"))
    results = in_parallel(lambda entry: _check(folder, entry, manifest, sink), manifest.listed)
    found = [problem for problem in results if isinstance(problem, str)]
    found += itertools.islice(_strays(folder, manifest, sink), _MOST_STRAYS)
    return found or list(_check_ledger(manifest, sum((r for r in results if isinstance(r, Counter)), Counter())))


def _check(folder: Location, entry: File, manifest: Manifest, sink: Sink) -> str | Counter[str]:
    if found := difference(folder, entry):
        return found
    try:
        counts = sink.count(folder, entry, manifest)
    except BadRecord as fault:
        return f"{folder / entry.file}: {fault}"
    if isinstance(entry, Shard) and counts["records"] != entry.records:
        return f"{folder / entry.file} has {counts['records']:,} records, and the manifest says {entry.records:,}."
    return counts


def _strays(folder: Location, manifest: Manifest, sink: Sink) -> Iterator[str]:
    ours, stems = OwnFiles(folder), stems_of(manifest.shards)
    for name in names_in(folder):
        is_cache = name.endswith(".npy")  # Ultralytics may keep decoded images beside the others
        if name not in ours and not is_cache and (SHARD_NAME.fullmatch(name) or sink.owns(name, stems)):
            yield f"{folder / name} is not in the manifest, and a reader that lists the folder would take it for data."


def _check_ledger(manifest: Manifest, counts: Counter[str]) -> Iterator[str]:
    ledger = manifest.ledger
    for unit, totals in (("records", ledger.records), ("frames", ledger.frames), ("boxes", ledger.boxes)):
        if counts[unit] != totals.written:
            yield f"The files hold {counts[unit]:,} {unit}, and the ledger says {totals.written}."
    for unit, own in (("frames", ledger.frames), ("boxes", ledger.boxes)):
        if own.read != own.used + sum(own.dropped.values()) + own.rejected:
            yield f"The ledger's {unit} do not balance: those read are not those used, dropped and rejected."
    if ledger.boxes.copied != ledger.boxes.written + sum(ledger.boxes.lost.values()):
        yield "The ledger's boxes do not balance: those copied are not those written and lost."
