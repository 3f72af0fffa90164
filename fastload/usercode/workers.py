"""What a `DataLoader`'s worker process gives the user's code, in this process."""

from __future__ import annotations

import contextlib
import copy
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
_SCALARS = {str, bytes, int, float, bool, type(None)}
_CODE = (type, types.ModuleType, types.FunctionType)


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
    """A copy for one worker. Unlike `deepcopy`, it shares large arrays, and handles of any kind."""
    kind = type(value)
    if kind in _SCALARS or isinstance(value, _CODE) or id(value) in copies:
        return copies.get(id(value), value)
    if kind is tuple:
        return (
            value
            if set(map(type, value)) <= _SCALARS
            else tuple(forked(one, copies) for one in value)
        )
    if kind is types.MethodType:
        return types.MethodType(value.__func__, forked(value.__self__, copies))
    copies[id(value)] = clone = _shallow_copy(value)
    if clone is value:
        return value
    if isinstance(clone, list) and not set(map(type, value)) <= _SCALARS:
        clone[:] = [forked(one, copies) for one in value]
    elif isinstance(clone, dict):
        clone.update({key: forked(one, copies) for key, one in value.items()})
    for name, one in getattr(value, "__dict__", {}).items():
        vars(clone)[name] = forked(one, copies)
    return clone


def _shallow_copy(value: Any) -> Any:
    if bool(_torch.is_tensor(value)):
        return value if value.is_shared() or value.nbytes > _LARGE else value.clone()
    if isinstance(value, np.ndarray):
        return value if isinstance(value, np.memmap) or value.nbytes > _LARGE else value.copy()
    if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        return value if isinstance(value, random.SystemRandom) else copy.deepcopy(value)
    if hasattr(value, "__del__") and not _torch.is_data(value, "IterableDataset"):
        return value  # its copy's end would close what they share
    try:
        return copy.copy(value)
    except Exception:  # a file, a lock or a connection, each with an error of its own
        return value
