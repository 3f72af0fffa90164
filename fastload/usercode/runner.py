"""Running the user's Python: on which thread, with which random numbers, and for how long."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from fastload.errors import PythonBottleneck
from fastload.usercode.current import Blame, Keys, Result, each_with_key
from fastload.usercode.global_rng import Seeded
from fastload.usercode.threads import Threads

_NOTICE_AFTER = 1.0  # seconds in the user's Python


class UserCode:
    """On the caller's thread with the global generators seeded, or else on `threads`."""

    def __init__(self, threads: int, thread_safe: bool) -> None:
        self.threads = Threads(threads) if thread_safe else None
        self._thread_count = threads
        self.seconds = 0.0  # on the caller's thread
        self._may_give_notice = threads > 1 and not thread_safe

    def call(self, function: Callable[[], Result], key: int) -> Result:
        """On this thread."""
        if self.threads is None:
            return self.map(lambda _: function(), [None], [key])[0]
        return each_with_key(lambda _: function(), [None], [key])[0]

    def call_seeded(self, function: Callable[[], Result], key: int) -> Result:
        """For what stays on the caller's thread even under `thread_safe`."""
        if self.threads is None:
            return self.call(function, key)
        with Seeded(key):
            return self.call(function, key)

    def map(
        self,
        function: Callable[[Any], Result],
        items: Sequence[Any],
        keys: Keys,
        blame: Blame | None = None,
    ) -> list[Result]:
        if self.threads is None:
            with Seeded(int(keys[0])):
                start = time.perf_counter()
                try:
                    return each_with_key(function, items, keys, blame)
                finally:
                    self.seconds += time.perf_counter() - start
        size = -(-len(items) // (4 * self._thread_count)) or 1
        cuts = (slice(start, start + size) for start in range(0, len(items), size))
        parts = [
            self.threads.submit(each_with_key, function, items[cut], keys[cut], blame)
            for cut in cuts
        ]
        try:
            return [result for part in parts for result in part.result()]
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
                stacklevel=4,
            )
