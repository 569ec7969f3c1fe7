"""Imports run one way, and the heavy libraries stay where they are needed."""

import ast
import importlib.util
import pkgutil
from pathlib import Path

import pytest
from commands import PROCESSES, with_imports

ROOT = Path(__file__).parents[1]
LAYERS = ["api", "runners", "pipeline", "transforms", "stages", "sinks", "sources", "augment", "records", "core"]
FORBIDDEN = {
    "runners": {"tensorflow"},
    "pipeline": {"tensorflow"},
    "transforms": {"tensorflow"},
    **{layer: {"tensorflow", "apache_beam"} for layer in ("stages", "sinks", "sources", "augment", "records")},
    "core": {"tensorflow"},
}


def imported(source, package):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def wrong_imports(source, layer, inner=()):
    wrong = []
    for name in imported(source, ".".join(["augbeam" if layer == "api" else f"augbeam.{layer}", *inner])):
        top, below, *_ = [*name.split("."), ""]
        upward = top == "augbeam" and LAYERS.index(below if below in LAYERS else "api") < LAYERS.index(layer)
        if upward or top in FORBIDDEN.get(layer, ()):
            wrong.append(name)
    return wrong


@pytest.mark.slow
@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_down_the_layers(layer):
    files = (ROOT / layer).rglob("*.py")
    found = {str(file): wrong_imports(file.read_text(), layer, file.relative_to(ROOT).parts[1:-1]) for file in files}
    assert len(found) > 1
    assert {name: wrong for name, wrong in found.items() if wrong} == {}


@pytest.mark.parametrize(
    "line", ["from ..pipeline import job", "from .. import cli", "import augbeam", "def f(): import apache_beam.io"]
)
def test_the_rule_catches(line):
    assert wrong_imports(line, "augment")


def test_the_dags_import_nothing_of_ours():
    names = [name for file in (ROOT / "runners/dags").glob("*.py") for name in imported(file.read_text(), "dags")]
    assert names and not [name for name in names if name.startswith("augbeam")]


@pytest.mark.slow
def test_neither_workers_nor_the_launcher_import_tensorflow(sample_job, tmp_path):
    _, modules = with_imports("run", sample_job, "--output", tmp_path / "out", *PROCESSES)
    assert "simplejpeg" in modules  # which only a worker imports, so theirs are in the log
    assert "tensorflow" not in modules


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["benchmarks", "examples"])
def test_scripts_import_only_what_augbeam_has(folder):
    """The benchmarks need packages that the tests lack, so nothing else would notice."""
    names = {name for file in (ROOT / folder).rglob("*.py") for name in imported(file.read_text(), folder)}
    ours = [name for name in names if name.startswith("augbeam.")]
    assert ours and all(pkgutil.resolve_name(name) is not None for name in ours)
