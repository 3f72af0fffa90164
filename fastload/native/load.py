"""Some samples' fields, on their way through the core and any Python steps."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastload import _core
from fastload.fields.archives import Member
from fastload.fields.items import Item, as_item, path_of, planes_of
from fastload.fields.raster import pixels_of
from fastload.fields.spec import FieldSpec
from fastload.libraries import _pillow, _torch
from fastload.libraries.delivery import Delivery
from fastload.libraries.pixels import Meaning, Pixels
from fastload.native.op import Planes, PythonStep, Stage
from fastload.native.pipeline import Pipeline
from fastload.usercode.runner import Function, Keys, Outcomes, unseeded

Result = TypeVar("Result")
# Yields tasks for whoever drives it to run, on the pool or at once.
Work: TypeAlias = Generator[_core.Task, None, Result]
Each: TypeAlias = Callable[[Function, Sequence[Any], Keys], Outcomes]
Paused: TypeAlias = tuple[int, PythonStep]  # a slot, and the step that it waits for
# Runs the steps under these keys, and has their slots go on. It returns the errors, by position.
RunSteps: TypeAlias = Callable[["Load", list[Paused], list[int]], Work[dict[int, Exception]]]


class Failure(NamedTuple):
    error: Exception
    paths: tuple[str | None, ...] = ()  # the last is the file at fault
    role: str = "photo"  # of the field at fault


def run_here(work: Work[Result]) -> Result:
    try:
        while True:
            next(work).run_here()
    except StopIteration as end:
        result: Result = end.value
        return result


def eagerly(each: Each) -> RunSteps:
    def run(load: Load, paused: list[Paused], keys: list[int]) -> Work[dict[int, Exception]]:
        yield from ()

        def step(one: Paused) -> None:
            load.resume(one[0], load.call(*one, load.planes_for_python(one[0])))

        return each(step, paused, keys)[1]

    return run


def is_flat(spec: FieldSpec, channels: int) -> bool:
    """Whether a result comes with no axis for its channels."""
    return spec.role in ("mask", "map") and channels == 1


class Load:
    """`sources` has each sample's fields in turn. A sample with no pipeline has none.

    The core has a slot for each view of each sample.
    """

    def __init__(
        self,
        pipelines: list[Pipeline | None],
        sources: list[Any],
        keys: NDArray[np.uint64],
        delivery: Delivery,
    ) -> None:
        self.pipelines = pipelines
        self.failures: dict[int, Failure] = {}
        self.finished_in_python: dict[int, list[Any]] = {}  # by slot, like the next four
        self.recorded: dict[int, list[tuple[_core.Node, _core.Node]]] = {}
        self._stages: dict[int, tuple[str, list[Any]]] = {}
        self._taken: dict[int, list[Any]] = {}  # the planes behind a Python step's stand-ins
        self._slot_items: list[list[Any]] = []  # unless they are just the samples' items
        self._sources, self._delivery = sources, delivery
        first, count = next(filter(None, pipelines)), len(pipelines)
        self.views = views = first.view_count
        recipes: list[Any]
        self._starts: Sequence[int]
        if pipelines.count(first) == count:  # as is usual, so nothing is done for each sample
            self.distinct, recipes = [first], [first.recipe] * count
            self._starts = range(0, len(sources) + 1, len(first.specs))
        else:
            self.distinct = list({one.recipe: one for one in pipelines if one}.values())
            recipes = [one and one.recipe for one in pipelines]
            self._starts = [
                0,
                *itertools.accumulate(len(one.specs) if one else 0 for one in pipelines),
            ]
        self._keys = keys if views == 1 else keys.repeat(views)
        self._items = self._as_items()
        items = self._items
        if self.failures or views > 1:
            recipes = [None if at in self.failures else one for at, one in enumerate(recipes)]
            recipes, items = self._in_slots(recipes)
        self.native = _core.Batch(recipes, items, self._keys)

    def _as_items(self) -> list[Item]:
        kinds = set(map(type, self._sources))
        if kinds <= {bytes, Member} or (kinds == {str} and "\0" not in "".join(self._sources)):
            return self._sources
        specs = [spec for one in self.pipelines if one for spec in one.specs]
        items: list[Item] = []
        while len(items) < len(specs):
            try:
                items.extend(map(as_item, self._sources[len(items) :], specs[len(items) :]))
            except Exception as error:
                sample = bisect.bisect_right(self._starts, len(items)) - 1
                self.failures.setdefault(sample, Failure(error, (), specs[len(items)].role))
                items.append(b"")
        return items

    def _in_slots(self, recipes: list[Any]) -> tuple[list[Any], list[Item]]:
        for sample, pipeline in enumerate(self.pipelines):
            if pipeline and pipeline.view_count != self.views:
                raise ValueError("the samples of a batch must have as many views as each other")
            own = (
                self._items[self._starts[sample] : self._starts[sample + 1]]
                if recipes[sample]
                else []
            )
            for _ in range(self.views):  # the core moves boxes in place
                self._slot_items.append(
                    [one.copy() if isinstance(one, np.ndarray) else one for one in own]
                )
        items = list(itertools.chain.from_iterable(self._slot_items))
        return [recipe for recipe in recipes for _ in range(self.views)], items

    def inputs(self, sample: int) -> tuple[list[Any], list[Item], NDArray[np.uint64]]:
        """For a `_core.Batch` of just this sample, which has one view."""
        return [self.pipelines[sample].recipe], self.items(sample), self._keys[sample:][:1]  # type: ignore[union-attr]

    def alone(self, sample: int) -> Load:
        """Another load of one sample, with the same draws."""
        sources = self._sources[self._starts[sample] : self._starts[sample + 1]]
        key = self._keys[sample * self.views :][:1]
        return Load([self.pipelines[sample]], sources, key, self._delivery)

    def slots(self, view: int) -> range:
        return range(view, len(self.pipelines) * self.views, self.views)

    def specs(self, sample: int) -> tuple[FieldSpec, ...]:
        return pipeline.specs if (pipeline := self.pipelines[sample]) else ()

    def items(self, slot: int) -> list[Any]:
        if self._slot_items:
            return self._slot_items[slot]
        return self._items[self._starts[slot] : self._starts[slot + 1]]

    def path(self, sample: int, field: int | None = None) -> str | None:
        """By default that of the sample's first file."""
        root = pipeline.root if (pipeline := self.pipelines[sample]) else None
        sources = self._sources[self._starts[sample] : self._starts[sample + 1]]
        paths = (path_of(one, root) for one in (sources if field is None else [sources[field]]))
        return next(filter(None, paths), None)

    def run(self, python: RunSteps | None = None) -> Work[None]:
        """A sample that fails goes to `failures`, and the others go on."""
        for stage in itertools.count(1):
            yield self.native
            for slot, fields, error in self.native.failures():
                sample = slot // self.views
                # Say whose partner is missing.
                named = sorted({0, *fields}) if isinstance(error, FileNotFoundError) else fields
                paths = tuple(self.path(sample, field) for field in named)
                self.failures.setdefault(
                    sample, Failure(error, paths, self.specs(sample)[fields[-1]].role)
                )
            if (paused := self.native.paused()) and self.failures:
                paused = [one for one in paused if one[0] // self.views not in self.failures]
            if not paused:
                return
            keys = [self._python_key(slot, step, stage) for slot, step in paused]
            errors = yield from (python or eagerly(unseeded))(self, paused, keys)
            for at, error in errors.items():
                sample = paused[at][0] // self.views
                self.failures.setdefault(sample, Failure(error, (self.path(sample),)))
            is_done = all(
                at in errors or slot in self.finished_in_python
                for at, (slot, _) in enumerate(paused)
            )
            errors.clear()
            if is_done:
                return

    def _python_key(self, slot: int, step: PythonStep, stage: int) -> int:
        """A step before the views draws alike for all of them."""
        recipe = self.pipelines[slot // self.views].recipe  # type: ignore[union-attr]
        shared = recipe.python_steps[: recipe.steps_before_views]
        view = 0 if any(step is one for one in shared) else slot % self.views
        return _core.branch_key(int(self._keys[slot]), stage << 32 | view)

    def planes_for_python(self, slot: int) -> list[Any]:
        """Of each of a paused slot's fields. They can be taken once."""
        specs = self.specs(slot // self.views)
        self._taken[slot] = [
            self._for_python(slot, at) if one.has_pixels else None for at, one in enumerate(specs)
        ]
        return self._taken[slot]

    def _state(self, slot: int) -> tuple[str, list[Any]]:
        specs = self.specs(slot // self.views)
        first_form = next((one.tensor_form for one in specs if one.role == "photo"), None) or "pil"
        return self._stages.get(slot) or (first_form, list(self.items(slot)))

    def call(self, slot: int, step: PythonStep, planes: list[Any]) -> Stage:
        specs, (form, items) = self.specs(slot // self.views), self._state(slot)
        roles, fills = [spec.role for spec in specs], [spec.fill for spec in specs]
        models = [getattr(item, "model", None) for item in items]
        boxes, points = self._rows(slot, "boxes"), self._rows(slot, "keypoints")
        is_widened = functools.partial(self._is_widened, slot)
        stage = Stage(planes, roles, form, fills, models, False, True, boxes, points, is_widened)
        return step(stage, self._delivery.output)

    def _is_widened(self, slot: int, field: int) -> bool:
        """A file is taken to have 8 bits if its labels fit them."""
        if self.specs(slot // self.views)[field].role != "mask":
            return False
        planes, item = self._taken[slot][field], self._state(slot)[1][field]
        if planes.dtype != np.int64 or (isinstance(item, Pixels) and item.planes.itemsize > 1):
            return False
        return bool(planes.view(np.uint64).max() < 256)

    def _rows(self, slot: int, role: str) -> list[Any]:
        fields = zip(self.items(slot), self.specs(slot // self.views), strict=True)
        return [item for item, spec in fields if spec.role == role]

    def resume(self, slot: int, stage: Stage) -> None:
        """With what its Python step returned."""
        _, items = self._state(slot)
        self._taken.pop(slot, None)
        if stage.is_final:
            self.finished_in_python[slot] = stage.values
        for at, spec in enumerate(self.specs(slot // self.views)):
            if spec.has_pixels and not stage.is_final:
                items[at] = _resumed_item(stage.values[at], spec, items[at])
        for role, moved in (("boxes", stage.boxes), ("keypoints", stage.keypoints)):
            for rows, new in zip(self._rows(slot, role), moved, strict=True) if moved else ():
                rows[:] = new  # in place, since results are read from the first items
        self._stages[slot] = stage.form, items
        self.native.resume(slot, None if stage.is_final else items)

    def replay(self, slot: int, stage: Stage, chain: tuple[_core.Node, _core.Node]) -> None:
        """For a slot whose pixels were left unmade, where its Python step did just this."""
        self._stages[slot] = stage.form, self._state(slot)[1]
        self.recorded[slot] = [*self.recorded.get(slot, ()), chain]
        self.native.replay(slot, self.recorded[slot], stage.is_final)

    def _for_python(self, slot: int, field: int) -> NDArray[Any]:
        array, dtype = self.native.take(slot, field)
        if dtype == "bfloat16":  # the upper half of a float32
            return (array.astype(np.int32) << 16).view(np.float32)
        return array

    def result(self, sample: int, field: int) -> Any:
        """One sample's field in memory of its own, or each view of it."""
        slots = range(sample * self.views, (sample + 1) * self.views)
        results = [self.slot_result(slot, field) for slot in slots]
        return self.pipelines[sample].by_view(results)  # type: ignore[union-attr]

    def slot_result(self, slot: int, field: int) -> Any:
        sample = slot // self.views
        spec = self.specs(sample)[field]
        if spec.stacks and slot in self.finished_in_python:
            return self.finished_in_python[slot][field]
        if spec.stacks:
            array, dtype = self.native.take(slot, field)
            return self._delivery.wrap(array[0] if is_flat(spec, len(array)) else array, dtype)
        items, sources = (
            self.items(slot),
            self._sources[self._starts[sample] : self._starts[sample + 1]],
        )
        boxes = next((items[at] for at in sources[field].boxes_among(sources)), None)
        moved = self.native.take(slot, field)[0] if spec.has_pixels else items[field]
        return sources[field].result(moved, boxes, self._delivery)


def _resumed_item(value: Any, spec: FieldSpec, before: Item) -> Item:
    """What Python returns is taken as it is: it is upright, and a mask holds labels already."""
    if isinstance(value, Planes):
        is_tensor = _torch.is_tensor(value.array)
        return Pixels(_torch.to_array(value.array) if is_tensor else value.array)
    if _pillow.is_image(value):
        pixels = pixels_of(value, FieldSpec(spec.role, own_mode=value.mode))
        return pixels._replace(is_lossy=False)
    if not (isinstance(value, np.ndarray) or _torch.is_tensor(value)):
        raise TypeError(f"a Python step must return an image, not {value!r:.60}")
    planes = planes_of(value)
    had_alpha = spec.mode == "RGBA" or spec.own_mode == "RGBA"
    meaning: Meaning = "colours" if had_alpha and len(planes) == 4 else "bands"
    return Pixels(planes, meaning, model=getattr(before, "model", None))
