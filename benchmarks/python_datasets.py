"""Python datasets beside DataLoader, and beside fastload's own sources, in samples a second."""

import argparse
import collections
import functools
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torchvision
from harness import DATA, Mapped, open_rgb, pipeline, repeated
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.transforms import v2

import fastload as fl
from fastload.native.host import default_threads
from fastload.sources.listing import all_images

sys.path.append(str(Path(__file__).parents[1] / "examples"))

from feature_memory import Clips
from records import Records

THREADS = default_threads()


def race(title: str, loaders: dict[str, Iterable[Any]], samples: int, rounds: int) -> None:
    """Ratios are to the first loader, within each round."""
    rates: dict[str, list[float]] = {name: [] for name in loaders}
    for _ in range(rounds + 1):
        for name, loader in loaders.items():
            start = time.perf_counter()
            for _ in loader:
                pass
            rates[name].append(samples / (time.perf_counter() - start))
    print(title)
    for name, own in rates.items():
        ratio = np.median(np.divide(own, next(iter(rates.values())))[1:])
        print(f"  {name:44}{statistics.median(own[1:]):9.0f}{ratio:8.2f}x")


class OnThread:
    """Off the main thread nothing is seeded, which leaves the loader's own cost."""

    def __init__(self, loader: Iterable[Any]) -> None:
        self._loader = loader

    def __iter__(self) -> Iterator[Any]:
        with ThreadPoolExecutor(1) as thread:
            return iter(thread.submit(collections.deque, self._loader, 0).result())


def beside_no_workers(dataset: Any, batch_size: int) -> dict[str, Iterable[Any]]:
    return {
        "DataLoader, no workers": DataLoader(dataset, batch_size, shuffle=True),
        "fastload": fl.Loader(dataset, batch_size, shuffle=True),
        "fastload, without seeding": OnThread(fl.Loader(dataset, batch_size, shuffle=True)),
    }


def fixed_cost(rounds: int) -> None:
    dataset = Mapped(lambda tensor: tensor, [torch.zeros(8)] * 20_000)
    race("Batches of one tiny sample", beside_no_workers(dataset, 1), len(dataset), rounds)


def records(rounds: int) -> None:
    """With workers, DataLoader runs out of descriptors on these."""
    dataset = Records(640)
    for row in dataset.rows:  # default_collate cannot mix these with floats
        row["angle"] = 0.0 if row["angle"] == "na" else row["angle"]
    loaders = {
        "DataLoader, no workers": DataLoader(dataset, 32),
        "fastload": fl.Loader(dataset, 32),
    }
    race("Records", loaders, len(dataset), rounds)


def feature_memory(rounds: int) -> None:
    dataset = Clips(100_000)
    dataset.memory = {index: torch.zeros(128) for index in range(len(dataset))}
    start = time.perf_counter()
    next(iter(fl.Loader(dataset, 32, shuffle=True)))
    title = f"Feature memory (first batch after {(time.perf_counter() - start) * 1000:.1f} ms)"
    dataset.count = 10_000
    loaders = {
        **beside_no_workers(dataset, 32),
        "DataLoader, 2 workers": DataLoader(dataset, 32, shuffle=True, num_workers=2),
    }
    race(title, loaders, len(dataset), rounds)


def translated(paths: list[str], rounds: int) -> None:
    with tempfile.TemporaryDirectory() as root:
        Path(root, "class").mkdir()
        for number, path in enumerate(paths):
            Path(root, "class", f"{number}.jpg").symlink_to(Path(path).resolve())
        source, ours = fl.ImageFolder(root), pipeline(fl.transforms)
        theirs = torchvision.datasets.ImageFolder(root, pipeline(v2))
        typed = Mapped(fl.Image, [path for path, _ in theirs.samples])
        loaders = {
            "fl.ImageFolder": fl.Loader(source, 64, True, transform=ours),
            "torchvision's ImageFolder and transforms": fl.Loader(theirs, 64, True),
            "a dataset that returns fl.Image": fl.Loader(typed, 64, True, transform=ours),
        }
        race("The same photos through fastload", loaders, len(paths), rounds)


def with_pillow(path: str) -> Any:
    return np.asarray(open_rgb(path).resize((224, 224), Image.BILINEAR))


def with_opencv(path: str) -> Any:
    return cv2.resize(cv2.imread(path), (224, 224), interpolation=cv2.INTER_AREA)


def thread_safe(paths: list[str], rounds: int) -> None:
    for load in (with_pillow, with_opencv):
        dataset = Mapped(load, paths)
        loaders = {
            f"DataLoader, {THREADS} workers": DataLoader(
                dataset, 64, num_workers=THREADS, persistent_workers=True
            ),
            "fastload, thread_safe=True": fl.Loader(dataset, 64, thread_safe=True),
        }
        race(f"A dataset that works {load.__name__.replace('_', ' ')}", loaders, len(paths), rounds)


def ssd(rounds: int) -> None:
    """On FASTLOAD_DATA's `coco`. Photos keep their sizes, since the model resizes them."""
    files = DATA / "coco/val2017", DATA / "coco/annotations/instances_val2017.json"
    if not files[1].exists():
        return

    def recipe(module: Any) -> Any:
        steps = [
            module.RandomPhotometricDistort(),
            module.RandomZoomOut((123, 117, 104)),
            module.RandomIoUCrop(),
        ]
        steps += [module.RandomHorizontalFlip(), module.SanitizeBoundingBoxes(), module.ToImage()]
        return module.Compose([*steps, module.ToDtype(torch.float32, scale=True)])

    ours = fl.Coco(*files)
    theirs = torchvision.datasets.CocoDetection(*files, transforms=recipe(v2))
    theirs = torchvision.datasets.wrap_dataset_for_transforms_v2(theirs)
    # torchvision's crop refuses a photo with no objects.
    annotated = {
        at: target["image_id"].array.item()
        for at, (_, target) in enumerate(ours)
        if len(target["labels"].array)
    }
    order = repeated(annotated, 192 * THREADS)
    their_order = [theirs.ids.index(annotated[at]) for at in order]
    loaders = {
        f"DataLoader, {THREADS} workers": DataLoader(
            theirs,
            16,
            sampler=their_order,
            num_workers=THREADS,
            persistent_workers=True,
            collate_fn=tuple,
        ),
        "fastload": fl.Loader(ours, 16, sampler=order, transform=recipe(fl.transforms)),
    }
    race("The SSD recipe on COCO", loaders, len(order), rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=str(DATA / "photos"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--only", nargs="+", help="fixed, records, features, translated, thread_safe, ssd"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cv2.setNumThreads(0)
    photos = repeated(all_images(options.folder), 512 * THREADS)
    races = {
        "fixed": fixed_cost,
        "records": records,
        "features": feature_memory,
        "translated": functools.partial(translated, photos),
        "thread_safe": functools.partial(thread_safe, photos),
        "ssd": ssd,
    }
    for name in options.only or races:
        races[name](options.rounds)
