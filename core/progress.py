"""Live counts, from workers to a launcher on the same machine, as lines added to one file."""

import enum
import json
from collections import Counter
from dataclasses import dataclass
from typing import IO


class Phase(enum.StrEnum):
    READING = "Reading"
    AUGMENTING = "Augmenting"
    ENCODING = "Making records"
    WRITING = "Writing shards"


@dataclass(frozen=True)
class Progress:
    """Unlike the ledger, these may count a retried step twice."""

    path: str | None = None  # None: nobody is watching

    def report(self, phase: Phase, done: int = 0, planned: int = 0) -> None:
        if self.path:
            with open(self.path, "a") as lines:
                lines.write(json.dumps([phase, done, planned]) + "\n")


def read_new(file: IO[str], done: Counter[Phase], planned: Counter[Phase]) -> None:
    for name, *counts in map(json.loads, file.readlines()):
        done[Phase(name)] += counts[0]
        planned[Phase(name)] += counts[1]
