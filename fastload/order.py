"""Which samples, in what order, and in which epoch."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Iterable, Iterator, Sized
from typing import Any, NamedTuple

from fastload import _core, _torch

_SHUFFLE, _AUGMENT = range(2)  # branches of an epoch's key


class Request(NamedTuple):
    """The samples of one batch. Sample i draws from `key` at `position + i * step`."""

    indices: list[Any]
    key: int
    position: int
    step: int


class _OurEpoch(int):
    """An epoch that the loader gave a sampler, told apart from an equal one that the user gave."""

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)


class Epochs:
    """Counts passes, and keeps a sampler that has `set_epoch` in step."""

    def __init__(self, sampler: Any) -> None:
        self._sampler = sampler
        self._next = 0
        self._set_by_user = False
        self._last_in_sampler: object = 0
        self._on_trial: object = None

    def set(self, epoch: int) -> None:
        self._next, self._set_by_user, self._on_trial = epoch, True, None
        self._tell_sampler(epoch)

    def begin(self, owner: object, sharded: bool) -> int:
        """The epoch of the pass that `owner` starts now.

        Where ranks must agree, or the user chose it, a look at one batch must not use an epoch up:
        it stays on trial until `confirm`.
        """
        theirs = self._in_sampler()
        kept_ours = isinstance(self._last_in_sampler, _OurEpoch)
        if theirs != self._last_in_sampler or (kept_ours and not isinstance(theirs, _OurEpoch)):
            self._next, self._set_by_user = int(theirs), True
        epoch = self._next
        self._tell_sampler(epoch)
        self._on_trial = owner
        if not (sharded or self._set_by_user):
            self.confirm(owner)
        return epoch

    def confirm(self, owner: object) -> None:
        if self._on_trial is owner:
            self._next, self._set_by_user, self._on_trial = self._next + 1, False, None

    def _in_sampler(self) -> Any:
        epoch = getattr(self._sampler, "epoch", getattr(self._sampler, "_epoch", None))
        return epoch if isinstance(epoch, numbers.Integral) else 0

    def _tell_sampler(self, epoch: int) -> None:
        if self._sampler is not None:
            self._sampler.set_epoch(_OurEpoch(epoch))
            self._last_in_sampler = self._in_sampler()


class Order:
    def __init__(
        self,
        dataset: Sized,
        batch_size: int,
        shuffle: bool,
        drop_last: bool,
        sampler: Iterable[Any] | None,
        seed: int,
    ) -> None:
        if shuffle and sampler is not None:
            raise ValueError("shuffle=True and a sampler both set the order: pass only one")
        self._dataset, self._batch_size, self._sampler = dataset, batch_size, sampler
        self._shuffle, self._drop_last, self._seed = shuffle, drop_last, seed % 2**64
        self.epochs = Epochs(sampler if hasattr(sampler, "set_epoch") else None)

    def __len__(self) -> int:
        samples: Any = self._dataset if self._sampler is None else self._sampler
        whole, rest = divmod(len(samples), self._batch_size)
        return whole + (rest > 0 and not self._drop_last)

    def one_pass(self, owner: object) -> Iterator[Request]:
        rank, world = self._rank_and_world()
        epoch_key = _core.branch_key(self._seed, self.epochs.begin(owner, world > 1) % 2**64)
        key, position = _core.branch_key(epoch_key, _AUGMENT), rank
        for indices in self._batches(_core.branch_key(epoch_key, _SHUFFLE)):
            if len(indices) == self._batch_size or not self._drop_last:
                yield Request(indices, key, position, world)
                position += len(indices) * world

    def _rank_and_world(self) -> tuple[int, int]:
        sampler: Any = self._sampler
        if hasattr(sampler, "rank") and hasattr(sampler, "num_replicas"):
            return sampler.rank, sampler.num_replicas
        return _torch.rank_and_world()

    def _batches(self, shuffle_key: int) -> Iterator[list[Any]]:
        size, count = self._batch_size, len(self._dataset)
        if self._shuffle:
            order = _core.permutation(shuffle_key, count)
            return (order[start : start + size].tolist() for start in range(0, count, size))
        indices = iter(range(count) if self._sampler is None else self._sampler)
        return iter(lambda: list(itertools.islice(indices, size)), [])
