"""Where a field of images goes in a batch. Its shape is guessed, so it can be written there."""

from __future__ import annotations

from typing import Any

from fastload.buffers import Buffers
from fastload.fields import Shape
from fastload.images import Images, Route, is_flat

# Two photos so unlike that a transform which gives them one shape is likely to give it to all.
_PROBES = ((2003, 3001), (2999, 2011))


def _foresee(route: Route) -> dict[int, Shape]:
    channels = [3 if spec.role == "photo" else 1 for spec in route.specs]
    try:
        a, b = (
            route.recipe.foresee([(count, *size, "uint8") for count in channels], key)
            for key, size in enumerate(_PROBES)
        )
    except ValueError:  # if real samples fail too, they will say so, and which they are
        return {}
    return {field: shape for field, shape in enumerate(a) if shape == b[field]}


class Stacks:
    """For the batches that start with one route."""

    def __init__(self, route: Route, buffers: Buffers, channels_last: bool) -> None:
        self._specs, self._buffers, self._channels_last = route.specs, buffers, channels_last
        self._likely = _foresee(route)
        self._last: dict[int, Shape] = {}

    def reserve(self, images: Images, field: int) -> Any:
        shape = self._likely.get(field)
        return shape and self._place(images, field, shape)

    def collect(self, images: Images, field: int, reserved: Any) -> Any:
        """The loaded field as one array, or None if its samples do not stack."""
        if images.native.is_in_place(field):
            return reserved
        self._likely.pop(field, None)
        if images.finished_in_python:
            return None
        count = len(images.routes)
        shape, *others = {images.native.shape(sample, field) for sample in range(count)}
        if others:
            return None
        if count > 1 or shape == self._last.get(field):
            self._likely[field] = shape
        self._last[field] = shape
        return self._place(images, field, shape)

    def _place(self, images: Images, field: int, shape: Shape) -> Any:
        channels, height, width, dtype = shape
        flat = is_flat(self._specs[field], channels)
        last = self._channels_last and not flat
        sizes = (
            (height, width)
            if flat
            else (height, width, channels)
            if last
            else (channels, height, width)
        )
        value, memory = self._buffers.take(field, (len(images.routes), *sizes), dtype)
        images.native.write_into(field, shape, memory)
        return value.swapaxes(1, 3).swapaxes(2, 3) if last else value
