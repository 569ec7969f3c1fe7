"""Lets imgaug 0.4.0 run on NumPy 2, and import in a tenth of the time. NumPy itself is left as it is.

imgaug's modules are run with an `import` statement of their own. It hands them a copy of NumPy's namespace that
still has the names they use, and stand-ins for SciPy, scikit-image and imageio that load on first use.
"""

import builtins
import functools
import importlib
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from ..core.errors import AugbeamError

_SLOW_TO_IMPORT = ("scipy", "skimage", "imageio")
_loading = threading.RLock()  # SciPy's circular imports are not safe to start from two threads at once


def mend_on_import() -> None:
    """Make `import imgaug` work from now on. Imports nothing itself."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


@functools.cache
def import_imgaug() -> Any:
    """imgaug, patched even if the user's own code imported it first."""
    import_opencv()
    mend_on_import()
    imgaug = importlib.import_module("imgaug")
    for name in _PATCHES:
        _patch(sys.modules[name])
    return imgaug


def import_opencv() -> None:
    try:
        importlib.import_module("cv2")
    except ImportError as error:
        if not any(library in str(error) for library in ("libGL", "libgthread", "libglib", "libxcb")):
            raise
        raise AugbeamError(
            f"OpenCV cannot start ({error}): imgaug installed its desktop build, which needs graphics libraries. Run\n"
            "  pip uninstall -y opencv-python && pip install --force-reinstall --no-deps opencv-python-headless"
        ) from None


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "imgaug":
            return None
        import_opencv()
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        own_builtins = vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
        super().exec_module(module)
        own_builtins["__import__"] = builtins.__import__
        _patch(module)


def _import(name: str, scope: Any = None, local: Any = None, fromlist: Any = (), level: int = 0) -> ModuleType:
    package = name.partition(".")[0]
    if level == 0 and name == "numpy":
        return _numpy_1()
    if level == 0 and package in _SLOW_TO_IMPORT:
        module = _deferred(name if fromlist else package)
        for child in fromlist or ():
            setattr(module, child, _deferred(f"{name}.{child}"))
        return module
    return builtins.__import__(name, scope, local, fromlist, level)


def _deferred(name: str) -> ModuleType:
    def load(attribute: str) -> Any:
        if attribute.startswith("__") and attribute != "__version__":
            raise AttributeError(attribute)
        with _loading:
            value = vars(module)[attribute] = getattr(importlib.import_module(name), attribute)
        return value

    module = ModuleType(name)
    vars(module)["__getattr__"] = load
    return module


@functools.cache
def _numpy_1() -> ModuleType:
    import numpy

    module = ModuleType("numpy")
    sizes = {"float": (16, 32, 64), "int": (8, 16, 32, 64), "uint": (8, 16, 32, 64)}
    sctypes = {kind: [numpy.dtype(f"{kind}{size}").type for size in bits] for kind, bits in sizes.items()}
    vars(module).update(vars(numpy), sctypes=sctypes, complex=complex)
    return module


def _patch(module: ModuleType) -> None:
    if module.__name__ in _PATCHES and not vars(module).get("_patched"):
        vars(module).update(np=_numpy_1(), _patched=True)
        _PATCHES[module.__name__](module)


def _patch_geometric(geometric: Any) -> None:
    """A float64 scalar now widens the float32 maps that it multiplies, and OpenCV refuses those."""
    stock = geometric.ElasticTransformation._generate_shift_maps

    def shift_maps(shape: Any, alpha: float, sigma: float, random_state: Any) -> Any:
        return stock(shape, float(alpha), sigma, random_state)

    geometric.ElasticTransformation._generate_shift_maps = staticmethod(shift_maps)


def _patch_pillike(pillike: Any) -> None:
    """Pillow now takes the cut-off only as a plain number."""
    stock = pillike._autocontrast_pil
    pillike._autocontrast_pil = lambda image, cutoff, ignore: stock(image, _numpy_1().asarray(cutoff).item(), ignore)


def _patch_corruptions(imgcorruptlike: Any) -> None:
    """imgaug's own glass blur calls a scikit-image that is gone, and two corruptions now need to be told the seed."""
    stock = imgcorruptlike._call_imgcorrupt_func
    seeded = {imgcorruptlike._apply_glass_blur_imgaug: "glass_blur", "impulse_noise": "impulse_noise"}

    def call(corruption: Any, seed: int | None, *arguments: Any) -> Any:
        if corruption in seeded:
            function = getattr(importlib.import_module("imagecorruptions.corruptions"), seeded[corruption])
            corruption = functools.partial(function, seed=seed)
        return stock(corruption, seed, *arguments)

    imgcorruptlike._call_imgcorrupt_func = call


_PATCHES = {
    "imgaug.augmenters.imgcorruptlike": _patch_corruptions,
    "imgaug.parameters": lambda parameters: None,
    "imgaug.augmenters.geometric": _patch_geometric,
    "imgaug.augmenters.pillike": _patch_pillike,
}
