"""Polygons stay polygons, agree with masks of pixels, and take little memory."""

import tracemalloc
from array import array

import kit
import numpy as np
import pytest
import shapely
from painted_scenes import apply, boxes_in_pixels, extent, painted, recipe, textured

from augbeam.core.images.masks import Polygons, mask_bytes, mask_pixels
from augbeam.core.images.picture import Picture
from augbeam.core.model import Frame, Objects

SIZE = 200, 160
STEPS = """[Fliplr: 0.5, Crop: {percent: [0, 0.3]}, Affine: {rotate: [-40, 40], translate_percent: [-0.3, 0.3]},
            Sometimes: {then_list: [PerspectiveTransform: 0.1]}]"""


def outlined(points, as_pixels=False):
    mask = Polygons((array("d", np.ravel(points)),))
    box = np.array([mask.extent()]) / (SIZE * 2)
    objects = Objects(box, [mask_pixels(mask, *SIZE) if as_pixels else mask])
    return Frame(Picture.from_pixels(textured(*SIZE)), (objects,))


def star(seed):
    rng = np.random.default_rng(seed)
    angles, radii = (np.arange(12) + rng.uniform(0, 0.5, 12)) * np.pi / 6, rng.uniform(20, 70, 12)
    return np.column_stack([100 + radii * np.cos(angles), 80 + radii * np.sin(angles)])


def test_polygons_land_where_their_pixels_do():
    for seed in range(60):
        exact, drawn = (apply(STEPS, outlined(star(seed), as_pixels), seed) for as_pixels in (False, True))
        ((polygons,), (pixels,)) = exact.frame.objects[0].masks, drawn.frame.objects[0].masks
        assert isinstance(polygons, Polygons)
        assert (mask_pixels(polygons, *SIZE) != pixels).sum() < 0.04 * pixels.sum() + 30
        assert boxes_in_pixels(exact)[0] == pytest.approx(polygons.extent())
        assert exact.changes[0].area_scale == pytest.approx(drawn.changes[0].area_scale, abs=0.04)


def test_a_cropped_polygon_has_the_box_and_area_that_shapely_finds():
    hook = [(5, 5), (150, 5), (150, 15), (15, 15), (15, 100), (120, 100), (120, 120), (5, 120)]  # round the corner
    rng = np.random.default_rng(0)
    for points, (top, left) in [(hook, (40, 40)), *((star(n), rng.integers(20, 130, 2).tolist()) for n in range(80))]:
        outcome = apply(f"[Crop: {{px: [{top}, 0, 0, {left}], keep_size: false}}]", outlined(points))
        rest = shapely.Polygon(points).intersection(shapely.box(left, top, *SIZE))
        if rest.area > 3:
            assert boxes_in_pixels(outcome)[0] + (left, top, left, top) == pytest.approx(rest.bounds)
            assert outcome.changes[0].area_scale == pytest.approx([rest.area / shapely.Polygon(points).area])
        elif rest.is_empty:
            assert outcome.changes[0].dropped == {0: "out of frame"}


def test_a_box_that_is_larger_than_its_mask_keeps_its_size():
    mask = np.zeros((100, 200), np.uint8)
    mask[10:30, 20:60] = 1
    outcome = apply("[Fliplr: 1]", painted(200, 100, [(20, 10, 60, 90)], masks=[mask]))
    assert boxes_in_pixels(outcome)[0] == pytest.approx([140, 10, 180, 90])
    assert extent(outcome.frame.objects[0].masks[0]).tolist() == [140, 10, 180, 30]


@pytest.mark.parametrize("encoded", [False, True])
@pytest.mark.parametrize("steps", ["[Rotate: 9]", "[ElasticTransformation: {alpha: 9, sigma: 5}]"])
def test_memory_does_not_grow_with_the_number_of_masks(steps, encoded):
    scene, draw = outlined(star(0)), recipe(steps).draw(0)
    ((box,), (mask,)) = scene.objects[0].boxes, scene.objects[0].masks

    def peak(count):
        objects = Objects(np.tile(box, (count, 1)), [mask_bytes(mask, *SIZE) if encoded else mask] * count)
        tracemalloc.start()
        draw.apply(Frame(scene.picture, (objects,)))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(101) - peak(1) < 10 * SIZE[0] * SIZE[1]


@pytest.mark.slow
def test_a_job_can_blend_by_masks_without_moving_anything(tmp_path):
    mask = np.zeros((kit.HEIGHT, kit.WIDTH), np.uint8)
    mask[20:44, 30:60] = 1
    record = kit.frame("a.png", kind=".png") | {"image/object/mask": [kit.encoded(mask)]}
    blend = {"BlendAlphaSegMapClassIds": {"class_ids": [1], "background": [{"Multiply": 0.0}]}}
    (written,) = kit.run(tmp_path, [record], augment={"steps": [blend]}).records()
    assert np.array_equal(kit.pixels_of(written["image/encoded"][0]).any(axis=2), mask)
