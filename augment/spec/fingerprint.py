"""A digest of what an augmenter does that is the same in every process, which its pickle is not."""

import functools
import hashlib
import re
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..rng import imgaug

_MAX_DEPTH = 200


def fingerprint(*things: object) -> str:
    digest = hashlib.sha256()
    for token in _tokens(things, ()):
        digest.update(token.encode(errors="backslashreplace") + b"\0")
    return digest.hexdigest()[:32]


def _tokens(thing: Any, holders: tuple[int, ...]) -> Iterator[str]:
    if thing is None or isinstance(thing, str | bytes | int | float | np.generic):
        yield repr(thing)
        return
    yield type(thing).__name__
    if id(thing) not in holders and len(holders) < _MAX_DEPTH:
        for part in _parts(thing):
            yield from _tokens(part, (*holders, id(thing)))
    yield "end"


def _parts(thing: Any) -> list[Any]:
    if isinstance(thing, imgaug.random.RNG):  # draws take their numbers from the job's seed alone
        return []
    if isinstance(thing, np.ndarray):
        return [thing.shape, thing.tolist() if thing.dtype == object else hashlib.sha256(thing.tobytes()).digest()]
    if isinstance(thing, dict):
        return [part for key in sorted(thing, key=repr) for part in (key, thing[key])]
    if isinstance(thing, set | frozenset):
        return sorted(thing, key=repr)
    if isinstance(thing, types.CodeType):
        return [thing.co_code, thing.co_consts, thing.co_names]
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, types.MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, types.ModuleType):
        return [thing.__name__, _sources(thing)]
    if isinstance(thing, types.FunctionType | type):
        return [thing.__qualname__, *(_code_of(thing) if _came_as_code(thing) else [_sources(thing)])]
    items = list(thing) if isinstance(thing, list | tuple) else []
    return [*items, getattr(thing, "__dict__", None), type(thing)]


def _came_as_code(thing: types.FunctionType | type) -> bool:
    """Whether it was pickled by value, and not by name."""
    return thing.__module__ == "__main__" or thing.__module__ not in sys.modules or "<" in thing.__qualname__


def _sources(thing: object) -> set[bytes]:
    """Digests of the user's file that defines it, and of their other files that this imports, directly or not."""
    digests, waiting = dict[str, bytes](), [thing]
    while waiting:
        names = _namespace(waiting.pop())
        if isinstance(file := names.get("__file__"), str) and file not in digests and _is_own(file, names):
            digests[file] = hashlib.sha256(Path(file).read_bytes()).digest()
            waiting += names.values()
    return set(digests.values())


def _namespace(thing: object) -> dict[str, Any]:
    if type(thing) is types.FunctionType:
        return thing.__globals__
    module = sys.modules.get(thing.__module__) if issubclass(type(thing), type) else thing
    return vars(module) if type(module) is types.ModuleType else {}


def _is_own(file: str, names: dict[str, Any]) -> bool:
    top = names.get("__name__", "").partition(".")[0]
    is_installed = top in sys.stdlib_module_names or re.search("/(site|dist)-packages/", file)
    return not is_installed and top not in ("augbeam", "__main__") and file.endswith(".py") and Path(file).is_file()


def _code_of(thing: types.FunctionType | type) -> list[Any]:
    if isinstance(thing, type):
        return [{name: value for name, value in vars(thing).items() if isinstance(value, types.FunctionType)}]
    used = {name: thing.__globals__[name] for name in _names(thing.__code__) if name in thing.__globals__}
    return [thing.__code__, thing.__defaults__, [cell.cell_contents for cell in thing.__closure__ or ()], used]


def _names(code: types.CodeType) -> set[str]:
    inner = [_names(constant) for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return set(code.co_names).union(*inner)
