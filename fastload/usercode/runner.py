"""Running the user's Python: on which thread, with which random numbers, and for how long."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastload import _core
from fastload.usercode.current import current
from fastload.usercode.threads import Threads

Result = TypeVar("Result")
Keys: TypeAlias = Sequence[int] | NDArray[np.uint64]
Function: TypeAlias = Callable[[Any], Any]
# A result for each item, which is None where there is an error under that item's position.
Outcomes: TypeAlias = tuple[list[Any], dict[int, Exception]]


def unseeded(
    function: Function,
    items: Sequence[Any],
    keys: Keys,
    then: Function | None = None,
    stops: bool = False,
) -> Outcomes:
    """`then` gets each result at once. With `stops`, the first error ends the calls."""
    return _core.call_each(function, then, items, keys, current, False, stops, current.recorder)


def is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def only(outcomes: Outcomes) -> Any:
    """The result of a single call."""
    if outcomes[1]:
        raise outcomes[1].pop(0)
    return outcomes[0][0]


def seeded(function: Callable[[], Result], key: int) -> Result:
    """On any thread, for a call that is likely to seed the global generators itself."""
    outcomes = _core.call_each(lambda _: function(), None, [None], [key], current, True, True, None)
    result: Result = only(outcomes)
    return result


class Runner:
    def __init__(self, threads: int = 1, thread_safe: bool = False) -> None:
        self.threads = Threads(threads) if thread_safe else None
        self._thread_count = threads
        self.seconds = 0.0  # on the caller's thread
        self.switch_interval = 0.0  # while another thread needs the GIL to look at this code
        # Each pass sets these: whose code this is, and what watches it on several threads.
        self.loader: Callable[[], Any] = lambda: None
        self.watching: Callable[[Function], AbstractContextManager[Function]] = nullcontext

    def here(
        self,
        function: Function,
        items: Sequence[Any],
        keys: Keys,
        then: Function | None = None,
        stops: bool = False,
        recorder: Any = None,
    ) -> Outcomes:
        """On this thread. Off the main one, the trainer may be using the global generators."""
        seeds, start = is_main_thread(), time.perf_counter()
        usual = self.switch_interval and sys.getswitchinterval()
        try:
            if usual:
                sys.setswitchinterval(min(usual, self.switch_interval))
            return _core.call_each(function, then, items, keys, current, seeds, stops, recorder)
        finally:
            if usual:
                sys.setswitchinterval(usual + 1e-7)  # it rounds down to microseconds
            self.seconds += time.perf_counter() - start

    def each(
        self,
        function: Function,
        items: Sequence[Any],
        keys: Keys,
        then: Function | None = None,
        stops: bool = False,
    ) -> Outcomes:
        """On this thread, or under `thread_safe` on several."""
        if self.threads is None:
            return self.here(function, items, keys, then, stops)
        with self.watching(function) as watched:
            return self._spread(self.threads, watched, items, keys, then)

    def _spread(
        self,
        threads: Threads,
        function: Function,
        items: Sequence[Any],
        keys: Keys,
        then: Function | None,
    ) -> Outcomes:
        if len(items) == 1:
            return unseeded(function, items, keys, then)
        size = -(-len(items) // (4 * self._thread_count)) or 1
        cuts = [slice(start, start + size) for start in range(0, len(items), size)]
        parts = [threads.submit(unseeded, function, items[cut], keys[cut], then) for cut in cuts]
        results: list[Any] = []
        errors: dict[int, Exception] = {}
        try:
            for some, failed in (part.result() for part in parts):
                errors.update({len(results) + at: error for at, error in failed.items()})
                results += some
            return results, errors
        finally:
            while parts:
                parts.pop().cancel()
