"""The engine's entry point: a Recipe gives a Draw for each seed, and a Draw is applied to frames."""

import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import JobError
from ..core.model import Frame, edited
from .compile import compile_step
from .labels.follow import Change, Follower
from .labels.mirror import mirror_order
from .ops import via_imgaug
from .pixels.canvas import Canvas
from .pixels.threads import one_thread
from .rng import Rng, imgaug
from .settings import AugmentSettings
from .spec import build
from .spec.fingerprint import fingerprint
from .spec.limits import check_limits


class Recipe:
    """Safe to share between threads. Its pickle needs none of the user's files."""

    def __init__(self, settings: AugmentSettings) -> None:
        source = settings.steps if settings.steps is not None else build.pickled(settings.recipe)
        self._state: dict[str, Any] = {
            "source": source,
            "min_visibility": settings.min_visibility,
            "ellipse": settings.rotated_boxes == "ellipse",
            "pairs": settings.keypoint_pairs,
        }
        augmenter = self._prepare(try_out=True)
        text = Path(settings.recipe_file).read_bytes() if settings.recipe_file else None
        self.fingerprint = fingerprint({**self._state, "source": settings.steps or augmenter}, text)

    @property
    def moves_pixels(self) -> bool:
        return self._step.moves or self._step.may_move

    def check_labelled(self) -> None:
        """Refuse a recipe that would leave boxes, masks, keypoints or layers wrong."""
        if self._step.refusal:
            raise JobError(self._step.refusal)

    def check_keypoints(self, names: Sequence[str], count: int) -> None:
        """Refuse a recipe that mirrors, unless it is known which keypoints are left and right pairs."""
        if self._step.mirrors:
            mirror_order(names, count, self._state["pairs"])

    def draw(self, seed: int) -> "Draw":
        return Draw(self, seed)

    def __getstate__(self) -> tuple[dict[str, Any], str]:
        return self._state, self.fingerprint

    def __setstate__(self, state: tuple[dict[str, Any], str]) -> None:
        self._state, self.fingerprint = state
        self._prepare(try_out=False)

    def _prepare(self, try_out: bool) -> Any:
        source = self._state["source"]
        augmenter = pickle.loads(source) if isinstance(source, bytes) else build.from_steps(source, try_out)
        if try_out and isinstance(source, bytes):
            check_limits(augmenter, "augment.recipe")
        _sort_choices(augmenter)
        _raise_malloc_threshold()
        self._step = compile_step(augmenter, "augment.recipe" if isinstance(source, bytes) else "augment.steps")
        return augmenter


class Outcome(NamedTuple):
    frame: Frame
    changes: tuple[Change, ...]  # one for each set of objects


class Draw:
    """One draw of a recipe's random values, which gives every frame of a window the same geometry and colour."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self._step, self._rules, self._seed = recipe._step, recipe._state, seed

    def apply(
        self, frame: Frame, step: int = 0, canvas: Canvas | None = None, finish: Callable[[Canvas], None] | None = None
    ) -> Outcome:
        """`step` is the frame's index in its window. Only per-pixel noise depends on it.

        A `canvas` with moves pending, and a last step `finish`, share the recipe's warp.
        """
        if self._step.refusal and frame.is_labelled:
            raise JobError(self._step.refusal)
        canvas = canvas or Canvas(frame)
        canvas.motion.min_visibility = self._rules["min_visibility"]
        with one_thread:
            self._step.run(canvas, Rng(self._seed, step))
            if finish:
                finish(canvas)
            picture = canvas.picture()
            if not frame.objects and not frame.layers:
                return Outcome(edited(frame, picture=picture), ())
            follower = Follower(canvas.motion, self._rules["ellipse"], self._rules["pairs"])
            followed = [follower.follow(objects) for objects in frame.objects]
            layers = frame.layers
            if canvas.motion.stages:
                layers = tuple(each.with_pixels(follower.path.carry(each.pixels)) for each in layers)
        moved = edited(frame, picture=picture, objects=tuple(objects for objects, _ in followed), layers=layers)
        return Outcome(moved, tuple(change for _, change in followed))


def _sort_choices(augmenter: Any) -> None:
    """imgaug lists the choices for `ALL` from sets, whose order differs from one process to the next."""
    for member in via_imgaug.members(augmenter):
        for parameter in vars(member).values():
            is_even_choice = type(parameter) is imgaug.parameters.Choice and parameter.p is None
            if is_even_choice and all(isinstance(choice, str) for choice in parameter.a):
                parameter.a = sorted(parameter.a)


def _raise_malloc_threshold() -> None:
    """Make glibc reuse each frame's buffers, since getting them from the system again takes a sixth of the time.

    glibc keeps freed blocks up to the size of the largest that it has seen freed, so allocating one is enough. Unlike
    `mallopt`, this leaves it free to adapt, which matters when a recipe runs in a user's training process.
    """
    np.empty(31 << 20, np.uint8)
