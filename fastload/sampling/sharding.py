"""Which rank this process is, and its share of each batch."""

from __future__ import annotations

import itertools
import operator
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from fastload.libraries import _torch

Tail: TypeAlias = Literal["pad", "drop", "exact"]
Shard: TypeAlias = bool | tuple[int, int] | None

_TRAINERS = ("lightning", "pytorch_lightning", "lightning_fabric", "accelerate")


def own_rank() -> tuple[int, int]:
    """The rank and world size: the process group's, or until there is one the launcher's."""
    if group := _torch.rank_and_world():
        return group
    if rank := os.environ.get("RANK"):
        return int(rank), int(os.environ.get("WORLD_SIZE") or 1)
    return 0, 1


def common_seed(shard: Shard) -> int:
    """For a sampler that the ranks must draw alike, where the loader was given no seed."""
    seed = torch.initial_seed() if (torch := _torch.loaded("torch")) else 0
    if _torch.rank_and_world() and shard is True:
        return _torch.first_ranks(seed)
    is_chosen = seed < 2**32  # torch's own default is 64 random bits, others in each process
    return seed if is_chosen and own_rank()[1] == 1 else 0


def check_ranks_differ(samplers: list[Any], world: int) -> None:
    """For a loader with no `shard=`. Trainers shard a DataLoader's sampler, but not this one."""
    if not samplers:
        raise ValueError(
            f"each of the {world} ranks would load all of the data: pass shard=True to share "
            "it out, or shard=False if that is meant or the dataset does it"
        )
    if any(map(_shows_rank, samplers)):
        return
    if any(map(_torch.is_random_sampler, samplers)) or any(map(_torch.loaded, _TRAINERS)):
        raise ValueError(
            f"each of the {world} ranks may load the same batches, since nothing shards this "
            "loader's sampler, not even Lightning or Accelerate: pass shard=True to share them "
            "out, or shard=False if each rank's sampler already gives samples of its own, or "
            "if every rank is meant to load them all"
        )


def _shows_rank(sampler: Any) -> bool:
    def has(*names: str) -> bool:
        return any(hasattr(sampler, prefix + name) for name in names for prefix in ("", "_"))

    return has("rank", "process_index") and has("num_replicas", "world_size", "num_processes")


def checked_shard(shard: Any) -> Shard:
    if shard is None or isinstance(shard, bool):
        return shard
    try:
        rank, world = map(operator.index, shard)
    except (TypeError, ValueError):
        raise TypeError(f"shard must be True, False or (rank, world), not {shard!r}") from None
    if not 0 <= rank < world:
        raise ValueError(f"shard's rank must be from 0 to world - 1, but it is {(rank, world)}")
    return rank, world


@dataclass(frozen=True)
class Share:
    """Cuts each step's items into one run a rank, so that gathering them restores the order."""

    size: int  # of a rank's run
    drops_short: bool = False
    rank: int = 0
    world: int = 1
    tail: Tail = "exact"

    @property
    def per_step(self) -> int:
        return self.size * self.world

    def run_of(self, count: int) -> range:
        """This rank's places among a step's `count` items. Padding lies past them."""
        each, rest = divmod(count, self.world)
        if self.tail != "exact":
            each, rest = each + (rest > 0 and self.tail == "pad"), 0
        if self.drops_short and each < self.size:
            return range(0)
        start = self.rank * each + min(self.rank, rest)
        return range(start, start + each + (self.rank < rest))

    def steps(self, count: int) -> int:
        whole, rest = divmod(count, self.per_step)
        return whole + bool(self.run_of(rest))

    def padded(self, items: list[Any], first: Sequence[Any]) -> list[Any]:
        """`first` has the items that the epoch began with."""
        missing = -len(items) % self.world
        return items + list(itertools.islice(itertools.cycle(first), missing)) if missing else items
