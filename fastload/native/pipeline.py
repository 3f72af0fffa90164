"""A transform that is ready for samples with certain fields."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from fastload import _core
from fastload.fields.spec import FieldSpec
from fastload.native.fallback import op_for
from fastload.native.op import Op


class Pipeline(NamedTuple):
    recipe: _core.Recipe
    specs: tuple[FieldSpec, ...]
    views: Op | None
    root: str | None  # of relative paths
    view_count: int
    stacking: frozenset[int]  # the fields that a batch can have as one array

    def by_view(self, results: list[Any]) -> Any:
        if self.views is None:
            return results[0]
        names = self.views.names
        return results if names is None else dict(zip(names, results, strict=True))


def compiled(
    op: Op, specs: tuple[FieldSpec, ...], root: str | None = None, **options: Any
) -> Pipeline:
    """The options are the recipe's."""
    check_transform(op, specs)
    recipe, views = _core.Recipe(op_for(op, specs), specs, root, **options), op.views
    stacking = frozenset(at for at, spec in enumerate(specs) if spec.stacks)
    return Pipeline(recipe, specs, views, root, len(views.children) if views else 1, stacking)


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
