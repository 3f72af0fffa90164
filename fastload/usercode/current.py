"""The sample that the user's Python is loading on this thread, and its generator."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from fastload import _core


class _Current(threading.local):
    call: _core.Call | None = None
    transformed_in: int | None = None  # the key of the last call that used an fl.Image as a PIL one
    recorder: Any = None  # of fastload.deferral, while pixel work is being recorded


current = _Current()


def rng() -> np.random.Generator:
    """A NumPy generator for the sample being loaded, fixed by the seed, epoch and position.

    It is repeatable on any thread. Outside a loader it is seeded from `np.random`.
    """
    if (call := current.call) is None:
        return np.random.default_rng(np.random.randint(2**63 - 1, dtype=np.int64))
    if call.rng is None:
        call.rng = np.random.default_rng(call.key)
    return call.rng
