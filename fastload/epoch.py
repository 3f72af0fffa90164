"""One iterator over a loader: it keeps batches in flight, and hands them over in order."""

from __future__ import annotations

import collections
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
        self._handed_over = 0

    def __next__(self) -> Any:
        self._pool.check_running()
        if self._handed_over == 1:
            self._on_second_batch()
        self._top_up(self._prefetch)
        if not self._ahead:
            raise StopIteration
        if isinstance(self._ahead[0], Pending):
            self._wait_for(self._ahead[0])
        self._top_up(self._prefetch + 1)
        self._handed_over += 1
        if isinstance(self._ahead[0], Exception):
            raise self._ahead.popleft()  # type: ignore[misc]
        return self._ahead.popleft().finish()  # type: ignore[union-attr]

    def _top_up(self, wanted: int) -> None:
        while len(self._ahead) < wanted:
            try:
                job = next(self._jobs, None)
                if job is None:
                    return
                pending = job()
                self._pool.submit(pending.native)
                self._ahead.append(pending)
            except Exception as error:  # it waits its turn behind the batches before it
                self._ahead.append(error)

    def _wait_for(self, pending: Pending) -> None:
        start = time.monotonic()
        while not self._pool.wait(pending.native):
            if self._timeout and time.monotonic() - start > self._timeout:
                raise LoaderTimeout(f"no batch came within the timeout of {self._timeout} seconds")

    def close(self) -> None:
        """Ends the pass, and gives back the batches in flight."""
        self._jobs = iter(())
        self._pool.cancel([job.native for job in self._ahead if isinstance(job, Pending)])
        self._ahead.clear()

    __del__ = close
