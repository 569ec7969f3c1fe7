"""Makes the imgaug augmenter that a job's settings describe."""

import contextlib
import importlib
import inspect
import os
import runpy
import sys
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

from ...core.errors import BadRecord, JobError, suggestion
from ...core.images.picture import Picture
from ...core.model import Frame
from ..compile import compile_step, in_one_line, translation_of
from ..pixels.canvas import Canvas
from ..rng import Rng, imgaug
from .limits import check_limits
from .parse import Call, parse_steps

iaa = imgaug.augmenters

_TRIALS = 12


def from_steps(steps: list[Any], try_out: bool) -> Any:
    """Some wrong values show only when a step runs, which is what `try_out` is for."""
    return iaa.Sequential([_build(call, try_out) for call in parse_steps(steps)], name="augment.steps")


def pickled(recipe: Any) -> bytes:
    """The augmenter, with the code it uses from the recipe's file and the modules beside it, which workers lack."""
    if not isinstance(recipe, str):
        return _dumps(recipe, [])
    source, _, name = recipe.rpartition(":")
    folder = Path(source).resolve().parent if source.endswith(".py") else Path.cwd()
    with _importing_from(folder) as neighbours:
        augmenter = _load(source, name)
        return _dumps(augmenter, neighbours())


def _build(value: Any, try_out: bool) -> Any:
    if isinstance(value, Call):
        return _construct(value, try_out)
    if isinstance(value, dict):
        return {key: _build(item, try_out) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_build(item, try_out) for item in value)
    return value


def _construct(call: Call, try_out: bool) -> Any:
    arguments = _build(call.arguments, try_out)
    module, _, name = call.name.rpartition(".")
    home = getattr(iaa, module) if module else iaa
    kind = getattr(home if call.is_augmenter or not hasattr(imgaug.parameters, name) else imgaug.parameters, name)
    try:
        if arguments.get("matrix") is not None:
            arguments["matrix"] = np.array(arguments["matrix"], np.float32)
        with warnings.catch_warnings(action="ignore", category=imgaug.DeprecationWarning):
            built = kind(**arguments)
    except Exception as error:
        raise JobError(f"{call.place}: imgaug does not take these values. {in_one_line(error)}") from None
    if try_out:
        check_limits(built, call.place)
    if call.is_augmenter:
        built.name = call.place
        if try_out and call.name != "AssertShape":
            _try_out(built, call.place)
    return built


def _try_out(augmenter: Any, place: str) -> None:
    if translation_of(type(augmenter)).how == "flow":
        return  # its children have been tried, each on its own
    frame = Frame(Picture.from_pixels(np.arange(48 * 64 * 3).astype(np.uint8).reshape(48, 64, 3)))
    step = compile_step(augmenter, place)
    try:
        with warnings.catch_warnings(action="ignore"):
            for seed in range(_TRIALS if _has_choices(augmenter) else 1):
                step.run(Canvas(frame), Rng(seed))
    except BadRecord as error:
        if error.__cause__ is not None:
            raise JobError(f"{place}: imgaug cannot run with these values. {in_one_line(error.__cause__)}") from None
        raise JobError(f"{place}: on a picture of 64x48, {error.detail}.") from None


def _has_choices(augmenter: Any) -> bool:
    return any(isinstance(value, imgaug.parameters.Choice) for value in vars(augmenter).values())


def _load(source: str, name: str) -> Any:
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise JobError(f"augment.recipe: there is no file {source}.")
    try:
        names = runpy.run_path(source, run_name="augbeam_recipe") if is_file else vars(importlib.import_module(source))
        found = names.get(name)
        if inspect.isroutine(found) or inspect.isclass(found):
            found = found()
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == source]
        where = f"{source}, line {lines[-1]}" if lines else source
        raise JobError(f"augment.recipe: {where}: {type(error).__name__}: {in_one_line(error)}") from None
    if name not in names:
        augmenters = [key for key, value in names.items() if isinstance(value, iaa.Augmenter)]
        hint = suggestion(name, names) or (f" Its augmenters are: {', '.join(augmenters)}." if augmenters else "")
        raise JobError(f"augment.recipe: {source} defines no {name!r}.{hint}")
    if isinstance(found, iaa.Augmenter):
        return found
    if isinstance(found, list | tuple) and all(isinstance(item, iaa.Augmenter) for item in found):
        return iaa.Sequential(list(found))
    raise JobError(f"augment.recipe: {name} in {source} is a {type(found).__name__}, not an imgaug augmenter.")


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[Any]:
    """Lets a recipe import the modules beside it, and forgets them afterwards. Gives a function that lists them."""
    known = set(sys.modules)

    def neighbours() -> list[ModuleType]:
        return [module for name, module in list(sys.modules.items()) if _is_from(folder, name, module)]

    sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        yield neighbours
    finally:
        sys.path.remove(str(folder))
        for name in {module.__name__ for module in neighbours()} - known:
            del sys.modules[name]


def _is_from(folder: Path, name: str, module: object) -> bool:
    file, top = getattr(module, "__dict__", {}).get("__file__"), folder / name.partition(".")[0]
    return isinstance(file, str) and (file == f"{top}.py" or file.startswith(f"{top}{os.sep}"))


def _dumps(augmenter: Any, by_value: list[ModuleType]) -> bytes:
    for module in by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(augmenter))
    except Exception as error:
        raise JobError(
            f"augment.recipe: it cannot be sent to workers ({in_one_line(error)}). "
            "Open files, locks and connections inside the function that uses them."
        ) from None
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)
