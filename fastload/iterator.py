"""One iterator over a loader: it keeps batches in flight, and hands them over in order."""

from __future__ import annotations

import atexit
import collections
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from fastload import _core
from fastload.errors import LoaderTimeout
from fastload.feed import Feed, Settings
from fastload.images import Work
from fastload.jobs import Job, ThreadedJob
from fastload.threads import Threads
from fastload.user_code import UserCode


class Running:
    """What a loader holds from its first pass until it is closed."""

    def __init__(self, settings: Settings, threads: int, prefetch: int, thread_safe: bool) -> None:
        self.pool, self.prefetch = _core.Pool(threads), prefetch
        self.feed = Feed(settings, UserCode(threads, thread_safe))
        self.iterators: weakref.WeakSet[Batches] = weakref.WeakSet()
        self.loop_seconds = 0.0
        self._drivers = Threads(prefetch + 1) if thread_safe else None
        _all_running.add(self)

    def start(self, work: Work) -> Job | ThreadedJob:
        return (
            ThreadedJob(work, self.pool, self._drivers) if self._drivers else Job(work, self.pool)
        )

    def stop(self) -> None:
        self.pool.stop()
        for iterator in list(self.iterators):
            iterator.close()
        for threads in filter(None, (self._drivers, self.feed.user_code.threads)):
            threads.stop()
        self.feed.index.save()


_all_running: weakref.WeakSet[Running] = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    """A thread that runs Python must be done before the interpreter goes."""
    for running in list(_all_running):
        running.stop()


def _failing(errors: list[Exception]) -> Work:
    raise errors.pop()
    yield


class Batches(Iterator[Any]):
    """After an error about a sample, the next call goes on with the batch after it."""

    def __init__(
        self,
        running: Running,
        works: Iterator[Work],
        on_second_batch: Callable[[], None],
        timeout: float,
    ) -> None:
        self._running, self._works = running, works
        self._on_second_batch, self._timeout = on_second_batch, timeout
        self._ahead: collections.deque[Job | ThreadedJob] = collections.deque()
        self._lock = threading.RLock()
        self._handed_over, self._left_at = 0, 0.0
        self._ended = self._half_done = self._is_overlapped = False
        running.iterators.add(self)

    def __next__(self) -> Any:
        if self._ended:
            raise StopIteration
        self._running.pool.check_running()
        with self._lock:
            start = time.monotonic()
            try:
                return self._next(start - self._left_at)
            finally:
                now = time.monotonic()
                self._running.loop_seconds += now - (self._left_at or start)
                self._left_at = now

    def _next(self, away: float) -> Any:
        if self._half_done:
            raise RuntimeError("this iterator was interrupted part way; iterate the loader anew")
        if self._handed_over == 1:
            self._on_second_batch()
        prefetch = self._running.prefetch
        if self._handed_over > 1:  # the first batches may pay for opening things
            self._running.feed.user_code.notice_bottleneck(self._running.loop_seconds + away)
        self._top_up(prefetch)
        if not self._ahead:
            self._ended = True
            self._running.feed.index.save_if_grown()
            raise StopIteration
        waited = self._wait_for_oldest()
        # A loop that outruns the pool will be back before the work runs out, having let go of a
        # buffer. Not asking for another meanwhile saves a batch's worth of memory.
        if waited <= away or prefetch == 1:
            self._top_up(prefetch + 1)
        if len(self._ahead) > 1:  # its next native stage can run during the training step
            self._ahead[1].poll(blocks=False)
        self._handed_over += 1
        return self._ahead.popleft().result()

    def _top_up(self, wanted: int) -> None:
        self._half_done = True  # Ctrl-C in here could lose a batch
        # Running ahead gains nothing while all the work is on this thread.
        while len(self._ahead) < wanted and (not self._ahead or self._is_overlapped):
            try:
                work = next(self._works, None)
            except Exception as error:  # from a sampler or an iterable dataset
                work = _failing([error])
            if work is None:
                break
            self._ahead.append(self._running.start(work))
            self._is_overlapped |= self._ahead[-1].works_in_background
        self._half_done = False

    def _wait_for_oldest(self) -> float:
        start = time.monotonic()
        while not self._ahead[0].poll():
            self._running.pool.check_running()
            if self._timeout and time.monotonic() - start > self._timeout:
                raise LoaderTimeout(f"no batch came within the timeout of {self._timeout} seconds")
        return time.monotonic() - start

    def close(self) -> None:
        """Ends the pass, and gives back the batches in flight."""
        self._works = iter(())
        for job in self._ahead:
            job.cancel()
        self._running.pool.cancel([job.native for job in self._ahead if job.native])
        self._ahead.clear()

    __del__ = close
