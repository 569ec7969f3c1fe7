"""Each augmenter runs from a job file, with default and with explicit arguments, on colour and grey, with boxes."""

import importlib.util

import numpy as np
import pytest
import yaml
from make_reference import FILES
from painted_scenes import recipe, textured

from augbeam.augment.spec.catalogue import AUGMENTERS, PARAMETERS
from augbeam.core.errors import JobError
from augbeam.core.images.picture import Picture
from augbeam.core.model import Frame, Objects

REFUSED = {"Jigsaw", "RandAugment", "pillike.Affine", "imgcorruptlike.ElasticTransform"}
CHANGE_NOTHING = {"Identity", "Noop", "AssertShape", "ClipCBAsToImagePlanes", "RemoveCBAsByOutOfImageFraction"}

# A value for each argument's name. None: left at its default.
USUAL = yaml.safe_load("""
{value: 20, per_channel: true, loc: 2, scale: 1.1, lam: 5, mul: 1.3, nb_iterations: 2, position: center, size: 0.3,
 squared: false, fill_mode: gaussian, cval: 100, fill_per_channel: true, p: 0.6, size_px: 6, size_percent: null,
 min_size: 3, nb_keep_channels: 1, mask: 0.2, replacement: [0, 255], min_value: 0, max_value: 255, threshold: 100,
 invert_above_threshold: 0.5, compression: 80, blur_ksize: 3, segmentation_size: 1.0, saturation: 2.0,
 edge_prevalence: 1.0, from_colorspace: RGB, factor: 0.6, foreground: [Add: 60], background: [Multiply: 0.5],
 mask_generator: {InvertMaskGen: {p: 1, child: {CheckerboardMaskGen: [2, 3]}}}, size_px_max: 8, upscale_method: linear,
 iterations: 2, aggregation_method: max, sigmoid: true, sigmoid_thresh: 2, exponent: -2, nb_bins: 8, smoothness: 0.2,
 alpha: 0.7, rotation_deg: 30, start_at: 0.1, end_at: 0.9, nb_rows: 3, nb_cols: 4, class_ids: [1, 2],
 nb_sample_classes: null, labels: [cat], nb_sample_labels: null, sigma: 2, k: 3, d: 5, sigma_color: 50, sigma_space: 50,
 angle: 30, direction: 0.5, order: 1, spatial_radius: 5, color_radius: 10, n: 1, m: 9, to_colorspace: HSV,
 children: [Add: 30], add: 20, random_order: true, mul_hue: null, mul_saturation: null, value_hue: null,
 value_saturation: null, kelvin: 4000, n_colors: 4, max_size: 64, interpolation: linear, nb_bits: 2, gamma: 1.6,
 gain: 0.8, cutoff: 0.4, clip_limit: 4, tile_grid_size_px: 5, tile_grid_size_px_min: 3, lightness: 1.5, strength: 1.0,
 matrix: [[0, -1, 0], [-1, 4, -1], [0, -1, 0]], hysteresis_thresholds: [[50, 60], [150, 160]], sobel_kernel_size: 3,
 colorizer: {RandomColorsBinaryImageColorizer: {color_true: 255, color_false: 0}}, translate_percent: 0.1,
 translate_px: null, rotate: 10, shear: 5, mode: constant, fit_output: true, backend: cv2, percent: 0.1, px: null,
 absolute_scale: false, polygon_recoverer: null, keep_size: false, max_steps: 2, allow_pad: true, then_list: [Add: 30],
 else_list: [Invert: 1], channels: [0, 1], shape: [null, 48, 64, {choice: [1, 3]}], check_images: true, fraction: 0.9,
 kernel_size: 3, p_replace: 0.9, n_segments: 20, n_points: 30, n_rows: 5, n_cols: 6, p_drop_points: 0.2,
 points_sampler: {DropoutPointsSampler: [{RegularGridPointsSampler: [5, 6]}, 0.2]}, n_rows_frac: 0.1, n_cols_frac: 0.1,
 pad_mode: edge, pad_cval: 50, sample_independently: false, width: 80, height: 40, width_multiple: 10,
 height_multiple: 7, width_base: 3, height_base: 2, aspect_ratio: 2.0, interpolation_heatmaps: null,
 interpolation_segmaps: null, lightness_threshold: 140, lightness_multiplier: 2.5, intensity_mean: 220,
 intensity_freq_exponent: -2, intensity_coarse_scale: 10, alpha_min: 0.1, alpha_multiplier: 0.5, alpha_size_px_max: 4,
 alpha_freq_exponent: -2, sparsity: 0.9, density_multiplier: 0.8, density: 0.05, density_uniformity: 0.5,
 flake_size: 0.4, flake_size_uniformity: 0.6, speed: 0.05, blur_sigma_fraction: 0.001, blur_sigma_limits: [0.5, 3.0],
 drop_size: 0.02, drop_size_uniformity: 0.4, fillcolor: 100, center: center, severity: 2, check_heatmaps: null,
 check_segmentation_maps: null, check_keypoints: null, check_bounding_boxes: null, check_polygons: null,
 check_line_strings: null}
""")
SPECIAL = yaml.safe_load("""
{AdditiveGaussianNoise: {scale: 10}, AdditiveLaplaceNoise: {scale: 10}, PiecewiseAffine: {scale: 0.04},
 PerspectiveTransform: {scale: 0.08}, ElasticTransformation: {alpha: 20}, SigmoidContrast: {gain: 7},
 BlendAlphaHorizontalLinearGradient: {max_value: 0.9}, BlendAlphaVerticalLinearGradient: {max_value: 0.9},
 RemoveSaturation: {mul: 0.8}, pillike.Autocontrast: {cutoff: 10}, KMeansColorQuantization: {to_colorspace: Lab},
 TranslateX: {fit_output: false}, TranslateY: {fit_output: false},
 KeepSizeByResize: {children: [Crop: {px: 5, keep_size: false}]}, WithPolarWarping: {children: [TranslateY: {px: 9}]}}
""")


def steps_for(name, explicit):
    values = USUAL | SPECIAL.get(name, {})
    wanted = [
        argument.rstrip("!")
        for argument in AUGMENTERS[name].split()
        if explicit or argument.endswith(("!", "foreground"))
    ]
    return [{name: {argument: values[argument] for argument in wanted if values[argument] is not None}}]


def scene(channels, labelled):
    mask = np.zeros((48, 64), np.uint8)
    mask[15:33, 22:42] = 1
    cat = Objects(np.array([[22 / 64, 15 / 48, 42 / 64, 33 / 48]]), [mask], class_names=("cat",), class_ids=(1,))
    return Frame(Picture.from_pixels(textured(64, 48, channels)), (cat, Objects(cat.boxes)) if labelled else ())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")  # imgaug's calls to its libraries
@pytest.mark.parametrize("explicit", [False, True], ids=["default", "explicit"])
@pytest.mark.parametrize("name", AUGMENTERS)
def test_it_runs(name, explicit):
    if name.startswith("imgcorruptlike") and not importlib.util.find_spec("imagecorruptions"):
        with pytest.raises(JobError, match="pip install"):
            recipe(steps_for(name, explicit))
        pytest.skip("the optional package imagecorruptions-imaug is not installed")
    made = recipe(steps_for(name, explicit))
    if name in REFUSED:
        with pytest.raises(JobError, match=rf"augment.steps\[0\].{name}: {name} moves pixels"):
            made.check_labelled()
    else:
        made.check_labelled()
    changed = False
    for channels, seed in [(3, 0), (3, 1), (3, 2), (1, 0), (1, 3), (4, 4)]:
        if channels == 4 and name in REFUSED | {"AssertShape"}:
            continue
        before = scene(channels, labelled=name not in REFUSED)
        untouched = before.picture.pixels.copy()
        after = made.draw(seed).apply(before).frame
        assert np.array_equal(before.picture.pixels, untouched)
        assert (after.picture.channels, after.picture.pixels.dtype) == (channels, np.uint8)
        assert np.array_equal(after.picture.pixels, made.draw(seed).apply(before).frame.picture.pixels)
        changed |= not np.array_equal(after.picture.pixels, untouched)
        if not made.moves_pixels:
            assert np.array_equal(after.picture.pixels[..., 3:], untouched[..., 3:])
            assert np.array_equal(after.objects[1].boxes, before.objects[1].boxes)
        elif name not in REFUSED | {"TotalDropout"}:
            assert after.objects[0].masks[0].shape == after.picture.pixels.shape[:2]
            assert after.objects[0].boxes == pytest.approx(after.objects[1].boxes, abs=0.11)
    assert changed or not explicit or name in CHANGE_NOTHING


VALUES = yaml.safe_load("""
{Deterministic: 5, DeterministicList: [5, 6], Choice: {a: [5, 9], p: [0.2, 0.8]}, Binomial: 0.5,
 DiscreteUniform: [1, 9], Poisson: 5, Normal: [5, 2],
 TruncatedNormal: {loc: 5, scale: 2, low: 0, high: 9}, Laplace: [5, 2], ChiSquare: 4,
 Weibull: 1, Uniform: [1, 9], Beta: [2, 1], FromLowerResolution: {other_param: &u {Uniform: [1, 9]}, size_px: 4},
 Clip: {other_param: *u, minval: 2, maxval: 5}, Discretize: *u, Multiply: [*u, 2], Divide: [*u, 2], Add: [*u, 2],
 Subtract: [*u, 2], Power: [*u, 2], Absolute: *u, RandomSign: *u, ForceSign: [*u, true], Positive: *u, Negative: *u,
 IterativeNoiseAggregator: *u, Sigmoid: *u, SimplexNoise: null, FrequencyNoise: null}
""")


@pytest.mark.parametrize("name", [name for name in PARAMETERS if not name.endswith(("Gen", "Sampler", "Colorizer"))])
def test_every_stochastic_parameter_can_be_written(name):
    before = scene(3, labelled=False)
    after = recipe([{"AddElementwise": {name: VALUES[name]}}]).draw(1).apply(before).frame
    assert not np.array_equal(after.picture.pixels, before.picture.pixels)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_generated_files_are_current(path):
    assert path.read_text() == FILES[path](), "run python tests/augment/make_reference.py"
