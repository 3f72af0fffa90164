"""The fields of a batch's samples, on their way through the core and any Python steps."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastload import _core, _pillow, _torch
from fastload.buffers import Delivery
from fastload.errors import blame
from fastload.fields import FieldSpec, Item, as_item, path_of
from fastload.op import Op, Planes, PythonStep, Stage

# Yields native batches for its driver to run, and returns a result.
Work: TypeAlias = Generator[_core.Batch, None, Any]
Mapper: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any], Sequence[int]], list[Any]]


class Route(NamedTuple):
    """One transform, ready for samples that have these fields."""

    recipe: _core.Recipe
    specs: tuple[FieldSpec, ...]
    root: str | None = None


def check_fills(op: Op, specs: Sequence[FieldSpec]) -> None:
    """Refuses at once what the core would refuse at the first draw that shows the fill."""
    unfilled = any(step.fills and step.fill.mask is None for step in op.walk())
    if unfilled and any(spec.role == "mask" and spec.fill is None for spec in specs):
        raise ValueError(
            "the transform can show pixels from outside the mask, and no label for them is known: "
            "give the source a mask_fill, or the Mask a fill, such as the loss's ignore_index"
        )


def is_flat(spec: FieldSpec, channels: int) -> bool:
    """Whether a result comes with no axis for its channels."""
    return spec.role != "photo" and channels == 1


class Images:
    """`sources` has each sample's fields in turn, and `indices` its name in messages."""

    def __init__(
        self,
        routes: list[Route],
        sources: list[Any],
        indices: Sequence[Any],
        keys: NDArray[np.uint64],
        delivery: Delivery,
    ) -> None:
        self.routes, self.indices = routes, indices
        self._sources, self._keys, self._delivery = sources, keys, delivery
        are_paths = set(map(type, sources)) == {str} and "\0" not in "".join(sources)
        items = sources if are_paths else self._as_items()
        self.native = _core.Batch([route.recipe for route in routes], items, keys)
        self._forms: dict[int, str] = {}
        self.finished_in_python: dict[int, list[Any]] = {}

    def _as_items(self) -> list[Item]:
        sources, items = iter(self._sources), []
        for index, route in zip(self.indices, self.routes, strict=True):
            try:
                items += [as_item(next(sources), spec) for spec in route.specs]
            except (TypeError, ValueError, OSError) as error:
                raise blame(error, index) from None
        return items

    def _start(self, sample: int) -> int:
        return sum(len(route.specs) for route in self.routes[:sample])

    def path(self, sample: int, field: int = 0) -> str | None:
        return path_of(self._sources[self._start(sample) + field], self.routes[sample].root)

    def run(self, each: Mapper) -> Work:
        for stage in range(1, 1 << 31):
            yield self.native
            self._raise_any_failure()
            if not (paused := self.native.paused()):
                return
            keys = [
                _core.branch_key(int(self._keys[sample]), -stage % 2**64) for sample, _ in paused
            ]
            if not any(each(self._run_python, paused, keys)):
                return

    def _raise_any_failure(self) -> None:
        if not (failure := self.native.failure()):
            return
        sample, fields, error = failure
        if isinstance(error, FileNotFoundError):  # say whose partner is missing
            fields = sorted({0, *fields})
        try:
            raise blame(
                error, self.indices[sample], *(self.path(sample, field) for field in fields)
            )
        finally:
            del failure, error  # or the traceback would hold the batch, in a cycle

    def _run_python(self, paused: tuple[int, PythonStep]) -> bool:
        """Returns whether the core has more to do for the sample."""
        sample, step = paused
        specs = self.routes[sample].specs
        arrays = [self._take_for_python(sample, field) for field in range(len(specs))]
        form = self._forms.get(sample) or self._first_form(sample)
        try:
            stage = step(Stage(arrays, [spec.role for spec in specs], form), self._delivery.output)
            items = None if stage.is_final else list(map(_resumed_item, stage.values, specs))
        except Exception as error:
            blame(error, self.indices[sample], self.path(sample))
            raise
        self._forms[sample] = stage.form
        self.native.resume(sample, items)
        if stage.is_final:
            self.finished_in_python[sample] = stage.values
        return not stage.is_final

    def _take_for_python(self, sample: int, field: int) -> NDArray[Any]:
        array, dtype = self.native.take(sample, field)
        if dtype == "bfloat16":  # the upper half of a float32
            return (array.astype(np.int32) << 16).view(np.float32)
        return array

    def _first_form(self, sample: int) -> str:
        return "tensor" if _torch.is_tensor(self._sources[self._start(sample)]) else "pil"

    def result(self, sample: int, field: int) -> Any:
        """One sample's field, in memory of its own."""
        if sample in self.finished_in_python:
            return self.finished_in_python[sample][field]
        array, dtype = self.native.take(sample, field)
        flat = is_flat(self.routes[sample].specs[field], len(array))
        return self._delivery.wrap(array[0] if flat else array, dtype)


def _resumed_item(value: Any, spec: FieldSpec) -> Item:
    """Unlike a file, what Python returns keeps its channels and is upright already."""
    if isinstance(value, Planes):
        return value.array, 1
    if _pillow.is_image(value):
        return _pillow.pixels_of(value, "values" if value.mode == "L" else spec.reading)[0], 1
    if not (isinstance(value, np.ndarray) or _torch.is_tensor(value)):
        raise TypeError(f"a Python step must return an image, not {value!r:.60}")
    return as_item(value, spec)
