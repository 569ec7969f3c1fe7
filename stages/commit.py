"""The last step of a job: everything beside the shards, the manifest, and the commit."""

import importlib.metadata
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ..core.label_map import LabelMap
from ..core.ledger import Ledger, Reject
from ..core.manifest import FORMAT, LABEL_MAP, SCHEMA, Manifest, read_manifest
from ..core.settings.input import InputSettings
from ..core.settings.layout import LayoutMapping
from ..core.settings.output import OutputSettings
from ..core.storage.location import FileInfo, Location, in_parallel
from ..records.example import Record, decode
from ..records.tfrecord import Framed, read_records
from ..sinks import stats
from ..sinks.publish import Target
from ..sinks.rejects import reject_files
from ..sinks.tfmd_schema import schema_pbtxt
from ..sources.discover import Inputs, check_unchanged
from . import checks

# From the manifest, pairs of records (before and after) and the rejects, to the contents of further files by name.
Describe = Callable[[Manifest, list[list[Record]], Sequence[Reject]], Mapping[str, bytes]]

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
class Dataset:
    """All that is known at launch about the dataset that a job will write."""

    target: Target
    settings: OutputSettings
    work: Location
    inputs: dict[str, Any]
    watched: list[FileInfo]  # files that must not have changed by the end
    label_map: LabelMap | None
    mapping: dict[str, Any] | None
    job: dict[str, Any] | None = None
    describe: Describe | None = None

    @classmethod
    def of(
        cls, target: Target, settings: OutputSettings, input: InputSettings, inputs: Inputs, work: Location, **more: Any
    ) -> Self:
        summary = {
            "fingerprint": inputs.fingerprint,
            "folder": inputs.root,
            "files": len(inputs.all_files),
            "bytes": inputs.size,
            "notes": {
                phrase: {"count": len(names), "examples": names[:_EXAMPLES_OF_A_NOTE]}
                for phrase, names in inputs.notes.items()
                if names
            },
        }
        mapping = input.layout.model_dump(mode="json") if isinstance(input.layout, LayoutMapping) else None
        return cls(
            target, settings, work, summary, inputs.files + inputs.label_files, inputs.label_map, mapping, **more
        )

    def commit(self, ledger: Ledger) -> Manifest:
        target = self.target
        shards = [
            {"file": file, "split": split, "records": records, "bytes": size, "crc32c": crc}
            for file, split, records, size, crc in sorted(ledger.paths("shards"))
        ]
        if target.is_committed(shards):
            manifest = read_manifest(target.folder)
        else:
            checks.check_balance(ledger)
            check_unchanged(self.watched)
            manifest = self._manifest(ledger, shards)
            files = self._files(ledger, manifest)
            manifest["files"] = in_parallel(lambda name: target.stage(name, files[name]), sorted(files))
            target.commit(manifest)
        target.tidy()
        self.work.delete_tree()
        return manifest

    def _manifest(self, ledger: Ledger, shards: list[dict[str, Any]]) -> Manifest:
        name, form, image = max(ledger.paths("output", "layout").items(), key=lambda item: (item[1], item[0]))[0]
        mapping = self.mapping
        if mapping and name == "windows":  # all else that it named has its standard name by now
            mapping = {"keep": mapping["keep"]} if mapping["keep"] else None
        return {
            "format": FORMAT,
            "fingerprint": self.target.fingerprint,
            "job": self.job,
            "versions": library_versions(),
            "inputs": self.inputs,
            "compression": self.settings.compression,
            "layout": {
                "name": name,
                "form": form,
                "image": image,
                "mapping": mapping,
            },
            "images": stats.image_facts(ledger),
            "features": stats.feature_facts(ledger),
            "ledger": stats.accounts(ledger),
            "shards": shards,
            "files": [],
        }

    def _files(self, ledger: Ledger, manifest: Manifest) -> dict[str, Any]:
        rejects = ledger.first_rejects()
        files = reject_files(rejects)
        files[SCHEMA] = [schema_pbtxt(manifest).encode()]
        if label_map := stats.label_map_to_write(ledger, self.label_map):
            files[LABEL_MAP] = [label_map.to_pbtxt().encode()]
        if self.describe:
            samples = in_parallel(self._sample, list(ledger.by("samples")))
            files |= {name: [data] for name, data in self.describe(manifest, samples, rejects).items()}
        return files

    def _sample(self, rank: int) -> list[Record]:
        found = read_records(io.BytesIO((self.work / f"samples/{rank}").read()))
        return [one for one in decode(one.data for one in found if isinstance(one, Framed)) if isinstance(one, Record)]


def library_versions() -> dict[str, str]:
    found: dict[str, str] = {}
    for name in _LIBRARIES:
        for distribution in importlib.metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found
