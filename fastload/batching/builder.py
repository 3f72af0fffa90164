"""Making one batch: fetch its samples, load their images, and put the parts together."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastload import _core
from fastload.batching.attempt import Attempt
from fastload.batching.collation import Collator, without_pillow
from fastload.batching.deferred import Column, Slot, Wanted
from fastload.batching.feed import Feed
from fastload.batching.mixing import check_roles, mix
from fastload.batching.placement import Stacks
from fastload.batching.stacking import Context, Path
from fastload.batching.unmarked import Unmarked
from fastload.errors import blame, name_sample
from fastload.fields import nest
from fastload.fields.items import path_of
from fastload.fields.raster import Field, snapshot
from fastload.fields.spec import FieldSpec
from fastload.libraries import _torch
from fastload.native.load import Images, Route, Work, images_of
from fastload.native.op import IDENTITY, Op
from fastload.sampling.order import Request
from fastload.sources.source import Table
from fastload.sources.torchvision_folder import getter_of
from fastload.usercode.current import each_with_key

_COLLATE, _MIX = 2**63, 2**63 + 1  # branches of a sample's key


class Pass:
    """Makes the batches of one pass."""

    def __init__(self, feed: Feed, op: Op | None) -> None:
        self._feed, self._op, self._settings = feed, op, feed.settings
        self._routes: dict[Any, tuple[Route, Stacks]] = {}
        self._unmarked = Unmarked(op)

    def _route(
        self, op: Op | None, specs: tuple[FieldSpec, ...], root: str | None = None
    ) -> tuple[Route, Stacks]:
        key = id(op), specs  # the dataset keeps the op alive, and hashing it would be slow
        if key not in self._routes:
            op = op or self._op or IDENTITY
            route, shapes = self._feed.route(op, specs, root), self._feed.shapes_for(op, specs)
            stacks = Stacks(route, self._feed.buffers, self._settings.channels_last, shapes)
            self._routes[key] = route, stacks
        return self._routes[key]

    def mixed(self, work: Work, op: Op, request: Request) -> Work:
        batch = yield from work
        check_roles(spec.role for _, specs in self._routes for spec in specs)
        if not self._settings.collates:  # the user's own arrays
            batch = copy.deepcopy(batch)
        rng = np.random.default_rng(_core.branch_key(int(request.keys[0]), _MIX))
        return (yield from mix(op, batch, rng, self._settings.delivery))

    def check_labels(self, table: Table) -> None:
        """Masks or boxes that were given as labels would stay behind."""
        if table.labels is not None and len(table.labels) and not table.are_labels_kept:
            image, label = table.columns[0][0], table.labels[0]
            if not isinstance(label, int | float | str | np.generic):
                photo = Field(
                    path_of(image, table.root) if isinstance(image, str) else image, table.fields[0]
                )
                self._unmarked.check({"image": photo, "labels": label})

    def from_table(self, table: Table, request: Request, attempt: Attempt | None) -> Work:
        """No Python runs for each sample."""
        indices, delivery = request.indices, self._settings.delivery
        route, stacks = self._route(None, table.fields, table.root)
        try:
            sources = [column[index] for index in indices for column in table.columns]
        except IndexError:
            raise IndexError(
                f"the sampler gave one of {indices!r:.80} for {len(table.columns[0])} samples"
            ) from None
        images = Images([route] * len(indices), sources, indices, request.keys, delivery)
        reserved = [stacks.reserve(images, field) for field in range(len(table.fields))]
        if attempt:
            attempt.begin(images)
        yield from images.run(self._feed.user_code.map)

        parts = [
            self._stacked(images, stacks, field, (field,), place)
            for field, place in enumerate(reserved)
        ]
        if isinstance(table.labels, np.ndarray):
            parts.append(delivery.adopt(table.labels[np.asarray(indices)]))
        elif table.labels is not None:
            parts.append([table.labels[index] for index in indices])
        if table.with_paths:
            parts.append([path_of(one, table.root) for one in sources[:: len(table.fields)]])
        return tuple(parts)

    def _stacked(
        self, images: Images, stacks: Stacks, field: int, path: Path, reserved: list[Any]
    ) -> Any:
        spec, views = images.routes[0].specs[field], []
        context = self._context(lambda at: name_sample(images.indices[at], images.path(at, field)))
        for view, place in enumerate(reserved):
            stacked = stacks.collect(images, (field, view), place)
            if stacked is None:
                results = (images.row_result(row, field) for row in images.rows(view))
                column = list(map(without_pillow, results))
                fill = 0 if spec.role == "photo" else spec.fill
                stacked = Collator(context).collate(column, path, fill)
            views.append(stacked)
        return images.routes[0].by_view(views)

    def _context(self, name: Callable[[int], str]) -> Context:
        return Context(self._feed.buffers, self._settings.ragged, name)

    def from_dataset(self, dataset: Any, request: Request, attempt: Attempt | None) -> Work:
        samples = request.samples
        if samples is None:
            samples = self._fetch(dataset, request, attempt)
        most = self._settings.limits.nesting
        if isinstance(samples, list) and (at := _core.first_too_deep(samples, most)) is not None:
            error = ValueError(f"it holds itself, or its levels are past the limit nesting={most}")
            raise blame(error, request.indices[at])
        context = self._context(lambda at: name_sample(request.indices[at]))
        wanted = Wanted(self._op, context.name)
        batch = wanted.prepared(samples, self._unmarked)
        if self._settings.collates:
            batch = Collator(context, wanted.defer, self._op is not None).collate(batch)
        elif isinstance(batch, list):
            batch = [wanted.mark(at, sample) for at, sample in enumerate(batch)]
        if wanted.fields:
            batch = yield from self._with_images(batch, wanted, request, context, attempt)
        elif self._op is not None:
            raise ValueError(
                f"there is a transform, but {name_sample(request.indices[0])} has nothing "
                "for it to work on: mark images with fl.Image, and masks with fl.Mask"
            )
        return batch if self._settings.collates else self._uncollated(batch, int(request.keys[0]))

    def _fetch(self, dataset: Any, request: Request, attempt: Attempt | None) -> Any:
        indices, keys, user_code = request.indices, request.keys, self._feed.user_code
        if type(dataset) in (list, tuple, range):  # no Python of the user's
            return each_with_key(dataset.__getitem__, indices, keys, blame)
        if self._settings.is_batched and getattr(dataset, "__getitems__", None):
            try:
                return user_code.map(dataset.__getitems__, [indices], keys[:1], blame)[0]
            except Exception:
                if not attempt:
                    raise
            return attempt.fetch(getter_of(dataset), request, user_code)
        if attempt:
            return attempt.fetch(dataset.__getitem__, request, user_code)
        return user_code.map(dataset.__getitem__, indices, keys, blame)

    def _with_images(
        self,
        batch: Any,
        wanted: Wanted,
        request: Request,
        context: Context,
        attempt: Attempt | None,
    ) -> Work:
        numbers = sorted(wanted.fields)  # of the samples that have any
        samples = [wanted.fields[number] for number in numbers]
        routes = [
            self._route(fields[0].op, tuple([field.spec for field in fields])) for fields in samples
        ]
        if len(request.indices) == 1:  # DataLoader then lets a dataset refill unmarked images too
            samples = [[Field(snapshot(one.source, one.spec), one.spec) for one in samples[0]]]
        images = images_of(
            samples,
            routes=[route for route, _ in routes],
            indices=[request.indices[number] for number in numbers],
            keys=request.keys[numbers],
            delivery=self._settings.delivery,
        )
        stacks, position = routes[0][1], {number: at for at, number in enumerate(numbers)}
        reserved = {field: stacks.reserve(images, field) for field in wanted.whole_fields}
        if attempt:
            attempt.begin(images)
        yield from images.run(self._feed.user_code.map)

        def fill_slot(leaf: Any) -> Any:
            return images.result(position[leaf.sample], leaf.field) if type(leaf) is Slot else leaf

        def fill(leaf: Any) -> Any:
            if type(leaf) is not Column:
                return fill_slot(leaf)
            if leaf.field is not None:
                return self._stacked(images, stacks, leaf.field, leaf.path, reserved[leaf.field])
            column = [without_pillow(nest.map_leaves(fill_slot, value)) for value in leaf.values]
            return column if leaf.stays_apart else Collator(context).collate(column, leaf.path)

        return nest.map_leaves(fill, batch)

    def _uncollated(self, samples: Any, key: int) -> Any:
        settings = self._settings
        batch = samples if settings.is_batched else samples[0]
        if settings.collate_fn:
            collate = functools.partial(settings.collate_fn, batch)
            batch = self._feed.user_code.call(collate, _core.branch_key(key, _COLLATE))
        else:
            batch = nest.map_leaves(settings.delivery.convert, batch)
        return nest.map_leaves(_torch.pin, batch) if settings.delivery.pinned else batch
