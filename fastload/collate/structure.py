"""Taking a batch's samples apart, field by field, as torch's default_collate does."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fastload import _pillow, _torch, nest
from fastload.collate.arrays import (
    Context,
    Path,
    stack_arrays,
    stack_number_lists,
    stack_numbers,
    stack_tensors,
)
from fastload.fields import Field

# Given a column that holds fields to decode, returns what stands for it until they are.
Defer = Callable[[Sequence[Any], Path], Any]

_NESTS = ("mapping", "dataclass", "tuple", "list")


def _classify(kind: type) -> str:
    torch = _torch.loaded("torch")
    for name, bases in (
        ("field", (Field, _pillow.IMAGE)),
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
def _kinds_of(types: frozenset[type]) -> set[str]:
    return set(map(_kind_of, types))


class Collator:
    def __init__(self, context: Context, defer: Defer | None, has_transform: bool = False) -> None:
        self._context, self._defer = context, defer
        self._deferred_kinds = {"field", "marked"} if has_transform else {"field"}

    def collate(self, column: Sequence[Any], path: Path = (), fill: float | None = 0) -> Any:
        kinds = _kinds_of(frozenset(map(type, column)))
        if self._defer and not kinds.isdisjoint(self._deferred_kinds):
            return self._defer(column, path)
        if kinds <= {"tensor", "marked"}:
            return stack_tensors(column, path, self._context, fill)
        if kinds == {"number"}:
            return stack_numbers(column, self._context)
        if kinds == {"text"}:
            return column
        if kinds <= {"array", "tensor", "marked", "number"}:
            return stack_arrays(column, path, self._context, fill)
        if kinds <= {"list", "tuple"}:
            return self._sequences(column, path)
        if kinds == {"mapping"}:
            return nest.like_mapping(column[0], self._by_name(column, path))
        if kinds == {"dataclass"}:
            entries = [
                {name: getattr(one, name) for name in nest.attributes(one)} for one in column
            ]
            return nest.like_dataclass(column[0], self._by_name(entries, path))
        if "none" in kinds:
            return self._per_sample(column, path)
        if kinds.isdisjoint((*_NESTS, "array", "tensor")):
            return _torch.collate_registered(column)
        raise self._disagree(column, path, type, lambda one: f"is a {type(one).__name__}")

    def _per_sample(self, column: Sequence[Any], path: Path) -> Any:
        """The values stay as they are, but any fields in them must still be decoded."""
        found = set()

        def note(leaf: Any) -> Any:
            found.add(_kind_of(type(leaf)))
            return leaf

        nest.map_leaves(note, tuple(column))
        if self._defer and not self._deferred_kinds.isdisjoint(found):
            return self._defer(column, path)
        return list(column)

    def _by_name(self, column: Sequence[Mapping[Any, Any]], path: Path) -> dict[Any, Any]:
        names = column[0].keys()
        try:
            columns = {name: [one[name] for one in column] for name in names}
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
            leaf = next((one for one in column if len(one)), None)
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
