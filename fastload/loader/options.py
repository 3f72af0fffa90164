"""Checking a loader's options, and the defaults that depend on others."""

from __future__ import annotations

import operator
import os
import warnings
from collections.abc import Callable
from typing import Any

from fastload.batching.stacking import Ragged
from fastload.libraries import _torch
from fastload.libraries.delivery import Output
from fastload.sources.coco.source import Coco
from fastload.sources.source import sources_in


class _Fixed(AttributeError, ValueError):
    """The second is what `DataLoader` raises."""


def fixed(name: str, get: Callable[[Any], Any]) -> Any:
    def refuse(loader: object, value: object) -> None:
        cure = "make a new loader" + ", or for endless batches use forever()" * ("sampler" in name)
        raise _Fixed(f"{name} attribute should not be set after Loader is initialized: {cure}")

    return property(get, refuse)


def check_dataset(dataset: object) -> None:
    if isinstance(dataset, str | bytes | os.PathLike):
        path = os.fsdecode(dataset)
        raise TypeError(
            f"dataset must not be a path: use fl.Files({path!r}) for a flat folder of images, "
            f"fl.ImageFolder({path!r}) for class folders, or fl.Tars({path!r}) for shards"
        )
    if not any(hasattr(dataset, name) for name in ("__getitem__", "__getitems__", "__iter__")):
        raise TypeError(f"dataset must have __getitem__ or __iter__, which {dataset!r:.80} lacks")


def checked_ragged(ragged: Ragged | None, dataset: Any) -> Ragged:
    ragged = ragged or ("list" if sources_in(dataset, Coco) else "raise")
    if ragged not in ("raise", "list", "pad"):
        raise ValueError(f"ragged must be 'raise', 'list' or 'pad', not {ragged!r}")
    return ragged


def at_least(least: int, name: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return operator.index(value)


def checked_prefetch(given: int | None, has_batch_sampler: bool) -> int | None:
    """None leaves it to `prefetch_for`, which needs a batch size."""
    if given is None:
        return 2 if has_batch_sampler else None
    return at_least(1, "prefetch_factor", given)


def prefetch_for(given: int | None, batch_size: int, threads: int) -> int:
    return given or 1 + -(-threads // batch_size)


def checked_device(device: Any, output: Output) -> Any:
    if device is None:
        return None
    if output == "numpy":
        raise ValueError("device= needs output='torch'")
    device = _torch.module().device(device)
    if device.type == "cuda" and not _torch.module().cuda.is_available():
        raise RuntimeError(f"device is {str(device)!r}, but CUDA is not available")
    return device


def will_pin(wanted: bool | None, output: Output) -> bool:
    if wanted and output == "numpy":
        raise ValueError("pin_memory=True needs output='torch'")
    possible = output == "torch" and wanted is not False and _torch.can_pin()
    if wanted and not possible:
        warnings.warn("pin_memory=True has no effect: CUDA is not available", stacklevel=3)
    return possible
