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
    bitwise_xor bitwise_not LUT flip normalize""".split()
PURE = (
    *_SAME_SIZE,
    *"resize warpAffine warpPerspective remap copyMakeBorder rotate transpose".split(),
)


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
            return _record(original, given.pop(names[0]), given, adopts)
        except Exception:  # OpenCV will say what is wrong, if anything is
            pass
    return at_once(original, *args, **kwargs)


def _record(function: Function, source: Any, given: dict[str, Any], adopts: bool) -> Any:
    target, view = given.pop("dst", None), pending(source)
    # With a mask or a transparent border, some pixels are left as they are in the target.
    require(given.get("mask") is None or target is None)
    require(given.get("borderMode") != _TRANSPARENT and (view or adopts))
    require(target is None or (pending(target) and target._view.is_contiguous))
    view = view or arrays.adopted(source)
    require(
        len(view.shape) in (2, 3) and view.storage.dtype in _DTYPES and (*view.shape, 1)[2] <= 4
    )
    if view.shape[2:] == (1,):
        view = view.sliced((..., 0))
    result = None
    if native := _NATIVE.get(function.__name__):
        with contextlib.suppress(KeyError, Unrecordable):
            result = native(view, **given)
    if result is None:
        if function.__name__ == "normalize":  # which has no default for it
            given["dst"] = None
        shape, dtype = _result_of(function, view, given)
        result = operations.later(NUMPY, function, [copy_of(view)], given, shape, dtype)
    if target is None:
        return array_of(result)
    require((result.shape, result.storage.dtype) == (target.shape, target.dtype.name))
    operations.write(NUMPY, target._view, result)
    return target


def _result_of(
    function: Function, view: View, given: dict[str, Any]
) -> tuple[tuple[int, ...], str]:
    name, (height, width) = function.__name__, view.shape[:2]
    if name in _SAME_SIZE:

        def small(value: Any) -> Any:
            is_image = isinstance(value, np.ndarray) and value.shape[:2] == (height, width)
            require(is_image or not isinstance(value, RecordedArray))
            return np.zeros((_PROBE, _PROBE, *value.shape[2:]), value.dtype) if is_image else value

        source = np.zeros((_PROBE, _PROBE, *view.shape[2:]), view.storage.dtype)
        result = function(source, **{key: small(value) for key, value in given.items()})
        require(result.shape[:2] == source.shape[:2] and min(height, width) > 4)
        return (height, width, *result.shape[2:]), result.dtype.name
    if name == "remap":
        height, width = given["map1"].shape[:2]
    elif name == "copyMakeBorder":
        height, width = (
            height + given["top"] + given["bottom"],
            width + given["left"] + given["right"],
        )
    elif name == "resize" and (given["dsize"] is None or not all(given["dsize"])):
        height, width = round(height * given["fy"]), round(width * given["fx"])
    else:
        width, height = given["dsize"]
    return (operator.index(height), operator.index(width), *view.shape[2:]), view.storage.dtype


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
    view: View, top: int, bottom: int, left: int, right: int, borderType: int, value: Any = 0
) -> View:
    margins, node = tuple(map(operator.index, (left, top, right, bottom))), frame_of(view)
    levels = np.ravel(0 if value is None else value).tolist()
    require(min(margins) >= 0 and len(levels) <= 4)
    fill = [*levels, 0, 0, 0][: node.channels]  # a single number is for the first channel alone
    require(node.channels > 1 or len(levels) == 1 or len(set(levels)) == 1)
    return interleaved(operations.padded(node, margins, _BORDERS[borderType], fill))


def _look_up(view: View, lut: Any) -> View:
    values, dtype = NUMPY.unwrap(lut)
    node = frame_of(view)
    require(view.storage.dtype == "uint8" and dtype in _DTYPES)
    require(values.size == 256 or (values.ndim == 3 and values.shape[2] == node.channels))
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


def split(original: Function, m: Any) -> Any:
    if not (view := pending(m)) or len(view.shape) != 3 or view.storage.dtype not in _DTYPES:
        return at_once(original, m)
    return tuple(array_of(copy_of(view.sliced((..., at)))) for at in range(view.shape[2]))


def merge(original: Function, mv: Any) -> Any:
    with contextlib.suppress(Exception):
        require(1 < len(mv) <= 4 and any(map(pending, mv)))
        require(all(one.ndim == 2 and one.dtype.name in _DTYPES for one in mv))
        return array_of(operations.concatenated(NUMPY, np.stack, mv, 2, True))
    return at_once(original, mv)
