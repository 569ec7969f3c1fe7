"""Recipes from job files and from Python: what is refused, what is repeatable, and what travels to workers."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import yaml
from commands import call
from painted_scenes import apply, extent, painted, recipe, textured, through

from augbeam.augment import iaa, imgaug_compat
from augbeam.augment.pixels import kernel
from augbeam.augment.recipe import Recipe
from augbeam.augment.settings import AugmentSettings
from augbeam.core.errors import AugbeamError, BadRecord, JobError
from augbeam.core.images.picture import Picture
from augbeam.core.model import Frame


def python(code, **environment):
    return call(sys.executable, "-c", code, env=os.environ | environment).stdout.strip()


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("[Fliplr: 1, Add: 1, Affine: {rotat: 5}]", r"augment.steps\[2\].Affine.rotat: .*Did you mean 'rotate'"),
        ("[FlipLR: 1]", r"augment.steps\[0\]: .*Did you mean 'Fliplr'"),
        ("[OneOf: [Add: 1, Gausianblur: 1]]", r"steps\[0\].OneOf.children\[1\]: .*'GaussianBlur'"),
        ("[Rot90: {k: {choise: [1, 3]}}]", r"Rot90.k.choise: .*Did you mean 'choice'"),
        ("[Rotate: {Normal: {loc: 0, scal: 1}}]", r"Rotate.rotate.Normal.scal: .*'scale'"),
        ("- Affine:\n  rotate: 5", "indent its arguments"),
        ("- Affine: {rotate: (-5, 5)}", "square brackets"),
        ("[ContrastNormalization: 1.5]", "renamed .* to LinearContrast"),
        ("- GaussianBlur: (0, 2)", "square brackets"),
        ("- Fliplr:0.5", "space after the colon"),
        ("[Resize: {height: 5, width: 5}]", "size: {height"),
        ("[CropToFixedSize: {width: 5}]", "needs `height`"),
        ("[Fliplr: {p: 1, seed: 3}]", "augment.seed"),
        ("[Lambda: {}]", "name it in `recipe`"),
        ("[Rotate: .nan]", "finite"),
        ("[5]", "a step is"),
        ("Fliplr: 1", "give a list"),
        ("&loop [Sequential: *loop]", "nested more than"),
        ("&loop [Sequential: *loop, OneOf: *loop, OneOf: *loop]", "more than 20,000 values"),
    ],
)
def test_a_slip_in_the_steps_gets_its_place_and_a_fix(steps, message):
    with pytest.raises(JobError, match=message):
        AugmentSettings(steps=yaml.safe_load(steps))


@pytest.mark.parametrize(
    "step",
    [
        "Fliplr: 2",
        "Affine: {rotate: [1, 2, 3]}",
        "Affine: {rotate: 5, mode: mirrored}",
        "Affine: {rotate: 5, mode: [constant, constant, constant, mirrored]}",
        "Resize: {size: 0.5, interpolation: best}",
        "Resize: -3",
        "Crop: {percent: 10}",
        "Add: lots",
        "WithChannels: {channels: 7, children: [Add: 1]}",
    ],
)
def test_a_bad_value_is_found_before_any_data_is_read(step):
    with pytest.raises(JobError, match=rf"augment.steps\[1\].{step.split(':')[0]}: "):
        recipe(f"[Identity, {step}]")


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("[Affine: {translate_percent: [-1e-1, 2e-1]}]", "[Affine: {translate_percent: [-0.1, 0.2]}]"),
        ("[iaa.Fliplr]", "[Fliplr: {p: 1}]"),
        ("[Rot90: {choice: [1, 3]}]", "[Rot90: {k: {choice: [1, 3]}}]"),
        ("[Rotate: {Normal: [0, 9]}]", "[Rotate: {rotate: {Normal: {loc: 0, scale: 9}}}]"),
        ("[Sometimes: {p: 1, then_list: {Add: 9}}]", "[Sometimes: {p: 1, then_list: [Add: 9]}]"),
        ("[Affine: {rotate: 9, fit_output: 'false'}]", "[Affine: {rotate: 9, fit_output: false}]"),
    ],
)
def test_ways_of_typing_the_same_step(typed, plain):
    assert np.array_equal(through(typed, textured()), through(plain, textured()))
    assert not np.array_equal(through(typed, textured()), textured())


@pytest.mark.parametrize("given", [{}, {"steps": [], "recipe": "a.py:b"}, {"recipe": "a.py"}, {"recipe": [1]}])
def test_there_is_exactly_one_recipe(given):
    with pytest.raises(JobError, match="augment"):
        AugmentSettings(**given)


def test_settings_dump_as_json():
    assert AugmentSettings(recipe=iaa.Fliplr()).model_dump(mode="json")["recipe"] == "<imgaug Fliplr>"
    assert AugmentSettings(recipe="C:/a b/r.py:seq").recipe_file == "C:/a b/r.py"
    assert AugmentSettings(recipe="my.recipes:seq").recipe_file is None


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("Resize: 1000.0", "would make the image 64000x48000"),
        ("Pad: {px: 1000000000}", "would make the image"),
        ("MotionBlur: {k: 50001}", "`k` can be 50,001.*The limit is 255"),
        ("GaussianBlur: 1e5", "`sigma` can be 100,000"),
        ("GaussianBlur: {Normal: [0, 1e5]}", "`sigma` can be"),
        ("Cutout: {nb_iterations: [1, 1000000000]}", "`nb_iterations` can be"),
        ("AverageBlur: {k: [[3, 3], [3, 9999]]}", "`k` can be"),
        ("MeanShiftBlur: {spatial_radius: 9999}", "`spatial_radius` can be"),
        ("CLAHE: {tile_grid_size_px: 50001}", "`tile_grid_size_px` can be"),
        ("CoarseDropout: {size_px: 50001}", "`size_px` can be"),
        ("UniformVoronoi: 1000000000", "`n_points` can be"),
    ],
)
def test_an_absurd_argument_is_refused_at_once(step, message):
    with pytest.raises(JobError, match=rf"augment.steps\[0\].{step.split(':')[0]}: .*{message}"):
        recipe(f"[{step}]")


def test_absurd_arguments_are_refused_in_python_recipes_too():
    with pytest.raises(JobError, match="`k` can be 50,001"):
        recipe(iaa.Sequential([iaa.Sometimes(0.01, iaa.MotionBlur(k=50001))]))
    with pytest.raises(BadRecord, match="96000x64000"):
        through(iaa.Resize(1000.0), textured())


@pytest.mark.slow
def test_settings_import_nothing_heavy_and_a_fused_recipe_no_scipy():
    code = """
import sys
from augbeam.augment.settings import AugmentSettings
settings = AugmentSettings(steps=["Fliplr", "Crop", "Affine", {"Resize": 9}, "Multiply", "LinearContrast"])
print(sorted({"numpy", "cv2", "imgaug"} & set(sys.modules)))
from augbeam.augment.recipe import Recipe
Recipe(settings)
import numpy
print(sorted({"scipy", "matplotlib", "imageio"} & set(sys.modules)), "sctypes" in vars(numpy), "complex" in vars(numpy))
"""
    assert python(code) == "[]\n[] False False"


@pytest.mark.slow
def test_imgaug_that_the_user_patched_in_first_is_mended_too():
    code = """
import numpy as np
np.sctypes = {"float": [np.float32, np.float64], "int": [np.int32, np.int64], "uint": [np.uint8]}
import imgaug.augmenters as theirs
from augbeam.augment import iaa
print(iaa.Sequential([theirs.Fog(), theirs.ElasticTransformation(5, 2)])(image=np.zeros((32, 48, 3), np.uint8)).shape)
"""
    assert python(code) == "(32, 48, 3)"


def test_a_missing_libgl_gets_the_fix(monkeypatch):
    def fail(name):
        raise ImportError("libGL.so.1: cannot open shared object file")

    monkeypatch.setattr(imgaug_compat.importlib, "import_module", fail)
    with pytest.raises(AugbeamError, match="opencv-python-headless"):
        imgaug_compat.import_opencv()


USERS_FILE = """
import imgaug as ia
import imgaug.augmenters as iaa
from my_helpers import darken

ia.seed(1)
seq = iaa.Sequential(
    [
        iaa.Fliplr(0.5),
        iaa.CropAndPad(percent=(0.1, 0.2), pad_mode=ia.ALL),
        iaa.WithBrightnessChannels(iaa.Add((-20, 20)), to_colorspace=ia.ALL),
        iaa.Lambda(lambda images, *_: [darken(image) for image in images]),
        iaa.AdditiveGaussianNoise(scale=(0, 9)),
    ],
    random_order=True,
)
"""
DIGEST = """
import hashlib, numpy as np
from augbeam.core.model import Frame, Picture
scene = Frame(Picture.from_pixels(np.arange(40 * 60 * 3).astype(np.uint8).reshape(40, 60, 3)))
pixels = b"".join(made.draw(2**64 - 1 - n).apply(scene).frame.picture.pixels.tobytes() for n in range(8))
print(made.fingerprint, hashlib.sha256(pixels).hexdigest())
"""


@pytest.mark.slow
def test_a_recipe_file_gives_the_same_in_any_process_even_where_it_does_not_exist(tmp_path):
    file, helper = tmp_path / "my recipe.py", tmp_path / "my_helpers.py"
    file.write_text(USERS_FILE)
    helper.write_text("def darken(image):\n    return image // 2\n")
    imports = "from augbeam.augment.recipe import Recipe, AugmentSettings"
    built = python(f"{imports}; made = Recipe(AugmentSettings(recipe={f'{file}:seq'!r})){DIGEST}", PYTHONHASHSEED="1")
    settings = AugmentSettings(recipe=f"{file}:seq")
    made = Recipe(settings)
    helper.write_text("def darken(image):\n    return image // 30\n")
    assert Recipe(settings).fingerprint != made.fingerprint
    file.unlink()
    helper.unlink()
    assert python(f"import pickle; made = pickle.loads({pickle.dumps(made)!r}){DIGEST}", PYTHONHASHSEED="2") == built


def test_fingerprints_tell_recipes_apart():
    made = [
        *(recipe("[Add: 1]"), recipe("[Add: 2]"), recipe("[Add: 1]", min_visibility=0.5), recipe([])),
        *(recipe(iaa.Rotate(1)), recipe(iaa.Rotate(2)), recipe(iaa.Sequential([iaa.Rotate(1)]))),
        *(recipe(iaa.Lambda(lambda images, *_: images)), recipe(iaa.Lambda(lambda images, *_: images[:]))),
    ]
    assert len({each.fingerprint for each in made}) == len(made)
    assert recipe(iaa.Rotate(1, seed=4)).fingerprint == recipe(iaa.Rotate(1)).fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "there is no file"),
        ("x = 1\nseq = y", "line 2: NameError"),
        ("seq = (", "SyntaxError"),
        ("import imgaug.augmenters as iaa\nmine = iaa.Add()", "defines no 'seq'. Its augmenters are: mine"),
        ("seq = 5", "not an imgaug augmenter"),
    ],
)
def test_a_broken_recipe_file_says_what_is_wrong(tmp_path, text, message):
    if text:
        (tmp_path / "r.py").write_text(text)
    with pytest.raises(JobError, match=message):
        Recipe(AugmentSettings(recipe=f"{tmp_path}/r.py:seq"))


def test_a_module_may_hold_a_function_that_makes_the_recipe(tmp_path, monkeypatch):
    (tmp_path / "recipes_of_mine.py").write_text(
        "from imgaug import augmenters\ndef flip(): return [augmenters.Fliplr()]"
    )
    monkeypatch.chdir(tmp_path)
    assert Recipe(AugmentSettings(recipe="recipes_of_mine:flip")).moves_pixels


def test_an_imgaug_object_takes_the_fused_path(monkeypatch):
    warps, stock, scene = [], kernel.warp, Frame(Picture.from_pixels(textured()))
    made = recipe(iaa.Sequential([iaa.Fliplr(), iaa.Crop(4), iaa.Rotate(9), iaa.Multiply(1.1), iaa.ShearX(5)]))
    monkeypatch.setattr(kernel, "warp", lambda *arguments: warps.append(stock(*arguments)))
    monkeypatch.setattr(cv2, "resize", None)
    made.draw(0).apply(scene)
    assert len(warps) == 1


def test_seeds_give_different_draws_and_threads_the_same_ones():
    made = recipe("[Rotate: [-40, 40], WithHueAndSaturation: [Add: [0, 50]], Dropout: [0, 0.1], GammaContrast]")
    scene, threads, state = painted(96, 64, [(30, 20, 60, 40)]), cv2.getNumThreads(), np.random.get_state()[1].copy()

    def look(seed):
        outcome = made.draw(seed << 50).apply(scene)
        return outcome.frame.picture.pixels.tobytes(), outcome.frame.objects[0].boxes.tobytes()

    alone = list(map(look, range(64)))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(look, range(64))) == alone
    assert len({boxes for _, boxes in alone}) == 64
    assert cv2.getNumThreads() == threads and np.array_equal(np.random.get_state()[1], state)


@pytest.mark.parametrize(
    "step",
    [
        "AdditiveGaussianNoise: {scale: [2, 30]}",
        "AdditiveLaplaceNoise: {scale: [2, 20], per_channel: true}",
        "Dropout: [0.1, 0.5]",
        "SaltAndPepper: [0.1, 0.5]",
        "MultiplyElementwise: [0.5, 1.5]",
        "WithChannels: {channels: 0, children: [AdditiveGaussianNoise: {scale: [2, 30]}]}",
    ],
)
def test_noise_is_fresh_for_each_frame_and_as_strong(step):
    made, scene = recipe(f"[{step}]"), Frame(Picture.from_pixels(np.full((100, 150, 3), 128, np.uint8)))
    for seed in range(4):
        first, second = (made.draw(seed).apply(scene, n).frame.picture.pixels[..., 0].ravel() for n in range(2))
        assert abs(np.corrcoef(first, second)[0, 1]) < 0.05
        assert first.std() == pytest.approx(second.std(), rel=0.08)


@pytest.mark.parametrize(
    ("steps", "moves"),
    [
        ("[Add, GaussianBlur, Sometimes: {then_list: [Cutout]}, AveragePooling]", False),
        ("[OneOf: [Add, Sometimes: {else_list: [Fliplr]}]]", True),
        ("[Jigsaw]", True),
    ],
)
def test_it_knows_whether_it_moves_pixels(steps, moves):
    assert recipe(steps).moves_pixels is moves


@pytest.mark.parametrize(
    "step", ["BlendAlpha: {foreground: [Rotate: 30]}", "WithChannels: {channels: 0, children: [Fliplr]}"]
)
def test_half_moved_pictures_are_refused_for_labelled_data(step):
    with pytest.raises(JobError, match="two places at once"):
        recipe(f"[{step}]").check_labelled()
    assert not np.array_equal(through(f"[{step}]", textured()), textured())


def test_a_blend_by_boxes_sees_them_where_they_now_are():
    scene = painted(120, 80, [(20, 20, 50, 40), (60, 50, 70, 70)], class_names=("cat", "dog"))
    steps = "[Fliplr: 1, BlendAlphaBoundingBoxes: {labels: [cat], foreground: [Add: 99]}]"
    assert extent(apply(steps, scene).frame.picture.pixels[..., 2]) == pytest.approx([70, 20, 100, 40], abs=1)
    with pytest.raises(JobError, match="names"):
        apply(steps, painted(120, 80, [(20, 20, 50, 40)]))


@pytest.mark.parametrize("recipe", ["{}/own_recipe.py:seq", "own_recipe:seq"])
def test_an_edit_to_what_a_recipe_imports_makes_it_another(tmp_path, monkeypatch, recipe):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_helpers.py").write_text("import own_config\ndef dark(image): return image // own_config.BY")
    (tmp_path / "own_recipe.py").write_text(
        "import own_helpers, imgaug.augmenters as iaa\n"
        "def darken(images, *_): return list(map(own_helpers.dark, images))\n"
        "seq = iaa.Lambda(darken)"
    )

    def fingerprint(by):
        (tmp_path / "own_config.py").write_text(f"BY = {by}")
        made = Recipe(AugmentSettings(recipe=recipe.format(tmp_path)))
        for name in ("own_recipe", "own_helpers", "own_config"):
            sys.modules.pop(name, None)
        return made.fingerprint

    assert fingerprint(2) == fingerprint(2) != fingerprint(16)
