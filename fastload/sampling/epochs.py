"""Which epoch a pass is, and how far it has come."""

from __future__ import annotations

import functools
import numbers
import types
import warnings
from typing import Any, NamedTuple

_MANY_LOOKS = 8


class Progress(NamedTuple):
    epoch: int
    done: int = 0  # items of the epoch's order, over all ranks


class _Watch:
    """Stands in for a sampler's `set_epoch`, so that the user's calls can be told from ours."""

    def __init__(self, sampler: Any) -> None:
        self.set_quietly = sampler.set_epoch
        self.given: int | None = None

    def __call__(self, epoch: int, *args: Any, **options: Any) -> Any:
        self.given = epoch
        return self.set_quietly(epoch, *args, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy of the sampler gets its own method back.
        method = self.set_quietly
        if isinstance(method, types.MethodType):
            return functools.partial, (method.__func__, method.__self__)
        return functools.partial, (method,)


class Turn:
    """One iterator's claim on the loader's epochs."""

    def __init__(self, epochs: Epochs) -> None:
        self._epochs = epochs
        self.start = Progress(0)  # of its latest pass

    def confirm(self) -> None:
        self._epochs.confirm(self)

    def reach(self, progress: Progress | None) -> None:
        """None is the end."""
        self._epochs.reach(self, progress)


class Epochs:
    """Counts passes, and keeps a sampler that has `set_epoch` in step."""

    def __init__(self, sampler: Any) -> None:
        self._sampler = sampler
        self._next = Progress(0)
        self._reached: Progress | None = None  # in a pass that has not ended
        self._set_by_user = False
        self._last_in_sampler: object = 0
        self._on_trial: Turn | None = None
        self._latest: Turn | None = None
        self._looks = 0  # passes in a row that stayed on trial
        self._watch()

    @property
    def upcoming(self) -> Progress:
        """Where the next pass will start."""
        given = self._given()
        return self._next if given in (None, self._next.epoch) else Progress(int(given))

    @property
    def progress(self) -> Progress:
        return self._reached if self._reached and self._given() is None else self.upcoming

    def set(self, epoch: int) -> None:
        """A trainer sets the epoch that it resumes, which must not rewind it."""
        self.resume(self._next if epoch == self._next.epoch else Progress(int(epoch)))

    def resume(self, start: Progress) -> None:
        self._next, self._set_by_user, self._looks = start, True, 0
        self._reached = self._on_trial = self._latest = None
        self._tell_sampler(start.epoch)

    def begin(self, turn: Turn, sharded: bool) -> Progress:
        """Where the pass starts that `turn` begins now.

        Where ranks must agree, or the user chose it, a look at one batch must not use an epoch up:
        it stays on trial until `confirm`.
        """
        is_given = self._given() is not None
        turn.start = self._next = self.upcoming
        self._set_by_user |= is_given
        self._tell_sampler(turn.start.epoch, already_set=is_given)
        self._looks = self._looks + 1 if self._on_trial else 0
        self._on_trial = self._latest = turn
        if not sharded and (self._looks or not self._set_by_user):
            self.confirm(turn)
        elif self._looks == _MANY_LOOKS:
            warnings.warn(
                "with several ranks, a pass that stops at its first batch does not use its epoch "
                "up, so these all get the same batch: use loader.forever(), or call set_epoch",
                stacklevel=2,
            )
        return turn.start

    def follow(self, turn: Turn) -> Progress:
        """Where an endless iterator goes on. The epoch counts once a batch of it is handed over."""
        if self._given() is not None or (self._latest is None and self._set_by_user):
            self.begin(turn, sharded=False)
            self.confirm(turn)
        else:
            turn.start = Progress(turn.start.epoch + 1)
            self._tell_sampler(turn.start.epoch)
        return turn.start

    def look_ahead(self) -> Progress:
        """Readies the sampler for the next pass, without beginning it."""
        if self._given() is None:
            self._tell_sampler(self._next.epoch)
        return self.upcoming

    def confirm(self, turn: Turn) -> None:
        if self._on_trial is turn:
            self._next = Progress(self._next.epoch + 1)
            self._set_by_user, self._on_trial = False, None

    def reach(self, turn: Turn, progress: Progress | None) -> None:
        if self._latest is turn:
            self._reached = progress
            if progress and self._on_trial is not turn:
                self._next = Progress(progress.epoch + 1)

    def _given(self) -> Any:
        """The epoch that the user has set on the sampler since the last pass began, if any."""
        given = getattr(self._watch(), "given", None)
        if given is None and self._in_sampler() != self._last_in_sampler:
            return self._in_sampler()
        return given

    def _watch(self) -> _Watch | None:
        if self._sampler is None or not hasattr(self._sampler, "__dict__"):
            return None
        if not isinstance(self._sampler.set_epoch, _Watch):
            vars(self._sampler)["set_epoch"] = _Watch(self._sampler)
        watch: _Watch = self._sampler.set_epoch
        return watch

    def _in_sampler(self) -> Any:
        epoch = getattr(self._sampler, "epoch", None)
        return epoch if isinstance(epoch, numbers.Integral) else 0

    def _tell_sampler(self, epoch: int, already_set: bool = False) -> None:
        if self._sampler is not None and not already_set:
            self._sampler.set_epoch(epoch)
        if watch := self._watch():
            watch.given = None
        self._last_in_sampler = self._in_sampler()
