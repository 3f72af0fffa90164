"""The stand-in for a tensor, and for each of torchvision's kinds of tensor."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fastload import _core
from fastload._core import View, dense_strides
from fastload.deferral import arithmetic, arrays, canvases, operations
from fastload.deferral.blocks import carrier
from fastload.deferral.operations import Function, Library, pending
from fastload.deferral.stacks import is_unused, ready_batch, reopen
from fastload.deferral.standins import disguised, note, require, set_class
from fastload.deferral.views import Shape, array_over, clone_of, copy_of, laid_out, memory_of
from fastload.libraries import _torch
from fastload.libraries.pixels import StandIn
from fastload.usercode.current import current
from fastload.usercode.runner import is_main_thread

Tensor: Any = torch.Tensor

_DTYPES = {name: getattr(torch, name) for name in (*_core.DTYPES, "bool") if hasattr(torch, name)}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_CPU = torch.device("cpu")
_FILTERS = {"bilinear": 1, "bicubic": 2}  # as fl_filter
_NUMBERS = (int, float, bool)
_NO_STORAGE = "fastload has not computed this tensor yet"
_is_alias_of = vars(torch._C)["_is_alias_of"]
_forbid_storage = getattr(torch._C, "_set_storage_access_error_msg", lambda tensor, message: None)


def _wrap(array: NDArray[Any], dtype: str) -> Any:
    tensor = torch.from_numpy(array)
    return tensor.view(_DTYPES[dtype]) if dtype in ("bfloat16", "bool") else tensor


def _unwrap(tensor: Any) -> tuple[NDArray[Any], str]:
    tensor = real(tensor, "an operand")
    name = _NAMES[tensor.dtype]
    require(type(tensor) is Tensor or _torch.is_marked(type(tensor)))
    if name == "bfloat16":
        return tensor.view(torch.int16).numpy(), name
    return tensor.numpy().view(carrier(name)), name


@functools.cache
def _set_openmp_threads() -> Any:
    return getattr(ctypes.CDLL(torch._C.__file__), "omp_set_num_threads", lambda count: None)


def _on_thread() -> None:
    """The pool has the CPUs already. torch.set_num_threads would reach the trainer too."""
    if current.call is None and not is_main_thread() and torch.get_num_threads() > 1:
        _set_openmp_threads()(1)


TORCH = Library(
    Tensor, (torch.dtype, torch.device), _wrap, _unwrap, torch.get_default_dtype, _on_thread
)


def _new(view: View, kind: type = Tensor) -> Any:
    tensor = Tensor._make_wrapper_subclass(
        _class_for(kind),
        view.shape,
        view.strides,
        view.offset,
        None,
        _DTYPES[view.storage.dtype],
        device=_CPU,
    )
    _forbid_storage(tensor, _NO_STORAGE)  # or a C++ extension would read from a null pointer
    tensor._view = view
    return tensor


def tensor_of(view: View, kind: type = Tensor) -> Any:
    return note(_new(view, kind))


def tensor_over(view: View, use: str) -> Any:
    storage = view.storage
    memory = memory_of(storage, use)
    if storage.tensor is None:
        return _wrap(array_over(view, memory), storage.dtype)
    return storage.tensor.as_strided(
        view.shape, view.strides, storage.tensor.storage_offset() + view.offset
    )


def real(value: Any, use: str) -> Any:
    """With the real tensor in the place of each stand-in, in lists, tuples and dicts too."""
    if type(value) in (list, tuple):
        return type(value)(real(one, use) for one in value)
    if type(value) is dict:
        return {key: real(one, use) for key, one in value.items()}
    if not isinstance(value, RecordedTensor):
        return arrays.real(value, use)
    if value._real is None:
        if value._view is None:  # a real tensor, which `as_subclass` gave this class
            with torch._C.DisableTorchFunctionSubclass(), torch._C._DisableTorchDispatch():
                tensor = Tensor.detach(value)
        else:
            tensor = tensor_over(value._view, use)
        kind = value._real_type
        value._real = tensor if kind is Tensor else tensor.as_subclass(kind)
    return value._real


def _eagerly(function: Function, args: Any, kwargs: dict[str, Any], use: str) -> Any:
    result = function(*real(args, use), **real(kwargs, use))
    given = (one for one in (*args[:1], kwargs.get("out")) if isinstance(one, RecordedTensor))
    return next((one for one in given if one._real is result), result)  # as from a write in place


class RecordedTensor(Tensor, StandIn):  # type: ignore[misc]
    _view: Any = None
    _real: Any = None
    _real_type: type

    @classmethod
    def __torch_function__(
        cls, function: Function, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if current.recorder is not None and (handler := _HANDLERS.get(function)):
            try:
                require(not _returns_subclasses(types))
                return handler(function, *args, **kwargs)
            except Exception:  # torch will say what is wrong, if anything is
                pass
        name = (
            getattr(getattr(function, "__self__", None), "__name__", None)
            if operations.name_of(function) in ("get", "set")
            else None
        )
        name = name or operations.name_of(function)
        if (
            name in _OF_LAYOUT
            and function.__name__ != "__set__"
            and getattr(args[0], "_real", 0) is None
        ):
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **kwargs)
        return _eagerly(function, args, kwargs, name)

    @classmethod
    def __torch_dispatch__(
        cls, function: Function, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """TorchScript and C++ come in here."""
        with torch._C.DisableTorchFunctionSubclass():
            return _eagerly(function, args, kwargs or {}, str(function))

    def _laid_out(self) -> bool:
        return self._real is None and self._view is not None

    shape = property(
        lambda self: torch.Size(self._view.shape) if self._laid_out() else real(self, "").shape
    )
    ndim = property(lambda self: len(self._view.shape) if self._laid_out() else real(self, "").ndim)
    dtype = property(
        lambda self: _DTYPES[self._view.storage.dtype] if self._laid_out() else real(self, "").dtype
    )
    device = property(lambda self: _CPU)

    def is_floating_point(self) -> bool:
        return self.dtype.is_floating_point  # type: ignore[no-any-return]

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def numel(self) -> int:
        return self.shape.numel()  # type: ignore[no-any-return]

    def as_subclass(self, kind: Any) -> Any:
        kind = getattr(kind, "_real_type", kind)
        is_known = kind is Tensor or (
            _torch.is_marked(kind)
            and kind.__name__ in ("Image", "Mask", "Video")
            and kind.__module__.startswith("torchvision.")
        )
        if is_known and self._laid_out() and current.recorder is not None:
            return tensor_of(self._view, kind)
        return real(self, "as_subclass").as_subclass(kind)

    def frozen(self) -> Any:
        if not pending(self):
            return real(self, "").clone()
        return _new(clone_of(self._view), self._real_type)

    def become_real(self) -> None:
        """In place, for whoever has kept it."""
        tensor = real(self, "")
        if self._view is not None and self._use_count() == 1 and not tensor.requires_grad:
            kind, own = self._real_type, vars(self)
            del own["_view"], own["_real"]
            set_class(self, kind)
            torch._C._swap_tensor_impl(self, tensor.detach())


@functools.cache
def _class_for(kind: Any) -> Any:
    if kind is Tensor:
        return disguised(kind, (RecordedTensor,))
    # torchvision makes a result of its input's type, and that result may be real.
    wrap = classmethod(lambda cls, tensor, like, **kwargs: tensor.as_subclass(kind))
    return disguised(kind, (RecordedTensor, kind), {"wrap": wrap})


def _returns_subclasses(types: Any) -> bool:
    """Whether results would have a type of their own, which only torch can give them."""
    if len(types) == 1 and types[0]._real_type is Tensor:
        return False
    if not all(kind == Tensor or _torch.is_marked(kind) for kind in types):
        return True
    helpers = _torch.loaded("torchvision.tv_tensors._torch_function_helpers")
    return bool(helpers and helpers._must_return_subclass())


def _view_of(tensor: Any) -> View:
    require(tensor._real is None)
    view: View = tensor._view
    return view


def _recorded(tensor: Any) -> View:
    """Its view, for work on its pixels."""
    return reopen(_view_of(tensor))


def _reopen_among(values: Iterable[Any]) -> None:
    for one in values:
        if isinstance(one, RecordedTensor) and one._laid_out():
            reopen(one._view)


@functools.lru_cache(64)
def _blank(dtype: str) -> Any:
    return torch.empty(1 << 40, dtype=_DTYPES[dtype], device="meta")


def _views_of(function: Function, view: View, args: Any, kwargs: dict[str, Any]) -> Any:
    """Asks torch itself, on a tensor that has no memory."""
    blank = _blank(view.storage.dtype)
    results = function(blank.as_strided(view.shape, view.strides, view.offset), *args, **kwargs)

    def found(result: Any) -> View:
        shape = tuple(result.shape)
        require(shape and 0 not in shape and result.dtype is blank.dtype)
        if _is_alias_of(result, blank):
            return View(view.storage, shape, result.stride(), result.storage_offset())
        return View.of(copy_of(view).block, shape)  # which only a change of shape makes

    return tuple(map(found, results)) if type(results) is tuple else found(results)


def _view(function: Function, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    views = _views_of(function, _view_of(tensor), args, kwargs)
    return tuple(map(tensor_of, views)) if type(views) is tuple else tensor_of(views)


def _as_strided(function: Function, tensor: Any, size: Any, stride: Any) -> Any:
    view = _view_of(tensor)
    require(
        tuple(size) == view.shape
        and all(a == b or n == 1 for a, b, n in zip(stride, view.strides, size, strict=True))
    )
    return tensor_of(View(view.storage, view.shape, tuple(stride), view.offset))


def _permute(function: Function, tensor: Any, *dims: Any) -> Any:
    return tensor_of(_view_of(tensor).permuted(dims if len(dims) > 1 else dims[0]))


def _unsqueeze(function: Function, tensor: Any, dim: int) -> Any:
    return tensor_of(_unsqueezed(_view_of(tensor), dim))


def _unsqueezed(view: View, dim: int) -> View:
    return view.sliced((slice(None),) * range(len(view.shape) + 1)[dim] + (None,))


def _reshape(function: Function, tensor: Any, *sizes: Any) -> Any:
    own = _view_of(tensor)
    view = own.reshaped(sizes[0] if isinstance(sizes[0], tuple | list) else sizes)
    # Only torch knows the stride that it gives to a side of 1, and then chooses kernels by.
    return tensor_of(view) if view and 1 not in own.shape[-2:] else _view(function, tensor, *sizes)


def _get(function: Function, tensor: Any, index: Any) -> Any:
    if not isinstance(tensor, RecordedTensor):
        require(index.dtype in (torch.int64, torch.int32))
        return tensor_of(arithmetic.indexed(TORCH, tensor, _view_of(index)))
    if not operations.is_basic(index):
        return tensor_of(operations.chosen(TORCH, _view_of(tensor), index))
    require(_runs_forwards(index))
    return tensor_of(_view_of(tensor).sliced(index))


def _runs_forwards(index: Any) -> bool:
    """torch refuses a negative step, even along a side of 1."""
    for one in index if type(index) is tuple else (index,):
        if type(one) is slice and one.step is not None and one.step < 0:
            return False
    return True


def _set(function: Function, tensor: Any, index: Any, value: Any) -> None:
    require(not isinstance(value, np.ndarray))
    require(_runs_forwards(index))
    if pending(tensor):
        value = _to_write(value, tensor)
    arithmetic.set_item(TORCH, tensor, index, value)


def _to_write(value: Any, target: Any) -> Any:
    """A sample that is to go into a batch, in the batch's dtype."""
    _reopen_among([value])
    if canvases.is_collating() and (view := pending(value)) and value.dtype is not target.dtype:
        return tensor_of(cast(view, target.dtype))
    return value


def _copy(function: Function, tensor: Any, source: Any, non_blocking: bool = False) -> Any:
    require(tensor.shape == source.shape and isinstance(source, RecordedTensor))
    _set(function, tensor, ..., source)
    return unmarked(tensor)


def _fill(function: Function, tensor: Any, *args: Any) -> Any:
    require(all(type(one) in _NUMBERS for one in args))
    canvases.paint(_view_of(tensor), function(torch.empty(1, dtype=tensor.dtype), *args).item())
    return unmarked(tensor)


def _add_in_place(function: Function, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    """Adding integers to zeros is copying them. With floats, it drops the sign of a zero."""
    with contextlib.suppress(Exception):
        (other,), view = args, _view_of(tensor)
        require(canvases.is_untouched(view) and tensor._view.storage.number == 0 and not kwargs)
        require(other.dtype is tensor.dtype and not tensor.is_floating_point())
        return _copy(function, tensor, other)
    return _in_place(function, tensor, *args, **kwargs)


def blank(function: Function, *args: Any, **kwargs: Any) -> Any:
    """`torch.zeros` and the like. What is `empty` may as well be zeros."""
    require(canvases.is_collating() and kwargs.keys() <= {"dtype", "device", "fill_value"})
    is_sized = type(args[0]) in (list, tuple, torch.Size)
    shape, rest = (tuple(args[0]), args[1:]) if is_sized else (args, ())
    require(all(type(one) in _NUMBERS for one in (*rest, kwargs.get("fill_value", 0))))
    require(all(type(one) is int and one > 0 for one in shape))
    require(len(shape) > 2 and math.prod(shape) >= canvases.LEAST)
    one = function(torch.Size([1]) if is_sized else 1, *rest, **kwargs)
    require(type(one) is Tensor and one.is_cpu)
    is_empty = function.__name__ in ("empty", "new_empty", "new")
    require(not (is_empty and torch.are_deterministic_algorithms_enabled()))  # torch then fills it
    number = 0 if is_empty else one.item()
    return tensor_of(canvases.blank(shape, _NAMES[one.dtype], number))


def _new_blank(function: Function, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    require(tensor._laid_out())
    with contextlib.suppress(Exception):
        # To `new`, any other sequence is the contents.
        require(function is not Tensor.new or type(args[0]) in (int, torch.Size))
        return blank(
            getattr(torch.empty(0, dtype=tensor.dtype), function.__name__), *args, **kwargs
        )
    require(function is not Tensor.new)
    return _like(function, tensor, *args, **kwargs)


def _is_uniform(function: Function, args: Any, kwargs: dict[str, Any]) -> bool:
    """Whether torch's loop over vectors rounds as its loop over the last few elements does."""
    if function in _POWERS:
        return len(args) == 2 and type(args[1]) in (int, float) and args[1] in (2, 3)
    return function not in _UNEVEN and "alpha" not in kwargs


def _elementwise(function: Function, *args: Any, **kwargs: Any) -> Any:
    require("out" not in kwargs)
    _reopen_among(args)
    is_uniform = _is_uniform(function, args, kwargs)
    return tensor_of(arithmetic.elementwise(TORCH, function, args, kwargs, False, is_uniform))


def _where(function: Function, condition: Any, yes: Any, no: Any) -> Any:
    return _elementwise(function, condition, yes, no)


def _masked_fill(function: Function, *args: Any, **kwargs: Any) -> Any:
    return tensor_of(laid_out(arithmetic.elementwise(TORCH, function, args, kwargs), None))


def _in_place(function: Function, *args: Any, **kwargs: Any) -> Any:
    require(pending(args[0]) or _view_of(args[0]).is_whole)
    _reopen_among(args)
    arithmetic.in_place(TORCH, function, args, kwargs, _is_uniform(function, args, kwargs))
    return unmarked(args[0])


def _order_for(view: View, memory_format: Any) -> tuple[int, ...] | None:
    if memory_format is torch.preserve_format:
        return view.memory_order
    require(memory_format is torch.contiguous_format)
    return None


def _clone(function: Function, tensor: Any, *, memory_format: Any = torch.preserve_format) -> Any:
    # Not reopened: a batch is cloned to be written to in parts, which would copy it twice more.
    view = _view_of(tensor)
    return tensor_of(
        copy_of(view, _order_for(view, memory_format)),
        tensor._real_type if function is Tensor.clone else Tensor,
    )


def _contiguous(
    function: Function, tensor: Any, memory_format: Any = torch.contiguous_format
) -> Any:
    view = _view_of(tensor)
    require(memory_format is torch.contiguous_format)
    return unmarked(tensor) if view.is_contiguous else tensor_of(copy_of(reopen(view)))


def unmarked(tensor: Any) -> Any:
    """What torchvision's tensors give where a plain one would give itself."""
    return tensor if tensor._real_type is Tensor else tensor_of(tensor._view)


def _unchanged(function: Function, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    require(tensor._laid_out())
    if function is Tensor.requires_grad_:
        require([*args, *kwargs.values()] == [False])
        return tensor
    require(not (args or kwargs))
    return (
        tensor_of(tensor._view, tensor._real_type)
        if function is Tensor.detach
        else unmarked(tensor)
    )


def cast(view: View, dtype: Any) -> View:
    """A copy."""
    reopen(view)
    if dtype is None or dtype is _DTYPES[view.storage.dtype]:
        return clone_of(view)
    return arithmetic.elementwise(TORCH, Tensor.to, (view, dtype), {})


def _to(function: Function, tensor: Any, *args: Any, copy: bool = False, **kwargs: Any) -> Any:
    view = _view_of(tensor)
    require(not any(type(one) is bool for one in args))
    device, dtype, _, memory_format = torch._C._nn._parse_to(*args, **kwargs)
    require(device in (None, _CPU) and (memory_format is None or view.is_contiguous))
    require(memory_format in (None, torch.preserve_format, torch.contiguous_format))
    if dtype in (None, tensor.dtype) and not copy:
        return tensor
    return tensor_of(cast(view, dtype), tensor._real_type)


def _typed(function: Function, tensor: Any, *args: Any) -> Any:
    """`float()`, `type(torch.FloatTensor)` and the like."""
    result = function(torch.empty(0, dtype=tensor.dtype), *args)
    if type(result) is str:
        return result
    require(result.is_cpu)
    return (
        unmarked(tensor)
        if result.dtype is tensor.dtype
        else tensor_of(cast(_view_of(tensor), result.dtype))
    )


def _flip(function: Function, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    view = _recorded(tensor)
    (dims,) = [args] if args and type(args[0]) is int else [*args, *kwargs.values()]
    index = [slice(None)] * len(view.shape)
    for dim in dims:
        require(index[dim].step is None)
        index[dim] = slice(None, None, -1)
    return tensor_of(copy_of(view.sliced(tuple(index)), view.memory_order))


def _repeat(function: Function, tensor: Any, *counts: Any) -> Any:
    counts = tuple(counts[0]) if len(counts) == 1 and type(counts[0]) is not int else counts
    view = _view_of(tensor)
    shape = (1,) * (len(counts) - len(view.shape)) + view.shape
    require(all(1 in pair and pair[0] > 0 for pair in zip(counts, shape, strict=True)))
    return tensor_of(
        copy_of(_views_of(Tensor.expand, view, [list(map(operator.mul, counts, shape))], {}))
    )


def _suggested_order(view: View) -> Shape | None:
    """torch's `suggest_memory_format`, which many of its results have."""
    shape, strides, least = view.shape, view.strides, 0
    if len(shape) not in (4, 5) or not strides[1]:
        return None
    order = (0, *range(2, len(shape)), 1)
    for dim in reversed(order):
        if strides[dim] < least or (dim == 0 and least == strides[1]):
            return None
        least = strides[dim] * shape[dim]
    return order


def _joined(function: Function, tensors: Any, dim: int = 0, *, out: None = None) -> Any:
    require(out is None)
    stacks = function is torch.stack
    if batch := ready_batch(tensors, dim, stacks):
        return tensor_of(batch)
    if all(pending(one) or is_unused(getattr(one, "_view", None)) for one in tensors):
        _reopen_among(tensors)
    result = operations.concatenated(TORCH, function, tensors, dim, stacks)
    if len(result.shape) > 3 and (first := pending(tensors[0])) and not first.is_contiguous:
        views = map(pending, tensors)
        orders = {
            _suggested_order(_unsqueezed(view, dim) if stacks else view) if view else None
            for view in views
        }
        result = laid_out(result, orders.pop() if len(orders) == 1 else None)
    return tensor_of(result)


def _pad(
    function: Function, tensor: Any, pad: Any, mode: str = "constant", value: Any = None
) -> Any:
    left, right, top, bottom = map(operator.index, (*pad, 0, 0) if len(pad) == 2 else pad)
    require(
        mode == "constant"
        or (len(pad) == 4 and tensor.ndim in (3, 4) and tensor.is_floating_point() and not value)
    )
    border = {"constant": "constant", "reflect": "reflect", "replicate": "edge"}[mode]
    margins, fill = (left, top, right, bottom), [float(value or 0)]
    view = _recorded(tensor)
    result = operations.spatial(
        view, (-2, -1), lambda node: operations.padded(node, margins, border, fill)
    )
    only_cuts = max(margins) <= 0 and mode == "constant"
    return tensor_of(laid_out(result, view.memory_order if only_cuts else _suggested_order(view)))


def _interpolate(function: Function, tensor: Any, size: Any = None, **kwargs: Any) -> Any:
    view = _recorded(tensor)
    height, width = map(operator.index, (size, size) if type(size) is int else size)
    require(len(view.shape) == 4 and kwargs.get("scale_factor") is None)
    dtype, mode, order = view.storage.dtype, kwargs.get("mode", ""), _suggested_order(view)
    is_pillows = kwargs.get("antialias") and mode in _FILTERS and not kwargs.get("align_corners")
    require(height * width > 1)  # which torch may refuse
    if dtype == "uint8" and is_pillows and view.shape[1] in (1, 3):
        args = height, width, _FILTERS[mode]
        result = operations.spatial(
            view, (2, 3), lambda node: node.then("resize_as_torch", args, (width, height))
        )
        return tensor_of(laid_out(result, order))
    function(torch.ones((1, 1, 2, 2), dtype=tensor.dtype), (1, 1), **kwargs)  # which checks them
    require(0 not in view.strides)
    shape = (*view.shape[:2], height, width)
    return tensor_of(
        operations.later(TORCH, function, (view, (height, width)), kwargs, shape, dtype, order)
    )


def _numpy(function: Function, tensor: Any, *, force: bool = False) -> Any:
    require(current.recorder.defers_arrays and pending(tensor))
    return arrays.array_of(tensor._view)


def _like(function: Function, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    """For functions that do not look at the contents."""
    view = _view_of(tensor)
    strides = dense_strides(view.shape, view.memory_order)
    return function(torch.empty_strided(view.shape, strides, dtype=tensor.dtype), *args, **kwargs)


def from_array(original: Function, array: Any, dtype: Any = None, device: Any = None) -> Any:
    """`torch.from_numpy` and `as_tensor`, which share the array's memory, and `torch.tensor`."""
    if isinstance(array, RecordedTensor):
        require(
            original.__name__ == "as_tensor" and device is None and dtype in (None, array.dtype)
        )
        return array
    if array._real is not None or device is not None:
        return original(
            arrays.real(array, original.__name__),
            **({"dtype": dtype, "device": device} if dtype or device else {}),
        )
    view = array._view
    require(min(view.strides) >= 0)
    if original.__name__ == "tensor" or dtype not in (None, _DTYPES[view.storage.dtype]):
        return tensor_of(cast(view, dtype))
    return tensor_of(view)


def _each(handler: Function, names: str) -> dict[Any, Function]:
    owners = (Tensor, torch)
    found = (getattr(owner, name, None) for name in names.split() for owner in owners)
    return {function: handler for function in found if callable(function)}


_ARITHMETIC = """add sub subtract mul multiply div divide true_divide floor_divide remainder pow
    neg abs clamp clip clamp_min clamp_max round floor ceil trunc sqrt log log1p exp sigmoid tanh
    eq ne lt le gt ge logical_not logical_and logical_or bitwise_not bitwise_and bitwise_or
    bitwise_xor bitwise_left_shift bitwise_right_shift masked_fill"""
_OPERATORS = "add sub mul truediv div floordiv mod pow and or xor lshift rshift".split()

_POWERS = frozenset(_each(_elementwise, "pow pow_ __pow__ __ipow__"))
_UNEVEN = frozenset(_each(_elementwise, "sigmoid sigmoid_ __rpow__"))

_HANDLERS: dict[Any, Function] = {
    **_each(_view, "transpose swapaxes movedim moveaxis squeeze"),
    **_each(_permute, "permute"),
    **_each(_unsqueeze, "unsqueeze"),
    **_each(_reshape, "view reshape"),
    **_each(_view, "flatten unflatten expand narrow select unbind chunk split t"),
    **_each(_elementwise, f"{_ARITHMETIC} minimum maximum __invert__ __neg__ __eq__"),
    **_each(_elementwise, " ".join(f"__{name}__ __r{name}__" for name in _OPERATORS)),
    **_each(_masked_fill, "masked_fill"),
    **_each(_in_place, " ".join(f"{name}_" for name in _ARITHMETIC.split())),
    **_each(_in_place, " ".join(f"__i{name}__" for name in _OPERATORS)),
    **_each(_typed, "float double half bfloat16 long int short byte char bool type"),
    **_each(_unchanged, "cpu requires_grad_"),
    **_each(_joined, "stack cat concat concatenate"),
    **_each(_like, "zeros_like ones_like empty_like full_like rand_like randn_like"),
    **_each(_like, "new_tensor"),
    **_each(_new_blank, "new new_zeros new_ones new_full new_empty"),
    **_each(_add_in_place, "add_ __iadd__"),
    **_each(_fill, "fill_ zero_"),
    Tensor.copy_: _copy,
    **_each(_clone, "clone"),
    **_each(_flip, "flip"),
    Tensor.detach: _unchanged,
    Tensor.as_strided: _as_strided,
    Tensor.__getitem__: _get,
    Tensor.__setitem__: _set,
    Tensor.contiguous: _contiguous,
    Tensor.to: _to,
    Tensor.repeat: _repeat,
    Tensor.numpy: _numpy,
    torch.where: _where,
    torch.nn.functional.pad: _pad,
    torch.nn.functional.interpolate: _interpolate,
}
_OF_LAYOUT = frozenset(
    """dim ndimension nelement stride is_contiguous is_complex len hash
    element_size itemsize nbytes requires_grad is_leaf grad grad_fn layout is_cpu is_cuda is_meta
    is_sparse is_nested is_quantized is_mps storage_offset""".split()
)
