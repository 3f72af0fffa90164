"""What the benchmarks share: the standard pipeline, timing, and runs in a process of their own."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from itertools import cycle, islice
from pathlib import Path
from types import ModuleType
from typing import Any

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PILLOW_SIMD = Path(__file__).parents[1] / "build" / "pillow-simd"
DATA = Path(os.environ.get("FASTLOAD_DATA", Path(__file__).parents[2] / "shared" / "data"))


def repeated(values: Iterable[Any], count: int) -> list[Any]:
    return list(islice(cycle(values), count))


class Mapped:
    """A dataset of `load(source)` and the index."""

    def __init__(self, load: Callable[[Any], Any], sources: list[Any]) -> None:
        self.load, self.sources = load, sources

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.load(self.sources[index]), index


def open_rgb(path: str) -> Any:
    from PIL import Image  # late, so that a benchmark can put pillow-simd first

    return Image.open(path).convert("RGB")


def finished(module: ModuleType, steps: list[Any], dtype: Any = None) -> Any:
    """The steps, then a normalised tensor of float32 or `dtype`, unless that is uint8."""
    import torch

    floats = [module.ToDtype(dtype or torch.float32, scale=True), module.Normalize(MEAN, STD)]
    return module.Compose([*steps, module.ToImage(), *floats * (dtype != torch.uint8)])


def pipeline(module: ModuleType, workload: str = "train") -> Any:
    """The same steps from `fastload.transforms` or from torchvision's `v2`."""
    if workload == "train":
        return finished(module, [module.RandomResizedCrop(224), module.RandomHorizontalFlip()])
    return finished(module, [module.Resize(256), module.CenterCrop(224)])


def rate(loader: Iterable[Any]) -> float:
    """Samples a second over one pass."""
    start = time.perf_counter()
    count = sum(len(batch[0]) for batch in loader)
    return count / (time.perf_counter() - start)


def run_again(*arguments: str, **environment: str) -> Any:
    """Runs this script anew with more arguments, and returns the JSON that it prints last."""
    command = [sys.executable, *sys.argv, *arguments]
    printed = subprocess.check_output(command, text=True, env={**os.environ, **environment})
    return json.loads(printed.splitlines()[-1])
