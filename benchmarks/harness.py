"""What the benchmarks share: the standard pipeline, timing, and runs in a process of their own."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path
from types import ModuleType
from typing import Any

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PILLOW_SIMD = Path(__file__).parents[1] / "build" / "pillow-simd"
DATA = Path(os.environ.get("FASTLOAD_DATA", Path(__file__).parents[2] / "shared" / "data"))


def repeated(values: Iterable[Any], count: int) -> list[Any]:
    return list(islice(cycle(values), count))


def pipeline(module: ModuleType, workload: str = "train") -> Any:
    """The same steps from `fastload.transforms` or from torchvision's `v2`."""
    import torch

    steps = {
        "train": [module.RandomResizedCrop(224), module.RandomHorizontalFlip()],
        "eval": [module.Resize(256), module.CenterCrop(224)],
    }[workload]
    finish = [
        module.ToImage(),
        module.ToDtype(torch.float32, scale=True),
        module.Normalize(MEAN, STD),
    ]
    return module.Compose(steps + finish)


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
