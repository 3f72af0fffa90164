"""A nest is anything that holds other values: opening one, and making another like it."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import types
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np


def has_names(kind: type) -> bool:
    return issubclass(kind, Mapping) or hasattr(kind, "__dataclass_fields__")


def entries_of(nest: Any) -> dict[Any, Any]:
    """By name where the values have names, and else by position."""
    if isinstance(nest, Mapping):
        return dict(nest)
    if isinstance(nest, np.ndarray):
        return dict(np.ndenumerate(nest))
    if isinstance(nest, Sequence | set | frozenset):
        return dict(zip(getattr(nest, "_fields", range(len(nest))), nest, strict=True))
    fields = dataclasses.fields(nest) if dataclasses.is_dataclass(nest) else ()
    classes = (base for base in type(nest).__mro__ if "__slots__" in vars(base))
    members = (item for base in classes for item in vars(base).items())
    slots = (name for name, one in members if isinstance(one, types.MemberDescriptorType))
    names = [*(field.name for field in fields), *getattr(nest, "__dict__", ()), *slots]
    return {name: getattr(nest, name) for name in names if hasattr(nest, name)}


def like(model: Any, entries: dict[Any, Any]) -> Any:
    """A nest of the model's type, or if none can be made from entries, a dict or a list."""
    if isinstance(model, Mapping):
        return _like_mapping(model, entries)
    if isinstance(model, Sequence | set | frozenset):
        kind: Any = type(model)
        with contextlib.suppress(TypeError):
            return (
                kind(*entries.values())
                if hasattr(kind, "_fields")
                else kind(list(entries.values()))
            )
        return list(entries.values())
    clone = copy.copy(model)  # without __post_init__, which expects one sample's values
    put: Any = np.ndarray.__setitem__ if isinstance(clone, np.ndarray) else object.__setattr__
    for key, value in entries.items():
        put(clone, key, value)
    return clone


def _like_mapping(model: Any, entries: dict[Any, Any]) -> Any:
    copies_storage = isinstance(model, dict) or hasattr(model, "__copy__")
    try:
        if isinstance(model, MutableMapping) and copies_storage:
            clone = copy.copy(model)
            for key, value in entries.items():  # a Counter's `update` would add
                clone[key] = value
        else:  # a shallow copy would share its storage with the user's sample
            clone = type(model)(entries)
    except TypeError:
        return entries
    return clone if clone.keys() == entries.keys() else entries
