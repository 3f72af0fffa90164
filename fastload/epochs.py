"""Which epoch a pass is."""

from __future__ import annotations

import functools
import numbers
import types
from typing import Any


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


class Epochs:
    """Counts passes, and keeps a sampler that has `set_epoch` in step."""

    def __init__(self, sampler: Any) -> None:
        self._sampler = sampler
        self.next = 0
        self._set_by_user = False
        self._last_in_sampler: object = 0
        self._on_trial: object = None
        self._watch()

    def set(self, epoch: int) -> None:
        self.next, self._set_by_user, self._on_trial = epoch, True, None
        self._tell_sampler(epoch)

    def begin(self, owner: object, sharded: bool) -> int:
        """The epoch of the pass that `owner` starts now.

        Where ranks must agree, or the user chose it, a look at one batch must not use an epoch up:
        it stays on trial until `confirm`.
        """
        given = getattr(self._watch(), "given", None)
        if given is None and self._in_sampler() != self._last_in_sampler:
            given = self._in_sampler()
        if given is not None:
            self.next, self._set_by_user = int(given), True
        epoch = self.next
        self._tell_sampler(epoch, already_set=given is not None)
        self._on_trial = owner
        if not (sharded or self._set_by_user):
            self.confirm(owner)
        return epoch

    def confirm(self, owner: object) -> None:
        if self._on_trial is owner:
            self.next, self._set_by_user, self._on_trial = self.next + 1, False, None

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
