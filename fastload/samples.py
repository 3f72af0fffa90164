"""Samples taken one by one, outside a pass, for `check` and `preview`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastload.buffers import Delivery
from fastload.collate.deferred import Wanted
from fastload.fields import Field
from fastload.images import Images, Route
from fastload.op import IDENTITY, Op


def fields_of(sample: Any, op: Op = IDENTITY) -> list[Field]:
    wanted = Wanted(op, lambda _: "the sample")
    wanted.mark(0, *wanted.prepared([sample]))
    return wanted.fields[0]


def images_of(
    samples: list[list[Field]],
    indices: list[Any],
    keys: Any,
    route_for: Callable[[list[Field]], Route],
    delivery: Delivery,
) -> Images:
    sources = [field.source for fields in samples for field in fields]
    routes = list(map(route_for, samples))
    return Images(routes, sources, indices, np.asarray(keys, np.uint64), delivery)
