"""Runs in PyTorch's environment: reads a dataset through DataLoaders, and prints as JSON what each epoch gave."""

import json
import os
import sys
import warnings
import zlib

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, DistributedSampler

import augbeam

NAME, EPOCHS = "image/filename", 3


def epochs(folder, is_distributed=False, **options):
    """For each epoch, each element's name and a checksum of its image."""
    dataset = augbeam.Dataset(folder, recipe=[{"Rotate": [-90, 90]}], seed=0, size=(64, 64), features=NAME)
    sampler = DistributedSampler(dataset) if is_distributed else None
    loader, found = DataLoader(dataset, 4, shuffle=not sampler, sampler=sampler, **options), []
    for epoch in range(EPOCHS):
        if sampler:
            sampler.set_epoch(epoch)
        pairs = (pair for batch in loader for pair in zip(batch[NAME], batch["image"], strict=True))
        found.append(sorted((name.decode(), zlib.crc32(image.numpy())) for name, image in pairs))
    return found


def loaders(folder):
    cv2.GaussianBlur(np.zeros((2000, 2000, 3), np.uint8), (9, 9), 0)  # OpenCV's threads run before the workers fork
    return {
        "no workers": epochs(folder),
        "three workers": epochs(folder, num_workers=3, timeout=60),
        "persistent": epochs(folder, num_workers=2, persistent_workers=True, timeout=60),
        "spawned": epochs(folder, num_workers=2, persistent_workers=True, multiprocessing_context="spawn"),
    }


def one_rank(folder, rank, meeting_file):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", f"file://{meeting_file}", rank=int(rank), world_size=2)
    found = epochs(folder, is_distributed=True, num_workers=2, timeout=60)
    torch.distributed.destroy_process_group()
    return found


if __name__ == "__main__":
    warnings.filterwarnings("error", ".*not writable")
    print(json.dumps({"loaders": loaders, "rank": one_rank}[sys.argv[1]](*sys.argv[2:])))
