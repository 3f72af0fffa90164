"""The stand-in for a NumPy array. It is no subclass, since C code would read that unfilled."""

from __future__ import annotations

import functools
import math
import mmap
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from fastload import _core
from fastload._core import Block, Node, View
from fastload.deferral import arithmetic, operations
from fastload.deferral.operations import Function, Library, pending
from fastload.deferral.stacks import ready_batch
from fastload.deferral.standins import disguised, note, require
from fastload.deferral.views import array_over, clone_of, copy_of, laid_out, memory_of, order_of
from fastload.libraries.pixels import StandIn
from fastload.usercode.current import current

_DTYPES = {name: np.dtype(name) for name in (*_core.DTYPES, "bool") if name != "bfloat16"}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_APPROXIMATE = re.compile(r"(float_)?pow|exp|log(?!ical)|cbrt|sin|cos|tan|arc")
_FEW = 64  # frames or channels, and not the rows of an image
_REDUCTIONS = "sum mean max min argmax any all"
_CONTIGUOUS = "C", "C_CONTIGUOUS", "CONTIGUOUS"


def _unwrap(array: Any) -> tuple[NDArray[Any], str]:
    if type(array) is not np.ndarray:
        require(type(array := real(array, "an operand")) is np.ndarray)
    name = _NAMES[array.dtype]
    return array.view(np.uint8) if name == "bool" else array, name


NUMPY = Library(
    np.ndarray,
    (),
    lambda array, dtype: array.view(_DTYPES[dtype]),
    _unwrap,
    lambda: None,
    lambda: None,
)


def array_of(view: View) -> Any:
    require(view.storage.dtype in _DTYPES)
    current.recorder.note_array()
    array = object.__new__(_ARRAY)
    array._view, array._real = view, None
    return note(array)


def interleaved(node: Node) -> View:
    """As rows, columns and, unless there is only one, channels."""
    shape = node.height, node.width, node.channels
    return View.of(Block([node], "nhwc"), shape if node.channels > 1 else shape[:2])


def adopted(value: Any) -> View:
    """A copy of a real picture, where it is large enough for work on the pool to repay that."""
    array = real(value, "")
    require(type(array) is np.ndarray and array.ndim in (2, 3) and min(array.shape[:2]) >= _FEW)
    planes = np.atleast_3d(array.copy()).transpose(2, 0, 1)
    require(len(planes) <= 4 and array.dtype != bool)
    node = Node(len(planes), array.shape[0], array.shape[1], _NAMES[array.dtype], planes)
    return View.of(Block([node], "nhwc"), array.shape)


def real(value: Any, use: str) -> Any:
    """With the real array in the place of each stand-in, in lists and tuples too."""
    if type(value) in (list, tuple):
        return type(value)(real(one, use) for one in value)
    if not isinstance(value, RecordedArray):
        return value
    if value._real is None:
        view = value._view
        array = array_over(view, memory_of(view.storage, use)).view(value.dtype)
        array.flags.writeable = not view.storage.is_readonly
        value._real = array
    return value._real


def eagerly(function: Function, args: Any, kwargs: dict[str, Any], name: str = "") -> Any:
    use = name or operations.name_of(function)
    result = function(*real(args, use), **{key: real(one, use) for key, one in kwargs.items()})
    # In place, it gives back its argument.
    out = kwargs.get("out")
    values = *args, *kwargs.values(), *(out if type(out) is tuple else ())
    given = (one for one in values if isinstance(one, RecordedArray))
    return next((one for one in given if one._real is result), result)


def _recorded(handler: Function, function: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    if current.recorder is not None:
        try:
            return handler(function, *args, **kwargs)
        except Exception:  # NumPy will say what is wrong, if anything is
            pass
    return eagerly(function, args, kwargs)


@functools.cache
def _blank(size: int) -> NDArray[np.uint8]:
    """Address space with no memory behind it."""
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ), np.uint8)


def _viewed(function: Function, array: Any, *args: Any, **kwargs: Any) -> View:
    """Asks NumPy itself, on bytes that are laid out alike."""
    view = array._view
    blank = _blank(1 << max(view.storage.size, 1 << 24).bit_length())
    result = function(array_over(view, blank), *args, **kwargs)
    require(type(result) is np.ndarray and result.ndim and result.size)
    if result.flags.writeable:  # a copy, which only a change of shape makes
        return View.of(copy_of(view).block, result.shape)
    offset = _core.address_of(result) - _core.address_of(blank)
    strides = tuple(
        stride if size > 1 else abs(stride) or 1
        for stride, size in zip(result.strides, result.shape, strict=True)
    )
    return View(view.storage, result.shape, strides, offset)


def _view(function: Function, array: Any, *args: Any, **kwargs: Any) -> Any:
    require(array._real is None and not any(isinstance(one, np.ndarray) for one in args))
    require(not {"order", "copy"} & kwargs.keys() and not any(type(one) is str for one in args))
    return array_of(_viewed(function, array, *args, **kwargs))


def _get(function: Function, array: Any, index: Any) -> Any:
    require(array._real is None)
    view = array._view
    return array_of(
        view.sliced(index) if operations.is_basic(index) else operations.chosen(NUMPY, view, index)
    )


def _set(function: Function, array: Any, index: Any, value: Any) -> None:
    try:
        arithmetic.set_item(NUMPY, array, index, value)
    except Exception:
        # A view cannot be empty, but a rectangle that is erased at random often is.
        require(pending(array) and operations.is_basic(index))
        require(not (array._view.storage.is_readonly or isinstance(value, RecordedArray)))
        nothing = np.broadcast_to(np.empty((), array.dtype), array.shape)[index]
        require(nothing.size == 0)
        np.empty(nothing.shape, array.dtype)[...] = value


def _elementwise(function: Function, *args: Any, **kwargs: Any) -> Any:
    out = kwargs.pop("out", None)
    (out,) = out if type(out) is tuple else (out,)
    require("where" not in kwargs and "order" not in kwargs)
    args = tuple(np.array(one) if type(one) in (list, tuple) else one for one in args)
    if _APPROXIMATE.match(function.__name__):  # NumPy has other kernels for going backwards
        require(all(min(view.strides) >= 0 for view in map(pending, args) if view))
    if out is None:
        return array_of(arithmetic.elementwise(NUMPY, function, args, kwargs))
    require(out is args[0] and pending(out))
    arithmetic.in_place(NUMPY, _in_place(function), args, kwargs)
    return out


@functools.cache
def _in_place(function: Function) -> Function:
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs, out=args[0]))


def _power_in_place(function: Function, array: Any, exponent: Any) -> Any:
    require(min(array.strides) >= 0)
    arithmetic.in_place(NUMPY, function, (array, exponent), {})
    return array


def _clip(function: Function, *args: Any, **kwargs: Any) -> Any:
    require(len(args) <= 3)  # the next is `out`
    return _elementwise(function, *args, **kwargs)


def _rounded(function: Function, array: Any, *args: Any, **kwargs: Any) -> Any:
    require(array.dtype.kind == "f")  # or it may give back the array itself
    require(len(args) <= 1)  # the next is `out`
    return _elementwise(function, array, *args, **kwargs)


def _where(function: Function, condition: Any, yes: Any, no: Any) -> Any:
    return _elementwise(function, condition, yes, no)


def converted(view: View, dtype: Any, order: str | None = "K") -> View:
    """A copy."""
    require(order in ("K", "C", None))
    copy = copy_of(view, None if order == "C" else view.memory_order)
    if dtype is None or np.dtype(dtype) == _DTYPES[view.storage.dtype]:
        return copy
    return arithmetic.elementwise(NUMPY, np.ndarray.astype, (copy, np.dtype(dtype)), {})


def _astype(
    function: Function, array: Any, dtype: Any, order: str = "K", *, copy: bool = True
) -> Any:
    if not copy and order == "K" and np.dtype(dtype) == array.dtype:
        return array
    return array_of(converted(array._view, np.dtype(dtype), order))


def _copy(function: Function, array: Any, order: str | None = None) -> Any:
    return array_of(
        converted(array._view, None, order or ("C" if function is np.ndarray.copy else "K"))
    )


def _joined(function: Function, parts: Any, axis: int = 0) -> Any:
    require(type(parts) in (list, tuple))
    if batch := ready_batch(parts, axis, function is np.stack):
        return array_over(batch, memory_of(batch.storage, "")).view(parts[0].dtype)
    result = operations.concatenated(NUMPY, function, parts, axis, function is np.stack)
    if not all((view := pending(one)) and view.is_contiguous for one in parts):
        small = function(
            [operations.miniature(NUMPY, one.shape, one.strides) for one in parts], axis
        )
        result = laid_out(result, order_of(small.strides))
    return array_of(result)


def _dstack(function: Function, parts: Any) -> Any:
    return np.concatenate([np.atleast_3d(one) for one in parts], 2)


def _side_by_side(function: Function, parts: Any) -> Any:
    require(type(parts) in (list, tuple) and all(one.ndim > 1 for one in parts))
    return _joined(np.concatenate, parts, int(function is np.hstack))


def _split(function: Function, array: Any, sections: int, axis: int = 0) -> Any:
    size, rest = divmod(array.shape[axis], operator.index(sections))
    require(pending(array) and 0 < sections < _FEW and not rest)
    before = (slice(None),) * range(array.ndim)[axis]
    return [array[(*before, slice(at * size, (at + 1) * size))] for at in range(sections)]


def _later(function: Function, array: Any, args: Any, kwargs: Any, shape: Any, dtype: Any) -> Any:
    """For another layout, NumPy would give another layout too, or round in another way."""
    require(pending(array) and array._view.is_contiguous and min(shape) > 0)
    return array_of(
        operations.later(NUMPY, function, (array, *args), kwargs, shape, _NAMES[np.dtype(dtype)])
    )


def _over_channels(function: Function, array: Any, axis: int, *, keepdims: bool = False) -> Any:
    """A reduction that leaves a value for each pixel."""
    require(array.ndim == 3 and axis in (2, -1))
    small = function(np.ones((1, 1, 1), array.dtype), axis, keepdims=keepdims)
    shape = *array.shape[:2], *small.shape[2:]
    return _later(function, array, (axis,), {"keepdims": keepdims}, shape, small.dtype)


def _same_shape(function: Function, array: Any, *args: Any, **kwargs: Any) -> Any:
    require(function is not np.nan_to_num or not (args or "copy" in kwargs))  # as if in place
    small = function(np.ones((1,) * array.ndim, array.dtype), *args, **kwargs)
    require(small.size == 1 and not kwargs.get("assume_unique") and array.ndim > 1)
    return _later(function, array, args, kwargs, array.shape, small.dtype)


def _tile(function: Function, array: Any, reps: Any) -> Any:
    counts = [operator.index(one) for one in np.ravel(reps)]
    require(np.ndim(reps) <= 1)
    more = len(counts) - array.ndim
    shape = tuple(map(operator.mul, (1,) * more + array.shape, [1] * -more + counts))
    return _later(function, array, (counts,), {}, shape, array.dtype)


def _take(function: Function, array: Any, indices: Any, axis: int) -> Any:
    require(type(indices) in (list, tuple) and type(axis) is int)
    before = (slice(None),) * range(array.ndim)[axis]
    return array_of(copy_of(operations.chosen(NUMPY, array._view, (*before, list(indices)))))


def _repeat(function: Function, array: Any, repeats: int, axis: int) -> Any:
    require(array.shape[axis] == 1 and repeats < _FEW)
    return array_of(operations.concatenated(NUMPY, np.concatenate, [array] * repeats, axis, False))


def _pad(
    function: Function,
    array: Any,
    pad_width: Any,
    mode: str = "constant",
    constant_values: Any = None,
) -> Any:
    widths = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    require(min(map(min, widths)) >= 0 and (constant_values is None or mode == "constant"))
    dims = (1, 2) if array.ndim == 3 and not any(widths[0]) and array.shape[0] <= 4 else (0, 1)
    (top, bottom), (left, right) = widths[dims[0]], widths[dims[1]]
    require(sum(map(sum, widths)) == top + bottom + left + right)
    margins, fill = (left, top, right, bottom), [float(constant_values or 0)]
    view, backwards = array._view, tuple(reversed(range(array.ndim)))
    is_fortrans = view.permuted(backwards).is_contiguous and not view.is_contiguous
    result = operations.spatial(
        view, dims, lambda node: operations.padded(node, margins, mode, fill)
    )
    return array_of(laid_out(result, backwards if is_fortrans else None))


def _of_layout(function: Function, array: Any, *args: Any, **kwargs: Any) -> Any:
    """For functions that do not look at the contents."""
    view = array._view
    require(array._real is None)
    return function(array_over(view, np.empty(view.storage.size, array.dtype)), *args, **kwargs)


def _each(handler: Function, owner: Any, names: str) -> dict[Any, Function]:
    return {getattr(owner, name): handler for name in names.split()}


_HANDLERS: dict[Any, Function] = {
    **_each(
        _view, np, "transpose moveaxis rollaxis swapaxes expand_dims squeeze reshape atleast_3d"
    ),
    **_each(_view, np, "flip fliplr flipud rot90"),
    **_each(_view, np.ndarray, "transpose swapaxes squeeze reshape"),
    **_each(_clip, np, "clip"),
    **_each(_clip, np.ndarray, "clip"),
    **_each(_rounded, np, "round around"),
    **_each(_rounded, np.ndarray, "round"),
    **_each(_over_channels, np, _REDUCTIONS),
    **_each(_over_channels, np.ndarray, _REDUCTIONS),
    **_each(_same_shape, np, "isin nan_to_num roll"),
    **_each(_joined, np, "stack concatenate"),
    **_each(
        _of_layout, np, "shape ndim size zeros_like ones_like empty_like full_like iscomplexobj"
    ),
    np.copy: _copy,
    np.ndarray.copy: _copy,
    np.ndarray.astype: _astype,
    np.ndarray.__getitem__: _get,
    np.ndarray.__setitem__: _set,
    np.ndarray.repeat: _repeat,
    np.repeat: _repeat,
    np.dstack: _dstack,
    np.hstack: _side_by_side,
    np.vstack: _side_by_side,
    np.split: _split,
    np.tile: _tile,
    np.take: _take,
    np.where: _where,
    np.pad: _pad,
}


def _method(name: str) -> Function:
    function = getattr(np.ndarray, name)
    if handler := _HANDLERS.get(function):
        return lambda *args, **kwargs: _recorded(handler, function, args, kwargs)
    return lambda *args, **kwargs: eagerly(function, args, kwargs)


class _Flags:
    """It tells whether the array is contiguous, with no need of the pixels."""

    def __init__(self, array: Any) -> None:
        vars(self).update(_array=array, c_contiguous=array._view.is_contiguous)

    def _real(self) -> Any:
        return real(self._array, "flags").flags

    def __getitem__(self, name: str) -> Any:
        return self.c_contiguous if name in _CONTIGUOUS else self._real()[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._real()[name] = value

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._real(), name, value)


class RecordedArray(StandIn, NDArrayOperatorsMixin):
    __slots__ = ("__weakref__", "_real", "_view")
    _view: View
    _real: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape if self._real is None else tuple(self._real.shape)

    dtype = property(lambda self: _DTYPES[self._view.storage.dtype])
    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    strides = property(lambda self: tuple(one * self.itemsize for one in self._view.strides))
    flags = property(lambda self: _Flags(self) if self._real is None else self._real.flags)
    T = property(lambda self: self.transpose())

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        if pending(self) and current.recorder and len(self) < _FEW:
            return (self[at] for at in range(len(self)))  # type: ignore[index]
        if current.recorder:  # such as torch.LongTensor, which would take it number by number
            current.recorder.give_up()
        rows: Iterator[Any] = iter(real(self, "iteration"))
        return rows

    def __getattr__(self, name: str) -> Any:
        if not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        return getattr(real(self, "conversion" if name.startswith("__array") else name), name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if method == "__call__" and ufunc.nout == 1 and ufunc.signature is None:
            return _recorded(_elementwise, ufunc, args, kwargs)
        return eagerly(getattr(ufunc, method), args, kwargs, ufunc.__name__)

    def __array_function__(self, function: Function, types: Any, args: Any, kwargs: Any) -> Any:
        if handler := _HANDLERS.get(function):
            return _recorded(handler, function, args, kwargs)
        # Its implementation, since a stand-in may be where `real` does not look.
        return eagerly(getattr(function, "_implementation", function), args, kwargs)

    # These are not `np.power`: for some exponents they are `np.square` or `np.sqrt`.
    def __pow__(self, exponent: Any) -> Any:
        return _recorded(_elementwise, operator.pow, (self, exponent), {})

    def __ipow__(self, exponent: Any) -> Any:
        return _recorded(_power_in_place, operator.ipow, (self, exponent), {})

    def __copy__(self, memo: object = None) -> Any:
        return self.copy("K")

    __deepcopy__ = __copy__

    def frozen(self) -> Any:
        if not pending(self):
            return real(self, "").copy("K")
        array = object.__new__(_ARRAY)
        array._view, array._real = clone_of(self._view), None
        return array


_METHODS = f"""transpose swapaxes squeeze reshape clip round copy astype repeat __getitem__
    __setitem__ __array__ __bool__ __int__ __float__ __index__ __contains__ __repr__ __str__
    {_REDUCTIONS} __format__ __reduce__ __reduce_ex__"""
_ARRAY = disguised(
    np.ndarray,
    (RecordedArray,),
    {"__slots__": (), **{name: _method(name) for name in _METHODS.split()}},
)


def as_array(copies: bool, default_order: str) -> Callable[..., Any]:
    """A handler for `np.array`, `np.asarray` or `np.ascontiguousarray`."""

    def handler(
        original: Function,
        value: Any,
        dtype: Any = None,
        order: str | None = None,
        *,
        copy: bool | None = copies,
    ) -> Any:
        order = order or default_order
        is_pending = type(value) is _ARRAY and value._view.storage.block is not None
        if (
            is_pending
            and not (copy or dtype is not None)
            and order in "KC"
            and value._view.is_contiguous
        ):
            return value
        if not current.recorder.defers_arrays and hasattr(type(value), "as_view"):
            view = value.as_view()
            array = array_over(view, memory_of(view.storage, original.__name__))
            array.flags.writeable = copies
            return np.asarray(array, dtype, order)  # type: ignore[call-overload]
        if type(value) in (list, tuple):
            if not (value and isinstance(value[0], RecordedArray)):
                return NotImplemented
            value, copy, order = np.stack(value), False, order.replace("K", "C")
            if not isinstance(value, RecordedArray):
                return original(value, dtype)
        view = value._view if isinstance(value, RecordedArray) else value.as_view()
        is_same = dtype is None or np.dtype(dtype) == _DTYPES[view.storage.dtype]
        if copy or not is_same or not (order == "K" or (order == "C" and view.is_contiguous)):
            return array_of(converted(view, dtype, order))
        if isinstance(value, RecordedArray):
            require(pending(value))
            return value
        view.storage.is_readonly = True  # as are the bytes that Pillow hands out
        return array_of(view)

    return handler


def required(original: Function, a: Any, dtype: Any = None, requirements: Any = None) -> Any:
    """`np.require`."""
    names = [requirements] if type(requirements) is str else list(requirements)
    require(names and all(name in _CONTIGUOUS for name in names))
    return as_array(False, "C")(original, a, dtype)
