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


def own_rank() -> tuple[int, int]:
    """The rank and world size: the process group's, or until there is one the launcher's."""
    if group := _torch.rank_and_world():
        return group
    if rank := os.environ.get("RANK"):
        return int(rank), int(os.environ.get("WORLD_SIZE") or 1)
    return 0, 1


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
class Dealer:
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
