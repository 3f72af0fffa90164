"""Which samples, in what order, on which rank."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastload import _core
from fastload.errors import raising
from fastload.libraries import _torch
from fastload.sampling import streams
from fastload.sampling.drawing import Draw, chunks
from fastload.sampling.epochs import Epochs, Pass, Progress
from fastload.sampling.items import Items
from fastload.sampling.set_epoch import Follower, takes_epoch
from fastload.sampling.sharding import Shard, Share, Tail, check_ranks_differ, common_seed, own_rank
from fastload.usercode.runner import Runner
from fastload.usercode.workers import worker_base_seed

_SHUFFLE, _AUGMENT, _SAMPLER = range(3)  # branches of an epoch's key
# So many of an epoch's first items may stand in for others, wherever a pass starts.
_STAND_IN_INDICES, _STAND_IN_SAMPLES = 1024, 32


class Request(NamedTuple):
    """The samples of one batch, and the key of each one's draws."""

    indices: list[Any]
    keys: NDArray[np.uint64]
    samples: list[Any] | None  # from a stream
    progress: Progress  # once it has been handed over
    first_items: Sequence[tuple[Any, Any]] = ()  # indices and samples that may stand in


class Reader(NamedTuple):
    """What a pass gives to the drawing of its items."""

    runner: Runner
    take: Callable[[bool, Any], Any] | None = None  # a stream's sample, and whether it has to wait
    needs_stand_ins: bool = False
    only_looks: bool = False
    recorder: Any = None  # runs a stream's code in the runner's place


class Order:
    """An epoch is a row of items: samples, or under a `batch_sampler` whole batches."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        shuffle: bool | None,
        drop_last: bool,
        sampler: Iterable[Any] | None,
        batch_sampler: Iterable[Iterable[Any]] | None,
        seed: int,
        workers: streams.Workers,
    ) -> None:
        self.is_stream = _torch.is_iterable_dataset(dataset)
        if streams.is_pipe(dataset):
            streams.shuffle_pipe(dataset, shuffle)
            shuffle = False
        given = {
            "shuffle=True": shuffle,
            "sampler": sampler is not None,
            "batch_sampler": batch_sampler is not None,
            "an iterable dataset": self.is_stream,
        }
        if len(named := [name for name in given if given[name]]) > 1:
            raise ValueError(f"{named[0]} and {named[1]} both set the order: use only one")
        if batch_sampler is not None and (batch_size != 1 or drop_last):
            raise ValueError("batch_sampler makes the batches, so batch_size and drop_last cannot")
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler, self.batch_sampler = sampler, batch_sampler
        self.shuffle, self.seed = bool(shuffle), seed
        holders = [sampler, batch_sampler, getattr(batch_sampler, "sampler", None)]
        self._samplers = [one for one in holders if one is not None]
        self.is_own = not (self.is_stream or self._samplers)  # the whole dataset, by index
        source, rank = [*self._samplers, dataset][0], getattr(self.sharding_sampler, "rank", None)
        self.items = Items(
            source, [dataset] if self.is_stream else holders, rank, workers, batch_size
        )
        followers = next(filter(takes_epoch, holders), None), dataset
        self.epochs = Epochs([Follower(one) for one in followers if takes_epoch(one)])
        self.shard: Shard = None
        self.tail: Tail | None = None
        self.is_seeded, self._worker_seed = False, worker_base_seed()
        self.common_seed: int | None = None  # of a sharded sampler, in place of the loader's own

    def set_shard(self, shard: Shard, tail: Tail | None, is_seeded: bool) -> None:
        if tail not in (None, "pad", "drop", "exact"):
            raise ValueError(f"shard_tail must be 'pad', 'drop' or 'exact', not {tail!r}")
        if shard and self.shuffle and not is_seeded:
            raise ValueError("a sharded shuffle needs seed=, the same on every rank")
        if shard and self.sharding_sampler is not None:
            raise ValueError("the sampler shards the data already: leave out it, or shard=")
        self.shard, self.tail, self.is_seeded = shard, tail, is_seeded

    @property
    def sharding_sampler(self) -> Any:
        wanted = ("rank", "num_replicas")
        return next((one for one in self._samplers if all(hasattr(one, n) for n in wanted)), None)

    @property
    def covers_dataset(self) -> bool:
        """Whether it is sure that any index could come, on some rank."""
        sampler = self._samplers[-1] if self._samplers else None
        return self.is_own or (
            _torch.draws_as(sampler, "DistributedSampler")
            and getattr(sampler, "dataset", None) is self.dataset
        )

    def __len__(self) -> int:
        return self.share().steps(self.item_count())

    def item_count(self) -> int:
        return len(self.items.source)

    def share(self) -> Share:
        rank, world = own_rank() if self.shard is True else self.shard or (0, 1)
        may_shuffle = self.shuffle or not self.is_own
        tail = self.tail or ("pad" if may_shuffle else "exact")
        return Share(self.batch_size, self.drop_last, rank, world, tail)

    def users_rank(self) -> tuple[int, int]:
        """The rank and world size where the user's own code does the sharding."""
        if self.shard:
            return 0, 1
        if (sampler := self.sharding_sampler) is not None:
            return sampler.rank, sampler.num_replicas
        return _torch.rank_and_world() or (0, 1)

    def begin(self, one: Pass) -> Progress:
        world = self.users_rank()[1]
        if world > 1 and self.shard is None and self.sharding_sampler is None:
            inner = getattr(self.sampler, "sampler", None)  # a BatchSampler may be the sampler
            check_ranks_differ(self._samplers + [inner] * (inner is not None), world)
        start = self.epochs.begin(one, self.share().world * world > 1)
        self.items.states.forget_before(start.epoch - 1)
        # A DataLoader's worker has a new copy of this loader in each epoch, which cannot count.
        seed = worker_base_seed()
        if seed not in (None, self._worker_seed) and not self.epochs.was_ever_set:
            if self.shard is True and self.share().world > 1:
                raise ValueError(
                    "in a DataLoader's worker, the ranks cannot tell which epoch this is: "
                    "call set_epoch on this loader before each epoch"
                )
            self.seed, self._worker_seed = _core.branch_key(self.seed % 2**64, seed) >> 1, seed
        return start

    def requests(
        self, start: Progress, reader: Reader, share: Share | None = None
    ) -> Iterator[Request]:
        share, (rank, world) = share or self.share(), self.users_rank()
        (epoch, done), key = start, self._key(start.epoch, _AUGMENT)
        done //= world
        pool = _STAND_IN_SAMPLES if self.is_stream else _STAND_IN_INDICES
        kept = max(share.world - 1, pool * (reader.needs_stand_ins and not self.covers_dataset))
        first, position, steps = self._steps(share.per_step, epoch, done, kept, reader)
        steps = _read_ahead(steps, first, kept)
        stand_ins = self._stand_ins(first) if reader.needs_stand_ins else ()
        count, whole = self._samples_in, share.size if share.world == 1 else None
        for step in steps:
            done += len(step)
            own, at = step, position
            if len(step) != whole:
                run, padded = share.run_of(len(step)), share.padded(step, first)
                own, at = padded[run.start : run.stop], position + count(padded[: run.start])
            position += len(step) if self.batch_sampler is None else count(step)
            if own:
                own = own if self.batch_sampler is None else own[0]
                keys = _core.sample_keys(key, rank + at * world, world, len(own))
                indices = list(range(at, at + len(own))) if self.is_stream else own
                samples, progress = own if self.is_stream else None, Progress(epoch, done * world)
                yield Request(indices, keys, samples, progress, stand_ins)

    def _steps(
        self, size: int, epoch: int, done: int, kept: int, reader: Reader
    ) -> tuple[list[Any], int, Iterator[list[Any]]]:
        """The first of the items that are done, the number of their samples, and the steps left."""
        if self.is_own:
            count, key = len(self.dataset), self._key(epoch, _SHUFFLE)
            order = _core.permutation(key, count) if self.shuffle else np.arange(count)
            steps = (order[at : at + size].tolist() for at in range(done, count, size))
            return order[: min(done, kept)].tolist(), done, steps
        drawn = self._drawn(size, epoch, reader, waits=bool(kept or done or reader.runner.threads))
        first, position, rest = list[Any](), 0, list[Any]()
        while done > 0 and (chunk := next(drawn, [])):
            skipped, rest, done = chunk[:done], chunk[done:], done - len(chunk)
            first += skipped[: kept - len(first)]
            position += self._samples_in(skipped)
        if rest or not self.items.has_steps_of(size, epoch):
            drawn = chunks(itertools.chain(rest, itertools.chain.from_iterable(drawn)), size)
        return first, position, drawn

    def _drawn(self, size: int, epoch: int, reader: Reader, waits: bool) -> Iterator[list[Any]]:
        rank, world = self.users_rank() if self.is_stream else (0, 1)
        draw = Draw(
            epoch, self._drawing_key(epoch, rank), size, reader.runner, None, reader.only_looks
        )
        if not self.is_stream:
            then = None if self.batch_sampler is None else _indices_of
            return self.items.of_sampler(draw._replace(then=then))
        if streams.is_pipe(self.dataset):  # its shuffles come before its sharding
            streams.seed_pipe(self.dataset, self._drawing_key(epoch, 0, is_common=world > 1))
        take = reader.take and functools.partial(reader.take, waits)
        return self.items.of_stream(
            draw._replace(then=take, runner=reader.recorder or reader.runner), rank, world
        )

    def _samples_in(self, items: list[Any]) -> int:
        return len(items) if self.batch_sampler is None else sum(map(len, items))

    def _stand_ins(self, first: list[Any]) -> list[tuple[Any, Any]]:
        if self.is_stream:
            return list(enumerate(first))
        indices = first if self.batch_sampler is None else itertools.chain.from_iterable(first)
        return [(index, None) for index in indices]

    def _drawing_key(self, epoch: int, rank: int, is_common: bool = False) -> int:
        """Ranks must draw alike in a sampler, and unlike in a stream that shards itself."""
        if self.is_seeded or not (self.shard or is_common):
            return _core.branch_key(self._key(epoch, _SAMPLER), rank)
        if self.common_seed is None:
            self.common_seed = common_seed(self.shard or True)
        return _core.branch_key(self._key(epoch, _SAMPLER, self.common_seed), rank)

    def _key(self, epoch: int, branch: int, seed: int | None = None) -> int:
        seed = self.seed if seed is None else seed
        return _core.branch_key(_core.branch_key(seed % 2**64, epoch % 2**64), branch)

    def skip(self, batches: int) -> None:
        """Makes the next pass start after so many of this rank's batches."""
        done = batches * self.share().per_step * self.users_rank()[1]
        self.epochs.resume(Progress(self.epochs.upcoming.epoch, done))


def _read_ahead(steps: Iterator[list[Any]], first: list[Any], count: int) -> Iterator[list[Any]]:
    """The same steps, once `first` has been filled from them with so many items."""
    read = []
    try:
        while len(first) < count and (step := next(steps, None)):
            first += step[: count - len(first)]
            read.append(step)
    except Exception as error:
        steps = raising(error)
    return itertools.chain(read, steps)


def _indices_of(batch: Iterable[Any]) -> list[Any]:
    if not (indices := list(batch)):
        raise ValueError("the batch_sampler gave a batch with no samples")
    return indices
