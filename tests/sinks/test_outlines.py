"""Masks as run lengths and as polygons."""

from array import array

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as rle

from augbeam.core.images.masks import Polygons, fill_polygons
from augbeam.sinks.folder.outlines import one_polygon, run_lengths

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
masks = st.builds(
    lambda cells, size: cells.repeat(size, 0).repeat(size, 1).view(np.uint8),
    arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)),
    st.sampled_from([1, 2, 40]),
)


def filled(points, width, height):
    """Moved a little, so that no pixel's centre lies exactly on a line that joins two parts."""
    return fill_polygons(Polygons((array("d", (points + np.array([1e-3, 3e-5])).ravel()),)), width, height)


@pytest.mark.slow
@quick
@given(masks)
def test_run_lengths_are_those_of_pycocotools(mask):
    assert run_lengths(mask) == rle.encode(np.asfortranarray(mask))["counts"].decode()


@quick
@given(masks)
def test_one_polygon_covers_the_same_pixels_whatever_the_holes_and_parts(mask):
    points, _ = one_polygon(mask, *mask.shape[::-1])
    assert np.array_equal(filled(points, *mask.shape[::-1]), mask) if mask.any() else points is None


def test_parts_that_overlap_do_not_cancel_and_a_polygon_is_cut_at_the_edge():
    overlapping = Polygons(Polygons.of_box((2, 2, 8, 8)).rings + Polygons.of_box((5, 5, 12, 12)).rings)
    for polygons in (overlapping, Polygons((array("d", [-20, 0, 14, 3, 9, 15]),))):
        points, _ = one_polygon(polygons, 16, 16)
        assert points.min() >= 0 and np.array_equal(filled(points, 16, 16), fill_polygons(polygons, 16, 16))
