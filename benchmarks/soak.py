"""Memory, threads and descriptors under 1% bad files, early breaks and new loaders."""

import argparse
import itertools
import logging
import random
import tempfile
import time
from pathlib import Path

import psutil
from harness import DATA, repeated

import fastload as fl
from fastload import transforms as T
from fastload.sources.listing import all_images


def one_loader(paths: list[str], rng: random.Random) -> int:
    loader = fl.Loader(
        fl.Files(paths, range(len(paths))),
        32,
        shuffle=True,
        transform=T.Compose([T.RandomResizedCrop(128), T.ToTensor()]),
        on_error=rng.choice(["skip", "replace"]),
        cache=rng.choice([None, "20MB"]),
        output="numpy",
    )
    passes = (itertools.islice(loader, rng.randrange(1, 2 * len(loader))) for _ in range(3))
    return sum(len(labels) for batches in passes for _, labels in batches)


def main(photos: str, minutes: float) -> None:
    seconds, paths = 60 * minutes, repeated(all_images(photos), 500)
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        for at in range(0, len(paths), 100):
            data = Path(paths[at]).read_bytes()
            paths[at] = f"{folder}/{at}.jpg"
            Path(paths[at]).write_bytes(data[: len(data) * at // len(paths)])
        process, rng, start, samples = psutil.Process(), random.Random(0), time.monotonic(), 0
        for tenth in range(1, 11):
            while time.monotonic() - start < seconds * tenth / 10:
                samples += one_loader(paths, rng)
            print(
                f"{time.monotonic() - start:4.0f} s {samples:9,} samples "
                f"{process.memory_info().rss / 1e6:4.0f} MB {process.num_threads()} threads "
                f"{process.num_fds()} descriptors",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="?", default=str(DATA / "photos"))
    parser.add_argument("--minutes", type=float, default=15)
    main(**vars(parser.parse_args()))
