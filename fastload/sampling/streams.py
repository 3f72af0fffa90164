"""A stream that divides itself among a `DataLoader`'s workers gets them, here in one process."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from fastload import _core
from fastload.libraries import _torch
from fastload.sampling.drawing import drawn
from fastload.usercode.runner import Function, Runner, unseeded
from fastload.usercode.workers import Probe, Worker, WorkerInfoWanted, forked


class Workers:
    def __init__(
        self, count: int, init_fn: Callable[[int], Any] | None, are_persistent: bool
    ) -> None:
        self.count, self.init_fn, self.are_persistent = count, init_fn, are_persistent
        self.are_needed = init_fn is not None  # or the stream has asked for its worker
        self._kept: list[Worker] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kept": []}

    def while_unneeded(self, dataset: Any, batches: Iterator[list[Any]]) -> Iterator[list[Any]]:
        """The stream's batches, until it asks about its worker."""
        probe, before = Probe(), dict(vars(dataset))
        while True:
            try:
                with _torch.as_worker(probe):
                    batch = next(batches, None)
            except WorkerInfoWanted:
                batch = None
            if probe.was_asked:
                vars(dataset).clear()
                vars(dataset).update(before)
                self.are_needed = True
            if probe.was_asked or batch is None:
                return
            yield batch

    def batches(
        self,
        dataset: Any,
        count: int,
        size: int,
        key: int,
        runner: Runner,
        then: Function | None,
        own: tuple[int, int],
    ) -> Iterator[list[Any]]:
        """The workers take turns, each with batches of its own. `own` is the rank and world."""
        workers = self._kept
        if len(workers) != count:
            copies = [forked(dataset, {}) for _ in range(count)]
            base = _core.torch_seed(key) >> 1
            infos = [_torch.worker_info(at, count, base + at, one) for at, one in enumerate(copies)]
            for at, one in enumerate(copies):
                shard_pipe(one, at * own[1] + own[0], count * own[1])
            workers = [
                Worker(info, info.id, self.init_fn, _core.branch_key(key, info.id))
                for info in infos
            ]
            self._kept = workers if self.are_persistent else []
        turns: collections.deque[tuple[Worker, Iterator[list[Any]]]] = collections.deque()
        for at, worker in enumerate(workers):
            items = itertools.chain(worker.info.dataset)  # which calls iter() only when it starts
            turns.append((worker, drawn(items, _core.branch_key(key, at), size, unseeded, then)))
        while turns:
            worker, batches = turns.popleft()
            if batch := worker.run(functools.partial(next, batches, None), runner):
                turns.append((worker, batches))
                yield batch


def is_pipe(dataset: object) -> bool:
    return _torch.is_data(dataset, "IterDataPipe")


def shuffle_pipe(pipe: Any, shuffle: bool | None) -> None:
    _torch.module().utils.data.graph_settings.apply_shuffle_settings(pipe, shuffle)


def seed_pipe(pipe: Any, seed: int) -> None:
    torch = _torch.module()
    torch.utils.data.graph_settings.apply_random_seed(pipe, torch.Generator().manual_seed(seed))


def shard_pipe(dataset: Any, number: int, count: int) -> None:
    if is_pipe(dataset):
        _torch.module().utils.data.graph_settings.apply_sharding(dataset, count, number)
