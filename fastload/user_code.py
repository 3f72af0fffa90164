"""Running the user's Python: on which thread, with which random numbers, and for how long."""

from __future__ import annotations

import random
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from fastload import _core, _torch
from fastload.errors import PythonBottleneck
from fastload.threads import Threads

Result = TypeVar("Result")

_NOTICE_AFTER = 1.0  # seconds in the user's Python


class _Current(threading.local):
    key: int | None = None
    generator: tuple[int, np.random.Generator] | None = None


_current = _Current()


def rng() -> np.random.Generator:
    """A NumPy generator for the sample being loaded, fixed by the seed, epoch and position.

    It is repeatable on any thread. Outside a loader it is seeded from `np.random`.
    """
    key = _current.key
    if key is None:
        return np.random.default_rng(np.random.randint(2**63 - 1, dtype=np.int64))
    if _current.generator is None or _current.generator[0] != key:
        _current.generator = key, np.random.default_rng(key)
    return _current.generator[1]


def each_with_key(
    function: Callable[[Any], Result], items: Sequence[Any], keys: Sequence[int]
) -> list[Result]:
    current, before, results = _current, (_current.key, _current.generator), []
    current.generator = None
    try:
        for item, current.key in zip(items, keys, strict=True):
            results.append(function(item))
    finally:
        current.key, current.generator = before
    return results


class _Globals:
    """Seeds the global generators of `random`, NumPy and torch's CPU, and then puts them back."""

    def __init__(self, key: int) -> None:
        self._key = key

    def __enter__(self) -> None:
        torch = _torch.loaded("torch")
        self._torch = torch and torch.default_generator
        self._before = (
            random.getstate(),
            np.random.get_state(legacy=False),
            torch and self._torch.get_state(),
        )
        random.seed(self._key)
        np.random.seed([self._key >> 32, self._key & 0xFFFFFFFF])
        if torch:
            self._torch.manual_seed(_core.branch_key(self._key, 0) >> 1)

    def __exit__(self, *exception: object) -> None:
        random.setstate(self._before[0])
        np.random.set_state(self._before[1])
        if self._torch:
            self._torch.set_state(self._before[2])


class UserCode:
    """On the caller's thread with the global generators seeded, or else on `threads`."""

    def __init__(self, threads: int, thread_safe: bool) -> None:
        self.threads = Threads(threads) if thread_safe else None
        self._thread_count = threads
        self.seconds = 0.0  # on the caller's thread
        self._may_give_notice = threads > 1 and not thread_safe

    def call(self, function: Callable[[], Result], key: int) -> Result:
        """On this thread."""
        return self._here(lambda _: function(), [None], [key])[0]

    def call_seeded(self, function: Callable[[], Result], key: int) -> Result:
        """For what stays on the caller's thread even under `thread_safe`."""
        if self.threads is None:
            return self.call(function, key)
        with _Globals(key):
            return self.call(function, key)

    def map(
        self, function: Callable[[Any], Result], items: Sequence[Any], keys: Sequence[int]
    ) -> list[Result]:
        if self.threads is None:
            return self._here(function, items, keys)
        size = -(-len(items) // (4 * self._thread_count)) or 1
        parts = [
            self.threads.submit(
                each_with_key, function, items[start : start + size], keys[start : start + size]
            )
            for start in range(0, len(items), size)
        ]
        try:
            return [result for part in parts for result in part.result()]
        finally:
            while parts:
                parts.pop().cancel()

    def _here(
        self, function: Callable[[Any], Result], items: Sequence[Any], keys: Sequence[int]
    ) -> list[Result]:
        if self.threads is not None or not keys:
            return each_with_key(function, items, keys)
        with _Globals(keys[0]):
            start = time.perf_counter()
            try:
                return each_with_key(function, items, keys)
            finally:
                self.seconds += time.perf_counter() - start

    def notice_bottleneck(self, loop_seconds: float) -> None:
        if self._may_give_notice and self.seconds > max(_NOTICE_AFTER, loop_seconds / 2):
            self._may_give_notice = False
            warnings.warn(
                f"{min(self.seconds / loop_seconds, 1):.0%} of this loop's time goes on "
                "your own Python, which runs on one thread. Return typed fields such as "
                "fl.Image(path) and use native transforms (see loader.explain()), or pass "
                "thread_safe=True if that code can run on several threads at once.",
                PythonBottleneck,
                stacklevel=4,
            )
