"""Which samples, in what order, on which rank."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastload import _core, _torch
from fastload.epochs import Epochs, Progress, Turn
from fastload.own_draws import OwnDraws
from fastload.ranks import Dealer, Shard, Tail, own_rank
from fastload.user_code import UserCode

_SHUFFLE, _AUGMENT, _SAMPLER = range(3)  # branches of an epoch's key
_STATE_VERSION = 1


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
        self.shuffle, self.seed = shuffle, seed
        self._samplers = [sampler, batch_sampler, getattr(batch_sampler, "sampler", None)]
        self.epochs = Epochs(
            next((one for one in self._samplers if hasattr(one, "set_epoch")), None)
        )
        self.shard: Shard = None
        self.tail: Tail | None = None
        self.is_seeded = False
        self._resumed_chunk: tuple[int, int] | None = None  # an epoch, and its items a seeded call
        self._own_draws = OwnDraws(self._samplers)

    def set_shard(self, shard: Shard, tail: Tail | None, is_seeded: bool) -> None:
        if tail not in (None, "pad", "drop", "exact"):
            raise ValueError(f"shard_tail must be 'pad', 'drop' or 'exact', not {tail!r}")
        if shard and self.shuffle and not is_seeded:
            raise ValueError("a sharded shuffle needs seed=, the same on every rank")
        if shard and self.sharding_sampler is not None:
            raise ValueError("the sampler shards the data already: leave out it, or shard=")
        self.shard, self.tail, self.is_seeded = shard, tail, is_seeded

    @property
    def sampler(self) -> Any:
        return _OwnSampler(self) if self._sampler is None else self._sampler

    @property
    def batch_sampler(self) -> Any:
        return _OwnBatchSampler(self) if self._batch_sampler is None else self._batch_sampler

    @property
    def sharding_sampler(self) -> Any:
        wanted = ("rank", "num_replicas")
        return next((one for one in self._samplers if all(hasattr(one, n) for n in wanted)), None)

    @property
    def _has_sampler(self) -> bool:
        return self._sampler is not None or self._batch_sampler is not None

    @property
    def is_own(self) -> bool:
        """Whether an epoch is the whole of the dataset, by index."""
        return not (self._is_stream or self._has_sampler)

    def __len__(self) -> int:
        return self.dealer().steps(self.item_count())

    def item_count(self) -> int:
        items: Any = self._sampler if self._batch_sampler is None else self._batch_sampler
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
        for position, batch, done in self._deal(
            dealer, start.epoch, start.done // lanes, lane, user_code
        ):
            indices = list(range(position, position + len(batch))) if self._is_stream else batch
            samples = batch if self._is_stream else None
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
                batch = own if self._batch_sampler is None else own[0]
                yield position + self._samples_in(padded[: run.start]), batch, done
            position += self._samples_in(step)

    def _samples_in(self, items: list[Any]) -> int:
        return len(items) if self._batch_sampler is None else sum(map(len, items))

    def _chunk_size(self, epoch: int) -> int:
        """A resumed epoch must be drawn as it was, whatever the batch size and ranks are now."""
        resumed, size = self._resumed_chunk or (None, 0)
        return size if resumed == epoch else self.dealer().per_step

    def _drawn(self, epoch: int, lane: int, user_code: UserCode) -> Iterator[Any]:
        """The items of the user's sampler or stream, a chunk to each seeded call."""
        self._own_draws.begin(epoch)
        if self._batch_sampler is not None:
            items: Any = (_whole(batch) for given in [self._batch_sampler] for batch in given)
        else:
            items = self.dataset if self._is_stream else self._sampler
        # Ranks must draw alike in a sampler, and unlike in a stream that shards itself.
        key = self._key(epoch, _SAMPLER, self.is_seeded or not self.shard)
        key = _core.branch_key(key, lane if self._is_stream else 0)
        with contextlib.closing(_chunks(items, self._chunk_size(epoch))) as chunks:
            for number in itertools.count():
                chunk = user_code.call_seeded(
                    lambda: next(chunks, None), _core.branch_key(key, number)
                )
                if chunk is None:
                    return
                yield chunk

    def _key(self, epoch: int, branch: int, is_seeded: bool = True) -> int:
        seed = self.seed % 2**64 if is_seeded else 0
        return _core.branch_key(_core.branch_key(seed, epoch % 2**64), branch)

    def upcoming_batches(self, keep_short: bool = False) -> Iterator[list[Any]]:
        dealer = self.dealer()
        if keep_short:
            dealer = dataclasses.replace(dealer, drops_short=False)
        dealt = self._deal(dealer, self.epochs.upcoming.epoch, 0, 0, UserCode(1, False))
        return (batch for _, batch, _ in dealt)

    def skip(self, batches: int) -> None:
        """Makes the next pass start after so many of this rank's batches."""
        done = batches * self.dealer().per_step * self._lane()[1]
        self.epochs.resume(Progress(self.epochs.upcoming.epoch, done))

    def state(self) -> dict[str, Any]:
        epoch, done = self.epochs.progress
        return {
            "version": _STATE_VERSION,
            "seed": self.seed,
            "epoch": epoch,
            "done": done,
            "rank": self._seed_owner(),
            "chunk": self._chunk_size(epoch),
            "generator": self._own_draws.saved(epoch),
            **self._signature(),
        }

    def _seed_owner(self) -> int | None:
        """This rank, where it may be only their seeds that make the ranks load different data."""
        group = None if self.shard or self.sharding_sampler is not None else _torch.rank_and_world()
        return group[0] if group and group[1] > 1 else None

    def _signature(self) -> dict[str, Any]:
        """What must be the same for a position to mean the same."""
        has_length = not self._is_stream and hasattr(self.dataset, "__len__")
        return {
            "samples": len(self.dataset) if has_length else None,
            "shuffle": self.shuffle,
            "batch_sampler": self._batch_sampler is not None,
        }

    def load_state(self, state: Mapping[str, Any]) -> None:
        if not isinstance(state, Mapping) or "version" not in state:
            raise ValueError(f"this is not the state of a fastload.Loader: {state!r:.80}")
        if state["version"] != _STATE_VERSION:
            raise ValueError(
                f"the state has version {state['version']!r}, and this fastload reads "
                f"version {_STATE_VERSION}: upgrade it"
            )
        if missing := sorted(self.state().keys() - state.keys()):
            raise ValueError(f"the state lacks {', '.join(missing)}")
        seed, epoch, done = (int(state[name]) for name in ("seed", "epoch", "done"))
        if done < 0 or state["chunk"] < 1:
            raise ValueError(f"the state is damaged: {state!r:.200}")
        for name, value in self._signature().items():
            if done and state[name] != value:
                raise ValueError(
                    f"the state was saved part way through an epoch with {name}={state[name]}, "
                    f"but this loader has {name}={value}"
                )
        if None in (state["rank"], self._seed_owner()) or state["rank"] == self._seed_owner():
            self._own_draws.restore(epoch, state["generator"])
            self.seed = seed
        self._resumed_chunk = (epoch, int(state["chunk"])) if done else None
        self.epochs.resume(Progress(epoch, done))


def _whole(batch: Iterable[Any]) -> list[Any]:
    if not (indices := list(batch)):
        raise ValueError("the batch_sampler gave a batch with no samples")
    return indices


class _OwnSampler:
    """The loader's own order, for code that looks at `loader.sampler`."""

    def __init__(self, order: Order) -> None:
        self._order = order

    def __len__(self) -> int:
        dealer = dataclasses.replace(self._order.dealer(), size=1, drops_short=False)
        return dealer.steps(self._order.item_count())

    def __iter__(self) -> Iterator[Any]:
        """This rank's indices in the next pass."""
        return itertools.chain.from_iterable(self._order.upcoming_batches(keep_short=True))

    def set_epoch(self, epoch: int) -> None:
        self._order.epochs.set(epoch)


class _OwnBatchSampler:
    def __init__(self, order: Order) -> None:
        self._order, self.sampler = order, order.sampler
        self.batch_size, self.drop_last = order.batch_size, order.drop_last

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[list[Any]]:
        return self._order.upcoming_batches()
