"""Wheels for workers that do not have augbeam, made from the files installed here, however they were installed."""

import base64
import hashlib
import importlib.metadata
import importlib.util
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

FOLDERS = ("runners", "pipeline", "transforms", "stages", "sinks", "sources", "augment", "records", "core")
PACKAGES = ("augbeam", *(f"augbeam.{folder}" for folder in FOLDERS))
# Distributions, with their packages, that ask for a build of OpenCV which needs libGL. Beam's image lacks that, so
# they are packed again to ask for the headless one. The second is optional, and goes along if it is installed here.
REPACKED = {"imgaug": "imgaug", "imagecorruptions-imaug": "imagecorruptions"}


def worker_wheels(folder: Path, also_required: Iterable[str] = ()) -> list[Path]:
    """In the order to install them. They pin our dependencies to the launcher's versions, which pickled the graph."""
    wheels = []
    for name, package in REPACKED.items():
        if importlib.util.find_spec(package):
            needs = [re.sub(r"^opencv-python(?![\w-])", "opencv-python-headless", need) for need in _needs(name)]
            wheels.append(_write_wheel(folder, name, _files(package), needs))
    pinned = [_pinned(need) for need in (*_needs("augbeam"), *also_required)]
    augbeam = {name: data for package in PACKAGES for name, data in _files(package).items()}
    return [*wheels, _write_wheel(folder, "augbeam", augbeam, pinned)]


def _needs(distribution: str) -> list[str]:
    return [need for need in importlib.metadata.requires(distribution) or () if "extra ==" not in need]


def _pinned(need: str) -> str:
    with_extras = re.split(r"[^\w.,\[\]-]", need)[0]
    return f"{with_extras}=={importlib.metadata.version(with_extras.partition('[')[0])}"


def _files(package: str) -> dict[str, bytes]:
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    root = Path(spec.origin).parent
    return {
        f"{package.replace('.', '/')}/{file.relative_to(root).as_posix()}": file.read_bytes()
        for file in sorted(root.rglob("*"))
        if file.is_file() and file.suffix != ".pyc"
    }


def _write_wheel(folder: Path, name: str, files: dict[str, bytes], needs: list[str]) -> Path:
    installed = importlib.metadata.distribution(name)
    stem = f"{name.replace('-', '_')}-{installed.version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {installed.version}"]
    about = {
        "METADATA": "".join(f"{line}\n" for line in metadata + [f"Requires-Dist: {need}" for need in needs]),
        "WHEEL": "Wheel-Version: 1.0\nGenerator: augbeam\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "LICENSE": installed.read_text("LICENSE") or installed.read_text("licenses/LICENSE"),
    }
    files = files | {f"{stem}.dist-info/{file}": text.encode() for file, text in about.items() if text}
    record = "".join(f"{file},sha256={_digest(data)},{len(data)}\n" for file, data in files.items())
    files[f"{stem}.dist-info/RECORD"] = f"{record}{stem}.dist-info/RECORD,,\n".encode()
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for file, data in files.items():
            wheel.writestr(file, data)
    return path


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
