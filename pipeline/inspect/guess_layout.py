"""A layout mapping under which records that are bad as they stand could be read. It is offered, never applied."""

import contextlib
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...core.errors import BadRecord
from ...core.ledger import Ledger
from ...core.settings.input import InputSettings
from ...core.settings.layout import LayoutMapping
from ...records.example import Record, decode
from ...records.layout.detect import find_layout, signature_of, without_step
from ...records.parser import Parser
from ...sources.base import Source, StoredRecord

_SAMPLE_BYTES, _SAMPLE_FILES, _SAMPLE_RECORDS = 1 << 20, 3, 20
_SMALLEST_SIDE = 8


class Guess(NamedTuple):
    layout: LayoutMapping
    reason: str  # what the user has to check


def guess_layout(source: Source, settings: InputSettings) -> Guess | None:
    """The first mapping that mends most of the input's first records."""
    parts = [part for part in source.parts(_SAMPLE_BYTES) if part.size][:_SAMPLE_FILES]
    items = (item for part in parts for item in part.head(_SAMPLE_BYTES, _SAMPLE_RECORDS).read(Ledger()))
    stored = [item for item in items if isinstance(item, StoredRecord)]
    records = [one for one in decode(one.data for one in stored[:_SAMPLE_RECORDS]) if isinstance(one, Record)]
    bad = [record for record in records if _fault(record, settings.layout)]
    given = settings.layout if isinstance(settings.layout, LayoutMapping) else LayoutMapping()
    for more, reason in _candidates(bad[0], settings.layout, given) if 2 * len(bad) > len(records) else ():
        layout = LayoutMapping.checked(given.model_dump(exclude_defaults=True) | more, "input.layout")
        if 2 * sum(not _fault(record, layout) for record in bad) > len(bad):
            return Guess(layout, reason)
    return None


def _fault(record: Record, layout: LayoutMapping | str) -> BadRecord | None:
    try:
        Parser(layout).parse(record)
    except BadRecord as fault:
        return fault
    return None


def _candidates(
    record: Record, wanted: LayoutMapping | str, given: LayoutMapping
) -> Iterator[tuple[dict[str, Any], str]]:
    signature, fault = signature_of(record), _fault(record, wanted)
    if fault and "looks like pixels" in fault.detail and not given.boxes:
        with contextlib.suppress(BadRecord):
            box_set = find_layout(signature, wanted).box_sets[0]
            if box_set.coordinates[1:]:  # the names of four corners leave no doubt about their order
                boxes = {"feature": box_set.coordinates, "format": "xyxy", "units": "pixels"}
                yield {"boxes": boxes}, "the boxes seem to be in pixels"
    firsts = record.context | {name: steps[0] for name, steps in (record.lists or {}).items() if steps}
    sizes = {name: len(v[0] if isinstance(v, list) else v) for name, v in firsts.items() if len(v)}
    for name in sorted(sizes, key=lambda name: (name not in signature.pictured, -sizes[name]))[:20]:
        image = name if without_step(name) == name else f"*/{without_step(name)}"
        if given.image not in (None, image):
            continue
        yield {"image": image}, "this may be the image"
        is_named_so = re.search("image|img|frame|pixel", name.lower())  # an embedding's length is often a square too
        for channels in () if given.raw else (3, 1) if is_named_so else (3,):
            side = math.isqrt(sizes[name] // channels)
            if side >= _SMALLEST_SIDE and side * side * channels == sizes[name]:
                raw = {"height": side, "width": side, "channels": channels}
                yield (
                    {"image": image, "raw": raw},
                    "this may be the image, and its length fits a square with the channels last",
                )
