"""Everything that needs torch, which is imported on first use: NumPy output never imports it."""

from __future__ import annotations

import sys
import threading
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

_own = threading.local()


def is_tensor(value: object) -> TypeGuard[torch.Tensor]:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def to_array(tensor: torch.Tensor) -> NDArray[Any]:
    return (
        tensor.numpy() if tensor.is_cpu and not tensor.requires_grad else tensor.numpy(force=True)
    )


def from_array(array: NDArray[Any], dtype: str) -> torch.Tensor:
    import torch

    tensor = torch.from_numpy(array)
    return tensor.view(torch.bfloat16) if dtype == "bfloat16" else tensor


def draw_seed(generator: torch.Generator | None = None) -> int:
    if not hasattr(_own, "seed"):  # making a tensor would cost more than a small transform
        import torch

        with torch.inference_mode(False):
            _own.seed = torch.empty((), dtype=torch.int64, device="cpu")
    return int(_own.seed.random_(generator=generator).item())


def can_pin() -> bool:
    import torch

    # A child forked after CUDA started cannot use it.
    return torch.cuda.is_available() and not torch.cuda._is_in_bad_fork()


def empty_pinned(size: int) -> tuple[torch.Tensor, NDArray[np.uint8]]:
    """Page-locked bytes, as a tensor and as an array."""
    import torch

    memory = torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)
    return memory, memory.numpy()


def view_bytes(memory: torch.Tensor, shape: tuple[int, ...], dtype: str) -> torch.Tensor:
    import torch

    return memory.view(getattr(torch, dtype)).view(shape)


def rank_and_world() -> tuple[int, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1
