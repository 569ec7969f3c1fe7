"""A draw's random numbers. imgaug's commonest parameters are sampled here, at a fiftieth of its cost."""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from .imgaug_compat import import_imgaug

imgaug = import_imgaug()
iap = imgaug.parameters


class Rng(random.Random):
    """Every frame of a window gets the same sequence, so a step must take as many numbers for one frame as another."""

    def __init__(self, seed: int, step: int = 0) -> None:
        super().__init__(seed)
        self.step = step

    def imgaug_rng(self, fresh_noise: bool = False) -> Any:
        """A generator for imgaug's code, seeded with one number from this one, however many imgaug then takes."""
        seed = self.getrandbits(64)
        if fresh_noise:
            return imgaug.random.RNG(_FreshNoise(seed, self.step))
        return imgaug.random.RNG(np.random.Generator(np.random.SFC64(seed)))


Sampler = Callable[[Rng], Any]


def sampler(parameter: Any) -> Sampler:
    """Gives one value at a time, distributed as the parameter's."""
    if quick := _quick_sampler(parameter):
        return quick
    several = samplers(parameter)
    return lambda rng: several(rng, 1)[0]


def samplers(parameter: Any) -> Callable[[Rng, int], list[Any]]:
    """Gives several values at once. A random argument, as in Normal(0, (2, 20)), is drawn once for all."""
    if quick := _quick_sampler(parameter):
        return lambda rng, count: [quick(rng) for _ in range(count)]
    return lambda rng, count: parameter.draw_samples((count,), rng.imgaug_rng()).tolist()


def possible_values(parameter: Any) -> list[Any] | None:
    """Every value of a constant or of a plain choice; None for any other parameter."""
    if type(parameter) is iap.Deterministic:
        return [parameter.value]
    if type(parameter) is iap.Choice and not any(isinstance(a, iap.StochasticParameter) for a in parameter.a):
        return list(np.asarray(parameter.a).tolist())
    return None


def _quick_sampler(parameter: Any) -> Sampler | None:
    kind = type(parameter)
    if kind is iap.Deterministic:
        value = parameter.value
        return lambda rng: value
    if kind is iap.Choice and parameter.replace and (values := possible_values(parameter)):
        weights = parameter.p
        return lambda rng: rng.choices(values, weights)[0]
    if kind is iap.Binomial and type(parameter.p) is iap.Deterministic:
        chance = parameter.p.value
        return lambda rng: int(rng.random() < chance)
    if kind in (iap.Uniform, iap.DiscreteUniform) and type(parameter.a) is type(parameter.b) is iap.Deterministic:
        low, high = sorted((parameter.a.value, parameter.b.value))
        if kind is iap.DiscreteUniform:
            return lambda rng: rng.randint(int(low), int(high))
        return lambda rng: low + (high - low) * rng.random()
    return None


class _FreshNoise(np.random.Generator):
    """Single values, such as a noise's strength, are the same throughout a window. Large arrays differ by frame."""

    def __init__(self, seed: int, step: int) -> None:
        super().__init__(np.random.SFC64(seed))
        self.of_frame = np.random.Generator(np.random.SFC64([seed, step, 1]))


def _per_frame_if_large(name: str) -> Callable[..., Any]:
    stock = getattr(np.random.Generator, name)

    def method(self: _FreshNoise, *args: Any, **named: Any) -> Any:
        size = named.get("size")  # imgaug always passes it by name
        is_large = size is not None and math.prod(np.atleast_1d(size).tolist()) > 4
        return stock(self.of_frame if is_large else self, *args, **named)

    return method


for _name in (
    *("beta", "binomial", "chisquare", "choice", "integers", "laplace"),
    *("normal", "poisson", "random", "uniform", "weibull"),
):
    setattr(_FreshNoise, _name, _per_frame_if_large(_name))
