"""The fused path means what imgaug means."""

import cv2
import numpy as np
import pytest
from fidelity_cases import CLOSE, EXACT, stock
from painted_scenes import psnr, recipe, textured, through
from public_data import public
from scipy import stats

from augbeam.augment import iaa, iap
from augbeam.core.images.picture import Picture
from augbeam.core.model import Frame, Objects

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("steps", EXACT)
def test_steps_that_need_no_joint_resampling_are_exact(steps, channels):
    pixels = textured(96, 65, 3 if "Grayscale" in steps or "Hue" in steps else channels)
    assert np.array_equal(through(steps, pixels), stock(steps, pixels))


def test_tables_are_exact_on_large_pictures_too():
    pixels = np.random.default_rng(0).integers(0, 256, (300, 402, 3), np.uint8)
    for steps in ("[GammaContrast: 1.7]", "[TranslateX: {px: 7}, Multiply: 1.3]"):
        assert np.array_equal(through(steps, pixels), stock(steps, pixels))


@pytest.mark.parametrize("order", [0, 1, 3, 4, 5])
def test_interpolation_orders_are_honoured(order):
    pixels = np.random.default_rng(0).integers(0, 256, (60, 90, 3), np.uint8)
    steps = f"[Affine: {{rotate: 17, scale: 1.2, order: {order}}}]"
    assert (np.abs(through(steps, pixels).astype(int) - stock(steps, pixels)) > 1).mean() < 0.002


@pytest.mark.parametrize("mode", ["constant", "edge"])
@pytest.mark.parametrize("order", [1, 3])
def test_a_large_warp_of_noise_is_within_one_level(mode, order):
    pixels = np.random.default_rng(0).integers(0, 256, (900, 1300, 3), np.uint8)
    steps = f"[Affine: {{rotate: 37, scale: 0.6, translate_percent: 0.3, mode: {mode}, order: {order}, cval: 99}}]"
    assert np.abs(through(steps, pixels).astype(int) - stock(steps, pixels)).max() <= 1


@pytest.mark.parametrize("steps", CLOSE)
def test_flat_colours_through_jpeg_are_within_four_levels(steps):
    for colour in [(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0), (255, 255, 255), (0, 0, 0), (200, 120, 40)]:
        flat = Picture.from_bytes(Picture.from_pixels(np.full((240, 320, 3), colour, np.uint8), lossy=True).encode(95))
        ours = Picture.from_bytes(recipe(steps).draw(0).apply(Frame(flat)).frame.picture.encode(95)).pixels
        theirs = stock(steps, flat.pixels)
        is_flat = cv2.morphologyEx(theirs, cv2.MORPH_GRADIENT, np.ones((33, 33))).max(axis=2) <= 1
        assert ours.shape == theirs.shape and is_flat.mean() > 0.1
        assert np.abs(ours.astype(int) - theirs)[is_flat].max() <= 4


@pytest.mark.parametrize("steps", CLOSE)
def test_textures_are_close(steps):
    pixels = textured(320, 240)
    assert psnr(through(steps, pixels), stock(steps, pixels)) > (26 if "Solarize" in steps else 31)


@pytest.mark.parametrize(
    "steps",
    [
        "[Affine: {scale: 0.5}, Affine: {scale: 2}]",
        "[Affine: {scale: 0.5}, Fliplr: 1, Affine: {scale: 1.6}]",
        "[KeepSizeByResize: {children: [Resize: {size: 0.4, interpolation: linear}], interpolation: linear}]",
    ],
)
def test_detail_that_shrinking_lost_stays_lost(steps):
    noise = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
    ours, theirs = (make(steps, noise)[30:90, 40:120].std() for make in (through, stock))
    assert ours == pytest.approx(theirs, rel=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("steps", [*CLOSE, "[Resize: 0.4]", "[Affine: {scale: 0.3}]"])
def test_photographs_are_at_30_db_or_more(steps):
    draw, scores = recipe(steps).draw(0), []
    for path in sorted(public("photos/small").glob("*.jpg"))[:9]:
        photo = Picture.from_bytes(path.read_bytes())
        ours = Picture.from_bytes(draw.apply(Frame(photo)).frame.picture.encode(95))
        scores.append(psnr(ours.pixels, stock(steps, photo.pixels)))
    assert np.median(scores) >= 30


@pytest.mark.parametrize(
    "make",
    [
        lambda: iaa.PerspectiveTransform(0.1, cval=90),
        lambda: iaa.PerspectiveTransform(0.1, fit_output=True, keep_size=False, mode="replicate"),
        lambda: iaa.ElasticTransformation(alpha=40, sigma=5),
        lambda: iaa.PiecewiseAffine(0.04),
        lambda: iaa.PiecewiseAffine(0.04, order=3, mode="edge"),
    ],
)
def test_steps_that_imgaug_draws_match_it_on_the_same_generator(make, monkeypatch):
    from augbeam.augment.rng import Rng, imgaug

    def generator(*_):
        rng = imgaug.random.RNG(5)
        return rng.advance_() if isinstance(make(), iaa.PerspectiveTransform) else rng

    pixels, theirs = textured(160, 120), make()
    theirs.random_state = imgaug.random.RNG(5)
    monkeypatch.setattr(Rng, "imgaug_rng", generator)
    assert psnr(through(make(), pixels), theirs(image=pixels)) > 33


@pytest.mark.parametrize("lossy", [False, True])
@pytest.mark.parametrize("period", [2, 3])
@pytest.mark.parametrize(
    "steps",
    [
        "[Resize: 0.125]",
        "[Resize: {size: {height: 61, width: 83}}]",
        "[Affine: {scale: 0.13, rotate: 5}]",
        "[Crop: {px: 3, keep_size: false}, Resize: {size: 0.15, interpolation: linear}]",
        "[Rotate: 3, Resize: 0.1]",
    ],
)
def test_strong_shrinking_does_not_alias(steps, period, lossy):
    y, x = np.mgrid[:481, :641]
    stripes = Picture.from_pixels(np.where((x + y) % period, 0, 255).astype(np.uint8), lossy)
    pixels = recipe(steps).draw(0).apply(Frame(Picture.from_bytes(stripes.encode(100)))).frame.picture.pixels
    y, x = pixels.shape[0] // 2, pixels.shape[1] // 2
    middle = pixels[y - 15 : y + 15, x - 15 : x + 15]
    assert middle.std() < 6
    assert middle.mean() == pytest.approx(255 / period, abs=3)


@pytest.mark.parametrize("size", [(640, 480), (645, 487)])
@pytest.mark.parametrize(
    "steps", ["[Resize: 0.25]", "[Resize: 0.3]", "[Crop: {px: [8, 3, 5, 16], keep_size: false}, Resize: 0.11]"]
)
def test_shrinking_while_decoding_keeps_everything_in_place(steps, size):
    photo = Picture.from_bytes(Picture.from_pixels(cv2.resize(textured(64, 48), size), lossy=True).encode(98))
    ours = recipe(steps).draw(0).apply(Frame(photo)).frame.picture.pixels
    assert psnr(ours, stock(steps, photo.pixels)) > 38


@pytest.mark.parametrize("kind", ["Gaussian", "Laplace"])
@pytest.mark.parametrize(("channels", "per_channel"), [(1, False), (3, False), (3, True)])
@pytest.mark.parametrize(("level", "loc", "scale"), [(128, 0, 12), (250, -3.4, 40), (9, 2.6, 0), (99, 0, 0.7)])
def test_noise_is_distributed_as_imgaug_distributes_it(kind, channels, per_channel, level, loc, scale):
    augmenter = getattr(iaa, f"Additive{kind}Noise")(loc, scale, per_channel, seed=0)
    pixels = np.full((201, 151, channels), level, np.uint8)
    ours, theirs = through(augmenter, pixels), augmenter(image=pixels)
    assert ours.shape == theirs.shape
    assert stats.ks_2samp(ours[..., -1].ravel(), theirs[..., -1].ravel()).statistic < 0.02
    assert (ours[..., 0] == ours[..., -1]).mean() == pytest.approx((theirs[..., 0] == theirs[..., -1]).mean(), abs=0.02)


@pytest.mark.parametrize("size", [(1, 1, 1), (4, 1, 1), (1, 1, 3), (1, 4, 3)])
def test_noise_and_blur_on_pictures_as_small_as_a_colour(size):
    pixels = np.arange(np.prod(size), dtype=np.uint8).reshape(size) * 9
    steps = "[AdditiveGaussianNoise: {loc: 5, scale: 0}, GaussianBlur: 1]"
    assert np.array_equal(through(steps, pixels), stock(steps, pixels))


RANDOM = {
    "affine": lambda: iaa.Affine(scale=(0.7, 1.1), rotate=(-20, 20), shear=(-15, 15), translate_percent=(-0.1, 0.1)),
    "each axis": lambda: iaa.Affine(scale={"x": (0.5, 1), "y": [0.6, 0.9]}, translate_px={"x": (-9, 9), "y": (0, 3)}),
    "normal": lambda: iaa.Rotate(iap.Normal(0, (2, 20))),
    "crop": lambda: iaa.CropAndPad(percent=(-0.1, 0.2)),
    "even crop": lambda: iaa.Crop(px=(0, 9), sample_independently=False, keep_size=False),
    "position": lambda: iaa.CropToFixedSize(50, 40),
    "resize": lambda: iaa.Resize({"height": (30, 50), "width": (0.5, 1.0)}),
    "flow": lambda: iaa.SomeOf(
        (1, None),
        [iaa.Fliplr(0.3), iaa.TranslateX(px=7), iaa.Sometimes(0.7, iaa.ScaleX(0.5), iaa.Rot90([1, 2]))],
        random_order=True,
    ),
    "colour": lambda: iaa.Sequential(
        [iaa.Add((-30, 30), per_channel=0.5), iaa.OneOf([iaa.Multiply((0.6, 1.3)), iaa.GammaContrast((0.5, 2), True)])],
        random_order=True,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RANDOM)
def test_draws_are_distributed_as_imgaug_distributes_them(name):
    count, pixels, points = 400, np.full((48, 64, 3), 100, np.uint8), np.array([[25.0, 20], [37, 29]])

    def measures(image, points):
        middle = image[image.shape[0] // 2, image.shape[1] // 2].astype(float)
        sums = [*points.flat, *(points[0] - points[1]), points[0, 0] - points[0, 1]]
        return [*np.round(np.array(sums) + 0.00123, 1), *image.shape[:2], middle[0], middle[0] - middle[1]]

    augmenter = RANDOM[name]()
    augmenter.seed_(0)
    # One at a time: within a batch, imgaug shares the order of steps and a parameter's own parameters.
    results = [augmenter(image=pixels, keypoints=[points.copy()]) for _ in range(count)]
    theirs = np.array([measures(image, moved[0]) for image, moved in results])
    scene = Frame(Picture.from_pixels(pixels), (Objects(np.array([[0, 0, 1, 1.0]]), None, points[None] / (64, 48)),))
    made = recipe(RANDOM[name](), keypoint_pairs=[])
    scenes = [made.draw(seed).apply(scene).frame for seed in range(count)]
    ours = np.array(
        [measures(s.picture.pixels, s.objects[0].keypoints[0] * s.picture.pixels.shape[1::-1]) for s in scenes]
    )
    assert min(stats.ks_2samp(a, b, method="asymp").pvalue for a, b in zip(ours.T, theirs.T, strict=True)) > 1e-3
