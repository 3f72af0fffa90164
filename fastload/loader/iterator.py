"""One iterator over a loader: it keeps batches in flight, and hands them over in order."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from fastload import _core
from fastload.errors import LoaderTimeout, raising
from fastload.loader.jobs import Job, ThreadedJob
from fastload.loader.runtime import Runtime
from fastload.native.load import Work
from fastload.sampling.epochs import Pass, Progress

Batch = TypeVar("Batch", covariant=True)


@dataclass(slots=True)
class Planned:
    """A batch that can be built again, should Ctrl-C cut its job short."""

    build: Callable[[Any], Work[tuple[Any, int]]]
    request: Any
    progress: Progress | None
    job: Job | ThreadedJob | None = None


END = Planned(raising, None, None)
# The batches of a pass from this place on, or from its start, and then END.
Plan: TypeAlias = Callable[[Pass, Progress | None], Iterator[Planned]]


class Batches(_core.HandOver, Generic[Batch]):
    """After an error about a sample, the next call goes on with the batch after it.

    Ctrl-C can come between any two lines here, so each call first mends what the last one left.
    """

    def __init__(self, runtime: Runtime, plan: Plan, loader: Sized, timeout: float) -> None:
        self._runtime, self._plan, self._loader, self._timeout = runtime, plan, loader, timeout
        self._lock, self._pass = threading.RLock(), Pass()
        self._ahead: list[Planned] = []  # unlike a deque, any thread can copy it in one step
        self._planned: Iterator[Planned] = iter(())
        self._calls, self._left_at = 0, 0.0
        self._is_overlapped = self._is_closed = False
        runtime.iterators.add(self)

    def __len__(self) -> int:
        return len(self._loader)

    def __bool__(self) -> bool:
        return True

    def _prepare(self) -> list[Any]:
        runtime, ahead, tally = self._runtime, self._ahead, self._runtime.tally
        if self._pass.has_ended:
            raise StopIteration
        runtime.pool.check_running()
        if tally.seconds > runtime.bottleneck.due:
            runtime.bottleneck.check()
        start = time.monotonic()
        try:
            if self._calls:
                self._pass.peeks_from = None
            self._top_up(runtime.prefetch if self._is_overlapped or not self._calls else 1)
            if not ahead or ahead[0] is END:
                runtime.pool.check_running()  # another thread may have closed the loader
                self._end()
            job = ahead[0].job
            outcome = job.outcome if job and not self._is_overlapped else None
            outcome = outcome or self._wait(ahead[0], start - self._left_at)
            self._calls += 1
            if outcome[1] is not None:
                runtime.pool.check_running()
                return outcome
            batch, samples = runtime.copier.hand_over(outcome[0]) if runtime.copier else outcome[0]
            tally.batches += 1
            tally.samples += samples
            return [batch, None]
        finally:
            now = time.monotonic()
            tally.seconds += now - (self._left_at or start)
            tally.waiting += now - start
            self._left_at = now

    def _end(self) -> None:
        if not self._is_closed:
            self._pass.peeks_from, self._pass.has_ended = None, True
            self._runtime.resources.index.save_if_grown()
        raise StopIteration

    def has_more(self) -> bool:
        """Whether another batch will come."""
        with self._lock:
            self._top_up(1)
            return bool(self._ahead) and self._ahead[0] is not END

    def _top_up(self, wanted: int) -> None:
        ahead = self._ahead
        # Running ahead gains nothing while all the work is on this thread.
        while not self._is_closed and (
            not ahead or (self._is_overlapped and len(ahead) < wanted and ahead[-1] is not END)
        ):
            count = len(ahead)
            ahead.extend(itertools.islice(self._planned, 1))  # one step, which loses none
            if len(ahead) <= count:  # there is no plan yet, or Ctrl-C has ended it
                self._planned = self._plan(
                    self._pass, ahead[-1].progress if ahead else self._pass.reached
                )
            elif (last := ahead[-1]) is not END:
                job = last.job = self._runtime.start(last.build(last.request))
                self._is_overlapped |= not job.outcome

    def _wait(self, oldest: Planned, away: float) -> list[Any]:
        runtime, start = self._runtime, time.monotonic()
        for planned in list(self._ahead):  # in order, so that the pool has work during the wait
            early = planned.job
            if (
                early
                and early.task
                and early.task.is_brief
                and not early.poll(blocks=False)
                and early.task.is_brief
            ):
                break
        while not ((job := oldest.job) and job.outcome):
            if job is None or (job.poll() and not job.outcome):
                runtime.pool.check_running()
                oldest.job = runtime.start(oldest.build(oldest.request))
            elif not job.outcome:
                runtime.pool.check_running()
                if self._timeout and time.monotonic() - start > self._timeout:
                    raise LoaderTimeout(
                        f"no batch came within the timeout of {self._timeout} seconds"
                    )
        # A loop that outruns the pool will be back before the work runs out, having let go of a
        # buffer. Not asking for another meanwhile saves a batch's worth of memory.
        if (prefetch := runtime.prefetch) == 1 or time.monotonic() - start <= away:
            self._top_up(prefetch + 1)
        if len(self._ahead) > 1 and (second := self._ahead[1].job):
            second.poll(blocks=False)  # its next native stage can run during the training step
        return job.outcome

    def close(self) -> None:
        """Ends the pass, and gives back the batches in flight."""
        self._is_closed, self._planned = True, iter(())
        jobs = [one.job for one in self._ahead.copy() if one.job]
        for job in jobs:
            job.cancel()
        self._runtime.pool.cancel([job.task for job in jobs if job.task])
        self._ahead = []

    __del__ = close
