"""Running the user's Python: on which thread, with which random numbers, and for how long."""

from __future__ import annotations

import threading
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastload import _core
from fastload.errors import PythonBottleneck
from fastload.usercode.current import current
from fastload.usercode.threads import Threads

Result = TypeVar("Result")
Keys: TypeAlias = Sequence[int] | NDArray[np.uint64]
Function: TypeAlias = Callable[[Any], Any]
# A result for each item, which is None where there is an error under that item's position.
Outcomes: TypeAlias = tuple[list[Any], dict[int, Exception]]

_NOTICE_AFTER = 1.0  # seconds in the user's Python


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
        self._may_give_notice = threads > 1 and not thread_safe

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
        try:
            return _core.call_each(function, then, items, keys, current, seeds, stops, recorder)
        finally:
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
        if len(items) == 1:
            return unseeded(function, items, keys, then)
        size = -(-len(items) // (4 * self._thread_count)) or 1
        cuts = [slice(start, start + size) for start in range(0, len(items), size)]
        parts = [
            self.threads.submit(unseeded, function, items[cut], keys[cut], then) for cut in cuts
        ]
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

    def notice_bottleneck(self, loop_seconds: float) -> None:
        if self._may_give_notice and self.seconds > max(_NOTICE_AFTER, loop_seconds / 2):
            self._may_give_notice = False
            warnings.warn(
                f"{min(self.seconds / loop_seconds, 1):.0%} of this loop's time goes on "
                "your own Python, which runs on one thread. Return typed fields such as "
                "fl.Image(path) and use native transforms (see loader.explain()), or pass "
                "thread_safe=True if that code can run on several threads at once.",
                PythonBottleneck,
                stacklevel=3,
            )
