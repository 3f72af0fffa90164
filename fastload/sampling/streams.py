"""A stream that divides itself among a `DataLoader`'s workers gets them, here in one process."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from fastload import _core
from fastload.libraries import _torch
from fastload.sampling.drawing import Draw, drawn
from fastload.sampling.set_epoch import takes_epoch
from fastload.usercode.runner import is_main_thread, unseeded
from fastload.usercode.workers import Probe, Worker, WorkerInfoWanted, forked

_MOST_PARTS = 64  # a longer list holds data


class Workers:
    def __init__(
        self, count: int, init_fn: Callable[[int], Any] | None, are_persistent: bool
    ) -> None:
        self.count, self.init_fn, self.are_persistent = count, init_fn, are_persistent
        self.are_needed = init_fn is not None  # or the stream has asked for its worker
        self._kept: list[Worker] = []

    @property
    def have_moved_on(self) -> bool:
        return bool(self._kept)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kept": []}

    def while_unneeded(self, dataset: Any, batches: Iterator[list[Any]]) -> Iterator[list[Any]]:
        """The stream's batches, until it asks about its worker."""
        probe, before = Probe(), [(one, dict(vars(one))) for one in _streams_in(dataset)]
        while True:
            try:
                with _torch.as_worker(probe):
                    batch = next(batches, None)
            except WorkerInfoWanted:
                batch = None
            if probe.was_asked:
                for one, attributes in before:
                    vars(one).clear()
                    vars(one).update(attributes)
                self.are_needed = True
            if probe.was_asked or batch is None:
                return
            yield batch

    def batches(
        self, dataset: Any, count: int, draw: Draw, own: tuple[int, int], given: int
    ) -> Iterator[list[Any]]:
        """The workers take turns, each with batches of its own. `own` is the rank and world.

        The first worker leaves out the batches that were `given` before the stream asked.
        """
        workers, key = self._kept, draw.key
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
            if count > 1 and not is_main_thread() and workers[0].draws_like(workers[1]):
                raise RuntimeError(
                    "worker_init_fn seeds all workers alike, but off the main thread the global "
                    "generators are the trainer's: shuffle with a generator that the dataset holds"
                )
            self._kept = workers if self.are_persistent else []
        else:
            for one in filter(takes_epoch, (worker.info.dataset for worker in workers)):
                one.set_epoch(draw.epoch)
        turns: collections.deque[tuple[Worker, Iterator[list[Any]]]] = collections.deque()
        for at, worker in enumerate(workers):
            items = itertools.chain(worker.info.dataset)  # which calls iter() only when it starts
            batches = drawn(items, _core.branch_key(key, at), draw.size, unseeded, draw.then)
            turns.append((worker, itertools.islice(batches, 0 if at else given, None)))
        while turns:
            worker, batches = turns.popleft()
            if batch := worker.run(functools.partial(next, batches, None), draw.runner):
                turns.append((worker, batches))
                yield batch


def _streams_in(dataset: Any) -> list[Any]:
    """Itself, and those that it wraps."""
    found = [dataset]
    for one in found:
        for value in vars(one).values():
            parts = value[:_MOST_PARTS] if type(value) in (list, tuple) else [value]
            found += [
                part
                for part in parts
                if _torch.is_data(part, "Dataset")
                and hasattr(part, "__dict__")
                and id(part) not in map(id, found)
            ]
    return found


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
