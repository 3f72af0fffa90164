"""Samples and batches are nests: dicts, lists, tuples and dataclasses, round leaves."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

_SCALARS = {int, float, bool, str, bytes}


def is_dataclass(value: object) -> bool:
    return hasattr(type(value), "__dataclass_fields__")


def is_data(value: object) -> bool:
    """Whether it is a long list of numbers, which is not worth walking."""
    return (
        isinstance(value, list) and len(value) > 8 and {type(value[0]), type(value[-1])} <= _SCALARS
    )


def like_mapping(model: Any, entries: dict[Any, Any]) -> Any:
    if type(model) is dict:
        return entries
    copies_storage = isinstance(model, dict) or hasattr(model, "__copy__")
    try:
        if isinstance(model, MutableMapping) and copies_storage:
            clone = copy.copy(model)
            clone.update(entries)
        else:  # a shallow copy would share its storage with the user's sample
            clone = type(model)(entries)
    except TypeError:  # a mapping that cannot be made from entries
        return entries
    return clone if clone.keys() == entries.keys() else entries


def like_dataclass(model: Any, entries: dict[str, Any]) -> Any:
    """Without `__post_init__`, which expects one sample's values."""
    clone = copy.copy(model)
    for name, value in entries.items():
        object.__setattr__(clone, name, value)
    return clone


def entries_of(nest: Any) -> dict[Any, Any]:
    """By name where the items have names, and else by position."""
    if isinstance(nest, Mapping):
        return dict(nest)
    if is_dataclass(nest):
        names = (field.name for field in dataclasses.fields(nest))
        return {name: getattr(nest, name) for name in names if hasattr(nest, name)}
    return dict(zip(getattr(nest, "_fields", range(len(nest))), nest, strict=True))


def like(model: Any, entries: dict[Any, Any]) -> Any:
    if isinstance(model, Mapping):
        return like_mapping(model, entries)
    if is_dataclass(model):
        return like_dataclass(model, entries)
    values = entries.values()
    return type(model)(*values) if hasattr(model, "_fields") else type(model)(values)


def leaves(nest: Any) -> list[Any]:
    found: list[Any] = []

    def note(leaf: Any) -> Any:
        found.append(leaf)
        return leaf

    map_leaves(note, nest)
    return found


def map_leaves(
    function: Callable[[Any], Any], nest: Any, prepare: Callable[[Any], Any] | None = None
) -> Any:
    """The nest with `function` applied to its leaves, and `prepare` first to what holds them.

    Parts that they leave alone are not copied.
    """
    if prepare and (isinstance(nest, Mapping | tuple | list) or is_dataclass(nest)):
        nest = prepare(nest)
    old: Any
    if isinstance(nest, Mapping):
        old = dict(nest)
    elif is_dataclass(nest):
        old = entries_of(nest)
    elif not isinstance(nest, list | tuple):
        return function(nest)
    elif is_data(nest):
        return nest
    else:
        old = dict(enumerate(nest))
    new = {key: map_leaves(function, value, prepare) for key, value in old.items()}
    if all(new[key] is value for key, value in old.items()):
        return nest
    return like(nest, new)
