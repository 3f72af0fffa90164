"""What the installed Pillow has: its plugins and its libwebp."""

from __future__ import annotations

import ctypes
import os
import threading

from PIL import Image, features

# EPS would start Ghostscript, and the others are data or video that Pillow only recognises.
_NOT_PHOTOS = {"EPS", "BUFR", "GRIB", "HDF5", "MPEG", "WMF"}


def formats() -> list[str]:
    """Asked anew for each file, since a plugin may be registered at any time."""
    with _importing:
        Image.init()
    return [name for name in Image.ID if name not in _NOT_PHOTOS]


# A child forked while a pool thread imports the plugins would inherit half-made modules.
_importing = threading.Lock()
os.register_at_fork(
    before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
)


def find_in_libwebp(function: str) -> int:
    """Its address in the library that Pillow decodes with, or 0 if this Pillow shows none."""
    try:
        from PIL import _webp

        return ctypes.cast(ctypes.CDLL(_webp.__file__)[function], ctypes.c_void_p).value or 0
    except (ImportError, AttributeError):
        return 0


def libwebp_version() -> str:
    return str(features.version_module("webp"))


def plugin_suffixes() -> frozenset[str]:
    """The extensions, without their dots, that plugins from outside Pillow have registered."""
    openers = {name: opener for name, (opener, _) in Image.OPEN.items()}
    return frozenset(
        suffix[1:]
        for suffix, name in Image.EXTENSION.items()
        if name in openers and not openers[name].__module__.startswith("PIL.")
    )


def recognises(path: str) -> bool:
    try:
        with Image.open(path, formats=formats()):
            return True
    except Exception:  # a plugin may raise anything at a file that is not its own
        return False
