"""Frames to windows, and windows to splits."""

import functools
import zlib
from collections.abc import Mapping
from typing import Any

from ..core.ledger import Ledger
from ..core.settings.split import SplitSettings
from ..core.settings.window import WindowSettings
from ..stages import index, window
from .flow import Flow, Stage


class Window(Stage):
    """Groups frames by key, and cuts windows if there is a `size`. `settings` are the keys of a job file's `window`.

    Only references to the frames are shuffled.
    """

    takes = ("decoded",)

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self._settings: WindowSettings | None = WindowSettings.checked(settings, "window")

    @classmethod
    def of(cls, settings: WindowSettings | None) -> "Window":
        """With None, each record stands alone, keyed by its name."""
        window = cls()
        window._settings = settings
        return window

    def expand(self, flow: Flow) -> Flow:
        settings, setting = self._settings, flow.setting
        setting.claim("Window")
        buckets = setting.inputs.size // setting.piece_bytes + 1
        groups = (
            flow.step(
                "Index", functools.partial(index.index, settings=settings, parser=setting.parser, work=setting.work)
            )
            .regroup("ByKey", lambda entry: zlib.crc32(entry.slot.key.encode()) % buckets)
            .step("Cut", functools.partial(window.group, settings=settings, work=setting.work))
        )
        return groups.then(groups.batches, holds="groups", window=settings if settings and settings.size else None)


class Split(Stage):
    """Deals keys out to splits, in these shares. Only the first split is augmented."""

    takes = ("decoded", "groups")

    def __init__(self, shares: Mapping[str, float]) -> None:
        super().__init__()
        self._shares = SplitSettings.checked({"split": shares}, "").split

    def expand(self, flow: Flow) -> Flow:
        shares = self._shares

        def deal(groups: list[window.Group], _: Ledger) -> list[window.Group]:
            return [group._replace(split=window.split_of(group.key, shares)) for group in groups]

        dealt = grouped(flow).step("Deal", deal)
        return dealt.then(dealt.batches, splits=tuple(shares))


def grouped(flow: Flow) -> Flow:
    result: Flow = flow | Window.of(None) if flow.setting.holds == "decoded" else flow
    return result
