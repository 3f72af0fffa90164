"""Write a contact sheet of augmented samples, with their masks, boxes and keypoints."""

from __future__ import annotations

import argparse
from pathlib import Path

import fastload as fl
from fastload import transforms as T
from fastload.cli import layout


def configure(parser: argparse.ArgumentParser) -> None:
    layout.configure(parser)
    parser.add_argument("--out", "-o", type=Path, default=Path("preview.png"))
    parser.add_argument("--count", type=int, default=16)
    parser.add_argument("--seed", type=int, default=0)


def run(options: argparse.Namespace) -> None:
    steps = [T.RandomResizedCrop(256, (0.4, 1)), T.RandomHorizontalFlip(), T.ColorJitter(0.2, 0.2)]
    loader = fl.Loader(
        layout.source(options),
        shuffle=True,
        seed=options.seed,
        transform=T.Compose(steps),
        output="numpy",
        on_error="skip",
    )
    loader.preview(options.count).save(options.out)
    print(options.out)
