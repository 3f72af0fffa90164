"""Lending the global generators of `random`, NumPy and torch's CPU to the user's Python."""

from __future__ import annotations

import ctypes
import functools
import random
from typing import Any

import numpy as np

from fastload import _core, _torch

_TWISTER_BYTES = 4 * (624 + 1)  # its words and its position


@functools.lru_cache(1)
def _memory_of(generator: np.random.MT19937) -> memoryview:
    address = generator.ctypes.state_address
    return memoryview((ctypes.c_char * _TWISTER_BYTES).from_address(address)).cast("B")


def _save_numpy() -> Any:
    """get_state and set_state take 70 microseconds, more than all else in a small batch."""
    generator = np.random.get_bit_generator()  # type: ignore[no-untyped-call]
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
        self._before = random.getstate(), _save_numpy(), torch and self._torch.get_state()
        random.seed(self._key)
        np.random.seed(self._key >> 32)
        if torch:
            self._torch.manual_seed(_core.branch_key(self._key, 0) >> 1)

    def __exit__(self, *exception: object) -> None:
        random.setstate(self._before[0])
        _restore_numpy(self._before[1])
        if self._torch:
            self._torch.set_state(self._before[2])
