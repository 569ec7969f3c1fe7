"""Trains a small PyTorch model to find the balloon, the kite and the boat in the demo's clips.

augbeam demo --folder demo
python examples/train_pytorch.py demo/out
"""

import argparse

import torch
from torch import nn
from torch.utils.data import DataLoader

import augbeam

CLASSES = 3
RECIPE = [{"Fliplr": 0.5}, {"Affine": {"translate_percent": [-0.05, 0.05]}}]


def train(folder: str, epochs: int) -> None:
    torch.manual_seed(0)
    clips = augbeam.Dataset(folder, recipe=RECIPE, seed=0, size=(64, 64), fit="letterbox")
    loader = DataLoader(clips, batch_size=4, shuffle=True, num_workers=2, persistent_workers=True)
    model = nn.Sequential(
        *(nn.Sequential(nn.LazyConv2d(filters, 3, stride=2), nn.ReLU()) for filters in (16, 32, 32)),
        nn.Flatten(),
        nn.LazyLinear(64),
        nn.ReLU(),
        nn.Linear(64, CLASSES * 4),
        nn.Sigmoid(),
        nn.Unflatten(1, (CLASSES, 4)),  # the demo has at most one object of each class in a frame
    )
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    for epoch in range(1, epochs + 1):
        total = 0.0
        for batch in loader:
            frames = {name: batch[name][batch["frame_mask"]] for name in ("image", "boxes", "labels", "box_mask")}
            predicted = model(frames["image"].permute(0, 3, 1, 2) / 127.5 - 1)
            frame, row = frames["box_mask"].nonzero(as_tuple=True)
            loss = nn.functional.l1_loss(
                predicted[frame, frames["labels"][frame, row] - 1], frames["boxes"][frame, row]
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a small model on the output of `augbeam demo`.")
    parser.add_argument("folder", help="the demo's output folder")
    parser.add_argument("--epochs", type=int, default=20)
    train(**vars(parser.parse_args()))
