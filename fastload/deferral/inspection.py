"""Finding the user's own code behind a dataset, for the few things that hooks must know of it."""

from __future__ import annotations

import dis
import functools
import gc
import itertools
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

# These neither ask `type(x) is` of an image, nor hide an error about one.
_LIBRARIES = frozenset(
    """fastload PIL numpy torch torchvision cv2 pandas pyarrow scipy datasets transformers timm
    albumentations albucore pydantic _pytest""".split()
) | frozenset(sys.stdlib_module_names)
_MOST_OBJECTS = 20_000
_MOST_ITEMS = 32  # of a container; a longer one holds data
_DATA = (str, bytes, int, float, bool, type(None), types.FrameType)


def is_library(module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] in _LIBRARIES


class Function(NamedTuple):
    names: frozenset[str]  # the globals and attributes that it mentions
    catches: bool  # exceptions
    is_compiled: bool = False  # by torch.compile


@functools.lru_cache(4096)
def _read(code: types.CodeType) -> Function:
    ops = [one.opname for one in dis.get_instructions(code)]
    handlers = [after for one, after in itertools.pairwise(ops) if one == "PUSH_EXC_INFO"]
    catches = (
        "SETUP_FINALLY" in ops
        or "suppress" in code.co_names
        or bool({*handlers} - {"WITH_EXCEPT_START"})
    )
    inner = [_read(one) for one in code.co_consts if isinstance(one, types.CodeType)]
    names = frozenset(code.co_names).union(*(one.names for one in inner))
    return Function(names, catches or any(one.catches for one in inner))


def users_code(starts: Iterable[Any]) -> Iterator[tuple[dict[str, Any], Function]]:
    """Each function that these objects may call, with its globals, but none of a known library."""
    found = list(starts)
    seen = set(map(id, found))
    for value in itertools.islice(found, _MOST_OBJECTS):
        if isinstance(value, types.FunctionType):
            parts = [
                *(value.__closure__ or ()),
                value.__defaults__,
                value.__kwdefaults__,
                vars(value),
            ]
            if "_torchdynamo_orig_callable" in vars(value):
                yield value.__globals__, Function(frozenset(), False, True)
            if not is_library(value.__globals__.get("__name__")):
                function = _read(value.__code__)
                yield value.__globals__, function
                parts += _named(value.__globals__, function.names)
        else:
            parts = _parts_of(value)
        for part in parts:
            if type(part) not in _DATA and id(part) not in seen:
                seen.add(id(part))
                found.append(part)


def _named(namespace: dict[str, Any], names: frozenset[str]) -> list[Any]:
    """Through the user's modules too, as in `utils.transforms.crop`."""
    found = [namespace[name] for name in names if name in namespace]
    found += [sys.modules[name] for name in names if name in sys.modules]  # imported late
    modules = []
    for one in found:
        if type(one) is types.ModuleType and not is_library(one.__name__) and one not in modules:
            modules.append(one)
            found += [vars(one)[name] for name in names if name in vars(one)]
    return found


def _parts_of(value: Any) -> list[Any]:
    kind = type(value)
    if issubclass(kind, types.ModuleType):
        return []
    if issubclass(kind, type):
        return [] if is_library(value.__module__) else [*vars(value).values(), *value.__bases__]
    if kind in (list, tuple, set, frozenset):
        return list(itertools.islice(value, _MOST_ITEMS))
    if issubclass(kind, dict):
        return list(itertools.islice(dict.values(value), 8 * _MOST_ITEMS))
    return [kind, *gc.get_referents(value)[: 8 * _MOST_ITEMS]]
