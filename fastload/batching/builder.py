"""Building one batch."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from fastload import _core
from fastload.batching.collation import Columns, Part, collate_results, stack_for
from fastload.batching.fetching import DatasetFetcher, TableFetcher, Whole
from fastload.batching.flattening import Memo, map_leaves
from fastload.batching.marking import Slot
from fastload.batching.mixing import check_roles, mix
from fastload.batching.passing import collate, converted, filled, stack_fields
from fastload.batching.python_steps import RecordedSteps
from fastload.batching.recovery import Recovery
from fastload.batching.resources import Resources
from fastload.batching.rows import Rows
from fastload.batching.schema import Node, Path
from fastload.batching.stacking import Context
from fastload.deferral.blocks import program
from fastload.deferral.recorder import Recorder
from fastload.libraries import _torch
from fastload.native.load import Work, eagerly
from fastload.native.op import Op
from fastload.sampling.order import Request
from fastload.usercode.runner import only

_COLLATE, _MIX = 2**63, 2**63 + 1  # branches of a sample's key


class BatchBuilder:
    """For one pass. With no `recovery`, a sample's failure is its batch's.

    The `recorder` is for the `collate_fn`, and `steps` for the Python steps of the transform.
    """

    def __init__(
        self,
        fetcher: DatasetFetcher | TableFetcher,
        resources: Resources,
        recovery: Recovery | None,
        collate_fn: Callable[[Any], Any] | None,
        batch_op: Op | None,
        recorder: Recorder | None = None,
        steps: RecordedSteps | None = None,
    ) -> None:
        self._fetcher, self._resources, self._settings = fetcher, resources, resources.settings
        self._recovery, self._collate_fn, self._batch_op = recovery, collate_fn, batch_op
        self._collates = self._settings.is_batched and collate_fn is None
        self._recorder, self._steps = recorder, steps
        self._stacks, self._registered = Memo(stack_for), Memo(_torch.registered_collation)

    @property
    def _stacks_for_collate_fn(self) -> bool:
        settings = self._settings
        return bool(self._recorder and settings.is_batched and not settings.channels_last)

    def build(self, request: Request) -> Work[tuple[Any, int]]:
        """The stages of a batch, in order. It returns the batch and the number of its samples."""
        rows = yield from self._fetch(request)
        columns = self._set_aside(rows)
        if rows.load:
            self._reserve(rows)
            yield from self._load(rows)
        if self._recovery:
            rows = yield from self._recover(rows, request, self._recovery)
        if rows.failures:
            rows.raise_first_error()
        if self._collates:
            batch = self._collate(rows, columns)
        else:
            if (
                self._steps
            ):  # which a later batch may be done with first, but must not collate first
                yield program([])
            batch = yield from self._pass_on(rows, request)
        if self._batch_op:
            batch = yield from self._mix(batch, rows, self._batch_op, request)
        return batch, len(rows.indices)

    def _fetch(self, request: Request) -> Work[Rows]:
        rows = yield from self._fetcher.fetch(request)
        if rows.failures and not self._recovery:
            rows.raise_first_error()
        return rows

    def _load(self, rows: Rows) -> Work[None]:
        if self._steps and rows.load:
            self._steps.prepare(rows.load)
        return rows.run(self._steps or eagerly(self._resources.runner.each))

    def _set_aside(self, rows: Rows) -> Columns | None:
        """The dataset runs again before this batch is done, and may fill its buffers again.

        Where the rows are final, stacking them now is the only copy that is needed.
        """
        columns = None
        if rows.samples and self._collates and not self._recovery:
            columns = self._columns(rows)
            if not columns.pending or all(
                type(columns.values[at][0]) is Slot for at in columns.pending
            ):
                return columns
        if rows.samples and (rows.load or rows.failures):
            self._fetcher.detach(rows)
        return columns

    def _reserve(self, rows: Rows) -> None:
        """Buffers for the fields that the batch has as one array, for the core to write into."""
        assert rows.load and rows.placement
        if self._collates or self._stacks_for_collate_fn:
            stacking = rows.load.distinct[0].stacking
            for other in rows.load.distinct[1:]:
                stacking &= other.stacking
            rows.reserved = rows.placement.reserve(rows.load, stacking)

    def _recover(self, rows: Rows, request: Request, recovery: Recovery) -> Work[Rows]:
        rows = yield from recovery.recover(rows, request, self._load_stand_ins)
        if rows.origins and any(one.schema.root.type is Whole for one in rows.samples):
            # Only the dataset can make its whole batch of the samples that are left.
            again = request._replace(indices=rows.indices, keys=request.keys[: len(rows.indices)])
            rows = yield from self._load_stand_ins(again)
        return rows

    def _load_stand_ins(self, request: Request) -> Work[Rows]:
        rows = yield from self._fetch(request)
        self._fetcher.detach(rows)
        yield from self._load(rows)
        return rows

    def _columns(self, rows: Rows) -> Columns:
        columns = Columns(rows.samples, self._context(rows.name, 0, self._fetcher.may_refill))
        columns.stack(self._stacks)
        return columns

    def _context(
        self, name: Callable[[int], str], fill: float | None = 0, may_refill: bool = False
    ) -> Context:
        return Context(self._resources.buffers, self._settings.ragged, name, fill, may_refill)

    def _collate(self, rows: Rows, columns: Columns | None) -> Any:
        if isinstance(fetcher := self._fetcher, TableFetcher):
            fields = [self._stacked(rows, at, (at,)) for at in range(len(fetcher.table.fields))]
            return tuple(fields + fetcher.others(rows))
        columns = columns or self._columns(rows)
        for at in columns.pending:
            columns.values[at] = self._with_results(rows, columns.values[at], columns.nodes[at])
        return columns.root.unflatten(columns.values, True)

    def _with_results(self, rows: Rows, column: list[Any], node: Node) -> Any:
        """A column that has fields in it."""
        slots = [(row, one) for row, one in enumerate(column) if type(one) is Slot]
        stack = all(rows.samples[row].specs[slot].stacks for row, slot in slots)
        registered = self._registered[node.type]
        if stack and len(slots) == len(column) and len(set(column)) == 1:
            stacked = self._stacked(rows, int(column[0]), node.path)
            is_own = registered and rows.origin(0)[0].views == 1
            return registered(list(stacked)) if is_own else stacked
        values = [filled(rows, row, one) for row, one in enumerate(column)]
        if registered:
            return registered(values)
        return (
            collate_results(values, node.path, self._context(rows.name))
            if slots and stack
            else values
        )

    def _stacked(self, rows: Rows, field: int, path: Path) -> Any:
        """One field of every row, or each view of it."""
        load, first = rows.origin(0)
        pipeline, views = load.pipelines[first], []
        for view in range(load.views):
            stacked = rows.placement.collect(rows, (field, view), rows.reserved.get((field, view)))
            if stacked is None:
                origins = map(rows.origin, range(len(rows.indices)))
                results = [load.slot_result(at * load.views + view, field) for load, at in origins]
                spec = pipeline.specs[field]
                context = self._context(
                    lambda row: rows.name(row, field), 0 if spec.role == "photo" else spec.fill
                )
                stacked = collate_results(results, path, context)
            views.append(stacked)
        return pipeline.by_view(views)

    def _pass_on(self, rows: Rows, request: Request) -> Work[Any]:
        """For a `collate_fn`, or for a loader with no batch size."""

        def samples() -> Any:
            each = [
                one.original
                if one.original is not None and not (one.specs or one.schema.has_kept)
                else filled(rows, row, Part(one.schema.root, one.leaves), False)
                for row, one in enumerate(rows.samples)
            ]
            if type(each[0]) is Whole:
                return each[0].batch
            return each if self._settings.is_batched else each[0]

        resources, key = self._resources, _core.branch_key(int(request.keys[0]), _COLLATE)
        if self._collate_fn is None:
            batch = converted(samples(), resources)
        elif self._recorder is None:
            batch = only(resources.runner.each(self._collate_fn, [samples()], [key]))
        else:
            if self._stacks_for_collate_fn:
                stack_fields(rows, resources)
            batch = yield from collate(self._collate_fn, samples, key, self._recorder, resources)
        return map_leaves(_torch.pin, batch) if self._settings.delivery.pinned else batch

    def _mix(self, batch: Any, rows: Rows, op: Op, request: Request) -> Work[Any]:
        pipelines = rows.load.distinct if rows.load else ()
        check_roles(spec.role for one in pipelines for spec in one.specs)
        rng = np.random.default_rng(_core.branch_key(int(request.keys[0]), _MIX))
        own = batch if self._collates else copy.deepcopy(batch)  # or they are the user's arrays
        return (yield from mix(op, own, rng, self._settings.delivery))
