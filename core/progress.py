"""Live counts, from workers to a launcher on the same machine, as lines added to one file."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import IO

from .ledger import Ledger


@dataclass(frozen=True)
class Progress:
    path: str | None = None  # None: nobody is watching

    def report(self, ledger: Ledger) -> None:
        """Takes the ledger's ("progress", what) counts out of it."""
        counts = {what: count for (what,), count in ledger.take("progress").items()}
        if self.path and counts:
            with open(self.path, "a") as lines:
                lines.write(json.dumps(counts) + "\n")


def read_new(file: IO[str], totals: Counter[str]) -> None:
    for line in file.readlines():
        totals.update(json.loads(line))
