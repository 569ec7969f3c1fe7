"""The compiled warp gives OpenCV's pixels, the same on every processor, and stays inside its arrays."""

import ctypes
import mmap
import platform

import cv2
import numpy as np
import pytest

from augbeam.augment import geometry
from augbeam.augment.pixels import kernel, lut
from augbeam.augment.pixels.warp import NO_BORDER, warp_pixels


def random_case(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (rng.integers(1, 70), rng.integers(4, 90), 3), np.uint8)
    linear = rng.normal(0, 1, (2, 2)) if seed % 5 < 2 else np.diag(rng.choice([-1, 1], 2)) + rng.normal(0, 0.2, (2, 2))
    pixels = [pixels, pixels[:, 1:], pixels[::-1], pixels[..., ::-1]][seed % 4]
    back = np.vstack([np.column_stack([linear, rng.uniform(-20, 60, 2)]), (0, 0, 1)])
    fill = rng.integers(0, 256, 3).tolist() if seed % 3 else None
    return pixels, back, (int(rng.integers(16, 80)), int(rng.integers(2, 50))), fill


def warped(pixels, back, size, fill, table=None, cpu=None):
    result = np.empty((size[1], size[0], 3), np.uint8)
    assert kernel.can_warp(pixels, back, result)
    kernel.warp(pixels, back, result, fill, table, cpu)
    return result


def test_it_is_within_rounding_of_opencvs_warp_of_floats():
    for seed in range(300):
        pixels, back, size, fill = random_case(seed)
        border = (cv2.BORDER_CONSTANT, fill) if fill else (cv2.BORDER_REPLICATE,)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        exact = cv2.warpAffine(pixels.astype(np.float32), back[:2], size, None, flags, *border)
        assert np.abs(warped(pixels, back, size, fill) - exact).max() < 0.56


@pytest.mark.parametrize("channels", [1, 3])
def test_the_table_is_applied_exactly(channels):
    table = np.random.default_rng(0).integers(0, 256, (256, channels), np.uint8)
    for case in map(random_case, range(20)):
        assert np.array_equal(warped(*case, table), cv2.LUT(warped(*case), table[:, None]))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="compares x86 processors")
def test_the_oldest_x86_gives_the_same_bytes_as_this_one():
    for case in map(random_case, range(300)):
        assert np.array_equal(warped(*case, 255 - lut.LEVELS), warped(*case, 255 - lut.LEVELS, cpu="x86-64"))


def test_it_touches_no_byte_beside_its_arrays():
    """Each array fills whole pages, between two that cannot be read or written."""

    def fenced():
        memory = np.frombuffer(mmap.mmap(-1, 5 * mmap.PAGESIZE), np.uint8)
        for page in (0, 4):
            address = ctypes.c_void_p(memory.ctypes.data + page * mmap.PAGESIZE)
            assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
        return memory[mmap.PAGESIZE : -mmap.PAGESIZE].reshape(-1, 64, 3)

    pixels, result = fenced(), fenced()
    pixels[:] = 77
    shifts = [geometry.shift(x, y) for x in (-1e7, -1.5, -1, 0, 0.5, 14, 1e7) for y in (-1e7, -1, 0, 0.5, 1, 1e7)]
    for back in [*shifts, *(random_case(seed)[1] for seed in range(100))]:
        for fill in (None, (77, 77, 77)):
            kernel.warp(pixels, back, result, fill, None)
            assert (result == 77).all()


@pytest.mark.parametrize(("source", "size", "scale"), [(2, 40, 1), (40, 15, 1), (4000, 40, 0.01)])
def test_what_it_cannot_take_goes_to_opencv(source, size, scale):
    pixels = np.random.default_rng(0).integers(0, 256, (9, source, 3), np.uint8)
    warp = geometry.Warp(geometry.affine(scale, 0.1, 0.3, 0, 1, 0), size, 9)
    expected = cv2.warpAffine(pixels, geometry.to_opencv(warp.matrix)[:2], (size, 9))
    assert np.array_equal(warp_pixels(pixels, warp, cv2.INTER_LINEAR, NO_BORDER), expected)
