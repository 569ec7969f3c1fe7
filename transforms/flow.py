"""What the transforms hand each other, and the three shapes of step that they are all built from."""

import functools
import operator
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.typehints.decorators import IOTypeHints

from ..core.errors import DataError, JobError
from ..core.ledger import Batch, Ledger
from ..core.process import keep_freed_memory
from ..core.progress import Progress
from ..core.settings.input import InputSettings
from ..core.settings.window import WindowSettings
from ..core.storage.location import Location
from ..records.parser import Parser
from ..sources.discover import Inputs
from ..stages.parse import Refused

_Numbered = tuple[int, Batch]  # type: ignore[type-arg]
_METERED = ("records", "frames", "boxes")


@dataclass(frozen=True)
class Setting:
    """What earlier transforms know, at launch, that later ones need."""

    holds: str  # what the batches' items are
    input: InputSettings
    inputs: Inputs
    work: Location
    piece_bytes: int
    progress: Progress
    window: WindowSettings | None = None  # None unless windows are cut
    splits: tuple[str | None, ...] = (None,)
    jpeg_quality: int | None = None
    applied: set[str] = field(default_factory=set)  # shared by all the branches from one Read

    def claim(self, stage: str) -> None:
        """For a stage that keeps work files, which a second branch would take for its own or remove."""
        if stage in self.applied:
            raise JobError("One Read leads to one Write. For a second dataset, start another branch with its own Read.")
        self.applied.add(stage)

    @property
    def parser(self) -> Parser:
        return Parser(self.input.layout, self.inputs.label_map)


class Flow(NamedTuple):
    batches: Any  # a PCollection of Batch
    setting: Setting

    def __or__(self, transform: Any) -> Any:
        if parts := getattr(transform, "_parts", None):  # as in Decode() | Window()
            return functools.reduce(operator.or_, parts, self)
        if not isinstance(getattr(transform, "transform", transform), Stage):  # within a label, if it has one
            raise JobError("Only augbeam's transforms take a Flow. Apply your own to its `items`.")
        return transform.__ror__(self)

    @property
    def items(self) -> Any:
        """A PCollection of the good items alone, for a branch of your own."""
        allows_rejects, root = self.setting.input.max_rejects != 0, self.setting.inputs.root

        def good(batch: Any) -> Any:
            if batch.ledger.rejects and not allows_rejects:
                (reject,) = batch.ledger.first_rejects(1)
                raise DataError(f"{reject.origin.within(root)}: {reject.reason}: {reject.detail}")
            return [item for item in batch.items if not isinstance(item, Refused)]

        return self.batches | f"Items {len(self.batches.pipeline.applied_labels)}" >> beam.FlatMap(good)

    def then(self, batches: Any, **changes: Any) -> "Flow":
        return Flow(batches, replace(self.setting, **changes))

    def step(self, label: str, work: Callable[[list[Any], Ledger], list[Any]]) -> "Flow":
        """`work` turns each batch's items into others, and counts in a ledger that so far holds only the rejects."""
        progress = self.setting.progress

        def apply(batch: Any) -> Any:
            keep_freed_memory()
            ledger = Ledger(rejects=list(batch.ledger.rejects))
            items = work(batch.items, ledger)
            return Batch(items, observed(ledger, progress).merge(Ledger(batch.ledger.counts)))

        return self.then(self.batches | label >> beam.Map(apply).with_output_types(Batch))

    def regroup(self, label: str, number: Callable[[Any], int]) -> "Flow":
        """A shuffle: items that have the same number end up in one batch."""
        parts = self.batches | f"Address{label}" >> beam.FlatMap(_parts, number).with_output_types(_Numbered)
        return self.then(_gather(label, parts))

    def settle(
        self, label: str, number: Callable[[Any], int], decide: Callable[[Ledger], Iterable[tuple[int, Any]]]
    ) -> "Flow":
        """A shuffle that waits for the whole ledger. What `decide` makes of that is added to the numbered batches."""
        progress = self.setting.progress

        def verdicts(total: Any) -> Any:
            _, ledger = total
            ledger = Ledger().merge(ledger)  # a runner may replay this step on the same object
            yield from ((at, Batch([verdict])) for at, verdict in decide(ledger))
            progress.report(ledger)
            yield -1, Batch([], ledger)

        items = self.batches | f"Address{label}" >> beam.FlatMap(
            lambda batch: _parts(Batch(batch.items), number)
        ).with_output_types(_Numbered)
        decided = self.total(label) | f"Decide{label}" >> beam.FlatMap(verdicts).with_output_types(_Numbered)
        return self.then(_gather(label, (items, decided) | f"Join{label}" >> beam.Flatten()))

    def total(self, label: str) -> Any:
        """A PCollection of one pair: 0 and the sum of all the ledgers."""
        ledgers = self.batches | f"Ledgers{label}" >> beam.Map(lambda batch: (0, batch.ledger))
        return ledgers | f"Sum{label}" >> beam.CombinePerKey(_SumLedgers())  # type: ignore[no-untyped-call]


class Transform(beam.PTransform[Any, Any]):
    def default_type_hints(self) -> IOTypeHints:
        return IOTypeHints.empty()  # Beam would warn that a Flow is not a PCollection


class Stage(Transform):
    """A transform that takes a Flow."""

    takes: ClassVar[tuple[str, ...]]

    def _extract_input_pvalues(self, flow: Any) -> tuple[Any, dict[str, Any]]:
        if not isinstance(flow, Flow) or flow.setting.holds not in self.takes:
            raise JobError(
                f"{type(self).__name__} is out of place. "
                "The order is Read | Decode | Window | Split | Augment | Write; the middle three are optional."
            )
        return flow, {"batches": flow.batches}


def observed(ledger: Ledger, progress: Progress) -> Ledger:
    """Show one step's counts to whoever is watching. Unlike the ledger, these may count a retried step twice."""
    for path, count in ledger.counts.items():
        if path[0] in _METERED:
            _counter(*path[:2]).inc(count)
    progress.report(ledger)
    return ledger


@functools.cache
def _counter(unit: str, fate: str) -> Any:
    return Metrics.counter("augbeam", f"{unit}_{fate}")


def _parts(batch: Any, number: Any) -> Iterator[Any]:
    parts: dict[int, Batch[Any]] = {}
    for item in batch.items:
        at = number(item)
        (parts.get(at) or parts.setdefault(at, Batch())).items.append(item)
    if batch.ledger.counts or not parts:  # it rides with any part; taking a different one each time spreads the summing
        at = list(parts)[len(batch.items) // 2 % len(parts)] if parts else -1
        parts.setdefault(at, Batch()).ledger = batch.ledger
    yield from parts.items()


def _gather(label: str, parts: Any) -> Any:
    return (
        parts
        | f"Group{label}" >> beam.GroupByKey()
        | f"Gather{label}" >> beam.Map(lambda group: Batch.joining(group[1])).with_output_types(Batch)
    )


class _BatchCoder(beam.coders.Coder):
    """Beam sizes the elements between fused steps by encoding them, which would copy every image. This guesses."""

    def encode(self, batch: Any) -> bytes:
        return pickle.dumps(batch, pickle.HIGHEST_PROTOCOL)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)

    def estimate_size(self, batch: Any) -> int:
        return 300 * len(batch.items) + 50 * len(batch.ledger.counts)


beam.coders.registry.register_coder(Batch, _BatchCoder)


class _SumLedgers(beam.CombineFn):
    def create_accumulator(self) -> Any:
        return Ledger()

    def add_input(self, total: Any, ledger: Any) -> Any:
        return total.merge(ledger)

    def merge_accumulators(self, totals: Any) -> Any:
        return functools.reduce(Ledger.merge, totals, Ledger())

    def extract_output(self, total: Any) -> Any:
        return total
