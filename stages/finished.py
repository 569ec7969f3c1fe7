"""Records that are made and wait, in work files, for their shard."""

import ast
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..core.ledger import Ledger
from ..core.storage.location import Blob, Location
from ..records.clips import ImageRef


class Finished(NamedTuple):
    """A serialized record, as the blobs that it is joined from."""

    split: str | None
    position: int
    blobs: tuple[Blob, ...]
    batch: int  # the same for all the records of a work file

    @property
    def length(self) -> int:
        return sum(blob.length for blob in self.blobs)


def stored(parts: Sequence[Any], add: Callable[[bytes], Blob]) -> tuple[Blob, ...]:
    """Bytes go to the work file. Images that are still in the input stay there."""
    blobs: list[Blob] = []
    for is_in_input, group in itertools.groupby(parts, lambda part: isinstance(part, ImageRef)):
        run = list(group)
        blobs += [image.blob for image in run] if is_in_input else [add(b"".join(run))]
    return tuple(blobs)


def remember(file: Location, records: Sequence[Finished], ledger: Ledger) -> None:
    """Note, for a rerun, the records that a work file holds whole, and what was counted in making them."""
    places = [(record.split, record.position, *blob[1:]) for record in records for blob in record.blobs]
    _receipt(file).write(ascii((places, dict(ledger.counts))).encode())


def recall(file: Location, batch: int) -> tuple[list[Finished], Ledger] | None:
    try:
        places, counts = ast.literal_eval(_receipt(file).read().decode())
    except (FileNotFoundError, SyntaxError, ValueError):
        return None
    records = [Finished(split, position, (Blob(file, *extent),), batch) for split, position, *extent in places]
    return records, Ledger(Counter(counts))


def _receipt(file: Location) -> Location:
    return file.parent / f"{file.name}.done"
