"""manifest.json: what a dataset holds. It is written last, so a folder that has one is complete."""

import contextlib
import json
from typing import Any

from .errors import DataError
from .storage.location import Location

Manifest = dict[str, Any]

FORMAT = 1
NAME = "manifest.json"
LABEL_MAP = "label_map.pbtxt"
REPORT = "report.html"
SCHEMA = "schema.pbtxt"
REJECTS = "rejects"
REASONS = f"{REJECTS}/reasons.jsonl"
WORK = ".augbeam"
CLAIMS = f"{WORK}/claims"  # each names the files that a commit in progress is answerable for


def read_manifest(folder: Location) -> Manifest:
    location = folder / NAME
    try:
        manifest = json.loads(location.read())
    except (FileNotFoundError, NotADirectoryError):
        raise DataError(f"There is no {location}: that is not an output folder, or its job did not finish.") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{location} is damaged ({error}). Run the job again into a new folder.") from None
    if isinstance(manifest, dict) and isinstance(manifest.get("format"), int) and manifest["format"] > FORMAT:
        raise DataError(f"{location} has format {manifest['format']}, from a later augbeam. Upgrade to read it.")
    if not _is_ours(manifest):
        raise DataError(f"{location} was not written by augbeam, or has been edited.")
    return dict(manifest)


def find_manifest(folder: Location) -> Manifest | None:
    with contextlib.suppress(DataError):
        return read_manifest(folder)
    return None


def listed(manifest: Manifest) -> list[dict[str, Any]]:
    """Every file but the manifest itself: each with `file`, `bytes` and `crc32c`."""
    return [*manifest["shards"], *manifest["files"]]


def written_in(folder: Location) -> set[str]:
    """The names of the files in a folder that augbeam wrote, in a finished job or one that died as it committed."""
    manifest = find_manifest(folder)
    names = {NAME, *(entry["file"] for entry in listed(manifest))} if manifest else set()
    for claim in (folder / CLAIMS).walk():
        with contextlib.suppress(FileNotFoundError, ValueError):
            names.update(json.loads(claim.location.read()))
    return names


def _is_ours(manifest: Any) -> bool:
    try:
        return (
            manifest["format"] == FORMAT
            and all(isinstance(manifest[part], dict) for part in ("ledger", "versions", "layout"))
            and all(isinstance(shard["records"], int) for shard in manifest["shards"])
            and all(_is_inside(entry["file"]) and entry["bytes"] >= 0 and entry["crc32c"] for entry in listed(manifest))
        )
    except (KeyError, TypeError, AttributeError):
        return False


def _is_inside(name: str) -> bool:
    return "\0" not in name and not {"", ".", ".."} & set(name.split("/"))
