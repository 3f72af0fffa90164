"""What a loader holds from its first pass until it is closed."""

from __future__ import annotations

import atexit
import weakref
from collections.abc import Callable
from typing import Any

from fastload import _core
from fastload.batching.resources import Resources, Settings
from fastload.libraries import _torch
from fastload.loader.bottleneck import Bottleneck
from fastload.loader.device import Copier
from fastload.loader.jobs import Job, ThreadedJob
from fastload.loader.stats import Tally
from fastload.native.load import Work
from fastload.usercode.runner import Runner
from fastload.usercode.threads import Threads


class Runtime:
    def __init__(
        self,
        settings: Settings,
        threads: int,
        prefetch_for: Callable[[int], int],
        thread_safe: bool,
        device: Any,
    ) -> None:
        if settings.delivery.pinned:
            _torch.open_own_gpu(device)
        self.pool, self._prefetch_for = _core.Pool(threads), prefetch_for
        self.runner = Runner(threads, thread_safe)
        self.resources = Resources(settings, self.runner, depth=self.prefetch + 2)
        self.iterators: weakref.WeakSet[Any] = weakref.WeakSet()  # to close when it stops
        self.tally = Tally()
        self.bottleneck = Bottleneck(self.tally, self.runner, self.pool, self.resources.deferral)
        self.copier = None if device is None else Copier(device)
        self._drivers = Threads(self.prefetch + 1) if thread_safe else None
        _all_running.add(self)

    @property
    def prefetch(self) -> int:
        return self._prefetch_for(self.pool.threads)

    def start(self, work: Work[Any]) -> Job | ThreadedJob:
        work = self.copier.after(work) if self.copier else work
        if self._drivers:
            return ThreadedJob(work, self.pool, self._drivers)
        return Job(work, self.pool)

    def stats(self) -> dict[str, Any]:
        return self.tally.report(self.pool.seconds(), self.runner.seconds)

    def stop(self) -> None:
        self.pool.stop()
        self.bottleneck.stop()
        for iterator in list(self.iterators):
            iterator.close()
        for threads in filter(None, (self._drivers, self.runner.threads)):
            threads.stop()
        self.resources.index.save()


_all_running: weakref.WeakSet[Runtime] = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    """A thread that runs Python must be done before the interpreter goes."""
    for running in list(_all_running):
        running.stop()
