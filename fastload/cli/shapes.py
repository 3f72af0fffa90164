"""A small data set of drawn shapes, for the demo and the examples."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

CORNERS = {"disc": 60, "square": 4, "triangle": 3}


def scene(shape: str, size: tuple[int, int], seed: int) -> tuple[Image.Image, Image.Image]:
    """A bright shape on a dark, grainy background, and a mask that is 255 on the shape."""
    rng = np.random.default_rng(seed)
    photo = Image.fromarray(rng.integers(0, 130, (4, 5, 3), np.uint8))
    photo = photo.resize(size, Image.Resampling.BICUBIC)
    mask = Image.new("L", size)
    x, y = (int(rng.uniform(0.4, 0.6) * side) for side in size)
    circle = x, y, int(rng.uniform(0.22, 0.36) * min(size))
    ImageDraw.Draw(mask).regular_polygon(circle, CORNERS[shape], rng.uniform(0, 360), fill=255)
    photo.paste(tuple(rng.integers(140, 256, 3).tolist()), mask=mask)
    grain = rng.integers(-14, 15, (size[1], size[0], 1))
    return Image.fromarray((np.asarray(photo) + grain).clip(0, 255).astype(np.uint8)), mask


def write_pairs(folder: str | Path, count: int, size: tuple[int, int] = (500, 375)) -> None:
    """Writes `folder/<number>/image.jpg` and `labels.png`, which has 0 or the shape's number."""
    for number in range(count):
        label = number % len(CORNERS)
        photo, mask = scene(list(CORNERS)[label], size, number)
        sample = Path(folder, f"{number:05}")
        sample.mkdir(parents=True, exist_ok=True)
        photo.save(sample / "image.jpg", quality=92)
        mask.point([0] + [label + 1] * 255).save(sample / "labels.png")


def write_classes(folder: str | Path, count: int, size: tuple[int, int] = (500, 375)) -> None:
    """Writes `folder/<shape>/<number>.jpg`."""
    for number in range(count):
        shape = list(CORNERS)[number % len(CORNERS)]
        Path(folder, shape).mkdir(parents=True, exist_ok=True)
        scene(shape, size, number)[0].save(Path(folder, shape, f"{number:05}.jpg"), quality=92)
