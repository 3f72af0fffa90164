"""Putting a pass together: its requests, and the builder that makes a batch of each."""

from __future__ import annotations

import contextlib
import operator
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fastload.batching.builder import BatchBuilder
from fastload.batching.fetching import DatasetFetcher, TableFetcher
from fastload.batching.python_steps import RecordedSteps
from fastload.batching.recovery import Recovery
from fastload.batching.resources import Resources
from fastload.errors import raising
from fastload.loader.bottleneck import users_objects
from fastload.loader.iterator import END, Planned
from fastload.loader.races import Watch
from fastload.native.load import run_here
from fastload.sampling.epochs import Pass, Progress
from fastload.sampling.order import Reader
from fastload.sources.source import Source
from fastload.sources.torchvision_folder import Folder, leaves, may_draw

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
            resources.runner.loader = weakref.ref(loader)
            if loader.thread_safe:
                resources.runner.watching = Watch(users_objects(loader)).over
            (builder, reader), request = _builder(loader, resources, _recovery(loader)), None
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


def try_first_batch(loader: Loader[Any], resources: Resources) -> None:
    """On this thread, if any of the user's Python runs for it. Its errors are left to the pass."""
    order = loader._order
    ops = [step for op in filter(None, [loader._op()]) for step in op.walk()]
    if may_draw(loader._translated()) or loader.collate_fn or any(op.call for op in ops):
        builder, reader = _builder(loader, resources, None)
        requests = order.requests(order.epochs.look_ahead(), reader._replace(only_looks=True))
        with contextlib.suppress(Exception):
            run_here(builder.build(next(requests)))


def _builder(
    loader: Loader[Any], resources: Resources, recovery: Recovery | None
) -> tuple[BatchBuilder, Reader]:
    """Looks at the dataset anew, since it may have changed since the last pass."""
    dataset, op = loader.dataset, loader._op()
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
    recorder = resources.recorder([collate_fn], collates=True) if collate_fn else None
    steps = _recorded_steps(loader, dataset, resources)
    builder = BatchBuilder(fetcher, resources, recovery, collate_fn, loader._mix(), recorder, steps)
    return builder, reader


def _recorded_steps(
    loader: Loader[Any], dataset: Any, resources: Resources
) -> RecordedSteps | None:
    ops = [one.op if isinstance(one, Folder) else loader._op() for one in leaves(dataset)]
    steps = [step for op in filter(None, ops) for step in op.walk()]
    if not any(one.call or one.translator for one in steps):  # which may yet run as Python
        return None
    recorder = resources.recorder([loader.transform, dataset])
    return RecordedSteps(recorder, resources.runner, resources.buffers) if recorder else None


def _recovery(loader: Loader[Any]) -> Recovery | None:
    if loader.on_error == "raise":
        return None
    count = len(loader.dataset) if loader._order.covers_dataset else None
    # A batch_sampler's length is in batches.
    length = operator.length_hint(loader.dataset if loader.batch_size is None else loader.sampler)
    return Recovery(loader.on_error, loader._errors, count, length or None)
