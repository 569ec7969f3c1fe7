"""The earlier output whose splits and class ids carry over."""

from dataclasses import dataclass
from typing import Any

from ..core.errors import DataError, JobError
from ..core.label_map import LabelMap, read_label_map
from ..core.manifest import LABEL_MAP, Manifest, find_manifest, read_manifest, written_in
from ..core.settings.split import SplitSettings
from ..core.split_summary import GROUPS_FILE
from ..core.storage.locate import locate
from ..core.storage.location import Location
from .job import Job


@dataclass(frozen=True)
class Previous:
    folder: Location
    fingerprint: str | None  # None for the output that is being replaced, so that a finished job stays finished
    splits: Location | None = None  # the folder again, if its splits carry over
    refusal: str | None = None  # why they should and cannot

    @property
    def label_map(self) -> LabelMap | None:
        file = self.folder / LABEL_MAP
        return read_label_map(file) if file.info() else None

    def check(self) -> None:
        if self.refusal:
            raise JobError(self.refusal)


def find_previous(job: Job, split: SplitSettings | None, input_folder: str) -> Previous | None:
    folder, manifest, fingerprint = locate(job.output.path), None, None
    if job.previous and locate(job.previous).real != folder.real:
        try:
            manifest = read_manifest(folder := locate(job.previous))
        except DataError as error:
            raise JobError(f"previous: {error}") from None
        fingerprint = manifest.fingerprint
    elif job.previous is False or folder.info() or not written_in(folder):
        return None
    manifest = manifest or find_manifest(folder)  # there is none if a job died as it replaced the files
    # Someone who changes how an output is split, and runs the job over it, means it to be dealt anew.
    if not split or not split.shares or not (job.previous or not manifest or _is_split_alike(manifest, job, split)):
        return Previous(folder, fingerprint)
    if GROUPS_FILE in written_in(folder):
        return Previous(folder, fingerprint, folder)
    if manifest and manifest.ledger.splits and (job.previous or manifest.inputs.folder != input_folder):
        refusal = (
            f"previous: {folder} has no {GROUPS_FILE}, which augbeam 0.1.0 did not write, so its splits cannot be "
            "carried over. Run the job that made it again, on its own input and with --overwrite, and then this one. "
            "Or write `previous: false` to deal everything anew."
        )
        return Previous(folder, fingerprint, refusal=refusal)
    return Previous(folder, fingerprint)


def _is_split_alike(manifest: Manifest, job: Job, split: SplitSettings) -> bool:
    earlier = manifest.job or {}
    try:
        rules = _rules(SplitSettings.checked(earlier.get("split"), "split"), earlier.get("window") or {})
    except JobError:
        return False
    return rules == _rules(split, dict(job.window or {}))


def _rules(split: SplitSettings, window: dict[str, Any]) -> tuple[Any, ...]:
    shares = split.shares or {}
    fractions = {name: round(share / sum(shares.values()), 6) for name, share in shares.items()}
    keys = window.get("key"), window.get("key_from", "filename")
    return fractions, keys, split.by, split.copies, split.exact, split.seed
