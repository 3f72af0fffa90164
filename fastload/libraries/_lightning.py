"""Lightning's `overfit_batches`, which turns a shuffle off by making a `DataLoader` anew."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any


def teach(kind: type, with_sampler: Callable[[Any, Any], Any]) -> None:
    """It has no hook for loaders of other kinds, and refuses them."""
    for package in ("lightning.pytorch", "pytorch_lightning"):
        connector: Any = sys.modules.get(f"{package}.trainer.connectors.data_connector")
        if connector and not hasattr(update := connector._update_dataloader, "register"):
            remake = functools.singledispatch(update)
            remake.register(kind, lambda loader, sampler, mode=None: with_sampler(loader, sampler))
            connector._update_dataloader = remake
