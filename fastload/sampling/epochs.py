"""Which epoch a pass is, and how far it has come."""

from __future__ import annotations

import warnings
from typing import NamedTuple

from fastload.sampling.set_epoch import Follower

_MANY_PEEKS = 8


class Progress(NamedTuple):
    epoch: int
    done: int = 0  # items of the epoch's order, over all ranks


class Pass:
    """Its iterator sets `reached` as it hands a batch over, so any checkpoint is right."""

    def __init__(self) -> None:
        self.reached: Progress | None = None  # until it begins
        self.has_ended = False
        # Where ranks must agree, or the user chose the epoch, a look at one batch does not use it
        # up. Until a second batch is asked for, the next pass would start here again.
        self.peeks_from: Progress | None = None


class Epochs:
    """Counts passes, and keeps whatever has `set_epoch` in step."""

    def __init__(self, followers: list[Follower]) -> None:
        self._followers, self._start = followers, Progress(0)
        self._latest: Pass | None = None
        self._is_chosen = self.was_ever_set = False  # by the user
        self._peeks = 0  # in a row

    @property
    def upcoming(self) -> Progress:
        """Where the next pass will start."""
        start, latest, given = self._start, self._latest, self._given()
        if latest and latest.reached:
            start = latest.peeks_from or Progress(latest.reached.epoch + 1)
        return start if given is None or given == start.epoch else Progress(given)

    @property
    def progress(self) -> Progress:
        latest = self._latest
        is_running = latest and not latest.has_ended and self._given() is None
        return (is_running and latest and latest.reached) or self.upcoming

    def set(self, epoch: int) -> None:
        """A trainer sets the epoch that it resumes, which must not rewind it."""
        self.resume(self.upcoming if epoch == self.upcoming.epoch else Progress(int(epoch)))

    def resume(self, start: Progress) -> None:
        self._start, self._latest = start, None
        self._is_chosen = self.was_ever_set = True
        self.tell(start.epoch)

    def begin(self, one: Pass, is_sharded: bool) -> Progress:
        start, is_chosen = self.upcoming, self._is_chosen or self._given() is not None
        self._peeks = self._peeks + 1 if self._latest and self._latest.peeks_from else 0
        self._start, self._latest = start, None
        self.was_ever_set |= is_chosen
        self.tell(start.epoch, keeps_given=True)
        one.peeks_from = start if is_sharded or (is_chosen and not self._peeks) else None
        one.reached, self._latest, self._is_chosen = start, one, False
        if self._peeks == _MANY_PEEKS:
            warnings.warn(
                "with several ranks, a pass that stops at its first batch does not use its epoch "
                "up, so these all get the same batch: use loader.forever(), or call set_epoch",
                stacklevel=2,
            )
        return start

    def follow(self, one: Pass, epoch: int) -> Progress:
        """Where an endless pass goes on after this epoch."""
        if self._is_chosen or self._given() is not None:
            start, one.peeks_from = self.begin(one, is_sharded=False), None
            return start
        self.tell(epoch + 1)
        return Progress(epoch + 1)

    def look_ahead(self) -> Progress:
        """Readies the sampler for the next pass, without beginning it."""
        if self._given() is None:
            self.tell(self.upcoming.epoch)
        return self.upcoming

    def tell(self, epoch: int, keeps_given: bool = False) -> None:
        for follower in self._followers:
            follower.tell(epoch, keeps_given)

    def _given(self) -> int | None:
        given = (follower.given() for follower in self._followers)
        return next((epoch for epoch in given if epoch is not None), None)
