"""One iterator over a loader: it keeps batches in flight, and hands them over in order."""

from __future__ import annotations

import collections
import threading
import time
from collections.abc import Iterator, Sized
from typing import Any, NamedTuple

from fastload.errors import LoaderTimeout, raising
from fastload.loader.jobs import Job, ThreadedJob
from fastload.loader.runtime import Running
from fastload.native.load import Work
from fastload.sampling.epochs import Epochs, Progress, Turn


class Planned(NamedTuple):
    work: Work
    samples: Sized = ()  # which the work shortens if it skips any
    progress: Progress | None = None


class _InFlight(NamedTuple):
    job: Job | ThreadedJob
    samples: Sized
    progress: Progress | None


class Batches(Iterator[Any]):
    """After an error about a sample, the next call goes on with the batch after it."""

    def __init__(
        self, running: Running, works: Iterator[Planned], turn: Turn, timeout: float
    ) -> None:
        self._running, self._works = running, works
        self._turn, self._timeout = turn, timeout
        self._ahead: collections.deque[_InFlight] = collections.deque()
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
            except Exception:
                self._running.pool.check_running()  # another thread may have closed the loader
                raise
            finally:
                now = time.monotonic()
                self._running.tally.seconds += now - (self._left_at or start)
                self._running.tally.waiting += now - start
                self._left_at = now

    def _next(self, away: float) -> Any:
        if self._half_done:
            raise RuntimeError("this iterator was interrupted part way; iterate the loader anew")
        if self._handed_over == 1:
            self._turn.confirm()
        prefetch = self._running.prefetch
        if self._handed_over > 1:  # the first batches may pay for opening things
            self._running.feed.user_code.notice_bottleneck(self._running.tally.seconds + away)
        self._top_up(prefetch)
        if not self._ahead:
            self._ended = True
            self._turn.confirm()
            self._turn.reach(None)
            self._running.feed.index.save_if_grown()
            raise StopIteration
        waited = self._wait_for_oldest()
        # A loop that outruns the pool will be back before the work runs out, having let go of a
        # buffer. Not asking for another meanwhile saves a batch's worth of memory.
        if waited <= away or prefetch == 1:
            self._top_up(prefetch + 1)
        if len(self._ahead) > 1:  # its next native stage can run during the training step
            self._ahead[1].job.poll(blocks=False)
        self._handed_over += 1
        job, samples, progress = self._ahead.popleft()
        if progress:
            self._turn.reach(progress)
        try:
            batch = self._running.result(job)
        finally:
            del job  # or an error's traceback would hold it
        self._running.tally.batches += 1
        self._running.tally.samples += len(samples)
        return batch

    def has_more(self) -> bool:
        """Whether another batch will come."""
        with self._lock:
            self._top_up(1)
            return bool(self._ahead)

    def _top_up(self, wanted: int) -> None:
        self._half_done = True  # Ctrl-C in here could lose a batch
        # Running ahead gains nothing while all the work is on this thread.
        while len(self._ahead) < wanted and (not self._ahead or self._is_overlapped):
            try:
                planned = next(self._works, None)
            except Exception as error:  # from a sampler or an iterable dataset
                planned = Planned(raising(error))
            if planned is None:
                break
            job = self._running.start(planned.work)
            self._ahead.append(_InFlight(job, planned.samples, planned.progress))
            self._is_overlapped |= job.works_in_background
        self._half_done = False

    def _wait_for_oldest(self) -> float:
        start = time.monotonic()
        while not self._ahead[0].job.poll():
            self._running.pool.check_running()
            if self._timeout and time.monotonic() - start > self._timeout:
                raise LoaderTimeout(f"no batch came within the timeout of {self._timeout} seconds")
        return time.monotonic() - start

    def close(self) -> None:
        """Ends the pass, and gives back the batches in flight."""
        self._works, self._turn = iter(()), Turn(Epochs(None))  # closing is not reaching the end
        jobs = [one.job for one in self._ahead.copy()]
        for job in jobs:
            job.cancel()
        self._running.pool.cancel([job.native for job in jobs if job.native])
        self._ahead.clear()

    __del__ = close
