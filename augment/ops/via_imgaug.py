"""Steps that imgaug carries out itself."""

import contextlib
import copy
import importlib.util
import threading
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np

from ...core.errors import JobError
from ...core.images.picture import Pixels
from ..pixels.canvas import Canvas
from ..rng import Rng, imgaug
from ..step import Step

iaa = imgaug.augmenters
RNG, _Batch = imgaug.random.RNG, imgaug.augmentables.batches._BatchInAugmentation

_NOISES = (iaa.AddElementwise, iaa.MultiplyElementwise, iaa.ReplaceElementwise, iaa.SnowflakesLayer)
_NEED_COLOUR = (
    *(iaa.WithColorspace, iaa.WithBrightnessChannels, iaa.WithHueAndSaturation, iaa.AddToHueAndSaturation),
    *(iaa.ChangeColorspace, iaa.ChangeColorTemperature, iaa.BlendAlphaSomeColors, iaa.WithChannels),
    *(iaa.Cartoon, iaa.FastSnowyLandscape, iaa.MeanShiftBlur, iaa.Canny, iaa.RandAugment),
    *(iaa.BilateralBlur, iaa.pillike.Affine),
)
_corrupt = iaa.imgcorruptlike
_SEEDED_NOISES = (_corrupt.GaussianNoise, _corrupt.ShotNoise, _corrupt.ImpulseNoise, _corrupt.SpeckleNoise)
# The package behind imgcorruptlike draws from NumPy's global generator, which imgaug seeds and then puts back.
_global_generator = threading.Lock()


class Runner:
    """Calls an augmenter with a draw's random numbers. It stores its generator, so each thread needs its own copy."""

    def __init__(self, augmenter: Any, adapt: Callable[[Any], None] = lambda member: None) -> None:
        """`adapt` is called on each member of a thread's copy."""
        self._augmenter, self._adapt = augmenter, adapt
        self._of_thread = threading.local()
        corrupts = any(isinstance(member, _corrupt._ImgcorruptAugmenterBase) for member in members(augmenter))
        self._lock = _global_generator if corrupts else contextlib.nullcontext()
        if corrupts and importlib.util.find_spec("imagecorruptions") is None:
            raise JobError(
                "augment: imgcorruptlike steps need one more package, here and on every worker. Run\n"
                "  pip install numba && pip install --no-deps imagecorruptions-imaug"
            )

    def __call__(self, rng: Rng, pixels: Pixels, **labels: Any) -> Any:
        """Gives imgaug's batch. It may write to `pixels`."""
        if not hasattr(self._of_thread, "members"):
            self._of_thread.members = list(members(copy.deepcopy(self._augmenter)))
            for member in self._of_thread.members:
                self._adapt(member)
        for member in self._of_thread.members:
            member.random_state = rng.imgaug_rng(fresh_noise=isinstance(member, _NOISES + _SEEDED_NOISES))
            if isinstance(member, _SEEDED_NOISES):
                member.random_state.generate_seeds_ = RNG(member.random_state.generator.of_frame).generate_seeds_
        batch = _Batch([pixels], **{name: [value] for name, value in labels.items()})
        with self._lock:
            return self._of_thread.members[0].augment_batch_(batch)


def members(augmenter: Any) -> Iterator[Any]:
    """An augmenter and all that it holds, at any depth."""
    seen, waiting = set(), [augmenter]
    while waiting:
        member = waiting.pop()
        if id(member) not in seen:
            seen.add(id(member))
            yield member
            held = [*(member if isinstance(member, list) else ()), *vars(member).values()]
            held += [child for children in member.get_children_lists() for child in children]
            waiting += [child for child in held if isinstance(child, iaa.Augmenter)]


class ColourRunner:
    """Runs an augmenter on the colour channels only. Grey becomes three channels for those that need RGB."""

    def __init__(self, augmenter: Any, adapt: Callable[[Any], None] = lambda member: None) -> None:
        self._runner = Runner(augmenter, adapt)
        self._needs_colour = any(isinstance(member, _NEED_COLOUR) for member in members(augmenter))

    def __call__(self, canvas: Canvas, rng: Rng, **labels: Any) -> None:
        pixels, colours = canvas.pixels(), canvas.colours
        as_colour = colours == 1 and self._needs_colour
        shown = np.repeat(pixels[..., :1], 3, axis=2) if as_colour else pixels[..., :colours].copy()
        painted = np.atleast_3d(self._runner(rng, shown, **labels).images[0])
        if painted.dtype != pixels.dtype:
            raise ValueError(f"it turns {pixels.dtype} into {painted.dtype}")
        if as_colour and painted.shape[2] == 3:
            painted = cv2.cvtColor(painted, cv2.COLOR_RGB2GRAY)[..., None]
        canvas.redraw(np.dstack([painted, pixels[..., colours:]]) if colours < canvas.channels else painted)


def translate(augmenter: Any, place: str) -> Step:
    """For an augmenter that leaves everything where it is."""
    return Step(ColourRunner(augmenter))


def with_shortcut(augmenter: Any, paint: Callable[[Pixels, Rng], Pixels], channels: tuple[int, ...] = (1, 3)) -> Step:
    """`paint` is a quicker way to imgaug's result, for 8-bit pictures of so many channels."""
    by_imgaug = ColourRunner(augmenter)

    def run(canvas: Canvas, rng: Rng) -> None:
        own = Rng(rng.getrandbits(64), rng.step)  # so that both branches take one number from `rng`
        if canvas.is_8_bit and canvas.channels in channels:
            canvas.redraw(paint(canvas.pixels(), own))
        else:
            by_imgaug(canvas, own)

    return Step(run)


def for_unlabelled_only(augmenter: Any, refusal: str) -> Step:
    """For an augmenter that moves pixels in a way that labels cannot follow. Alpha has to move with them."""
    paint, runner = ColourRunner(augmenter), Runner(augmenter)

    def run(canvas: Canvas, rng: Rng) -> None:
        if canvas.colours == canvas.channels:
            paint(canvas, rng)
        else:
            canvas.redraw(runner(rng, canvas.pixels().copy()).images[0])

    return Step(run, moves=True, refusal=refusal)
