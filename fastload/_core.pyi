from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastload.fields import FieldSpec, Item, Shape
from fastload.op import Op

_Array: TypeAlias = NDArray[Any]

DTYPES: tuple[str, ...]

class Cache:
    def __init__(self, budget: int) -> None: ...
    @property
    def used(self) -> int: ...

class Recipe:
    def __init__(
        self,
        op: Op,
        fields: Sequence[FieldSpec],
        root: str | None = None,
        exact_decode: bool = False,
        channels_last: bool = False,
        cache: Cache | None = None,
    ) -> None: ...
    def load_one(self, item: Item, key: int) -> tuple[_Array, str]:
        """For a recipe of one field: the result, and the name of its dtype."""
    def foresee(self, shapes: Sequence[Shape], key: int) -> list[Shape]:
        """The shapes that fields of these shapes come out in, under the draws of `key`."""

class Batch:
    def __init__(
        self,
        recipe: Recipe,
        items: list[Item],
        key: int,
        first_position: int = 0,
        position_step: int = 1,
    ) -> None: ...
    def write_into(self, field: int, shape: Shape, memory: NDArray[np.uint8]) -> None:
        """Before loading, says where results of this shape go. After it, moves them there."""
    def run_here(self) -> None: ...
    def failure(self) -> tuple[int, list[int], Exception] | None:
        """The first sample that failed, the fields at fault, and why."""
    def has_spills(self, field: int) -> bool:
        """Whether any result did not fit the memory given to `write_into`."""
    def shape(self, sample: int, field: int) -> Shape: ...
    def take(self, sample: int, field: int) -> tuple[_Array, str]:
        """A spilled result and the name of its dtype."""

class Pool:
    def __init__(self, threads: int) -> None: ...
    @property
    def is_running(self) -> bool: ...
    def check_running(self) -> None: ...
    def submit(self, batch: Batch) -> None: ...
    def wait(self, batch: Batch) -> bool:
        """Waits for 50 ms at most, and says whether the batch is done."""
    def cancel(self, batches: list[Batch]) -> None: ...
    def stop(self) -> None: ...

def branch_key(key: int, branch: int) -> int: ...
def permutation(key: int, count: int) -> NDArray[np.int64]: ...
def usable_kernels() -> list[str]: ...
def kernels_in_use() -> str: ...
def use_kernels(name: str) -> None: ...
def library_versions() -> dict[str, str]: ...
