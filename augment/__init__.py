"""The augmentation engine: it applies a recipe to a frame's pixels and labels. Nothing here imports Beam.

`from augbeam.augment import iaa, iap` gives imgaug's augmenters and parameters, working on NumPy 2.
"""

from typing import Any, TypeVar

from . import imgaug_compat

imgaug_compat.mend_on_import()

_Augmenter = TypeVar("_Augmenter")


def trusted(augmenter: _Augmenter) -> _Augmenter:
    """Marks a `Lambda`, or an augmenter of your own, as moving pixels only as it moves keypoints, if at all.

    augbeam then stops comparing each picture that it returns with the one that it was given.
    """
    vars(augmenter)["augbeam_trusted"] = True
    return augmenter


def __getattr__(name: str) -> Any:
    if name not in ("iaa", "iap"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    imgaug = imgaug_compat.import_imgaug()
    return imgaug.augmenters if name == "iaa" else imgaug.parameters
