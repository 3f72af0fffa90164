"""A loader's samples as a picture."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload.batching.collation import without_pillow
from fastload.batching.fetching import DatasetFetcher
from fastload.batching.resources import Resources
from fastload.batching.rows import Rows
from fastload.deferral.results import Result
from fastload.fields.spec import FieldSpec
from fastload.libraries import _torch
from fastload.loader import sheet
from fastload.native.headers import read_header
from fastload.native.load import Load, eagerly, run_here
from fastload.native.op import IDENTITY, Op
from fastload.sampling.order import Order, Reader


def preview(
    dataset: Any,
    op: Op | None,
    order: Order,
    resources: Resources,
    count: int,
    on_error: Callable[[Exception], None] | None,
) -> Any:
    recorder = resources.recorder([dataset], not order.is_stream)
    fetcher = DatasetFetcher(dataset, op, resources, collates=True, stops=False, recorder=recorder)
    reader = Reader(resources.runner, fetcher.from_stream, only_looks=True, recorder=recorder)

    def tiles() -> Iterator[Any]:
        for request in order.requests(order.epochs.look_ahead(), reader):
            for at in range(len(request.indices)):
                one = slice(at, at + 1)
                samples = request.samples and request.samples[one]
                alone = request._replace(
                    indices=request.indices[one], keys=request.keys[one], samples=samples
                )
                rows = run_here(fetcher.fetch(alone))
                run_here(rows.run(eagerly(resources.runner.each)))
                if not rows.failures:
                    yield from _tiles(rows, rows.samples[0].op or op or IDENTITY)
                elif on_error:
                    on_error(rows.take_errors()[0])
                rows.raise_first_error()

    shown = list(itertools.islice(tiles(), count))
    if not shown:
        raise ValueError("there is nothing to preview: no sample loads")
    return sheet.contact_sheet(shown)


def _tiles(rows: Rows, op: Op) -> Iterator[Any]:
    """One for each photo of each view."""
    if (load := rows.load) is None:
        yield from _tiles_of_arrays(rows)
        return
    fields = list(zip(rows.samples[0].sources, rows.samples[0].specs, strict=True))
    for view in range(load.views):
        steps = [*op.walk()]
        if op.views:
            inside = {id(step) for step in op.views.walk()}
            after = [step for step in steps if id(step) not in inside]
            steps = [*op.views.children[view].walk(), *after]
        shown = [at for at, (_, spec) in enumerate(fields) if spec.role == "photo"]
        overlays = list(_overlays(load, view, fields))
        photos = [_as_seen(_array(load, view, at), steps, _is_deep(*fields[at])) for at in shown]
        yield from [sheet.tile(one, overlays) for one in photos] or [sheet.tile(None, overlays)]


def _tiles_of_arrays(rows: Rows) -> Iterator[Any]:
    """Of a dataset that runs its own transform. Integers of a photo's size are taken for labels."""
    photos, masks = list[Any](), list[Any]()
    for leaf in rows.samples[0].leaves:
        leaf = leaf.value() if type(leaf) is Result else leaf
        if not (isinstance(leaf, np.ndarray) or _torch.is_tensor(leaf)) or leaf.ndim < 2:
            continue
        is_float = "float" in str(leaf.dtype)
        array = np.asarray(leaf.double() if _torch.is_tensor(leaf) else leaf, np.float64)
        if array.ndim > 2 and array.shape[-1] in (1, 3) and array.shape[-3] > 4:
            array = np.moveaxis(array, -1, -3)
        channels = array.shape[-3] if array.ndim > 2 else 1
        if min(array.shape[-2:]) > 4 and channels in (1, 3):
            frames = array.reshape(-1, channels, *array.shape[-2:])
            (photos if is_float or channels == 3 or not photos else masks).extend(frames)
    if not photos:
        raise ValueError(f"{rows.name(0)} has no image to preview: mark it with fl.Image")
    for photo in photos:
        labels = [one[0].astype(np.int64) for one in masks if one.shape[1:] == photo.shape[1:]]
        yield sheet.tile(_as_seen(photo, [], False), [("labels", one) for one in labels])


def _array(load: Load, row: int, field: int) -> NDArray[Any]:
    value = without_pillow(load.slot_result(row, field))
    return np.asarray(value.double() if _torch.is_tensor(value) else value)


def _overlays(
    load: Load, row: int, fields: list[tuple[Any, FieldSpec]]
) -> Iterator[tuple[str, Any]]:
    for number, (source, spec) in enumerate(fields):
        role = spec.role
        if role == "mask":
            labels = _array(load, row, number).astype(np.int64)
            for plane in labels.reshape(-1, *labels.shape[-2:]):
                yield "labels", np.where(plane == spec.fill, -1, plane)
        elif role == "instances" and len(masks := _array(load, row, number)):
            yield "labels", (masks.argmax(0) + 1) * masks.any(0)
        elif role == "boxes":
            marks = load.items(row)[number][1:]
            yield "boxes", marks[marks[:, 4] > 0, :4]
        elif role == "keypoints":
            marks, given = load.items(row)[number][1:], source.array
            is_visible = given[..., 2].ravel() > 0 if given.shape[-1] == 3 else slice(None)
            yield "points", marks[is_visible, :2]


def _is_deep(source: Any, spec: FieldSpec) -> bool:
    """Such a picture may use any small part of its dtype's range."""
    if spec.mode != "unchanged" and spec.own_mode is None:
        return False
    return read_header(source).dtype != "uint8"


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
