"""The loader's own order, for code that looks at `loader.sampler` or `loader.batch_sampler`."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

from fastload.sampling.epochs import Progress
from fastload.sampling.order import Order, Reader
from fastload.sampling.sharding import Share
from fastload.usercode.runner import Runner


def sampler_of(order: Order) -> Any:
    return _OwnSampler(order) if order.sampler is None else order.sampler


def batch_sampler_of(order: Order) -> Any:
    return _OwnBatchSampler(order) if order.batch_sampler is None else order.batch_sampler


def _upcoming(order: Order, share: Share) -> Iterator[list[Any]]:
    start, reader = Progress(order.epochs.upcoming.epoch), Reader(Runner(), only_looks=True)
    return (request.indices for request in order.requests(start, reader, share))


class _OwnSampler:
    def __init__(self, order: Order) -> None:
        self._order = order

    def __len__(self) -> int:
        share = dataclasses.replace(self._order.share(), size=1, drops_short=False)
        return share.steps(self._order.item_count())

    def __iter__(self) -> Iterator[Any]:
        """This rank's indices in the next pass."""
        share = dataclasses.replace(self._order.share(), drops_short=False)
        return itertools.chain.from_iterable(_upcoming(self._order, share))

    def set_epoch(self, epoch: int) -> None:
        self._order.epochs.set(epoch)


class _OwnBatchSampler:
    def __init__(self, order: Order) -> None:
        self._order, self.sampler = order, sampler_of(order)
        self.batch_size, self.drop_last = order.batch_size, order.drop_last

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[list[Any]]:
        return _upcoming(self._order, self._order.share())
