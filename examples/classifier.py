"""Trains a small classifier: python examples/classifier.py [FOLDER with a subfolder a class]."""

import sys
import tempfile

import torch
from torch import nn

import fastload as fl
from fastload import transforms as T
from fastload.cli import shapes


def block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU())


def train(folder: str) -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    source = fl.ImageFolder(folder)
    transform = T.Compose(
        [T.RandomResizedCrop(48, (0.6, 1)), T.RandomHorizontalFlip(), T.Normalize(0.45, 0.25)]
    )
    loader = fl.Loader(source, batch_size=32, shuffle=True, transform=transform)

    features = [block(3, 16), block(16, 32), block(32, 64), nn.AdaptiveMaxPool2d(1), nn.Flatten()]
    model = nn.Sequential(*features, nn.Linear(64, len(source.classes))).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    for epoch in range(12):
        total = 0.0
        for images, labels in loader:
            scores = model(images.to(device, non_blocking=True))
            loss = nn.functional.cross_entropy(scores, labels.to(device, non_blocking=True))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.3f}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        train(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as drawn:
            shapes.write_classes(drawn, 480, (120, 90))
            train(drawn)
