"""Reading the arguments that several transforms share, in every form that torchvision takes."""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from fastload.native.op import Fills


class InterpolationMode(enum.Enum):
    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    LANCZOS = "lanczos"


Size: TypeAlias = int | Sequence[int]
Interpolation: TypeAlias = str | int | enum.Enum
Fill: TypeAlias = float | Sequence[float] | Mapping[Any, Any] | None

# In the order of fl_filter and fl_border.
_FILTERS = ("nearest", "bilinear", "bicubic", "lanczos")
_BORDERS = ("constant", "edge", "reflect", "symmetric")

_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
_LONGEST_SIDE = 1 << 24  # sums of a few sides then fit a C int


def numbers(name: str, value: Any, counts: Sequence[int] | None = None) -> tuple[float, ...]:
    """A number or a sequence of them, as a tuple of one of these lengths."""
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or not array.size:
        raise TypeError(f"{name} must be given in numbers, not {value!r}")
    if counts and array.size not in counts:
        allowed = " or ".join(map(str, counts))
        raise ValueError(f"{name} must have {allowed} value{'s' * (counts[-1] > 1)}, not {value!r}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, not {value!r}")
    return tuple(array.astype(float).ravel().tolist())


def pair(name: str, value: Any) -> tuple[float, float]:
    """Two numbers, or one for both."""
    values = numbers(name, value, [1, 2])
    return values[0], values[-1]


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    (only,) = numbers(name, value, [1])
    if not low <= only <= high:
        raise ValueError(f"{name} must be from {low} to {high}, not {value!r}")
    return only


def pixels(
    name: str, value: Any, counts: Sequence[int] | None, least: int = 1
) -> tuple[float, ...]:
    values = numbers(name, value, counts)
    if not all(one.is_integer() and least <= one <= _LONGEST_SIDE for one in values):
        raise ValueError(
            f"{name} must be whole pixels from {least} to {_LONGEST_SIDE}, not {value!r}"
        )
    return values


def height_and_width(size: Size, name: str = "size") -> tuple[float, float]:
    sides = pixels(name, size, [1, 2])
    return sides[0], sides[-1]


def interval(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    start, end = numbers(name, value, [2])
    if not low <= start <= end <= high:
        raise ValueError(f"{name} must be (min, max) within {low} and {high}, not {value!r}")
    return start, end


def probability(p: float) -> float:
    return number("p", p, 0, 1)


def margins(padding: Size) -> tuple[float, ...]:
    """Left, top, right, bottom."""
    sides = pixels("padding", padding, [1, 2, 4], least=-_LONGEST_SIDE)
    return sides * (4 // len(sides))


def choice(name: str, value: Any, options: Sequence[str]) -> int:
    if value not in options:
        raise ValueError(f"{name} must be one of {', '.join(options)}, not {value!r}")
    return options.index(value)


def border(padding_mode: str) -> int:
    return choice("padding_mode", padding_mode, _BORDERS)


def filter_of(interpolation: Interpolation, options: Sequence[str] = _FILTERS) -> int:
    name = getattr(interpolation, "value", interpolation)
    name = _PILLOW_FILTERS.get(name, name) if isinstance(name, int) else str(name).lower()
    # On Pillow the two are the same: both sample at pixel centres.
    return choice("interpolation", "nearest" if name == "nearest-exact" else name, options)


def warp_filter(interpolation: Interpolation) -> int:
    return filter_of(interpolation, _FILTERS[:3])


def symmetric(name: str, value: Any) -> tuple[float, float]:
    """`(min, max)`, or one number for that much either way."""
    if np.ndim(value) == 0:
        most = number(name, value, low=0)
        return -most, most
    low, high = sorted(numbers(name, value, [2]))
    return low, high


def centre(center: Sequence[float] | None) -> tuple[float, ...]:
    """Whether there is one, then its x and y."""
    return (False, 0, 0) if center is None else (True, *numbers("center", center, [2]))


def _by_name(by_type: Mapping[Any, Any]) -> dict[str, Any]:
    return {getattr(kind, "__name__", kind): value for kind, value in by_type.items()}


def for_photo(by_type: Mapping[Any, Any]) -> Any:
    by_name = _by_name(by_type)
    return next((by_name[name] for name in ("Image", "Tensor", "others") if name in by_name), None)


def fill_of(fill: Fill) -> Fills:
    """A plain fill is the photo's alone. A dict by type, as in torchvision, may have the mask's."""
    photo, mask = fill, None
    if isinstance(fill, Mapping):
        photo, mask = for_photo(fill), _by_name(fill).get("Mask", fill.get("others"))
    return Fills(
        numbers("fill", 0 if photo is None else photo, [1, 2, 3, 4]),
        None if mask is None or np.size(mask) > 1 else number("fill", mask),
    )
