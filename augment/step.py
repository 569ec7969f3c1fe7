"""What an imgaug augmenter is turned into, and the table of the functions that do so."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from .pixels.canvas import Canvas
from .rng import Rng

Run = Callable[[Canvas, Rng], None]


class Step(NamedTuple):
    run: Run
    moves: bool = False  # it can change where things are, or whether they are there
    mirrors: bool = False
    refusal: str | None = None  # why it cannot be used on labelled data, with its place and the fix
    may_move: bool = False  # a user's code, which could move things even though no trial showed it


Translator = Callable[[Any, str], Step]  # takes the augmenter and its place in the recipe
T = TypeVar("T", bound=Translator)


class Translation(NamedTuple):
    translate: Translator
    how: str  # its kind, for docs/augmenters.md


REGISTER: dict[str, Translation] = {}


def translates(*names: str, how: str) -> Callable[[T], T]:
    """Register a translator for imgaug classes of these names, and for their subclasses that only set arguments."""

    def register(translate: T) -> T:
        REGISTER.update(dict.fromkeys(names, Translation(translate, how)))
        return translate

    return register


def combined(run: Run, children: list[Step]) -> Step:
    """A step that runs others, and so can do whatever they can."""
    refusal = next((child.refusal for child in children if child.refusal), None)
    moves, mirrors = any(child.moves for child in children), any(child.mirrors for child in children)
    return Step(run, moves, mirrors, refusal, any(child.may_move for child in children))
