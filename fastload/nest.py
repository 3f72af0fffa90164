"""Samples and batches are nests: dicts, lists, tuples and dataclasses, round leaves."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

_SCALARS = (int, float, bool, str, bytes)


def is_dataclass(value: object) -> bool:
    return hasattr(type(value), "__dataclass_fields__")


def attributes(value: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(value) if hasattr(value, field.name)]


def like_mapping(model: Any, entries: dict[Any, Any]) -> Any:
    if type(model) is dict:
        return entries
    try:
        if not isinstance(model, MutableMapping):
            return type(model)(entries)
        clone = copy.copy(model)
        clone.update(entries)
    except TypeError:  # a mapping that cannot be made from entries
        return entries
    return clone


def like_dataclass(model: Any, entries: dict[str, Any]) -> Any:
    """Without `__post_init__`, which expects one sample's values."""
    clone = copy.copy(model)
    for name, value in entries.items():
        object.__setattr__(clone, name, value)
    return clone


def map_leaves(
    function: Callable[[Any], Any], nest: Any, prepare: Callable[[Any], Any] | None = None
) -> Any:
    """The nest with `function` applied to its leaves, and `prepare` first to its dicts and tuples.

    Parts that they leave alone are not copied.
    """
    if prepare and isinstance(nest, Mapping | tuple | list):
        nest = prepare(nest)
    old: Any
    if isinstance(nest, Mapping):
        old = dict(nest)
    elif is_dataclass(nest):
        old = {name: getattr(nest, name) for name in attributes(nest)}
    elif not isinstance(nest, list | tuple):
        return function(nest)
    elif (
        len(nest) > 8
        and type(nest[0]) in _SCALARS
        and type(nest[-1]) in _SCALARS
        and isinstance(nest, list)
    ):
        return nest  # a long list of numbers is data
    else:
        old = dict(enumerate(nest))
    new = {key: map_leaves(function, value, prepare) for key, value in old.items()}
    if all(new[key] is value for key, value in old.items()):
        return nest
    if isinstance(nest, Mapping):
        return like_mapping(nest, new)
    if is_dataclass(nest):
        return like_dataclass(nest, new)
    return type(nest)(*new.values()) if hasattr(nest, "_fields") else type(nest)(new.values())
