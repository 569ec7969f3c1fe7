"""Recipes, geometry and pixels. Nothing here imports Beam or TensorFlow.

`from augbeam.augment import iaa, iap` gives imgaug's augmenters and parameters, working on NumPy 2.
"""

from typing import Any

from . import imgaug_compat

imgaug_compat.mend_on_import()


def __getattr__(name: str) -> Any:
    if name not in ("iaa", "iap"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    imgaug = imgaug_compat.import_imgaug()
    return imgaug.augmenters if name == "iaa" else imgaug.parameters
