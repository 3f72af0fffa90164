"""A loader's samples as a picture."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload.batching.collation import without_pillow
from fastload.batching.deferred import fields_of
from fastload.batching.feed import Feed
from fastload.errors import blame
from fastload.fields.raster import Field
from fastload.libraries import _torch
from fastload.loader import sheet
from fastload.native.headers import read_header
from fastload.native.load import Images, images_of
from fastload.native.op import IDENTITY, Op
from fastload.sampling.order import Request
from fastload.sources.torchvision_folder import getter_of


def preview(
    dataset: Any,
    op: Op | None,
    requests: Iterator[Request],
    feed: Feed,
    count: int,
    on_error: Callable[[Exception], None] | None,
) -> Any:
    def tiles() -> Iterator[Any]:
        for request in requests:
            for at, index in enumerate(request.indices):
                try:
                    yield from _tiles(dataset, op or IDENTITY, request, at, index, feed)
                except Exception as error:
                    if not (on_error and "index" in vars(error)):
                        raise
                    on_error(error)

    shown = list(itertools.islice(tiles(), count))
    if not shown:
        raise ValueError("there is nothing to preview: no sample loads")
    return sheet.contact_sheet(shown)


def _tiles(
    dataset: Any, op: Op, request: Request, at: int, index: Any, feed: Feed
) -> Iterator[Any]:
    """One for each photo of each view."""
    keys = request.keys[at : at + 1]
    if request.samples:
        sample = request.samples[at]
    else:
        (sample,) = feed.user_code.map(getter_of(dataset), [index], keys, blame)
    if not (fields := fields_of(sample, op)):
        raise ValueError(f"sample {index} has no image to preview: mark it with fl.Image")
    op = fields[0].op or op
    route = feed.route(op, tuple(field.spec for field in fields))
    images = images_of([fields], [route], [index], keys, feed.settings.delivery)
    for task in images.run(feed.user_code.map):
        task.run_here()
    for view in range(route.view_count):
        steps = [*op.walk()]
        if op.views:
            inside = {id(step) for step in op.views.walk()}
            after = [step for step in steps if id(step) not in inside]
            steps = [*op.views.children[view].walk(), *after]
        shown = [at for at, field in enumerate(fields) if field.spec.role == "photo"]
        overlays = list(_overlays(images, view, fields))
        photos = [_as_seen(_array(images, view, at), steps, _is_deep(fields[at])) for at in shown]
        yield from [sheet.tile(one, overlays) for one in photos] or [sheet.tile(None, overlays)]


def _array(images: Images, row: int, field: int) -> NDArray[Any]:
    value = without_pillow(images.row_result(row, field))
    return np.asarray(value.double() if _torch.is_tensor(value) else value)


def _overlays(images: Images, row: int, fields: list[Field]) -> Iterator[tuple[str, Any]]:
    for number, field in enumerate(fields):
        role = field.spec.role
        if role == "mask":
            labels = _array(images, row, number).astype(np.int64)
            for plane in labels.reshape(-1, *labels.shape[-2:]):
                yield "labels", np.where(plane == field.spec.fill, -1, plane)
        elif role == "instances" and len(masks := _array(images, row, number)):
            yield "labels", (masks.argmax(0) + 1) * masks.any(0)
        elif role == "boxes":
            marks = images.row_items(row)[number][1:]
            yield "boxes", marks[marks[:, 4] > 0, :4]
        elif role == "keypoints":
            marks, given = images.row_items(row)[number][1:], field.source.array
            is_visible = given[..., 2].ravel() > 0 if given.shape[-1] == 3 else slice(None)
            yield "points", marks[is_visible, :2]


def _is_deep(photo: Field) -> bool:
    """Such a picture may use any small part of its dtype's range."""
    if photo.spec.mode != "unchanged" and photo.spec.own_mode is None:
        return False
    return read_header(photo.source).dtype != "uint8"


def _as_seen(pixels: NDArray[Any], steps: list[Op], is_deep: bool) -> NDArray[np.uint8]:
    """With any Normalize undone. Values that are not 8-bit levels are stretched over those."""
    values = pixels.astype(np.float64)
    normalisers = [step for step in steps if step.name == "normalize"]
    for step in reversed(normalisers):
        mean, std = np.reshape(step.args, (2, -1, 1, 1))
        values = values * std + mean
    values = values[:3] if len(values) > 2 else values[[0, 0, 0]]
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    is_unit = low >= -1 and high <= 2 if normalisers else low >= -0.1 and high <= 1.1
    if is_unit and (normalisers or (finite % 1).any()):
        values, low, high = values * 255, low * 255, high * 255
    if (is_deep and high > low) or (not is_unit and (low < -0.1 or high > 256)):
        values = (values - low) / max(high - low, 1e-9) * 255
    return np.asarray(np.nan_to_num(values).round().clip(0, 255), np.uint8)
