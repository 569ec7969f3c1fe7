"""Where a job runs. `LocalRunner` also runs pipelines of your own, on every core of this machine."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .local.runner import LocalRunner

__all__ = ["LocalRunner"]


def __getattr__(name: str) -> object:
    if name != "LocalRunner":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .local.runner import LocalRunner  # not at the top, since the command must trim Beam's import first

    return LocalRunner
