"""Driving the making of one batch, from the caller's thread or from another."""

from __future__ import annotations

import concurrent.futures
from typing import Any

from fastload import _core
from fastload.native.load import Work
from fastload.usercode.threads import Threads

_BRIEF_WAIT = 0.05  # seconds


class Job:
    """Its Python runs at the start, and then whenever `poll` finds the pool done."""

    def __init__(self, work: Work, pool: _core.Pool) -> None:
        self._work, self._pool = work, pool
        self.native: _core.Task | None = None
        self._outcome: list[Any] = []
        self._failed = False
        self._advance(urgent=False)

    def _advance(self, urgent: bool) -> None:
        self.native, self._failed = None, True
        try:
            native = next(self._work)
        except StopIteration as end:
            self._outcome, self._failed = [end.value], False
        except Exception as error:  # it waits its turn behind the batches before it
            self._outcome = [error]
        else:
            self._pool.submit(native, urgent)
            self.native = native

    @property
    def works_in_background(self) -> bool:
        return self.native is not None

    def poll(self, blocks: bool = True) -> bool:
        """Waits briefly, if at all, and says whether there is a result."""
        if self.native is not None and self._pool.wait(self.native, blocks):
            self._advance(urgent=True)
        return self.native is None

    def result(self) -> Any:
        if not self._outcome:
            raise RuntimeError("this batch was interrupted part way")
        if self._failed:
            raise self._outcome.pop()
        return self._outcome.pop()

    def cancel(self) -> None:
        """The iterator cancels `native` itself, all of its jobs' at once."""


class ThreadedJob:
    """For `thread_safe=True`: one of `drivers` takes the job to its end."""

    native = None
    works_in_background = True

    def __init__(self, work: Work, pool: _core.Pool, drivers: Threads) -> None:
        self._cancelled: list[bool] = []
        self._future = drivers.submit(_drive, work, pool, self._cancelled)

    def poll(self, blocks: bool = True) -> bool:
        return bool(concurrent.futures.wait([self._future], _BRIEF_WAIT * blocks).done)

    def result(self) -> Any:
        return self._future.result(timeout=0).result()  # it is done, unless the loader was closed

    def cancel(self) -> None:
        self._cancelled.append(True)
        self._future.cancel()


def _drive(work: Work, pool: _core.Pool, cancelled: list[bool]) -> Job:
    job = Job(work, pool)
    try:
        while not cancelled and not job.poll():
            pass
    finally:
        pool.cancel([job.native] if job.native else [])
    return job
