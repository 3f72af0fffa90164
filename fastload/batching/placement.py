"""Where a field of images goes in a batch. Its shape is guessed, so it can be written there."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from fastload.batching.rows import Rows
from fastload.fields.spec import Shape
from fastload.native.buffers import Buffers, Bytes
from fastload.native.load import Load, is_flat
from fastload.native.pipeline import Pipeline

# Two photos so unlike that a transform which gives them one shape is likely to give it to all.
_PROBES = ((2003, 3001), (2999, 2011))
_CHANNELS: dict[str | None, int] = {"L": 1, "RGBA": 4}


Place: TypeAlias = tuple[int, int]  # a field and a view


def _foresee(pipeline: Pipeline, view: int) -> dict[Place, Shape]:
    channels = [
        _CHANNELS.get(spec.mode, 3) if spec.role == "photo" else 1 for spec in pipeline.specs
    ]
    try:
        a, b = (
            pipeline.recipe.foresee([(count, *size, "uint8") for count in channels], key, view)
            for key, size in enumerate(_PROBES)
        )
    except ValueError:  # if real samples fail too, they will say so, and which they are
        return {}
    known = (field for field, spec in enumerate(pipeline.specs) if spec.mode != "unchanged")
    return {(field, view): a[field] for field in known if a[field] == b[field]}


class Reserved(NamedTuple):
    shape: Shape
    value: Any  # what the user gets
    memory: Bytes


class Placement:
    """For the batches that start with one pipeline. It lasts from pass to pass, and so learns."""

    def __init__(self, pipeline: Pipeline, buffers: Buffers, channels_last: bool) -> None:
        self._specs, self._buffers, self._channels_last = pipeline.specs, buffers, channels_last
        self._likely: dict[Place, Shape] = {}
        self._last: dict[Place, Shape] = {}
        for view in range(pipeline.view_count):
            self._likely.update(_foresee(pipeline, view))

    def reserve(self, load: Load, fields: frozenset[int]) -> dict[Place, Reserved]:
        reserved = {}
        for (field, view), shape in list(self._likely.items()):
            if field in fields:
                reserved[field, view] = own = self._take((field, view), shape, len(load.pipelines))
                load.native.write_into(load.slots(view), field, shape, own.memory)
        return reserved

    def collect(self, rows: Rows, place: Place, reserved: Reserved | None) -> Any:
        """The loaded field as one array, or None if its samples do not stack."""
        (field, view), count = place, len(rows.indices)
        # The rows of one load, or after recovery each row by itself.
        runs = [(load, load.slots(view)[at : at + 1]) for load, at in rows.origins]
        if rows.load and not runs:
            runs = [(rows.load, rows.load.slots(view))]
            if reserved and rows.load.native.is_in_place(runs[0][1], field):
                return reserved.value
        self._likely.pop(place, None)
        if any(load.finished_in_python.keys() & slots for load, slots in runs):
            return None
        shape, *others = {load.native.shape(slot, field) for load, slots in runs for slot in slots}
        if others:
            return None
        if count > 1 or shape == self._last.get(place):
            self._likely[place] = shape
        self._last[place] = shape
        # Rows only ever move towards the front of their buffer, so none is written over too soon.
        own = reserved if reserved and reserved.shape == shape else self._take(place, shape, count)
        size = len(own.memory) // len(own.value)
        for row, (load, slots) in enumerate(runs):
            load.native.write_into(slots, field, shape, own.memory[row * size :])
        return own.value if len(own.value) == count else own.value[:count]

    def _take(self, place: Place, shape: Shape, count: int) -> Reserved:
        channels, height, width, dtype = shape
        flat = is_flat(self._specs[place[0]], channels)
        last = self._channels_last and not flat
        sizes = [height, width]
        if not flat:
            sizes.insert(2 if last else 0, channels)
        value, memory = self._buffers.take(place, (count, *sizes), dtype)
        return Reserved(shape, value.swapaxes(1, 3).swapaxes(2, 3) if last else value, memory)
