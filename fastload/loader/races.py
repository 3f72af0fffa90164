"""Refusing code that `thread_safe=True` would give wrong samples.

While the user's code runs, the functions that seed a global generator are hooked, and so is each
attribute that this code assigns on a shared object. Both hooks act before the harm is done, so the
samples need not run one at a time. On any other thread they change nothing.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import random
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from fastload.deferral.inspection import is_library
from fastload.deferral.recorder import Place, place_of
from fastload.errors import UnmarkedError
from fastload.libraries import _pillow, _torch
from fastload.loader.survey import Survey, attributes_of, item_uses
from fastload.usercode.runner import Function

_MISSING: Any = object()
_SCALARS = (int, float, complex, str, bytes, type(None), slice, range, np.generic)
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_DEEPEST = 8
# These seed for ends of their own, once.
_BYSTANDERS = ("importlib._bootstrap", "torch._dynamo.convert_frame")


@dataclasses.dataclass(slots=True)
class _History:
    """Of one attribute of one object, over all calls."""

    threads: set[int] = dataclasses.field(default_factory=set)
    last: Any = _MISSING
    varies: bool = False
    is_counter: bool = False
    is_read_back: bool = False
    set_at: Place | None = None  # other than to open something lazily

    def observe(self, value: Any) -> None:
        with _lock:
            last, self.last = self.last, value
        if not (self.varies or last is _MISSING or _is_alike(last, value)):
            self.varies = True


class _Read(NamedTuple):
    value: Any
    code: types.CodeType
    line: int


class _Write(NamedTuple):
    value: Any
    is_locked: bool


class _Running(threading.local):
    """The call on this thread, and what it has read and written, by object and name."""

    watch: Watch | None = None
    reads: dict[tuple[int, str], _Read]
    writes: dict[tuple[int, str], _Write]


_running = _Running()


class Watch:
    """For one pass. Once it has refused a call, it refuses every batch that is not finished."""

    def __init__(self, code: list[Any]) -> None:
        survey = Survey(code)
        self._shared, self._locks = survey.objects, survey.locks
        self._places: dict[tuple[int, str], Callable[[], Callable[[], None]]] = {}
        for space, name, full_name in survey.seeders():
            self._places[id(space), name] = functools.partial(_hook_seeder, space, name, full_name)
        for kind, name in survey.assigned():
            self._places[id(kind), name] = functools.partial(_hook_attribute, kind, name)
        self._histories: dict[tuple[int, str], _History] = {}
        self._refusal = ""

    @contextlib.contextmanager
    def over(self, function: Function) -> Iterator[Function]:
        """The function to call in its place. A refusal comes at the end, whoever has caught it."""

        def watched(item: Any) -> Any:
            _running.watch, _running.reads, _running.writes = self, {}, {}
            try:
                return function(item)
            finally:
                _running.watch, _running.reads, _running.writes = None, {}, {}

        if not self._refusal:
            with _hooked(self._places):
                yield watched
        if self._refusal:
            raise UnmarkedError(self._refusal)

    def _refuse(self, cause: str) -> NoReturn:
        self._refusal = self._refusal or f"thread_safe=True would give wrong samples: {cause}"
        raise UnmarkedError(self._refusal)

    def note_seeding(self, name: str, frame: types.FrameType | None) -> None:
        frames = []
        while frame:
            if str(frame.f_globals.get("__name__")).startswith(_BYSTANDERS):
                return
            frames.append((frame, frame.f_lineno))
            frame = frame.f_back
        self._refuse(
            f"{place_of(frames)} calls {name}, and all threads share that global generator, so "
            "samples would take one another's draws. Leave thread_safe off, or draw the parameters "
            "once, from fl.rng(), and use them for both photo and mask."
        )

    def note_read(self, owner: Any, name: str, value: Any, frame: types.FrameType) -> None:
        if id(owner) not in self._shared:
            return
        key = id(owner), name
        if isinstance(value, dict):
            self._note_items(owner, name, value, frame)
        _running.reads[key] = _Read(value, frame.f_code, frame.f_lineno)
        own = _running.writes.get(key)
        if own is None or (own.is_locked and self._is_locked()):
            return
        history = self._histories[key]
        if not _is_installed(history.set_at) or not _is_alike(value, own.value):
            history.is_read_back = True
            self._judge(owner, name, history)

    def _note_items(
        self, owner: Any, name: str, items: dict[Any, Any], frame: types.FrameType
    ) -> None:
        """A dict cannot be hooked, but the line that fetches it shows what is about to happen."""
        uses = item_uses(frame.f_code).get((frame.f_lineno, name), ())
        thread = threading.get_ident()
        for use in uses:
            if use.is_store and any(one.key == use.key and not one.is_store for one in uses):
                continue  # a counter
            for item in list(items) if use.key is None else [use.key]:
                key = id(owner), f"{name}[{item!r}]"
                if not (use.is_store or key in _running.writes):
                    continue
                history = self._histories.setdefault(key, _History())
                value = dict.get(items, item, _MISSING)
                if history.threads and value is not _MISSING:  # so a call has put it there
                    history.observe(value)
                if use.is_store:
                    is_lazy = thread not in history.threads and (id(owner), name) in _running.reads
                    if not (is_lazy or history.set_at):
                        history.set_at = Place(frame.f_code.co_filename, frame.f_lineno)
                    history.threads.add(thread)
                    _running.writes[key] = _Write(_MISSING, self._is_locked())
                elif not (_running.writes[key].is_locked and self._is_locked()):
                    history.is_read_back |= not _is_installed(history.set_at)
                self._judge(owner, key[1], history)

    def note_write(self, owner: Any, name: str, value: Any, frame: types.FrameType) -> None:
        if id(owner) not in self._shared:
            return
        while frame.f_code.co_name == "__setattr__" and frame.f_back:
            frame = frame.f_back
        if is_library(frame.f_globals.get("__name__")):
            return
        key = id(owner), name
        history = self._histories.get(key) or self._histories.setdefault(key, _History())
        read = None if key in _running.writes else _running.reads.get(key)
        history.is_counter |= bool(read and _counts(read, value, frame))
        if history.is_counter or (read and read.value is not None and _is_emptied(value)):
            return
        thread = threading.get_ident()
        is_first = thread not in history.threads  # each may find a handle missing, but only once
        history.threads.add(thread)
        if not (is_first and ((read and _is_unset(read.value)) or not _is_parameter(value))):
            history.set_at = history.set_at or Place(frame.f_code.co_filename, frame.f_lineno)
        history.observe(value)
        _running.writes[key] = _Write(value, self._is_locked())
        self._judge(owner, name, history)

    def _judge(self, owner: Any, name: str, history: _History) -> None:
        if history.set_at and history.varies and history.is_read_back and len(history.threads) > 1:
            self._refuse(
                f"{history.set_at} sets {type(owner).__name__}.{name} for one sample, which reads "
                "it again later. All threads share that object, so samples would get one another's "
                "values. Leave thread_safe off, or keep the value in a local variable."
            )

    def _is_locked(self) -> bool:
        return any(
            one._is_owned() if hasattr(one, "_is_owned") else one.locked() for one in self._locks
        )


def _is_installed(place: Place | None) -> bool:
    """A package may take turns at an object in unseen ways, so only a real clash counts there."""
    return place is not None and "-packages" in place.file


def _counts(read: _Read, value: Any, frame: types.FrameType) -> bool:
    """Whether the new value follows from the old, as in `self.seconds += taken`."""
    if read.code is not frame.f_code or read.value is None or value is None or type(value) is bool:
        return False
    is_next = type(value) is type(read.value) is int and value == read.value + 1
    return is_next or read.line == frame.f_lineno


def _is_emptied(value: Any) -> bool:
    """As a cache is when it is full."""
    return isinstance(value, dict | list | set) and not value


def _is_unset(value: Any) -> bool:
    return value is _MISSING or value is None or value is False or _is_emptied(value)


def _is_parameter(value: Any, depth: int = 0) -> bool:
    """As opposed to a handle, of which one is as good as another."""
    if isinstance(value, list | tuple | dict) and depth < _DEEPEST:
        parts = list(value.values() if isinstance(value, dict) else value)[:_DEEPEST]
        return all(_is_parameter(one, depth + 1) for one in parts)
    return bool(
        isinstance(value, (*_SCALARS, *_GENERATORS, types.SimpleNamespace))
        or type(value) is np.ndarray
        or callable(value)
        or dataclasses.is_dataclass(value)
        or _torch.is_tensor(value)
        or _pillow.is_image(value)
    )


def _is_alike(one: Any, other: Any, depth: int = 0) -> bool:
    """Whether either would do, as when each call builds the same transform anew."""
    if one is other:
        return True
    if type(one) is not type(other) or depth > _DEEPEST:
        return False

    def all_alike(ours: Any, theirs: Any) -> bool:
        ours, theirs = list(ours), list(theirs)
        pairs = zip(ours, theirs, strict=False)
        return len(ours) == len(theirs) and all(_is_alike(*pair, depth + 1) for pair in pairs)

    if isinstance(one, (*_SCALARS, set, frozenset)):
        return bool(one == other)
    if isinstance(one, list | tuple):
        return all_alike(one, other)
    if isinstance(one, dict):
        return all_alike(one, other) and all_alike(one.values(), other.values())
    if isinstance(one, np.ndarray):
        return np.array_equal(one, other)
    if _torch.is_tensor(one):
        return bool(one.dtype == other.dtype and one.device == other.device and one.equal(other))
    if isinstance(one, types.FunctionType):
        held = [(each.__code__, each.__defaults__, each.__closure__) for each in (one, other)]
        return all_alike(*held)
    if isinstance(one, types.CellType):
        with contextlib.suppress(ValueError):  # a cell may be empty
            return _is_alike(one.cell_contents, other.cell_contents, depth + 1)
    if str(type(one).__module__).startswith("albumentations"):  # each has generators of its own
        return repr(one) == repr(other)
    ours = attributes_of(one)
    return bool(ours) and _is_alike(ours, attributes_of(other), depth)


_lock = threading.RLock()
_users: dict[tuple[int, str], int] = {}  # batches overlap, and so may loaders
_undo: dict[tuple[int, str], Callable[[], None]] = {}


@contextlib.contextmanager
def _hooked(places: dict[tuple[int, str], Callable[[], Callable[[], None]]]) -> Iterator[None]:
    """Never on the main thread, so Ctrl-C cannot leave half of it."""
    with _lock:
        for key, hook in places.items():
            if key not in _users:
                _undo[key] = hook()
            _users[key] = _users.get(key, 0) + 1
    try:
        yield
    finally:
        with _lock:
            for key in places:
                _users[key] -= 1
                if not _users[key]:
                    del _users[key]
                    _undo.pop(key)()


def _hook_seeder(space: dict[str, Any], name: str, full_name: str) -> Callable[[], None]:
    if not callable(original := space.get(name)):
        return lambda: None

    def seeder(*args: Any, **kwargs: Any) -> Any:
        # With no seed it only makes the draws as random as they were.
        if _running.watch and any(one is not None for one in (*args, *kwargs.values())):
            _running.watch.note_seeding(full_name, sys._getframe(1))
        return original(*args, **kwargs)

    def undo() -> None:
        if space.get(name) is seeder:
            space[name] = original

    functools.update_wrapper(seeder, original, updated=())
    vars(seeder)["_unhooked"], space[name] = original, seeder
    return undo


class _Attribute:
    """In a class, it sees each use of an attribute, which stays where it always is."""

    def __init__(self, kind: type, name: str) -> None:
        self._name, self.hidden = name, vars(kind).get(name, _MISSING)
        default = _in_class(kind, name)
        self._slot = default if type(default) is types.MemberDescriptorType else None

    def __get__(self, owner: Any, kind: type) -> Any:
        name = self._name
        if owner is None:
            value = _in_class(kind, name)
        elif self._slot:
            value = _MISSING
            with contextlib.suppress(AttributeError):
                value = self._slot.__get__(owner, kind)
        elif (value := attributes_of(owner).get(name, _MISSING)) is _MISSING:
            value = _in_class(kind, name)
        if _running.watch:
            _running.watch.note_read(owner, name, value, sys._getframe(1))
        if value is _MISSING:
            raise AttributeError(f"{kind.__name__!r} object has no attribute {name!r}")
        return value

    def __set__(self, owner: Any, value: Any) -> None:
        if _running.watch:
            _running.watch.note_write(owner, self._name, value, sys._getframe(1))
        if self._slot:
            self._slot.__set__(owner, value)
        else:
            attributes_of(owner)[self._name] = value

    def __delete__(self, owner: Any) -> None:
        if self._slot:
            self._slot.__delete__(owner)
        elif attributes_of(owner).pop(self._name, _MISSING) is _MISSING:
            raise AttributeError(self._name)


def _in_class(kind: type, name: str) -> Any:
    for base in kind.__mro__:
        found = vars(base).get(name, _MISSING)
        if (found := found.hidden if type(found) is _Attribute else found) is not _MISSING:
            return found
    return _MISSING


def _hook_attribute(kind: type, name: str) -> Callable[[], None]:
    default = _in_class(kind, name)
    is_plain = kind.__dictoffset__ and not hasattr(type(default), "__get__")
    if not (is_plain or type(default) is types.MemberDescriptorType):
        return lambda: None  # a property keeps its value under another name
    hook = _Attribute(kind, name)

    def undo() -> None:
        if vars(kind).get(name) is not hook:  # the user has assigned to the class
            return
        if hook.hidden is _MISSING:
            type.__delattr__(kind, name)
        else:
            type.__setattr__(kind, name, hook.hidden)

    try:
        type.__setattr__(kind, name, hook)
    except TypeError:  # its metaclass is in C
        return lambda: None
    return undo
