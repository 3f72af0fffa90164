"""Running a transform on one sample or one batch, on the caller's thread."""

from __future__ import annotations

import copy
from types import SimpleNamespace
from typing import Any

import numpy as np

from fastload import _core
from fastload._core import Block, View
from fastload.batching.flattening import Memo, is_known_nest, leaves_of
from fastload.batching.marking import Marker, Slot
from fastload.batching.mixing import check_mix, mix
from fastload.errors import named
from fastload.fields.image import stand_in_for
from fastload.fields.items import as_item, path_of
from fastload.fields.raster import Field, Keep
from fastload.fields.spec import PHOTO, PLAIN_MODES
from fastload.libraries import _pillow, _torch
from fastload.libraries.delivery import Delivery, Output
from fastload.native.load import Load, run_here
from fastload.native.op import Op
from fastload.native.pipeline import check_transform, compiled
from fastload.usercode.current import current

_DELIVERIES = Memo(Delivery)


def on_batch(op: Op, batch: Any, output: Output | None) -> Any:
    has_arrays = isinstance(next(iter(leaves_of(batch)), None), np.ndarray)
    delivery = _DELIVERIES[output or ("numpy" if has_arrays else "torch")]
    rng = np.random.default_rng(delivery.draw_seed())
    return run_here(mix(check_mix(op), copy.deepcopy(batch), rng, delivery))


def _is_photo(kind: type) -> bool:
    """An argument that says nothing about itself is one."""
    is_nest = is_known_nest(kind) and not issubclass(kind, str | bytes)
    return not (is_nest or issubclass(kind, Field | Keep | _pillow.IMAGE) or _torch.is_marked(kind))


_ARE_PHOTOS = Memo(_is_photo)


class DirectCall:
    def __init__(self, op: Op) -> None:
        check_transform(op)
        self._is_random, self._marker = op.is_random, Marker(op, copies=False)
        self._pipelines = Memo(lambda specs: compiled(op, specs))
        self._recipe = _core.Recipe(op, [PHOTO])
        # Whether a lone photo's type cannot matter, and the core does it all in one go.
        self._is_simple = not any(
            one.call or one.translator or one.name in ("views", "iou_crop") for one in op.walk()
        )

    def __call__(self, image: Any, others: tuple[Any, ...], output: Output) -> Any:
        delivery = _DELIVERIES[output]
        key = delivery.draw_seed() if self._is_random else 0
        if recorder := current.recorder:
            if (
                not others
                and output == "torch"
                and (result := self._recorded(image, key)) is not None
            ):
                return result
            current.recorder = None  # the rest needs pixels, also from any Python steps
            try:
                return self._at_once(image, others, key, delivery)
            finally:
                current.recorder = recorder
        return self._at_once(image, others, key, delivery)

    def _recorded(self, image: Any, key: int) -> Any:
        """A stand-in for the result, or None."""
        from fastload.deferral.tensors import tensor_of

        source, spec = (image.source, image.spec) if isinstance(image, Field) else (image, PHOTO)
        try:
            pipeline = self._pipelines[PHOTO,]
            is_native = (
                not (pipeline.recipe.python_steps or pipeline.views) and spec.role == "photo"
            )
            if not is_native or (photo := stand_in_for(source, spec)) is None:
                return None
            ((*shape, dtype),) = pipeline.recipe.foresee([photo._node.shape], key)
            operand = SimpleNamespace(recipe=pipeline.recipe, dtype=dtype)
            node = photo._node.then(
                "transform", divmod(key, 2**32), (shape[2], shape[1]), (), shape[0], operand
            )
        except Exception:  # the call that is made at once will say why
            return None
        return tensor_of(View.of(Block([node], "nchw"), node.shape[:3]))

    def _at_once(self, image: Any, others: tuple[Any, ...], key: int, delivery: Delivery) -> Any:
        is_plain = _ARE_PHOTOS[type(image)] or (
            _pillow.is_image(image) and image.mode in PLAIN_MODES
        )
        if others or not (is_plain and self._is_simple):
            return self._on_sample((image, *others), key, delivery)
        try:  # the common case, kept short since a small image takes only microseconds
            result = self._recipe.load_one(as_item(image, PHOTO), key)
        except (OSError, ValueError, MemoryError) as error:
            raise named(error, None, path_of(image)) from None
        return delivery.wrap(*result)

    def _on_sample(self, values: tuple[Any, ...], key: int, delivery: Delivery) -> Any:
        flat = self._marker.flatten(
            tuple([Field(one, PHOTO) if _ARE_PHOTOS[type(one)] else one for one in values])
        )
        if not flat.specs:
            raise TypeError(f"there is no image to transform in {values!r:.80}")
        load = Load(
            [self._pipelines[flat.specs]], list(flat.sources), np.array([key], np.uint64), delivery
        )
        run_here(load.run())
        if load.failures:
            error, paths, _ = load.failures.pop(0)
            raise named(error, None, *paths)
        leaves = [load.result(0, one) if type(one) is Slot else one for one in flat.leaves]
        results = flat.schema.root.unflatten(leaves)
        return results if len(results) > 1 else results[0]
