"""Driving the making of one batch, from the caller's thread or from another."""

from __future__ import annotations

import concurrent.futures
from typing import Any

from fastload import _core
from fastload.native.load import Work
from fastload.usercode.threads import Threads

_BRIEF_WAIT = 0.05  # seconds


class Job:
    """Its Python runs at the start, and then whenever `poll` finds the pool done.

    Its `outcome` is a result and an error, one of them None. A job that has neither an outcome nor
    a `task` on the pool was interrupted.
    """

    __slots__ = ("_pool", "_work", "outcome", "task")

    def __init__(self, work: Work[Any], pool: _core.Pool) -> None:
        self._work, self._pool = work, pool
        self.outcome: list[Any] = []
        self._advance(False)

    def _advance(self, urgent: bool) -> None:
        self.task: _core.Task | None = None
        try:
            task = next(self._work)
        except StopIteration as end:
            self.outcome = [end.value, None]
        except Exception as error:  # it waits its turn behind the batches before it
            self.outcome = [None, error]
        else:
            self._pool.submit(task, urgent or task.is_brief)
            self.task = task

    def poll(self, blocks: bool = True) -> bool:
        """Waits briefly, if at all, and says whether there is nothing more to wait for.

        What is waited for goes ahead of other work.
        """
        if self.task is not None and self._pool.wait(self.task, blocks):
            self._advance(blocks)
        return self.task is None

    def cancel(self) -> None:
        """The iterator cancels `task` itself, all of its jobs' at once."""


class ThreadedJob:
    """For `thread_safe=True`: one of `drivers` takes the job to its end."""

    task = None

    def __init__(self, work: Work[Any], pool: _core.Pool, drivers: Threads) -> None:
        self._cancelled: list[bool] = []
        self.outcome: list[Any] = []
        self._future = drivers.submit(_drive, work, pool, self._cancelled)

    def poll(self, blocks: bool = True) -> bool:
        is_done = concurrent.futures.wait([self._future], _BRIEF_WAIT * blocks).done
        if is_done and not self._future.cancelled():
            error = self._future.exception()
            self.outcome = [None, error] if error else self._future.result()
        return bool(self.outcome)

    def cancel(self) -> None:
        self._cancelled.append(True)
        self._future.cancel()


def _drive(work: Work[Any], pool: _core.Pool, cancelled: list[bool]) -> list[Any]:
    job = Job(work, pool)
    try:
        while not cancelled and not job.poll():
            pass
    finally:
        pool.cancel([job.task] if job.task else [])
    return job.outcome
