"""Numbers and ids, in the many ways that exporters spell them. Errors name the record's key."""

from __future__ import annotations

import contextlib
import math
import re
from array import array
from typing import Any

import numpy as np

_BLANKS: tuple[Any, ...] = (None, "", [])
_WHOLE = re.compile(r"\s*([+-]?[0-9]+)(\.0*)?\s*")
_INT64 = range(-(2**63), 2**63)
_TRUTHS = {"true": True, "false": False}


def bad_value(key: str, value: Any, wanted: str) -> ValueError:
    return ValueError(f"its {key!r} must be {wanted}, not {value!r:.80}")


def cause_of(error: Exception) -> str:
    return f"it lacks {error}" if isinstance(error, KeyError) else str(error)


def is_blank(value: Any) -> bool:
    return value in _BLANKS or value != value  # pandas writes NaN for null


def number(key: str, value: Any) -> float:
    try:
        if math.isfinite(result := float(value)):
            return result
    except (OverflowError, TypeError, ValueError):
        pass
    raise bad_value(key, value, "a number")


def numbers(key: str, values: Any) -> array[float]:
    """Nested lists are flattened."""
    try:
        result = array("d", values)
    except (OverflowError, TypeError):
        result = array("d", [math.nan])
        with contextlib.suppress(OverflowError, TypeError, ValueError):
            result = array("d", np.array(values, np.float64).tobytes())
    if not (isinstance(values, list) and math.isfinite(sum(result))):
        raise bad_value(key, values, "a list of numbers")
    return result


def flag(key: str, value: Any) -> bool:
    if not value:
        return False
    truth = _TRUTHS.get(str(value).strip().lower())
    return bool(number(key, value)) if truth is None else truth


def identifier(key: str, value: Any) -> int | str:
    """1, 1.0 and "1" are one id. Any other, such as "01", is text."""
    if type(value) is int and value in _INT64:
        return value
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise bad_value(key, value, "a number or text")
    text = str(value)
    whole = as_whole_number(text)
    return whole if whole is not None and str(whole) == text.removesuffix(".0") else text


def as_whole_number(value: Any) -> int | None:
    """In any spelling, if it fits 64 bits."""
    if type(value) is not int:
        if not (whole := _WHOLE.fullmatch(str(value))):
            return None
        value = int(whole[1])
    return value if value in _INT64 else None


def whole_number(key: str, value: Any) -> int:
    if (result := as_whole_number(value)) is None:
        raise bad_value(key, value, "a whole number")
    return result
