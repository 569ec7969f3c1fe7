"""Reads a job file's `steps` into a tree of calls, checked against the catalogue. Imports no imgaug."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...core.errors import JobError, suggestion
from .catalogue import AUGMENTERS, PARAMETERS

MAX_DEPTH = 40
MAX_VALUES = 20_000

_HOLD_STEPS = frozenset({"children", "then_list", "else_list", "foreground", "background"})
# imgaug takes no range for these, so a list can only be a list.
_HOLD_LISTS = frozenset({"channels", "order", "class_ids", "labels", "a", "values"})
_SEEDS = ("seed", "random_state", "deterministic")
NEED_PYTHON = ("Lambda", "AssertLambda", "SaveDebugImageEveryNBatches")
_WORDS = {"none": None, "true": True, "false": False}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")  # YAML 1.1 takes 1e-3 and -.5 for text
_RENAMED = {
    "Alpha": "BlendAlpha",
    "AlphaElementwise": "BlendAlphaElementwise",
    "ContrastNormalization": "LinearContrast",
    "FrequencyNoiseAlpha": "BlendAlphaFrequencyNoise",
    "InColorspace": "WithColorspace",
    "Scale": "Resize",
    "SimplexNoiseAlpha": "BlendAlphaSimplexNoise",
}


class Call(NamedTuple):
    """An augmenter or a stochastic parameter to be built. Its arguments may hold further calls."""

    name: str
    arguments: dict[str, Any]
    place: str
    is_augmenter: bool


def parse_steps(steps: object, place: str = "augment.steps") -> list[Call]:
    _check_size(steps, place)
    return _steps(steps, place)


def _check_size(steps: object, place: str) -> None:
    """With YAML's aliases, a short file can expand without end."""
    level, count = [steps], 0
    for _ in range(MAX_DEPTH):
        following: list[object] = []
        for value in level:
            following += value.values() if isinstance(value, Mapping) else value if _is_list(value) else ()  # type: ignore[arg-type]
            if count + len(following) > MAX_VALUES:
                raise JobError(f"{place}: more than {MAX_VALUES:,} values. Write so large a recipe in Python.")
        level, count = following, count + len(following)
    if level:
        raise JobError(f"{place}: nested more than {MAX_DEPTH} deep. Write so deep a recipe in Python.")


def _steps(steps: Any, place: str) -> list[Call]:
    if _is_list(steps):
        return [_step(step, f"{place}[{index}]") for index, step in enumerate(steps)]
    return [_step(steps, place)]


def _step(step: object, place: str) -> Call:
    if isinstance(step, str):
        step = {step: None}
    if not isinstance(step, Mapping) or not step:
        raise JobError(
            f"{place}: a step is an augmenter's name with its arguments, like `Fliplr: 0.5`. "
            "An imgaug object goes in `recipe`."
        )
    if len(step) > 1:
        raise JobError(
            f"{place}: one step has several names ({', '.join(map(str, step))}). "
            "Start each augmenter with its own `- `, and indent its arguments under its name."
        )
    ((name, given),) = step.items()
    name = str(name).removeprefix("iaa.")
    if name in NEED_PYTHON:
        raise JobError(f"{place}: {name} takes Python objects. Write the recipe in a file and name it in `recipe`.")
    if name in _RENAMED:
        raise JobError(f"{place}: imgaug has renamed {name} to {_RENAMED[name]}. Write that instead.")
    if name not in AUGMENTERS:
        hint = " Put a space after the colon." if ":" in name else suggestion(name.partition("(")[0], AUGMENTERS)
        raise JobError(f"{place}: imgaug has no augmenter {name!r}.{hint}")
    return _call(name, given, f"{place}.{name}", is_augmenter=True)


def _call(name: str, given: Any, place: str, is_augmenter: bool) -> Call:
    signature = (AUGMENTERS if is_augmenter else PARAMETERS)[name].split()
    known = [argument.rstrip("!") for argument in signature]
    required = [argument[:-1] for argument in signature if argument.endswith("!")]
    if given is None:
        given = {}
    elif not is_augmenter and _is_list(given) and 1 < len(required) <= len(given) <= len(known):
        given = dict(zip(known, given, strict=False))
    elif not isinstance(given, Mapping) or _is_one_value(given, known):
        if not known:
            raise JobError(f"{place}: {name} takes no arguments.")
        given = {known[0]: given}
    for key in given:
        if key in _SEEDS:
            raise JobError(f"{place}.{key}: steps have no seeds of their own. Set `augment.seed`.")
        if key not in known and not (key == "name" and is_augmenter):
            hint = suggestion(str(key), known) or f" Its arguments are: {', '.join(known) or 'none'}."
            if name == "Resize" and key in ("height", "width", "shorter-side", "longer-side"):
                hint = " Write `Resize: {size: {height: ..., width: ...}}`."
            elif str(key).endswith(")"):
                hint = " Write a range in square brackets, like [0, 1]."
            raise JobError(f"{place}.{key}: {name} has no argument {key!r}.{hint}")
    if missing := [argument for argument in required if argument not in given]:
        raise JobError(f"{place}: {name} needs {' and '.join(f'`{argument}`' for argument in missing)}.")
    arguments = {key: _argument(key, value, f"{place}.{key}", is_augmenter) for key, value in given.items()}
    return Call(name, arguments, place, is_augmenter)


def _is_one_value(given: Mapping[Any, Any], known: list[str]) -> bool:
    """Whether a mapping is the first argument's value, and not arguments by name."""
    if len(given) != 1 or not known:
        return False
    (key,) = given
    return key in AUGMENTERS if known[0] in _HOLD_STEPS else key == "choice" or key in PARAMETERS


def _argument(key: str, value: Any, place: str, of_augmenter: bool) -> Any:
    if key in _HOLD_STEPS and value is not None:
        return _steps(value, place)
    if key in ("name", "labels"):
        return value
    if _is_list(value) and (key in _HOLD_LISTS or key == "matrix" or (key == "p" and not of_augmenter)):
        return [_value(item, place) for item in value]
    return _value(value, place)


def _value(value: Any, place: str) -> Any:
    if isinstance(value, str):
        if _NUMBER.fullmatch(value):
            return _value(float(value), place)
        if value.startswith("("):
            raise JobError(f"{place}: write a range in square brackets, like [0, 1].")
        return _WORDS.get(value.lower(), value)
    if _is_list(value):
        items = [_value(item, place) for item in value]
        return items if items and all(isinstance(item, str) for item in items) else tuple(items)
    if isinstance(value, Mapping):
        return _mapping(value, place)
    if isinstance(value, float) and not math.isfinite(value):
        raise JobError(f"{place}: {value} is not a finite number.")
    if value is not None and not isinstance(value, int | float):
        raise JobError(f"{place}: a {type(value).__name__} cannot stand in `steps`. An imgaug object goes in `recipe`.")
    return value


def _mapping(value: Mapping[Any, Any], place: str) -> Any:
    if len(value) == 1:
        ((key, inner),) = value.items()
        if key == "choice":
            if not _is_list(inner) or not inner:
                raise JobError(f"{place}.choice: give a list to choose from, like {{choice: [1, 3]}}.")
            return [_value(item, f"{place}.choice") for item in inner]
        if key in PARAMETERS:
            return _call(key, inner, f"{place}.{key}", is_augmenter=False)
    known = ("x", "y", "height", "width", "shorter-side", "longer-side")
    for key in value:
        if key not in known:
            hint = suggestion(str(key), [*known, *PARAMETERS, "choice"])
            raise JobError(f"{place}.{key}: {key!r} is not an axis, `choice` or one of imgaug's parameters.{hint}")
    return {key: _value(inner, f"{place}.{key}") for key, inner in value.items()}


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)
