import re
import runpy
from pathlib import Path

import pytest

import augbeam
from augbeam.demo import write_sample

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def beside_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    augbeam.run(write_sample(folder / "demo"), progress=False)
    return folder


@pytest.mark.slow
def test_the_manuals_examples_run(beside_demo, monkeypatch):
    monkeypatch.chdir(beside_demo)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/training.md").read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(block for block in blocks if "torch" not in block), {})  # tests/trainers runs the others


@pytest.mark.slow
def test_the_example_models_loss_falls(beside_demo):
    losses = runpy.run_path(str(ROOT / "examples/train.py"))["train"](beside_demo / "demo/out", epochs=6)
    assert losses[-1] < 0.75 * losses[0]
