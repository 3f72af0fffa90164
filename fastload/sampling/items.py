"""An epoch's items as the user's sampler or stream gives them, before they are shared out."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from fastload.libraries import _torch
from fastload.sampling import streams
from fastload.sampling.drawing import Draw, chunks, drawn, self_seeded
from fastload.sampling.sampler_state import OwnGenerators, OwnStates


class Drawing(NamedTuple):
    """How an epoch's items are drawn. A resumed epoch must be drawn as it was."""

    chunk: int  # items under one seed
    workers: int
    worker_batch: int


class Items:
    """`holders` may have state that a pass moves on. `rank` is that of a sampler that shards."""

    def __init__(
        self,
        source: Any,
        holders: list[Any],
        rank: int | None,
        workers: streams.Workers,
        batch_size: int,
    ) -> None:
        self.source, self.workers = source, workers
        count = workers.count if _torch.is_data(source, "IterableDataset") else 0
        self.usual, self.resumed = Drawing(1, count, batch_size), dict[int, Drawing]()
        self.generators, self.states = OwnGenerators(holders, rank), OwnStates(holders)
        self._looked_at: Iterator[Any] | None = None  # a one-shot source, from its start

    @property
    def can_repeat(self) -> bool:
        return not (isinstance(self.source, Iterator) or self.workers.have_moved_on)

    def drawing(self, epoch: int) -> Drawing:
        return self.resumed.get(epoch, self.usual)

    def has_steps_of(self, size: int, epoch: int) -> bool:
        """Whether the chunks that come are the loader's steps. A worker's last one may be short."""
        chunk, workers, worker_batch = self.drawing(epoch)
        return chunk == 1 and (not workers or worker_batch == size)

    def of_sampler(self, draw: Draw) -> Iterator[list[Any]]:
        self.generators.begin(draw.epoch)
        if (known := self_seeded(self.source, draw.key)) is None:
            return self._drawn(draw)
        return chunks(map(draw.then, known) if draw.then else known, draw.size)

    def of_stream(self, draw: Draw, rank: int, world: int) -> Iterator[list[Any]]:
        self.generators.begin(draw.epoch)
        streams.shard_pipe(self.source, rank, world)
        _, count, worker_batch = self.drawing(draw.epoch)
        if not count:
            yield from self._drawn(draw)
            return
        draw, given = draw._replace(size=worker_batch), 0
        if not self.workers.are_needed:
            for batch in self.workers.while_unneeded(self.source, self._drawn(draw)):
                given += 1
                yield batch
        if self.workers.are_needed:
            self.generators.begin(draw.epoch)
            self.states.restore(draw.epoch, None)  # the workers' copies start anew in each epoch
            yield from self.workers.batches(self.source, count, draw, (rank, world), given)

    def _drawn(self, draw: Draw) -> Iterator[list[Any]]:
        source: Iterable[Any] = self.source if self._looked_at is None else self._looked_at
        self._looked_at = None
        if draw.only_looks and isinstance(source, Iterator):
            source, self._looked_at = itertools.tee(source)
        rewind = functools.partial(self.generators.begin, draw.epoch)
        items, calls = self.states.iterate(source, draw.epoch, rewind), draw.runner.here
        if (chunk := self.drawing(draw.epoch).chunk) == 1:
            return drawn(items, draw.key, draw.size, calls, draw.then)
        whole_chunks = chunks(map(draw.then, items) if draw.then else items, chunk)
        return itertools.chain.from_iterable(drawn(whole_chunks, draw.key, 1, calls, None))
