"""The device itself is tested in tests/trainers, where PyTorch is installed."""

import sys
from types import SimpleNamespace

import kit
import pytest

from augbeam import JobError


@pytest.mark.parametrize(("is_installed", "cause"), [(False, "needs PyTorch and TorchCodec"), (True, "no NVIDIA GPU")])
def test_cuda_is_refused_at_launch_without_its_libraries_or_a_gpu(tmp_path, monkeypatch, is_installed, cause):
    library = SimpleNamespace(__spec__=True, cuda=SimpleNamespace(device_count=lambda: 0)) if is_installed else None
    for name in ("torch", "torchcodec"):
        monkeypatch.setitem(sys.modules, name, library)
    with pytest.raises(JobError, match=rf"augment\.device: .*{cause}"):
        kit.run(tmp_path, kit.named(["a.jpg"]), augment={"steps": kit.MOVES, "device": "cuda"})
    assert not (tmp_path / "out").exists()
