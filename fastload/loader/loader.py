"""The loader: its options, and how a pass is put together."""

from __future__ import annotations

import copy
import dataclasses
import functools
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from fastload.batching.mixing import check_mix
from fastload.batching.recovery import ErrorLog, OnError
from fastload.batching.resources import Resources, Settings
from fastload.batching.stacking import Ragged
from fastload.libraries import _lightning, _torch
from fastload.libraries.delivery import Delivery, Output
from fastload.loader import options
from fastload.loader.explain import explain
from fastload.loader.iterator import Batches
from fastload.loader.planning import plan, try_first_batch
from fastload.loader.preview import preview
from fastload.loader.runtime import Runtime
from fastload.loader.stats import Tally
from fastload.loader.units import parse_bytes
from fastload.native.host import default_threads
from fastload.native.limits import DEFAULT_LIMITS, Limits
from fastload.native.op import Op
from fastload.native.pipeline import check_transform
from fastload.sampling.checkpoint import load_state, state_of
from fastload.sampling.order import Order
from fastload.sampling.samplers import batch_sampler_of, sampler_of
from fastload.sampling.sharding import Shard, Tail, checked_shard
from fastload.sampling.streams import Workers
from fastload.sources.source import Source
from fastload.sources.torchvision_folder import translate_dataset
from fastload.transforms.translate import op_of
from fastload.usercode.runner import Runner
from fastload.usercode.threads import can_swap_code
from fastload.usercode.workers import Worker

if TYPE_CHECKING:
    import typing_extensions
    from typing_extensions import Self

    Sample = typing_extensions.TypeVar("Sample", covariant=True, default=Any)
else:
    Sample = TypeVar("Sample", covariant=True)


class Loader(Generic[Sample]):
    """Batches of decoded, transformed images, made on native threads. Each pass is a new epoch.

    Args:
        dataset: A source such as `ImageFolder`, any sequence or map-style dataset, or an iterable.
        batch_size: Samples in a batch, or None to hand over each sample as it is.
        shuffle: Whether each epoch has a new random order.
        transform: fastload's or torchvision's, for each sample's `Image`, `Mask` and `Map` fields.
        sampler: Indices to load, in place of `shuffle`. Its `set_epoch` is called for you.
        drop_last: Whether to leave out a last batch that is short.
        seed: Fixes the order and every random draw. By default it is drawn from torch's generator,
            or NumPy's under `output="numpy"`.
        num_threads: The size of the pool. By default the usable CPUs, shared among local ranks.
        num_workers: Another name for `num_threads`; 0 means the default. A stream that asks
            `get_worker_info()`, or has a `worker_init_fn`, gets that many workers in this process.
        shard: True loads this rank's share of each epoch, `(rank, world)` that of the rank given,
            and False all of it. In a process group, this or a sampler is required.
        shard_tail: For samples that do not divide among the ranks: "pad" repeats some and "drop"
            leaves some out, for equal steps; "exact" does neither. By default "exact" for the
            dataset's own order, and otherwise "pad".
        device: Where the batches' tensors arrive. A GPU gets them on a side stream, a batch ahead.
        output: "torch", or "numpy", which never imports torch.
        pin_memory: Whether batches are page-locked. By default they are where CUDA is available.
        prefetch_factor: Batches in flight, in all. By default 2, or more where a batch has fewer
            samples than the pool has threads.
        timeout: Seconds to wait for a batch before `LoaderTimeout`; 0 waits for ever.
        channels_last: NHWC memory under the NCHW shape.
        cache: Bytes of decoded images to keep, such as "8GB", as they are after the transform's
            steps that are not random. What does not fit is decoded each time.
        index: Whether to seek inside JPEGs, which changes no byte, or a file in which to keep what
            that learns, for later runs and other ranks.
        exact_decode: Never let the JPEG decoder do part of a shrink.
        on_error: For a sample that fails: "raise", "skip" for a shorter batch, or "replace" for a
            seeded stand-in. `errors` lists them, and the number of batches stays the same.
        limits: How large a file or a sample may be.
        ragged: What to do with arrays of unequal shape: "raise", "list" or "pad". By default
            "raise", and for `Coco` "list".
        batch_transform: `MixUp`, `CutMix` or a `RandomChoice` of them.
        defer: Whether the pixel work of the dataset's own code is recorded, and done on the pool.
        thread_safe: Whether the dataset's and the transform's Python may run on several threads.
            Nothing is then deferred.
        batch_sampler, collate_fn, generator: As for `DataLoader`.
        worker_init_fn: Called once, with 0, before the first batch, or for each such worker.
        persistent_workers: Whether a stream's workers keep their copies of it between epochs.
        multiprocessing_context, pin_memory_device, in_order: Without effect.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Iterable[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool | None = None,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: Any = None,
        *,
        transform: Any = None,
        seed: int | None = None,
        num_threads: int | None = None,
        shard: Shard = None,
        shard_tail: Tail | None = None,
        device: Any = None,
        output: Output = "torch",
        prefetch_factor: int | None = None,
        channels_last: bool = False,
        cache: int | str | None = None,
        index: bool | str | os.PathLike[str] = True,
        exact_decode: bool = False,
        on_error: OnError = "raise",
        limits: Limits = DEFAULT_LIMITS,
        ragged: Ragged | None = None,
        batch_transform: Any = None,
        defer: bool = True,
        thread_safe: bool = False,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        options.check_dataset(dataset)
        if timeout < 0:
            raise ValueError(f"timeout must not be negative, but is {timeout}")
        if on_error not in ("raise", "skip", "replace"):
            raise ValueError(f"on_error must be 'raise', 'skip' or 'replace', not {on_error!r}")
        if not isinstance(limits, Limits):
            raise TypeError(f"limits must be an fl.Limits, not {limits!r:.80}")
        if batch_size is None and drop_last and batch_sampler is None:
            raise ValueError("batch_size=None makes no batches, so drop_last has none to drop")
        self.on_error, self._errors = on_error, ErrorLog()
        size = 1 if batch_size is None else options.at_least(1, "batch_size", batch_size)
        num_workers = options.at_least(0, "num_workers", num_workers)
        threads = num_workers if num_threads is None else num_threads
        self._threads = options.at_least(0, "num_threads", threads)
        self._prefetch = options.checked_prefetch(prefetch_factor, batch_sampler is not None)
        self.device = options.checked_device(device, output)
        self.pin_memory = options.will_pin(pin_memory, output)
        delivery = Delivery(output, self.pin_memory)
        is_seeded = seed is not None
        seed = delivery.draw_seed(generator) if seed is None else operator.index(seed)
        self.transform, self.timeout, self.thread_safe = transform, timeout, thread_safe
        self.worker_init_fn, self.generator = worker_init_fn, generator
        self.collate_fn, self.multiprocessing_context = collate_fn, multiprocessing_context
        self.pin_memory_device, self.in_order = pin_memory_device, in_order

        workers = Workers(num_workers, worker_init_fn, persistent_workers)
        self._order = Order(
            dataset, size, shuffle, drop_last, sampler, batch_sampler, seed, workers
        )
        self._order.set_shard(checked_shard(shard), shard_tail, is_seeded)
        self._batch_size = None if batch_sampler is not None else batch_size
        self._settings = Settings(
            delivery=delivery,
            exact_decode=exact_decode,
            channels_last=channels_last,
            cache_bytes=parse_bytes("cache", cache),
            index=index if isinstance(index, bool) else os.path.abspath(os.path.expanduser(index)),
            ragged=options.checked_ragged(ragged, dataset),
            limits=limits,
            defer=bool(defer) and not thread_safe and can_swap_code(),
            is_batched=batch_size is not None or batch_sampler is not None,
        )
        self._runtime: Runtime | None = None
        self._is_initialised = False
        self._last_stats = Tally().report((0.0, 0.0, 0.0), 0.0)
        self.batch_transform = batch_transform
        self._mix()
        if op := self._op():
            check_transform(op, dataset.fields if isinstance(dataset, Source) else None)

    dataset = options.fixed("dataset", lambda self: self._order.dataset)
    sampler = options.fixed("sampler", lambda self: self._sampler())
    batch_sampler = options.fixed("batch_sampler", lambda self: batch_sampler_of(self._order))
    batch_size = options.fixed("batch_size", lambda self: self._batch_size)
    drop_last = options.fixed("drop_last", lambda self: self._order.drop_last)
    persistent_workers = options.fixed(
        "persistent_workers", lambda self: self._order.items.workers.are_persistent
    )
    seed = property(lambda self: self._order.seed)
    output = property(lambda self: self._settings.delivery.output)
    num_threads = num_workers = property(lambda self: self._threads or default_threads())

    @property
    def prefetch_factor(self) -> int:
        return options.prefetch_for(self._prefetch, self._order.batch_size, self.num_threads)

    @property
    def errors(self) -> list[Exception]:
        """What `on_error` has left out, once for each file. Each has `.index` and `.path`."""
        return list(self._errors.by_name.values())

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Batches[Any]:
        return self._iterate(endless=False)

    def forever(self) -> Batches[Any]:
        """Epoch after epoch, with no pause between them."""
        return self._iterate(endless=True)

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch. Later passes count on from it."""
        self._order.epochs.set(operator.index(epoch))

    def state_dict(self) -> dict[str, Any]:
        """The seed, and how far the batches handed over have come, as plain data."""
        return state_of(self._order)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass go on from there, on any number of ranks."""
        load_state(self._order, state)

    def stats(self) -> dict[str, Any]:
        """Since the first pass: the rate, the share of time that the loop waited, and the stages.

        `stage_seconds` adds up all threads.
        """
        return self._runtime.stats() if self._runtime else self._last_stats

    def preview(self, count: int = 16) -> Any:
        """A PIL image of the next pass's first samples, with masks, boxes and keypoints drawn on.

        It does not use the pass up, and leaves out the `batch_transform`.
        """
        count = options.at_least(1, "count", count)
        settings = self._for_a_look()
        self._initialise()
        on_error = None if self.on_error == "raise" else self._errors.note
        dataset, resources = (
            translate_dataset(self.dataset, self._op(), defers=settings.defer),
            Resources(settings, Runner(), depth=1),
        )
        return preview(dataset, self._op(), self._order, resources, count, on_error)

    def explain(self) -> None:
        """Prints what runs natively, what is deferred, and the lines that need their pixels early.

        Before the first pass it builds one batch to find out, which does not use the pass up.
        """
        deferral = self._runtime.resources.deferral if self._runtime else None
        if self._settings.defer and not deferral:
            self._initialise()
            resources = Resources(self._for_a_look(), Runner(), depth=1)
            try_first_batch(self, resources)
            deferral = resources.deferral
        print(explain(self._translated(), self._op(), self._mix(), self.collate_fn, deferral))

    def close(self) -> None:
        """Ends the threads and frees the buffers. Batches stay valid, and a new pass restarts."""
        if runtime := self._runtime:  # another thread may be closing it too
            runtime.stop()
            self._last_stats = runtime.stats()
        self._runtime = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_runtime": None, "_is_initialised": False}

    def _for_a_look(self) -> Settings:
        return dataclasses.replace(self._settings, cache_bytes=0, index=False)

    def _sampler(self) -> Any:
        _lightning.teach(Loader, Loader._in_order_of)  # it looks at the sampler first
        return sampler_of(self._order)

    def _in_order_of(self, sampler: Iterable[Any]) -> Loader[Sample]:
        if self._order.is_stream:
            return self
        clone, old = copy.copy(self), self._order
        if (batches := copy.copy(old.batch_sampler)) is not None:
            vars(batches)["sampler"] = sampler
        clone._order = Order(
            self.dataset,
            old.batch_size,
            False,
            old.drop_last,
            None,
            batches,
            old.seed,
            old.items.workers,
        )
        clone._order.set_shard(
            old.sharding_sampler is not None or old.shard, old.tail or "pad", old.is_seeded
        )
        return clone

    def _op(self) -> Op | None:
        return None if self.transform is None else op_of(self.transform)

    def _mix(self) -> Op | None:
        return None if self.batch_transform is None else check_mix(op_of(self.batch_transform))

    @property
    def _collates(self) -> bool:
        return self._settings.is_batched and self.collate_fn is None

    def _iterate(self, endless: bool) -> Batches[Any]:
        if not (self._runtime and self._runtime.pool.is_running):
            prefetch = functools.partial(
                options.prefetch_for, self._prefetch, self._order.batch_size
            )
            self._runtime = Runtime(
                self._settings, self.num_threads, prefetch, self.thread_safe, self.device
            )
        planned = functools.partial(plan, self, self._runtime.resources, endless)
        return Batches(self._runtime, planned, () if endless else self, self.timeout)

    def _initialise(self) -> None:
        """A stream's workers call the `worker_init_fn` themselves."""
        if self.worker_init_fn and not (self._is_initialised or self._order.items.usual.workers):
            info = _torch.worker_info(0, 1, self.seed % 2**63, self.dataset)
            Worker(info, 0, self.worker_init_fn, self.seed % 2**64)
            self._is_initialised = True

    def _translated(self) -> Any:
        return translate_dataset(self.dataset, self._op(), not self._collates, self._settings.defer)
