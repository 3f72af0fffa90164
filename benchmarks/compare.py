"""fastload beside DataLoader on your own folder: samples a second, memory and open files.

Each loader runs in a process of its own, in turns, on files that are in the page cache. "first" is
a new loader's first epoch and "later" the median of the next three.
"""

import argparse
import json
import random
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import psutil
from harness import PILLOW_SIMD, Mapped, open_rgb, pipeline, rate, repeated, run_again
from PIL import Image

import fastload as fl
from fastload.native.host import default_threads
from fastload.sources.listing import all_images


def make_loader(options: argparse.Namespace, paths: list[str]) -> Iterable[Any]:
    shared = {"batch_size": options.batch_size, "shuffle": True, "num_workers": options.threads}
    if options.one == "fastload":
        source = fl.Files(paths, range(len(paths)))
        return fl.Loader(source, transform=pipeline(fl.transforms, options.workload), **shared)

    import torch
    from torchvision.transforms import v2

    assert ("simd" in options.one) == ("post" in Image.__version__), "the wrong Pillow is in use"
    transform = pipeline(v2, options.workload)
    dataset = Mapped(lambda path: transform(open_rgb(path)), paths)
    pin = torch.cuda.is_available()
    return torch.utils.data.DataLoader(dataset, persistent_workers=True, pin_memory=pin, **shared)


def measure(options: argparse.Namespace) -> dict[str, float]:
    paths = all_images(options.folder)
    random.Random(0).shuffle(paths)
    paths = repeated(paths, options.samples)
    for path in set(paths):
        Path(path).read_bytes()
    loader = make_loader(options, paths)
    first, *later = (rate(loader) for _ in range(4))
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {
        "first": first,
        "later": statistics.median(later),
        "memory MB": sum(process.memory_full_info().pss for process in family) / 1e6,
        "processes": len(family),
        "open files": sum(process.num_fds() for process in family),
    }


def compare(options: argparse.Namespace) -> None:
    installed = "pillow-simd" if "post" in Image.__version__ else "Pillow"
    contenders: dict[str, dict[str, str]] = {"fastload": {}, f"DataLoader, {installed}": {}}
    if (options.pillow_simd / "PIL").is_dir():
        contenders["DataLoader, pillow-simd"] = {"PYTHONPATH": str(options.pillow_simd)}
    elif installed == "Pillow":
        print("pillow-simd is left out: `make pillow-simd` builds it.")
    rounds = [
        {name: run_again("--one", name, **environment) for name, environment in contenders.items()}
        for _ in range(options.rounds)
    ]
    columns = rounds[0]["fastload"]
    print(f"{options.workload + ', samples a second':28}" + "".join(f"{c:>12}" for c in columns))
    for name in contenders:
        medians = (statistics.median(results[name][c] for results in rounds) for c in columns)
        print(f"{name:28}" + "".join(f"{value:12.0f}" for value in medians))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="images at any depth")
    parser.add_argument("--workload", choices=["train", "eval"], default="train")
    parser.add_argument("--samples", type=int, default=3008, help="in an epoch")
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--threads", type=int, default=default_threads())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pillow-simd", type=Path, default=PILLOW_SIMD, help="where it is built")
    parser.add_argument("--one", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.one:
        print(json.dumps(measure(given)))
    else:
        compare(given)
