"""Turning a request into a batch on the pool, and the finished batch into what the user gets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastload import _core
from fastload.buffers import BufferPool, Delivery
from fastload.errors import blame, name_sample
from fastload.fields import FieldSpec, Item, Shape, as_item, path_of
from fastload.op import Op
from fastload.order import Request
from fastload.sources.source import Table

# Two photos so unlike that a transform which gives them one shape is likely to give it to all.
_PROBES = ((2003, 3001), (2999, 2011))


@dataclass(frozen=True)
class Settings:
    op: Op
    delivery: Delivery
    exact_decode: bool
    channels_last: bool
    cache_bytes: int
    depth: int  # the buffers that a steady loop needs


class Stack:
    """One field's place in the batches: its buffers, and the shape that it is likely to have."""

    def __init__(
        self, settings: Settings, field: int, spec: FieldSpec, likely: Shape | None
    ) -> None:
        self._is_flat = spec.role == "mask"
        self._pool = BufferPool(settings.delivery, settings.depth)
        self._channels_last, self._field = settings.channels_last, field
        self._likely = self._last = likely

    def reserve(self, batch: _core.Batch, count: int) -> Any:
        return self._likely and self._place(batch, count, self._likely)

    def settle(self, batch: _core.Batch, count: int, shape: Shape) -> Any:
        """For a batch that came out in another shape than the one reserved."""
        self._likely = shape if shape == self._last or count > 1 else None
        self._last = shape
        return self._place(batch, count, shape)

    def _place(self, batch: _core.Batch, count: int, shape: Shape) -> Any:
        channels, height, width, dtype = shape
        sizes = (height, width, channels) if self._channels_last else (channels, height, width)
        value, memory = self._pool.take(
            (count, *((height, width) if self._is_flat else sizes)), dtype
        )
        batch.write_into(self._field, shape, memory)
        if self._channels_last and not self._is_flat:
            return value.swapaxes(1, 3).swapaxes(2, 3)
        return value


class Feed:
    """What the batches of one loader have in common."""

    def __init__(self, settings: Settings, table: Table) -> None:
        self.delivery = settings.delivery
        self.cache = _core.Cache(settings.cache_bytes) if settings.cache_bytes else None
        self.recipe = _core.Recipe(
            settings.op,
            table.fields,
            table.root,
            settings.exact_decode,
            settings.channels_last,
            self.cache,
        )
        likely = self._foresee(table)
        self.stacks = [
            Stack(settings, field, table.fields[field], shape) for field, shape in enumerate(likely)
        ]

    def _foresee(self, table: Table) -> list[Shape | None]:
        try:
            channels = [3 if spec.role == "photo" else 1 for spec in table.fields]
            a, b = (
                self.recipe.foresee([(count, *size, "uint8") for count in channels], key)
                for key, size in enumerate(_PROBES)
            )
        except ValueError:  # if real samples fail too, they will say so, and which they are
            return [None] * len(table.fields)
        return [one if one == other else None for one, other in zip(a, b, strict=True)]


class Pending:
    """A batch on its way."""

    def __init__(self, feed: Feed, table: Table, request: Request) -> None:
        self._feed, self._table, self._indices = feed, table, request.indices
        self._items = [column[index] for index in request.indices for column in table.columns]
        if set(map(type, self._items)) != {str}:
            self._items = [self._as_item(at, value) for at, value in enumerate(self._items)]
        self.native = _core.Batch(feed.recipe, self._items, *request[1:])
        self._reserved = [stack.reserve(self.native, len(self._indices)) for stack in feed.stacks]

    def _as_item(self, at: int, value: object) -> Item:
        sample, field = divmod(at, len(self._table.columns))
        try:
            return as_item(value, self._table.fields[field])
        except (TypeError, ValueError, OSError) as error:
            raise blame(error, self._indices[sample]) from None

    def _path(self, sample: int, field: int = 0) -> str | None:
        return path_of(self._items[sample * len(self._table.columns) + field], self._table.root)

    def finish(self) -> tuple[Any, ...]:
        if self.native.failure():
            raise self._error(*self.native.failure())  # type: ignore[misc]
        parts = [self._stacked(field) for field in range(len(self._reserved))]
        labels = self._table.labels
        if isinstance(labels, np.ndarray):
            parts.append(self._feed.delivery.adopt(labels[np.asarray(self._indices)]))
        elif labels is not None:
            parts.append([labels[index] for index in self._indices])
        if self._table.with_paths:
            parts.append([self._path(sample) for sample in range(len(self._indices))])
        return tuple(parts)

    def _error(self, sample: int, fields: list[int], error: Exception) -> Exception:
        if isinstance(error, FileNotFoundError):  # say whose partner is missing
            fields = sorted({0, *fields})
        return blame(error, self._indices[sample], *(self._path(sample, field) for field in fields))

    def _stacked(self, field: int) -> Any:
        if not self.native.has_spills(field):
            return self._reserved[field]
        shapes = [self.native.shape(sample, field) for sample in range(len(self._indices))]
        for other, shape in enumerate(shapes):
            if shape != shapes[0]:
                first, second = (
                    f"{name_sample(self._indices[at], self._path(at, field))} is {shapes[at][3]} "
                    f"{list(shapes[at][:3])}"
                    for at in (0, other)
                )
                raise ValueError(
                    f"the images of a batch must have one shape, but {first} and {second}; "
                    "end the transform with a crop or a Resize((height, width))"
                )
        return self._feed.stacks[field].settle(self.native, len(shapes), shapes[0])
