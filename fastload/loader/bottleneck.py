"""Telling the user when the loop waits for their own Python, at which line, and what would help."""

from __future__ import annotations

import collections
import sys
import threading
import time
import types
import warnings
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

from fastload import _core
from fastload.deferral.recorder import Deferral, Place, place_of
from fastload.errors import PythonBottleneck
from fastload.loader.stats import Tally
from fastload.loader.survey import Survey
from fastload.sources.source import Source
from fastload.usercode.runner import Runner

_WINDOW = 0.5  # seconds of the loop, at least
_WINDOWS_KEPT, _SLOW_WINDOWS = 12, 3
_LOST_SHARE = 0.2  # which makes the loop 1.25 times as slow
# Below these many seconds, sending the work to other processes would cost as much as it saves.
_LEAST_A_SAMPLE, _LEAST_A_BATCH = 40e-6, 1e-3
_LOOK_EVERY, _LOOK_FOR, _ENOUGH_LOOKS = 0.003, 10.0, 200
_SWITCH_INTERVAL = 0.001  # at the usual 5 ms, a batch of pure Python is over before a look comes

_warned: weakref.WeakSet[Any] = weakref.WeakSet()  # a loader outlives its runtime


class Spent(NamedTuple):
    """In a stretch of the loop."""

    seconds: float
    waiting: float  # inside next()
    python: float
    pool: float  # the mean of its threads
    batches: float
    samples: float

    def lost(self, threads: int) -> float:
        """The seconds that the loop would save if its Python took none."""
        least = max(_LEAST_A_SAMPLE * self.samples, _LEAST_A_BATCH * self.batches)
        if self.python < max(least, self.waiting / 2):
            return 0.0
        step = self.seconds - self.waiting
        # Python that runs while the pool is behind costs nothing.
        lost = min(self.python, self.seconds - max(step, self.pool))
        return lost if threads > 1 else min(lost, step)

    def is_slow(self, threads: int) -> bool:
        return self.lost(threads) > _LOST_SHARE * self.seconds


class Looks:
    """A short-lived thread that looks at where the caller's Python is."""

    def __init__(self, runner: Runner) -> None:
        self.places: collections.Counter[Place] = collections.Counter()  # in milliseconds
        self._prompt = self._late = 0
        self._caller, self._done = threading.get_ident(), threading.Event()
        self._thread = threading.Thread(
            target=self._look, args=[runner], name="fastload", daemon=True
        )
        runner.switch_interval = _SWITCH_INTERVAL
        self._thread.start()

    @property
    def holds_gil(self) -> bool:
        """A look has to wait for code that does."""
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
        return has_gil and self._late > 2 * self._prompt

    def _look(self, runner: Runner) -> None:
        deadline = time.monotonic() + _LOOK_FOR
        while self._prompt + self._late < _ENOUGH_LOOKS and (start := time.monotonic()) < deadline:
            if self._done.wait(_LOOK_EVERY):
                break
            taken = time.monotonic() - start
            if place := _place_in(sys._current_frames().get(self._caller)):
                self.places[place] += round(min(taken, 0.1) * 1e3)
                is_late = taken > _LOOK_EVERY + _SWITCH_INTERVAL
                self._late, self._prompt = self._late + is_late, self._prompt + (not is_late)
        runner.switch_interval = 0.0

    def stop(self) -> None:
        self._done.set()
        if self._thread is not threading.current_thread():
            self._thread.join()


def _place_in(frame: types.FrameType | None) -> Place | None:
    frames = []
    while frame and frame.f_code is not Runner.here.__code__:
        frames.append((frame, frame.f_lineno or frame.f_code.co_firstlineno))
        frame = frame.f_back
    place = place_of(frames) if frame and frames else None
    return None if place is None or "fastload" in place.file.split("/")[-3:-1] else place


class Bottleneck:
    """It judges the loop in windows, so that neither a slow start nor a long past decides."""

    def __init__(
        self, tally: Tally, runner: Runner, pool: _core.Pool, deferral: Deferral | None
    ) -> None:
        self._tally, self._runner, self._pool, self._deferral = tally, runner, pool, deferral
        self.due = 0.0  # the tally's seconds at which to `check`
        self._mark: Spent | None = None
        self._windows: collections.deque[Spent] = collections.deque(maxlen=_WINDOWS_KEPT)
        self._looks: Looks | None = None

    def check(self) -> None:
        tally, threads, loader = self._tally, self._pool.threads, self._runner.loader()
        pool = sum(self._pool.seconds()) / threads
        now = Spent(
            tally.seconds, tally.waiting, self._runner.seconds, pool, tally.batches, tally.samples
        )
        before, self._mark, self.due = self._mark, now, tally.seconds + _WINDOW
        if before is None:  # the first batch pays for opening things
            return
        self._windows.append(Spent(*(new - old for new, old in zip(now, before, strict=True))))
        slow = sum(one.is_slow(threads) for one in self._windows)
        if slow < _SLOW_WINDOWS - 1:
            self.stop()
            self._looks = None
            return
        # Without the worst, which may be a single stall.
        usual = sorted(self._windows, key=lambda one: one.python)[:-1]
        spent = Spent(*map(sum, zip(*usual, strict=True)))
        if self._looks is None:
            self._looks = Looks(self._runner)
        elif slow >= _SLOW_WINDOWS and spent.is_slow(threads) and loader is not None:
            self.stop()
            self.due = float("inf")
            if loader not in _warned:
                _warned.add(loader)
                message = " ".join(self._sentences(loader, spent, self._looks))
                warnings.warn(message, PythonBottleneck, stacklevel=3)

    def stop(self) -> None:
        if self._looks:
            self._looks.stop()

    def _sentences(self, loader: Any, spent: Spent, looks: Looks) -> Iterator[str]:
        lost, deferral = spent.lost(self._pool.threads), self._deferral
        yield (
            f"This loop spends {lost / spent.seconds:.0%} of its time waiting for your own Python, "
            f"which takes {spent.python / spent.batches * 1e3:.1f} ms a batch on the loop's thread."
        )
        survey = Survey(users_objects(loader))
        forced = self._costliest_forcing(looks)
        if forced:
            yield (
                f"{forced[0]} needs the pixels for {forced[1]}, so the work up to there cannot be "
                "deferred to the pool. Rewrite that line, or do that step on the batch."
            )
        if looks.places:
            if (busiest := looks.places.most_common(1)[0][0]) != (forced and forced[0]):
                yield f"The line that takes the most time is {busiest}."
        elif not forced and (entry := _entry_of(loader)):
            yield f"That code starts at {entry}."
        if deferral and deferral.why_no_arrays:
            yield f"NumPy arrays are not deferred, after {deferral.why_no_arrays}."
        for why, count in deferral.run_again.most_common(1) if deferral else ():
            if count >= self._tally.batches:
                yield f"{count} calls ran again with nothing deferred, after {why}."
        is_threaded = self._runner.threads is not None
        if not (deferral or is_threaded):
            yield "With defer=True, the pool would do its work on pixels."
        if isinstance(loader.dataset, Source):
            yield "Native transforms run on the pool, and loader.explain() shows which are not."
        else:
            yield (
                "For images, return fl.Image(path) and give the loader the transform=, "
                "so that little Python runs for a sample."
            )
        is_stream = loader._order.is_stream
        if is_threaded or is_stream:  # a stream runs on the loop's thread either way
            return
        if why_not := survey.why_not_on_threads():
            yield f"As it is, that code cannot run on several threads: {why_not}."
        elif looks.holds_gil:
            yield "That code holds the GIL, so more threads would not help it."
        elif self._pool.threads > 1 and (forced or spent.python > spent.pool * self._pool.threads):
            yield "Or pass thread_safe=True, if that code can run on several threads at once."

    def _costliest_forcing(self, looks: Looks) -> tuple[Place, str] | None:
        """A line that forces only the odd damaged file is not the cause."""
        counts = self._deferral.forced if self._deferral else collections.Counter()
        usual = [
            one
            for one, count in counts.items()
            if 2 * count >= self._tally.batches or 4 * looks.places[one[0]] > looks.places.total()
        ]
        return max(usual, key=lambda one: (looks.places[one[0]], counts[one]), default=None)


def users_objects(loader: Any) -> list[Any]:
    return [loader.dataset, loader.transform, loader.collate_fn]


def _entry_of(loader: Any) -> Place | None:
    kind = type(loader.dataset)
    names = ("__iter__",) if loader._order.is_stream else ("__getitems__", "__getitem__")
    own = [] if isinstance(loader.dataset, Source) else [getattr(kind, one, None) for one in names]
    for function in (*own, *Survey([loader.transform, loader.collate_fn]).functions):
        if code := getattr(function, "__code__", None):
            return Place(code.co_filename, code.co_firstlineno)
    return None
