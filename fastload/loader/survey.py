"""What the user's code shares between samples, and what its bytecode does to that."""

from __future__ import annotations

import contextlib
import dis
import functools
import gc
import itertools
import sys
import threading
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from fastload.deferral.inspection import is_library
from fastload.deferral.recorder import Place

SEEDERS = {
    "random": ("seed", "setstate"),
    "numpy.random": ("seed", "set_state", "set_bit_generator"),
    "torch": ("manual_seed", "set_rng_state"),
    "torch.random": ("manual_seed", "set_rng_state"),
}
_SEEDING = {(module.split(".")[-1], name) for module, names in SEEDERS.items() for name in names}
_MOST_OBJECTS = 20_000
_MOST_ITEMS = 256  # of a container; a longer one holds data
_DATA = (str, bytes, int, float, bool, type(None), types.FrameType, types.ModuleType)
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
# What these hold, one thread has at a time.
_EXCLUSIVE = {"_queue", "_thread", "asyncio", "concurrent", "logging", "queue"}
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__", "__setstate__"}


class _Code(NamedTuple):
    names: frozenset[str]
    loads: frozenset[str]
    stores: frozenset[str]
    overwrites: dict[str, Place]  # stores with no look at the attribute first
    seeds_at: Place | None


class ItemUse(NamedTuple):
    key: str | None  # None for all of them, as in `**self.params`
    is_store: bool


@functools.lru_cache(4096)
def item_uses(code: types.CodeType) -> dict[tuple[int, str], list[ItemUse]]:
    """Such as `self.params["angle"]`, by line and attribute. A cache has no fixed keys."""
    uses: dict[tuple[int, str], list[ItemUse]] = {}
    ops = list(_instructions(code))
    for (line, one), (_, key), (_, use) in zip(ops, ops[1:], ops[2:], strict=False):
        if one.opname != "LOAD_ATTR":
            continue
        is_named = key.opname == "LOAD_CONST" and isinstance(key.argval, str)
        if key.opname == "DICT_MERGE":
            found = ItemUse(None, False)
        elif is_named and (use.opname.endswith("_SUBSCR") or use.argrepr == "[]"):
            found = ItemUse(key.argval, use.opname == "STORE_SUBSCR")
        else:
            continue
        uses.setdefault((line, one.argval), []).append(found)
    return uses


def _instructions(code: types.CodeType) -> Iterator[tuple[int, dis.Instruction]]:
    starts, line = dict(dis.findlinestarts(code)), code.co_firstlineno
    for one in dis.get_instructions(code):
        line = starts.get(one.offset) or line
        if one.opname != "EXTENDED_ARG":
            yield line, one


@functools.lru_cache(4096)
def _read(code: types.CodeType, file: str) -> _Code:
    """Equal code objects may come from different files."""
    loads, stores, overwrites, seeds_at = set(), set(), {}, None
    before = None
    for line, one in _instructions(code):
        name = one.argval if isinstance(one.argval, str) else None
        if name and one.opname == "STORE_ATTR":
            stores.add(name)
            if name not in loads:
                overwrites[name] = Place(file, line)
        elif name and one.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_CONST"):
            loads.add(name)
            if (before, name) in _SEEDING:
                seeds_at = seeds_at or Place(file, line)
        before = name
    names = set(code.co_names)
    stores |= {name for (_, name), uses in item_uses(code).items() for use in uses if use.is_store}
    if code.co_name in _CONSTRUCTORS:
        return _Code(frozenset(names - {"setattr"}), frozenset(), frozenset(), {}, None)
    for inner in (_read(one, file) for one in code.co_consts if isinstance(one, types.CodeType)):
        names |= inner.names
        loads |= inner.loads
        stores |= inner.stores
        overwrites |= inner.overwrites
        seeds_at = seeds_at or inner.seeds_at
    return _Code(frozenset(names), frozenset(loads), frozenset(stores), overwrites, seeds_at)


def _code_of(function: types.FunctionType) -> _Code:
    return _read(function.__code__, function.__code__.co_filename)


def _is_users(function: Any) -> bool:
    return type(function) is types.FunctionType and not is_library(
        function.__globals__.get("__name__")
    )


def attributes_of(value: Any) -> dict[str, Any]:
    """With none of its own code run."""
    with contextlib.suppress(AttributeError, TypeError):
        if type(found := object.__getattribute__(value, "__dict__")) is dict:
            return found
    return {}


def _parts_of(value: Any) -> list[Any]:
    kind = type(value)
    if kind is types.FunctionType:
        parts = [*(value.__closure__ or ()), value.__defaults__, value.__kwdefaults__, vars(value)]
        names = _code_of(value).names if _is_users(value) else ()
        spaces = [value.__globals__]
        for space in spaces:  # through the user's modules too, as in `utils.transforms.crop`
            for one in (space[name] for name in names if name in space):
                if type(one) is not types.ModuleType:
                    parts.append(one)
                elif not is_library(one.__name__) and all(vars(one) is not s for s in spaces):
                    spaces.append(vars(one))
        return parts
    if issubclass(kind, type):
        return [] if is_library(value.__module__) else [*vars(value).values(), *value.__bases__]
    if issubclass(kind, threading.local | types.ModuleType):
        return []
    if str(kind.__module__).partition(".")[0] in _EXCLUSIVE:
        return []
    if kind in (list, tuple, set, frozenset, dict):
        with contextlib.suppress(RuntimeError):  # an earlier pass may be filling a cache
            return list(itertools.islice(value.values() if kind is dict else value, _MOST_ITEMS))
    return [kind, *gc.get_referents(value)[:_MOST_ITEMS]]


class Survey:
    def __init__(self, starts: Iterable[Any]) -> None:
        self.objects = {id(one): one for one in starts}
        found = list(self.objects.values())
        for value in itertools.islice(found, _MOST_OBJECTS):
            for part in _parts_of(value):
                if type(part) not in _DATA and id(part) not in self.objects:
                    self.objects[id(part)] = part
                    found.append(part)
        self.functions: list[types.FunctionType] = list(filter(_is_users, found))
        self.locks = [one for one in found if type(one) in _LOCKS]

    def seeders(self) -> Iterator[tuple[dict[str, Any], str, str]]:
        """Each namespace and name under which one may be called, and its usual name."""
        usual: dict[int, str] = {}
        for module, names in SEEDERS.items():
            space = getattr(sys.modules.get(module), "__dict__", {})
            for name in filter(space.__contains__, names):
                usual.setdefault(id(_unwrapped(space[name])), f"{module}.{name}")
                yield space, name, f"{module}.{name}"
        for function in self.functions:
            space = function.__globals__
            for name in _code_of(function).names:
                if full_name := usual.get(id(_unwrapped(space.get(name)))):
                    yield space, name, full_name

    def assigned(self) -> set[tuple[type, str]]:
        """The attributes of shared objects that the user's code may set, by class."""
        anywhere = frozenset[str]().union(*(_code_of(one).stores for one in self.functions))
        pairs, own_code = set(), {}
        for value in self.objects.values():
            kind = type(value)
            if issubclass(kind, type | threading.local) or not _is_python_class(kind):
                continue
            if kind not in own_code:
                members = [one for base in kind.__mro__ for one in vars(base).values()]
                codes = [_code_of(one) for one in members if _is_users(one)]
                own_code[kind] = any("setattr" in code.names for code in codes)
                pairs |= {(kind, name) for code in codes for name in code.stores}
                # Another object may set what this one only reads, or has a default for.
                pairs |= {(kind, name) for code in codes for name in code.loads & anywhere}
            names = attributes_of(value).keys()
            settable = list(names) if own_code[kind] else names & anywhere
            pairs |= {(kind, name) for name in settable}
        return {pair for pair in pairs if not pair[1].startswith("__")}

    def why_not_on_threads(self) -> str:
        """From the bytecode alone, so it is good enough for advice but not for a refusal."""
        codes = [_code_of(one) for one in self.functions]
        for code in codes:
            if code.seeds_at:
                return f"{code.seeds_at} seeds a global generator"
        for space, name, full_name in self.seeders():
            if space.get("__name__") not in SEEDERS:
                return f"it seeds a global generator with {name}, which is {full_name}"
        assigned = {name for _, name in self.assigned()}
        tested = {name for code in codes for name in code.stores - code.overwrites.keys()}
        for code in () if self.locks else codes:
            for name, place in code.overwrites.items():
                if name in assigned - tested and any(name in one.loads for one in codes):
                    return f"{place} keeps `{name}` on an object that all samples share"
        return ""


def _unwrapped(function: Any) -> Any:
    """Another loader may have its hook there."""
    is_python = type(function) is types.FunctionType
    return vars(function).get("_unhooked", function) if is_python else function


def _is_python_class(kind: type) -> bool:
    is_heap_type, is_immutable = kind.__flags__ & 1 << 9, kind.__flags__ & 1 << 8
    return bool(is_heap_type and not is_immutable) and not str(kind.__module__).startswith(
        "fastload."
    )
