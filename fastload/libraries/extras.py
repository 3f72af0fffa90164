"""The libraries that only some files need, which are imported on first use."""

from __future__ import annotations

import importlib
from typing import Any


def imported(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ImportError(
            f"this file needs {name}: install it, or fastload with its [{extra}] extra"
        ) from None
