"""Blur and additive noise, the commonest steps that are neither a warp nor a table."""

import functools
from statistics import NormalDist
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ...core.images.picture import Pixels
from ..rng import Rng, iap, imgaug, sampler
from ..step import Step, translates
from . import via_imgaug

_QUANTILES = 1 << 16


@translates("GaussianBlur", how="direct")
def _blur(augmenter: Any, place: str) -> Step:
    """imgaug's own function, without the two copies of the picture that its augmenter would cost."""
    sigma, blurred = sampler(augmenter.sigma), imgaug.augmenters.blur_gaussian_
    return via_imgaug.with_shortcut(augmenter, lambda pixels, rng: blurred(pixels, sigma(rng), eps=augmenter.eps))


@translates("AdditiveGaussianNoise", "AdditiveLaplaceNoise", how="direct")
def _noise(augmenter: Any, place: str) -> Step:
    """Looks 16 random bits up in a table of the distribution's quantiles, which is far quicker than sampling it."""
    kind = type(augmenter.value)
    if kind not in (iap.Normal, iap.Laplace):
        return via_imgaug.translate(augmenter, place)
    per_channel, loc, scale = map(sampler, (augmenter.per_channel, augmenter.value.loc, augmenter.value.scale))

    def paint(pixels: Pixels, rng: Rng) -> Pixels:
        height, width, channels = pixels.shape
        drawn = channels if per_channel(rng) > 0.5 else 1
        middle, spread = loc(rng), scale(rng)
        if spread < 0:
            raise ValueError(f"its scale came out as {spread:.4g}, and cannot be negative")
        amounts = np.rint(middle + spread * _quantiles(kind is iap.Normal)).clip(-255, 255).astype(np.int16)
        count = height * width * drawn
        bits = np.random.SFC64([rng.getrandbits(64), rng.step]).random_raw(count // 4 + 1).view(np.uint16)
        noise = cv2.LUT(bits[None, :count], amounts).reshape(height, width, drawn)
        return cv2.add(pixels, noise if drawn == channels else cv2.merge([noise] * channels), dtype=cv2.CV_8U)

    return via_imgaug.with_shortcut(augmenter, paint)


@functools.cache
def _quantiles(is_normal: bool) -> NDArray[np.float32]:
    shares = (np.arange(_QUANTILES // 2) + 0.5) / _QUANTILES
    lower = np.vectorize(NormalDist().inv_cdf)(shares) if is_normal else np.log(2 * shares)
    return np.concatenate([lower, -lower]).astype(np.float32)
