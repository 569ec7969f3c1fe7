"""The end of a Write: from staged shards to a published dataset."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import apache_beam as beam

from ..core.ledger import Ledger
from ..sinks.replacing import Task, published
from ..stages.commit import WATCHED_AT_ONCE, Commit, SideFile, check_watched, watch_lists
from ..stages.user_steps import book_user_steps
from .dofns import Element, Shuffle
from .lineage import Stage


def publish(stage: Stage, commit: Commit, encoding: Any, shards: Any) -> Any:
    """A PCollection of the manifest. On a disk one worker renames the files; in an object store many copy them."""
    side_files = {file.name: beam.pvalue.AsList(file.parts) for file in stage.all(SideFile)}
    names, is_local = list(side_files), commit.target.folder.is_local
    if len(commit.watched) > WATCHED_AT_ONCE:
        portions, commit = watch_lists(commit.watched, stage.work), replace(commit, watched=[])
        encoding |= "CheckInput" >> _Spread(lambda: [partial(check_watched, portion) for portion in portions])

    def begin(ledger: Any, encoding: Any, shards: Any, *parts: Any) -> Any:
        ledger = Ledger().merge(ledger)  # a runner may replay this step on the same object
        book_user_steps(ledger)
        commit.begin(ledger, encoding.sink, shards, dict(zip(names, parts, strict=True)))
        for phase in commit.phases if is_local else ():
            for task in phase():
                task()
        return 0

    sides = beam.pvalue.AsSingleton(encoding), beam.pvalue.AsList(shards), *side_files.values()
    done = stage.total("All") | "Commit" >> beam.Map(begin, *sides)
    for label, phase in zip(("RemoveOld", "MoveNew", "CleanUp"), commit.phases, strict=True) if not is_local else ():
        done |= label >> _Spread(phase)
    return done | "Manifest" >> beam.Map(lambda _: published(commit.target).model_dump())


class _Spread(beam.PTransform[Any, Any]):
    """Holds back one element until the tasks that it sets off have been done, on any workers."""

    def __init__(self, tasks: Callable[[], Iterable[Task]]) -> None:
        super().__init__()
        self._tasks = tasks

    def expand(self, one: Any) -> Any:
        tasks = self._tasks
        done = (
            one
            | "Tasks" >> beam.FlatMap(lambda _: enumerate(tasks())).with_output_types(Element)
            | Shuffle(pack=16)
            | "Do" >> beam.FlatMap(_do)
        )
        return one | "Wait" >> beam.Map(lambda element, _: element, beam.pvalue.AsList(done))


def _do(group: Any) -> Any:
    for task in group[1]:
        task()
    return []
