"""Which samples, in what order, on which rank."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastload import _core
from fastload.libraries import _torch
from fastload.sampling.epochs import Epochs, Progress, Turn
from fastload.sampling.sampler_state import OwnDraws
from fastload.sampling.sharding import Dealer, Shard, Tail, own_rank
from fastload.usercode.runner import UserCode

_SHUFFLE, _AUGMENT, _SAMPLER = range(3)  # branches of an epoch's key


class Request(NamedTuple):
    """The samples of one batch, and the key of each one's draws."""

    indices: list[Any]
    keys: NDArray[np.uint64]
    samples: list[Any] | None  # from an iterable dataset
    progress: Progress  # once it has been handed over


def _chunks(items: Iterable[Any], size: int) -> Generator[list[Any], None, None]:
    items = iter(items)
    while chunk := list(itertools.islice(items, size)):
        yield chunk


class Order:
    """An epoch is a row of items: samples, or under a `batch_sampler` whole batches."""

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
        self.is_stream = _torch.is_iterable_dataset(dataset)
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
        self.shuffle, self.seed = shuffle, seed
        self._samplers = [sampler, batch_sampler, getattr(batch_sampler, "sampler", None)]
        counting = (one for one in self._samplers if hasattr(one, "set_epoch"))
        self.epochs = Epochs(next(counting, None))
        self.shard: Shard = None
        self.tail: Tail | None = None
        self.is_seeded = False
        self.resumed_chunk: tuple[int, int] | None = None  # an epoch, and its items a seeded call
        holders = [dataset] if self.is_stream else self._samplers
        self.own_draws = OwnDraws(holders, rank=getattr(self.sharding_sampler, "rank", None))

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
    def _has_sampler(self) -> bool:
        return self.sampler is not None or self.batch_sampler is not None

    @property
    def is_own(self) -> bool:
        """Whether an epoch is the whole of the dataset, by index."""
        return not (self.is_stream or self._has_sampler)

    def __len__(self) -> int:
        return self.dealer().steps(self.item_count())

    def item_count(self) -> int:
        items: Any = self.sampler if self.batch_sampler is None else self.batch_sampler
        return len(self.dataset if items is None else items)

    def dealer(self) -> Dealer:
        rank, world = own_rank() if self.shard is True else self.shard or (0, 1)
        may_shuffle = self.shuffle or not self.is_own
        tail = self.tail or ("pad" if may_shuffle else "exact")
        return Dealer(self.batch_size, self.drop_last, rank, world, tail)

    def _lane(self) -> tuple[int, int]:
        """The rank and world size where the user's own code does the sharding."""
        if self.shard:
            return 0, 1
        if (sampler := self.sharding_sampler) is not None:
            return sampler.rank, sampler.num_replicas
        rank, world = _torch.rank_and_world() or (0, 1)
        if world > 1 and self.shard is None and not self._has_sampler:
            raise ValueError(
                f"each of the {world} ranks would load all of the data: pass shard=True to share "
                "it out, or shard=False if that is meant or the dataset does it"
            )
        return rank, world

    def one_pass(self, turn: Turn, user_code: UserCode) -> Iterator[Request]:
        is_sharded = self.dealer().world * self._lane()[1] > 1
        yield from self.requests(self.epochs.begin(turn, is_sharded), user_code)

    def requests(self, start: Progress, user_code: UserCode) -> Iterator[Request]:
        dealer, (lane, lanes) = self.dealer(), self._lane()
        key = self._key(start.epoch, _AUGMENT)
        dealt = self._deal(dealer, start.epoch, start.done // lanes, lane, user_code)
        for position, batch, done in dealt:
            indices = list(range(position, position + len(batch))) if self.is_stream else batch
            samples = batch if self.is_stream else None
            progress = Progress(start.epoch, done * lanes)
            keys = _core.sample_keys(key, lane + position * lanes, lanes, len(batch))
            yield Request(indices, keys, samples, progress)

    def _deal(
        self, dealer: Dealer, epoch: int, done: int, lane: int, user_code: UserCode
    ) -> Iterator[tuple[int, list[Any], int]]:
        """This rank's batches: where each starts, its samples, and the items done after it."""
        size, position = dealer.per_step, 0
        first: list[Any] = []  # enough to pad the last step with
        if not self.is_own:
            items = itertools.chain.from_iterable(self._drawn(epoch, lane, user_code))
            for item in itertools.islice(items, done):
                first += [item][: dealer.world - 1 - len(first)]
                position += self._samples_in([item])
            steps: Iterator[list[Any]] = _chunks(items, size)
        else:
            count = len(self.dataset)
            key = self._key(epoch, _SHUFFLE)
            order = _core.permutation(key, count) if self.shuffle else np.arange(count)
            first, position = order[: min(done, dealer.world - 1)].tolist(), done
            steps = (order[at : at + size].tolist() for at in range(done, count, size))
        for step in steps:
            first += step[: dealer.world - 1 - len(first)]
            done += len(step)
            if run := dealer.run_of(len(step)):
                padded = dealer.padded(step, first)
                own = padded[run.start : run.stop]
                batch = own if self.batch_sampler is None else own[0]
                yield position + self._samples_in(padded[: run.start]), batch, done
            position += self._samples_in(step)

    def _samples_in(self, items: list[Any]) -> int:
        return len(items) if self.batch_sampler is None else sum(map(len, items))

    def chunk_size(self, epoch: int) -> int:
        """A resumed epoch must be drawn as it was, whatever the batch size and ranks are now."""
        resumed, size = self.resumed_chunk or (None, 0)
        return size if resumed == epoch else self.dealer().per_step

    def _drawn(self, epoch: int, lane: int, user_code: UserCode) -> Iterator[Any]:
        """The items of the user's sampler or stream, a chunk to each seeded call."""
        self.own_draws.begin(epoch)
        items: Any = self.dataset if self.is_stream else self.sampler
        if self.batch_sampler is not None:
            items = _batches_of(self.batch_sampler)
        # Ranks must draw alike in a sampler, and unlike in a stream that shards itself.
        key = self._key(epoch, _SAMPLER, self.is_seeded or not self.shard)
        key = _core.branch_key(key, lane if self.is_stream else 0)
        with contextlib.closing(_chunks(items, self.chunk_size(epoch))) as chunks:
            draw = functools.partial(next, chunks, None)
            for number in itertools.count():
                if (chunk := user_code.call_seeded(draw, _core.branch_key(key, number))) is None:
                    return
                yield chunk

    def _key(self, epoch: int, branch: int, is_seeded: bool = True) -> int:
        seed = self.seed % 2**64 if is_seeded else 0
        return _core.branch_key(_core.branch_key(seed, epoch % 2**64), branch)

    def upcoming_batches(self, dealer: Dealer) -> Iterator[list[Any]]:
        dealt = self._deal(dealer, self.epochs.upcoming.epoch, 0, 0, UserCode(1, thread_safe=False))
        return (batch for _, batch, _ in dealt)

    def skip(self, batches: int) -> None:
        """Makes the next pass start after so many of this rank's batches."""
        done = batches * self.dealer().per_step * self._lane()[1]
        self.epochs.resume(Progress(self.epochs.upcoming.epoch, done))


def _batches_of(batch_sampler: Iterable[Iterable[Any]]) -> Iterator[list[Any]]:
    for batch in batch_sampler:
        if not (indices := list(batch)):
            raise ValueError("the batch_sampler gave a batch with no samples")
        yield indices
