"""manifest.json: what a dataset holds. It is written last, so a folder that has one is complete."""

import contextlib
import json
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, NonNegativeInt, ValidationError

from .errors import DataError
from .split_summary import SplitSummary
from .storage.location import Location

FORMAT = 2  # format 1 lacks only fields that have a default
NAME = "manifest.json"
LABEL_MAP = "label_map.pbtxt"
REPORT = "report.html"
SCHEMA = "schema.pbtxt"
INDEX = "index"  # the folder of the files that list a YOLO or COCO output's images and labels
REJECTS = "rejects"
REASONS = f"{REJECTS}/reasons.jsonl"
WORK = ".augbeam"
CLAIMS = f"{WORK}/claims"  # each names the files that a commit in progress is answerable for


def _inside(name: str) -> str:
    if "\0" in name or {"", ".", ".."} & set(name.split("/")):
        raise ValueError("is not a path within the folder")
    return name


class Part(BaseModel):
    model_config = ConfigDict(defer_build=True)


class File(Part):
    file: Annotated[str, AfterValidator(_inside)]
    bytes: NonNegativeInt
    crc32c: str


class Shard(File):
    """A file of records; or in YOLO and COCO, an index of some of the images and label files."""

    split: str | None
    records: int
    indexed_bytes: int = 0  # of the files that an index lists

    @property
    def size(self) -> int:
        return self.bytes + self.indexed_bytes


class Note(Part):
    count: int
    examples: list[str]


class InputSummary(Part):
    fingerprint: str
    folder: str
    files: int
    bytes: int
    notes: dict[str, Note]


class RecordLayout(Part):
    name: str
    form: str
    image: str
    mapping: dict[str, Any] | None


class ImageFacts(Part):
    """The first six are what all the images written have in common, or None where they differ."""

    format: str | None
    height: int | None
    width: int | None
    channels: int | None
    bits: int | None
    frames: int | None  # in a record
    most_frames: int
    box_set: str | None  # the facts below are of the layout's first set of boxes, unless that is always empty
    most_boxes: int
    seen: dict[str, list[Any]]  # every format, number of channels and number of bits
    size_changes_in_a_record: bool
    most_values_for_a_box: dict[str, int]
    boxes_with_id: int
    classes_without_id: dict[str, dict[str, int]]  # of "boxes" and of "images"


class Feature(Part):
    type: str
    records: int
    scalar: bool


class FeatureFacts(Part):
    context: dict[str, Feature]
    lists: dict[str, Feature]


class RecordTotals(Part):
    read: int
    rejected: int
    written: int


class Totals(Part):
    read: int
    used: int
    dropped: dict[str, int]
    rejected: int
    added: dict[str, int] = {}
    lost: dict[str, int] = {}
    written: int


class FrameTotals(Totals):
    padding: int


class BoxTotals(Totals):
    copied: int


class SplitTotals(Part):
    records: int
    frames: int
    boxes: int = 0


class ClassTotals(Part):
    read: int = 0
    dropped: dict[str, int] = {}
    lost: dict[str, int] = {}
    written: int = 0


class BoxSizes(Part):
    used: list[int]
    written: list[int]


class Accounts(Part):
    records: RecordTotals
    frames: FrameTotals
    boxes: BoxTotals
    rejects: dict[str, int]
    splits: dict[str, SplitTotals]
    classes: dict[str, ClassTotals]
    box_sizes: BoxSizes


class Shape(Part):
    height: int
    width: int
    channels: int
    frames: int


class SplitContents(Part):
    """Before means after classes, splits and windows, and before tiles, resizing, copies and filters."""

    records_before: int
    records: int
    empty_records: int
    classes_before: dict[str, int]  # boxes
    classes: dict[str, int]
    shapes: list[Shape]  # the 20 commonest
    other_shapes: int
    box_sides: list[int]  # by the root of the area in pixels; bin n starts at 2 ** (n / 2)


class Manifest(Part):
    format: int = FORMAT
    fingerprint: str
    job: dict[str, Any] | None  # None from a pipeline of the user's own
    versions: dict[str, str]
    inputs: InputSummary
    output_format: str = "tfrecord"
    notes: dict[str, int] = {}  # what the output's format could not hold as it was: a fixed phrase, and a count
    compression: str
    layout: RecordLayout
    images: ImageFacts
    features: FeatureFacts
    ledger: Accounts
    split: SplitSummary | None = None
    by_split: dict[str, SplitContents] = {}  # a job without splits has one, named ""
    shards: list[Shard]
    files: list[File] = []

    @property
    def listed(self) -> list[File]:
        """Every file but the manifest itself."""
        return [*self.shards, *self.files]


def read_manifest(folder: Location) -> Manifest:
    location = folder / NAME
    try:
        stored = json.loads(location.read())
    except (FileNotFoundError, NotADirectoryError):
        raise DataError(f"There is no {location}: that is not an output folder, or its job did not finish.") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{location} is damaged ({error}). Run the job again into a new folder.") from None
    if isinstance(stored, dict) and isinstance(stored.get("format"), int) and stored["format"] > FORMAT:
        raise DataError(f"{location} has format {stored['format']}, from a later augbeam. Upgrade to read it.")
    try:
        return Manifest.model_validate(stored)
    except ValidationError:
        raise DataError(f"{location} was not written by augbeam, or has been edited.") from None


def find_manifest(folder: Location) -> Manifest | None:
    with contextlib.suppress(DataError):
        return read_manifest(folder)
    return None


def written_in(folder: Location) -> set[str]:
    """The names of the files in a folder that augbeam wrote, in a finished job or one that died as it committed."""
    manifest = find_manifest(folder)
    names = {NAME, *(entry.file for entry in manifest.listed)} if manifest else set()
    for claim in (folder / CLAIMS).walk():
        with contextlib.suppress(FileNotFoundError, ValueError):
            names.update(json.loads(claim.location.read()))
    return names
