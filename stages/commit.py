"""The last step of a job: everything beside the shards, the manifest, and publishing."""

import importlib.metadata
import json
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from ..core.hashing import fingerprint
from ..core.ledger import Ledger, Reject
from ..core.manifest import LABEL_MAP, InputSummary, Manifest, Note, Shard
from ..core.model import Clip
from ..core.storage.locate import locate
from ..core.storage.location import Blob, FileInfo, Location, fetch, in_parallel, spool
from ..sinks import replacing
from ..sinks.accounts import accounts
from ..sinks.base import Sink, stems_of
from ..sinks.publish import Target
from ..sinks.rejects import reject_files
from ..sources.base import Source
from ..sources.discover import check_unchanged
from .checks import check_balance
from .frame_store import load
from .prepare.split_facts import describe_splits
from .samples import Samples
from .split.summary import leaked_pairs, split_summary


class Examples(NamedTuple):
    """What a report shows beside the manifest's counts."""

    samples: list[Clip]
    rejects: Sequence[Reject]
    leaks: list[tuple[Clip, Clip]]


Describe = Callable[[Manifest, Examples], Mapping[str, bytes]]  # gives further files, by name
Parts = Iterable[tuple[Any, bytes | Blob]]

WATCHED_AT_ONCE = 2000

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


class SideFile(NamedTuple):
    """Noted by a stage that has a file to put beside the data."""

    name: str
    parts: Any  # a PCollection of (key, bytes or Blob). The file is their bytes in the order of the keys


@dataclass(frozen=True)
class Commit:
    """All that is known at launch about the dataset that will be written."""

    target: Target
    inputs: InputSummary
    watched: list[FileInfo]  # files that must not have changed by the end, unless workers check them
    claims: list[Location]  # one in each work folder: the last output to give up its claim removes the folder
    job: dict[str, Any] | None = None
    describe: Describe | None = None

    def begin(self, ledger: Ledger, sink: Sink, shards: Iterable[Shard], side_files: Mapping[str, Parts]) -> None:
        """Stage everything beside the shards, and claim the folder."""
        target, shards = self.target, sorted(shards, key=lambda shard: shard.file)
        if replacing.has_begun(target, shards):
            return
        check_balance(ledger, shards)
        check_unchanged(self.watched)
        manifest = Manifest(
            fingerprint=target.fingerprint,
            job=self.job,
            versions=library_versions(),
            inputs=self.inputs,
            output_format=sink.settings.format,
            ledger=accounts(ledger),
            split=split_summary(ledger),
            by_split=describe_splits(ledger),
            shards=shards,
            **sink.describe(ledger),
        )
        files = self._files(ledger, sink, manifest) | {name: _joined(parts) for name, parts in side_files.items()}
        manifest.files = in_parallel(lambda name: target.stage(name, files[name]), sorted(files))
        stems = stems_of(shards)
        replacing.begin(target, manifest, lambda name: sink.owns(name, stems))

    @property
    def phases(self) -> list[Callable[[], Iterable[replacing.Task]]]:
        """What follows `begin`. Each gives tasks that must all be done before the next is called."""
        target = self.target
        return [
            partial(replacing.removals, target),
            partial(replacing.moves, target),
            lambda: replacing.clean_ups(target, self._released()),
        ]

    def _released(self) -> Iterator[Location]:
        """Give up its claims, and name the work folders that no other output needs."""
        for claim in self.claims:
            claim.delete([claim])
            if not claim.parent.walk():
                yield claim.parent.parent

    def _files(self, ledger: Ledger, sink: Sink, manifest: Manifest) -> dict[str, Iterable[bytes]]:
        rejects = ledger.first_rejects()
        files = reject_files(rejects) | sink.files(manifest, self.target)
        if sink.label_map:
            files[LABEL_MAP] = [sink.label_map.to_pbtxt().encode()]
        if self.describe:
            examples = Examples(list(load(ledger.of(Samples).clips)), rejects, leaked_pairs(ledger))
            files |= {name: [data] for name, data in self.describe(manifest, examples).items()}
        return files


def _joined(parts: Parts) -> Iterator[bytes]:
    ordered = [part for _, part in sorted(parts, key=lambda pair: pair[0])]
    stored = fetch(part for part in ordered if isinstance(part, Blob))
    return (next(stored) if isinstance(part, Blob) else part for part in ordered)


def watch_lists(files: Sequence[FileInfo], work: Location) -> list[Blob]:
    """The files in portions, kept in a work file so that the graph does not grow with them."""
    portions = (files[start : start + WATCHED_AT_ONCE] for start in range(0, len(files), WATCHED_AT_ONCE))
    rows = ([(file.location.path, file.size, file.version) for file in portion] for portion in portions)
    return spool(work / f"watched/{uuid.uuid4().hex}", (json.dumps(own).encode() for own in rows))


def check_watched(portion: Blob) -> None:
    rows = json.loads(next(fetch([portion])))
    check_unchanged([FileInfo(locate(path), size, version) for path, size, version in rows])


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


def library_versions() -> dict[str, str]:
    found: dict[str, str] = {}
    for name in _LIBRARIES:
        for distribution in importlib.metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found
