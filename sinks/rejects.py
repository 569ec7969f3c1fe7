"""The files in rejects/."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..core.ledger import NO_CHECKSUM, Reject
from ..core.manifest import REASONS, REJECTS
from ..core.storage.location import Blob, fetch
from ..records.compression import CHUNK
from ..records.tfrecord import with_framing

FILES = REASONS, f"{REJECTS}/records.tfrecord", f"{REJECTS}/damaged.bin"


def reject_files(rejects: Sequence[Reject]) -> dict[str, Iterable[bytes]]:
    """The bad records, whole; the bytes that were not records; and a line for each that says why and where."""
    blobs = [reject.origin.blob for reject in rejects if reject.origin.blob]
    records = dict.fromkeys(blob for blob in blobs if blob.checksum != NO_CHECKSUM)
    damage = [blob for blob in blobs if blob.checksum == NO_CHECKSUM]
    contents = (
        _reasons(rejects),
        map(with_framing, fetch(records)),
        (chunk for blob in damage for chunk in _chunks(blob)),
    )
    return {name: parts for name, parts, some in zip(FILES, contents, (rejects, records, damage), strict=True) if some}


def _reasons(rejects: Sequence[Reject]) -> Iterator[bytes]:
    offset, records = 0, dict[Blob, int]()  # several frames of one record may be rejected
    for origin, reason, detail, *_ in rejects:
        blob, where = origin.blob, {"file": origin.file, "record": origin.record, "offset": origin.offset}
        line: dict[str, Any] = {**where, "reason": reason, "detail": detail, "kept": None}
        if blob and blob.checksum == NO_CHECKSUM:
            line["kept"] = {"file": "damaged.bin", "offset": offset, "bytes": blob.length}
            offset += blob.length
        elif blob:
            line["kept"] = {"file": "records.tfrecord", "record": records.setdefault(blob, len(records))}
        yield json.dumps(line).encode() + b"\n"


def _chunks(blob: Blob) -> Iterator[bytes]:
    with blob.location.open() as file:
        file.seek(blob.offset)
        for start in range(0, blob.length, CHUNK):
            yield file.read(min(CHUNK, blob.length - start))
