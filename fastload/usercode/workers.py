"""What a `DataLoader`'s worker process gives the user's code, in this process."""

from __future__ import annotations

import contextlib
import copy
import enum
import functools
import os
import random
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastload.libraries import _torch
from fastload.usercode.runner import Runner, is_main_thread, only, seeded

_LARGE = 1 << 24  # bytes of an array that is data to share, and not state
_SCALARS = {str, bytes, int, float, bool, type(None), object}
_SHARED = (type, types.ModuleType, enum.Enum, random.SystemRandom)
_HANDLE_MODULES = {"concurrent", "logging", "multiprocessing", "queue", "socket", "threading"}


class WorkerInfoWanted(BaseException):
    """Like KeyboardInterrupt, it is to pass through the user's `except Exception`."""


class Probe:
    """In the place of a WorkerInfo, to find out whether a stream divides itself among workers."""

    def __init__(self) -> None:
        self.was_asked, self._thread = False, threading.get_ident()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or threading.get_ident() != self._thread:
            return getattr(_torch.worker_info(0, 1, 0, None), name)
        self.was_asked = True
        raise WorkerInfoWanted


class Worker:
    """It has a WorkerInfo and global generators of its own, and calls the `worker_init_fn`."""

    def __init__(
        self, info: Any, number: int, init_fn: Callable[[int], Any] | None, key: int
    ) -> None:
        self.info, self._key = info, key

        def start() -> tuple[Any, ...]:
            if info is not None:
                _torch.module().default_generator.manual_seed(info.seed)
            if init_fn:
                with _keeping_threads():
                    init_fn(number)
            return _generator_states()

        with _torch.as_worker(info):
            self._states = seeded(start, key)

    def draws_like(self, other: Worker) -> bool:
        """Whether the `worker_init_fn` gave both the same seed, in any of the generators."""
        (python, numpy, torch), theirs = self._states, other._states
        return bool(
            python == theirs[0] or np.array_equal(numpy[1], theirs[1][1]) or torch.equal(theirs[2])
        )

    def run(self, function: Callable[[], Any], runner: Runner) -> Any:
        def with_own_generators(_: None) -> Any:
            if not is_main_thread():
                return function()
            random.setstate(self._states[0])
            np.random.set_state(self._states[1])
            _torch.module().set_rng_state(self._states[2])
            result = function()
            self._states = _generator_states()
            return result

        with _torch.as_worker(self.info):
            return only(runner.here(with_own_generators, [None], [self._key]))


def _generator_states() -> tuple[Any, ...]:
    torch = _torch.loaded("torch")
    return random.getstate(), np.random.get_state(), torch and torch.get_rng_state()


def worker_base_seed() -> int | None:
    """In a worker of a `DataLoader`, the seed that it drew for this epoch."""
    info = _torch.own_worker_info()
    return None if info is None or isinstance(info, Probe) else int(info.seed - info.id)


@contextlib.contextmanager
def _keeping_threads() -> Iterator[None]:
    """What a `worker_init_fn` sets for its process would now be the trainer's."""
    with contextlib.ExitStack() as undo:
        if hasattr(os, "sched_getaffinity"):
            undo.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        if limiter := _torch.loaded("threadpoolctl"):
            undo.enter_context(limiter.threadpool_limits())
        if torch := _torch.loaded("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
        if opencv := _torch.loaded("cv2"):
            undo.callback(opencv.setNumThreads, opencv.getNumThreads())
        undo.callback(_set_thread_variables, _thread_variables())
        yield


def _thread_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.endswith("_NUM_THREADS")}


def _set_thread_variables(values: dict[str, str]) -> None:
    for name in _thread_variables():
        del os.environ[name]
    os.environ.update(values)


def forked(value: Any, copies: dict[int, Any]) -> Any:
    """A copy for one worker, as a fork makes: no pickling hooks run, and handles are shared."""
    kind = type(value)
    if kind in _SCALARS or isinstance(value, _SHARED) or id(value) in copies:
        return copies.get(id(value), value)

    def fork(part: Any) -> Any:
        return forked(part, copies)

    if kind is tuple:
        return value if set(map(type, value)) <= _SCALARS else tuple(map(fork, value))
    if kind is types.MethodType:
        return types.MethodType(value.__func__, fork(value.__self__))
    if kind is functools.partial:
        return functools.partial(fork(value.func), *fork(value.args), **fork(value.keywords))
    copies[id(value)] = clone = _shallow_copy(value)
    if clone is value:
        return value
    if kind is types.FunctionType:
        for cell, own in zip(value.__closure__, clone.__closure__, strict=True):
            with contextlib.suppress(ValueError):  # a cell may be empty
                own.cell_contents = fork(cell.cell_contents)
    elif isinstance(clone, list) and not set(map(type, value)) <= _SCALARS:
        clone[:] = map(fork, value)
    elif isinstance(clone, dict):
        clone.update({key: fork(one) for key, one in value.items()})
    for name, one in getattr(value, "__dict__", {}).items():
        vars(clone)[name] = fork(one)
    return clone


def _shallow_copy(value: Any) -> Any:
    kind = type(value)
    if bool(_torch.is_tensor(value)):
        return value if value.is_shared() or value.nbytes > _LARGE else value.clone()
    if isinstance(value, np.ndarray):
        return value if isinstance(value, np.memmap) or value.nbytes > _LARGE else value.copy()
    if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        return copy.deepcopy(value)
    if kind is types.FunctionType:
        cells = tuple(types.CellType() for _ in value.__closure__ or ())
        clone = types.FunctionType(
            value.__code__, value.__globals__, None, value.__defaults__, cells
        )
        clone.__kwdefaults__ = value.__kwdefaults__
        return clone if cells else value
    is_handle = hasattr(kind, "__del__") and not _torch.is_data(value, "IterableDataset")
    if is_handle or kind.__module__.partition(".")[0] in _HANDLE_MODULES:
        return value
    has_slots = any(vars(base).get("__slots__") for base in kind.__mro__)
    with contextlib.suppress(TypeError):  # a type with a base in C
        if hasattr(value, "__dict__") and not has_slots:
            return object.__new__(kind)
    try:
        clone = copy.copy(value)
    except Exception:  # a file, a lock or a connection, each with an error of its own
        return value
    return value if getattr(clone, "__dict__", 0) is getattr(value, "__dict__", 1) else clone
