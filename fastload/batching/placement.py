"""Where a field of images goes in a batch. Its shape is guessed, so it can be written there."""

from __future__ import annotations

from typing import Any, TypeAlias

from fastload.fields.spec import Shape
from fastload.native.buffers import Buffers
from fastload.native.load import Images, Route, is_flat

# Two photos so unlike that a transform which gives them one shape is likely to give it to all.
_PROBES = ((2003, 3001), (2999, 2011))
_CHANNELS: dict[str | None, int] = {"L": 1, "RGBA": 4}


Place: TypeAlias = tuple[int, int]  # a field and a view


def _foresee(route: Route, view: int) -> dict[Place, Shape]:
    channels = [_CHANNELS.get(spec.mode, 3) if spec.role == "photo" else 1 for spec in route.specs]
    try:
        a, b = (
            route.recipe.foresee([(count, *size, "uint8") for count in channels], key, view)
            for key, size in enumerate(_PROBES)
        )
    except ValueError:  # if real samples fail too, they will say so, and which they are
        return {}
    known = (field for field, spec in enumerate(route.specs) if spec.mode != "unchanged")
    return {(field, view): a[field] for field in known if a[field] == b[field]}


class Stacks:
    """For the batches that start with one route."""

    def __init__(
        self, route: Route, buffers: Buffers, channels_last: bool, likely: dict[Place, Shape]
    ) -> None:
        """`likely` has the shapes that earlier passes ended on, and is kept up to date."""
        self._route, self._buffers, self._channels_last = route, buffers, channels_last
        self._likely = likely
        self._last: dict[Place, Shape] = {}
        for view in range(route.view_count):
            likely.update(_foresee(route, view) | likely)

    def reserve(self, images: Images, field: int) -> list[Any]:
        """For each view."""
        places = ((field, view) for view in range(self._route.view_count))
        return [
            (shape := self._likely.get(place)) and self._take(images, place, shape)
            for place in places
        ]

    def collect(self, images: Images, place: Place, reserved: Any) -> Any:
        """The loaded field as one array, or None if its samples do not stack."""
        field, rows = place[0], images.rows(place[1])
        if images.native.is_in_place(rows, field):
            return reserved
        self._likely.pop(place, None)
        if any(row in images.finished_in_python for row in rows):
            return None
        shape, *others = {images.native.shape(row, field) for row in rows}
        if others:
            return None
        if len(rows) > 1 or shape == self._last.get(place):
            self._likely[place] = shape
        self._last[place] = shape
        return self._take(images, place, shape)

    def _take(self, images: Images, place: Place, shape: Shape) -> Any:
        (field, view), (channels, height, width, dtype) = place, shape
        flat = is_flat(self._route.specs[field], channels)
        last = self._channels_last and not flat
        sizes = [height, width]
        if not flat:
            sizes.insert(2 if last else 0, channels)
        value, memory = self._buffers.take(place, (len(images.routes), *sizes), dtype)
        images.native.write_into(images.rows(view), field, shape, memory)
        return value.swapaxes(1, 3).swapaxes(2, 3) if last else value
