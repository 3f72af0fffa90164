"""Putting a pass together: its requests, and the builder that makes a batch of each."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fastload.batching.builder import BatchBuilder
from fastload.batching.fetching import DatasetFetcher, TableFetcher
from fastload.batching.recovery import Recovery
from fastload.batching.resources import Resources
from fastload.errors import raising
from fastload.loader.iterator import END, Planned
from fastload.sampling.epochs import Pass, Progress
from fastload.sampling.order import Reader
from fastload.sources.source import Source
from fastload.sources.torchvision_folder import may_draw

if TYPE_CHECKING:
    from fastload.loader.loader import Loader


def plan(
    loader: Loader[Any], resources: Resources, endless: bool, one: Pass, start: Progress | None
) -> Iterator[Planned]:
    """`start` is given where the pass goes on after Ctrl-C."""
    order, progress = loader._order, start
    try:
        loader._initialise()
        if start is None:
            start = progress = order.begin(one)
        elif not order.items.can_repeat:
            raise RuntimeError("this iterator was interrupted part way; iterate the loader anew")
        else:
            order.epochs.tell(start.epoch)
        while True:
            resources.index.save_if_grown()
            (builder, reader), request = _builder(loader, resources), None
            for request in order.requests(start, reader):
                progress = request.progress
                yield Planned(builder.build, request, progress)
            if not endless:
                break
            if request is None and not start.done:
                raise ValueError(
                    "forever() would never yield: an epoch of this loader has no batch"
                )
            start = order.epochs.follow(one, start.epoch)
            order.items.states.forget_before((one.reached or start).epoch - 1)
    except Exception as error:  # from a sampler or a stream, and so the end of the pass
        yield Planned(raising, error, progress)
    yield END


def _builder(loader: Loader[Any], resources: Resources) -> tuple[BatchBuilder, Reader]:
    """Looks at the dataset anew, since it may have changed since the last pass."""
    dataset, op, recovery = loader.dataset, loader._op(), _recovery(loader)
    reader = Reader(resources.runner, needs_stand_ins=recovery is not None)
    fetcher: DatasetFetcher | TableFetcher
    if isinstance(dataset, Source) and loader._collates:
        fetcher = TableFetcher(dataset.table(), op, resources)
    else:
        dataset, stops = loader._translated(), recovery is None
        is_users = may_draw(dataset)
        recorder = resources.recorder([dataset], not loader._order.is_stream) if is_users else None
        fetcher = DatasetFetcher(
            dataset, op, resources, loader._collates, stops, is_users, recorder
        )
        reader = reader._replace(take=fetcher.from_stream, recorder=recorder)
    collate_fn = loader.collate_fn
    recorder = resources.recorder([collate_fn]) if collate_fn else None
    return BatchBuilder(fetcher, resources, recovery, collate_fn, loader._mix(), recorder), reader


def _recovery(loader: Loader[Any]) -> Recovery | None:
    if loader.on_error == "raise":
        return None
    count = len(loader.dataset) if loader._order.covers_dataset else None
    # A batch_sampler's length is in batches.
    length = operator.length_hint(loader.dataset if loader.batch_size is None else loader.sampler)
    return Recovery(loader.on_error, loader._errors, count, length or None)
