"""Windows to finished records."""

from collections.abc import Iterator
from typing import Any

from ..augment.checks import check_input
from ..augment.settings import AugmentSettings
from ..core.ledger import Ledger
from ..core.settings.output import OutputSettings
from ..stages import checks, shuffle
from ..stages.copies import Versions
from ..stages.finished import Finished
from ..stages.render import Renderer
from ..stages.window import Group
from .flow import Flow, Stage
from .window import grouped


class Augment(Stage):
    """Makes each window's copies, under one draw each. `settings` are the keys of a job file's `augment`.

    No pixel is touched until all input has been read and found good.
    """

    takes = ("decoded", "groups")

    def __init__(self, recipe: Any = None, jpeg_quality: int = 95, **settings: Any) -> None:
        super().__init__()
        quality = OutputSettings.checked({"path": ".", "jpeg_quality": jpeg_quality}, "output").jpeg_quality
        given = settings if recipe is None else {"recipe": recipe, **settings}
        self._versions = Versions.of(AugmentSettings.checked(given, "augment") if given else None, quality)

    @classmethod
    def of(cls, versions: Versions) -> "Augment":
        augment = cls()
        augment._versions = versions
        return augment

    def expand(self, flow: Flow) -> Flow:
        flow = grouped(flow)
        setting = flow.setting
        setting.claim("Augment")
        versions = self._versions.for_window(setting.window)
        renderer = Renderer(versions, setting.parser, setting.window, setting.splits, setting.inputs.root, setting.work)
        input, size = setting.input, setting.piece_bytes

        def batch_of(group: Group) -> int:  # neighbours in the input, so that they are read together
            return group.entries[0].place // size

        def plan(groups: list[Group], ledger: Ledger) -> list[Group]:
            for group in groups:
                ledger.add("planned", batch_of(group), group.split, "groups")
                ledger.add("planned", batch_of(group), group.split, "frames", count=group.frames)
            return groups

        def decide(ledger: Ledger) -> Iterator[tuple[int, Any]]:
            check_input(ledger, input, renderer.root, renderer.window, versions.recipe)
            checks.check_splits(ledger, renderer.splits, {split for _, split, _ in ledger.paths("planned")})
            copies = {split: len(renderer.copies(split)) for split in renderer.splits}
            yield from shuffle.share_out(ledger, copies).items()

        def render(items: list[Any], ledger: Ledger) -> list[Finished]:
            groups = [item for item in items if isinstance(item, Group)]
            shares = next((item for item in items if not isinstance(item, Group)), None)
            return renderer.render(groups, shares, ledger) if shares else []

        finished = flow.step("Plan", plan).settle("ByPlace", batch_of, decide).step("Render", render)
        return finished.then(finished.batches, holds="finished", jpeg_quality=versions.jpeg_quality)
