"""Running a transform on one image, on the caller's thread."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from fastload import _core
from fastload.buffers import Delivery, Output
from fastload.errors import blame
from fastload.fields import Field, FieldSpec, as_item, mask_spec, path_of
from fastload.op import Op

_DELIVERIES = {"torch": Delivery("torch"), "numpy": Delivery("numpy")}


_PHOTO, _MASK = FieldSpec(), mask_spec(None, None, None, "auto")


class DirectCall:
    def __init__(self, op: Op) -> None:
        self._op, self._is_random = op, op.is_random
        self._photo_recipe = _core.Recipe(op, [_PHOTO])
        self._recipes: dict[tuple[FieldSpec, ...], _core.Recipe] = {}

    def on_photo(self, image: object, output: Output) -> Any:
        """The common case, kept short since a small image takes only microseconds."""
        delivery = _DELIVERIES.get(output) or Delivery(output)
        item = as_item(image, _PHOTO)
        try:
            result = self._photo_recipe.load_one(
                item, delivery.draw_seed() if self._is_random else 0
            )
        except (OSError, ValueError, MemoryError) as error:
            raise blame(error, None, path_of(item)) from None
        return delivery.wrap(*result)

    def on_fields(self, values: tuple[Any, ...], output: Output) -> Any:
        delivery = _DELIVERIES.get(output) or Delivery(output)
        specs = tuple([_spec_of(value) for value in values])
        items = [
            as_item(value.source if isinstance(value, Field) else value, spec)
            for value, spec in zip(values, specs, strict=True)
        ]
        recipe = self._recipes.get(specs) or self._make_recipe(specs)
        batch = _core.Batch(recipe, items, delivery.draw_seed() if self._is_random else 0)
        batch.run_here()
        if failure := batch.failure():
            raise blame(failure[2], None, *(path_of(items[field]) for field in failure[1]))
        results = [delivery.wrap(*batch.take(0, field)) for field in range(len(items))]
        results = [
            result[0] if spec.role == "mask" else result
            for result, spec in zip(results, specs, strict=True)
        ]
        return results[0] if len(results) == 1 else tuple(results)

    def _make_recipe(self, specs: tuple[FieldSpec, ...]) -> _core.Recipe:
        check_fills(self._op, specs)
        recipe = self._recipes[specs] = _core.Recipe(self._op, specs)
        return recipe


def _spec_of(value: object) -> FieldSpec:
    if isinstance(value, Field):
        return value.spec
    return _MASK if type(value).__name__ == "Mask" else _PHOTO  # torchvision's


def check_fills(op: Op, specs: Iterable[FieldSpec]) -> None:
    """Refuses at once what the core would refuse at the first draw that shows the fill."""
    unfilled = any(step.fills and step.fill.mask is None for step in op.walk())
    if unfilled and any(spec.role == "mask" and spec.fill is None for spec in specs):
        raise ValueError(
            "the transform can show pixels from outside the mask, and no label for them is known: "
            "give the source a mask_fill, or the Mask a fill, such as the loss's ignore_index"
        )
