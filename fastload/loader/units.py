"""Amounts of memory as people write them."""

from __future__ import annotations

import numbers
import re

_AMOUNT = re.compile(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE | re.ASCII)


def parse_bytes(name: str, amount: object) -> int:
    """A number of bytes, or text such as "8GB" (8 * 10^9) or "1.5 GiB". None is 0."""
    if amount is None or amount is False:
        return 0
    if isinstance(amount, str) and (match := _AMOUNT.fullmatch(amount.strip())):
        number, prefix, binary = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        amount = float(number) * (1024 if binary else 1000) ** power
    if amount is not True and isinstance(amount, numbers.Real) and 0 <= float(amount) < 2**46:
        return int(float(amount))
    raise ValueError(f"{name} must be a number of bytes or text such as '8GB', not {amount!r}")
