"""Trains a small segmenter: python examples/segmentation.py [FOLDER CLASSES].

FOLDER has a subfolder for each sample, with image.jpg and labels.png in it.
"""

import itertools
import sys
import tempfile

import torch
from torch import nn

import fastload as fl
from fastload import transforms as T
from fastload.cli import shapes

IGNORE = 255


def train(folder: str, classes: int) -> None:
    torch.manual_seed(0)
    source = fl.SegmentationFolder(folder, "{id}/image.jpg", "{id}/labels.png", mask_fill=IGNORE)
    transform = T.Compose(
        [
            T.Resize((48, 48)),  # not random, so the cache keeps its result
            T.RandomAffine(15, (0.1, 0.1), (0.75, 1.25), interpolation="bilinear"),
            T.RandomChoice([T.ColorJitter(0.4, 0.4), T.GaussianBlur(5)], p=[0.7, 0.3]),
            T.Normalize(0.45, 0.25),
        ]
    )
    loader = fl.Loader(source, 16, shuffle=True, transform=transform, cache="1GB")

    layers: list[nn.Module] = []
    for inputs, reach in [(3, 1), (12, 2), (12, 4)]:
        layers += [nn.Conv2d(inputs, 12, 3, padding=reach, dilation=reach), nn.ReLU()]
    model = nn.Sequential(*layers, nn.Conv2d(12, classes, 1))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
    for step, (images, masks) in enumerate(itertools.islice(loader.forever(), 101)):
        loss = nn.functional.cross_entropy(model(images), masks, ignore_index=IGNORE)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 20 == 0:
            print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        train(sys.argv[1], int(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as drawn:
            shapes.write_pairs(drawn, 200, (120, 90))
            train(drawn, 1 + len(shapes.CORNERS))
