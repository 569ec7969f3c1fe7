"""The last step of a job: everything beside the shards, the manifest, and publishing."""

import importlib.metadata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.hashing import fingerprint
from ..core.label_map import LabelMap
from ..core.ledger import Ledger, Reject
from ..core.manifest import LABEL_MAP, InputSummary, Manifest, Note, Shard, read_manifest
from ..core.model import Clip
from ..core.storage.location import FileInfo, Location, in_parallel
from ..sinks.accounts import accounts
from ..sinks.base import Sink
from ..sinks.publish import Target
from ..sinks.rejects import reject_files
from ..sources.base import Source
from ..sources.discover import check_unchanged
from .checks import check_balance
from .encode import Samples, WrittenClasses
from .frame_store import load
from .input_facts import InputFacts

# From the manifest, some of the clips written and the rejects, to the contents of further files by name.
Describe = Callable[[Manifest, list[Clip], Sequence[Reject]], Mapping[str, bytes]]

_LIBRARIES = (
    "augbeam",
    "apache-beam",
    "tfx-bsl",
    "imgaug",
    "numpy",
    "opencv-python-headless",
    "opencv-python",
    "simplejpeg",
    "isal",
    "pillow",
)
_EXAMPLES_OF_A_NOTE = 20


@dataclass(frozen=True)
class Commit:
    """All that is known at launch about the dataset that will be written."""

    target: Target
    sink: Sink
    inputs: InputSummary
    watched: list[FileInfo]  # files that must not have changed by the end
    label_map: LabelMap | None
    claims: list[Location]  # one in each work folder: the last output to give up its claim removes the folder
    job: dict[str, Any] | None = None
    describe: Describe | None = None

    def __call__(self, ledger: Ledger, shards: Iterable[Shard]) -> Manifest:
        target, shards = self.target, sorted(shards, key=lambda shard: shard.file)
        if target.is_committed(shards):
            manifest = read_manifest(target.folder)
        else:
            check_balance(ledger, shards)
            check_unchanged(self.watched)
            manifest = Manifest(
                fingerprint=target.fingerprint,
                job=self.job,
                versions=library_versions(),
                inputs=self.inputs,
                ledger=accounts(ledger),
                shards=shards,
                **self.sink.describe(ledger),
            )
            files = self._files(ledger, manifest)
            manifest.files = in_parallel(lambda name: target.stage(name, files[name]), sorted(files))
            target.commit(manifest)
        target.tidy()
        for claim in self.claims:
            claim.delete([claim])
            if not claim.parent.walk():
                claim.parent.parent.delete_tree()
        return manifest

    def _files(self, ledger: Ledger, manifest: Manifest) -> dict[str, Iterable[bytes]]:
        rejects = ledger.first_rejects()
        files = reject_files(rejects) | self.sink.files(manifest)
        written = ledger.of(WrittenClasses).pairs  # a user's step may have changed them, so these come first
        taken = {part for pair in written for part in pair if part != ""}
        pairs = [*written, *(pair for pair in ledger.of(InputFacts).classes if taken.isdisjoint(pair))]
        if label_map := _label_map(pairs, self.label_map):
            files[LABEL_MAP] = [label_map.to_pbtxt().encode()]
        if self.describe:
            samples = list(load(ledger.of(Samples).clips))
            files |= {name: [data] for name, data in self.describe(manifest, samples, rejects).items()}
        return files


def summary_of(sources: Sequence[Source]) -> InputSummary:
    fingerprints = [source.fingerprint for source in sources]
    return InputSummary(
        fingerprint=fingerprints[0] if len(sources) == 1 else fingerprint(fingerprints),
        folder=sources[0].root if len(sources) == 1 else "",
        files=sum(len(source.files) for source in sources),
        bytes=sum(source.size for source in sources),
        notes={
            phrase: Note(count=len(names), examples=names[:_EXAMPLES_OF_A_NOTE])
            for source in sources
            for phrase, names in source.notes.items()
            if names
        },
    )


def _label_map(pairs: list[tuple[int, str]], given: LabelMap | None) -> LabelMap | None:
    """The one given, unless the records disagree with it; else the records' own, if their ids and texts pair up."""
    if given and all(text in ("", given.text_of(id)) or given.id_of(text) == id for id, text in pairs):
        return given
    names = {id: text or str(id) for id, text in sorted(pairs)}
    is_sound = len(names) == len(pairs) == len(set(names.values())) and all(0 < id < 2**31 for id in names)
    return LabelMap(names) if names and is_sound else None


def library_versions() -> dict[str, str]:
    found: dict[str, str] = {}
    for name in _LIBRARIES:
        for distribution in importlib.metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found
