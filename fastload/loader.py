"""The loader: its options, and the threads and buffers that its passes share."""

from __future__ import annotations

import atexit
import functools
import operator
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from fastload import _core, _torch
from fastload.buffers import Delivery, Output
from fastload.cpus import default_threads
from fastload.direct import check_fills
from fastload.epoch import Batches
from fastload.feed import Feed, Pending, Settings
from fastload.op import IDENTITY
from fastload.order import Order
from fastload.sources.source import Source
from fastload.transforms.transform import Transform, op_of
from fastload.units import parse_bytes

if TYPE_CHECKING:
    from typing_extensions import Self


class Loader:
    """Batches of decoded, transformed images, made on native threads. Each pass is a new epoch.

    Args:
        dataset: A source such as `ImageFolder` or `Files`.
        batch_size: Samples in a batch.
        shuffle: Whether each epoch has a new random order.
        transform: From `fastload.transforms`.
        sampler: Indices to load, in place of `shuffle`. Its `set_epoch` is called for you.
        drop_last: Whether to leave out a last batch that is short.
        seed: Fixes the order and every random draw. By default it is drawn from torch's generator,
            or NumPy's under `output="numpy"`.
        num_threads: The size of the pool. By default the usable CPUs, shared among local ranks.
        num_workers: Another name for `num_threads`; 0 means the default.
        output: "torch", or "numpy", which never imports torch.
        pin_memory: Whether batches are page-locked. By default they are where CUDA is available.
        prefetch_factor: Batches in flight, in all. By default 2, or more where a batch has fewer
            samples than the pool has threads.
        timeout: Seconds to wait for a batch before `LoaderTimeout`; 0 waits for ever.
        channels_last: NHWC memory under the NCHW shape.
        cache: Bytes of decoded images to keep, such as "8GB", as they are after the transform's
            steps that are not random. What does not fit is decoded each time.
        exact_decode: Never let the JPEG decoder do part of a shrink.
    """

    def __init__(
        self,
        dataset: Source,
        batch_size: int = 1,
        shuffle: bool | None = False,
        *,
        transform: Transform | None = None,
        sampler: Iterable[Any] | None = None,
        drop_last: bool = False,
        seed: int | None = None,
        num_threads: int | None = None,
        num_workers: int = 0,
        output: Output = "torch",
        pin_memory: bool | None = None,
        prefetch_factor: int | None = None,
        timeout: float = 0,
        channels_last: bool = False,
        cache: int | str | None = None,
        exact_decode: bool = False,
    ) -> None:
        if not isinstance(dataset, Source):
            raise TypeError(f"dataset must be a source such as ImageFolder, not {dataset!r:.80}")
        if timeout < 0:
            raise ValueError(f"timeout must not be negative, but is {timeout}")
        self.dataset, self.sampler, self.transform = dataset, sampler, transform
        self.batch_size = _at_least(1, "batch_size", batch_size)
        self.drop_last, self.timeout = drop_last, timeout
        threads = _at_least(0, "num_threads", num_workers if num_threads is None else num_threads)
        self.num_threads = threads or default_threads()
        if prefetch_factor is None:
            prefetch_factor = 1 + -(-self.num_threads // self.batch_size)
        self.prefetch_factor = _at_least(1, "prefetch_factor", prefetch_factor)
        self.pin_memory = _will_pin(pin_memory, output)
        delivery = Delivery(output, self.pin_memory)
        self.seed = delivery.draw_seed() if seed is None else operator.index(seed)

        op = IDENTITY if transform is None else op_of(transform)
        check_fills(op, dataset.fields)
        self._settings = Settings(
            op,
            delivery,
            exact_decode,
            channels_last,
            parse_bytes("cache", cache),
            self.prefetch_factor + 2,
        )
        self._order = Order(dataset, self.batch_size, bool(shuffle), drop_last, sampler, self.seed)
        self._running: _Running | None = None

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Batches:
        return self._iterate(endless=False)

    def forever(self) -> Batches:
        """Epoch after epoch, with no pause between them."""
        return self._iterate(endless=True)

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch. Later passes count on from it."""
        self._order.epochs.set(operator.index(epoch))

    def close(self) -> None:
        """Ends the threads and frees the buffers. Batches stay valid, and a new pass restarts."""
        if self._running:
            self._running.stop()
        self._running = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_running": None}

    def _iterate(self, endless: bool) -> Batches:
        if not (self._running and self._running.pool.is_running):
            self._running = _Running(self.num_threads)
        running, owner = self._running, object()
        confirm = functools.partial(self._order.epochs.confirm, owner)
        jobs = self._jobs(running, owner, endless)
        batches = Batches(running.pool, jobs, confirm, self.prefetch_factor, self.timeout)
        running.iterators.add(batches)
        return batches

    def _jobs(
        self, running: _Running, owner: object, endless: bool
    ) -> Iterator[Callable[[], Pending]]:
        while True:
            table = self.dataset.table()
            running.feed = running.feed or Feed(self._settings, table)
            request = None
            for request in self._order.one_pass(owner):
                yield functools.partial(Pending, running.feed, table, request)
            if not endless:
                return
            if request is None:
                raise ValueError(
                    "forever() would never yield: an epoch of this loader has no batch"
                )
            self._order.epochs.confirm(owner)


class _Running:
    """What a loader holds from its first pass until it is closed."""

    def __init__(self, threads: int) -> None:
        self.pool = _core.Pool(threads)
        self.feed: Feed | None = None
        self.iterators: weakref.WeakSet[Batches] = weakref.WeakSet()
        _all_running.add(self)

    def stop(self) -> None:
        self.pool.stop()
        for iterator in list(self.iterators):
            iterator.close()


_all_running: weakref.WeakSet[_Running] = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    """A thread that calls Pillow must be done before the interpreter goes."""
    for running in list(_all_running):
        running.stop()


def _at_least(least: int, name: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return operator.index(value)


def _will_pin(wanted: bool | None, output: Output) -> bool:
    if wanted and output == "numpy":
        raise ValueError("pin_memory=True needs output='torch'")
    possible = output == "torch" and wanted is not False and _torch.can_pin()
    if wanted and not possible:
        warnings.warn("pin_memory=True has no effect: CUDA is not available", stacklevel=3)
    return possible
