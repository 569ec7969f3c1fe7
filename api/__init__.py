"""Prepare detection and video training data."""

import importlib
from typing import TYPE_CHECKING, Any

from .augment.imgaug_compat import mend_on_import
from .core.errors import AugbeamError, DataError, JobError

if TYPE_CHECKING:
    from .pipeline.job import Job
    from .running import Result, run
    from .train.arrays.dataset import Dataset
    from .train.find import class_names
    from .train.tf.augment import augment_dataset
    from .train.tf.load import load

__all__ = [
    "AugbeamError",
    "DataError",
    "Dataset",
    "Job",
    "JobError",
    "Result",
    "augment_dataset",
    "class_names",
    "load",
    "run",
]

_HOMES = {
    "Job": "pipeline.job",
    "Result": "running",
    "run": "running",
    "load": "train.tf.load",
    "Dataset": "train.arrays.dataset",
    "class_names": "train.find",
    "augment_dataset": "train.tf.augment",
}

mend_on_import()  # so that `import imgaug` works on NumPy 2


def __dir__() -> list[str]:
    return sorted([*__all__, "transforms"])


def __getattr__(name: str) -> Any:
    """On first use: most of these import Beam or TensorFlow."""
    if name == "transforms":
        return importlib.import_module(".transforms", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
