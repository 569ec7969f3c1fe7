"""Boxes, masks, keypoints and layers end up where their pixels do."""

import random

import cv2
import numpy as np
import pytest
from painted_scenes import apply, boxes_in_pixels, extent, painted, recipe, textured, with_masks

from augbeam.core.errors import JobError
from augbeam.core.images.picture import Picture
from augbeam.core.model import Frame, Objects

EYES = ("left_eye", "right_eye", "nose")


def test_a_crop_shifts_boxes_and_changes_the_size():
    outcome = apply("[Crop: {px: [5, 0, 0, 10], keep_size: false}]", painted(200, 100, [(20, 10, 60, 30)]))
    assert outcome.frame.picture.pixels.shape == (95, 190, 3)
    assert boxes_in_pixels(outcome) == pytest.approx(np.array([[10, 5, 50, 25]]))
    assert outcome.changes[0].area_scale == pytest.approx([1])


def disc(masked):
    y, x = np.mgrid[:100, :200] + 0.5
    mask = (np.hypot(x - 100, y - 50) <= 20).astype(np.uint8)
    return Frame(
        Picture.from_pixels(mask * 255), (Objects(np.array([[0.4, 0.3, 0.6, 0.7]]), [mask] if masked else None),)
    )


@pytest.mark.parametrize(
    ("steps", "rotated_boxes", "masked", "width", "slack"),
    [
        ("[Rotate: 45]", "corners", False, 56.57, 0.01),
        ("[Rotate: 45]", "ellipse", False, 40, 0.1),
        ("[Rotate: 45]", "corners", True, 40, 1),
        ("[Rotate: 45, Rotate: -45]", "corners", False, 40, 0.01),
        ("[Rotate: 45, GaussianBlur: 1, Rotate: -45]", "corners", False, 40, 0.01),
        ("[Rotate: 45, ElasticTransformation: {alpha: 1, sigma: 5}]", "ellipse", False, 40, 1),
    ],
)
def test_the_box_of_a_turned_disc(steps, rotated_boxes, masked, width, slack):
    ((left, _, right, _),) = boxes_in_pixels(apply(steps, disc(masked), rotated_boxes=rotated_boxes))
    assert right - left == pytest.approx(width, abs=slack)


@pytest.mark.parametrize("keep_going", ["", ", Rotate: 360"])
def test_what_a_crop_removed_does_not_come_back(keep_going):
    steps = f"[Crop: {{px: [0, 25, 0, 0], keep_size: false}}, TranslateX: {{px: -30}}{keep_going}]"
    outcome = apply(steps, painted(100, 100, [(60, 10, 90, 40), (80, 50, 95, 70)]))
    assert boxes_in_pixels(outcome) == pytest.approx(np.array([[30, 10, 45, 40]]))
    assert outcome.changes[0].kept.tolist() == [0]
    assert outcome.changes[0].dropped == {1: "out of frame"}
    assert outcome.changes[0].area_scale == pytest.approx([0.5])
    assert extent(outcome.frame.picture.pixels.any(axis=2)).tolist() == [30, 10, 45, 40]


@pytest.mark.parametrize("steps", ["[Rotate: 90]", "[Rot90: 1]", "[Fliplr: 1]", "[Flipud: 1]"])
def test_no_half_pixel_drift(steps):
    scene = painted(100, 100, [(40, 40, 60, 60), (0, 0, 100, 100)])
    outcome = apply(steps, scene, min_visibility=1)
    assert outcome.frame.objects[0].boxes == pytest.approx(scene.objects[0].boxes, abs=1e-9)
    assert np.array_equal(outcome.frame.picture.pixels, scene.picture.pixels)


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "wrap", "ALL", "[constant, wrap]"])
@pytest.mark.parametrize("step", ["TranslateX: {px: 30, mode: %s}", "Pad: {px: 30, pad_mode: %s}"])
def test_border_modes_that_copy_objects_are_refused_for_labelled_data_only(step, mode):
    copying = recipe(f"[Fliplr: 0.5, Sometimes: {{p: 1, then_list: [{step % mode}]}}]")
    with pytest.raises(JobError, match=r"augment.steps\[1\].Sometimes.then_list\[0\].(TranslateX|Pad): .*constant"):
        copying.check_labelled()
    with pytest.raises(JobError, match="copies of objects"):
        copying.draw(0).apply(painted(100, 60, [(0, 10, 20, 30)]))
    assert copying.draw(0).apply(painted(100, 60, [])).frame.picture.width == 100


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("steps", "least", "kept"),
    [
        ("[Affine: {translate_px: -20}]", 0.9, False),
        ("[Affine: {translate_px: -20}]", 0.65, False),
        ("[Affine: {translate_px: -20}]", 0.64, True),
        ("[Affine: {translate_px: -20}]", 0.6, True),
        ("[Affine: {translate_px: -20}, ElasticTransformation: {alpha: 1, sigma: 5}]", 0.7, False),
        ("[Affine: {translate_px: -20}, ElasticTransformation: {alpha: 1, sigma: 5}]", 0.6, True),
        ("[Affine: {translate_px: -20}, RemoveCBAsByOutOfImageFraction: 0.3]", 0, False),
        ("[Affine: {translate_px: -20}, RemoveCBAsByOutOfImageFraction: 0.4]", 0, True),
        ("[Identity]", 1, True),
        ("[Affine: {scale: 0.37}]", 1, True),
        ("[Resize: 33]", 1, True),
    ],
)
def test_min_visibility(steps, least, kept, masked):
    scene = painted(500, 500, [(0, 0, 100, 100)])
    (change,) = apply(steps, with_masks(scene) if masked else scene, min_visibility=least).changes
    assert change.dropped == ({} if kept else {0: "below min_visibility"})


def face(names=EYES):
    points = np.array([[(0.6, 0.2), (0.3, 0.2), (np.nan, np.nan)]])
    return painted(200, 100, [(40, 10, 140, 60)], keypoints=points, keypoint_names=names)


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        (EYES, None),
        (("LeftEye", "RightEye", "Nose"), None),
        (("eye.L", "eye.R", "nose"), None),
        (("leye", "reye", "nose"), None),
        (("a", "b", "c"), [("a", "b")]),
        ((), [(0, 1)]),
    ],
)
def test_a_flip_swaps_left_and_right(names, pairs):
    outcome = apply("[Fliplr: 1]", face(names), keypoint_pairs=pairs)
    np.testing.assert_allclose(outcome.frame.objects[0].keypoints[0, :, 0], [0.7, 0.4, np.nan])
    assert outcome.changes[0].keypoint_order.tolist() == [1, 0, 2]


def test_one_named_pair_does_not_vouch_for_numbered_keypoints():
    with pytest.raises(JobError, match=r"'ear' keypoints.*keypoint_pairs: \[\['left_eye', 'right_eye'\]\]"):
        recipe("[Fliplr: 0.5]").check_keypoints((*EYES, "ear_1", "ear_2"), 5)
    recipe("[Fliplr: 0.5]").check_keypoints((*EYES, "withers", "spine_1", "spine_2"), 6)


def test_two_flips_swap_nothing():
    twice = apply("[Fliplr: 1, Fliplr: 1]", face())
    np.testing.assert_allclose(twice.frame.objects[0].keypoints, face().objects[0].keypoints)
    assert apply("[Fliplr: 1, Flipud: 1]", face()).changes[0].keypoint_order is None


def test_keypoints_that_cannot_be_told_apart_are_not_mirrored():
    with pytest.raises(JobError, match="keypoint_pairs"):
        recipe("[Fliplr: 0.5]").check_keypoints((), 17)
    with pytest.raises(JobError, match="keypoint_pairs"):
        apply("[Fliplr: 1]", face(()))
    with pytest.raises(JobError, match="Did you mean 'left_eye'"):
        apply("[Fliplr: 1]", face(), keypoint_pairs=[("left_ey", "right_eye")])
    recipe("[Rotate: 5]").check_keypoints((), 17)
    recipe("[Fliplr: 0.5]", keypoint_pairs=[]).check_keypoints((), 17)


@pytest.mark.parametrize("curve", ["", ", ElasticTransformation: {alpha: 1, sigma: 5}"])
def test_a_keypoint_that_leaves_becomes_unlabelled_for_good(curve):
    outcome = apply(f"[TranslateX: {{px: -80}}, TranslateX: {{px: 80}}{curve}]", face())
    np.testing.assert_allclose(outcome.frame.objects[0].keypoints[0, :, 0], [0.6, np.nan, np.nan], atol=0.004)


@pytest.mark.parametrize("on", [np.uint8(1), np.uint8(255), np.float32(1)])
@pytest.mark.parametrize("mask_size", [(200, 100), (100, 50), (300, 400)])
@pytest.mark.parametrize("steps", ["[Rotate: 17, Add: 40]", "[Add: 40]", "[PiecewiseAffine: 0.03, Add: 40]"])
def test_masks_keep_their_values_and_line_up(on, mask_size, steps):
    scene = painted(200, 100, [(60, 20, 120, 70)])
    mask = cv2.resize(scene.picture.pixels[..., 0] // 255, mask_size, interpolation=cv2.INTER_NEAREST_EXACT) * on
    outcome = apply(steps, Frame(scene.picture, (Objects(scene.objects[0].boxes, [mask]),)))
    (moved,) = outcome.frame.objects[0].masks
    assert (moved.shape, moved.dtype, set(np.unique(moved))) == ((100, 200), on.dtype, {0, on})
    assert ((moved > 0) != (outcome.frame.picture.pixels[..., 0] > 167)).sum() < 30
    assert boxes_in_pixels(outcome)[0] == pytest.approx(extent(moved))
    assert outcome.changes[0].area_scale == pytest.approx([(moved > 0).sum() / 3000], abs=0.01)


def test_an_empty_mask_leaves_its_object_to_the_box_and_a_tiny_one_survives_shrinking():
    masks = [np.zeros((100, 200), np.uint8) for _ in range(2)]
    masks[1][50, 101] = 1
    outcome = apply("[Resize: 0.1]", painted(200, 100, [(20, 10, 60, 30), (101, 50, 102, 51)], masks=masks))
    assert boxes_in_pixels(outcome) == pytest.approx(np.array([[2, 1, 6, 3], [10.1, 5, 10.2, 5.1]]))
    assert [mask.sum() for mask in outcome.frame.objects[0].masks] == [0, 1]


WINDOW = """
- Sequential:
    random_order: true
    children:
      - Sometimes: {p: 0.5, then_list: [Rotate: [-30, 30]], else_list: [Crop: {percent: [0.05, 0.2]}]}
      - OneOf: [Fliplr: 1, ShearX: [5, 20], PerspectiveTransform: 0.1, ElasticTransformation: {alpha: 30, sigma: 5}]
      - Multiply: [0.7, 1.3]
      - AddToHue: [-50, 50]
      - BlendAlphaSimplexNoise: {foreground: [Add: [10, 50]]}
"""


def test_a_window_shares_its_draw_whatever_its_boxes():
    shared, picture = recipe(WINDOW), Picture.from_pixels(textured())
    boxes = np.array([[0.3, 0.3, 0.7, 0.7], [0.1, 0.1, 0.2, 0.2], [0.5, 0.1, 0.9, 0.5]])
    windows = set()
    for seed in range(6):
        frames = [shared.draw(seed).apply(Frame(picture, (Objects(boxes[: n % 4]),)), n) for n in range(8)]
        (look,) = {frame.frame.picture.pixels.tobytes() for frame in frames}
        assert len({frame.frame.objects[0].boxes[0].tobytes() for n, frame in enumerate(frames) if n % 4}) == 1
        windows.add(look)
    assert len(windows) == 6


def test_every_box_is_proper_as_float32():
    rng = np.random.default_rng(0)
    low = rng.choice([0, 0.25 - 1e-9, 0.25, 0.5, 1 - 1e-7, 1 - 1e-12], (300, 2))
    boxes = np.hstack([low, np.minimum(low + rng.choice([1e-12, 1e-8, 1e-3, 0.25], (300, 2)), 1)])
    scene = Frame(Picture.from_pixels(textured(100, 60)), (Objects(boxes),))
    for steps in ("[Identity]", "[Fliplr: 1]", "[Crop: {percent: 0.25}]", "[Affine: {scale: 0.05, rotate: 3}]"):
        stored = apply(steps, scene).frame.objects[0].boxes.astype(np.float32)
        assert len(stored) > 10
        assert (stored >= 0).all() and (stored[:, :2] < stored[:, 2:]).all() and (stored <= 1).all()


@pytest.mark.parametrize(("truncated", "expected"), [([0, 0], [1, 0]), ([0.2, 0.2], [0.6, 0.2])])
@pytest.mark.parametrize(("flip", "views"), [("Fliplr", [b"Right", b"Rear"]), ("Flipud", [b"Left", b"Rear"])])
def test_truncation_and_pose_describe_the_new_picture(truncated, expected, flip, views):
    columns = {"truncated": np.array(truncated), "view": np.array([b"Left", b"Rear"], object)}
    scene = painted(200, 100, [(0, 10, 40, 40), (90, 10, 120, 40)], columns=columns)
    (objects,) = apply(f"[TranslateX: {{px: -20}}, {flip}: 1]", scene).frame.objects
    assert objects.columns["truncated"] == pytest.approx(expected)
    assert objects.columns["view"].tolist() == views


def test_a_sliver_is_dropped_by_name():
    outcome = apply("[TranslateX: {percent: -0.199}]", painted(200, 100, [(10, 10, 40, 40)]))
    assert outcome.changes[0].dropped == {0: "sliver"}


@pytest.mark.parametrize("step", ["TotalDropout: 1", "Dropout2d: {p: 1, nb_keep_channels: 0}"])
def test_a_blanked_image_has_no_objects(step):
    assert apply(f"[{step}]", painted(90, 60, [(10, 10, 40, 40)])).changes[0].dropped == {0: "image blanked"}


def test_further_box_sets_and_layers_move_too():
    first = painted(200, 100, [(20, 10, 60, 30)])
    depth = Picture.from_pixels(first.picture.pixels[::2, ::2, 0].astype(np.uint16) * 200)
    second = Objects(np.array([[0.5, 0.5, 0.75, 1.0]]))
    outcome = apply("[Fliplr: 1, Add: 30]", Frame(first.picture, (*first.objects, second), (depth,)))
    assert boxes_in_pixels(outcome, 1) == pytest.approx(np.array([[50, 50, 100, 100]]))
    (layer,) = outcome.frame.layers
    assert set(np.unique(layer.pixels)) == {0, 51000}
    assert extent(layer.pixels[..., 0]).tolist() == [140, 10, 180, 30]


LINEAR = [
    "Fliplr: 0.7",
    "Flipud: 0.7",
    "Rot90: {k: [0, 3], keep_size: false}",
    "Rot90: {k: [1, 3]}",
    "Rotate: [-60, 60]",
    "Rotate: {rotate: [-40, 40], fit_output: true, order: 3}",
    "Affine: {scale: [0.7, 1.2], rotate: [-20, 20], shear: [-10, 10], translate_px: {x: [-50, 50], y: [-35, 35]}}",
    "Affine: {translate_px: [-30, 30], order: 0}",
    "Affine: {rotate: [-10, 10], backend: skimage}",
    "AffineCv2: {rotate: [-20, 20], translate_percent: [-0.2, 0.2]}",
    "Crop: {percent: [0, 0.15]}",
    "Crop: {px: [0, 25], keep_size: false}",
    "CropAndPad: {percent: [-0.15, 0.2]}",
    "Pad: {px: [0, 30], keep_size: false}",
    "Resize: [0.4, 1.2]",
    "Resize: {size: {height: [70, 150], width: [70, 200]}, interpolation: ALL}",
    "CropToFixedSize: {width: 120, height: 90}",
    "PadToFixedSize: {width: 230, height: 170}",
    "CropToSquare",
    "PadToMultiplesOf: {width_multiple: 32, height_multiple: 32}",
    "KeepSizeByResize: [Crop: {percent: [0, 0.1], keep_size: false}]",
    "PerspectiveTransform: [0.02, 0.1]",
    "PerspectiveTransform: {scale: 0.08, fit_output: true, keep_size: false}",
    "AveragePooling: {kernel_size: 2, keep_size: false}",
    "GaussianBlur: 0.4",
    "Multiply: [0.98, 1.02]",
]
NONLINEAR = [
    "ElasticTransformation: {alpha: [20, 80], sigma: [6, 9]}",
    "ElasticTransformation: {alpha: 50, sigma: 7, order: 0}",
    "PiecewiseAffine: [0.01, 0.04]",
    "WithPolarWarping: [TranslateY: {percent: [-0.1, 0.1]}]",
]


def random_case(seed):
    rng = random.Random(seed)
    steps = rng.choices(LINEAR, k=rng.randint(1, 4))
    if seed % 5 == 0:
        steps.insert(rng.randint(0, len(steps)), rng.choice(NONLINEAR))
    width, height = rng.randint(150, 220), rng.randint(100, 140)
    corners = [(rng.randint(0, width - 50), rng.randint(0, height - 50)) for _ in range(3)]
    boxes = [(x, y, x + rng.randint(16, 50), y + rng.randint(16, 50)) for x, y in corners]
    middles = np.array([[((x1 + x2) / 2 / width, (y1 + y2) / 2 / height)] for x1, y1, x2, y2 in boxes])
    scene = painted(width, height, boxes, keypoints=middles)
    return f"[{', '.join(steps)}]", with_masks(scene) if seed % 3 == 0 else scene


def check_random_case(seed):
    """A box holds all that is clearly its object's colour, and reaches no further than a trace of that colour."""
    steps, scene = random_case(seed)
    outcome = apply(steps, scene, seed)
    pixels, (objects,), (change,) = outcome.frame.picture.pixels, outcome.frame.objects, outcome.changes
    assert sorted([*change.kept, *change.dropped]) == [0, 1, 2]
    for channel in change.dropped:
        assert not cv2.erode((pixels[..., channel] > 160).view(np.uint8), np.ones((2, 2)), borderValue=0).any(), steps
    for index, (channel, box) in enumerate(zip(change.kept, boxes_in_pixels(outcome), strict=True)):
        clear, trace = extent(pixels[..., channel] > 160), extent(pixels[..., channel] > 8)
        assert trace is not None, steps
        assert ((box - trace) * (-1, -1, 1, 1)).max() <= 2.5, steps
        assert clear is None or ((clear - box) * (-1, -1, 1, 1)).max() <= 2.5, steps
        if objects.masks:
            assert (pixels[..., channel][objects.masks[index] > 0] > 8).mean() > 0.9, steps
        x, y = objects.keypoints[index, 0] * pixels.shape[1::-1]
        if not np.isnan(x):
            assert pixels[max(int(y) - 1, 0) : int(y) + 2, max(int(x) - 1, 0) : int(x) + 2, channel].max() > 128, steps


@pytest.mark.slow
@pytest.mark.parametrize("first_seed", range(0, 600, 100))
def test_random_recipes_keep_every_label_on_its_object(first_seed):
    for seed in range(first_seed, first_seed + 100):
        check_random_case(seed)


@pytest.mark.parametrize(("shift", "reason"), [(-39, "sliver"), (-41, "out of frame")])
def test_a_mask_at_the_very_edge_after_an_elastic_step(shift, reason):
    steps = f"[TranslateX: {{px: {shift}}}, ElasticTransformation: {{alpha: 0.1, sigma: 5}}]"
    assert apply(steps, with_masks(painted(200, 100, [(10, 10, 40, 40)]))).changes[0].dropped == {0: reason}
