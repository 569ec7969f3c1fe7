"""Re-reads a dataset against its manifest."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO

from ..core.errors import BadRecord
from ..core.manifest import File, Manifest, Shard, read_manifest
from ..core.storage.location import Location, checksum, in_parallel
from ..records.compression import CHUNK, unpacked
from ..records.example import decode
from ..records.parser import Parser
from ..records.tfrecord import Damage, read_records


def differences(folder: Location) -> list[str]:
    """Each way in which the folder is not what its manifest says. Raises DataError if it has no manifest."""
    manifest = read_manifest(folder)
    results = in_parallel(lambda entry: _check(folder, entry, manifest), manifest.listed)
    found = [problem for problem in results if isinstance(problem, str)]
    known = {entry.file for entry in manifest.listed}
    for file in folder.walk():
        if file.location.parent == folder and file.location.name not in known and _is_shard(file.location.name):
            found.append(f"{file.location} is not in the manifest, and a reader that globs for shards would take it.")
    return found or list(_check_ledger(manifest, sum((r for r in results if isinstance(r, Counter)), Counter())))


def _is_shard(name: str) -> bool:
    return re.search(r"-\d+-of-\d+\.tfrecord$", name) is not None


def _check(folder: Location, entry: File, manifest: Manifest) -> str | Counter[str]:
    location = folder / entry.file
    if not (info := location.info()):
        return f"{location} is missing."
    if info.size != entry.bytes:
        return f"{location} has {info.size:,} bytes, and the manifest says {entry.bytes:,}."
    with location.open() as file:
        crc = 0
        while chunk := file.read(CHUNK):
            crc = checksum(chunk, crc)
        if f"{crc:08x}" != entry.crc32c:
            return f"{location} has changed: its checksum is not the manifest's."
        if not isinstance(entry, Shard):
            return Counter()
        try:
            counts = _count(file, manifest)
        except BadRecord as fault:
            return f"{location}: {fault}"
    if counts["records"] != entry.records:
        return f"{location} has {counts['records']:,} records, and the manifest says {entry.records:,}."
    return counts


def _count(file: BinaryIO, manifest: Manifest) -> Counter[str]:
    with tempfile.TemporaryFile() as copy:
        if manifest.compression == "gzip":
            file.seek(0)
            copy.writelines(unpacked(file))
            file = copy
        parser, counts = Parser.of_dataset(manifest), Counter[str]()
        for record in decode(_whole_records(file)):
            if isinstance(record, BadRecord):
                raise record
            frames = parser.parse(record).frames
            counts.update(records=1, frames=len(frames), boxes=sum(frame.box_count for frame in frames))
    return counts


def _whole_records(file: BinaryIO) -> Iterator[bytes]:
    for found in read_records(file):
        if isinstance(found, Damage):
            raise found.fault
        yield found.data


def _check_ledger(manifest: Manifest, counts: Counter[str]) -> Iterator[str]:
    ledger = manifest.ledger
    for unit, totals in (("records", ledger.records), ("frames", ledger.frames), ("boxes", ledger.boxes)):
        if counts[unit] != totals.written:
            yield f"The shards hold {counts[unit]:,} {unit}, and the ledger says {totals.written}."
    for unit, own in (("frames", ledger.frames), ("boxes", ledger.boxes)):
        if own.read != own.used + sum(own.dropped.values()) + own.rejected:
            yield f"The ledger's {unit} do not balance: those read are not those used, dropped and rejected."
    if ledger.boxes.copied != ledger.boxes.written + sum(ledger.boxes.lost.values()):
        yield "The ledger's boxes do not balance: those copied are not those written and lost."
