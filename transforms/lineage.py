"""What a transform learns from augbeam's others before it in the graph: their settings, and their ledgers.

Its PCollections hold nothing but the data, so any steps of a user's own may lie between.
"""

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import apache_beam as beam

from ..core.errors import JobError
from ..core.ledger import Ledger
from ..core.model import Clip
from ..core.progress import Progress
from ..core.settings.input import InputSettings
from ..core.storage.location import Location
from ..sources.base import Source, part_bytes
from ..stages.parse import UNKNOWN_INPUT_BYTES
from ..stages.user_steps import Position, UserSteps
from .dofns import LEDGER, Counting, Element

T = TypeVar("T")
_MARK = "_augbeam_stage"  # the attribute of a PCollection that names the stage which made it


@dataclass(frozen=True)
class Input:
    """Where clips enter a pipeline."""

    settings: InputSettings
    source: Source | None  # None where a reader of the user's own gives the records
    work: Location
    progress: Progress = Progress()
    is_checked_later: bool = False  # whether a Write is sure to follow, and to judge the bad records
    is_sample: bool = False  # then what only the whole input can show, such as an empty split, is not judged
    # A job knows what follows, and so can spare what is otherwise worked out in case it is needed.
    may_be_split: bool = True
    may_become_records: bool = True


class Decoded:
    """Noted by the stage after which the elements are clips."""


class Repeats:
    """Noted by a stage that may put a frame into several clips."""


class Stage:
    """One application of one of augbeam's transforms."""

    def __init__(self, given: Any, *facts: object) -> None:
        self.given, self.facts = given, list(facts)
        self.parents = _nearest_stages(given)
        self.earlier: list[Stage] = list(
            dict.fromkeys(one for parent in self.parents for one in (*parent.earlier, parent))
        )
        self.ledgers: list[Any] = []
        self.output: Any = None

    @classmethod
    def on_clips(cls, name: str, given: Any, *facts: object) -> "Stage":
        stage = cls(given, *facts)
        if not stage.all(Decoded):
            raise JobError(f"{name} is out of place: it takes clips, so Decode must come before it.")
        return stage

    def all(self, kind: type[T]) -> list[T]:
        """The facts of this type that it and the stages before it have noted, the earliest first."""
        return [fact for stage in (*self.earlier, self) for fact in stage.facts if isinstance(fact, kind)]

    @property
    def work(self) -> Location:
        return self.all(Input)[0].work

    @property
    def progress(self) -> Progress:
        return self.all(Input)[0].progress

    @property
    def input_bytes(self) -> int:
        return sum(one.source.size if one.source else UNKNOWN_INPUT_BYTES for one in self.all(Input))

    @property
    def part_bytes(self) -> int:
        return part_bytes(self.input_bytes)

    def check_undecided(self) -> None:
        """For a stage that makes stills: unlike a window, a still cannot say that nobody has annotated it."""
        for one in self.all(Input):
            if one.source and one.source.undecided:
                raise one.source.undecided

    def apply(self, label: str, given: Any, dofn: Counting, *side_inputs: Any, gives: type = Element) -> Any:
        """The DoFn's main output. Its ledgers join the stage's."""
        step = beam.ParDo(dofn, *side_inputs).with_output_types(gives)
        outputs = given | label >> step.with_outputs(LEDGER, main="main")
        self.ledgers.append(outputs[LEDGER])
        return outputs.main

    def finish(self, output: Any) -> Any:
        self.output = output
        setattr(output, _MARK, self)
        return output

    def ledgers_so_far(self, label: str) -> Any:
        ledgers = [ledger for stage in (*self.earlier, self) for ledger in stage.ledgers]
        return ledgers | label >> beam.Flatten()

    def total(self, label: str) -> Any:
        """A PCollection of one ledger: the sum of all so far."""
        keyed = self.ledgers_so_far(f"{label}Ledgers") | f"{label}Key" >> beam.Map(lambda ledger: (0, ledger))
        summed = keyed | f"{label}Sum" >> beam.CombinePerKey(_SumLedgers())  # type: ignore[no-untyped-call]
        return summed | label >> beam.Map(lambda pair: pair[1])

    def count_user_steps(self) -> None:
        """Count what goes into and comes out of each stretch of the graph that is not ours, or that branches."""
        stages = [stage for stage in (*self.earlier, self) if stage.parents]
        uses = Counter(parent for stage in stages for parent in stage.parents)
        counted: dict[tuple[Stage, int], tuple[Any, Position]] = {}
        for stage in stages:
            if any(parent.output is not stage.given or uses[parent] > 1 for parent in stage.parents):
                position = Position.COPIES if any(one.all(Repeats) for one in stage.parents) else Position.ORIGINALS
                position = position if any(one.all(Decoded) for one in stage.parents) else Position.UNREAD
                counted |= {(parent, 1): (parent.output, position) for parent in stage.parents}
                counted[stage, -1] = stage.given, position
        for number, ((_, sign), (elements, position)) in enumerate(counted.items()):
            self.apply(f"Count{number}", elements, _CountElements(self.work, position, sign))


def _nearest_stages(elements: Any) -> list[Stage]:
    found, seen, waiting = list[Stage](), set(), [elements]
    while waiting:
        if id(one := waiting.pop(0)) not in seen:
            seen.add(id(one))
            if stage := getattr(one, _MARK, None):
                found.append(stage)
            elif producer := getattr(one, "producer", None):
                waiting += producer.inputs
    return found


class _CountElements(Counting):
    def __init__(self, work: Location, position: Position, sign: int) -> None:
        super().__init__(work)
        self._position, self._sign = position, sign

    def process(self, element: Any) -> Iterator[Any]:
        self.ledger.of(UserSteps).count(element if isinstance(element, Clip) else None, self._position, self._sign)
        yield from ()


class _SumLedgers(beam.CombineFn):
    def create_accumulator(self) -> Any:
        return Ledger()

    def add_input(self, total: Any, ledger: Any) -> Any:
        return total.merge(ledger)

    def merge_accumulators(self, totals: Any) -> Any:
        return functools.reduce(Ledger.merge, totals, Ledger())

    def extract_output(self, total: Any) -> Any:
        return total
