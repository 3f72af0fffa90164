"""The sample that the user's Python is loading on this thread, and its generator."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")
Keys: TypeAlias = Sequence[int] | NDArray[np.uint64]
Blame: TypeAlias = Callable[[Exception, Any], Any]


class _Current(threading.local):
    # The keys of the items being mapped, the results so far, and the generators asked for.
    progress: tuple[Keys, list[Any], dict[int, np.random.Generator]] | None = None


_current = _Current()


def is_loading() -> bool:
    return _current.progress is not None


def rng() -> np.random.Generator:
    """A NumPy generator for the sample being loaded, fixed by the seed, epoch and position.

    It is repeatable on any thread. Outside a loader it is seeded from `np.random`.
    """
    if _current.progress is None:
        return np.random.default_rng(np.random.randint(2**63 - 1, dtype=np.int64))
    keys, results, generators = _current.progress
    if len(results) not in generators:
        generators[len(results)] = np.random.default_rng(int(keys[len(results)]))
    return generators[len(results)]


def each_with_key(
    function: Callable[[Any], Result], items: Sequence[Any], keys: Keys, blame: Blame | None = None
) -> list[Result]:
    results: list[Result] = []
    before, _current.progress = _current.progress, (keys, results, {})
    try:
        results.extend(map(function, items))  # which appends as it goes
        if len(results) < len(items):
            raise RuntimeError("StopIteration was raised, which would have cut the batch short")
    except Exception as error:
        if blame:
            blame(error, items[len(results)])
        raise
    finally:
        _current.progress = before
    return results
