"""Runs in PyTorch's environment: augments the same clips on the CPU and through PyTorch, and pickles both results."""

import pickle
import sys
from dataclasses import replace
from pathlib import Path

import torch

from augbeam.augment.pixels.device import Device
from augbeam.augment.settings import AugmentSettings
from augbeam.core.ledger import Ledger
from augbeam.stages.augment import Augmenter

made_by_pytorch = []


class CountingDevice(Device):
    def _make(self, pictures, jpeg_quality):
        made_by_pytorch.extend(pictures)
        return super()._make(pictures, jpeg_quality)


def both_ways(settings, clips):
    on_cpu = replace(Augmenter.of(AugmentSettings(**settings), 100), may_reject=True)
    on_device = replace(on_cpu, device=CountingDevice("cuda" if torch.cuda.is_available() else "cpu"))
    made_by_pytorch.clear()
    results = [[one.frames for one in augmenter(clips, Ledger())] for augmenter in (on_cpu, on_device)]
    return *results, len(made_by_pytorch)


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_bytes(pickle.dumps({name: both_ways(*case) for name, case in pickle.loads(file.read_bytes()).items()}))
