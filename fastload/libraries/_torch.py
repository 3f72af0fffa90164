"""Everything that needs torch, which is imported on first use: NumPy output never imports it."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

_COLLATE = "torch.utils.data._utils.collate"


class _Role(NamedTuple):
    info: Any
    process: int
    thread: threading.Thread
    earlier_threads: list[threading.Thread]


_own = threading.local()
_roles: dict[int, _Role] = {}


def is_tensor(value: object) -> TypeGuard[torch.Tensor]:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def to_array(tensor: torch.Tensor) -> NDArray[Any]:
    return (
        tensor.numpy() if tensor.is_cpu and not tensor.requires_grad else tensor.numpy(force=True)
    )


def from_array(array: NDArray[Any], dtype: str) -> torch.Tensor:
    tensor: torch.Tensor = module().from_numpy(array)
    return tensor.view(module().bfloat16) if dtype == "bfloat16" else tensor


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


def rank_and_world() -> tuple[int, int] | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def gpu_count() -> int:
    return int(module().cuda.device_count()) if "torch" in sys.modules else 0


def open_own_gpu(device: torch.device | None) -> None:
    """Pinning uses any CUDA context that there is, and if there is none opens one on GPU 0."""
    cuda, count = module().cuda, gpu_count()
    if count < 2 or any(map(module()._C._cuda_hasPrimaryContext, range(count))):
        return
    index = device.index if device is not None and device.type == "cuda" else None
    with cuda.device(int(os.environ.get("LOCAL_RANK") or 0) % count if index is None else index):
        empty_pinned(1)


@functools.cache
def module() -> ModuleType:
    import torch

    return torch


def loaded(name: str) -> Any:
    """A module of torch's or torchvision's, if the user's program has imported it."""
    return sys.modules.get(name)


def is_data(value: object, *names: str) -> bool:
    """Whether it is one of these classes of `torch.utils.data`."""
    data = loaded("torch.utils.data")
    return data is not None and isinstance(value, tuple(getattr(data, name) for name in names))


def is_iterable_dataset(dataset: object) -> bool:
    is_plain = hasattr(dataset, "__iter__") and not hasattr(dataset, "__getitem__")
    return is_plain or is_data(dataset, "IterableDataset")


def is_random_sampler(sampler: object) -> bool:
    """Whether it draws as one of torch's own does."""
    names = ("RandomSampler", "SubsetRandomSampler", "WeightedRandomSampler")
    return draws_as(sampler, *names)


def draws_as(sampler: object, *names: str) -> bool:
    """Whether it has the `__iter__` of one of these classes of `torch.utils.data`."""
    data, own = loaded("torch.utils.data"), getattr(type(sampler), "__iter__", None)
    return data is not None and any(own is getattr(data, name).__iter__ for name in names)


def is_marked(kind: type, name: str = "TVTensor") -> bool:
    """Whether it is this class of `torchvision.tv_tensors`, or a subclass."""
    return issubclass(kind, getattr(loaded("torchvision.tv_tensors"), name, ()))


def own_worker_info() -> Any:
    """Not None in a worker process of a `DataLoader`."""
    data = loaded("torch.utils.data")
    return data and data.get_worker_info()


def worker_info(number: int, count: int, seed: int, dataset: object) -> Any:
    worker = loaded("torch.utils.data._utils.worker")
    return worker and worker.WorkerInfo(id=number, num_workers=count, seed=seed, dataset=dataset)


@contextlib.contextmanager
def as_worker(info: Any) -> Iterator[None]:
    """Makes `get_worker_info()` answer on this thread, and on threads that start meanwhile.

    torch has one answer for a whole process, and programs import that function by name. So its
    code has to be replaced.
    """
    if info is None:
        yield
        return
    worker = loaded("torch.utils.data._utils.worker")
    worker._fastload_worker_info = _current_worker_info
    worker.get_worker_info.__code__ = _get_worker_info.__code__
    role = _Role(info, os.getpid(), threading.current_thread(), threading.enumerate())
    try:
        _roles[id(role)] = role
        yield
    finally:
        _roles.pop(id(role), None)


def _get_worker_info() -> Any:
    return globals()["_fastload_worker_info"](globals()["_worker_info"])  # those of torch's module


def _current_worker_info(of_process: Any) -> Any:
    thread, roles = threading.current_thread(), [*_roles.values()][::-1]
    # default_collate would stack into shared memory, at a descriptor for each batch.
    if not roles or sys._getframe(2).f_globals.get("__name__") == _COLLATE:
        return of_process
    own = [one for one in roles if one.thread is thread]
    own = own or [one for one in roles if thread not in one.earlier_threads]
    return own[0].info if own and own[0].process == os.getpid() else of_process


def _collate_functions() -> dict[Any, Callable[..., Any]]:
    return getattr(loaded(_COLLATE), "default_collate_fn_map", {})


def registered_collation(kind: type) -> Callable[[Sequence[Any]], Any] | None:
    """The user's own function for this type, if `default_collate` would pick one."""
    functions = _collate_functions()
    inherited = (function for base, function in functions.items() if issubclass(kind, base))
    function = functions.get(kind) or next(inherited, None)
    if function is None or getattr(function, "__module__", "") == _COLLATE:
        return None
    return functools.partial(function, collate_fn_map=functions)


def first_ranks(number: int) -> int:
    """The first number that rank 0 ever gave. It takes no collective, so no rank can be missed."""
    distributed = loaded("torch.distributed")
    store = distributed.distributed_c10d._get_default_store()
    if distributed.get_rank() == 0:
        store.compare_set("fastload/seed", "", str(number))
    return int(store.get("fastload/seed"))


def pin(leaf: Any) -> Any:
    if is_tensor(leaf):
        return copied(leaf, lambda tensor: tensor.pin_memory()) if leaf.is_cpu else leaf
    return leaf.pin_memory() if hasattr(leaf, "pin_memory") else leaf


def copied(tensor: Any, copy: Callable[[Any], Any]) -> Any:
    """With the `.labels` that boxes have."""
    result = copy(tensor)
    if is_tensor(labels := getattr(tensor, "labels", None)):
        result.labels = copy(labels)
    return result


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether it is just numbers in the CPU's memory."""
    is_dense = tensor.layout == module().strided and not tensor.is_quantized
    return is_dense and tensor.is_cpu and not tensor.requires_grad
