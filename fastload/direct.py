"""Running a transform on one image, on the caller's thread."""

from __future__ import annotations

from typing import Any

from fastload import _core
from fastload.buffers import Delivery, Output
from fastload.errors import blame
from fastload.fields import FieldSpec, as_item, path_of
from fastload.op import Op

_DELIVERIES = {"torch": Delivery("torch"), "numpy": Delivery("numpy")}


class DirectCall:
    def __init__(self, op: Op) -> None:
        self._is_random = op.is_random
        self._recipe = _core.Recipe(op, [FieldSpec()])

    def __call__(self, image: object, output: Output) -> Any:
        delivery = _DELIVERIES.get(output) or Delivery(output)
        item = as_item(image)
        batch = _core.Batch(self._recipe, [item], delivery.draw_seed() if self._is_random else 0)
        batch.run_here()
        if failure := batch.failure():
            raise blame(failure[2], None, path_of(item))
        return delivery.wrap(*batch.take(0, 0))
