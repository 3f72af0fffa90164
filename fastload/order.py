"""Which samples, in what order."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastload import _core, _torch
from fastload.epochs import Epochs
from fastload.user_code import UserCode

_SHUFFLE, _AUGMENT, _SAMPLER = range(3)  # branches of an epoch's key


class Request(NamedTuple):
    """The samples of one batch. Sample i draws from `key` at `position + i * step`."""

    indices: list[Any]
    key: int
    position: int
    step: int
    samples: list[Any] | None = None  # from an iterable dataset

    def keys(self) -> NDArray[np.uint64]:
        return _core.sample_keys(self.key, self.position, self.step, len(self.indices))


def _in_batches(
    items: Iterable[Any], size: int, drop_last: bool
) -> Generator[list[Any], None, None]:
    items = iter(items)
    while (batch := list(itertools.islice(items, size))) and not (drop_last and len(batch) < size):
        yield batch


class Order:
    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        shuffle: bool,
        drop_last: bool,
        sampler: Iterable[Any] | None,
        batch_sampler: Iterable[Iterable[Any]] | None,
        seed: int,
    ) -> None:
        self._is_stream = _torch.is_iterable_dataset(dataset)
        given = {
            "shuffle=True": shuffle,
            "sampler": sampler is not None,
            "batch_sampler": batch_sampler is not None,
            "an iterable dataset": self._is_stream,
        }
        if len(named := [name for name in given if given[name]]) > 1:
            raise ValueError(f"{named[0]} and {named[1]} both set the order: use only one")
        if batch_sampler is not None and (batch_size != 1 or drop_last):
            raise ValueError("batch_sampler makes the batches, so batch_size and drop_last cannot")
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self._sampler, self._batch_sampler = sampler, batch_sampler
        self._shuffle, self._seed = shuffle, seed % 2**64
        self._samplers = [sampler, batch_sampler, getattr(batch_sampler, "sampler", None)]
        self.epochs = Epochs(
            next((one for one in self._samplers if hasattr(one, "set_epoch")), None)
        )

    @property
    def sampler(self) -> Any:
        return _OwnSampler(self) if self._sampler is None else self._sampler

    @property
    def batch_sampler(self) -> Any:
        return _OwnBatchSampler(self) if self._batch_sampler is None else self._batch_sampler

    def __len__(self) -> int:
        if self._batch_sampler is not None:
            return len(self.batch_sampler)
        whole, rest = divmod(len(self.sampler), self.batch_size)
        return whole + (rest > 0 and not self.drop_last)

    def own_indices(self, epoch: int) -> Sequence[int] | NDArray[np.int64]:
        count = len(self.dataset)
        return (
            _core.permutation(self._key(epoch, _SHUFFLE), count) if self._shuffle else range(count)
        )

    def one_pass(self, owner: object, user_code: UserCode) -> Iterator[Request]:
        rank, world = self._rank_and_world()
        epoch = self.epochs.begin(owner, world > 1)
        key, position = self._key(epoch, _AUGMENT), rank
        for batch in self._batches(epoch, rank, user_code):
            if self._is_stream:
                start = position // world
                yield Request(list(range(start, start + len(batch))), key, position, world, batch)
            else:
                yield Request(batch, key, position, world)
            position += len(batch) * world

    def _key(self, epoch: int, branch: int) -> int:
        return _core.branch_key(_core.branch_key(self._seed, epoch % 2**64), branch)

    def _rank_and_world(self) -> tuple[int, int]:
        for sampler in self._samplers:
            if hasattr(sampler, "rank") and hasattr(sampler, "num_replicas"):
                return sampler.rank, sampler.num_replicas  # type: ignore[union-attr]
        return _torch.rank_and_world()

    def _batches(self, epoch: int, rank: int, user_code: UserCode) -> Iterator[list[Any]]:
        size = self.batch_size
        if self._batch_sampler is not None:
            batches = (list(batch) for given in [self._batch_sampler] for batch in given)
        elif self._is_stream or self._sampler is not None:
            items = self.dataset if self._is_stream else self.sampler
            batches = _in_batches(items, size, self.drop_last)
        else:
            order = (
                np.asarray(self.own_indices(epoch))
                if self._shuffle
                else np.arange(len(self.dataset))
            )
            end = len(order) - len(order) % size * self.drop_last
            yield from (order[start : start + size].tolist() for start in range(0, end, size))
            return
        # Ranks must draw alike in a sampler, and unlike in a dataset.
        key = _core.branch_key(self._key(epoch, _SAMPLER), rank if self._is_stream else 0)
        with contextlib.closing(batches):
            for number in itertools.count():
                batch = user_code.call_seeded(
                    lambda: next(batches, None), _core.branch_key(key, number)
                )
                if batch is None:
                    return
                if not batch:
                    raise ValueError("the batch_sampler gave a batch with no samples")
                yield batch


class _OwnSampler:
    """The loader's own order, for code that looks at `loader.sampler`."""

    def __init__(self, order: Order) -> None:
        self._order = order

    def __len__(self) -> int:
        return len(self._order.dataset)

    def __iter__(self) -> Iterator[Any]:
        """The indices of the next pass."""
        return map(int, self._order.own_indices(self._order.epochs.next))

    def set_epoch(self, epoch: int) -> None:
        self._order.epochs.set(epoch)


class _OwnBatchSampler:
    def __init__(self, order: Order) -> None:
        self._order, self.sampler = order, order.sampler
        self.batch_size, self.drop_last = order.batch_size, order.drop_last

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[list[Any]]:
        return _in_batches(self.sampler, self.batch_size, self.drop_last)
