"""The part of the manifest that says how the input was divided into splits."""

from pydantic import BaseModel, ConfigDict

GROUPS_FILE = "splits.csv"
DIGESTS_FILE = "splits.digests"  # the split of each record's picture, by which an update knows files that have moved


class _Part(BaseModel):
    model_config = ConfigDict(defer_build=True)


class LeakedFrame(_Part):
    name: str | None
    file: str
    split: str


class Leaks(_Part):
    """What the input's own splits have on both sides."""

    frames: int = 0  # held out, and with a copy in an earlier split
    sequences: int = 0
    examples: list[list[LeakedFrame]] = []  # pairs, with the held-out frame second


class SplitSummary(_Part):
    kept: bool  # whether these are the input's own splits
    groups: dict[str, int]
    largest_group: int  # frames
    videos: int  # guessed from names and confirmed by pixels
    joined: int  # groups that were joined to another, with which they share a picture
    carried_over: int  # groups that kept the split which they had in the previous output
    moved: int  # groups of which some part had to leave it
    leaks: Leaks
