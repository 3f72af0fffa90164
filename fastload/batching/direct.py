"""Running a transform on one image, on the caller's thread."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from fastload import _core
from fastload.batching.marking import removes_boxes, with_owners
from fastload.batching.mixing import check_mix, mix
from fastload.errors import blame
from fastload.fields import nest
from fastload.fields.items import as_item, path_of
from fastload.fields.raster import Field, Keep
from fastload.fields.recognising import as_field, check_palettes, with_objects
from fastload.fields.spec import PHOTO, PLAIN_MODES, FieldSpec
from fastload.libraries import _pillow
from fastload.libraries.delivery import Delivery, Output
from fastload.native.fallback import op_for
from fastload.native.load import Images, Route, check_transform
from fastload.native.op import Op
from fastload.usercode.current import each_with_key

_DELIVERIES = {"torch": Delivery("torch"), "numpy": Delivery("numpy")}


def on_batch(op: Op, batch: Any, output: Output | None) -> Any:
    has_arrays = isinstance(next(iter(nest.leaves(batch)), None), np.ndarray)
    delivery = Delivery(output or ("numpy" if has_arrays else "torch"))
    rng = np.random.default_rng(delivery.draw_seed())
    work = mix(check_mix(op), copy.deepcopy(batch), rng, delivery)
    try:
        while True:
            next(work).run_here()
    except StopIteration as end:
        return end.value


def _as_field(value: Any) -> Field:
    return as_field(value) or Field(value, PHOTO)


class DirectCall:
    def __init__(self, op: Op) -> None:
        self._op, self._is_random = op, op.is_random
        self._removes_boxes = removes_boxes(op)
        self._routes: dict[tuple[FieldSpec, ...], Route] = {}
        check_transform(op)
        self._photo_recipe = _core.Recipe(op, [PHOTO])
        self.is_simple = not (
            self._photo_recipe.python_steps
            or op.views
            or any(one.name == "iou_crop" for one in op.walk())
        )

    def on_photo(self, image: object, output: Output) -> Any:
        """The common case, kept short since a small image takes only microseconds."""
        if _pillow.is_image(image) and image.mode not in PLAIN_MODES:
            return self.on_fields((image,), output)
        delivery = _DELIVERIES.get(output) or Delivery(output)
        try:
            item = as_item(image, PHOTO)
            result = self._photo_recipe.load_one(
                item, delivery.draw_seed() if self._is_random else 0
            )
        except (OSError, ValueError, MemoryError) as error:
            raise blame(error, None, path_of(image)) from None
        return delivery.wrap(*result)

    def on_fields(self, values: tuple[Any, ...], output: Output) -> Any:
        delivery = _DELIVERIES.get(output) or Delivery(output)
        fields = list(
            map(_as_field, with_objects(tuple(one for one in values if type(one) is not Keep)))
        )
        check_palettes(fields)
        if self._removes_boxes:
            fields = with_owners(fields)
        route = self._route(tuple(field.spec for field in fields))
        keys = np.array([delivery.draw_seed() if self._is_random else 0], np.uint64)
        images = Images([route], [field.source for field in fields], [None], keys, delivery)
        for native in images.run(each_with_key):
            native.run_here()
        moved = (images.result(0, field) for field in range(len(fields)))
        results = tuple(one.value if type(one) is Keep else next(moved) for one in values)
        return results[0] if len(results) == 1 else results

    def _route(self, specs: tuple[FieldSpec, ...]) -> Route:
        if specs not in self._routes:
            check_transform(self._op, specs)
            self._routes[specs] = Route(
                _core.Recipe(op_for(self._op, specs), specs), specs, self._op.views
            )
        return self._routes[specs]
