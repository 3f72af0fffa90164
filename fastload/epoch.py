"""One iterator over a loader: it keeps batches in flight, and hands them over in order."""

from __future__ import annotations

import collections
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from fastload import _core
from fastload.errors import LoaderTimeout
from fastload.feed import Pending


class Batches(Iterator[Any]):
    """After an error about a sample, the next call goes on with the batch after it."""

    def __init__(
        self,
        pool: _core.Pool,
        jobs: Iterator[Callable[[], Pending]],
        on_second_batch: Callable[[], None],
        prefetch: int,
        timeout: float,
    ) -> None:
        self._pool, self._jobs, self._on_second_batch = pool, jobs, on_second_batch
        self._prefetch, self._timeout = prefetch, timeout
        self._ahead: collections.deque[Pending | Exception] = collections.deque()
        self._lock = threading.RLock()
        self._handed_over, self._left_at = 0, float("-inf")
        self._ended = self._half_done = False

    def __next__(self) -> Any:
        if self._ended:
            raise StopIteration
        self._pool.check_running()
        with self._lock:
            try:
                return self._next()
            finally:
                self._left_at = time.monotonic()

    def _next(self) -> Any:
        if self._half_done:
            raise RuntimeError("this iterator was interrupted part way; iterate the loader anew")
        away = time.monotonic() - self._left_at
        if self._handed_over == 1:
            self._on_second_batch()
        self._top_up(self._prefetch)
        if not self._ahead:
            self._ended = True
            raise StopIteration
        waited = self._wait_for_oldest()
        # A loop that outruns the pool will be back before the work runs out, having let go of a
        # buffer. Not asking for another meanwhile saves a batch's worth of memory.
        if waited <= away or self._prefetch == 1:
            self._top_up(self._prefetch + 1)
        return self._hand_over()

    def _top_up(self, wanted: int) -> None:
        self._half_done = True  # Ctrl-C in here could lose a batch
        while len(self._ahead) < wanted:
            try:
                job = next(self._jobs, None)
                if job is None:
                    break
                pending = job()
                self._pool.submit(pending.native)
                self._ahead.append(pending)
            except Exception as error:  # it waits its turn behind the batches before it
                self._ahead.append(error)
        self._half_done = False

    def _wait_for_oldest(self) -> float:
        start = time.monotonic()
        while isinstance(self._ahead[0], Pending) and not self._pool.wait(self._ahead[0].native):
            if self._timeout and time.monotonic() - start > self._timeout:
                raise LoaderTimeout(f"no batch came within the timeout of {self._timeout} seconds")
        return time.monotonic() - start

    def _hand_over(self) -> Any:
        self._handed_over += 1
        self._half_done = True
        oldest = self._ahead.popleft()
        try:
            if isinstance(oldest, Exception):
                raise oldest
            batch = oldest.finish()
        except Exception:
            self._half_done = False
            raise
        finally:
            del oldest  # or the error's traceback would hold it, in a cycle
        self._half_done = False
        return batch

    def close(self) -> None:
        """Ends the pass, and gives back the batches in flight."""
        self._jobs = iter(())
        self._pool.cancel([job.native for job in self._ahead if isinstance(job, Pending)])
        self._ahead.clear()

    __del__ = close
