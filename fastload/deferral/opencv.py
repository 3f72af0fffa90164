"""The handlers of OpenCV's hooks. Its pixels are its own: only moves and tables become native."""

from __future__ import annotations

import contextlib
import functools
import operator
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastload._core import View
from fastload.deferral import arrays, operations, tables
from fastload.deferral.arrays import NUMPY, RecordedArray, array_of, interleaved
from fastload.deferral.inspection import is_library
from fastload.deferral.operations import Function, pending
from fastload.deferral.standins import require
from fastload.deferral.views import copy_of, frame_of
from fastload.errors import Unrecordable
from fastload.usercode.current import current

_DTYPES = "uint8", "uint16", "int16", "float32", "float64"
_BORDERS = {0: "constant", 1: "edge", 2: "symmetric", 4: "reflect"}
# Of cvtColor: by its code, the channels that it takes and those that it gives.
_REORDERS = {1: (4, (0, 1, 2)), 3: (4, (2, 1, 0)), 4: (3, (2, 1, 0)), 8: (1, (0, 0, 0))}
_TRANSPARENT = 5
_ALL, _BACK = slice(None), slice(None, None, -1)
_PROBE = 8  # pixels a side

# These give an image of their source's size, and a small one shows its channels and dtype.
_SAME_SIZE = """cvtColor GaussianBlur blur boxFilter medianBlur bilateralFilter filter2D sepFilter2D
    Sobel Scharr Laplacian Canny erode dilate morphologyEx equalizeHist convertScaleAbs
    applyColorMap add subtract multiply divide absdiff addWeighted bitwise_and bitwise_or
    bitwise_xor bitwise_not LUT flip normalize threshold adaptiveThreshold inRange""".split()
PURE = (
    *_SAME_SIZE,
    *"resize warpAffine warpPerspective remap copyMakeBorder rotate transpose".split(),
)
# These take contiguous rows as one, and may round its last few values in another way.
_ROUNDING = frozenset("multiply divide addWeighted convertScaleAbs normalize".split())
# These give the same when they write over their source.
_IN_PLACE = _ROUNDING.union(
    "cvtColor flip LUT threshold add subtract absdiff".split(),
    "bitwise_and bitwise_or bitwise_xor bitwise_not".split(),
)
_IMAGES = "src2", "mask", "map1", "map2", "lowerb", "upperb"  # parameters, beside the source
_SIDES = "top", "bottom", "left", "right"


def others_among(names: set[str]) -> Iterator[str]:
    """The functions that have no handler of their own."""
    module = vars(sys.modules["cv2"]) if "cv2" in sys.modules else {}
    for name in sorted(names - {*PURE, "imread", "imdecode", "split", "merge"}):
        if isinstance(module.get(name), types.BuiltinFunctionType):
            yield name


@functools.cache
def _parameters(function: Function) -> list[str]:
    """From the first line of its docstring, such as "flip(src, flipCode[, dst]) -> dst"."""
    return re.findall(r"\w+", (function.__doc__ or "").partition("(")[2].partition(")")[0])


def _has_stand_in(values: Any) -> bool:
    return any(
        _has_stand_in(one) if type(one) in (list, tuple) else isinstance(one, RecordedArray)
        for one in values
    )


def at_once(original: Function, *args: Any, **kwargs: Any) -> Any:
    """For any other function, which would refuse a stand-in."""
    if not _has_stand_in((*args, *kwargs.values())):
        return NotImplemented
    return arrays.eagerly(original, args, kwargs)


def pure(original: Function, *args: Any, **kwargs: Any) -> Any:
    """One of PURE. It takes a real array too, except from a library, which may pass it anywhere."""
    recorder = current.recorder
    adopts = recorder.adopts_arrays or (
        recorder.defers_arrays and not is_library(sys._getframe(1).f_globals.get("__name__"))
    )
    if adopts or _has_stand_in((*args, *kwargs.values())):
        try:
            names = _parameters(original)
            require(len(args) <= len(names) and kwargs.keys().isdisjoint(names[: len(args)]))
            given = dict(zip(names, args, strict=False), **kwargs)
            return _record(original, given, adopts)
        except Exception:  # OpenCV will say what is wrong, if anything is
            pass
    return at_once(original, *args, **kwargs)


def _record(function: Function, given: dict[str, Any], adopts: bool) -> Any:
    name, first = function.__name__, _parameters(function)[0]
    target = given.pop("edges" if name == "Canny" else "dst", None)
    if first == "src1" and not isinstance(given[first], np.ndarray):  # as in subtract(255, image)
        first = "src2"
    if target is not None:
        _require_plain_target(name, target, given)
    if name == "normalize":  # which has no default for it
        given["dst"] = None
    source = given.pop(first)
    require((given.get("borderMode") or 0) & 15 != _TRANSPARENT and (pending(source) or adopts))
    if name == "threshold":  # the other kinds give a level that depends on the pixels
        require(given["type"] in range(5))
    if name in _ROUNDING:  # a copy would close the gaps between rows
        require(all(map(_keeps_layout, (source, *given.values()))))
    view = pending(source) or arrays.adopted(source)
    require(
        len(view.shape) in (2, 3) and view.storage.dtype in _DTYPES and (*view.shape, 1)[2] <= 4
    )
    if view.shape[2:] == (1,):
        view = view.sliced((..., 0))
    size = _size_of(name, view, given)
    level, small = None, _probed(function, first, view, given)
    if name == "threshold":
        level, small = small
    shape, result = (*size, *small.shape[2:]), None
    if native := _NATIVE.get(name):
        fill = {"value": np.ravel(small[0, 0]).tolist()} if name == "copyMakeBorder" else {}
        with contextlib.suppress(KeyError, TypeError, Unrecordable):
            result = native(view, **given | fill)
    if result is None:
        require(name not in _SAME_SIZE or small.shape[:2] == (_PROBE, _PROBE))
        given[first] = view if name in _ROUNDING else copy_of(view)
        call = _pixels_of(function) if name == "threshold" else function
        result = operations.later(NUMPY, call, [], given, shape, small.dtype.name)
    if target is not None:
        require((result.shape, result.storage.dtype) == (target.shape, target.dtype.name))
        operations.write(NUMPY, target._view, result)
    image = array_of(result) if target is None else target
    return image if level is None else (level, image)


def _keeps_layout(value: Any) -> bool:
    return bool(pending(value) or not isinstance(value, np.ndarray) or value.flags.c_contiguous)


@functools.cache
def _pixels_of(threshold: Function) -> Function:
    return functools.wraps(threshold)(lambda **given: threshold(**given)[1])


def _require_plain_target(name: str, target: Any, given: dict[str, Any]) -> None:
    """That OpenCV would write there just what it would otherwise return."""
    view = pending(target)
    require(view and given.get("mask") is None)  # a mask leaves some pixels as they are
    assert view
    row = view.sliced((0,))
    require(view.is_contiguous or (name not in _ROUNDING and min(view.shape) > 1))
    require(view.is_contiguous or (row.is_contiguous and view.strides[0] >= row.size))
    for one in filter(None, map(pending, given.values())):
        if one.storage is view.storage:
            place = one.shape, one.strides, one.offset
            require(name in _IN_PLACE and place == (view.shape, view.strides, view.offset))


def _size_of(name: str, view: View, given: dict[str, Any]) -> tuple[int, int]:
    height, width = view.shape[:2]
    if name == "remap":
        height, width = given["map1"].shape[:2]
        require(given["map2"] is None or given["map2"].shape[:2] == (height, width))
    elif name == "copyMakeBorder":
        top, bottom, left, right = (operator.index(given[side]) for side in _SIDES)
        height, width = height + top + bottom, width + left + right
    elif name == "resize" and (given["dsize"] is None or not all(given["dsize"])):
        height, width = round(height * float(given["fy"])), round(width * float(given["fx"]))
    elif given.get("dsize") is not None and all(given["dsize"]):
        width, height = map(operator.index, given["dsize"])
    require(min(height, width) > 0)
    return height, width


def _probed(function: Function, first: str, view: View, given: dict[str, Any]) -> Any:
    """Its result for a small image. So OpenCV refuses now what it would refuse on the pool."""
    small = {first: np.zeros((_PROBE, _PROBE, *view.shape[2:]), view.storage.dtype)}
    for key, value in given.items():
        if key in _IMAGES and isinstance(value, np.ndarray):
            if key in ("map1", "map2") or value.shape[:2] == view.shape[:2]:
                require(min(value.shape[:2]) > 4)  # or OpenCV may take it for a scalar
                value = np.zeros((_PROBE, _PROBE, *value.shape[2:]), value.dtype)
            else:
                require(value.size <= 4 < min(view.shape[:2]))
        elif key == "dsize" and value is not None:
            require(bool not in map(type, value))
            # Not the source's size, or a resize would only copy.
            value = [min(operator.index(one), _PROBE - 1) for one in value]
        elif key in _SIDES and type(value) is not bool and value >= 0:
            value = 1
        elif key in ("fx", "fy") and type(value) in (int, float) and value > 0:
            value = 2
        small[key] = arrays.real(value, function.__name__)
    return function(**small)


def _colours(view: View, code: int) -> View:
    takes, gives = _REORDERS[code]
    require((*view.shape, 1)[2] == takes and view.storage.dtype in ("uint8", "uint16", "float32"))
    return interleaved(frame_of(view).with_channels(gives))


def _flip(view: View, flipCode: int) -> View:
    code = operator.index(flipCode)
    return copy_of(view.sliced((_BACK if code <= 0 else _ALL, _BACK if code else _ALL)))


def _transposed(view: View) -> View:
    return view.permuted((1, 0, 2)[: len(view.shape)])


def _rotate(view: View, rotateCode: int) -> View:
    return (
        _flip(view, -1) if rotateCode == 1 else _flip(_transposed(view), {0: 1, 2: 0}[rotateCode])
    )


def _border(
    view: View, top: int, bottom: int, left: int, right: int, borderType: int, value: list[float]
) -> View:
    margins, node = tuple(map(operator.index, (left, top, right, bottom))), frame_of(view)
    return interleaved(operations.padded(node, margins, _BORDERS[borderType], value))


def _look_up(view: View, lut: Any) -> View:
    values, dtype = NUMPY.unwrap(lut)
    node = frame_of(view)
    require(view.storage.dtype == "uint8" and dtype in _DTYPES)
    require(values.size in (256, 256 * node.channels))
    key = _look_up, dtype, values.tobytes()
    return interleaved(tables.through(node, values.reshape(256, -1).T, dtype, key))


_NATIVE: dict[str, Function] = {
    "cvtColor": _colours,
    "flip": _flip,
    "rotate": _rotate,
    "transpose": lambda view: copy_of(_transposed(view)),
    "copyMakeBorder": _border,
    "LUT": _look_up,
}


def split(original: Function, *args: Any, **kwargs: Any) -> Any:
    with contextlib.suppress(Exception):
        (image,) = args
        view = pending(image)
        if view and not kwargs and len(view.shape) == 3 and view.storage.dtype in _DTYPES:
            require(view.shape[2] <= 4)
            return tuple(array_of(copy_of(view.sliced((..., at)))) for at in range(view.shape[2]))
    return at_once(original, *args, **kwargs)


def merge(original: Function, *args: Any, **kwargs: Any) -> Any:
    with contextlib.suppress(Exception):
        (planes,) = args
        require(type(planes) in (list, tuple) and not kwargs)
        require(1 < len(planes) <= 4 and any(map(pending, planes)))
        require(all(one.ndim == 2 and one.dtype.name in _DTYPES for one in planes))
        return array_of(operations.concatenated(NUMPY, np.stack, planes, 2, True))
    return at_once(original, *args, **kwargs)
