"""Steps whose result depends on each value alone, as look-up tables."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..pixels import lut
from ..pixels.canvas import Canvas
from ..rng import Rng, sampler, samplers
from ..step import Step, translates
from . import via_imgaug

_LEVELS = lut.LEVELS.astype(np.float32)


@translates("Add", how="table")
def _add(augmenter: Any, place: str) -> Step:
    return _by_formula(augmenter, place, augmenter.value, lambda value: _LEVELS + value.round())


@translates("Multiply", how="table")
def _multiply(augmenter: Any, place: str) -> Step:
    return _by_formula(augmenter, place, augmenter.mul, lambda factor: _LEVELS * factor)


@translates("LinearContrast", how="table")
def _linear_contrast(augmenter: Any, place: str) -> Step:
    from_middle = _LEVELS - 127
    return _by_formula(augmenter, place, augmenter.params1d[0], lambda gain: 127 + gain * from_middle)


@translates("GammaContrast", how="table")
def _gamma_contrast(augmenter: Any, place: str) -> Step:
    shares = np.linspace(0, 1, 256, dtype=np.float32)[:, None]
    return _by_formula(augmenter, place, augmenter.params1d[0], lambda gamma: shares**gamma * 255)


@translates("LogContrast", "SigmoidContrast", "Invert", "pillike.EnhanceBrightness", how="table")
def _by_example(augmenter: Any, place: str) -> Step:
    """Gets the table by running imgaug on a picture that holds each level once."""
    unfused, apply = via_imgaug.translate(augmenter, place), via_imgaug.Runner(augmenter)

    def run(canvas: Canvas, rng: Rng) -> None:
        if not canvas.is_8_bit or canvas.colours > 3:
            return unfused.run(canvas, rng)
        levels = np.repeat(lut.LEVELS[None], canvas.colours, axis=2)
        return canvas.recolour(apply(rng, levels).images[0][0])

    return Step(run)


def _by_formula(augmenter: Any, place: str, parameter: Any, formula: Callable[[Any], Any]) -> Step:
    """For the commonest steps, where asking imgaug for the table would take a tenth of a small frame's time."""
    unfused = via_imgaug.translate(augmenter, place)
    per_channel, values = sampler(augmenter.per_channel), samplers(parameter)

    def run(canvas: Canvas, rng: Rng) -> None:
        if not canvas.is_8_bit or canvas.colours > 3:
            return unfused.run(canvas, rng)
        drawn = values(rng, 3)[: canvas.colours] if per_channel(rng) > 0.5 else values(rng, 1)
        levels = formula(np.array(drawn, np.float32))
        return canvas.recolour(np.minimum(np.maximum(levels, 0), 255).astype(np.uint8))

    return Step(run)
