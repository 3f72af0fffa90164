"""Handing arrays to the user, as tensors or as they are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastload.libraries import _torch

Output: TypeAlias = Literal["torch", "numpy"]


@dataclass(frozen=True)
class Delivery:
    """The kind of arrays that the user asked for."""

    output: Output = "torch"
    pinned: bool = False

    def __post_init__(self) -> None:
        if self.output not in ("torch", "numpy"):
            raise ValueError(f"output must be 'torch' or 'numpy', not {self.output!r}")

    def draw_seed(self, generator: Any = None) -> int:
        if self.output == "torch" or generator is not None:
            return _torch.draw_seed(generator)
        return int(np.random.randint(2**63 - 1, dtype=np.int64))

    def wrap(self, array: NDArray[Any], dtype: str) -> Any:
        """The array's own memory, unpinned."""
        if self.output == "torch":
            return _torch.from_array(array, dtype)
        if dtype == "bfloat16":
            raise ValueError("NumPy has no bfloat16: use output='torch' or another dtype")
        return array

    def convert(self, leaf: Any) -> Any:
        """As torch's default_convert, for a sample that is handed over as it is."""
        is_numeric = isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind in "biufc"
        return self.adopt(np.array(leaf)) if is_numeric and self.output == "torch" else leaf

    def adopt(self, array: NDArray[Any]) -> Any:
        """For small fields such as labels, which get memory of their own."""
        if not self.pinned or not array.size:
            return self.wrap(array, "")
        dtype = array.dtype.name
        tensor, memory = _torch.empty_pinned(array.nbytes)
        memory.view(array.dtype).reshape(array.shape)[...] = array
        return _torch.view_bytes(tensor, array.shape, dtype)
