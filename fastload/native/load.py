"""The fields of a batch's samples, on their way through the core and any Python steps."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastload import _core
from fastload.errors import blame
from fastload.fields.items import Item, as_item, path_of, planes_of
from fastload.fields.raster import Field, pixels_of
from fastload.fields.spec import FieldSpec
from fastload.libraries import _pillow, _torch
from fastload.libraries.delivery import Delivery
from fastload.libraries.pixels import Meaning, Pixels
from fastload.native.op import Op, Planes, PythonStep, Stage

# Yields native batches for its driver to run, and returns a result.
Work: TypeAlias = Generator[_core.Task, None, Any]
Mapper: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any], Sequence[int]], list[Any]]


class Route(NamedTuple):
    """One transform, ready for samples that have these fields."""

    recipe: _core.Recipe
    specs: tuple[FieldSpec, ...]
    views: Op | None
    root: str | None = None

    @property
    def view_count(self) -> int:
        return len(self.views.children) if self.views else 1

    def by_view(self, results: list[Any]) -> Any:
        if self.views is None:
            return results[0]
        names = self.views.names
        return results if names is None else dict(zip(names, results, strict=True))


def check_transform(op: Op, specs: Sequence[FieldSpec] | None = None) -> None:
    """Refuses at once what would fail, or do nothing, at some later draw."""
    ops = list(op.walk())
    names = [one.name for one in ops]
    if {"mixup", "cutmix"} & set(names):
        raise ValueError("MixUp and CutMix work on batches: pass them as batch_transform=")
    if names.count("views") > (op.views is not None):
        raise ValueError("a transform can have one Views, and only Compose can hold it")
    if specs is None:
        return
    if "iou_crop" in names and not any(spec.role == "boxes" for spec in specs):
        raise ValueError("RandomIoUCrop needs fl.Boxes in the sample")
    unfilled = any(one.fills and one.fill.mask is None for one in ops)
    if unfilled and any(spec.role == "mask" and spec.fill is None for spec in specs):
        raise ValueError(
            "the transform can show pixels from outside the mask, and no label for them is known: "
            "give the source a mask_fill, or the Mask a fill, such as the loss's ignore_index"
        )


def is_flat(spec: FieldSpec, channels: int) -> bool:
    """Whether a result comes with no axis for its channels."""
    return spec.role in ("mask", "map") and channels == 1


class Images:
    """`sources` has each sample's fields in turn, and `indices` its name in messages.

    The core has a row for each view of each sample.
    """

    def __init__(
        self,
        routes: list[Route],
        sources: list[Any],
        indices: Sequence[Any],
        keys: NDArray[np.uint64],
        delivery: Delivery,
    ) -> None:
        self.routes, self.indices = routes, indices
        self._sources, self._delivery = sources, delivery
        self._views = views = routes[0].view_count
        self._starts = [0, *itertools.accumulate(map(len, [route.specs for route in routes]))]
        self._keys = keys.repeat(views)
        are_paths = set(map(type, sources)) == {str} and "\0" not in "".join(sources)
        self._items = sources if are_paths and views == 1 else self._as_items()
        recipes = [route.recipe for route in routes for _ in range(views)]
        self.native = _core.Batch(recipes, self._items, self._keys)
        self._forms: dict[int, str] = {}
        self._resumed: dict[int, list[Any]] = {}
        self.finished_in_python: dict[int, list[Any]] = {}
        self.other_errors: list[Exception] = []  # beside the one that `run` raised

    def _as_items(self) -> list[Item]:
        items: list[Item] = []
        for sample, route in enumerate(self.routes):
            try:
                if route.view_count != self._views:
                    raise ValueError("the samples of a batch must have as many views as each other")
                own = [
                    as_item(source, spec) if spec.stacks else source.as_item()
                    for source, spec in zip(self._sources_of(sample), route.specs, strict=True)
                ]
            except (TypeError, ValueError, OSError) as error:
                raise blame(error, self.indices[sample]) from None
            items += own
            for _ in range(self._views - 1):  # the core moves boxes in place
                items += [item.copy() if isinstance(item, np.ndarray) else item for item in own]
        return items

    def _sources_of(self, sample: int) -> list[Any]:
        return self._sources[self._starts[sample] : self._starts[sample + 1]]

    def rows(self, view: int) -> range:
        return range(view, len(self.routes) * self._views, self._views)

    def row_items(self, row: int) -> list[Any]:
        sample, view = divmod(row, self._views)
        count = len(self.routes[sample].specs)
        start = self._starts[sample] * self._views + view * count
        return self._items[start : start + count]

    def path(self, sample: int, field: int | None = None) -> str | None:
        """By default that of the sample's first file."""
        sources, root = self._sources_of(sample), self.routes[sample].root
        if field is not None:
            return path_of(sources[field], root)
        return next(filter(None, (path_of(source, root) for source in sources)), None)

    def run(self, each: Mapper) -> Work:
        for stage in itertools.count(1):
            yield self.native
            self.other_errors = [error for *_, error in self.failures()]
            if self.other_errors:
                raise self.other_errors.pop(0)  # kept here, it would hold the batch in a cycle
            if not (paused := self.native.paused()):
                return
            keys = [self._python_key(row, step, stage) for row, step in paused]
            if not any(each(self._run_python, paused, keys)):
                return

    def _python_key(self, row: int, step: PythonStep, stage: int) -> int:
        """A step before the views draws alike for all of them."""
        recipe = self.routes[row // self._views].recipe
        shared = recipe.python_steps[: recipe.steps_before_views]
        view = 0 if any(step is one for one in shared) else row % self._views
        return _core.branch_key(int(self._keys[row]), stage << 32 | view)

    def failures(self) -> Iterator[tuple[int, int, Exception]]:
        """Each sample that failed in the core, the field at fault, and why."""
        for row, fields, error in self.native.failures():
            sample = row // self._views
            # Say whose partner is missing.
            named = sorted({0, *fields}) if isinstance(error, FileNotFoundError) else fields
            paths = [self.path(sample, field) for field in named]
            yield sample, fields[-1], blame(error, self.indices[sample], *paths)

    def reuse(self, earlier: Images) -> None:
        """Copies what an earlier try at this batch finished, and does not load it again."""
        row_of = {key: row for row, key in enumerate(earlier._keys.tolist())}
        rows = enumerate(map(row_of.get, self._keys.tolist()))
        self.native.reuse(earlier.native, [(new, old) for new, old in rows if old is not None])

    def _run_python(self, paused: tuple[int, PythonStep]) -> bool:
        """Returns whether the core has more to do for the row."""
        row, step = paused
        sample = row // self._views
        specs, items = self.routes[sample].specs, self._resumed.get(row) or self.row_items(row)
        values = [
            self._take_for_python(row, field) if spec.has_pixels else None
            for field, spec in enumerate(specs)
        ]
        form = self._forms.get(row) or self._first_form(sample)
        try:
            roles, fills = [spec.role for spec in specs], [spec.fill for spec in specs]
            models = [getattr(item, "model", None) for item in items]
            stage = step(Stage(values, roles, form, fills, models), self._delivery.output)
            for field, spec in enumerate(specs):
                if spec.has_pixels and not stage.is_final:
                    items[field] = _resumed_item(stage.values[field], spec, items[field])
        except Exception as error:
            blame(error, self.indices[sample], self.path(sample))
            raise
        self._forms[row], self._resumed[row] = stage.form, items
        self.native.resume(row, None if stage.is_final else items)
        if stage.is_final:
            self.finished_in_python[row] = stage.values
        return not stage.is_final

    def _take_for_python(self, row: int, field: int) -> NDArray[Any]:
        array, dtype = self.native.take(row, field)
        if dtype == "bfloat16":  # the upper half of a float32
            return (array.astype(np.int32) << 16).view(np.float32)
        return array

    def _first_form(self, sample: int) -> str:
        return "tensor" if _torch.is_tensor(self._sources[self._starts[sample]]) else "pil"

    def result(self, sample: int, field: int) -> Any:
        """One sample's field in memory of its own, or each view of it."""
        rows = range(sample * self._views, (sample + 1) * self._views)
        return self.routes[sample].by_view([self.row_result(row, field) for row in rows])

    def row_result(self, row: int, field: int) -> Any:
        sample = row // self._views
        specs = self.routes[sample].specs
        if row in self.finished_in_python and specs[field].stacks:
            return self.finished_in_python[row][field]
        if specs[field].stacks:
            array, dtype = self.native.take(row, field)
            planes = array[0] if is_flat(specs[field], len(array)) else array
            return self._delivery.wrap(planes, dtype)
        items = self.row_items(row)
        sources = self._sources_of(sample)
        boxes = next((items[at] for at in sources[field].boxes_among(sources)), None)
        moved = self.native.take(row, field)[0] if specs[field].has_pixels else items[field]
        return sources[field].result(moved, boxes, self._delivery)


def images_of(
    samples: Iterable[list[Field]],
    routes: list[Route],
    indices: Sequence[Any],
    keys: NDArray[np.uint64],
    delivery: Delivery,
) -> Images:
    sources = [field.source for fields in samples for field in fields]
    return Images(routes, sources, indices, keys, delivery)


def _resumed_item(value: Any, spec: FieldSpec, before: Item) -> Item:
    """What Python returns is taken as it is: it is upright, and a mask holds labels already."""
    if isinstance(value, Planes):
        return Pixels(value.array)
    if _pillow.is_image(value):
        pixels = pixels_of(value, FieldSpec(spec.role, own_mode=value.mode))
        return pixels._replace(is_lossy=False)
    if not (isinstance(value, np.ndarray) or _torch.is_tensor(value)):
        raise TypeError(f"a Python step must return an image, not {value!r:.60}")
    planes = planes_of(value)
    had_alpha = spec.mode == "RGBA" or spec.own_mode == "RGBA"
    meaning: Meaning = "colours" if had_alpha and len(planes) == 4 else "bands"
    return Pixels(planes, meaning, model=getattr(before, "model", None))
