"""Load a folder's images beside torch's DataLoader, and write a contact sheet."""

from __future__ import annotations

import argparse
import importlib.util
import os
import random
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

import fastload as fl
from fastload import transforms as T
from fastload.cli import shapes
from fastload.sources.listing import all_images

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BATCH_SIZE = 64


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", help="images at any depth (default: drawn ones)")
    parser.add_argument("--samples", type=int, default=2048, help="to load with each loader")
    parser.add_argument("--sheet", type=Path, default=Path("out/contact_sheet.jpg"))


def run(options: argparse.Namespace) -> None:
    if options.samples < 1:
        raise ValueError("--samples must be at least 1")
    with tempfile.TemporaryDirectory() as drawn:
        if not options.folder:
            shapes.write_classes(drawn, min(options.samples, 96))
        paths = all_images(os.path.expanduser(options.folder or drawn))
        paths = random.choices(paths, k=options.samples)
        _write_sheet(paths[:32], options.sheet)
        for path in set(paths):  # so that both loaders find them in the page cache
            Path(path).read_bytes()
        _compare(paths)
    print(f"Contact sheet: {options.sheet}")


def _write_sheet(paths: list[str], sheet: Path) -> None:
    augment = T.Compose([T.RandomResizedCrop(160), T.RandomHorizontalFlip()])
    sheet.parent.mkdir(parents=True, exist_ok=True)
    fl.Loader(fl.Files(paths), transform=augment, output="numpy").preview(len(paths)).save(sheet)


def _compare(paths: list[str]) -> None:
    train = T.Compose([T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.Normalize(MEAN, STD)])
    with fl.Loader(fl.Files(paths), BATCH_SIZE, transform=train) as loader:
        print(f"RandomResizedCrop(224), flip and normalise, on {loader.num_threads} CPUs")
        ours = _rate("fastload", loader, len(paths))
    print(f"fastload    {ours:6.0f} samples a second")
    if not importlib.util.find_spec("torchvision"):
        print("Install torchvision to see DataLoader beside it.")
        return
    from torch.utils.data import DataLoader

    dataset: Any = _PillowDataset(paths)
    batches = DataLoader(dataset, BATCH_SIZE, num_workers=loader.num_threads)
    theirs = _rate("DataLoader", batches, len(paths))
    print(f"DataLoader  {theirs:6.0f} samples a second; fastload is {ours / theirs:.1f}x")


def _rate(name: str, batches: Iterable[Any], total: int) -> float:
    with tqdm(desc=name, total=total, unit=" images", leave=False) as progress:
        start = time.perf_counter()
        for batch in batches:
            progress.update(len(batch[0]))
        return total / (time.perf_counter() - start)


class _PillowDataset:
    def __init__(self, paths: list[str]) -> None:
        import torch
        from torchvision.transforms import v2

        self._paths = paths
        self._transform = v2.Compose(
            [
                v2.RandomResizedCrop(224),
                v2.RandomHorizontalFlip(),
                v2.ToImage(),
                v2.ToDtype(torch.float32, scale=True),
                v2.Normalize(MEAN, STD),
            ]
        )

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> tuple[Any]:
        return (self._transform(Image.open(self._paths[index]).convert("RGB")),)
