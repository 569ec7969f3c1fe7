"""Accounts for what a user's own steps remove or add between two stages."""

import enum
from collections import Counter
from dataclasses import dataclass

from ..core.ledger import Ledger, Tally, counter
from ..core.model import Clip
from .frame_store import classes_of

REMOVED, ADDED = "removed by your steps", "added by your steps"


class Position(enum.Enum):
    UNREAD = "before Decode"
    ORIGINALS = "before any frame is repeated"
    COPIES = "after that"


@dataclass
class UserSteps(Tally):
    """What went into the steps, less what came out."""

    frames: Counter[Position] = counter()
    boxes: Counter[tuple[Position, str]] = counter()  # by class

    def count(self, clip: Clip | None, position: Position, sign: int) -> None:
        """None is a record that has not been parsed, which counts as one frame."""
        self.frames[position] += sign * (len(clip.frames) if clip else 1)
        for name in classes_of(clip) if clip else ():
            self.boxes[position, name] += sign


def book_user_steps(ledger: Ledger) -> None:
    steps = ledger.details.pop(UserSteps, UserSteps())
    for position in Position:
        frames = steps.frames[position]
        boxes = Counter({name: count for (at, name), count in steps.boxes.items() if at is position})
        ledger.drop(REMOVED, frames, boxes.elements(), are_copies=position is Position.COPIES)
        if position is Position.UNREAD:  # Decode never saw what was removed, and counts what was added itself
            ledger.records_read += max(frames, 0)
            ledger.frames.read[""] += max(frames, 0)
            ledger.boxes.read.update(+boxes)
        else:
            ledger.add(ADDED, max(-frames, 0), (-boxes).total())
