"""Taking a batch's samples apart, field by field, as torch's default_collate does."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fastload import _core
from fastload.batching.stacking import (
    Context,
    Path,
    stack_arrays,
    stack_number_lists,
    stack_numbers,
    stack_tensors,
)
from fastload.fields import nest
from fastload.fields.objects import Target
from fastload.fields.raster import Field, Keep
from fastload.fields.recognising import holds_boxes, with_objects
from fastload.libraries import _pillow, _torch

# Given a column that holds fields to decode, returns what stands for it until they are.
Defer = Callable[[Sequence[Any], Path], Any]

_NESTS = ("mapping", "dataclass", "tuple", "list")
_TREATMENTS = (
    ("tensors", {"tensor", "marked"}),
    ("numbers", {"number"}),
    ("text", {"text"}),
    ("arrays", {"array", "tensor", "marked", "number"}),
    ("sequences", {"list", "tuple"}),
    ("mappings", {"mapping"}),
    ("dataclasses", {"dataclass"}),
)


def _classify(kind: type) -> str:
    torch = _torch.loaded("torch")
    for name, bases in (
        ("field", (Field, _pillow.IMAGE, Target)),
        ("kept", (Keep,)),
        ("text", (str, bytes)),
        ("number", (int, float, complex, np.number, np.bool_)),
        ("tensor", (torch.Tensor,) if torch else ()),
        ("array", (np.ndarray,)),
        ("mapping", (Mapping,)),
        ("list", (list,)),
        ("tuple", (Sequence,)),
        ("none", (type(None),)),
    ):
        if issubclass(kind, bases):
            return "marked" if kind.__module__.startswith("torchvision.tv_tensors") else name
    return "dataclass" if hasattr(kind, "__dataclass_fields__") else "other"


_kind_of: Callable[[type], str] = functools.lru_cache(256)(_classify)


@functools.lru_cache(256)
def _treatment_of(types: Iterable[type], deferred_kinds: tuple[str, ...]) -> str:
    """For a column that has these types."""
    kinds = set(map(_kind_of, types))
    if not kinds.isdisjoint(deferred_kinds):
        return "deferred"
    if "kept" in kinds:
        return "kept"
    for treatment, allowed in _TREATMENTS:
        if kinds <= allowed:
            return treatment
    if "none" in kinds:
        return "per sample"
    return "other" if kinds.isdisjoint((*_NESTS, "array", "tensor")) else "disagreement"


class Collator:
    def __init__(
        self, context: Context, defer: Defer | None = None, has_transform: bool = False
    ) -> None:
        self._context, self._defer = context, defer
        kinds = ("field", "marked") if has_transform else ("field",)
        self._deferred_kinds = kinds if defer else ()

    def collate(self, column: Sequence[Any], path: Path = (), fill: float | None = 0) -> Any:
        match _treatment_of(_core.types_of(column), self._deferred_kinds):
            case "tensors":
                return stack_tensors(column, path, self._context, fill)
            case "numbers":
                return stack_numbers(column, self._context)
            case "sequences":
                return self._sequences(self._with_objects(column), path)
            case "mappings":
                column = self._with_objects(column)
                return nest.like_mapping(column[0], self._by_name(column, path))
            case "arrays":
                return stack_arrays(column, path, self._context, fill)
            case "text":
                return column
            case "deferred" if self._defer:
                return self._defer(column, path)
            case "dataclasses":
                entries = list(map(nest.entries_of, self._with_objects(column)))
                return nest.like_dataclass(column[0], self._by_name(entries, path))
            case "kept":
                values = [without_pillow(_unwrapped(one)) for one in column]
                return Collator(self._context).collate(values, path)
            case "per sample":
                return self._per_sample(column, path)
            case "other":
                return _torch.collate_registered(column)
        raise self._disagree(column, path, type, lambda one: f"is a {type(one).__name__}")

    def _with_objects(self, column: Sequence[Any]) -> Sequence[Any]:
        takes_torchvisions = "marked" in self._deferred_kinds
        if self._defer and holds_boxes(column[0], takes_torchvisions):
            return [with_objects(one, takes_torchvisions) for one in column]
        return column

    def _per_sample(self, column: Sequence[Any], path: Path) -> Any:
        """The values stay as they are, but any fields in them must still be decoded."""
        found = {_kind_of(type(leaf)) for leaf in nest.leaves(tuple(column))}
        if self._defer and not found.isdisjoint(self._deferred_kinds):
            return self._defer(column, path)
        return list(nest.map_leaves(_unwrapped, tuple(column)) if "kept" in found else column)

    def _by_name(self, column: Sequence[Mapping[Any, Any]], path: Path) -> dict[Any, Any]:
        names = column[0].keys()
        try:
            columns = {name: _core.pluck(column, name) for name in names}
        except KeyError:
            columns = {}
        if set(map(len, column)) != {len(columns)}:
            at = next(at for at, one in enumerate(column) if one.keys() != names)
            name = min(set(column[at]) ^ set(names), key=str)
            has, lacks = (0, at) if name in names else (at, 0)
            raise self._context.disagreement((*path, name), (has, "has it"), (lacks, "does not"))
        return {name: self.collate(values, (*path, name)) for name, values in columns.items()}

    def _sequences(self, column: Sequence[Sequence[Any]], path: Path) -> Any:
        first = column[0]
        if path and isinstance(first, list):  # a sample that is itself a list is fields
            leaf: Any = first or next(filter(None, column), None)
            while isinstance(leaf, list) and leaf:
                leaf = leaf[0]
            kind = _kind_of(type(leaf))
            if kind == "number":
                return stack_number_lists(column, path, self._context)  # type: ignore[arg-type]
            if kind in ("text", "none", "list"):
                return self._per_sample(column, path)
        if len(set(map(len, column))) > 1:
            if path and self._context.ragged != "raise":
                return self._per_sample(column, path)
            advice = "; ragged='list' keeps such lists with their samples" if path else ""
            raise self._disagree(column, path, len, lambda one: f"has {len(one)} items", advice)
        parts = [
            self.collate(part, (*path, at)) for at, part in enumerate(zip(*column, strict=True))
        ]
        return type(first)(*parts) if hasattr(first, "_fields") else parts

    def _disagree(
        self,
        column: Sequence[Any],
        path: Path,
        trait: Callable[[Any], Any],
        say: Callable[[Any], str],
        advice: str = "",
    ) -> ValueError:
        other = next(at for at, one in enumerate(column) if trait(one) != trait(column[0]))
        return self._context.disagreement(
            path, (0, say(column[0])), (other, say(column[other])), advice
        )


def without_pillow(value: Any) -> Any:
    """A Python step may end on PIL images, and Keep may hold one.

    In a batch they are channels first, like the rest.
    """

    def planes(leaf: Any) -> Any:
        if not _pillow.is_image(leaf):
            return leaf
        return np.atleast_3d(np.asarray(leaf)).transpose(2, 0, 1)

    return nest.map_leaves(planes, value)


def _unwrapped(leaf: Any) -> Any:
    return leaf.value if type(leaf) is Keep else leaf
