"""Memory beyond imports: over 50 epochs, and for sources of 1.3 million paths."""

import argparse
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import psutil
from harness import DATA, pipeline, run_again

import fastload as fl
from fastload.sources.listing import all_images

CLASSES, FILES_A_CLASS = 1000, 1300
TRAIN = pipeline(fl.transforms)


def megabytes() -> float:
    return psutil.Process().memory_info().rss / 1e6


def over_epochs(folder: str) -> str:
    before = megabytes()
    loader = fl.Loader(fl.Files(all_images(folder)), 64, True, transform=TRAIN)
    peaks = [max(megabytes() for _ in loader) - before for _ in range(50)]
    buffers = (loader.prefetch_factor + 2) * 64 * 3 * 224 * 224 * 4 / 1e6
    return (
        f"at most {max(peaks[:10]):.0f} MB in epochs 1 to 10 and {max(peaks[10:]):.0f} MB in 11 to "
        f"50, where batches may take {buffers:.0f} MB"
    )


def first_batch(kind: str, tree: str) -> str:
    """The memory includes the paths themselves, and leaves out the batches."""
    before = megabytes()
    paths = paths_in(tree) if kind == "Files" else []
    start = time.perf_counter()
    source = fl.Files(paths, range(len(paths))) if paths else fl.ImageFolder(tree)
    batches = iter(fl.Loader(source, 4, True, transform=TRAIN))
    next(batches)
    seconds = time.perf_counter() - start
    return f"{len(source)} paths, first batch after {seconds:.2f} s, {megabytes() - before:.0f} MB"


def paths_in(tree: str) -> list[str]:
    return [
        f"{tree}/n{c:08}/n{c:08}_{i:05}.JPEG" for c in range(CLASSES) for i in range(FILES_A_CLASS)
    ]


def plant(tree: str, photo: str) -> None:
    """Hard links, so that the files take no room."""
    for number, path in enumerate(paths_in(tree)):
        if number % FILES_A_CLASS == 0:
            Path(path).parent.mkdir()
            original = shutil.copyfile(photo, path)
        else:
            os.link(original, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=str(DATA / "photos"))
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        print(json.dumps(first_batch(*options.one)))
    else:
        print("Epochs:", over_epochs(options.folder))
        with tempfile.TemporaryDirectory() as planted:
            plant(planted, all_images(options.folder)[0])
            for name in ("Files", "ImageFolder"):
                print(f"{name}:", run_again("--one", name, planted))
