"""Lending the global generators of `random`, NumPy and torch's CPU to the user's Python."""

from __future__ import annotations

import ctypes
import functools
import random
from typing import Any

import numpy as np

from fastload import _core
from fastload.libraries import _torch

_TWISTER_BYTES = 4 * (624 + 1)  # its words and its position


def _memory_at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")


@functools.lru_cache(1)
def _memory_of(generator: np.random.MT19937) -> memoryview:
    return _memory_at(generator.ctypes.state_address, _TWISTER_BYTES)


# random's twister is all that its C base class adds to an object. Copying that is 100 times as
# quick as getstate, which makes 625 integers.
_python_generator: Any = random.random.__self__  # type: ignore[attr-defined]
_python_memory = _memory_at(
    id(_python_generator) + object.__basicsize__,
    random.Random.__mro__[1].__basicsize__ - object.__basicsize__,
)


def _save_numpy() -> Any:
    """get_state and set_state take 70 microseconds, more than all else in a small batch."""
    generator = np.random.get_bit_generator()  # type: ignore[attr-defined]
    if type(generator) is not np.random.MT19937:
        return np.random.get_state(legacy=False)
    memory = _memory_of(generator)
    before = memory.tobytes()
    # Normals come in pairs. One that takes no random bits was the spare, which is state too.
    normal = np.random.standard_normal()
    return memory, before, normal if memory.tobytes() == before else None


def _restore_numpy(saved: Any) -> None:
    if isinstance(saved, dict):
        np.random.set_state(saved)
        return
    memory, before, spare = saved
    np.random.seed(0)  # drops any spare
    memory[:] = before
    if spare is not None:
        words = memory.cast("I").tolist()
        np.random.set_state(("MT19937", words[:-1], words[-1], 1, spare))


class Seeded:
    """Seeds the generators from `key`, and then puts them back."""

    def __init__(self, key: int) -> None:
        self._key = key

    def __enter__(self) -> None:
        torch = _torch.loaded("torch")
        self._torch = torch and torch.default_generator
        self._python = _python_memory.tobytes(), _python_generator.gauss_next
        self._numpy, self._torch_state = _save_numpy(), torch and self._torch.get_state()
        random.seed(self._key)
        np.random.seed(self._key >> 32)
        if torch:
            self._torch.manual_seed(_core.branch_key(self._key, 0) >> 1)

    def __exit__(self, *exception: object) -> None:
        _python_memory[:], _python_generator.gauss_next = self._python
        _restore_numpy(self._numpy)
        if self._torch:
            self._torch.set_state(self._torch_state)
