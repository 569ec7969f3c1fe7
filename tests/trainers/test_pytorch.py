"""`Dataset` in real PyTorch, in the environment that `make test-trainers` builds. It has no TensorFlow or Beam."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kit
import pytest

import augbeam
from augbeam.demo import write_sample

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".venv-trainers/bin/python"
DRIVER = Path(__file__).with_name("pytorch_driver.py")
NAMES = sorted(f"{letter}.jpg" for letter in "abcdefghijklmn")

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not PYTHON.exists(), reason="run `make test-trainers`")]


def python(*arguments, cwd=None):
    env = os.environ | {"OMP_NUM_THREADS": "1"}  # PyTorch's threads spin, which is very slow on a busy machine
    done = subprocess.run([PYTHON, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, env=env, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    return kit.run(tmp_path_factory.mktemp("stills"), kit.named(NAMES), output={"shards": 3, "compression": "gzip"})


@pytest.fixture(scope="module")
def beside_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    augbeam.run(write_sample(folder / "demo"), progress=False)
    return folder


def assert_each_once_and_fresh(epochs):
    assert [sorted(name for name, _ in epoch) for epoch in epochs] == [NAMES] * 3
    assert len({image for epoch in epochs for _, image in epoch}) == 3 * len(NAMES)


def test_any_workers_give_each_record_once_with_the_same_fresh_draws(stills):
    found = json.loads(python(DRIVER, "loaders", stills.folder))
    assert len(found) == 4
    for how, epochs in found.items():
        assert_each_once_and_fresh(epochs)
        assert epochs == found["no workers"], how


def test_two_ranks_share_each_epoch_and_never_repeat_a_draw(stills, tmp_path):
    with ThreadPoolExecutor() as pool:
        ranks = pool.map(lambda rank: python(DRIVER, "rank", stills.folder, rank, tmp_path / "meeting"), (0, 1))
    assert_each_once_and_fresh([first + second for first, second in zip(*map(json.loads, ranks), strict=True)])


def test_the_example_models_loss_falls(beside_demo):
    printed = python(ROOT / "examples/train_pytorch.py", beside_demo / "demo/out")
    losses = list(map(float, re.findall(r"loss (.*)", printed)))
    assert losses[-1] < 0.75 * losses[0]


def test_the_manuals_examples_run(beside_demo):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/training.md").read_text(), re.DOTALL)
    with_torch = [block for block in blocks if "torch" in block]
    assert with_torch
    python("-c", "\n".join(["import augbeam", *with_torch]), cwd=beside_demo)
