"""The loader's own order, for code that looks at `loader.sampler` or `loader.batch_sampler`."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

from fastload.sampling.order import Order


def sampler_of(order: Order) -> Any:
    return _OwnSampler(order) if order.sampler is None else order.sampler


def batch_sampler_of(order: Order) -> Any:
    return _OwnBatchSampler(order) if order.batch_sampler is None else order.batch_sampler


class _OwnSampler:
    def __init__(self, order: Order) -> None:
        self._order = order

    def __len__(self) -> int:
        dealer = dataclasses.replace(self._order.dealer(), size=1, drops_short=False)
        return dealer.steps(self._order.item_count())

    def __iter__(self) -> Iterator[Any]:
        """This rank's indices in the next pass."""
        dealer = dataclasses.replace(self._order.dealer(), drops_short=False)
        return itertools.chain.from_iterable(self._order.upcoming_batches(dealer))

    def set_epoch(self, epoch: int) -> None:
        self._order.epochs.set(epoch)


class _OwnBatchSampler:
    def __init__(self, order: Order) -> None:
        self._order, self.sampler = order, sampler_of(order)
        self.batch_size, self.drop_last = order.batch_size, order.drop_last

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[list[Any]]:
        return self._order.upcoming_batches(self._order.dealer())
