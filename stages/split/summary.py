"""What the ledger, and then the manifest, say about the splits."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from ...core.ledger import Ledger, Tally, counter
from ...core.model import Clip
from ...core.split_summary import LeakedFrame, Leaks, SplitSummary
from ..frame_store import FrameRef, StoredFrames, load
from .copies import Leak, Signed, frame_id

_LISTED, _SHOWN = 20, 6


@dataclass
class SplitCounts(Tally):
    groups: Counter[str] = counter()  # by split
    sizes: Counter[int] = counter()  # groups, by their frames
    examples: list[str] = field(default_factory=list)  # of groups
    is_kept: int = 0
    videos: int = 0
    joined: int = 0
    carried_over: int = 0
    moved: int = 0
    sequences_in_two: int = 0
    leaked: int = 0
    leaks: list[Leak] = field(default_factory=list)  # the first few

    def count_group(self, split: str, frames: int) -> None:
        self.groups[split] += 1
        self.sizes[frames] += 1

    def count_leaks(self, leaks: Iterable[Leak]) -> None:
        """A frame may have been found in several regions of the search."""
        distinct = {frame_id(_ref(leak.held_out)): leak for leak in sorted(leaks, key=_order, reverse=True)}
        self.merge(type(self)(leaked=len(distinct), leaks=list(distinct.values())))

    def merge(self, other: Self) -> Self:
        super().merge(other)
        self.leaks = sorted(self.leaks, key=_order)[:_LISTED]
        return self


def split_summary(ledger: Ledger) -> SplitSummary | None:
    if not (counts := ledger.of(SplitCounts)).groups:
        return None
    pairs = [[_named(leak.copy), _named(leak.held_out)] for leak in counts.leaks]
    return SplitSummary(
        kept=bool(counts.is_kept),
        groups=dict(sorted(counts.groups.items())),
        largest_group=max(counts.sizes),
        videos=counts.videos,
        joined=counts.joined,
        carried_over=counts.carried_over,
        moved=counts.moved,
        leaks=Leaks(frames=counts.leaked, sequences=counts.sequences_in_two, examples=pairs),
    )


def leaked_pairs(ledger: Ledger) -> list[tuple[Clip, Clip]]:
    """A few to show, with the held-out frame second."""
    frames = [frame for leak in ledger.of(SplitCounts).leaks[:_SHOWN] for frame in (leak.copy, leak.held_out)]
    clips = list(load([Clip(StoredFrames([_ref(frame)]), frame.group, split=frame.split) for frame in frames]))
    return list(zip(clips[::2], clips[1::2], strict=True))


def why_empty(ledger: Ledger, split: str, splits: int, has_windows: bool) -> str:
    """And what to do about it."""
    counts = ledger.of(SplitCounts)
    if counts.groups[split] or counts.is_kept or not counts.groups:
        return "All its frames are bad or are left out. Mend them, or change the setting that leaves them out."
    if (groups := counts.groups.total()) >= splits:
        return (
            "Every group that could go there is pinned, or keeps the split that it had in the previous output. "
            "Pin one to it with split.pin, or write `previous: false` to deal everything anew."
        )
    names = ", ".join(map(repr, sorted(counts.examples)))
    if max(counts.sizes) == 1:
        return (
            f"The input is only {groups} picture{'s' * (groups > 1)}, and the copies and tiles of a picture stay in "
            f"one split: {names}. Add pictures, or first cut a large one into separate areas."
        )
    stretches = (
        r"`key: '(?P<key>.*?)(?P<frame>\d{1,2})\D*$'` under `window`"
        if has_windows
        else r"`by: '(?P<key>.*?)\d{1,2}\D*$'`"
    )
    return (
        f"The frames of a video stay together, and the input is only {groups} such group{'s' * (groups > 1)}: {names}. "
        "Add more videos. If these are separate photographs, write `by: image` under `split`. To divide a video into "
        f"stretches of 100 frames, which meet at their ends, write {stretches}."
    )


def _ref(frame: Signed) -> FrameRef:
    assert frame.ref
    return frame.ref


def _order(leak: Leak) -> tuple[object, ...]:
    return *frame_id(_ref(leak.held_out)), *frame_id(_ref(leak.copy))


def _named(frame: Signed) -> LeakedFrame:
    return LeakedFrame(name=_ref(frame).name, file=_ref(frame).origin.short, split=frame.split or "")
