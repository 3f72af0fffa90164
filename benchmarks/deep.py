"""Many-band TIFF tiles and 16-bit PNG slices, cropped, flipped and normalised, beside DataLoader.

The files are made from the photos in FASTLOAD_DATA, with a sensor's grain in their low bits.
"""

import argparse
import functools
import random
import statistics
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np
import tifffile
import torch
from harness import DATA, Mapped, rate, repeated

import fastload as fl
from fastload import transforms as T

FILES, BATCH = 48, 32


class Case(NamedTuple):
    bands: int
    side: int
    crop: int
    samples: int
    options: dict[str, Any] | None = None  # tifffile's; None is a PNG
    resizes: bool = False


CHUNKY = {"photometric": "minisblack", "planarconfig": "contig"}
PLANAR = {"photometric": "minisblack", "planarconfig": "separate"}
CASES = {
    "13 bands, 64": Case(13, 64, 56, 4096, CHUNKY),
    "13 bands, 256": Case(13, 256, 224, 768, CHUNKY),
    "13 bands, 256, planar": Case(13, 256, 224, 768, PLANAR),
    "13 bands, 256, deflate": Case(13, 256, 224, 384, {**CHUNKY, "compression": "zlib"}),
    "13 bands, 256, LZW": Case(13, 256, 224, 256, {**CHUNKY, "compression": "lzw", "predictor": 2}),
    "13 bands, 256, zstd": Case(13, 256, 224, 384, {**CHUNKY, "compression": "zstd"}),
    "13 bands, 512, tiled deflate": Case(
        13, 512, 224, 192, {**CHUNKY, "compression": "zlib", "predictor": 2, "tile": (128, 128)}
    ),
    "13 bands, 256, resized": Case(13, 256, 224, 512, CHUNKY, resizes=True),
    "PNG, 256": Case(1, 256, 224, 4096),
    "PNG, 512": Case(1, 512, 448, 1024),
    "PNG, 512, resized": Case(1, 512, 224, 1024, resizes=True),
}


def write_files(case: Case, folder: str) -> list[str]:
    rng, paths = np.random.default_rng(0), []
    for number, photo in enumerate(sorted(DATA.glob("photos/*/*"))[:FILES]):
        colours = cv2.resize(cv2.imread(str(photo)), (case.side, case.side))
        values = colours @ rng.dirichlet([1, 1, 1], case.bands).T * 15
        pixels = (values + rng.normal(40, 6, values.shape)).astype(np.uint16)
        if case.options is None:
            paths.append(f"{folder}/{number}.png")
            cv2.imwrite(paths[-1], pixels)
        else:
            paths.append(f"{folder}/{number}.tif")
            array = pixels.transpose(2, 0, 1) if case.options == PLANAR else pixels
            tifffile.imwrite(paths[-1], array, **case.options)
    return repeated(paths, case.samples)


def peer_sample(case: Case, path: str) -> torch.Tensor:
    """It crops first, and does its arithmetic in place."""
    if case.options is None:
        planes = cv2.imread(path, cv2.IMREAD_UNCHANGED)[None]
    else:
        planes = tifffile.imread(path, maxworkers=1)
        planes = planes if case.options == PLANAR else planes.transpose(2, 0, 1)
    side = int(case.side * random.uniform(0.5, 1) ** 0.5) if case.resizes else case.crop
    top, left = (random.randint(0, case.side - side) for _ in range(2))
    planes = planes[:, top : top + side, left : left + side][..., :: random.choice([1, -1])]
    image = torch.from_numpy(planes.astype(np.float32, order="C"))
    if case.resizes:
        size = case.crop, case.crop
        image = torch.nn.functional.interpolate(image[None], size, mode="bilinear", antialias=True)[
            0
        ]
    return image.sub_(torch.full((case.bands, 1, 1), 1500.0)).div_(900.0)


def loaders(case: Case, paths: list[str]) -> dict[str, Callable[[], Any]]:
    crop = T.RandomCrop(case.crop)
    if case.resizes:
        crop = T.RandomResizedCrop(case.crop, (0.5, 1), (1, 1))
    normalize = T.Normalize([1500] * case.bands, 900)
    transform = T.Compose([crop, T.RandomHorizontalFlip(), T.ToDtype("float32"), normalize])
    source = fl.Files(paths, range(len(paths)), mode="unchanged")
    dataset = Mapped(functools.partial(peer_sample, case), paths)
    peer = functools.partial(torch.utils.data.DataLoader, dataset, BATCH, True)
    return {
        "fastload": lambda: fl.Loader(source, BATCH, True, transform=transform),
        "no workers": peer,
        "workers": lambda: peer(num_workers=fl.Loader([0]).num_threads, persistent_workers=True),
    }


def main(words: list[str], rounds: int) -> None:
    print(f"{'samples a second':30} {'first':>7} {'peer':>7} {'':>6} {'later':>7} {'peer':>7}")
    for name, case in CASES.items():
        if words and not any(word in name for word in words):
            continue
        with tempfile.TemporaryDirectory() as folder:
            makers = loaders(case, write_files(case, folder))
            rates: dict[str, list[tuple[float, float]]] = {key: [] for key in makers}
            for _ in range(rounds):
                for key, make in makers.items():
                    loader = make()
                    rates[key].append((rate(loader), rate(loader)))
        line = f"{name:30}"
        for epoch in (0, 1):
            ours, *peers = (statistics.median(one[epoch] for one in rates[key]) for key in makers)
            line += f" {ours:7.0f} {max(peers):7.0f} {ours / max(peers):5.1f}x"
        print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="run only the cases with one of these in their name"
    )
    parser.add_argument("--rounds", type=int, default=3)
    main(**vars(parser.parse_args()))
