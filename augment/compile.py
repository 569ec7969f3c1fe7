"""Turns a tree of imgaug augmenters into one Step, and translates those that only choose or order other steps."""

from typing import Any

from ..core.errors import AugbeamError, BadRecord
from .ops import affine, blur_noise, colour, crop_pad_resize, hue, label_blends, nonlinear, user_code, via_imgaug  # noqa: F401  (each registers its translators)
from .pixels.canvas import Canvas
from .rng import Rng, imgaug, sampler
from .step import REGISTER, Step, Translation, combined, translates

iaa = imgaug.augmenters

_DEFINE_BEHAVIOUR = ("_augment", "augment", "_draw_samples", "draw_on_image")


def compile_step(augmenter: Any, place: str) -> Step:
    """`place` names it in messages, like `augment.recipe[2]`. A job file's steps already have theirs as their names."""
    if augmenter is None or not augmenter.activated:
        return Step(lambda canvas, rng: None)
    if augmenter.name.startswith("augment."):
        place = augmenter.name
    elif place.startswith("augment.recipe"):
        place = f"{place}.{name_of(type(augmenter))}"
    step = translation_of(type(augmenter)).translate(augmenter, place)

    def run(canvas: Canvas, rng: Rng) -> None:
        try:
            step.run(canvas, rng)
        except (AugbeamError, MemoryError):
            raise
        except Exception as error:
            raise _failure(place, canvas, error) from error

    return step._replace(run=run)


def name_of(kind: type) -> str:
    module = kind.__module__.rpartition(".")[2]
    return f"{module}.{kind.__name__}" if module in ("pillike", "imgcorruptlike") else kind.__name__


def translation_of(of: type) -> Translation:
    """A class uses its parent's translation, unless it overrides a method that decides what the augmenter does."""
    for kind in of.__mro__:
        is_imgaug = kind.__module__.startswith("imgaug.")
        if is_imgaug and name_of(kind) in REGISTER:
            return REGISTER[name_of(kind)]
        if any(name.startswith(_DEFINE_BEHAVIOUR) for name in vars(kind)):
            return Translation(_by_imgaug if is_imgaug else user_code.translate, "imgaug")
    raise TypeError(f"{of.__name__} is not an augmenter")


def in_one_line(error: BaseException) -> str:
    text = f"{error} is not a value that it knows" if isinstance(error, KeyError) else str(error)
    return " ".join(text.split())[:400] or type(error).__name__


def _failure(place: str, canvas: Canvas, error: Exception) -> BadRecord:
    image = f"{canvas.width}x{canvas.height} image of {canvas.channels} {canvas.frame.picture.dtype} channel(s)"
    cause = in_one_line(error)
    fix = "" if canvas.is_8_bit else " Many of imgaug's steps take 8-bit images only: take it out, or convert them."
    return BadRecord("step failed", f"{place} cannot be applied to this {image}: {cause.rstrip('.')}.{fix}")


def _children(augmenter: Any, place: str) -> list[Step]:
    return [compile_step(child, f"{place}[{index}]") for index, child in enumerate(augmenter)]


@translates("Identity", "ClipCBAsToImagePlanes", how="nothing")
def _nothing(augmenter: Any, place: str) -> Step:
    return compile_step(None, place)


@translates("Sequential", how="flow")
def _sequential(augmenter: Any, place: str) -> Step:
    children = _children(augmenter, place.removesuffix(".Sequential"))

    def run(canvas: Canvas, rng: Rng) -> None:
        for child in rng.sample(children, len(children)) if augmenter.random_order else children:
            child.run(canvas, rng)

    return combined(run, children)


@translates("SomeOf", how="flow")
def _some_of(augmenter: Any, place: str) -> Step:
    children, n, iap = _children(augmenter, place), augmenter.n, imgaug.parameters
    if isinstance(n, tuple):
        n = iap.DiscreteUniform(n[0], len(children))
    count = sampler(
        n if isinstance(n, iap.StochasticParameter) else iap.Deterministic(len(children) if n is None else n)
    )

    def run(canvas: Canvas, rng: Rng) -> None:
        chosen = rng.sample(range(len(children)), min(max(int(count(rng)), 0), len(children)))
        for index in chosen if augmenter.random_order else sorted(chosen):
            children[index].run(canvas, rng)

    return combined(run, children)


@translates("Sometimes", how="flow")
def _sometimes(augmenter: Any, place: str) -> Step:
    chance, then, otherwise = (
        sampler(augmenter.p),
        compile_step(augmenter.then_list, place),
        compile_step(augmenter.else_list, place),
    )
    return combined(lambda canvas, rng: (then if chance(rng) > 0.5 else otherwise).run(canvas, rng), [then, otherwise])


@translates("KeepSizeByResize", how="warp")
def _keep_size(augmenter: Any, place: str) -> Step:
    children, interpolation = compile_step(augmenter.children, place), sampler(augmenter.interpolation)

    def run(canvas: Canvas, rng: Rng) -> None:
        width, height, chosen = canvas.width, canvas.height, interpolation(rng)
        children.run(canvas, rng)
        if chosen != augmenter.NO_RESIZE:
            crop_pad_resize.resize(canvas, width, height, chosen)

    return combined(run, [children])


@translates("WithPolarWarping", how="nonlinear")
def _in_polar_form(augmenter: Any, place: str) -> Step:
    children = compile_step(augmenter.children, place)

    def run(canvas: Canvas, rng: Rng) -> None:
        width, height = canvas.width, canvas.height
        nonlinear.to_polar(canvas)
        children.run(canvas, rng)
        nonlinear.from_polar(canvas, width, height)

    return combined(run, [children])._replace(moves=True)


@translates("RemoveCBAsByOutOfImageFraction", how="labels")
def _remove_mostly_outside(augmenter: Any, place: str) -> Step:
    def run(canvas: Canvas, rng: Rng) -> None:
        canvas.motion.min_visibility = max(canvas.motion.min_visibility, min(1 - augmenter.fraction + 1e-5, 1))

    return Step(run)


@translates("Jigsaw", "RandAugment", "pillike.Affine", "imgcorruptlike.ElasticTransform", how="unlabelled")
def _cannot_move_labels(augmenter: Any, place: str) -> Step:
    name = name_of(type(augmenter))
    instead = {
        "Jigsaw": "Take it out",
        "RandAugment": "List the steps that you want under SomeOf",
        "imgcorruptlike.ElasticTransform": "Use ElasticTransformation",
    }.get(name, "Use Affine")
    return via_imgaug.for_unlabelled_only(
        augmenter, f"{place}: {name} moves pixels, and labels cannot follow. {instead}."
    )


def _by_imgaug(augmenter: Any, place: str) -> Step:
    """Blends and the like apply their children to only part of the picture, so those must not move anything."""
    children = [compile_step(child, place) for held in augmenter.get_children_lists() for child in held]
    if any(child.moves for child in children):
        name = name_of(type(augmenter))
        return via_imgaug.for_unlabelled_only(
            augmenter,
            f"{place}: {name} holds a step that moves pixels, so an object can end up in two places at once. "
            f"Put that step before or after {name}.",
        )
    paint = (
        user_code.CheckedColourRunner(augmenter, place, _is_users) if children else via_imgaug.ColourRunner(augmenter)
    )
    step = label_blends.translate(augmenter, place, paint) or Step(paint)
    return step._replace(may_move=any(child.may_move for child in children))


def _is_users(augmenter: Any) -> bool:
    return translation_of(type(augmenter)).translate is user_code.translate
